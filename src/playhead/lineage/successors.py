"""Works out the runs that take over from an unfinished tree. It writes nothing."""

import os
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import chain

from msgspec import Struct

from playhead.definition.pinned import Workfile
from playhead.definition.workflow import CallStep
from playhead.history.events import RunEnded, RunStarted
from playhead.history.packing import Packer
from playhead.lineage.aiming import aim, aimed
from playhead.lineage.forking import origin_of
from playhead.lineage.grafting import Graft
from playhead.lineage.ledger import Ledger
from playhead.lineage.past import Past, compiled, heir_of
from playhead.lineage.prospects import check_prospects, steps_ahead
from playhead.lineage.relocating import Relocation
from playhead.machine.frames import flatten
from playhead.machine.machine import Machine
from playhead.machine.playback import play
from playhead.machine.steps.call import CallFrame
from playhead.runtime.catalog import Catalog
from playhead.runtime.host.loader import Loader
from playhead.runtime.host.new_run import opening
from playhead.runtime.reader import HistoryReader
from playhead.runtime.tree.live_run import LiveRun
from playhead.runtime.tree.messages import Delivered, Message, Upgrade, decode_message
from playhead.store.records import RunRow
from playhead.store.store import Store
from playhead.values.errors import InvalidInput, RunStateError
from playhead.values.json import Json, identical
from playhead.values.positions import child_id
from playhead.values.suggest import did_you_mean


class Unheard(RunStateError):
    """A remote child has ended, and its parent has yet to take that."""


class Pair(Struct):
    old: LiveRun  # its frames have gone to the other
    new: LiveRun
    graft: Graft


