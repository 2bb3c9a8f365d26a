"""Executes the trees that are queued, due or abandoned, and fires schedules."""

import asyncio
import logging
import math
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

from playhead.definition.pinned import Workfile
from playhead.definition.workflow import AgentStep, WaitStep
from playhead.runtime.catalog import Catalog
from playhead.runtime.host.jobs import reap_jobs
from playhead.runtime.host.new_run import RunExists
from playhead.runtime.host.owned_tree import OwnedTree, Policy
from playhead.runtime.host.runner import Resumption, Runner
from playhead.runtime.tree.tree import Tree
from playhead.runtime.workers.lease import Lease
from playhead.runtime.workers.publishing import Publisher
from playhead.runtime.workers.queues import QueueWork
from playhead.runtime.workers.schedules import Scheduler
from playhead.runtime.workers.suspects import Probation
from playhead.store.ownership import OwnedElsewhere
from playhead.store.records import Duties, Receipt, StoredRun
from playhead.values.errors import PlayheadError, RunStateError, StoreError, UnknownPlan

MOST_TAKEOVERS = 5
# A tree executes this many children itself before it hands any to other workers.
LOCAL_CHILDREN = 8

_STAYS_FOR_TIMERS_MS = 1000
_CLAIMED_AT_ONCE = 50
_POLL_SECONDS = 0.025  # where the database gives no hints
_CHORES_SECONDS = 0.5
_LOGS_SECONDS = 0.2  # between two looks at the attempts that it makes for a queue
_IDLE_LIMIT_SECONDS = 60  # a run whose limit has room by then counts as due
_STALLED_SECONDS = 30
_RESCUE_PAUSE_SECONDS = 0.2
_LAST_RESCUE_SECONDS = 0.5
# After a failed commit the worker counts as troubled for this long, and logs no further one.
_TROUBLED_SECONDS = 3

_LOCK_COMPLAINT_SECONDS = 1
# Requests that this engine answers wait no longer for a lock, as its loop stands still meanwhile.
_LOCK_WAIT_SECONDS = 3.0
_DEFERRED_PAUSE_MS = 5000

# Takes the owner, the lease's length, the duties, and what to call with each tree that the database hints at.
TakeLease = Callable[[str, float, Duties, Callable[[str], object]], Lease]

_log = logging.getLogger("playhead")


