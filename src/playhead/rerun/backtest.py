"""Runs an edited workfile against what a past run was told, at the instants at which it was told."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, cast

from msgspec import Struct, structs

from playhead.definition.pinned import Pinned
from playhead.history import events
from playhead.history.events import AttemptEnded, Event, Injected, RunStarted, TimerFired
from playhead.machine.commands import Command, Dispatch, Listen, Perform, SetTimer
from playhead.machine.frame import Frame
from playhead.machine.journal import E
from playhead.machine.steps.attempts import AttemptFrame
from playhead.machine.steps.effect import EffectFrame
from playhead.machine.steps.wait import WaitFrame
from playhead.rerun import matching
from playhead.rerun.recording import Moment, PastAttempt, PastRun, PastStep, Recording
from playhead.rerun.rehearsal import Rehearsal
from playhead.runtime.catalog import Catalog
from playhead.runtime.tree.live_run import LiveRun
from playhead.values.differences import value_difference
from playhead.values.errors import InvalidInput
from playhead.values.json import Json, preview
from playhead.values.positions import inside

# An edit may loop for ever. It is stopped when it has done this much more than the old run.
_SPARE_EVENTS = 200_000

_Turn = tuple[str, str, str]  # a place, "step" or "branch" or "state", and what was decided


class Verdict(Struct):
    id: str
    verdict: Literal["same", "changed", "unanswered"]
    step: str | None = None  # where; one in a child reads `call@1/step`
    difference: str | None = None


def backtest(catalog: Catalog, pinned: Pinned, folder: str, recording: Recording) -> Verdict:
    old = recording.top
    try:
        input = catalog.evaluator(pinned.root, folder).inputs.accept(old.started.input)
    except InvalidInput as error:
        return Verdict(old.id, "changed", None, f"it would not start: {error}")
    started = structs.replace(old.started, resolution=pinned.id, folder=folder, input=input, workfile=None)
    return _Backtest(catalog, recording, started).verdict()


class _Backtest(Rehearsal):
    """Whatever the old run did waits for its old moment, so `now` and every race come out the same."""

    turns_at_once = 1

    def __init__(self, catalog: Catalog, recording: Recording, started: RunStarted) -> None:
        self._inherited: dict[tuple[str, str, type[Event], int], deque[Event]] = {}
        for run, event in recording.events:
            if getattr(event, "reused", False) or isinstance(event, events.Fallback | events.Committed):
                self._inherited.setdefault((run.id, event.step, type(event), event.at), deque()).append(event)
        super().__init__(catalog, recording.top.id, started)
        self._recording = recording
        self._path: list[_Turn] = []
        self._unanswered: dict[tuple[LiveRun, str], str] = {}  # why, as they were asked
        self._released: set[tuple[LiveRun, str, int]] = set()  # each position and attempt

    def verdict(self) -> Verdict:
        old, id, root = self._recording.top, self.top.id, self.top.machine.root
        if not self.play(3 * len(self._recording.events) + _SPARE_EVENTS):
            return Verdict(id, "changed", None, "it goes on far longer than the old run, and may never end")
        detour = self._first_detour(ended=root.status is not None)
        for run, position in self._unanswered:
            if self.stopped or (position in run.machine.active and not self._waits_too(run, position)):
                reason = self._unanswered[run, position]
                reason += f'; before that, "{detour[0]}" {detour[1]}' if detour else ""
                return Verdict(id, "unanswered", self.place(run, position), reason)
        if detour:
            return Verdict(id, "changed", detour[0], f'"{detour[0]}" {detour[1]}')
        old_ending = _ending(old.ended)
        for noun, value in _ending(root.ending() if root.status else None).items():
            if difference := value_difference(noun, value, old_ending[noun]):
                return Verdict(id, "changed", None, difference)
        return self._untried() or Verdict(id, "same")

    def _untried(self) -> Verdict | None:
        """A run that was held before its first attempt cannot vouch for an edit."""
        old, recorded = self._recording.top, [event for _, event in self._recording.events]
        if old.ended or self.top.machine.workfile.pinned.id == old.started.resolution:
            return None
        if any(isinstance(event, events.AttemptStarted | Injected) for event in recorded):
            return None
        for run, event in reversed(self._recording.events):
            if isinstance(event, events.DispatchFailed) and not (event.step and run.steps[event.step].status):
                place = self._recording.place(run.id, event.step) or None
                return Verdict(old.id, "unanswered", place, "the old run was held before its first attempt")
        return None

    def _waits_too(self, run: LiveRun, position: str) -> bool:
        """Whether the old run is unfinished, and stands at that step waiting for the same."""
        past, step = self._past(run, position)
        if self._recording.top.ended or past is None or step is None or step.status is not None:
            return False
        if isinstance(frame := run.machine.active[position].body, WaitFrame):
            is_open = step.wait is not None and step.wait_ended is None
            if step.wait and (difference := matching.wait_difference(frame, past, step.wait)):
                self._unanswered[run, position] = difference
                return False
            return is_open
        if isinstance(frame, EffectFrame) and not step.attempts and matching.is_edited(frame, past):
            self._unanswered[run, position] = "it was edited, and the old run never began it"
            return False
        return True

    def attach(self, run: LiveRun) -> None:
        if self._inherited:
            run.machine.past = partial(self._recall, run.id)

    def _recall(self, run_id: str, frame: Frame[Any], kind: type[E], compute: Callable[[], E]) -> E:
        """What a fork took from its ledger is taken again."""
        if recorded := self._inherited.get((run_id, frame.position, kind, frame.machine.now)):
            return cast(E, structs.replace(recorded.popleft()))
        return compute()

    def observe(self, run: LiveRun, event: Event) -> None:
        if isinstance(event, RunStarted) and (past := self._recording.runs.get(run.id)):
            for order, happening in past.orders:
                if not past.is_relayed(happening):
                    self._give_again(run, happening, order)
        elif turn := self._turn(run.id, event):
            self._path.append(turn)

    def is_overdue(self) -> bool:
        """An answer goes before an iteration that it preceded, but never before a dispatch."""
        runs = self.tree.runs.values()
        loops = ((run, run.machine.ready[0]) for run in runs if run.machine.ready)
        moments = [self._moment(run, loop.position, loop.begun) for run, loop in loops]
        if not moments or any(run.requests for run in runs):
            return False
        return all(moment and self.queue[0][0] < moment for moment in moments)

    def obstacle(self, run: LiveRun, frame: AttemptFrame[Any]) -> str | None:
        position, (_, step) = frame.position, self._past(run, frame.position)
        if step is None or (run, position, frame.attempt) in self._released:
            return None
        if frame.attempt < len(step.rounds):
            self._released.add((run, position, frame.attempt))
            self.give(step.rounds[frame.attempt], run, events.Released(0, position))
        elif step.status in (None, "cancelled"):
            # It may be cancelled again before it is needed.
            self._unanswered[run, position] = "the old run never began it"
        else:
            return None
        return "it waits for its moment"

    def attempt(self, run: LiveRun, command: Perform) -> None:
        started, (past, step) = command.started, self._past(run, command.position)
        frame = run.machine.active[command.position].body
        assert isinstance(frame, EffectFrame)
        if past is None or step is None or started.attempt > len(step.attempts):
            return self._give_up(
                run, frame, f"the old run made no attempt {started.attempt} of {started.action} there"
            )
        if difference := matching.attempt_difference(frame, past):
            return self._give_up(run, frame, difference)
        old = step.attempts[started.attempt - 1]
        if isinstance(old.started, events.AttemptStarted) and old.started.confirm != started.confirm:
            return self._give_up(run, frame, "the action's confirm was not asked in the same way there")
        if (e := old.ended) is not None:
            ended = AttemptEnded(e.at, e.step, e.attempt, e.outcome, e.result, e.code, e.message, e.details)
            self._give_again(run, e if isinstance(e, AttemptEnded) else ended, old.order)
        self._decide_again(run, old)
        return None

    def timer(self, run: LiveRun, command: SetTimer) -> None:
        position, (past, step) = command.position, self._past(run, command.position)
        if past is None or (old := matching.past_timer(run, command, step)) is None:
            return super().timer(run, command)
        longer = matching.lengthening(run, command, past, old)
        if old.fired and not longer:
            self._give_again(run, TimerFired(old.fired.at, position, command.due, command.purpose), old.order)
        elif old.fired or longer < 0:
            super().timer(run, command)
        else:
            self._unanswered.setdefault((run, position), "the old run ended it before its timer was due")
        return None

    def take(self, run: LiveRun, command: Command) -> bool:
        frame = getattr(run.machine.active.get(command.position), "body", None)
        if isinstance(command, Listen):
            if isinstance(frame, WaitFrame) and (reason := self._end_wait(run, frame)):
                self._unanswered[run, command.position] = reason
            return True
        if isinstance(command, Dispatch) and isinstance(frame, EffectFrame) and self._hold_again(run, frame):
            return True
        return super().take(run, command)

    def _end_wait(self, run: LiveRun, frame: WaitFrame) -> str | None:
        """Give it its old event, or say why not."""
        past, step = self._past(run, frame.position)
        if not (past and step and step.wait and step.wait_ended and step.wait_ended.outcome == "event"):
            return f'the old run took no event "{frame.name}" there'
        if (difference := matching.wait_difference(frame, past, step.wait)) is None:
            self._give_again(run, structs.replace(step.wait_ended, name=frame.name), step.wait_order)
        return difference

    def _hold_again(self, run: LiveRun, frame: EffectFrame) -> bool:
        """A fork holds even a step that `on_ambiguous` would have failed, and answers for an `emit`."""
        past, step = self._past(run, frame.position)
        if not (past and step and step.attempts) or frame.attempt:
            return False
        old = step.attempts[0]
        is_forks = isinstance(old.ended, Injected) and (
            old.ended.hold or old.ended.lost or old.ended.action == "emit"
        )
        if old.ended is None or not is_forks or matching.attempt_difference(frame, past):
            return False
        self._give_again(run, old.ended, old.order)
        self._decide_again(run, old)
        return True

    def _decide_again(self, run: LiveRun, old: PastAttempt) -> None:
        """What an operator did while the attempt was held."""
        for released, order in old.releases:
            self._give_again(run, released, order)
        if old.settled is not None:
            self._give_again(run, old.settled, old.settled_order)

    def _give_up(self, run: LiveRun, frame: EffectFrame, reason: str) -> None:
        if not self.stopped:
            self._unanswered, self.stopped = {(run, frame.position): reason}, True

    def _moment(self, run: LiveRun, position: str, index: int) -> Moment | None:
        """When the old loop began that iteration; or, if it never did, when it ended."""
        _, step = self._past(run, position)
        if step is None:
            return None
        return step.rounds[index] if index < len(step.rounds) else step.ended

    def _give_again(self, run: LiveRun, event: Event, order: int) -> None:
        self.give((event.at, order), run, structs.replace(event))

    def _past(self, run: LiveRun, position: str) -> tuple[PastRun | None, PastStep | None]:
        past = self._recording.runs.get(run.id)
        return past, past.steps.get(position) if past else None

    def _turn(self, run_id: str, event: Event) -> _Turn | None:
        match event:
            case events.StepEnded():
                code = f" ({event.error['code']})" if event.status == "failed" else ""
                return self._recording.place(run_id, event.step), "step", event.status + code
            case events.Branch():
                return self._recording.place(run_id, event.step), "branch", preview(event.taken)
            case events.StateEntered():
                return (
                    self._recording.place(run_id, inside(event.step, event.index)),
                    "state",
                    preview(event.name),
                )
        return None

    def _first_detour(self, ended: bool) -> tuple[str, str] | None:
        """Branches may end in another order, so paths are compared place by place."""
        turns = filter(None, (self._turn(run.id, event) for run, event in self._recording.events))
        old = {(place, kind): decided for place, kind, decided in turns}
        for place, kind, decided in self._path:
            before = old.pop((place, kind), None)
            if before != decided:
                now = f"is {decided}" if kind == "step" else f"takes the {kind} {decided}"
                return place, f"{now}; in the old run: {before or 'not reached'}"
        return next(
            ((place, f"is not reached; in the old run: {was}") for (place, _), was in old.items() if ended),
            None,
        )


def _ending(ended: events.RunEnded | None) -> dict[str, Json]:
    return {
        "the status": ended and ended.status,
        "the output": ended and ended.output,
        "the error": ended and ended.error and ended.error["code"],
    }