class Successors:
    def __init__(
        self, store: Store, catalog: Catalog, row: RunRow, order: Upgrade, id: str, now: int
    ) -> None:
        """Raises InvalidInput, and Unheard."""
        self._store, self._catalog, self._order = store, catalog, order
        self.reader, pinned = HistoryReader(store, row.id), catalog.pinned(order.resolution)
        self.relocation = Relocation(
            catalog.pinned(row.resolution).root, pinned.root, order.rename, order.drop
        )
        self.packer = Packer(store.contents.read)  # the successors'
        self.pairs: dict[str, Pair] = {}  # by the old id, parents first
        known = {step.id for step in self.relocation.old.reachable_steps()}
        for before, after in order.rename.items():
            if not {before, after} & known:
                raise InvalidInput(
                    f'Its workfile has no step "{before}". {did_you_mean(before, known) or ""}'.strip()
                )
        if order.rename or not _keeps_its_effects(self.relocation.old, self.relocation.new):
            self.relocation.entries(compiled(store, catalog, row)[0].entries)
        old = self._load(row, pinned.root)
        try:
            started = opening(
                catalog, pinned, order.folder, _given(old.machine, pinned.root), max(now, old.machine.now)
            )
        except InvalidInput as error:
            raise InvalidInput(f"The run's input no longer fits. {error}") from None
        started.actor, started.note = order.actor, order.note
        started.trigger, started.origin = (
            old.machine.started.trigger,
            origin_of(store, row, old.machine.started),
        )
        if inherited := heir_of(store, catalog, old, self.reader.packer):
            ledger = Ledger(self.reader.packer, inherited[1])
            past = Past(self.relocation.entries(dict(ledger.entries())), ledger.end)
            started.ledger = past.store(self.packer, pinned.root)
        self.top = self._succeed(old, id, started, None, "")
        self.links = [
            (link, aim(self.relocation, link, now, self._is_under_way(link.run, link.position)))
            for link in store.links.of_use(row.id)
        ]
        for letter in store.inbox.letters(row.id):
            if isinstance(answer := decode_message(letter.data), Delivered) and answer.early:
                self.aimed(letter.run, answer)  # for its refusal

    def aimed(self, run: str, answer: Delivered) -> Message | None:
        return aimed(self.relocation, run, answer, self._is_under_way(run, answer.position))

    def _is_under_way(self, run: str, position: str | None) -> bool:
        return run in self.pairs and position in self.pairs[run].old.machine.active

    def _succeed(
        self, old: LiveRun, id: str, started: RunStarted, parent: LiveRun | None, position: str
    ) -> LiveRun:
        machine, order, before = old.machine, self._order, old.machine.started
        started.upgraded_from, started.alias = old.id, before.alias or (old.id, before.at)
        started.rename, started.drop = order.rename or None, order.drop or None
        started.chain, started.passes, started.commits = before.chain, before.passes, before.commits
        started.queued = machine.root.phase == "queued"
        # An id that has gone to another step must not bring that step's idempotency key along.
        started.seed = os.urandom(16).hex() if order.rename or order.drop else before.seed
        calls = {f: f.child for f in machine.frames() if isinstance(f, CallFrame) and f.state == "running"}
        was_ahead = steps_ahead(machine.frames(), machine.workfile.following)
        check_prospects(graft := self._graft(machine, started), was_ahead)
        started.frames = list(flatten(machine))
        moved = ((self.relocation.place(place), output) for place, output in machine.inject.items())
        started.inject = {place: output for place, output in moved if place} or None
        started.actors = before.actors and self.relocation.keyed(before.actors)
        new = LiveRun(self._catalog.machine(id, started), parent, position)
        self.pairs[old.id] = Pair(old, new, graft)
        for call, child in calls.items():
            if (row := self._store.runs.get(child)).ended_at is not None:
                raise Unheard(f'Its child "{child}" has ended, and it has yet to hear of that.')
            callee = graft.new.callee(call.step.id)
            loaded = self._load(row, callee)
            its = RunStarted(
                max(started.at, loaded.machine.now),
                "",
                started.resolution,
                call.arguments,
                started.folder,
                "",
            )
            its.workfile, its.parent, its.depth, its.ledger = (
                callee.path,
                id,
                started.depth + 1,
                started.ledger,
            )
            try:
                self._succeed(loaded, child_id(id, call.position, call.attempt), its, new, call.position)
            except InvalidInput as error:
                raise InvalidInput(f'In "{child}": {error}') from None
        return new

    def _graft(self, machine: Machine, started: RunStarted, noting: Collection[str] = ()) -> Graft:
        new = self._catalog.workfile(started)
        relocation = Relocation(
            machine.workfile.pinned.root, new.pinned.root, started.rename or {}, started.drop or ()
        )
        graft = Graft(machine, new, relocation, self._catalog.evaluator(new, started.folder), noting)
        graft.apply()
        return graft

    def _load(self, row: RunRow, new: Workfile) -> LiveRun:
        run = Loader(self.reader, self._catalog).load(row.id)
        old = run.machine.workfile
        counterparts = (
            (s, new.steps.get(self.relocation.renamed(id, old, new))) for id, s in old.steps.items()
        )
        if noting := {step.id for step, after in counterparts if after and after.undo and not step.undo}:
            run.machine = self._replayed(row, noting)
        return run

    def _replayed(self, row: RunRow, noting: set[str]) -> Machine:
        """A step that had no `undo` left no trace in the frames when it ended, so they are made again."""
        reader = HistoryReader(self._store, row.root)
        started = reader.started(row.id)
        if earlier := self._store.lineages.predecessor(row):
            ids = noting | {id for id, step in self._catalog.workfile(started).steps.items() if step.undo}
            ids |= {old for old, new in (started.rename or {}).items() if new in ids}
            unrun = started.frames[0][0][3].get("unrun", [])
            self._graft(before := self._replayed(earlier, ids), started, noting).machine.root.unrun = unrun
            started.frames = list(flatten(before))
        machine = self._catalog.machine(row.id, started)
        machine.noting = noting
        play(machine, chain([started], (e for e in reader.events(row.id, 1) if not isinstance(e, RunEnded))))
        return machine


def _given(machine: Machine, new: Workfile) -> dict[str, Json]:
    """Its input, less the defaults of inputs that are gone."""
    schemas = machine.workfile.workflow.inputs
    gone = {name: schema for name, schema in schemas.items() if name not in new.workflow.inputs}
    unused = {name for name, schema in gone.items() if isinstance(schema, dict) and "default" in schema}
    return {
        name: value
        for name, value in machine.started.input.items()
        if name not in unused or not identical(value, gone[name]["default"])
    }


@lru_cache(256)
def _keeps_its_effects(old: Workfile, new: Workfile) -> bool:
    """Whether each step is surely where and what it was, so that no history need be read."""
    return set(_outline(old, ())) <= set(_outline(new, ()))


def _outline(workfile: Workfile, calls: tuple[str, ...]) -> Iterator[object]:
    for id, (holder, role) in workfile.holders.items():
        step = workfile.steps[id]
        yield (
            calls,
            id,
            holder and holder.id,
            role,
            step.kind,
            getattr(step, "idempotent", None),
            type(step.on_error),
        )
        if isinstance(step, CallStep) and f"{workfile.path} {id}" not in calls:
            yield from _outline(workfile.callee(id), (*calls, f"{workfile.path} {id}"))
