"""Which steps a `commit` keeps from being undone. A fork may fail before it comes to that commit again."""

from itertools import pairwise

from playhead.definition.pinned import Workfile
from playhead.history.events import StepStatus
from playhead.lineage.ledger import SPARED, Entries, Spared, place_in
from playhead.lineage.relocating import Relocation
from playhead.lineage.sites import Site, is_concurrent, sites_of
from playhead.values.positions import enclosing, inside


class Commits:
    """Of one run and its children. The numbers are orders in the ledger."""

    def __init__(self) -> None:
        self._ended: dict[str, int] = {}  # the steps with `undo`
        self._latest: dict[str, int] = {}  # by region
        self._undone: dict[str, None] = {}

    def note_end(self, order: int, sites: list[Site], status: StepStatus) -> None:
        site = sites[-1]
        if site.step.commit and status == "completed" and not site.indices:
            self._latest[_regions(sites)[-1]] = order
        elif site.step.undo and status != "skipped" and not site.indices:
            self._ended[site.place] = order

    def note_undone(self, place: str) -> None:
        self._undone[place] = None

    def upgrade(self, relocation: Relocation) -> None:
        self._ended, self._latest = relocation.keyed(self._ended), relocation.keyed(self._latest)
        self._undone = relocation.keyed(self._undone)

    def add_to(self, entries: Entries, workfile: Workfile) -> None:
        for place, order in self._ended.items() if self._latest else ():
            if any(self._latest.get(region, 0) > order for region in _regions(sites_of(workfile, place))):
                entries[place + SPARED] = Spared(order)
        for key in [key for key in entries if key.endswith(SPARED)]:
            if not self._undone.keys().isdisjoint([*enclosing(place_in(key), "./"), place_in(key)]):
                del entries[key]


def _regions(sites: list[Site]) -> list[str]:
    """Its run, then each branch and concurrent iteration that it is in. A commit covers its innermost."""
    regions = [sites[-1].run]
    for outer, site in pairwise(sites):
        if outer.run == regions[0] and site.role == "body" and is_concurrent(outer.step):
            branch = outer.indices[0] if outer.indices else outer.workfile.block_of(site.step)[0].id
            regions.append(inside(outer.place, branch))
    return regions
