"""Starts new trees and takes stored ones up, and hands both to the host."""

from asyncio import CancelledError
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from msgspec import Struct

from playhead.connectors.attempt import DispatchFailure
from playhead.connectors.loading import FILTER_GROUP
from playhead.connectors.packages import installed_pins, moved_versions
from playhead.connectors.performer import Performer
from playhead.definition.workflow import AnyStep
from playhead.history.events import (
    DispatchFailed,
    Released,
    RunStarted,
    Settled,
    VersionsAccepted,
)
from playhead.history.packing import Packer
from playhead.machine.steps.attempts import AttemptFrame
from playhead.machine.steps.effect import EffectFrame
from playhead.runtime.catalog import Catalog
from playhead.runtime.host import links
from playhead.runtime.host.alarms import alarm
from playhead.runtime.host.host import Host
from playhead.runtime.host.loader import Loader
from playhead.runtime.host.owned_tree import FOREGROUND, OwnedTree, Policy
from playhead.runtime.host.tickets import ticket_for
from playhead.runtime.reader import HistoryReader
from playhead.runtime.tree.answers import Answers
from playhead.runtime.tree.live_run import LiveRun
from playhead.runtime.tree.messages import ChildReport
from playhead.runtime.tree.tree import Salvage, Tree
from playhead.store.records import Receipt, RunRow, StoredRun
from playhead.store.remote_children import gather
from playhead.values.acting import who
from playhead.values.errors import DamagedHistory, Fault, RunStateError, StoreError
from playhead.values.json import encode

# The answers of a run that has a past, and the hash of the ledger that they come from.
Inheritance = Callable[[LiveRun, Packer], tuple[Answers, str] | None]


class Resumption(Struct):
    policy: Policy = FOREGROUND
    release: bool = True  # lift the holds of dispatch failures
    retry_ambiguous: bool = False
    discard_checkpoint: bool = False
    accept_versions: bool = False
    force: bool = False


