"""Drives the trees that this process owns.

Each pump advances every tree that has news, commits all their changes in one transaction, and only then lets
them act. If the commit fails, the machines in memory are ahead of the truth, so they are discarded.
"""

import asyncio
import logging
import os
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from contextvars import Context

from playhead.connectors.deadlines import is_cancelling
from playhead.history.packing import Packer
from playhead.runtime.host.attempts import Performing
from playhead.runtime.host.jobs import reap_jobs
from playhead.runtime.host.limiter import Limiter
from playhead.runtime.host.new_run import run_exists
from playhead.runtime.host.overruns import OverrunningThreads
from playhead.runtime.host.owned_tree import OwnedTree, Policy
from playhead.runtime.host.parked import ParkedTrees
from playhead.runtime.host.recorder import Written
from playhead.runtime.host.slots import Slots
from playhead.runtime.settings import settings
from playhead.runtime.tree.messages import Message
from playhead.runtime.tree.tree import Tree
from playhead.store.database import LOCK_WAIT_SECONDS, Busy, Disconnected
from playhead.store.records import Change, Receipt
from playhead.store.remote_children import is_deserted
from playhead.store.store import Store
from playhead.values.collector import make_room
from playhead.values.errors import InvalidInput, PlayheadError, RunStateError, StoreError
from playhead.values.json import encode

POLL_SECONDS = 0.1
_POLLS_PER_REAPING = 5
_TREES_PER_COMMIT = 1000
_GATHERING_ROUNDS = 4
_BLOCKED_PAUSE_SECONDS = 0.3

_log = logging.getLogger("playhead")


