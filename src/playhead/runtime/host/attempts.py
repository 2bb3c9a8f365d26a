"""The attempts of one tree that are in flight, each as a task."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Protocol

from msgspec.structs import replace

from playhead.connectors.attempt import Attempt, Result
from playhead.connectors.deadlines import Deadline, is_stopped, stop
from playhead.definition.workflow import ActionStep, AnyStep
from playhead.history.effects import DISPATCH_FAILED
from playhead.history.events import AttemptEnded, AttemptStarted
from playhead.machine.commands import Perform
from playhead.runtime.host.limiter import Ticket
from playhead.runtime.host.links import addresses
from playhead.runtime.host.overruns import OverrunningThreads
from playhead.runtime.host.slots import Slots
from playhead.runtime.tree.live_run import LiveRun
from playhead.runtime.tree.messages import Answered
from playhead.runtime.tree.outcomes import interrupted, taken_back
from playhead.store.links import Links
from playhead.store.records import LogLine
from playhead.values.acting import context_without_actor

# How long a cancelled action that is not idempotent may still answer.
GRACE_SECONDS = 5.0


class Performing(Protocol):
    def perform(self, attempt: Attempt) -> Awaitable[Result]: ...


class Attempts:
    def __init__(
        self,
        performer: Performing,
        slots: Slots,
        overruns: OverrunningThreads,
        links: Links,
        on_ended: Callable[[LiveRun, AttemptEnded], None],
        on_late: Callable[[LiveRun, Answered], None],
        on_log: Callable[[LogLine], None],
    ) -> None:
        self._performer, self._slots, self._links = performer, slots, links
        self._all_overruns = overruns
        self._loop = asyncio.get_running_loop()
        self._context = context_without_actor()  # each attempt begins with a copy
        self._on_ended, self._on_late, self._on_log = on_ended, on_late, on_log
        self.tasks: dict[tuple[LiveRun, str], asyncio.Task[None]] = {}
        self.overruns: dict[tuple[LiveRun, str], float] = {}  # its own, with the time that they had
        self._tickets: dict[tuple[LiveRun, str, int], Ticket] = {}
        self._aborted: dict[asyncio.Task[None], Deadline] = {}
        self._cut_short: set[tuple[LiveRun, str]] = set()  # not by the engine

    def launch(self, run: LiveRun, perform: Perform, ticket: Ticket | None = None) -> None:
        machine, position, started = run.machine, perform.position, perform.started
        seconds = None if started.deadline is None else (started.deadline - started.at) / 1000
        attempt = Attempt(
            run.id,
            position,
            started.attempt,
            started.key,
            machine.workfile,
            perform.step,
            machine.evaluator.folder,
            perform.arguments,
            started.config,
            started.secrets,
            seconds,
            partial(self._log, run.id, started),
            perform.took_effect,
            partial(self._overrun, run, started, seconds or 0),
            started.confirm,
            perform.since,
            started.at,
        )
        if run.links is not None or started.secrets:
            own = addresses(self._links, started)
            attempt.links = (run.links or {}) | own
            run.links = (run.links or {}) | {url: url for url in own.values()} if own else run.links
        self._slots.used += 1
        # Not by the program's task factory: an eager one would end the attempt before it is noted here.
        self.tasks[run, position] = asyncio.Task(
            self._fly(run, attempt), loop=self._loop, name=position, context=self._context.copy()
        )
        if ticket is not None:
            self._tickets[run, position, started.attempt] = ticket
            ticket.use(attempt.is_connecting)

    def abort(self, run: LiveRun, position: str, step: AnyStep | None = None) -> None:
        task = self.tasks.get((run, position))
        if task is not None and task not in self._aborted:
            step = step or (envelope.step if (envelope := run.machine.active.get(position)) else None)
            grace = GRACE_SECONDS if isinstance(step, ActionStep) and not step.idempotent else 0
            self._aborted[task] = Deadline(grace, partial(stop, task))

    def interrupt(self) -> None:
        """Stop all at once, because the engine is stopping."""
        for task in self.tasks.values():
            # By way of the loop, so that a task that was just made has begun, and can report.
            self._loop.call_soon(stop, task)

    def close(self) -> None:
        """No more are launched. Unless one has yet to report, its owner can now be freed at once."""
        if not (self.tasks or self.overruns):
            self._on_ended = self._on_late = self._on_log = _ignore

    async def _fly(self, run: LiveRun, attempt: Attempt) -> None:
        position, number, ended = attempt.position, attempt.number, None
        try:  # noqa: SIM105  (`suppress` would cost each attempt three calls)
            ended = _ended(position, number, await self._performer.perform(attempt))
        except asyncio.CancelledError:
            pass
        if ended and ended.code == DISPATCH_FAILED and attempt.step.idempotent:
            ended = taken_back(position, number, ended.message or "", DISPATCH_FAILED)
        task = self.tasks.pop((run, position))
        self._slots.give_back()
        if self._tickets and (ticket := self._tickets.pop((run, position, number), None)):
            ticket.give_back(ended.retry_after if ended else None)
        if self._aborted and (abort := self._aborted.pop(task, None)):
            abort.cancel()
            ended = ended or _cancelled(position, number, "it was cancelled while under way")
        if ended is None and not is_stopped(task):
            # Once, it may be the loop's end. An interruption is repeated at once, and counts as no attempt.
            if (run, position) in self._cut_short:
                ended = _cancelled(position, number, "its task was cancelled again, and not by the engine")
            self._cut_short.add((run, position))
        self._on_ended(run, ended or interrupted(position, number))

    def _overrun(
        self, run: LiveRun, started: AttemptStarted, seconds: float, answer: asyncio.Task[Result]
    ) -> None:
        ticket = self._tickets.pop((run, started.step, started.attempt), None)  # the thread keeps its slot

        def when_done(_: object) -> None:
            if ticket is not None:
                ticket.give_back()
            self.overruns.pop((run, started.step), None)
            if not answer.cancelled():
                ended = replace(_ended(started.step, started.attempt, answer.result()), late=True)
                self._on_late(run, Answered(ended, started.key))

        self.overruns[run, started.step] = seconds
        self._all_overruns.add(run, started.step, seconds, answer)
        answer.add_done_callback(when_done)

    def _log(self, run_id: str, started: AttemptStarted, stream: str, text: str) -> None:
        self._on_log(LogLine(run_id, started.step, started.attempt, stream, text.encode()))


def _ignore(*_: object) -> None:
    pass


def _cancelled(position: str, number: int, message: str) -> AttemptEnded:
    return AttemptEnded(0, position, number, "ambiguous", None, "cancelled", message)


def _ended(position: str, number: int, r: Result) -> AttemptEnded:
    return AttemptEnded(
        0,
        position,
        number,
        r.outcome,
        r.result,
        r.code,
        r.message,
        r.details,
        r.retry_after,
        r.stderr,
        r.possible_effect,
        confirmed=r.confirmed,
    )
