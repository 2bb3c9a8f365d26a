"""Gathers what a lineage has done from the store."""

from collections.abc import Iterator
from itertools import pairwise

from msgspec import Struct, structs

from playhead.definition.pinned import Workfile
from playhead.history.events import Resumed, RunStarted
from playhead.history.packing import Packer
from playhead.lineage.compiling import Compiler
from playhead.lineage.heir import Heir
from playhead.lineage.indexing import index_of
from playhead.lineage.ledger import (
    GIVEN,
    LISTED,
    Entries,
    Entry,
    Given,
    Ledger,
    Listed,
    Sealed,
    Work,
    place_in,
)
from playhead.lineage.relocating import Relocation
from playhead.lineage.sealing import reopened
from playhead.lineage.sites import are_beside, sites_of
from playhead.runtime.catalog import Catalog
from playhead.runtime.reader import HistoryReader, in_order
from playhead.runtime.tree.live_run import LiveRun
from playhead.store.records import RunRow
from playhead.store.store import Store
from playhead.values.errors import InvalidInput
from playhead.values.json import Json
from playhead.values.positions import enclosing, is_at_or_under, place_of, root_of, without_visits
from playhead.values.suggest import did_you_mean


class Past(Struct):
    """A ledger in memory."""

    entries: Entries = {}
    end: int = 1

    def given_outputs(self) -> tuple[dict[str, Json], bool]:
        """Those that have a fixed position, and whether there are others: those go with their items."""
        given = {key.removesuffix(GIVEN): e.output for key, e in self.entries.items() if isinstance(e, Given)}
        fixed = {
            place: output
            for place, output in given.items()
            if not any(outer + LISTED in self.entries for outer in enclosing(place))
        }
        return fixed, len(fixed) < len(given)

    def has(self, kind: type[Entry]) -> bool:
        return any(isinstance(entry, kind) for entry in self.entries.values())

    def store(self, packer: Packer, workfile: Workfile) -> str:
        """Gives its hash. The packer has what must be committed."""
        oldest = min((entry.order for entry in self.entries.values() if entry.order), default=self.end)
        for work in self.entries.values():
            if isinstance(work, Work) and work.outdates <= oldest:
                work.outdates = 0  # all that it outdated is gone
        return Ledger.store(packer, self.entries | index_of(self.entries, workfile), self.end)


def past_of(store: Store, catalog: Catalog, source: RunRow, redo_from: str | None, heir: str = "") -> Past:
    """What a fork of `source` begins with. Call it in a reading transaction."""
    past = _after(store, catalog, source, redo_from)
    # Runs of 0.1.0, and imported ones, can have been forked twice. What either fork did counts.
    members = {row.id: row for row in store.lineages.members(source)}
    for id in [*_line_of(source, members), heir]:
        members.pop(id, None)
    for other in members.values():
        if store.lineages.successor(other):
            continue
        for key, entry in _after(store, catalog, other, None).entries.items():
            ours = past.entries.get(key)
            is_its_own = isinstance(entry, Work) and entry.binds and root_of(entry.run) == other.id
            if is_its_own and not (isinstance(ours, Work) and ours.state == "certain"):
                past.entries[key] = structs.replace(entry, order=past.end, outdates=0)
                past.end += 1
    return past


def heir_of(store: Store, catalog: Catalog, top: LiveRun, packer: Packer) -> tuple[Heir, str] | None:
    """For a run that has been loaded: its answers and its ledger's hash, if it has a past."""
    started, hash = top.machine.started, top.machine.root.ledger
    if hash is None and started.forked_from is not None and started.parent is None:
        with store.database.reading():
            if (source := store.lineages.source(store.runs.get(top.id))) is None:
                raise InvalidInput(
                    f'The run is a fork of "{started.forked_from}", which this store lacks. Without it the '
                    "fork could repeat an effect: import that run too."
                )
            past = past_of(store, catalog, source, started.redo_from, top.id)
        hash = past.store(packer, top.machine.workfile)
    return None if hash is None else (Heir(Ledger(packer, hash)), hash)


