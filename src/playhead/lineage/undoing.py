"""Which entries each `undo` of a run would reverse, and what becomes of them when it has run."""

from collections import defaultdict
from collections.abc import Container, Sequence

from msgspec import structs

from playhead.history.effects import undo_outcome
from playhead.history.events import Event, StepEnded, Undone
from playhead.lineage.ledger import GIVEN, SEALED, Entries, Given, Handled, Sealed, Work, place_in
from playhead.lineage.relocating import Relocation
from playhead.lineage.sealing import Sealer
from playhead.lineage.sites import Site
from playhead.values.positions import enclosing


class Undos:
    def __init__(self, sealer: Sealer | None) -> None:
        self._sealer = sealer
        self._covered: dict[str, list[str]] = defaultdict(list)  # by the place of the step with the `undo`
        self._work_within: dict[str, list[str]] | None = None
        self.under_way: dict[str, list[tuple[Site, StepEnded]]] = {}  # with their steps that have ended

    def cover(self, sites: list[Site], keys: Sequence[str]) -> None:
        """The `undo` of that step, and of each around it, reverses these."""
        for site in sites:
            if site.step.undo or self._sealer:  # an upgrade can give any step an `undo`
                self._covered[site.place] += keys

    def cover_skipped(self, sites: list[Site], place: str, entries: Entries) -> None:
        """The work at a place and under it, which the run does not come to."""
        if self._work_within is None:
            self._work_within = defaultdict(list)
            for key in (key for key, entry in entries.items() if isinstance(entry, Work)):
                for around in (*enclosing(place_in(key), "./"), place_in(key)):
                    self._work_within[around].append(key)
        self.cover(sites, self._work_within.get(place, ()))

    def forget_places(self) -> None:
        """Entries have moved."""
        self._work_within = None

    def upgrade(self, relocation: Relocation) -> None:
        self.forget_places()
        covered = {place: [*filter(None, map(relocation.key, keys))] for place, keys in self._covered.items()}
        self._covered = defaultdict(list, relocation.keyed(covered))
        self.under_way = relocation.keyed(self.under_way)

    def note(self, undone: Site, site: Site, event: Event) -> None:
        """Of an event within an `undo`. A child succeeds only as a whole."""
        ends = self.under_way.setdefault(undone.place, [])
        if isinstance(event, StepEnded) and (site.run == undone.run or event.status == "failed"):
            ends.append((site, event))

    def outcome(self, site: Site, event: Undone) -> str:
        ends = [(inner.step, ended.status) for inner, ended in self.under_way.pop(site.place, ())]
        return undo_outcome(site.step, event.status, ends)

    def reverse(self, entries: Entries, place: str, outcome: str, order: int, held: Container[str]) -> None:
        """`held` are the places that wait to be settled at work of an earlier run."""
        for key in self._covered.pop(place, ()):
            work = entries.get(key)
            if key.endswith(SEALED):
                if self._sealer:
                    self._sealer.forget(place_in(key))
                entries.update({key: Sealed(order, {})} if work else {})
            elif not isinstance(work, Work):
                if outcome == "completed" or not isinstance(work, Given | Handled):
                    entries.pop(key, None)
                    if isinstance(work, Given):
                        _reopen_around(entries, place, order)
            elif work.state != "undone":
                # An undo in a fork that was held for other arguments may have been aimed elsewhere.
                gone = outcome == "completed" and not work.unanswered and key not in held
                is_in_doubt = work.state == "doubtful" or work.undo_ran
                gone &= not is_in_doubt or key == place  # the nearest `undo` has the last word
                state = "undone" if gone else "possible" if work.state == "possible" else "doubtful"
                entries[key] = structs.replace(work, state=state, key=None, outdates=order, undo_ran=True)


def _reopen_around(entries: Entries, place: str, order: int) -> None:
    """Or a fork would not come to the step, or not heed what it gives."""
    for around in enclosing(place):
        entries.pop(around + GIVEN, None)
        if around + SEALED in entries:
            entries[around + SEALED] = Sealed(order, {})
