"""A past run and its children, indexed by position: what backtests and test files draw on."""

from __future__ import annotations

from msgspec import Struct, structs

from playhead.definition.pinned import Workfile
from playhead.history import events
from playhead.history.events import AttemptEnded, AttemptStarted, Event, Injected, RunStarted
from playhead.machine.machine import run_names
from playhead.runtime.catalog import Catalog
from playhead.runtime.reader import HistoryReader, in_order, opening
from playhead.store.store import Store
from playhead.values.json import Json
from playhead.values.positions import call_of, place_of

Moment = tuple[int, int]  # an event's instant, and its order among the events of the whole tree

# Each is the first event of a turn that no input caused: a dispatch, or an iteration.
_BEGINNINGS = (
    AttemptStarted
    | Injected
    | events.ChildStarted
    | events.Iteration
    | events.StateEntered
    | events.Faulted
    | events.Refused
)


class PastAttempt(Struct):
    started: AttemptStarted | Injected
    ended: AttemptEnded | Injected | None = None
    order: int = 0  # of its end among the events of the whole tree; of its start, if it never ended
    settled: events.Settled | None = None
    settled_order: int = 0
    is_held: bool = False
    releases: list[tuple[events.Released, int]] = []  # each had `confirm` asked again; with its order

    @property
    def outcome(self) -> str:
        """With what an operator decided."""
        if self.settled is not None:
            return "succeeded" if self.settled.decision == "succeeded" else "failed"
        return self.ended.outcome if self.ended else "ambiguous"

    @property
    def result(self) -> Json:
        return self.settled.result if self.settled else self.ended and self.ended.result


class PastTimer(Struct):
    set: events.TimerSet
    round: int
    fired: events.TimerFired | None = None
    order: int = 0


class PastStep(Struct):
    attempts: list[PastAttempt] = []
    timers: dict[tuple[str, int], PastTimer] = {}  # by purpose and round
    rounds: list[Moment] = []  # when each attempt, child or iteration began, or failed to
    wait: events.WaitStarted | None = None
    wait_ended: events.WaitEnded | None = None
    wait_order: int = 0
    children: list[PastRun] = []  # by visit
    status: str | None = None
    ended: Moment | None = None
    undone: str | None = None  # how its `undo` ended


class PastRun:
    def __init__(self, id: str, started: RunStarted, workfile: Workfile, parent: PastRun | None) -> None:
        self.id, self.started, self.workfile, self.parent = id, started, workfile, parent
        self.position = call_of(id)  # of the step that called it
        self.names: dict[str, Json] = run_names(id, started, workfile)["run"]
        self.steps: dict[str, PastStep] = {}
        self.given: dict[str, Json] = {}  # the outputs that a fork had for its items, by position
        self.ended: events.RunEnded | None = None
        self.orders: list[tuple[int, Event]] = []  # what happened to the run as a whole

    def is_relayed(self, event: Event) -> bool:
        """Whether this is a cancellation that its parent passed down, and would pass down again."""
        if self.parent is None or not isinstance(event, events.CancelRequested):
            return False
        return event.reason in ("sibling", "timeout") or any(event == e for _, e in self.parent.orders)


class Recording:
    def __init__(self, store: Store, catalog: Catalog, run_id: str) -> None:
        self.runs: dict[str, PastRun] = {}
        self.events: list[tuple[PastRun, Event]] = []
        with store.database.reading():
            reader = HistoryReader(store, store.runs.get(run_id).root)
            for id, event in in_order(reader, run_id):
                if id not in self.runs:
                    self._open(id, opening(id, event), catalog)
                self.events.append((self.runs[id], event))
                _note(self.runs[id], event, len(self.events))
        top = self.top = self.runs[run_id]
        if top.given:  # as if the fork had begun with them
            top.started = structs.replace(top.started, inject=(top.started.inject or {}) | top.given)

    def place(self, run_id: str, position: str) -> str:
        return place_of(run_id, position, self.top.id)

    def _open(self, id: str, started: RunStarted, catalog: Catalog) -> None:
        parent = self.runs.get(started.parent or "")
        run = self.runs[id] = PastRun(id, started, catalog.workfile(started), parent)
        if parent is not None:
            parent.steps[run.position].children.append(run)


def _note(run: PastRun, event: Event, order: int) -> None:
    if isinstance(event, events.RunEnded):
        run.ended = None if event.status == "upgraded" else event  # which is as far as it got
    elif isinstance(event, events.Resumed | events.CancelRequested):
        run.orders.append((order, event))
    if not event.step:
        return
    if (step := run.steps.get(event.step)) is None:
        step = run.steps[event.step] = PastStep()
    if isinstance(event, _BEGINNINGS):
        step.rounds.append((event.at, order))
    match event:
        case AttemptStarted():
            step.attempts.append(PastAttempt(event, order=order))
        case Injected():
            step.attempts.append(PastAttempt(event, event, order))
        case AttemptEnded(unsent=True):
            step.attempts.pop()
        case AttemptEnded():
            step.attempts[-1].ended, step.attempts[-1].order = event, order
        case events.Settled():
            step.attempts[-1].is_held = False
            step.attempts[-1].settled, step.attempts[-1].settled_order = event, order
        case events.Held() if step.attempts:
            step.attempts[-1].is_held = True
        case events.Released() if step.attempts and step.attempts[-1].is_held:
            step.attempts[-1].is_held = False
            step.attempts[-1].releases.append((event, order))
        case events.TimerSet():
            step.timers[event.purpose, len(step.rounds)] = PastTimer(event, len(step.rounds))
        case events.TimerFired():
            timer = next(t for t in reversed(step.timers.values()) if t.set.purpose == event.purpose)
            timer.fired, timer.order = event, order
        case events.PassedOver(past={"given": outputs}):
            run.given |= outputs
        case events.WaitStarted():
            step.wait = event
        case events.WaitEnded():
            step.wait_ended, step.wait_order = event, order
        case events.Undone():
            step.undone = event.status
        case events.StepEnded():
            step.status, step.ended = event.status, (event.at, order)
