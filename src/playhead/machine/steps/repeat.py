"""`repeat`."""

from collections.abc import Iterator
from typing import Any

from playhead.definition.workflow import RepeatStep
from playhead.history.events import Event, Iteration, Purpose
from playhead.machine import readers
from playhead.machine.frame import Frame
from playhead.machine.journal import Failure
from playhead.machine.steps.loops import LoopFrame
from playhead.values.json import Json


class RepeatFrame(LoopFrame[RepeatStep]):
    count: int | None = None  # None: forever
    outputs: list[Json] = []

    def start(self) -> None:
        past = self.past
        if "ended" in past:
            count = past.get("rounds", 0)
        else:
            count = past.get("count") or self.value("repeat", self.step.count, readers.count_or_forever)
        self.count = None if count == "forever" else max(count, past.get("rounds", 0))
        self._go_on()

    def restate_block(self, index: int) -> Iterator[Event]:
        yield Iteration(self.machine.now, self.position, index, self.count)

    def iterate(self) -> None:
        total = None if self.begun else self.count
        self.machine.journal.write(Iteration(self.machine.now, self.position, self.begun, total))
        self.begin_iteration(self.step.steps, {})

    def result(self) -> Json:
        return self.outputs if self.step.collect else self.previous

    def after_iteration(self, block: Frame[Any]) -> None:
        until = self.step.until
        if self.step.collect:
            self.outputs.append(block.output)
        if self.is_halted() or (
            until is not None and not self._is_past and self.test("until", until, block.scope)
        ):
            self.finish("completed", self.result())
        else:
            self._go_on(block)

    @property
    def _is_past(self) -> bool:
        """Whether what follows the latest iteration was decided before an upgrade."""
        return "ended" in (past := self.past) or self.begun < past.get("rounds", 0)

    def on_timer(self, purpose: Purpose) -> None:
        self.request_turn()

    def _go_on(self, last: Frame[Any] | None = None) -> None:
        step = self.step
        if self.begun == self.count:
            if step.until is not None and not self._is_past:
                errors = [
                    result["error"]
                    for result in ((last and last.scope.results) or {}).values()
                    if result["error"]
                ]
                cause = "".join(
                    f'; "{e["step"]}" last failed with {e["code"]}: {e["message"]}' for e in errors[-1:]
                )
                raise Failure("limit", f"`until` was still false after {self.count} iterations{cause}")
            self.finish("completed", self.result())
        elif self.begun and step.every is not None and not self._is_past:
            self.set_timer_in("every", "every", step.every)
        else:
            self.request_turn()
