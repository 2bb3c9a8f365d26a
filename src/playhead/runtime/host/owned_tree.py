"""One tree, for as long as this process owns it."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from msgspec import Struct

from playhead.history.events import AttemptEnded, StepEnded
from playhead.history.packing import Packer
from playhead.runtime.host.attempts import Attempts
from playhead.runtime.host.overruns import patience
from playhead.runtime.host.parked import is_large
from playhead.runtime.host.recorder import Written, record
from playhead.runtime.host.throttle import Throttle
from playhead.runtime.tree.batch import Batch
from playhead.runtime.tree.children import MayHandOut
from playhead.runtime.tree.live_run import LiveRun
from playhead.runtime.tree.messages import Answered, opened
from playhead.runtime.tree.resting import FOR_EVER
from playhead.runtime.tree.tree import Salvage, Tree
from playhead.store.inbox import Inbox
from playhead.store.records import Change, LogLine, Receipt
from playhead.values.acting import context_without_actor
from playhead.values.positions import root_of
from playhead.values.times import milliseconds

if TYPE_CHECKING:
    from playhead.runtime.host.host import Host

# A busy tree yields after this many turns, so that it starves no other.
_TURNS_PER_COMMIT = 500
# After its last news, a tree that is worth it stays in memory for this long.
_LINGER_MS = 2000
_ASK_AGAIN_MS = 50
_NOTHING = Batch()


class Policy(Struct, frozen=True):
    """How an owner keeps a tree. The first two say when it stays with one that has nothing in flight."""

    stays_through_waits: bool  # unless the tree is held
    stays_for_timers_within: int  # milliseconds
    # A worker's. Any other owner takes remote children back, and lets go if no worker is left for them.
    may_hand_out: MayHandOut | None = None
    has_peers: Callable[[], bool] = lambda: False  # that could take the tree next


FOREGROUND = Policy(True, 60_000)
WIND_UP = Policy(False, 60_000)
PARK = Policy(False, 0)


class OwnedTree:
    def __init__(self, tree: Tree, packer: Packer, receipt: Receipt, policy: Policy, host: "Host") -> None:
        self.id = tree.top.id
        self.tree, self.policy = tree, policy
        self.epoch = receipt.epoch  # 0 until a new tree has been committed
        self.takeovers = receipt.takeovers
        self.seen = 0
        self.batch = _NOTHING  # from its turns until it has been acted on
        self.deserted = False  # it let go, as no worker was left for its remote children
        self.is_kept = host.keeper is not None  # its attempts go on after a failed commit, for `salvage`
        self.attempts = Attempts(
            host.performer,
            host.slots,
            host.overruns,
            host.store.links,
            self._on_ended,
            self._on_late,
            self._on_log,
        )
        tree.overruns = self.attempts.overruns
        self.throttle = None
        if tree.top.machine.workfile.meets_limits:
            self.throttle = Throttle(tree, host.limiter, partial(host.wake, self), bool(receipt.epoch))
            tree.throttle = self.throttle.admits
        self.context = context_without_actor()  # its hooks and filters see its own caller's variables
        self.more = False  # it was stopped with turns left to take
        self.written: list[Written] = []
        self.on_durable: Callable[[], None] | None = None  # called after the next commit
        self.alarm: asyncio.TimerHandle | None = None
        self.over: asyncio.Future[None] = host.loop.create_future()
        self.attendant: asyncio.Future[None] | None = None  # ends with `over`, and may be cancelled
        self.packer, self._host, self._wake = packer, host, host.wake
        self._logs: list[LogLine] = []
        self._root = root_of(self.id)
        self._has_children = bool(tree.top.machine.workfile.pins.calls)
        self._last_news = self._asks_again_at = 0
        self._lingers_until: int | None = None
        self._unrecorded: Salvage = {key: e for key, e in tree.salvage.items() if isinstance(e, AttemptEnded)}

    def end(self, error: Exception | None = None) -> None:
        if error is None:
            self.over.set_result(None)
        else:
            self.over.set_exception(error)
        if self.attendant is not None and not self.attendant.cancelled():
            self.attendant.set_result(None)

    def read_mail(self, inbox: Inbox, under_lock: bool = False) -> None:
        read = inbox.letters_under_lock if under_lock else inbox.letters
        for letter in read(self.id, self.seen):
            message = opened(letter.data, self.packer)
            link = getattr(message, "by_link", None) if self.tree.answers else None
            if link and self._host.store.links.is_revoked(link):
                self.tree.batch.contacts.taken.append(letter.number)
            else:
                self.tree.receive(letter.number, letter.run, letter.at, message)
            self.seen = letter.number

    def advance(self, now: int, inbox: Inbox) -> Change | None:
        """Take turns, and give what must be committed before anything is done about them."""
        tree = self.tree
        if (
            self.epoch
            and (due := tree.timers.due) is not None
            and due <= max(now, tree.top.machine.now)
            and (tree.mailbox or tree.resting)
        ):
            self.read_mail(inbox, under_lock=True)
        if self._has_children:
            self._count_descendants()
        if self.throttle and tree.draining:
            self.throttle.close(is_parked=False)
        if tree.detained and (now >= self._asks_again_at or tree.draining):
            self._asks_again_at = now + _ASK_AGAIN_MS
            tree.ask_again()
        self.more = tree.advance(now, _TURNS_PER_COMMIT)
        if self.throttle and not (self.more or tree.is_starved or tree.draining):
            self.throttle.come_to_rest()
        change = Change(self.id, self.epoch, self.seen, now, self._root, not tree.runs)
        batch = self.batch = tree.take_batch()
        if batch.runs:
            self._last_news = now
        self._lingers_until = None
        if (contacts := batch.any_contacts) and contacts.emitted:
            self.more = True  # what it has just published may come back to it
        if not (
            self.more
            or self.attempts.tasks
            or batch.performs
            or change.ended
            or tree.is_starved
            or tree.detained
        ):
            self._consider_leaving(now, change)
        self.written = record(tree, batch, self.packer, change)
        if contacts and contacts.renumberings:
            from playhead.runtime.host.readdressing import readdress

            change.extras.readdress = partial(
                readdress, self._host.store, self.id, tree.lineage, contacts.renumberings
            )
        if self._logs:
            change.extras.logs, self._logs = self._logs, []
        if self.takeovers and (
            change.release or any(type(e) is StepEnded for *_, w in self.written for e in w)
        ):
            self.takeovers, change.extras.progressed = 0, True
        return change if change.batches or change.is_more_than_events else None

    def next_due(self) -> int | None:
        """When it must next be woken, if no news comes."""
        due = None if self.tree.draining else self.tree.timers.due
        if self.tree.detained:
            return min(self._asks_again_at, due or FOR_EVER)
        if self._lingers_until is not None and (due is None or self._lingers_until < due):
            return self._lingers_until
        return due

    def salvage(self, epoch: int) -> Salvage:
        """For the owner with that epoch. If another came between, an unsent attempt may be theirs."""
        unsent = (self.batch.performs | self.tree.batch.performs).items() if epoch == self.epoch + 1 else ()
        return self._unrecorded | {(run.id, position, p.started.attempt): p for (run, position), p in unsent}

    def act(self) -> None:
        """Call this only once the change is durable."""
        batch, self.batch = self.batch, _NOTHING
        if batch.any_contacts:
            for run, position in batch.contacts.aborts:
                self.attempts.abort(run, position)
        for (run, position), perform in batch.performs.items():
            self.attempts.launch(
                run, perform, self.throttle.hand_over(run, position) if self.throttle else None
            )
        if self.throttle:
            self.throttle.tidy()
        if not (self.more or self.tree.inputs):
            self._unrecorded.clear()

    def _consider_leaving(self, now: int, change: Change) -> None:
        tree = self.tree
        due = tree.timers.due
        if tree.halted:
            change.release = True
        elif tree.draining and not tree.upgrading:
            change.release, change.wake_at = True, now
        elif (until := self._thread_awaited_until(now)) > now:
            self._lingers_until = until
        elif tree.upgrading:
            change.release, change.wake_at = "running" not in tree.children.remote.values(), now
        elif (until := self._turn_awaited_until(now)) > now:
            self._lingers_until = until
        elif now < self._last_news + _LINGER_MS and self._is_worth_staying():
            self._lingers_until = self._last_news + _LINGER_MS
        elif tree.top.status == "held" or not self.policy.stays_through_waits:
            change.release = due is None or due > now + self.policy.stays_for_timers_within
            change.wake_at = due

    def _is_worth_staying(self) -> bool:
        """While more news is likely. Another worker would have to load all of a large tree's frames."""
        tree = self.tree
        return bool(tree.children.remote) or (
            self.policy.has_peers() and tree.top.status == "waiting" and is_large(tree)
        )

    def _turn_awaited_until(self, now: int) -> int:
        """Of limits and queues. It waits for those as for a timer, unless this process is to serve them."""
        throttle, runs = self.throttle, self.tree.runs.values()
        if not throttle and not self.tree.top.machine.workfile.meets_queues:
            return 0
        steps = [run.machine.workfile.step_at(position) for run in runs for position in run.queued]
        if (throttle and not throttle.may_park) or any(
            getattr(s, "queue", None) in self._host.served for s in steps
        ):
            return now + _LINGER_MS
        is_waiting = steps or (throttle and throttle.is_waiting)
        return self._last_news + self.policy.stays_for_timers_within if is_waiting else 0

    def _thread_awaited_until(self, now: int) -> int:
        """A retry must be made where it can wait for the thread, and a hold may be settled by it."""
        until = 0
        for (run, position), seconds in self.attempts.overruns.items():
            if position in run.machine.holds:
                until = max(until, self._last_news + milliseconds(patience(seconds)))
            elif position in run.machine.active:
                until = max(until, now + _LINGER_MS)
        return until

    def _count_descendants(self) -> None:
        children, runs = self.tree.children, self.tree.runs
        if self.epoch and (children.remote or self.id != self._root):
            children.beyond = (
                self._host.store.runs.unfinished_descendants(self._root)
                - len(runs)
                - len(self.tree.resting or ())
                + 1
            )
        else:
            children.beyond = 0

    def _on_late(self, run: LiveRun, answered: Answered) -> None:
        """By letter, as the tree may be parked or elsewhere by now."""
        self.tree.thread_ended(run, answered.ended.step)
        if answered.ended.outcome != "ambiguous":
            self._host.post(run.id, answered)
        self._wake(self)

    def _on_ended(self, run: LiveRun, ended: AttemptEnded) -> None:
        self._unrecorded[run.id, ended.step, ended.attempt] = ended
        self.tree.put(run, ended)
        self._host.wake_after_attempt(self)

    def _on_log(self, line: LogLine) -> None:
        self._logs.append(line)
        self._wake(self)
