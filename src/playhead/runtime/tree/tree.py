"""A top-level run and its descendants, advanced together. Like the machine, it touches nothing outside.

It carries out every command that stays inside the tree: timers, waits, children. All else is gathered in a
`Batch`.
"""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Callable, Container
from typing import Any, cast

from playhead.history.effects import DISPATCH_FAILED
from playhead.history.events import (
    Abandoned,
    AttemptEnded,
    DispatchFailed,
    Event,
    Resumed,
    TimerFired,
    WaitEnded,
)
from playhead.machine import commands
from playhead.machine.steps.attempts import AttemptFrame
from playhead.machine.steps.call import CallFrame
from playhead.machine.steps.emit import ForkEmitFrame
from playhead.machine.steps.parallel import ParallelFrame
from playhead.runtime.catalog import Catalog
from playhead.runtime.tree.answers import Answers
from playhead.runtime.tree.batch import Batch
from playhead.runtime.tree.children import Children, FindChild, MayHandOut
from playhead.runtime.tree.letters import open_letter
from playhead.runtime.tree.live_run import LiveRun, outward
from playhead.runtime.tree.mailbox import Mail, Mailbox, Wait
from playhead.runtime.tree.messages import Message
from playhead.runtime.tree.outcomes import interrupted, never_sent, taken_back
from playhead.runtime.tree.renumbering import Renumbering
from playhead.runtime.tree.resting import WAKE, Resting
from playhead.runtime.tree.timers import Timers
from playhead.values.positions import address_of, root_of, under_root

# Says why an attempt or a child cannot start, or None if it can.
Gate = Callable[[LiveRun, AttemptFrame[Any]], str | None]
NOT_YET = "not yet"  # the request is kept until `ask_again`
# What this process knows of attempts that the history shows in flight, by run, position and number: how one
# ended, or that it was never sent. There is such knowledge only after a commit has failed.
Salvage = dict[tuple[str, str, int], AttemptEnded | commands.Perform]

# Loops go before answers, so that all that can be answered has been asked. One that never waits must yield.
_LONGEST_STREAK = 10_000


