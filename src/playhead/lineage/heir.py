"""Answers a fork from its ledger: its attempts, waits and timers, and the expressions that read the clock.

Every answer follows from the ledger and the machine's state, so a new owner gives the same.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from typing import Any, cast

from playhead.definition.workflow import Effect, is_race
from playhead.history import events
from playhead.history.effects import CONFLICT, KEEPABLE, MAYBE_UNDONE, OTHER_ITEM, keeps
from playhead.history.events import Event, Injected, TimerFired, WaitEnded
from playhead.lineage.ledger import (
    HANDLED,
    LOST,
    SEALED,
    SPARED,
    TAKEN,
    AsOf,
    Handled,
    Ledger,
    Lost,
    Moment,
    Sealed,
    Spared,
    Taken,
    Work,
    moment_label,
)
from playhead.lineage.lookup import Lookup, is_stale
from playhead.lineage.requests import means_of, request_difference, with_tools_as_then
from playhead.machine.block import UndoFrame
from playhead.machine.commands import Command, Dispatch, Listen, SetTimer
from playhead.machine.envelope import Envelope
from playhead.machine.frame import Frame
from playhead.machine.journal import E
from playhead.machine.steps.agent import AgentFrame, ApprovalFrame, ToolFrame, TurnFrame
from playhead.machine.steps.effect import EffectFrame
from playhead.machine.steps.for_each import ForEachFrame
from playhead.machine.steps.loops import LoopFrame
from playhead.machine.steps.wait import WaitFrame
from playhead.runtime.tree.answers import Answers
from playhead.runtime.tree.live_run import LiveRun, outward
from playhead.values.errors import Fault
from playhead.values.json import comparable, preview
from playhead.values.positions import is_retried, place_of

_RECALLED = (
    *(events.Guard, events.Branch, events.Evaluated, events.StopAfter),
    *(events.ChildStarted, events.WaitStarted, events.TimerSet),
)
_RESULT_CHARACTERS = 200


class Heir(Answers):
    """Answers are given in their old order, so that a race has its old winner. Holds come last."""

    at_once = True

    def __init__(self, ledger: Ledger) -> None:
        super().__init__()
        self._lookup = Lookup(ledger)

    def attach(self, run: LiveRun) -> None:
        run.machine.past = partial(self._recall, run)

    def take(self, run: LiveRun, command: Command) -> bool:
        if (envelope := run.machine.active.get(command.position)) is None:
            return False
        answer, frame = None, envelope.body
        if isinstance(command, SetTimer):
            answer = self._timer(run, envelope if command.purpose == "timeout" else frame, command)
        elif isinstance(command, Listen) and isinstance(frame, WaitFrame):
            answer = self._wait(run, frame)
        elif isinstance(command, Dispatch) and isinstance(frame, EffectFrame) and not frame.attempt:
            answer = self._attempt(run, frame)
        if answer is not None:
            order, event = answer
            run.requests += 1
            self.give((isinstance(event, Injected) and event.outcome != "succeeded", order), run, event)
        return answer is not None

    def pop(self, now: int) -> tuple[LiveRun, Event]:
        run, event = super().pop(now)
        run.requests -= 1
        if isinstance(event, Injected) and isinstance(
            frame := run.machine.requested(event.step), EffectFrame
        ):
            if any(
                keeps(pattern, place_of(run.id, event.step), event.code)
                for pattern in run.top.machine.root.kept
            ):
                event.outcome, event.code, event.message, event.hold = "succeeded", None, None, False
            if event.key is None:  # recorded as this run would have sent them
                with suppress(Fault), run.machine.pretending({}, max(now, run.machine.now)):
                    event.arguments, event.config, _ = frame.evaluate()
        return run, event

    def outdates(self, run: LiveRun, position: str) -> int:
        frame = run.machine.requested(position)
        if (
            not isinstance(frame, EffectFrame)
            or isinstance(frame, TurnFrame)
            or not (work := self._lookup.entry(run, frame, "", Work))
        ):
            return 0
        return (
            self._lookup.ledger.end
            if work.state == "certain" and not is_stale(run, frame, work)
            else work.outdates
        )

    def links_replaced(self, run: LiveRun, position: str) -> list[str]:
        frame = run.machine.requested(position)
        if isinstance(frame, EffectFrame) and (work := self._lookup.entry(run, frame, "", Work)):
            return (work.links or []) if frame.key != work.key else []
        return []

    def moves(self, run: LiveRun, loop: LoopFrame[Any]) -> dict[int, int]:
        is_beginning = isinstance(loop, ForEachFrame) and not (loop.begun or loop.is_halted())
        return self._lookup.moves(run, cast(ForEachFrame, loop)) if is_beginning else {}

    # Expressions.

    def _recall(self, run: LiveRun, frame: Frame[Any], kind: type[E], compute: Callable[[], E]) -> E:
        if kind is events.PassedOver:
            return cast(E, self._passed_over(run, frame))
        if kind is events.Committed:
            is_spared = self._lookup.entry(run, frame, SPARED, Spared) is not None
            return cast(E, events.Committed(run.machine.now, frame.position, is_spared))
        if kind is events.Fallback:
            iteration = frame.begun if isinstance(frame, ForEachFrame) else None
            past = self._lookup.entry(run, frame, HANDLED, Handled, iteration)
            if past is None or (is_stale(run, frame, past) and not past.binds):
                return compute()
            fields = past.error, past.results, past.failures, past.commit, past.stop
            return cast(E, events.Fallback(run.machine.now, frame.position, *fields))
        moment = (
            self._moment(run, frame, kind)
            if kind in _RECALLED and not isinstance(frame, ApprovalFrame)
            else None
        )
        if moment is None:
            return compute()
        with _as_of(run, moment.as_of):
            event: Any = compute()
        if kind is events.TimerSet and event.purpose != moment.purpose:
            return compute()
        if kind is events.TimerSet and moment.sealed:
            event.due = moment.due
        event.at, event.reused = run.machine.now, True
        return cast(E, event)

    def _passed_over(self, run: LiveRun, frame: Frame[Any]) -> events.PassedOver:
        """A step that the ledger lacks was added later. It is left out of what the run had got through."""
        event = events.PassedOver(run.machine.now, frame.position, False)
        if given := self._lookup.given(run, frame):
            event.past = {"given": given}
            return event
        if sealed := self._lookup.entry(run, frame, SEALED, Sealed):
            event.past = None if is_stale(run, frame, sealed) else sealed.past
            return event
        holders = ((at, outer) for at, outer in outward(run, frame.parent) if isinstance(outer, Envelope))
        at, holder = next(holders, (run, None))
        sealed = self._lookup.entry(at, holder, SEALED, Sealed) if holder else None
        is_apart = any(
            isinstance(outer, UndoFrame | EffectFrame | AgentFrame) for _, outer in outward(run, frame)
        )
        if sealed and not (is_apart or is_stale(run, frame, sealed)):
            through = sealed.past.get("through", ()) if isinstance(frame.parent.parent, LoopFrame) else ()
            event.value = "ended" in sealed.past or str(getattr(frame.parent, "index", "")) in through
        return event

    def _moment(self, run: LiveRun, frame: Frame[Any], kind: type[Event]) -> Moment | None:
        """A deadline that has not come is kept, whatever was done again before it."""
        label = moment_label(kind, frame.begun if isinstance(frame, LoopFrame) else 0)
        moment = self._lookup.entry(run, frame, f"#{label}", Moment)
        is_open = moment is not None and moment.purpose is not None and not moment.fired
        return moment if moment and (is_open or not is_stale(run, frame, moment)) else None

    # Timers and waits.

    def _timer(self, run: LiveRun, frame: Frame[Any] | None, timer: SetTimer) -> tuple[int, Event] | None:
        moment = self._moment(run, frame, events.TimerSet) if frame else None
        if moment and moment.fired and timer.purpose == moment.purpose and timer.due <= moment.due:
            return moment.order, TimerFired(0, timer.position, timer.due, timer.purpose, True)
        return None

    def _wait(self, run: LiveRun, frame: WaitFrame) -> tuple[int, Event] | None:
        taken = self._lookup.entry(run, frame, TAKEN, Taken)
        if taken is None or not frame.reusable or is_stale(run, frame, taken):
            return None
        asked, had = [frame.name, frame.match], [taken.name, taken.match]
        if isinstance(frame, ApprovalFrame):
            had = taken.call
            with suppress(Fault), _as_of(run, taken.as_of):
                asked = frame.describe().call
        if comparable(asked) != comparable(had) and (taken.call or not taken.sealed):
            return None
        return taken.order, WaitEnded(
            0, frame.position, "event", frame.name, taken.payload, True, taken.actor
        )

    # Attempts.

    def _lost(self, run: LiveRun, frame: EffectFrame) -> Lost | None:
        """A race that follows a step which is done again is open, unless its winner's effect stands."""
        if not (lost := self._lookup.entry(run, frame, LOST, Lost)):
            return None
        if isinstance(frame, ToolFrame):  # in another conversation, it is another call
            agent = next(outer for _, outer in outward(run, frame) if isinstance(outer, AgentFrame))
            return None if agent.asked else lost
        races = (
            pair for pair in outward(run, frame) if isinstance(pair[1], Envelope) and is_race(pair[1].step)
        )
        return lost if any(lost.binds or not is_stale(at, race, lost) for at, race in races) else None

    def _attempt(self, run: LiveRun, frame: EffectFrame) -> tuple[int, Event] | None:
        if lost := self._lost(run, frame):
            failure = lost.error["code"], lost.error["message"], lost.error["details"]
            return lost.order, Injected(
                0, frame.position, frame.action, 1, None, "failed", None, *failure, lost=True
            )
        work = self._lookup.entry(run, frame, "", Work) if frame.reusable else None
        if work is None or (
            isinstance(frame, ToolFrame)
            and work.state != "undone"
            and _difference(run, frame, work, Injected(0, "", "", 1, None, "failed"))
        ):
            twin = None if frame.idempotent else self._lookup.twin(run, frame)
            if twin and twin.reason is not None:
                return _hold(run, frame, twin.work, twin.reason, twin.is_other_item)
            work = twin.work if twin else work
        if work is None or work.state == "undone":
            return None
        event = Injected(
            0, frame.position, frame.action, 1, None, "succeeded", work.result, outdates=work.outdates
        )
        difference, stale = _difference(run, frame, work, event), is_stale(run, frame, work)
        if work.state == "certain" and not ((difference and not work.sealed) or stale or is_retried(run.id)):
            return work.order, event
        is_same = not (difference or (stale and frame.idempotent) or _may_be_undone(run, frame))
        if work.state == "possible" and work.key and is_same:
            event.key, event.outcome, event.code = work.key, "ambiguous", "interrupted"
            if frame.idempotent:
                event.message = f'run "{work.run}" did not learn its outcome, so it is sent again as it was'
                return work.order, event
            _, held = _hold(run, frame, work, "")
            step, event.message, event.since = frame.step, held.message, work.since
            event.undoable = held.undoable
            event.hold = not (isinstance(step, Effect) and (step.confirm or (step.keyed_for and work.since)))
            event.code = held.code if event.hold else event.code
            return work.order, event
        if frame.idempotent or (work.idempotent and work.action != frame.action):
            return None
        if work.state == "doubtful":
            return _hold(run, frame, work, "its undo began and did not succeed")
        followed = "a step before it has been done again since" if stale else "its child is being retried"
        return _hold(run, frame, work, difference or followed)


