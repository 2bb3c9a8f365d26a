"""Ends an unfinished tree and stores its successor, in one transaction."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec import json, structs

from playhead.history.events import RunEnded
from playhead.lineage.aiming import NOWHERE
from playhead.lineage.successors import Pair, Successors, Unheard
from playhead.runtime.catalog import Catalog
from playhead.runtime.host.new_run import opening
from playhead.runtime.host.publication import Listener
from playhead.runtime.host.recorder import record
from playhead.runtime.reader import HistoryReader
from playhead.runtime.tree.batch import Batch
from playhead.runtime.tree.messages import (
    Admit,
    Answered,
    ChildReport,
    Delivered,
    Message,
    Settle,
    Upgrade,
    decode_message,
    opened,
)
from playhead.runtime.tree.outcomes import taken_back
from playhead.runtime.tree.tree import Tree
from playhead.store import handover
from playhead.store.database import retrying
from playhead.store.jobs import UNSENT
from playhead.store.ownership import OwnedElsewhere
from playhead.store.published import PUBLISHING
from playhead.store.records import Change, NewWait
from playhead.store.remote_children import remote_children
from playhead.store.store import Store
from playhead.values.errors import InvalidInput, PlayheadError, RunStateError, StoreError
from playhead.values.ids import new_id
from playhead.values.json import encode
from playhead.values.positions import parent_of, under_root

_OWNER = "upgrade"  # for the length of the transaction


def upgrade(
    store: Store, catalog: Catalog, id: str, order: Upgrade, now: int, owner: str | None = None
) -> str:
    """Gives the successor's id. Raises InvalidInput, OwnedElsewhere, Unheard and RunStateError."""

    def transaction() -> str:
        with store.database.writing():
            store.contents.keep(order.resolution, catalog.pinned(order.resolution).contents)
            successor = _Handover(store, catalog, id, order, now).write()
            if owner is not None:
                store.ownership.claim(successor, owner)
            return successor

    return retrying(transaction)


def orders_for(store: Store, tree: str) -> list[tuple[int, Upgrade]]:
    messages = ((letter.number, decode_message(letter.data)) for letter in store.inbox.letters(tree))
    return [(number, message) for number, message in messages if isinstance(message, Upgrade)]


def obey(store: Store, catalog: Catalog, id: str, owner: str | None, now: int) -> None:
    """For an owner that has just let go of a tree because of an order. Its sender watches for the result."""
    for number, order in orders_for(store, id)[:1]:
        try:
            upgrade(store, catalog, id, order, now, owner)
        except (OwnedElsewhere, Unheard, StoreError):
            return
        except PlayheadError:
            with store.database.writing(), suppress(OwnedElsewhere):
                store.inbox.withdraw(id, number)
                if owner is not None:
                    store.ownership.claim(id, owner)