class Tree:
    def __init__(
        self,
        top: LiveRun,
        catalog: Catalog,
        gate: Gate = lambda run, frame: None,
        find_child: FindChild = lambda parent, position, id: None,
        answers: Answers | None = None,
        may_hand_out: MayHandOut | None = None,
    ) -> None:
        # With 30 attributes or more, Python keeps them in a dict, and every turn is slower.
        self.top = top
        self.runs = {top.id: top}  # those that have not ended
        self.timers = Timers()
        self.mailbox = Mailbox()
        self.children = Children(self, catalog, find_child, may_hand_out)
        self.resting: Resting | None = None
        self.answers = answers
        self.lineage = root_of(top.id)
        self.ledger = top.machine.root.ledger
        self.salvage: Salvage = {}
        self.upload: str | None = None  # holds the files in a new run's input
        self.overruns: Container[tuple[LiveRun, str]] = ()  # attempts whose threads go on
        # Tests and backtests have neither. The first says whether an attempt is within its limit by now.
        self.throttle: Callable[[LiveRun, AttemptFrame[Any]], bool] | None = None
        self.has_job: Callable[[str, str], bool] | None = None
        self.now = top.machine.now
        self.room = sys.maxsize  # how many attempts it may start with the next commit
        self.draining = False  # take outcomes and orders, and start nothing
        self.upgrading = False  # it drains to be upgraded, and for no other reason
        self.halted = False  # take nothing but a forced cancellation, which evaluates no expression

        self.inputs: deque[tuple[LiveRun, Event]] = deque()
        self.arrivals: deque[Mail] = deque()
        self.admission: int | None = None  # the letter that lets the run in
        self.detained: list[tuple[LiveRun, str]] = []  # requests to which the gate has said NOT_YET
        self.batch = Batch()

        self._gate = gate
        self._relays: deque[tuple[LiveRun, Event]] = deque()  # committed with what caused them
        self._unopened: list[tuple[int, str, int, Message]] = []  # from the first for a resting child on
        self._requests: deque[tuple[LiveRun, str]] = deque()
        self._ready: dict[LiveRun, None] = {}

    # What comes from outside.

    def begin(self, run: LiveRun) -> None:
        self._enter(run)
        run.machine.begin()
        self._absorb(run)

    def rejoin(self, run: LiveRun) -> None:
        """Take up a run that was loaded from the store, and its children in flight."""
        self._enter(run)
        run.machine.commands = run.machine.outstanding()
        self._absorb(run)

    def _enter(self, run: LiveRun) -> None:
        self.runs[run.id] = run
        if self.answers is not None:
            self.answers.attach(run)

    def hearer(self, run: LiveRun) -> str:
        """The name under which a run takes kept events, so that a fork takes none a second time."""
        return under_root(self.lineage, run.id)

    def resumption(self, run: LiveRun) -> Resumed:
        """A fork of 0.1.0 gets its ledger with it."""
        return Resumed(0, "", None if run.machine.root.ledger else self.ledger)

    @property
    def is_starved(self) -> bool:
        """Whether, having no turn to take, it has attempts that wait for room."""
        return bool(self._requests) and not (self.draining or self.halted)

    def put(self, run: LiveRun, event: Event) -> None:
        self.inputs.append((run, event))

    def request_again(self, run: LiveRun, position: str) -> None:
        """Its limit has room for it."""
        run.requests += 1
        self._requests.append((run, position))

    def ask_again(self) -> None:
        self._requests += self.detained
        self.detained = []

    def relay(self, run: LiveRun, event: Event) -> None:
        """Have an input taken before the next commit."""
        self._relays.append((run, event))

    def receive(self, number: int, run_id: str, at: int, message: Message) -> None:
        if self._unopened or (self.resting and run_id in self.resting and not self.halted):
            self._unopened.append((number, run_id, at, message))
        else:
            open_letter(self, number, run_id, at, message)

    # Turns.

    def advance(self, now: int, turns: int) -> bool:
        """Take about that many turns, and say whether there may be more to take."""
        latest = self.top.machine.now  # what is due by another owner's clock stays due
        self.now = now if now > latest else latest
        if self.halted:
            return False
        if self._unopened:
            for letter in self._unopened:
                cast(Resting, self.resting).wake(letter[1])
                open_letter(self, *letter)
            self._unopened.clear()
        relays, inputs = self._relays, self.inputs
        while True:
            if relays:
                run, event = relays.popleft()
            elif not turns:
                return True
            elif inputs:
                (run, event), turns = inputs.popleft(), turns - 1
            elif self._take_turn():
                turns -= 1
                continue
            else:
                return False
            self.apply(run, event)

    def take_batch(self) -> Batch:
        """What has come of the turns since the last one was taken."""
        batch, self.batch = self.batch, Batch()
        batch.update_statuses()
        return batch

    def apply(self, run: LiveRun, event: Event) -> None:
        event.at = self.now
        if run.machine.apply(event):
            if type(event) is AttemptEnded:
                run.flying.discard(event.step)
                if event.unsent and event.code == DISPATCH_FAILED:
                    self.relay(run, DispatchFailed(0, event.step, event.message or ""))
                if event.step in run.queued:
                    run.queued.remove(event.step)
                    self.batch.contacts.finished_jobs.append((run.id, event.step))
            self._absorb(run)

    def _take_turn(self) -> bool:
        """One that needs no input."""
        if self.draining:
            return False
        if self.admission is not None:
            self.batch.contacts.taken.append(self.admission)
            self.admission = None
            self.apply(self.top, self.resumption(self.top))
            return True
        if self.answers is not None and self.answers.at_once and self._take_answered_turn(self.answers):
            return True
        if self.mailbox.unchecked:
            wait = self.mailbox.unchecked.popleft()
            self._end_wait(wait, self.mailbox.take_kept(wait))
            return True
        due = self.timers.due
        # An event that was stored by a deadline wins, however late both are noticed.
        if self.arrivals and (due is None or due > self.now or self.arrivals[0].at <= due):
            self._deliver(self.arrivals.popleft())
        elif due is not None and due <= self.now:
            self._fire(*self.timers.fire(self.now))
        elif self._requests and len(self.batch.performs) < self.room:
            run, position = self._requests.popleft()
            self._dispatch(run, position)
        elif self._ready:
            self._take_ready_turn()
        else:
            return False
        return True

    def _fire(self, run: LiveRun, fired: TimerFired) -> None:
        if fired.purpose is WAKE:
            cast(Resting, self.resting).wake(fired.step)
        elif fired.purpose != "confirm" or (run, fired.step) not in self.overruns:
            self.apply(run, fired)

    def thread_ended(self, run: LiveRun, position: str) -> None:
        """Until now, no look-up's answer would have lasted."""
        frame = (envelope := run.machine.active.get(position)) and envelope.body
        if frame and frame.purpose == "confirm":
            self.timers.set(run, position, "confirm", frame.due)

    def _take_answered_turn(self, answers: Answers) -> bool:
        """The past goes first, in its old order. Any child or iteration may ask for an older answer."""
        if answers.call_requests:
            self._dispatch(*answers.call_requests.popleft())
            return True
        answers.streak += 1
        if self._ready and answers.streak < _LONGEST_STREAK:
            self._take_ready_turn()
            return True
        answers.streak = 0
        if not answers.queue:
            return False
        run, event = answers.pop(self.now)
        self.batch.runs[run] = None  # its status may change even if the answer is no longer wanted
        self.apply(run, event)
        return True

    def _take_ready_turn(self) -> None:
        run = next(iter(self._ready))
        del self._ready[run]
        if ready := run.machine.ready:
            if self.answers and (moves := self.answers.moves(run, ready[0])):
                renumbering = Renumbering(address_of(run.id, ready[0].position), moves)
                self.batch.contacts.renumberings.append(renumbering)
                self.mailbox.renumber(renumbering, self.arrivals)
            run.machine.take_ready_turn(self.now)
            self._absorb(run)

    def _dispatch(self, run: LiveRun, position: str) -> None:
        run.requests -= 1
        if frame := run.machine.requested(position):
            if type(frame) is CallFrame and (refused := self.children.refusal(run, frame)):
                return self.apply(run, refused)
            if type(frame) is not ForkEmitFrame and (obstacle := self._gate(run, frame)) is not None:
                if obstacle is not NOT_YET:
                    return self.apply(run, DispatchFailed(0, position, obstacle))
                run.requests += 1
                return self.detained.append((run, position))
            if run.machine.workfile.workflow.limits and self.throttle and not self.throttle(run, frame):
                return self._absorb(run)
            run.machine.permit(frame, self.now, None, self._supersede(run, position) if self.answers else 0)
        return self._absorb(run)

    def _supersede(self, run: LiveRun, position: str) -> int:
        """What the step did in an earlier run. Gives what its attempt outdates."""
        assert self.answers is not None
        if links := self.answers.links_replaced(run, position):
            self.batch.contacts.revoked_links += links
            self.batch.contacts.taken += self.mailbox.revoke(links, self.arrivals)
        return self.answers.outdates(run, position)

    def route(self, mail: Mail) -> Wait | None:
        if self.resting:
            self.resting.wake_for(mail)
        return self.mailbox.route(mail, self.runs.get(mail.run))

    def _deliver(self, mail: Mail) -> None:
        wait = self.route(mail)
        if wait is None and not (mail.lasts or self.top.machine.root.cancelling):  # or a fork will want it
            self.batch.contacts.taken.append(mail.number)
        self._end_wait(wait, mail)

    def _end_wait(self, wait: Wait | None, mail: Mail | None) -> None:
        if wait is not None and mail is not None:
            self.batch.contacts.taken.append(mail.number)
            self.apply(
                wait.run,
                WaitEnded(
                    0, wait.listen.position, "event", mail.name, mail.payload, False, mail.actor, mail.note
                ),
            )

    def _absorb(self, run: LiveRun) -> None:
        machine, answers = run.machine, self.answers
        self.batch.runs[run] = None
        if machine.commands:
            given, machine.commands = machine.commands, []
            for command in given:
                if answers is None or not answers.take(run, command):
                    _HANDLERS[type(command)](self, run, command)
        if machine.ready:
            self._ready[run] = None
        elif machine.root.status and self.runs.pop(run.id, None):
            self.children.report_end(run)

    # Commands.

    def _request(self, run: LiveRun, command: commands.Dispatch) -> None:
        run.requests += 1
        if (
            self.answers
            and self.answers.at_once
            and type(run.machine.requested(command.position)) is CallFrame
        ):
            self.answers.call_requests.append((run, command.position))
        else:
            self._requests.append((run, command.position))

    def _perform(self, run: LiveRun, command: commands.Perform) -> None:
        if command.step.queue is None or self.has_job is None:
            run.flying.add(command.position)
            self.batch.performs[run, command.position] = command
        else:
            run.queued.add(command.position)
            self.batch.contacts.jobs[run, command.position] = command

    def _abort(self, run: LiveRun, command: commands.Abort) -> None:
        contacts, place = self.batch.contacts, (run, command.position)
        if unsent := self.batch.performs.pop(place, None) or contacts.jobs.pop(place, None):
            self.relay(run, never_sent(command.position, unsent.started.attempt))
        elif command.position in run.queued:
            contacts.withdrawn_jobs.append((run.id, command.position, command.attempt))
        else:
            contacts.aborts.append(place)

    def _report_lost(self, run: LiveRun, command: commands.ReportLost) -> None:
        position = command.position
        known = self.salvage.get((run.id, position, command.attempt))
        if isinstance(known, commands.Perform) and run.machine.workfile.limit_of(known.step):
            known = taken_back(position, command.attempt, "it waits for its limit again")
        if isinstance(known, commands.Perform):
            self._perform(run, known)
        elif self.has_job and self.has_job(run.id, position):
            run.queued.add(position)
        else:
            run.flying.add(position)
            self.relay(run, known or interrupted(position, command.attempt))

    def _outrun(self, run: LiveRun, command: commands.Outrun) -> None:
        if (envelope := run.machine.active.get(command.position)) and any(
            isinstance(frame, ParallelFrame) and frame.is_won for _, frame in outward(run, envelope)
        ):
            self.relay(run, Abandoned(0, command.position))

    def _set_timer(self, run: LiveRun, command: commands.SetTimer) -> None:
        self.timers.set(run, command.position, command.purpose, command.due)

    def _clear_timer(self, run: LiveRun, command: commands.ClearTimer) -> None:
        self.timers.clear(run, command.position, command.purpose)

    def _listen(self, run: LiveRun, command: commands.Listen) -> None:
        wait, contacts = self.mailbox.listen(run, command), self.batch.contacts
        contacts.clock = max(contacts.clock, command.at)
        if not command.direct:
            contacts.waits[wait] = None

    def _stop_listening(self, run: LiveRun, command: commands.StopListening) -> None:
        wait = self.mailbox.stop_listening(run, command.position)
        if wait is not None and self.batch.contacts.waits.pop(wait, True):  # the store has it
            self.batch.contacts.ended_waits.append((run.id, command.position))

    def _publish(self, run: LiveRun, command: commands.Publish) -> None:
        self.batch.contacts.emitted.append((run, command))


_HANDLERS: dict[type[commands.Command], Callable[[Tree, LiveRun, Any], None]] = {
    commands.Dispatch: Tree._request,
    commands.Perform: Tree._perform,
    commands.Abort: Tree._abort,
    commands.Outrun: Tree._outrun,
    commands.ReportLost: Tree._report_lost,
    commands.SetTimer: Tree._set_timer,
    commands.ClearTimer: Tree._clear_timer,
    commands.Listen: Tree._listen,
    commands.StopListening: Tree._stop_listening,
    commands.Publish: Tree._publish,
    commands.StartChild: lambda tree, run, command: tree.children.start(run, command),
    commands.RejoinChild: lambda tree, run, command: tree.children.rejoin(run, command),
    commands.CancelChild: lambda tree, run, command: tree.children.cancel(run, command),
}