class Runner:
    def __init__(
        self,
        host: Host,
        catalog: Catalog,
        performer: Performer,
        inheritance: Inheritance = lambda top, packer: None,
        before_dispatch: Callable[[str, str], object] | None = None,
    ) -> None:
        self.host = host
        self._catalog, self._performer = catalog, performer
        self._inheritance, self._before_dispatch = inheritance, before_dispatch

    def begin(
        self, id: str, started: RunStarted, policy: Policy, values: dict[str, bytes] | None = None
    ) -> OwnedTree:
        """`values` has its ledger, if it names one."""
        reader = HistoryReader(self.host.store, id)
        reader.packer.unsaved |= values or {}
        top = LiveRun(self._catalog.machine(id, started))
        inherited = self._inheritance(top, reader.packer)
        tree = self._tree(top, Loader(reader, self._catalog), inherited and inherited[0], policy)
        tree.draining = started.queued
        blocked = not started.queued and self._missing_filters(top) is not None
        started.queued |= blocked or started.lane is not None
        tree.begin(top)
        if blocked:
            self._open_for_work(tree, started.lane is None)
        return self.host.adopt(tree, reader.packer, Receipt(0, 0), policy)

    def take_up(self, id: str, how: Resumption) -> OwnedTree | None:
        """None if the tree has ended. A refusal leaves the store as it was."""
        store = self.host.store
        if id in self.host.trees:
            raise RunStateError(f'Run "{id}" is being executed by this engine already.')
        self.host.hand_on_stored()  # what was emitted just before a crash, if there is no worker
        if (receipt := store.ownership.claim(id, self.host.owner, how.force)) is None:
            return None
        try:
            return self.take_up_claimed(store.stored_run(id), receipt, how)
        except BaseException:
            with suppress(StoreError):
                store.ownership.give_up(id, receipt.epoch)
            raise

    def take_up_claimed(
        self, stored: StoredRun, receipt: Receipt, how: Resumption, salvage: Salvage | None = None
    ) -> OwnedTree:
        """`stored` was read after the claim."""
        store, row = self.host.store, stored.row
        if not how.policy.may_hand_out and self._catalog.pinned(row.resolution).root.pins.calls:
            gather(store, row.id)
        if (parked := self.host.parked.take(row.id, receipt)) and not how.discard_checkpoint:
            parked.tree.children.may_hand_out = how.policy.may_hand_out
            self._prepare(
                parked.tree, how, parked.tree.top.machine.started.lane is None or bool(row.imported)
            )
            return self.host.adopt(parked.tree, parked.packer, receipt, how.policy, parked.seen)
        reader = HistoryReader(store, row.root)
        loader = Loader(reader, self._catalog, how.discard_checkpoint)
        top = loader.build(stored)
        answers, ledger = self._inheritance(top, reader.packer) or (None, None)
        tree = self._tree(top, loader, answers, how.policy)
        tree.ledger, tree.salvage = ledger, salvage or {}
        tree.lineage = (row if row.parent is None else store.runs.get(row.root)).lineage or row.root
        loader.rejoin(tree)
        if not row.imported:
            tree.batch.contacts.waits, tree.batch.contacts.clock = {}, 0  # the store knows of them
        # An imported run is in no lane here.
        self._prepare(tree, how, top.machine.started.lane is None or bool(row.imported))
        return self.host.adopt(tree, reader.packer, receipt, how.policy)

    def report_refusal(self, row: RunRow, reason: str) -> None:
        """In the transaction that holds a tree which cannot be taken up."""
        store, now = self.host.store, self.host.clock()
        if row.parent is not None:
            store.inbox.post(
                store.inbox.lock_tree_of(row.parent)[0], row.parent, now, encode(ChildReport(row.id, "held"))
            )
            return
        with suppress(DamagedHistory):
            started = HistoryReader(store, row.root).started(row.id)
            error = {"code": "held", "message": reason, "step": None, "details": None}
            for publication in alarm(row.id, row.workflow, started, "held", error, now):
                store.published.add(publication)

    async def close(self, drain_seconds: float) -> None:
        await self.host.close(drain_seconds)
        await self._performer.close()

    def _tree(self, top: LiveRun, loader: Loader, answers: Answers | None, policy: Policy) -> Tree:
        tree = Tree(top, self._catalog, self._obstacle, loader.find_child, answers, policy.may_hand_out)
        tree.has_job = self.host.store.jobs.exists
        return tree

    def _prepare(self, tree: Tree, how: Resumption, may_begin: bool) -> None:
        top, tree.now = tree.top, self.host.clock()
        if how.release:
            _refuse_unknown_failures(tree)
        accepted = top.machine.root.accepted
        if how.accept_versions and (moved := moved_versions(top.machine.workfile.pinned, accepted)):
            tree.apply(top, VersionsAccepted(0, "", moved))
        if self._open_for_work(tree, may_begin):
            for run in _awake(tree):
                _lift_holds(tree, run, how)

    def _open_for_work(self, tree: Tree, may_begin: bool) -> bool:
        """Any expression may use an installed filter, so one that has moved holds the whole tree."""
        top = tree.top
        tree.apply(top, Released(0, ""))
        if (obstacle := self._missing_filters(top)) is not None:
            tree.apply(top, DispatchFailed(0, "", obstacle))
            tree.halted = True
            return False
        for run in _awake(tree):
            if run.machine.root.phase != "queued":
                if run is top or run.machine.root.ledger != tree.ledger:
                    tree.apply(run, tree.resumption(run))
            elif may_begin or run is not top:
                tree.put(run, tree.resumption(run))  # after its mail, so that a cancelled run never begins
        return True

    def _missing_filters(self, top: LiveRun) -> str | None:
        pinned = top.machine.workfile.pinned
        try:
            for pins in pinned.all_pins() if pinned.has_installed_filters else ():
                for package in installed_pins(FILTER_GROUP, pins.filters):
                    package.require(top.machine.root.accepted)
        except DispatchFailure as failure:
            return str(failure)
        return None

    def hindrance(self, run: LiveRun, step: AnyStep, accepted: Mapping[str, str]) -> str | None:
        """Why this process cannot make the step's attempt."""
        machine = run.machine
        try:
            self._performer.check(machine.workfile, step, machine.evaluator.folder, accepted)
        except DispatchFailure as failure:
            return str(failure)
        if machine.workfile.makes_links:
            is_sender = links.sends_links(machine.workfile, step)
            if is_sender and (obstacle := links.obstacle(self.host.store.links)):
                return obstacle
            if run.links is None:
                run.links = links.open_tokens(self.host.store.links, run.id)
        return None

    def _obstacle(self, run: LiveRun, frame: AttemptFrame[Any]) -> str | None:
        if self.host.overruns.threads and (obstacle := self.host.overruns.obstacle(run, frame)):
            return obstacle
        if (
            self._before_dispatch is None
            and (frame.step, run.machine.evaluator.folder) in self._performer.unhindered
        ):
            return None
        is_here = getattr(frame.step, "queue", None) is None
        if is_here and (hindrance := self.hindrance(run, frame.step, run.top.machine.root.accepted)):
            return hindrance
        if run.machine.workfile.workflow.limits:
            try:
                ticket_for(run, frame.step, frame.position, 0, None)
            except Fault as fault:
                return (
                    f"The key of its connector's limit faults: {fault}. Mend the workfile, and upgrade the "
                    "run."
                )
        try:
            if self._before_dispatch is not None:
                self._before_dispatch(run.id, frame.position)
        except (Exception, CancelledError) as error:
            return f"before_dispatch raised {error!r}"
        return None


def _awake(tree: Tree) -> list[LiveRun]:
    return [run for run in tree.runs.values() if not run.rests]


def _refuse_unknown_failures(tree: Tree) -> None:
    for run in _awake(tree):
        for position, frame in run.machine.holds.items():
            if frame.state == "blocked" and frame.failure_origin != "dispatch":
                raise RunStateError(
                    f'Step "{position}" of run "{run.id}" has failed, and its checkpoint does not say that '
                    "its work never began, so resuming could repeat it. Redo it in a new run (playhead fork "
                    f"{tree.top.id}), or let the history tell (playhead resume {tree.top.id} "
                    "--discard-checkpoint)."
                )


def _lift_holds(tree: Tree, run: LiveRun, how: Resumption) -> None:
    if not (run.machine.holds or how.retry_ambiguous):
        return
    for position, envelope in run.machine.active.items():
        if not isinstance(frame := envelope.body, AttemptFrame):
            continue
        if how.release and frame.state == "blocked":
            tree.put(run, Released(0, position))
        # One that is running will have been found interrupted by the time that this is taken.
        elif how.retry_ambiguous and frame.state in ("held", "running"):
            tree.put(run, Settled(0, position, frame.attempt, "retry", None, *who()))
        elif how.release and isinstance(frame, EffectFrame) and frame.can_ask_again:
            tree.put(run, Released(0, position))
