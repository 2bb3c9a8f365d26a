"""Runs one test: a rehearsal whose answers come from mocks."""

from collections import Counter
from typing import Any

from msgspec import Struct, structs

from playhead.definition.pinned import Workfile
from playhead.definition.workflow import ActionStep
from playhead.documents.nodes import Node
from playhead.history import events
from playhead.history.effects import NOT_DONE, UNCONFIRMED
from playhead.history.events import (
    AttemptEnded,
    AttemptStarted,
    CancelRequested,
    ChildEnded,
    Event,
    Outcome,
    Released,
    Settled,
    WaitEnded,
)
from playhead.machine.commands import CancelChild, Command, Perform, StartChild
from playhead.machine.steps import confirming
from playhead.machine.steps.attempts import AttemptFrame
from playhead.machine.steps.effect import EffectFrame
from playhead.rerun.rehearsal import Rehearsal
from playhead.rerun.testing.cases import Answer, Case, Mock
from playhead.rerun.testing.schemas import argument_complaint, result_schema
from playhead.runtime.catalog import Catalog
from playhead.runtime.host.attempts import GRACE_SECONDS
from playhead.runtime.tree.live_run import LiveRun
from playhead.runtime.tree.messages import Signal
from playhead.values.errors import Problem
from playhead.values.json import Json, preview
from playhead.values.positions import address_parts, last_name, without_visits
from playhead.values.times import milliseconds

# Of what falls on one instant, attempts end first, in the order that they began; then events come, as
# written; then timers fire.
ATTEMPT, HAPPENING, TIMER = -1, 0, 1

_MOST_EVENTS = 1_000_000
_MOST_YEARS = 100  # a loop that sleeps gets here long before it has made that many events
_YEAR = milliseconds(365.25 * 24 * 3600)


class _Flight(Struct):
    answer: Answer
    ends: int | None


def _is_asked(frame: object) -> bool:
    """Whether the action's own confirm is asked at this attempt."""
    return isinstance(frame, EffectFrame) and bool(frame.doubt and confirming.question(frame))


