"""One run's state, advanced a turn at a time.

A turn takes one input, or lets one ready loop begin an iteration, and runs until every frame waits again.
Each turn records at least one event, and its first event says which turn it was: that is all that replay
needs in order to take the same turns. Commits and checkpoints fall between turns.
"""

from __future__ import annotations

import hashlib
from collections import deque
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar, cast

from playhead.definition.pinned import Workfile
from playhead.definition.workflow import Computed, Constant, ForEachStep, Value
from playhead.history.events import Continued, Event, RunStarted
from playhead.machine import readers
from playhead.machine.commands import Command
from playhead.machine.envelope import Envelope
from playhead.machine.frame import Frame, Noted, Shelf, Undoable
from playhead.machine.frames import rebuild
from playhead.machine.journal import E, Failure, Journal
from playhead.machine.root import Root
from playhead.machine.scope import Scope
from playhead.machine.steps.attempts import AttemptFrame
from playhead.machine.steps.loops import LoopFrame
from playhead.values.errors import Fault
from playhead.values.json import Json, as_text
from playhead.values.secrets import SecretSlot
from playhead.values.times import format_instant

T = TypeVar("T")

_NOT_REACHED: Json = {"status": "skipped", "output": None, "error": None}


class Evaluator(Protocol):
    """Computes the values of one workfile. Plain replay never calls it."""

    folder: str  # the workfile's

    def value(self, value: Computed, context: dict[str, Json]) -> Json: ...

    def arguments(self, value: Computed, context: dict[str, Json]) -> tuple[Json, list[SecretSlot]]: ...

    def child_input(self, step_id: str, given: dict[str, Json]) -> Json:
        """The callee's input with its defaults. Raises InvalidInput."""


class Past(Protocol):
    """What a fork's lineage did. Only a live journal calls it, and what it gives is recorded."""

    def __call__(self, frame: Frame[Any], kind: type[E], compute: Callable[[], E]) -> E: ...