class _Handover:
    def __init__(self, store: Store, catalog: Catalog, id: str, order: Upgrade, now: int) -> None:
        self._store, self._catalog, self._id, self._order = store, catalog, id, order
        self._now = now

    def write(self) -> str:
        store = self._store
        self._lock()
        trees = [self._id, *(head for head, _ in remote_children(store, self._id))]
        receipts = {tree: store.ownership.claim(tree, _OWNER) for tree in trees}
        if (receipt := receipts[self._id]) is None:
            raise RunStateError(f'Run "{self._id}" has just ended.')
        successors = Successors(
            store, self._catalog, store.runs.get(self._id), self._order, new_id(self._now), self._now
        )
        letters = [letter for tree in trees for letter in store.inbox.letters(tree)]
        tree, begins = self._beginning(successors, store.lineages.hold(store.runs.get(self._id)))
        # These are moved, and not made anew.
        extras = begins.extras
        self._move_waits(successors, tree, extras.waits)
        lane, clock, extras.lane, extras.clock, extras.waits = extras.lane, extras.clock, None, 0, []
        others = [Change(t, r.epoch, 0, ended=True) for t, r in receipts.items() if r and t != self._id]
        store.commits.write(None, [begins, self._ending(successors, receipt.epoch), *others])
        held = handover.lane_held(store, self._id)
        stays_in_lane = bool(held and lane and held[0] == lane.name)
        for letter in letters:
            store.inbox.withdraw(self._id, letter.number)
            pair = _nearest(successors, letter.run)
            old = opened(letter.data, successors.reader.packer)
            if isinstance(old, Delivered) and old.early:
                message = successors.aimed(letter.run, old)
            else:
                message = _carried(old, pair, stays_in_lane)
            if message:
                run = pair.new.id + letter.run.removeprefix(pair.old.id)
                store.inbox.post(begins.tree, run, letter.at, encode(message))
        self._move_jobs(successors, begins.tree)
        for link, position in successors.links:
            if position != NOWHERE:
                pair = _nearest(successors, link.run)
                store.links.move(link.id, pair.new.id + link.run.removeprefix(pair.old.id), position)
        handover.set_clock(store, begins.tree, clock)
        handover.move_lane(store, self._id, begins.tree, lane, not tree.top.machine.started.queued, self._now)
        return begins.tree

    def _lock(self) -> None:
        """In the store's one order: publishing, lanes, trees."""
        store, order = self._store, self._order
        if not store.database.for_update:
            return
        old = HistoryReader(store, self._id).started(self._id)
        lanes = {old.lane}
        with suppress(InvalidInput):  # said later, in its turn
            lanes.add(
                opening(
                    self._catalog, self._catalog.pinned(order.resolution), order.folder, old.input, 0
                ).lane
            )
        store.database.lock(PUBLISHING, shared=True)
        trees = [self._id, *(head for head, _ in remote_children(store, self._id))]
        for lane in sorted(filter(None, lanes)):
            store.database.lock(lane)
            trees += store.lanes.next_up(lane, 1)
        store.inbox.lock_all(trees)

    def _beginning(self, successors: Successors, lineage: str) -> tuple[Tree, Change]:
        runs = {pair.new.id: pair.new for pair in successors.pairs.values()}
        for run in runs.values():
            run.machine.begin()
        tree = Tree(successors.top, self._catalog, find_child=lambda parent, position, id: runs[id])
        tree.lineage, tree.draining = lineage, True
        queued = self._store.jobs.where("root = ?", self._id)
        moved = {
            (p.new.id, p.graft.position(job.position)) for job in queued for p in [successors.pairs[job.run]]
        }
        tree.has_job = lambda run, position: (run, position) in moved
        tree.rejoin(top := tree.top)
        change = Change(top.id, 0, 0, self._now, top.id, release=True)
        record(tree, tree.take_batch(), successors.packer, change)
        if top.machine.started.queued:
            change.wake_at = None if change.extras.lane else self._now
        else:
            change.wake_at = self._now if any(run.busy for run in runs.values()) else tree.timers.due
        return tree, change

    def _ending(self, successors: Successors, epoch: int) -> Change:
        batch, change = Batch(), Change(self._id, epoch, 0, self._now, self._id, ended=True)
        for pair in successors.pairs.values():
            at = pair.new.machine.now
            pair.old.machine.apply(RunEnded(at, "", "upgraded", successor=pair.new.id))
            batch.runs[pair.old] = None
        batch.update_statuses()
        record(Tree(successors.pairs[self._id].old, self._catalog), batch, successors.reader.packer, change)
        change.extras.lane = None
        return change

    def _move_jobs(self, successors: Successors, tree: str) -> None:
        """One that has left ends in the successor. Any other has not begun, and follows the new file."""
        jobs = self._store.jobs
        for job in jobs.where("root = ?", self._id, lock=True):
            pair = successors.pairs[job.run]
            jobs.move(job, tree, pair.new.id, pair.graft.position(job.position))
            if job.state in UNSENT:
                ended = taken_back(job.position, job.attempt, "its run was upgraded")
                jobs.end(job, tree, self._now, encode(Answered(ended)))

    def _move_waits(self, successors: Successors, tree: Tree, waits: Sequence[NewWait]) -> None:
        store, rows = self._store, {(wait.row.run, wait.row.position): wait.row for wait in waits}
        pairs = successors.pairs.items()
        handover.move_hearers(store, {under_root(tree.lineage, id): tree.hearer(p.new) for id, p in pairs})
        for id, pair in pairs:
            for position in pair.old.machine.active:
                row = rows.get((pair.new.id, pair.graft.position(position)))
                if row and (data := handover.wait_data(store, id, position)):
                    old, new = (json.decode(one, type=Listener) for one in (data, row.data))
                    row.data = encode(structs.replace(new, seq=old.seq, run=old.run or id))
                    handover.move_wait(store, id, position, row)


def _carried(message: Message, pair: Pair, stays_in_lane: bool) -> Message | None:
    if isinstance(message, Delivered | Settle):
        return structs.replace(message, position=pair.graft.position_of_any(message.position))
    if isinstance(message, Answered):
        ended = structs.replace(message.ended, step=pair.graft.position(message.ended.step))
        return Answered(ended, message.key)
    if isinstance(message, Upgrade | ChildReport) or (isinstance(message, Admit) and not stays_in_lane):
        return None
    return message


def _nearest(successors: Successors, run: str) -> Pair:
    """A letter can be for a child that has ended, or has yet to begin."""
    return successors.pairs.get(run) or _nearest(successors, parent_of(run))
