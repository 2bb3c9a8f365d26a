"""Adds what one run did to the entries that it began with."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import cast

from msgspec import structs

from playhead.definition.pinned import Workfile
from playhead.definition.workflow import (
    AgentStep,
    Constant,
    Effect,
    EmitStep,
    ForEachStep,
    Loop,
    Retried,
    is_race,
)
from playhead.history import events
from playhead.history.effects import KEEPABLE, Impact, past_impact_of
from playhead.history.events import AttemptEnded, AttemptStarted, Event, Injected, RunStarted, StepEnded
from playhead.lineage.items import Alignment, hashes_of
from playhead.lineage.ledger import (
    GIVEN,
    HANDLED,
    LISTED,
    SEALED,
    TAKEN,
    Entries,
    Entry,
    Given,
    Handled,
    Listed,
    Sealed,
    Taken,
    Work,
    place_in,
)
from playhead.lineage.moments import Moments
from playhead.lineage.relocating import Relocation
from playhead.lineage.requests import means_of
from playhead.lineage.sealing import Sealer, result_of
from playhead.lineage.sites import Site, is_concurrent, sites_of
from playhead.lineage.standing import Course
from playhead.lineage.undoing import Undos
from playhead.machine.machine import run_names
from playhead.runtime.host.links import link_ids
from playhead.values.json import Json
from playhead.values.positions import enclosing, inside, name_under, place_of, renumbered, without_visits

_COMPUTED = (
    events.Guard,
    events.Branch,
    events.Evaluated,
    events.StopAfter,
    events.ChildStarted,
    events.WaitStarted,
)
_BY_PLACE = "_requests _flying _held _waits _items rounds _failures _nested".split()  # noqa: SIM905


class Compiler:
    """Takes the events of a run and its children in the order in which they happened."""

    def __init__(self, workfile: Workfile, entries: Entries, end: int, is_upgraded: bool = False) -> None:
        self.entries, self.order = entries, end
        self._sealer = Sealer() if is_upgraded else None
        self.course = Course(workfile)
        self._workfile = workfile
        self._moments = Moments(self)
        self._requests: dict[str, Work] = {}  # of the steps under way
        self._flying: set[str] = set()
        self._held: set[str] = set()  # at work of an earlier run, and not settled
        self._waits: dict[str, Taken] = {}
        self._items: dict[str, list[Json]] = {}
        self.rounds: dict[str, int] = {}  # how many iterations each loop has begun
        self._failures: dict[str, list[Json]] = defaultdict(list)  # of each `for_each`
        self._nested: dict[str, Handled] = {}  # what has ended within each step that has a handler
        self._undos = Undos(self._sealer)
        self._restating: set[str] = set()  # runs
        self._fixed: set[str] = set()  # the keys of outputs that the run has by position, and not by item
        self._given_within: dict[str, set[str]] = defaultdict(set)  # the keys of all, by each place around
        self._note_given(entries)

    def upgrade(self, relocation: Relocation) -> None:
        """The events from here on are those of a successor. Raises InvalidInput."""
        assert self._sealer is not None
        self.entries = self._sealer.sealed(self.entries, relocation)
        for place, request in self._requests.items():
            self._requests[place] = structs.replace(request, sealed=True)
        for wait in self._waits.values():
            wait.sealed = True
        self._workfile = relocation.new
        self.course.upgrade(relocation)
        self._undos.upgrade(relocation)
        for name in _BY_PLACE:
            table = getattr(self, name)
            moved = relocation.keyed(dict.fromkeys(table) if isinstance(table, set) else table)
            table.clear()
            table.update(moved)

    def add(self, run: str, event: Event) -> None:
        self.order += 1
        place = without_visits(place_of(run, event.step))
        if not event.step:
            return self._about_the_run(run, place, event)
        if run in self._restating and not isinstance(event, StepEnded):
            return None
        sites = sites_of(self._workfile, place)
        if any(site.role == "confirm" for site in sites):
            return None  # what a look-up found is out of date in any later run
        if undone := next((outer for outer, site in pairwise(sites) if site.role == "undo"), None):
            return self._undos.note(undone, sites[-1], event)  # it belongs to its run, but for its outcome
        if run in self._restating and isinstance(event, StepEnded):
            self.entries.setdefault(place + SEALED, Sealed(self.order, {"result": result_of(event)}))
            return None
        if self._sealer:
            self._sealer.note(self.order, sites, event)
        if isinstance(event, _COMPUTED):
            self._moments.computed(run, sites[-1], event)
        return self._about_a_step(run, place, sites, event)

    def finish(self) -> None:
        """A fork of 0.1.0 may have a source that never ended."""
        for place in self._flying:
            self._took_effect(place, "possible", code="interrupted", unanswered=True)
        for place in self._undos.under_way:
            self._undos.reverse(self.entries, place, "cancelled", self.order, self._held)

    def _about_the_run(self, run: str, prefix: str, event: Event) -> None:
        if isinstance(event, RunStarted):
            self._moments.names[run] = run_names(run, event, self._workfile.pinned.workfile(event.workfile))[
                "run"
            ]
            self.course.endings[prefix] = None
            for position, output in (event.inject or {}).items():
                self.entries.setdefault(position + GIVEN, Given(0, output))
                self._fixed.add(position + GIVEN)
                self._note_given([position + GIVEN])
            self._restating.update([run] if event.upgraded_from else ())
        elif isinstance(event, events.Continued):
            self._restating.discard(run)
        elif isinstance(event, events.RunEnded) and event.status != "upgraded":
            self.course.endings[prefix] = event

    def _about_a_step(self, run: str, place: str, sites: list[Site], event: Event) -> None:
        site = sites[-1]
        match event:
            case AttemptStarted():
                if not (self._requests.get(place) and self._requests[place].key == event.key):
                    self._requests[place] = self._request(run, sites, event.action, event)
                self._flying.add(place)
                self.course.note_work(sites)
            case AttemptEnded():
                self._flying.discard(place)
                self._attempt_ended(place, site, event)
            case Injected():
                self._injected(run, place, sites, event)
            case events.Settled():
                self._settled(place, event)
            case events.Confirmed():
                self._settled(
                    place, events.Settled(0, "", 0, "succeeded" if event.done else "failed", event.result)
                )
            case events.Emitted():
                self._requests[place] = self._request(run, sites, "emit", event)
                self._took_effect(place, "certain")
                self.course.note_work(sites)
            case events.WaitStarted():
                self._waits[place] = Taken(
                    0, event.name, event.match, event.call, None, self._moments.as_of(run, site, event)
                )
            case events.WaitEnded(outcome="event"):
                taken = structs.replace(
                    self._waits.pop(place), order=self.order, payload=event.payload, actor=event.actor
                )
                self.enter(place + TAKEN, taken)
            case events.WaitEnded():
                self.entries.pop(place + TAKEN, None)
            case events.TimerSet() | events.TimerFired():
                self._moments.timer(run, site, event)
            case events.Evaluated(key="for_each"):
                self._items[place] = event.value
            case events.Iteration() | events.StateEntered():
                self.rounds[place] = event.index + 1
                if isinstance(site.step, ForEachStep) and not event.index:
                    self._align(site)
            case events.ChildStarted() if not event.child.endswith("@1"):
                self.course.revisited[place] = self.order
            case events.StopAfter(value=True):
                for handled in self._handlers_around(sites, lambda outer: isinstance(outer.step, Loop)):
                    handled.stop = True
            case events.PassedOver():
                self._passed_over(place, event)
            case events.Fallback():
                self._fallback(site, event)
            case events.Caught():
                handled = self._nested.pop(place, _nothing_yet())
                failures = handled.failures or self._failures.get(place)
                before = self.entries.get(place + HANDLED)
                handled.completed = isinstance(before, Handled) and before.completed
                self.enter(
                    place + HANDLED,
                    structs.replace(handled, order=self.order, error=event.error, failures=failures),
                )
            case StepEnded():
                self._step_ended(place, sites, event)
            case events.Undone():
                self._undone(run, site, self._undos.outcome(site, event))

    def _passed_over(self, place: str, event: events.PassedOver) -> None:
        if event.past is None and place + SEALED in self.entries:
            self.entries[place + SEALED] = Sealed(self.order, {})
        elif event.past and "items" in event.past:
            self._items[place] = event.past["items"]
        elif event.past and "result" in event.past and place in self.entries:
            self._touch(place)

    def enter(self, key: str, entry: Entry) -> None:
        old = self.entries.get(key)
        if isinstance(old, Work) and isinstance(entry, Work):
            self._set_aside(key, old, entry)
        self.entries[key] = entry
        self._touch(key)

    def _set_aside(self, place: str, old: Work, new: Work) -> None:
        """A tool call's position may be another call's now, and its effect stands all the same."""
        if (
            old.binds
            and sites_of(self._workfile, place)[-1].indices
            and (old.action, old.arguments) != (new.action, new.arguments)
        ):
            self.entries[f"{place}#was {old.order}"] = structs.replace(old)

    def _align(self, loop: Site) -> None:
        """Move each item's entries to the index that it has in this run."""
        hashes, prefix = hashes_of(self._items_of(loop)), loop.place + "."
        old = self.entries.get(loop.place + LISTED)
        self._drop_outputs_beyond(loop.place, len(hashes), isinstance(old, Listed))
        if not isinstance(old, Listed):
            self.entries[loop.place + LISTED] = Listed(0, hashes, len(hashes))
        elif old.hashes[: old.length] != hashes:
            alignment, moved = Alignment(old, hashes), {}
            moves = alignment.moves()
            for key in [key for key in self.entries if key.startswith(prefix) and key not in self._fixed]:
                place = place_in(key)
                moved[renumbered(place, loop.place, moves) + key.removeprefix(place)] = self.entries.pop(key)
            self.entries |= moved | {loop.place + LISTED: alignment.listed()}
            self._undos.forget_places()
            self._note_given(moved)

    def _note_given(self, keys: Iterable[str]) -> None:
        for key in keys:
            for around in enclosing(place_in(key)) if key.endswith(GIVEN) else ():
                self._given_within[around].add(key)

    def _drop_outputs_beyond(self, loop: str, length: int, was_listed: bool) -> None:
        """They were given for no item, and those indices are for the items that leave the list."""
        for key in self._given_within.get(loop, ()):
            index = name_under(key, loop)
            if index.isdigit() and int(index) >= length and (key in self._fixed or not was_listed):
                self.entries.pop(key, None)

    def _touch(self, key: str) -> None:
        self.course.touched[key] = self.order
        self._undos.cover(sites_of(self._workfile, place_in(key)), [key])

    # Attempts.

    def _request(
        self, run: str, sites: list[Site], action: str, event: AttemptStarted | Injected | events.Emitted
    ) -> Work:
        site = sites[-1]
        work = Work(
            0,
            run,
            action,
            "certain",
            means="",
            as_of=self._moments.as_of(run, site, event),
            outdates=event.outdates,
        )
        if isinstance(event, events.Emitted):
            work.arguments = {"name": event.name, "payload": event.payload}
        else:
            work.arguments, work.key = event.arguments, event.key
            work.links = link_ids(event) if isinstance(event, AttemptStarted) else None
            if not isinstance(site.step, EmitStep):
                step = site.workfile.effect_at(event.step, action)
                work.idempotent, work.means = step.idempotent, means_of(site.workfile, step, event.config)
                work.since = (
                    event.at
                    if isinstance(event, AttemptStarted) and (step.confirm or step.keyed_for)
                    else None
                )
        return work

    def _items_of(self, loop: Site) -> list[Json]:
        if loop.place not in self._items:
            self._items[loop.place] = cast(Constant, cast(ForEachStep, loop.step).items).value
        return self._items[loop.place]

    def _took_effect(self, place: str, state: str, **fields: Json) -> None:
        work = structs.replace(self._requests[place], order=self.order, state=state, **fields)
        work.undo_ran = False
        if state == "certain":
            work.key, work.code, work.unanswered = None, None, False
        self.enter(place, work)

    def _attempt_ended(self, place: str, site: Site, ended: AttemptEnded) -> None:
        if ended.unsent and ended.attempt == 1:
            del self._requests[place]
        impact = past_impact_of(ended)
        is_cleared = ended.confirmed is False or (ended.late and ended.attempt == 1)
        if is_cleared and isinstance(unknown := self.entries.get(place), Work):
            self.entries[place] = structs.replace(unknown, state="undone", key=None)
        if impact == Impact.CERTAIN:
            self._took_effect(place, "certain", result=ended.result)
            if len(site.indices) == 1:
                self.course.asked.add(site.place)
        elif impact == Impact.POSSIBLE:
            is_dead = self._requests[place].action == "run" and ended.code == "cancelled"
            unanswered = ended.outcome == "ambiguous" and not is_dead
            self._took_effect(place, "possible", code=ended.code, unanswered=unanswered)

    def _injected(self, run: str, place: str, sites: list[Site], event: Injected) -> None:
        if event.lost:
            return None
        old = self.entries.get(place)
        self._requests[place] = self._request(run, sites, event.action, event)
        if isinstance(old, Work):
            self._requests[place] = structs.replace(
                self._requests[place], run=old.run, sealed=old.sealed, links=old.links
            )
        if event.outcome == "succeeded":
            return self._took_effect(place, "certain", result=event.result)
        if isinstance(old, Work) and event.key:
            self._requests[place] = old
        elif old is None and event.code not in KEEPABLE:
            self._took_effect(place, "possible", code=event.code, unanswered=True)
        else:
            self._held.add(place)
        return self._touch(place)

    def _settled(self, place: str, settled: events.Settled) -> None:
        work = self.entries.get(place)
        if settled.decision == "succeeded":
            self._took_effect(place, "certain", result=settled.result)
        elif isinstance(work, Work) and (settled.decision == "retry" or work.state == "possible"):
            self._set_aside(place, work, self._requests[place])
            self.entries[place] = structs.replace(work, state="undone", key=None)
        self._held.discard(place)

    # Undoing.

    def _undone(self, run: str, site: Site, outcome: str) -> None:
        if outcome == "completed" and isinstance(site.step, Effect) and site.place not in self.entries:
            # It was given its output, or its handler stood in. What followed it is out of date all the same.
            self.enter(site.place, Work(self.order, run, "", "certain"))
        self.course.commits.note_undone(site.place)
        if outcome != "skipped":
            self._undos.reverse(self.entries, site.place, outcome, self.order, self._held)

    # Ends, and what a handler will need of them.

    def _fallback(self, site: Site, event: events.Fallback) -> None:
        place = site.place
        if isinstance(site.step, ForEachStep) and place in self.rounds:
            place += f".{self.rounds[place] - 1}"
            if event.error is not None:
                self._note_failure(site, self.rounds[site.place] - 1, event.error)
        if event.error:
            self.course.stood.add(place)
            self._undos.cover_skipped(sites_of(self._workfile, place), place, self.entries)
        if event.error is None and place + HANDLED in self.entries:
            del self.entries[place + HANDLED]
            self._touch(place + HANDLED)
        self._nested[place] = Handled(
            0, event.error, dict(event.results or {}), event.failures, event.commit, event.stop
        )

    def _step_ended(self, place: str, sites: list[Site], ended: StepEnded) -> None:
        site, course = sites[-1], self.course
        self._requests.pop(place, None)
        self.rounds.pop(place, None)
        nested = self._nested.pop(place, _nothing_yet())
        course.ends[place] = ended.status, ended.error
        if self._sealer or place + SEALED in self.entries:
            self._touch(place + SEALED)
        if isinstance(given := self.entries.get(place + GIVEN), Given):
            self.enter(place + GIVEN, Given(self.order, given.output))
        if ended.status == "failed" and isinstance(site.step, Retried | AgentStep):
            course.stumbles[place] = self.order
        course.commits.note_end(self.order, sites, ended.status)
        if site.indices:
            return
        result = result_of(ended)
        if isinstance(site.step, ForEachStep):
            failures = self._failures.pop(place, None) or nested.failures or ()
            result["failures"] = sorted(failures, key=lambda failure: failure["index"])
            self._items.pop(place, None)
        for handled in self._handlers_around(sites, lambda outer: bool(outer.indices)):
            handled.results[site.step.id] = result
        if site.step.commit and ended.status == "completed":
            for handled in self._handlers_around(sites, lambda outer: is_concurrent(outer.step)):
                handled.commit = True
        if is_race(site.step) and ended.status == "completed":
            course.decided.add(place)
        if ended.status == "failed" and site.step.on_error == "continue":
            if nested.error is None:  # or else it stood already
                went_on = Handled(
                    self.order,
                    ended.error,
                    nested.results,
                    result.get("failures"),
                    nested.commit,
                    nested.stop,
                    went_on=True,
                )
                self.enter(place + HANDLED, went_on)
        elif (
            ended.status == "failed"
            and sites[1:]
            and isinstance((loop := sites[-2]).step, ForEachStep)
            and loop.indices
        ):
            self._note_failure(loop, loop.indices[0], ended.error)
            if loop.step.tolerate is not None:
                went_on = Handled(self.order, ended.error, {}, None, False, False, went_on=True)
                self.enter(inside(loop.place, loop.indices[0]) + HANDLED, went_on)

    def _note_failure(self, loop: Site, index: int, error: Json) -> None:
        self._failures[loop.place].append(
            {"index": index, "item": self._items_of(loop)[index], "error": error}
        )

    def _handlers_around(self, sites: list[Site], is_barrier: Callable[[Site], bool]) -> Iterable[Handled]:
        """Of the steps around this one in its run, from the inside out, up to a barrier."""
        for outer in reversed(sites[:-1]):
            if outer.run != sites[-1].run or is_barrier(outer):
                return
            if outer.step.on_error is not None:
                yield self._nested.setdefault(outer.place, _nothing_yet())


def _nothing_yet() -> Handled:
    return Handled(0, None, {}, None, False, False)