class Machine:
    envelope = Envelope  # blocks reach it here, as it imports them

    def __init__(self, run_id: str, started: RunStarted, workfile: Workfile, evaluator: Evaluator) -> None:
        self.run_id = run_id
        self.started = started
        self.workfile = workfile
        self.evaluator = evaluator
        self.past: Past | None = None
        self.unshelve: Callable[[Shelf], list[Undoable]] | None = None  # once a checkpoint has made any
        self.noting: Container[str] = ()  # ids of steps to remember for an `undo` that an upgrade adds
        self.outdating = 0  # what the dispatch under way outdates
        self.journal = Journal()
        self.now = started.at
        self.names = run_names(run_id, started, workfile)
        self._pretended: dict[str, Json] = {}
        self.inject: dict[str, Json] = started.inject or {}
        self.root = Root(self, cast(Any, None), None, "", Scope(None, {}, {}), ledger=started.ledger)
        self.root.parent = self.root

        self.commands: list[Command] = []  # not yet taken by the host
        self.active: dict[str, Envelope] = {}  # the steps that have begun and not ended, by position
        self.holds: dict[str, AttemptFrame[Any]] = {}  # those that wait for an operator
        self.ready: deque[LoopFrame[Any]] = deque()
        self.finished: list[Frame[Any]] = []  # whose parents have yet to hear; empty between turns

    # Turns.

    def begin(self) -> None:
        self.journal.write(self.started)
        if self.started.frames is not None:
            self._continue()
        elif not self.started.queued:
            self._turn(self.root, Root.start, self.root)

    def _continue(self) -> None:
        rebuild(self, *self.started.frames)
        self.root.ledger = self.started.ledger
        for frame in self.frames():
            for event in frame.restate():
                self.journal.write(event)
        self.journal.write(Continued(self.now, ""))

    def apply(self, event: Event) -> bool:
        """Take an input. One that nothing waits for, being late or a duplicate, is dropped."""
        frame = self._addressee(event)
        if frame is None:
            return False
        if event.at > self.now:
            self.now = event.at
        elif event.at < self.now:
            event.at = self.now
        self.journal.write(event)
        self._turn(frame, frame.receive, event)
        return True

    def permit(self, frame: AttemptFrame[Any], at: int, key: str | None = None, outdates: int = 0) -> None:
        """Answer the `Dispatch` of a frame that is `requested` with yes. `key` replaces its own key."""
        if at > self.now:
            self.now = at
        self.outdating = outdates
        self._turn(frame, frame.dispatch, key)

    def take_ready_turn(self, at: int) -> None:
        if at > self.now:
            self.now = at
        loop = self.ready.popleft()
        self._turn(loop, LoopFrame.take_turn, loop)

    def _turn(self, frame: Frame[Any], act: Callable[[T], None], argument: T) -> None:
        try:
            act(argument)
        except Failure as failure:
            frame.fail(failure)
        if self.finished:
            for child in self.finished:  # grows as parents finish too
                parent = child.parent
                del parent.children[child]
                if child.outdates > parent.outdates:
                    parent.outdates = child.outdates
                try:
                    parent.on_child(child)
                except Failure as failure:
                    parent.fail(failure)
            self.finished.clear()
        # A turn that recorded nothing could not be placed by replay, so such a turn is never offered.
        while self.ready and not self.ready[0].wants_turn():
            self.ready.popleft().queued = False

    def _addressee(self, event: Event) -> Frame[Any] | None:
        if not event.step:
            return self.root if self.root.expects(event) else None
        envelope = self.active.get(event.step)
        if envelope is None:
            return None
        if envelope.body is not None and envelope.body.expects(event):
            return envelope.body
        return envelope if envelope.expects(event) else None

    # What the host may ask between turns.

    def requested(self, position: str) -> AttemptFrame[Any] | None:
        """The frame at `position`, if it still waits for the answer to a `Dispatch`."""
        envelope = self.active.get(position)
        frame = envelope and envelope.body
        return frame if isinstance(frame, AttemptFrame) and frame.state == "requested" else None

    def frames(self) -> Iterator[Frame[Any]]:
        """Every live frame, parents first."""
        stack: list[Frame[Any]] = [self.root]
        while stack:
            frame = stack.pop()
            yield frame
            stack += reversed(frame.children)

    def outstanding(self) -> list[Command]:
        """All that a new owner must do, whatever commands an earlier one was given."""
        return [command for frame in self.frames() for command in frame.outstanding()]

    # What frames need in order to compute.

    def compute(self, value: Value, scope: Scope, read: Callable[[Json], Json] = readers.anything) -> Json:
        """Raises Fault. Only a computation that was handed to the journal may call this."""
        if isinstance(value, Constant):
            result = source = value.value
        else:
            result, source = self.evaluator.value(value, self.context(value, scope)), value.source
        try:
            return read(result)
        except ValueError as error:
            raise Fault(_unwrapped(as_text(source)), str(error)) from None

    def context(self, value: Computed, scope: Scope) -> dict[str, Json]:
        context: dict[str, Json] = {}
        for name in value.names:
            if name == "steps":
                results = context[name] = {}
                for id in value.steps:
                    results[id] = scope.result(id) or self._not_reached(id)
                for id in value.actors:  # only if asked for, as recorded values of whole steps lack it
                    results[id] = {"actor": None} | results[id]
            elif name == "now":
                context[name] = format_instant(self.now)
            else:
                context[name] = scope.lookup(name, self.names)
        if self._pretended and "run" in context:
            context["run"] = context["run"] | self._pretended
        return context

    @contextmanager
    def pretending(self, run: dict[str, Json], now: int) -> Iterator[None]:
        """Between turns: compute as another run would have from here, with these for `run` and `now`."""
        real_now, self.now, self._pretended = self.now, now, run
        try:
            yield
        finally:
            self.now, self._pretended = real_now, {}

    def undoables(self, noted: list[Noted]) -> list[Undoable]:
        if self.unshelve is None:
            return cast(list[Undoable], noted)
        return [step for one in noted for step in (self.unshelve(one) if isinstance(one, Shelf) else [one])]

    def derive(self, purpose: str) -> str:
        """32 hex digits that depend only on the run's seed and `purpose`."""
        return hashlib.sha256(f"{self.started.seed}/{purpose}".encode()).hexdigest()[:32]

    def _not_reached(self, step_id: str) -> Json:
        is_loop = isinstance(self.workfile.steps.get(step_id), ForEachStep)
        return _NOT_REACHED | {"failures": []} if is_loop else _NOT_REACHED


def run_names(run_id: str, started: RunStarted, workfile: Workfile) -> dict[str, Json]:
    """The names that every expression of a run can see."""
    id, at = started.alias or (run_id, started.at)
    run = {
        "id": id,
        "workflow": workfile.pins.workflow.name,
        "started_at": format_instant(at),
        "trigger": started.trigger,
    }
    return {"inputs": started.input, "run": run}


def _unwrapped(source: str) -> str:
    inner = source.strip().removeprefix("${{")
    return source if "${{" in inner or not inner.endswith("}}") else inner.removesuffix("}}").strip()