class Host:
    def __init__(
        self,
        store: Store,
        performer: Performing,
        clock: Callable[[], int],
        hand_on: Callable[[], bool],
        on_written: Callable[[Tree, list[Written]], None] | None = None,
        upgrade: Callable[[str, str | None], object] = lambda tree, owner: None,
    ) -> None:
        """`upgrade` carries out the order in a tree's inbox, and leaves what comes of it to that owner."""
        self.store = store
        self.clock = clock
        self.owner = f"{os.uname().nodename}-{os.getpid()}-{os.urandom(4).hex()}"
        self.trees: dict[str, OwnedTree] = {}
        self.keeper: Callable[[OwnedTree], None] | None = None  # sees each tree through the store's failures
        self._hand_on = hand_on  # a slice of what was published, if there is any
        self.performer, self._on_written, self._upgrade = performer, on_written, upgrade
        self.slots = Slots(self._on_free_slot)
        self.overruns = OverrunningThreads()
        self.limiter = Limiter(store, self.owner, clock)
        self.parked = ParkedTrees()
        self.served: Collection[str] = ()  # the queues whose attempts it makes for its own trees alone
        self._polls = 0
        self._most_descendants = settings().descendants
        self._starved: dict[OwnedTree, None] = {}
        self._blocked: dict[OwnedTree, float] = {}  # and since when
        self._handing_on: asyncio.Handle | None = None
        self.loop = asyncio.get_running_loop()
        self._context = Context()  # what is done for all trees sees the variables of none
        self._awake: dict[OwnedTree, None] = {}
        self._pumping = False  # a pump is scheduled, or under way
        self._poller: asyncio.TimerHandle | None = None
        self._abandoned: dict[asyncio.Future[None], OwnedTree] = {}  # attempts of discarded trees
        store.database.announce(self.owner)
        make_room()

    def adopt(self, tree: Tree, packer: Packer, receipt: Receipt, policy: Policy, seen: int = 0) -> OwnedTree:
        """`receipt` is that of the claim. Its epoch is 0 for a tree that the store does not have yet."""
        if tree.top.id in self.trees:
            raise run_exists(tree.top.id)
        owned, tree.children.most = OwnedTree(tree, packer, receipt, policy, self), self._most_descendants
        owned.seen = seen
        if receipt.mail > seen:
            owned.read_mail(self.store.inbox)
            owned.seen = max(owned.seen, receipt.mail)  # an earlier owner may have taken the latest letters
        if self.keeper is not None:
            self.keeper(owned)
        self.trees[owned.id] = owned
        self._poller = self._poller or self.loop.call_later(POLL_SECONDS, self._poll)
        self.wake(owned)
        return owned

    def wake(self, owned: OwnedTree) -> None:
        self._awake[owned] = None
        if not self._pumping:
            self._pumping = True
            self.loop.call_soon(self._pump, context=self._context)

    def wake_after_attempt(self, owned: OwnedTree) -> None:
        """If no other is in flight, none could share the commit, so it waits for no round of the loop."""
        self._awake[owned] = None
        if self._pumping:
            return
        self._pumping = True
        # When a loop ends, it cancels all tasks, and whoever attends the run has yet to drain it.
        if self.slots.used or is_cancelling():
            self.loop.call_soon(self._gather, self.slots.used + 1, _GATHERING_ROUNDS, context=self._context)
        else:
            self._context.run(self._pump)

    def _gather(self, flying: int, rounds: int) -> None:
        """Puts the pump off while each round of the loop ends more attempts, which then share a commit."""
        if rounds and 0 < self.slots.used < flying:
            self.loop.call_soon(self._gather, self.slots.used, rounds - 1)
        else:
            self._pump()

    def look_for_mail(self, tree: str) -> None:
        # A change that waits for a lock may readdress letters. Its receipt will tell of them.
        if (owned := self.trees.get(tree)) and owned.epoch and owned not in self._blocked:
            # If the store fails now, the poll finds the letter later.
            with suppress(StoreError):
                owned.read_mail(self.store.inbox)
            self.wake(owned)

    def post(self, run_id: str, message: Message) -> None:
        """If the store cannot take it now, or the run has ended, it is lost, and nothing is the worse."""
        with suppress(PlayheadError):
            row = self.store.lineages.current(run_id)
            self.store.inbox.send(row, encode(message), self.clock)
            self.look_for_mail(row.home)

    def hand_on_stored(self) -> None:
        while self._hand_on():
            pass

    def publish_soon(self, seconds: float = 0) -> None:
        """Hand on what was published, a slice at a time between other work."""
        self._handing_on = self._handing_on or self.loop.call_later(
            seconds, self._publish, context=self._context
        )

    def _publish(self) -> None:
        if self._handing_on:
            self._handing_on.cancel()
            self._handing_on = None
        try:
            with self.store.database.impatient():
                if self._hand_on():
                    self.publish_soon()
        except Busy:
            self.publish_soon(_BLOCKED_PAUSE_SECONDS)
        except PlayheadError as error:
            _log.warning("A published event is kept for a worker to hand on. %s", error)

    @property
    def is_publishing(self) -> bool:
        return self._handing_on is not None

    @property
    def waits_for_lock(self) -> float:
        """For how many seconds a commit has been waiting for another process."""
        return self.loop.time() - min(self._blocked.values()) if self._blocked else 0

    def drain(self, owned: OwnedTree, seconds: float) -> None:
        """Start nothing new, give the attempts in flight that long, and let go."""
        owned.tree.draining, owned.tree.upgrading = True, False
        deadline = self.loop.call_later(seconds, owned.attempts.interrupt)
        owned.over.add_done_callback(lambda _: deadline.cancel())
        self.wake(owned)

    def drain_all(self, seconds: float) -> None:
        for owned in self.trees.values():
            self.drain(owned, seconds)
        for owned in set(self._abandoned.values()):
            self.loop.call_later(seconds, owned.attempts.interrupt)

    async def close(self, seconds: float) -> None:
        self.drain_all(seconds)
        await self.settled()
        self.limiter.close()
        if self._poller:
            self._poller.cancel()
        if self._handing_on:
            self._handing_on.cancel()
            with suppress(PlayheadError):
                self.hand_on_stored()

    async def settled(self) -> None:
        """Wait until no tree is in hand and no attempt in flight."""
        while waiting := [owned.over for owned in self.trees.values()] or [*self._abandoned]:
            await asyncio.wait(waiting)

    def _pump(self) -> None:
        awake, self._awake = list(self._awake), {}
        try:
            for start in range(0, len(awake), _TREES_PER_COMMIT):
                self._advance(awake[start : start + _TREES_PER_COMMIT])
        finally:
            # Scheduled after the new attempts, so that those that end at once share the next commit.
            self._pumping = bool(self._awake)
            if self._pumping:
                self.loop.call_soon(self._pump)

    def _advance(self, trees: list[OwnedTree]) -> None:
        changes: dict[OwnedTree, Change] = {}
        promised = sum(len(owned.batch.performs) for owned in self._blocked) if self._blocked else 0
        with self.store.database.impatient():
            for owned in trees:
                if owned.over.done() or owned in self._blocked:
                    continue
                owned.tree.room = self.slots.room(promised, bool(owned.attempts.tasks))
                try:
                    if change := owned.context.run(owned.advance, self.clock(), self.store.inbox):
                        changes[owned] = change
                        promised += len(owned.batch.performs)
                    else:
                        self._go_on(owned)
                except Busy:
                    self._block({owned: None})
                except Exception as error:
                    # A child that it read from the store may be as a new owner has left it.
                    self._discard(owned, _taken_over(owned.id) if self._has_lost(owned) else error)
        if changes:
            self._commit(changes)

    def _has_lost(self, owned: OwnedTree) -> bool:
        with suppress(StoreError):
            receipt = self.store.ownership.owned(self.owner).get(owned.id)
            return owned.epoch != (receipt.epoch if receipt else 0)
        return False

    def _commit(self, changes: dict[OwnedTree, Change]) -> None:
        try:
            with self.store.database.impatient():
                receipts = self.store.commits.commit(self.owner, list(changes.values()))
        except Busy:
            return self._block(changes)
        except Exception as error:
            for owned, change in changes.items():
                if isinstance(error, InvalidInput) and len(changes) > 1:
                    self._commit({owned: change})  # so that only the tree at fault is stopped
                else:
                    self._discard(owned, self._not_written(owned, error))
            return None
        has_published = False
        for owned, change in changes.items():
            receipt = receipts.get(owned.id)
            if change.any_extras is not None and (change.extras.publications or (receipt and receipt.behind)):
                has_published = True
            try:
                owned.context.run(self._after_commit, owned, change, receipt)
            except Exception as error:
                self._discard(owned, error)
        if has_published:
            self._publish()
        return None

    def _block(self, changes: Mapping[OwnedTree, Change | None]) -> None:
        """Nothing was written, so the machines are as good as ever. Their attempts go on meanwhile."""
        now = self.loop.time()
        for owned in changes:
            self._blocked.setdefault(owned, now)
        self.loop.call_later(_BLOCKED_PAUSE_SECONDS, self._try_again, dict(changes), context=self._context)

    def _try_again(self, changes: dict[OwnedTree, Change | None]) -> None:
        """Where rows are locked one by one, the batch is halved until only the trees at fault wait."""
        batch = [(owned, change) for owned, change in changes.items() if not owned.over.done()]
        half = len(batch) // 2 if self.store.database.for_update else 0
        for part in filter(None, (batch[:half], batch[half:])):
            since = {owned: self._blocked.pop(owned) for owned, _ in part}
            if made := {owned: change for owned, change in part if change is not None}:
                self._commit(made)
            for owned, began in since.items():
                if owned not in self._blocked:
                    self.wake(owned)
                elif self.loop.time() < began + LOCK_WAIT_SECONDS:
                    self._blocked[owned] = began
                else:
                    self._discard(owned, self._not_written(owned, self.store.database.busy()))

    def _on_free_slot(self) -> None:
        if self._starved:
            starved, self._starved = self._starved, {}
            for owned in sorted(starved, key=lambda owned: len(owned.attempts.tasks)):
                self.wake(owned)

    def _after_commit(self, owned: OwnedTree, change: Change, receipt: Receipt | None) -> None:
        if receipt is None:
            raise _taken_over(owned.id) if change.epoch else run_exists(owned.id)
        owned.epoch = receipt.epoch
        if owned.on_durable:
            on_durable, owned.on_durable = owned.on_durable, None
            on_durable()
        if self._on_written:
            self._on_written(owned.tree, owned.written)
        if change.ended or change.releases(receipt):
            if owned.tree.upgrading and not change.ended:
                with suppress(StoreError):  # the order stays, for the next owner
                    self._upgrade(owned.id, None if owned.policy.may_hand_out else self.owner)
            self._end(owned, is_stored=True)
            if not change.ended:
                self.parked.keep(owned)
            owned.end()
            return
        if receipt.mail > owned.seen:
            self.look_for_mail(owned.id)
        if change.release:
            self.wake(owned)
        self._go_on(owned)

    def _go_on(self, owned: OwnedTree) -> None:
        owned.act()
        if owned.alarm:
            owned.alarm.cancel()
            owned.alarm = None
        if owned.tree.is_starved:
            self._starved[owned] = None
        if owned.more:
            self.wake(owned)
        elif (due := owned.next_due()) is not None:
            owned.alarm = self.loop.call_later(max(due - self.clock(), 1) / 1000, self.wake, owned)

    def _poll(self) -> None:
        self._poller = self.loop.call_later(POLL_SECONDS, self._poll) if self.trees else None
        try:
            receipts = self.store.ownership.owned(self.owner)
            self._look_after_jobs()
        except StoreError as error:
            _log.debug("%s", error)  # the next commit will say so
            return
        now = self.clock()
        for owned in [owned for owned in self.trees.values() if owned.epoch]:
            receipt, due = receipts.get(owned.id), owned.next_due()
            try:
                if receipt is None or receipt.epoch != owned.epoch:
                    raise _taken_over(owned.id)
                if receipt.mail > owned.seen:
                    self.look_for_mail(owned.id)
                elif due is not None and due <= now:  # the loop's clock stands still while a laptop sleeps
                    self.wake(owned)
                elif owned.tree.children.remote and not owned.policy.may_hand_out:
                    self._let_go_if_deserted(owned)
            except Exception as error:
                self._discard(owned, error)

    def _look_after_jobs(self) -> None:
        """Where there is no worker, nobody else would notice that a queue's has died."""
        self._polls += 1
        tops = (owned.tree.top.machine.workfile for owned in self.trees.values())
        if (
            self.keeper is None
            and not self._polls % _POLLS_PER_REAPING
            and any(top.meets_queues for top in tops)
        ):
            with self.store.database.impatient():
                reap_jobs(self.store, self.owner, self.clock())

    def _let_go_if_deserted(self, owned: OwnedTree) -> None:
        tree = owned.tree
        is_idle = not owned.attempts.tasks and (tree.upgrading or not tree.draining)
        if is_idle and is_deserted(self.store, owned.id):
            owned.deserted, tree.draining, tree.upgrading = True, True, False
            self.wake(owned)

    def _not_written(self, owned: OwnedTree, error: Exception) -> Exception:
        if not isinstance(error, StoreError):
            return error
        advised = StoreError(f"{error} {self._advice(owned, error)}")
        advised.__cause__ = error
        return advised

    def _advice(self, owned: OwnedTree, error: StoreError) -> str:
        """The commit that was to create the tree may be there, although it reported a failure."""
        resume = f"playhead resume {owned.id}"
        if not owned.epoch:
            try:
                receipt = self.store.ownership.owned(self.owner).get(owned.id)
                row = self.store.runs.find(owned.id)
            except StoreError:
                return f"If the run was stored, go on with it when that is mended: {resume}"
            if receipt is not None:
                owned.epoch = receipt.epoch
            elif row is not None and row.started_at == owned.tree.top.machine.started.at:
                return f'The run "{owned.id}" was stored all the same. Do not start it again.'
            elif isinstance(error, Disconnected):  # the server may still be committing
                return f"Before you start the run again, see that it was not stored: playhead show {owned.id}"
            else:
                return "No run was started."
        return f"When that is mended, go on with: {resume}"

    def _discard(self, owned: OwnedTree, error: Exception) -> None:
        self._end(owned)
        stranded = owned.is_kept and isinstance(error, StoreError)
        for (run, position), task in owned.attempts.tasks.items():
            if not stranded:
                owned.attempts.abort(run, position)
            self._abandoned[task] = owned
            task.add_done_callback(self._abandoned.pop)
        if not stranded:
            with suppress(StoreError), self.store.database.impatient():
                self.store.ownership.give_up(owned.id, owned.epoch)
        owned.end(error)

    def _end(self, owned: OwnedTree, *, is_stored: bool = False) -> None:
        del self.trees[owned.id]
        owned.attempts.close()
        if owned.throttle:
            owned.throttle.close(is_stored)
        if self._blocked.pop(owned, None) is not None or owned.batch.performs:
            self._on_free_slot()
        if owned.alarm:
            owned.alarm.cancel()


def _taken_over(id: str) -> Exception:
    return RunStateError(f'Another process has taken run "{id}" over, so this one has stopped working on it.')
