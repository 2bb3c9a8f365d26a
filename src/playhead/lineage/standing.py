"""Which entries outlast the run that has just been added to them."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from itertools import pairwise

from playhead.definition.pinned import Workfile
from playhead.definition.workflow import AgentStep, FailStep, ForEachStep, is_race
from playhead.history.events import RunEnded, StepStatus
from playhead.lineage.commits import Commits
from playhead.lineage.ledger import (
    HANDLED,
    LOST,
    Entries,
    Entry,
    Given,
    Handled,
    Listed,
    Lost,
    Moment,
    Taken,
    Work,
    place_in,
)
from playhead.lineage.relocating import Relocation
from playhead.lineage.requests import is_chained, may_stop, steps_that_are_read
from playhead.lineage.sites import Site, sites_of
from playhead.values.json import Json
from playhead.values.positions import enclosing, holder_of, inside, last_name, parted


class Course:
    """How a run and its children went. Runs are named by what goes before their positions."""

    def __init__(self, workfile: Workfile) -> None:
        self._workfile = workfile
        self.touched: dict[str, int] = {}  # when it last met each entry
        self.ends: dict[str, tuple[StepStatus, Json]] = {}  # each step's status and error
        self.endings: dict[str, RunEnded | None] = {}
        self.revisited: dict[str, int] = {}  # when each `call` was last retried
        self.asked: set[str] = set()  # agents whose model gave a new turn
        self.decided: set[str] = set()  # races
        self.stood: set[str] = set()  # steps whose handler had stood in for them in an earlier run
        self.stumbles: dict[str, int] = {}  # when each attempt or child failed
        self.commits = Commits()
        self._stumbled: set[str] = set()  # what is around those that a fork will try again
        self._worked: set[str] = set()  # the runs in which something new was done before `finally`

    def upgrade(self, relocation: Relocation) -> None:
        self._workfile, keyed = relocation.new, relocation.keyed
        self.touched, self.ends = keyed(self.touched), keyed(self.ends)
        self.endings, self.revisited = keyed(self.endings), keyed(self.revisited)
        self.stumbles = keyed(self.stumbles)
        self.commits.upgrade(relocation)
        for places in (self.asked, self.decided, self.stood, self._worked):
            moved = keyed(dict.fromkeys(places))
            places.clear()
            places.update(moved)

    def note_work(self, sites: list[Site]) -> None:
        self._worked.update(
            {site.run for site in sites} - {site.run for site in sites if site.role == "finally"}
        )

    def standing(self, entries: Entries) -> Entries:
        is_acted_on = self._acted_on(entries)
        for key, entry in [*entries.items()]:
            if isinstance(entry, Handled) and entry.went_on and not is_acted_on(place_in(key), entry.order):
                del entries[key]
        self.commits.add_to(entries, self._workfile)
        self._note_losers(entries)
        self._note_failed_calls(entries, is_acted_on)
        for place in self.stumbles:
            around = [*enclosing(place, "./"), place]
            self._stumbled.update(() if any(outer + HANDLED in entries for outer in around) else around)
        kept = {key: entry for key, entry in entries.items() if self._lasts(key, entry)}
        bound = self._handlers_with_effects(kept)
        for key, entry in list(kept.items()):
            if isinstance(entry, Handled) and not entry.went_on:
                entry.binds = place_in(key) in bound
                entry.completed |= key in self.touched and self._status(place_in(key)) == "completed"
                if key in self.touched and not self._stood_in(place_in(key), entry):
                    del kept[key]
        # A handler that did not stand in for its step belongs to its run.
        kept = {
            key: entry
            for key, entry in kept.items()
            if isinstance(entry, Given)
            or all(self._may_keep(key, step + HANDLED, kept) for step in self._handling(key))
        }
        anchors = {
            around
            for key, entry in kept.items()
            if not isinstance(entry, Listed) and (not isinstance(entry, Moment | Work) or _is_anchor(entry))
            for around in (*enclosing(place_in(key), "./"), place_in(key))
        }
        return {key: entry for key, entry in kept.items() if self._is_decided(key, entry, anchors)}

    def _note_losers(self, entries: Entries) -> None:
        """A branch that failed is not tried again, unless all that the race did after that was undone."""
        for place, order in self.stumbles.items() if self.decided else ():
            sites = sites_of(self._workfile, place)
            # In a child that was retried, it may have done better the next time.
            if (
                self.ends[place][0] == "failed"
                and not sites[-1].indices[1:]
                and any(
                    race.place in self.decided and not self._absorbs_failures(first)
                    for race, first in pairwise(sites)
                )
            ):
                entries[place + LOST] = Lost(order, self.ends[place][1])
        losers = {key: entry for key, entry in entries.items() if isinstance(entry, Lost)}
        works: dict[str, list[Work]] = defaultdict(list)
        for key, work in entries.items() if losers else ():
            if isinstance(work, Work):
                for around in enclosing(place_in(key), "./"):
                    works[around].append(work)
        for key, lost in losers.items():
            races = (site.place for site in sites_of(self._workfile, place_in(key)) if is_race(site.step))
            later = [work for race in races for work in works[race] if work.order > lost.order]
            lost.binds = any(work.binds for work in later)
            if {work.state for work in later} == {"undone"}:
                del entries[key]

    def _note_failed_calls(self, entries: Entries, is_acted_on: Callable[[str, int], bool]) -> None:
        """A model that has heard of a tool's failure may have done the work in another way."""
        calls = {p: order for p, order in self.stumbles.items() if self._is_tool_call(p, entries)}
        latest: dict[str, int] = defaultdict(int)  # of the effects and approvals, by agent
        for key, entry in entries.items() if calls else ():
            if isinstance(entry, Taken) or (isinstance(entry, Work) and entry.binds):
                agent = holder_of(holder_of(place_in(key)))
                latest[agent] = max(latest[agent], entry.order)
        for place, order in calls.items():
            agent, turn = parted(holder_of(place))
            is_heard = inside(agent, int(turn) + 1) in entries
            if is_heard and (latest[agent] > order or is_acted_on(place, order)):
                entries[place + LOST], self.touched[place + LOST] = Lost(order, self.ends[place][1]), order

    def _is_tool_call(self, place: str, entries: Entries) -> bool:
        """That failed, and had no effect."""
        site, work = sites_of(self._workfile, place)[-1], entries.get(place)
        is_call = isinstance(site.step, AgentStep) and len(site.indices) == 2
        return is_call and self.ends[place][0] == "failed" and not (isinstance(work, Work) and work.binds)

    def _acted_on(self, entries: Entries) -> Callable[[str, int], bool]:
        """Failures that the run went on from are tried again, unless an effect may have come of one."""

        @cache
        def effects() -> list[tuple[int, str]]:
            return sorted((e.order, key) for key, e in entries.items() if isinstance(e, Work) and e.binds)

        @cache
        def within() -> dict[str, int]:
            return {around: order for order, key in effects() for around in enclosing(place_in(key), "./")}

        @cache
        def outside(loop: str) -> int:
            return next((order for order, key in reversed(effects()) if not key.startswith(loop + ".")), 0)

        def is_acted_on(place: str, order: int) -> bool:
            sites = sites_of(self._workfile, place)
            # The other iterations of a `for_each` have nothing to do with it, unless it could end the loop.
            loops = [site for site in sites if isinstance(site.step, ForEachStep) and site.indices]
            loops = [loop for loop in loops if not is_chained(loop.step)]
            latest = [within().get(inside(loop.place, loop.indices[0]), 0) for loop in loops[-1:]]
            latest.append(outside(loops[0].place if loops else ""))
            is_read = any(site.step.id in steps_that_are_read(site.workfile) for site in sites)
            return max(latest) > order and (is_read or may_stop(sites[-1].step))

        return is_acted_on

    def _may_keep(self, key: str, handled: str, kept: Entries) -> bool:
        """An edit can move a step into a handler that no run has entered."""
        return handled in kept or not (key in self.touched or handled in self.touched)

    def _lasts(self, key: str, entry: Entry) -> bool:
        sites, touched = sites_of(self._workfile, place_in(key)), self.touched.get(key)
        if isinstance(entry, Listed):
            return True
        binds = isinstance(entry, Work) and entry.binds
        for site in sites:
            if site.role == "finally" and not self._cleaned_up(site.run, bool(touched)):
                return False
            if (
                touched
                and touched < self.revisited.get(site.place, 0)
                and site.place != place_in(key)
                and not binds
            ):
                return False
            if not touched and site.place in self.asked and site.indices and not binds:
                return False  # it was part of another conversation
        return not (touched and isinstance(entry, Moment) and entry.purpose) or self._keeps_timer(
            key, entry, sites
        )

    def _cleaned_up(self, run: str, touched: bool) -> bool:
        """Whether the ledger has a `finally` that followed completed steps. Any other belongs to its run."""
        if not touched or (ending := self.endings[run]) is None:
            return not touched and run not in self._worked
        place = ending.error and ending.error["step"] and run + ending.error["step"]
        failed_in_it = place and any(
            s.role == "finally" and s.run == run for s in sites_of(self._workfile, place)
        )
        return ending.status == "completed" or bool(failed_in_it)

    def _keeps_timer(self, key: str, moment: Moment, sites: list[Site]) -> bool:
        """False drops the whole moment. One that only loses its timer is changed in place."""
        place, _, label = key.partition("#")
        if moment.purpose == "every" and inside(place, int(label) - 1) in self._stumbled:
            return False  # the attempt that it paced is made in earnest now
        if moment.fired:
            return moment.purpose != "timeout" or any(map(self._absorbs_failures, sites))
        if self._status(place) == "completed":
            moment.purpose = None
        return not any(site.place in self.decided for site in sites)

    def _absorbs_failures(self, site: Site) -> bool:
        return self._status(site.place) != "failed" or site.step.on_error == "continue"

    def _status(self, place: str) -> StepStatus | None:
        return self.ends[place][0] if place in self.ends else None

    def _handling(self, key: str) -> list[str]:
        """The steps in whose `on_error` blocks the entry lies."""
        sites = sites_of(self._workfile, place_in(key))
        return [outer.place for outer, site in pairwise(sites) if site.role == "handler"]

    def _handlers_with_effects(self, entries: Entries) -> set[str]:
        binding = (key for key, entry in entries.items() if isinstance(entry, Work) and entry.binds)
        return {place for key in binding for place in self._handling(key)}

    def _stood_in(self, place: str, handled: Handled) -> bool:
        """A handler that was cut short after an effect goes on, unless it gives the failure back."""
        status, error = self.ends.get(place, (None, None))
        if place in self.stood and (status in (None, "cancelled") or (handled.completed and handled.binds)):
            return True
        if status == "completed" or not handled.binds:
            return status == "completed"
        site = sites_of(self._workfile, place)[-1]
        last = site.step.handler()[-1]
        if isinstance(last, FailStep) and last.when is None:
            return False
        failed = last_name((error and error["step"]) or "")  # as it was named before any upgrade
        return not isinstance(site.workfile.steps.get(failed), FailStep)

    def _is_decided(self, key: str, entry: Entry, anchors: set[str]) -> bool:
        """A step that has nothing to show is decided afresh, by the new run's clock."""
        if not isinstance(entry, Moment) or key not in self.touched:
            return True
        return place_in(key) in anchors or self._status(place_in(key)) in ("completed", "skipped")


def _is_anchor(entry: Moment | Work) -> bool:
    return bool(entry.purpose) if isinstance(entry, Moment) else entry.state != "undone"
