"""The frame around every step. It owns `when`, `timeout`, `on_error`, `stop_after`, `undo` and `commit`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal

from playhead.definition.workflow import AnyStep, ForEachStep, Loop, Retried, Value
from playhead.history.events import (
    Caught,
    Committed,
    Event,
    Fallback,
    PassedOver,
    Purpose,
    StepEnded,
    StepStatus,
    StopAfter,
)
from playhead.machine import readers
from playhead.machine.block import start_block, start_undo
from playhead.machine.frame import Frame, Undoable
from playhead.machine.scope import Scope
from playhead.machine.steps.for_each import ForEachFrame
from playhead.machine.steps.kinds import FORK_FRAMES, FRAMES
from playhead.values.json import Json
from playhead.values.positions import inside


class Envelope(Frame[AnyStep]):
    phase: Literal["body", "undo", "handler"] = "body"
    body: Frame[Any] | None = None
    handled: bool = False  # `on_error` has had its turn
    took_effect: bool = False
    failures: list[Json] = []  # of a `for_each`
    launched: bool | None = False  # a child was started; None if a checkpoint did not say
    actor: str | None = None  # who sent what its wait took
    sealed: Json = None  # see `Frame.past`

    def start(self) -> None:
        machine, step = self.machine, self.step
        machine.active[self.position] = self
        if self.position in machine.inject:
            self._inject(machine.inject)
        elif machine.started.passes and self._is_passed_over():
            return
        elif step.when is not None and not self.sealed and not self._is_wanted(step.when):
            self._end("skipped")
        elif not (machine.root.ledger and self._falls_back()):
            if step.timeout is not None and not isinstance(step, Retried):
                self.set_timer_in("timeout", "timeout", step.timeout)
            kind = self.parent.body_kind(step) or (FORK_FRAMES if machine.root.ledger else FRAMES)[type(step)]
            self.body = kind(machine, self, step, self.position, self.scope)
            self.spawn(self.body)

    def restored(self) -> None:
        self.machine.active[self.position] = self

    def restate(self) -> Iterator[Event]:
        yield from super().restate()
        if self.phase == "handler":
            yield Caught(self.machine.now, self.position, self.error)

    def on_timer(self, purpose: Purpose) -> None:
        assert self.body is not None
        self.body.time_out()

    def on_child(self, child: Frame[Any]) -> None:
        if child.undo:
            self.undo += child.undo
        if child is self.body:
            self._take_from(child)
        if self.phase != "undo" and child.status == "completed":
            self._conclude("completed", child.output)
        elif self.cancelling:
            self._end("cancelled")
        elif self.phase == "undo":
            self._handle()
        elif child.status == "cancelled":
            self.on_failure(self.error_here("timeout", "the step did not end within its timeout"))
        else:
            self.on_failure(child.error)

    def on_failure(self, error: Json) -> None:
        if self.handled and self.step.on_error == "continue":
            return self._end("failed")  # its `stop_after` faulted; the first error says more
        self.error = error
        if self.handled or self.step.on_error is None:
            return self._end("failed")
        self.phase, self.handled = "undo", True
        nested, self.undo = self.undo, []
        return None if start_undo(self, nested) else self._handle()

    def _is_wanted(self, when: Value) -> bool:
        try:
            return self.test("when", when)
        except Exception:
            if self.machine.root.ledger:  # its handler may yet act, so it counts as begun
                self.parent.tally(self.step.id)
            raise

    def _is_passed_over(self) -> bool:
        """Ends the step if it need not be entered."""
        event = self.record(PassedOver, lambda: PassedOver(self.machine.now, self.position, False), True)
        if event.past and "given" in event.past:
            self._inject(event.past["given"])
            return True
        self.sealed, result = event.past, (event.past or {}).get("result")
        if event.value or (result and result["status"] == "skipped"):
            self._end("skipped")
        elif result:
            self.injected, self.error, self.actor = True, result["error"], self.sealed.get("actor")
            self.parent.tally(self.step.id)
            self._conclude(result["status"], result["output"])
        return bool(event.value or result)

    def _falls_back(self) -> bool:
        """In a fork: go straight to `on_error` if the step's failure in an earlier run stands."""
        self.parent.tally(self.step.id)
        if self.step.on_error is None:
            return False
        past = self.record(Fallback, lambda: Fallback(self.machine.now, self.position), decision=True)
        if past.error is None:
            return False
        for id, result in past.results.items():
            self.scope.keep(id, result)
        self.error, self.failures, self.handled = past.error, past.failures or [], True
        if past.commit:
            self.commit()
        if past.stop:
            self.stop()
        self._handle()
        return True

    def _take_from(self, body: Frame[Any]) -> None:
        if self.purpose:
            self.clear_timer()
        self.body = None
        if body.injected:
            self.injected = True
        self.took_effect = getattr(body, "took_effect", False)  # of attempts and agents
        if type(body) is ForEachFrame:
            self.failures = sorted(body.failures, key=lambda failure: failure["index"])

    def _handle(self) -> None:
        if self.step.on_error == "continue":
            return self._conclude("failed")
        self.phase = "handler"
        error = self.machine.journal.write(Caught(self.machine.now, self.position, self.error)).error
        return start_block(self, self.step.handler(), self.position, Scope(self.scope, {"error": error}))

    def _conclude(self, status: StepStatus, output: Json = None) -> None:
        """The block will go on after this step, unless its `stop_after` says otherwise."""
        step = self.step
        if status == "completed":
            self.took_effect = True
        if self.sealed and "ended" in self.sealed:
            if self.sealed.get("stop"):
                self.stop()
        elif step.stop_after is not None and not self.cancelling:
            self._keep(step, status, output, self.error if status == "failed" else None)
            self._stop_after(step.stop_after)
        self._end(status, output)

    def _stop_after(self, condition: Value) -> None:
        def compute() -> StopAfter:
            stops = self.machine.compute(condition, self.scope, readers.condition)
            return StopAfter(self.machine.now, self.position, stops, "stop" if stops else "continue")

        if self.record(StopAfter, compute, decision=True).value:
            self.stop()

    def _end(self, status: StepStatus, output: Json = None) -> None:
        machine, step = self.machine, self.step
        error = self.error if status == "failed" else None
        if step.undo and self.took_effect and machine.started.commits and not step.commit:
            committed = self.record(Committed, lambda: Committed(machine.now, self.position, False), True)
            self.took_effect = not committed.value
        error = machine.journal.write(
            StepEnded(machine.now, self.position, status, output, error, self.injected)
        ).error
        del machine.active[self.position]
        self._keep(step, status, output, error)
        if self.took_effect and (step.undo or step.commit or machine.noting):
            self._note_effect(step, self.position, status == "completed")
        goes_on = status == "failed" and (step.on_error == "continue" or "result" in (self.sealed or ()))
        self.finish("completed" if goes_on else status, output, error)

    def _keep(self, step: AnyStep, status: StepStatus, output: Json, error: Json) -> None:
        result = {"status": status, "output": output, "error": error}
        if type(step) is ForEachStep:
            result["failures"] = self.failures
        elif self.actor:
            result["actor"] = self.actor
        self.scope.keep(step.id, result)

    def _note_effect(self, step: AnyStep, position: str, completed: bool) -> None:
        if step.commit and completed:
            self.commit()
        elif step.undo or step.id in self.machine.noting:
            self.undo.append(Undoable(step, position, self.scope, self.machine.journal.seq))

    def _inject(self, outputs: dict[str, Json]) -> None:
        machine, actors, self.injected = self.machine, self.machine.started.actors or {}, True
        for nested, place in visible_within(self.step, self.position):
            if place in outputs:
                machine.journal.write(StepEnded(machine.now, place, "completed", outputs[place], None, True))
                self.actor = actors.get(place)
                self._keep(nested, "completed", outputs[place], None)
                self._note_effect(nested, place, True)
        self.actor = actors.get(self.position)
        self._conclude("completed", outputs[self.position])


def visible_within(step: AnyStep, position: str) -> Iterator[tuple[AnyStep, str]]:
    """The nested steps that later ones can see, which are all but those in a loop. Inner ones go first."""
    for block in (*([] if isinstance(step, Loop) else step.blocks()), step.handler()):
        for nested in block:
            yield from visible_within(nested, inside(position, nested.id))
            yield nested, inside(position, nested.id)