def _as_of(run: LiveRun, as_of: AsOf | None) -> AbstractContextManager[None]:
    return nullcontext() if as_of is None else run.machine.pretending(as_of[1], as_of[0])


def _difference(run: LiveRun, frame: EffectFrame, work: Work, event: Injected) -> str | None:
    """Leaves in `event` the request as it would have been then."""
    if work.means is None:
        return "what it sent is not known"
    try:
        with _as_of(run, work.as_of):
            event.arguments, event.config, secrets = frame.evaluate()
    except Fault as fault:
        return f"its arguments fault: {fault.message}"
    event.secrets = (secrets or None) if work.key else None
    arguments = event.arguments
    if isinstance(frame, TurnFrame):
        arguments = with_tools_as_then(run.machine.workfile, frame.step, arguments, work.arguments)
    return request_difference(
        frame.action, means_of(run.machine.workfile, frame.step, event.config), arguments, work
    )


def _may_be_undone(run: LiveRun, frame: EffectFrame) -> bool:
    """By an earlier try of its child in this run, of which the ledger knows nothing."""
    return any(
        isinstance(outer, Envelope) and outer.step.undo and is_retried(at.id)
        for at, outer in outward(run, frame)
    )


def _hold(
    run: LiveRun, frame: EffectFrame, work: Work, reason: str, is_other_item: bool = False
) -> tuple[int, Injected]:
    event = Injected(
        0,
        frame.position,
        frame.action,
        1,
        None,
        "ambiguous",
        work.result,
        OTHER_ITEM if is_other_item else CONFLICT,
        hold=True,
        undoable=not (work.undo_ran or is_other_item),
    )
    event.outdates = 0 if work.state == "doubtful" else work.outdates
    if work.state == "possible":
        event.code = work.code if work.code and work.code not in KEEPABLE else "interrupted"
        outcome = f"it may have taken effect ({event.code})"
    elif work.action == "emit":
        outcome = f"it was published, but {reason}"
    else:
        outcome = f"it succeeded with the result {preview(work.result, _RESULT_CHARACTERS)}, but {reason}"
    event.message = f'executing it could repeat an effect of run "{work.run}", where {outcome}'
    if _may_be_undone(run, frame):
        event.code, event.undoable = MAYBE_UNDONE, False
        event.message += ". The child's earlier try may have undone that"
    return work.order, event