def _line_of(row: RunRow | None, members: dict[str, RunRow]) -> Iterator[str]:
    seen = set()
    while row is not None and row.id not in seen:
        seen.add(row.id)
        yield row.id
        row = members.get(row.forked_from or row.upgraded_from or "")


def _before(store: Store, catalog: Catalog, row: RunRow, reader: HistoryReader, started: RunStarted) -> Past:
    hash = started.ledger
    if hash is None and started.forked_from is not None:  # a fork of 0.1.0
        hash = next((e.ledger for e in reader.events(row.id) if isinstance(e, Resumed) and e.ledger), None)
        if hash is None and (source := store.lineages.source(row)):
            return _after(store, catalog, source, started.redo_from)
    if hash is None:
        return Past()
    ledger = Ledger(reader.packer, hash)
    return Past(dict(ledger.entries()), ledger.end)


def compiled(
    store: Store, catalog: Catalog, row: RunRow, redo_from: str | None = None
) -> tuple[Compiler, int | None]:
    """All of a run and of those that it took over from, and the order at which they came to `redo_from`."""
    rows = store.lineages.succession(row, back=True)[::-1]
    if rows[0].upgraded_from:
        raise InvalidInput(
            f'"{rows[0].id}" took over from "{rows[0].upgraded_from}", which this store lacks. Without it a '
            "fork could repeat an effect: import that run too."
        )
    readers = [HistoryReader(store, member.id) for member in rows]
    starts = [reader.started(member.id) for reader, member in zip(readers, rows, strict=True)]
    upgrades = [
        Relocation(catalog.workfile(old), catalog.workfile(new), new.rename or {}, new.drop or ())
        for old, new in pairwise(starts)
    ]
    before = _before(store, catalog, rows[0], readers[0], starts[0])
    compiler, cut = Compiler(catalog.workfile(starts[0]), before.entries, before.end, bool(upgrades)), None
    for reader, member in zip(readers, rows, strict=True):
        for run, event in in_order(reader, member.id):
            compiler.add(run, event)
            if redo_from and cut is None and event.step:
                place = place_of(run, event.step)
                for upgrade in upgrades:
                    place = upgrade.place(without_visits(place)) or ""
                cut = compiler.order if _is_named(place, redo_from) else None
        if upgrades:
            compiler.upgrade(upgrades.pop(0))
    return compiler, cut


def _after(store: Store, catalog: Catalog, row: RunRow, redo_from: str | None) -> Past:
    compiler, cut = compiled(store, catalog, row, redo_from)
    started = HistoryReader(store, row.id).started(row.id)
    compiler.finish()
    past = Past(compiler.course.standing(compiler.entries), compiler.order + 1)
    if redo_from is not None and not _redo(past, catalog.workfile(started), without_visits(redo_from), cut):
        known = {*compiler.course.ends, *map(place_in, past.entries)}
        advice = did_you_mean(redo_from, known) or f"`playhead show {row.id}` lists those that it did."
        raise InvalidInput(f'Run "{row.id}" never reached the position "{redo_from}". {advice}')
    return past


def _is_named(place: str, named: str) -> bool:
    return is_at_or_under(place, named) or is_at_or_under(without_visits(place), named)


def _redo(past: Past, workfile: Workfile, place: str, cut: int | None) -> bool:
    """Let go of what is at the place, and of all that followed it. False if no run was there."""
    found, sites = cut is not None, sites_of(workfile, place)
    for key, entry in list(past.entries.items()):
        follows = (
            cut is not None
            and entry.order >= cut
            and not are_beside(sites, sites_of(workfile, place_in(key)))
        )
        if (follows or is_at_or_under(place_in(key), place)) and not isinstance(entry, Listed):
            found = True
            if isinstance(entry, Work):
                past.entries[key] = structs.replace(entry, state="undone", key=None, outdates=past.end)
            elif isinstance(entry, Sealed):
                past.entries[key] = Sealed(entry.order, {})
            else:
                del past.entries[key]
        elif isinstance(entry, Sealed) and is_at_or_under(place, place_in(key)):
            past.entries[key] = reopened(entry, cut or 0)
    return found