class Worker:
    def __init__(
        self,
        runner: Runner,
        catalog: Catalog,
        publisher: Publisher,
        take_lease: TakeLease,
        lease: float,
        most_runs: int,
        duties: Duties,
    ) -> None:
        self._runner, self._host, self._store = runner, runner.host, runner.host.store
        self._loop, self._take_lease = asyncio.get_running_loop(), take_lease
        self._lease_seconds, self._most_runs = lease, most_runs
        self._scheduler = Scheduler(self._store, catalog, self._host.clock, publisher.triggers)
        self._publisher = publisher
        self._probation = Probation()
        policy = Policy(False, _STAYS_FOR_TIMERS_MS, self._may_hand_out, lambda: self._peers > 0)
        self._how = Resumption(policy, release=False)
        self._wake = asyncio.Event()
        self._duties = duties
        self._queues = QueueWork(runner, catalog, duties, self._wake.set) if duties.queues else None
        self._lease: Lease | None = None
        self._stops_by: float | None = None
        self._in_hand: set[str] = set()  # until `_after`, which comes a moment after the host lets go
        self._stranded: dict[str, OwnedTree] = {}  # their last commit failed, and what they know is kept
        self._unknown: set[str] = set()  # resolutions whose runs are left to newer workers
        self._peers = 0
        self._has_suspects = False
        self._next_chores = self._next_deferred = 0
        self._last_round = self._loop.time()
        self._trouble: str | None = None
        self._commit_failed_at = -math.inf

    @property
    def problem(self) -> str | None:
        """Why the worker is not doing its work, or None."""
        if self._trouble or self._lease is None:
            return self._trouble or "The worker is not running."
        if (seconds := self._host.waits_for_lock) > _LOCK_COMPLAINT_SECONDS:
            return f"{self._store.database.busy()} A commit has waited for {seconds:.0f} s."
        if self._loop.time() < self._commit_failed_at + _TROUBLED_SECONDS:
            return "The worker's commits fail."
        if self._loop.time() > self._last_round + _STALLED_SECONDS:
            return f"The worker has not looked for work for {_STALLED_SECONDS} s."
        return None if self._lease.is_current else "The worker's lease has run out."

    def stop(self, seconds: float) -> None:
        """Claim nothing more. Draining what it has, for that long, is the host's business."""
        self._stops_by = self._loop.time() + seconds
        if self._queues:
            self._queues.stop()
            self._loop.call_later(seconds, self._queues.interrupt)
        self._wake.set()

    async def work(self, until_idle: bool = False) -> None:
        host, database = self._host, self._store.database
        lease = self._lease = self._take_lease(host.owner, self._lease_seconds, self._duties, self._on_hint)
        usual, database.patience = database.patience, _LOCK_WAIT_SECONDS
        host.keeper = self._keep if self._duties.takes_runs else None
        try:
            database.limit_transactions(self._lease_seconds)
            while self._stops_by is None:
                self._wake.clear()
                pause = self._try_round()
                if pause is None and until_idle:
                    self._next_chores = 0  # what has just ended may have made a schedule due
                    if (pause := self._try_round()) is None:
                        break
                await self._sleep(pause)
            await self._wind_down()
        finally:
            self._lease = host.keeper = None
            lease.close()
            if not host.trees:
                with suppress(StoreError), database.impatient():
                    self._store.ownership.dismiss(host.owner)
            database.patience = usual

    async def _wind_down(self) -> None:
        """Outcomes that a failed commit left only in memory are stored, if the store is back in time."""
        while self._queues and self._queues.is_busy and self._stops_by is not None:
            self._wake.clear()
            with self._store.database.impatient():
                trouble = self._try(self._queues.round)
            if trouble and self._loop.time() >= self._stops_by + _LAST_RESCUE_SECONDS:
                break
            await self._sleep(_POLL_SECONDS)
        while self._duties.takes_runs:
            await self._host.settled()
            await asyncio.sleep(0)  # for `_after`
            if not self._stranded or self._stops_by is None:
                return
            with suppress(StoreError), self._store.database.impatient():
                self._rescue_stranded()
            if self._loop.time() >= self._stops_by + _LAST_RESCUE_SECONDS:
                await self._host.settled()
                return
            await asyncio.sleep(_RESCUE_PAUSE_SECONDS)

    def _keep(self, owned: OwnedTree) -> None:
        """Look after a tree through failures of the store, whoever in this process took it up."""
        self._in_hand.add(owned.id)
        owned.over.add_done_callback(lambda _: self._after(owned))

    async def _sleep(self, pause: float | None) -> None:
        longest = _CHORES_SECONDS if self._store.database.gives_hints else _POLL_SECONDS
        timer = asyncio.get_running_loop().call_later(
            longest if pause is None else min(pause, longest), self._wake.set
        )
        await asyncio.sleep(0)
        await self._wake.wait()
        timer.cancel()

    def _try_round(self) -> float | None:
        """How soon the next round is needed; None if nothing is due and nothing is in hand."""
        with self._store.database.impatient():
            # Apart, so that whatever keeps the chores from being done keeps no run from being claimed.
            trouble = self._try(self._chores) if self._host.clock() >= self._next_chores else None
            pause: list[float | None] = [_CHORES_SECONDS / 5]
            trouble = self._try(lambda: pause.append(self._round())) or trouble
        if trouble and self._trouble is None:
            _log.warning("%s The worker keeps trying.", trouble)
        if trouble or self._host.clock() < self._next_chores:
            self._trouble = trouble
        self._last_round = self._loop.time()
        return _CHORES_SECONDS / 5 if trouble else pause[-1]

    def _try(self, work: Callable[[], object]) -> str | None:
        try:
            work()
        except StoreError as error:
            return str(error)
        return None

    def _round(self) -> float | None:
        if self._queues is None:
            return self._round_of_runs()
        self._queues.round()
        pause = self._round_of_runs() if self._duties.takes_runs else None
        return _LOGS_SECONDS if self._queues.is_busy and (pause is None or pause > _LOGS_SECONDS) else pause

    def _round_of_runs(self) -> float | None:
        host, ownership = self._host, self._store.ownership
        if self._loop.time() > self._commit_failed_at + _RESCUE_PAUSE_SECONDS:
            self._rescue_stranded()
        if self._attends_to_suspects():
            return _POLL_SECONDS
        now, room = host.clock(), min(self._most_runs - len(host.trees), _CLAIMED_AT_ONCE)
        due = ownership.next_due(self._unknown) if room > 0 else None
        if due is not None and due <= now:
            in_hand = Counter(
                owned.tree.top.machine.workfile.pins.workflow.name for owned in host.trees.values()
            )
            claimed = ownership.claim_due(host.owner, now, room, self._unknown, in_hand)
            self._take_up_all(claimed)
            return _POLL_SECONDS / 25 if claimed else _POLL_SECONDS
        is_busy = host.trees or self._in_hand or self._stranded or host.is_publishing
        if is_busy or self._next_chores <= now or host.limiter.calls_within(_IDLE_LIMIT_SECONDS):
            return max(min(due or self._next_chores, self._next_chores) - now, 0) / 1000
        return None if due is None or due > self._next_chores else (due - now) / 1000

    def _attends_to_suspects(self) -> bool:
        """Whether nothing else may be claimed for now."""
        host, ownership, probation, now = (
            self._host,
            self._store.ownership,
            self._probation,
            self._loop.time(),
        )
        if probation.is_under_way(now):
            return probation.is_alone(now)
        self._has_suspects = self._has_suspects and bool(ownership.suspects(host.clock(), self._unknown))
        if not self._has_suspects or len(host.trees) >= self._most_runs:
            probation.call_off()
            return False
        if probation.is_clear(now, len(host.trees)):
            self._take_up_all(claimed := ownership.claim_suspect(host.owner, host.clock(), self._unknown))
            for id in claimed.keys() & host.trees.keys():
                probation.begin(host.trees[id], now)
        return True

    def _chores(self) -> None:
        host, ownership, publisher = self._host, self._store.ownership, self._publisher
        if self._lease and self._lease.may_judge:
            self._peers = ownership.reap(host.owner)
            reap_jobs(self._store, host.owner, host.clock())
        if not self._duties.takes_runs:
            self._next_chores = host.clock() + round(_CHORES_SECONDS * 1000)
            return
        host.limiter.tend()
        # A claim or a release may have been committed although the connection broke.
        for id, receipt in ownership.owned(host.owner).items():
            if id not in host.trees and id not in self._in_hand and id not in self._stranded:
                ownership.give_up(id, receipt.epoch)
        self._has_suspects = bool(ownership.suspects(host.clock(), self._unknown))
        scheduled, usual = self._scheduler.fire_due(), host.clock() + round(_CHORES_SECONDS * 1000)
        if self._store.published.any():
            host.publish_soon()
        if host.clock() >= self._next_deferred:
            if publisher.triggers.fire_deferred() | publisher.expire():
                usual = host.clock()
            else:
                self._next_deferred = host.clock() + _DEFERRED_PAUSE_MS
        self._next_chores = usual if scheduled is None else min(scheduled, usual)

    def _take_up_all(self, claimed: dict[str, Receipt]) -> None:
        stored = self._store.histories.stored(claimed)
        for id, receipt in claimed.items():
            if id in stored:  # or it has been deleted
                self._take_up(stored.pop(id), receipt)

    def _take_up(self, stored: StoredRun, receipt: Receipt) -> None:
        id = stored.row.id
        stranded = self._stranded.get(id)
        if id in self._host.trees or id in self._in_hand or (stranded and stranded.attempts.tasks):
            return None  # it was freed while still in hand; once that has wound down, it is claimed again
        if receipt.takeovers >= MOST_TAKEOVERS:
            return self._refuse(id, receipt, f"It was taken over {MOST_TAKEOVERS} times without progress.")
        try:
            salvage = stranded.salvage(receipt.epoch) if stranded else None
            owned = self._runner.take_up_claimed(stored, receipt, self._how, salvage)
        except StoreError:
            raise
        except UnknownPlan as error:
            self._leave(error)
            return self._store.ownership.give_up(id, receipt.epoch)
        except Exception as error:
            return self._refuse(id, receipt, str(error) if isinstance(error, PlayheadError) else repr(error))
        self._stranded.pop(id, None)
        if self._stops_by is not None:
            self._host.drain(owned, max(self._stops_by - self._loop.time(), 0))
        return None

    def _after(self, owned: OwnedTree) -> None:
        self._in_hand.discard(owned.id)
        self._wake.set()
        if (error := owned.over.exception()) is None or isinstance(error, RunExists):  # its starter is told
            return
        if isinstance(error, StoreError):
            if self._loop.time() > self._commit_failed_at + _TROUBLED_SECONDS:
                _log.warning("A commit failed, and the worker keeps trying. %s", error.__cause__ or error)
            self._stranded[owned.id], self._commit_failed_at = owned, self._loop.time()
        elif isinstance(error, UnknownPlan):  # a callee's
            self._leave(error)
        elif isinstance(error, RunStateError):
            _log.warning("%s", error)
        else:
            _log.error('Run "%s" cannot go on.', owned.id, exc_info=error)
            with suppress(StoreError):
                self._refuse(owned.id, Receipt(owned.epoch, 0), repr(error))

    def _rescue_stranded(self) -> None:
        for id, owned in list(self._stranded.items()):
            if owned.attempts.tasks:
                continue
            receipt = None
            with suppress(OwnedElsewhere):
                receipt = self._store.ownership.claim(id, self._host.owner)
            if receipt is not None:
                self._take_up_all({id: receipt})
            self._stranded.pop(id, None)

    def _leave(self, error: UnknownPlan) -> None:
        if error.resolution not in self._unknown:
            self._unknown.add(error.resolution)
            _log.warning("%s Its runs are left to other workers.", error)

    def _refuse(self, id: str, receipt: Receipt, reason: str) -> None:
        _log.warning('Run "%s" is held. %s', id, reason)
        store = self._store
        with store.database.writing():
            if store.ownership.refuse(id, receipt.epoch, reason.replace("\0", "")):
                self._runner.report_refusal(store.runs.get(id), reason)

    def _on_hint(self, tree: str) -> None:
        if tree in self._host.trees:
            self._host.look_for_mail(tree)
        else:
            self._wake.set()

    def _may_hand_out(self, tree: Tree, callee: Workfile) -> bool:
        """A fork's answers, accepted versions and events sent to an ancestor all stay within one tree."""
        if not self._peers or len(tree.runs) <= LOCAL_CHILDREN:
            return False
        return tree.answers is None and not tree.top.machine.root.accepted and not _may_wait(callee)


@lru_cache(1024)
def _may_wait(workfile: Workfile) -> bool:
    return any(
        isinstance(step, WaitStep) or (isinstance(step, AgentStep) and step.needs_approval)
        for step in workfile.reachable_steps()
    )