class Trial(Rehearsal):
    def __init__(self, catalog: Catalog, case: Case) -> None:
        super().__init__(catalog, case.run_id, case.started)
        self.case = case
        self.failures: list[Problem] = []  # which stopped it
        self.calls: list[tuple[str, Json]] = []  # each place and its arguments
        self.emitted: list[dict[str, Json]] = []
        self.steps: dict[str, dict[str, Json]] = {}  # each place's `status` and `output`
        self.reached: set[tuple[Workfile, str, str | int | None]] = set()  # a step's id, and a branch
        self.aborted: set[tuple[str, int]] = set()  # each place and attempt
        self._turns: Counter[tuple[Mock, str]] = Counter()
        self._flights: dict[tuple[LiveRun, str], _Flight] = {}
        self._written_at = {id(happening.event): happening.node for happening in case.happenings}
        self._signals: list[WaitEnded] = []  # by their numbers in the mailbox

    def run(self) -> None:
        case, start = self.case, self.now
        for happening in case.happenings:
            self.give((start + happening.event.at, HAPPENING), self.top, happening.event)
        advice = 'If it loops for ever on purpose, end the test with "until".'
        if not self.play(_MOST_EVENTS, start + (_MOST_YEARS * _YEAR if case.until is None else case.until)):
            self._stop(case.node, f"the run has not ended after {_MOST_EVENTS:,} events.", advice)
        elif case.until is None and self.queue and not self.top.machine.root.status:
            self._stop(case.node, f"the run has not ended after {_MOST_YEARS} years.", advice)
        for run in self.tree.runs.values():
            for position in run.machine.active:
                self._note_step(run, position, "held" if position in run.machine.holds else "unfinished")

    @property
    def status(self) -> str:
        if self.top.machine.root.status:
            return self.top.machine.root.status
        if any(run.machine.holds for run in self.tree.runs.values()):
            return "held"
        return "running" if self._flights else "waiting"

    @property
    def untaken(self) -> list[WaitEnded]:
        """The signals that were sent, and that no wait took."""
        taken = self.taken
        return [signal for number, signal in enumerate(self._signals) if number not in taken]

    def observe(self, run: LiveRun, event: Event) -> None:
        match event:
            case events.StepEnded():
                self._note_step(run, event.step, event.status, event.output)
            case events.Undone(status="completed"):
                self.steps[self.place(run, event.step)]["status"] = "undone"
            case events.Branch(taken=str() | int()):
                self._reach(run, event.step, event.taken)
            case events.Emitted():
                self.emitted.append({"name": event.name, "payload": event.payload})
            case events.StateEntered():
                self._reach(run, event.step, event.name)

    def take(self, run: LiveRun, command: Command) -> bool:
        position = command.position
        if isinstance(command, StartChild):
            self.calls.append((self.place(run, position), command.input))
            return self._stand_in_for_child(run, command)
        if isinstance(command, CancelChild) and (run, position) in self._flights:
            self.give((self.now, ATTEMPT), run, ChildEnded(0, position, command.child, "cancelled"))
        return super().take(run, command)

    def obstacle(self, run: LiveRun, frame: AttemptFrame[Any]) -> str | None:
        answer = self.answer(run, frame.position, use=False)
        return answer.message if answer and answer.outcome == "blocked" else None

    def answer(self, run: LiveRun, position: str, use: bool = True) -> Answer | None:
        place = self.place(run, position)
        mock = next(filter(None, (mocks[place] for mocks in self.case.mocks)), None)
        if mock is None:
            return None
        key = mock, without_visits(place)
        answer = mock.answers[min(self._turns[key], len(mock.answers) - 1)]
        is_repeat = self._turns[key] >= len(mock.answers)
        self._turns[key] += use
        frame = getattr(run.machine.active.get(position), "body", None)
        if is_repeat and answer.outcome == "ambiguous" and _is_asked(frame) and not answer.confirms:
            return Answer(answer.node, "ambiguous", None, UNCONFIRMED, "no mock says", confirms=True)
        return answer

    def attempt(self, run: LiveRun, command: Perform) -> None:
        started, step, place = command.started, command.step, self.place(run, command.position)
        answer = self.answer(run, command.position)
        if answer and answer.confirms and not started.confirm:
            advice = "Put it after a mock whose outcome is unknown, such as {ambiguous: connection_lost}."
            return self._stop(
                answer.node, f'"{place}" has nothing to confirm at attempt {started.attempt}.', advice
            )
        if answer and started.confirm == "only" and not answer.confirms:
            answer = Answer(answer.node, "failed", None, NOT_DONE, "it had no effect", takes=answer.takes)
        elif not (answer and answer.confirms):
            self.calls.append((place, started.arguments))
        if complaint := argument_complaint(run.machine.workfile, command):
            message = f"the arguments do not fit {started.action}: {complaint}"
            answer = Answer(self.case.node, "failed", None, "invalid_input", message)
        if answer is None:
            call = f"It calls {started.action} with {preview(started.arguments, 300)}."
            advice = f"Add under mocks: {without_visits(place)}: {{result: …}}"
            return self._stop(self.case.node, f'"{place}" has no mock. {call}', advice)
        limit = None if started.deadline is None else started.deadline - started.at
        if limit is not None and (answer.takes is None or answer.takes > limit):
            # A program that is stopped has failed; what became of an action, nobody knows.
            outcome: Outcome = "ambiguous" if isinstance(step, ActionStep) else "failed"
            code = UNCONFIRMED if answer.confirms or started.confirm == "only" else "timeout"
            answer = Answer(answer.node, outcome, None, code, "it did not end in time", takes=limit)
        elif answer.outcome == "succeeded" and answer.takes is not None:
            self._check_result(run, command.position, answer.result, answer.node)
        return self._fly(run, started, answer)

    def abort(self, run: LiveRun, frame: AttemptFrame[Any]) -> None:
        self.aborted.add((self.place(run, frame.position), frame.attempt))
        flight = self._flights.get((run, frame.position))
        has_grace = isinstance(frame.step, ActionStep) and not frame.idempotent
        last_chance = self.now + (milliseconds(GRACE_SECONDS) if has_grace else 0)
        if flight and flight.answer.stoppable and (flight.ends is None or flight.ends > last_chance):
            message = "it was cancelled while under way"
            ended = AttemptEnded(0, frame.position, frame.attempt, "ambiguous", None, "cancelled", message)
            self.give((last_chance, ATTEMPT), run, ended)

    def deliver(self, run: LiveRun, event: Event) -> None:
        if node := self._written_at.get(id(event)):
            return self._happen(event, node)
        frame = getattr(run.machine.active.get(event.step), "body", None)
        if isinstance(event, AttemptEnded | ChildEnded) and frame and frame.expects(event):
            del self._flights[run, event.step]
        return super().deliver(run, event)

    def _fly(self, run: LiveRun, started: AttemptStarted, answer: Answer) -> None:
        assert answer.outcome != "blocked"
        ended = AttemptEnded(0, started.step, started.attempt, answer.outcome, answer.result, answer.code)
        ended.message, ended.details, ended.retry_after = answer.message, answer.details, answer.retry_after
        ended.possible_effect = answer.possible_effect
        if started.confirm and answer.code != UNCONFIRMED:
            ended.confirmed = answer.confirms
        self._land_later(run, answer, ended)

    def _stand_in_for_child(self, run: LiveRun, command: StartChild) -> bool:
        if (answer := self.answer(run, command.position)) is None:
            return False
        ended = ChildEnded(0, command.position, command.child, "completed", answer.result)
        if answer.outcome == "failed":
            ended.status = "failed"
            ended.error = {"code": answer.code, "message": answer.message, "details": answer.details}
        self._land_later(run, answer, ended)
        return True

    def _land_later(self, run: LiveRun, answer: Answer, ended: Event) -> None:
        ends = None if answer.takes is None else self.now + answer.takes
        self._flights[run, ended.step] = _Flight(answer, ends)
        if ends is not None:
            self.give((ends, ATTEMPT), run, ended)

    def _happen(self, event: Event, node: Node) -> None:
        call, position = (
            address_parts(event.step) if isinstance(event, Settled | Released) else (event.step, "")
        )
        run = self._child(call) if call else self.top
        if run is None:
            self._miss(node, f'at that time no child of "{call}" is running.')
        elif isinstance(event, WaitEnded):
            self.tree.receive(len(self._signals), run.id, self.now, Signal(event.name, event.payload))
            self._signals.append(event)
        elif isinstance(event, CancelRequested):
            self.tree.apply(run, structs.replace(event, step=""))
        elif isinstance(event, Released):
            if not (isinstance(held := run.machine.holds.get(position), EffectFrame) and held.can_ask_again):
                self._miss(node, f'at that time "{event.step}" is not held with a confirm to ask again.')
                return
            self.tree.apply(run, structs.replace(event, step=position))
        elif isinstance(event, Settled):
            frame = run.machine.holds.get(position)
            if frame is None or frame.state != "held":
                self._miss(node, f'at that time "{event.step}" is not held, so it cannot be settled.')
                return
            if event.decision == "succeeded":
                self._check_result(run, position, event.result, node)
            self.tree.apply(run, structs.replace(event, step=position, attempt=frame.attempt))

    def _miss(self, node: Node, message: str) -> None:
        """An event finds nothing to act on."""
        self._stop(node, message)

    def _child(self, call: str) -> LiveRun | None:
        for run in self.tree.runs.values():
            if (place := run.id.removeprefix(self.top.id + "/")) == call or without_visits(place) == call:
                return run
        return None

    def _check_result(self, run: LiveRun, position: str, result: Json, node: Node) -> None:
        """Most were checked with the file; which tool an agent calls is known only now."""
        schema, _ = result_schema(run.machine.workfile, run.machine.active[position].step)
        if complaint := schema.complaint(result):
            self._stop(node, f'"{self.place(run, position)}" cannot give this result: {complaint}.')

    def _note_step(self, run: LiveRun, position: str, status: str, output: Json = None) -> None:
        self.steps[self.place(run, position)] = {"status": status, "output": output}
        if status != "skipped":
            self._reach(run, position, None)

    def _reach(self, run: LiveRun, position: str, branch: str | int | None) -> None:
        self.reached.add((run.machine.workfile, last_name(position), branch))

    def _stop(self, node: Node, message: str, suggestion: str | None = None) -> None:
        if not self.stopped:
            self.failures.append(node.problem(message, suggestion))
        self.stopped = True
