"""`for_each`."""

from collections.abc import Iterator
from typing import Any

from playhead.definition.workflow import ForEachStep
from playhead.history.events import Event, Fallback, Iteration
from playhead.machine import readers
from playhead.machine.block import BlockFrame, start_undo
from playhead.machine.frame import Frame
from playhead.machine.steps.call import is_runaway
from playhead.machine.steps.loops import LoopFrame
from playhead.values.json import Json


class ForEachFrame(LoopFrame[ForEachStep]):
    items: list[Json] = []
    limit: int = 1
    tolerate: int = 0
    outputs: list[Json] = []
    failures: list[Json] = []

    def start(self) -> None:
        step = self.step
        if "items" in (past := self.past):
            self.items = past["items"][: past.get("rounds", 0) if "ended" in past else None]
        else:
            self.items = self.value("for_each", step.items, readers.items)
        if step.concurrency is not None:
            self.limit = self.value("concurrency", step.concurrency, readers.positive)
        if step.tolerate is not None:
            tolerate = self.value("tolerate", step.tolerate, readers.count_or_all)
            self.tolerate = len(self.items) if tolerate == "all" else tolerate
        self._advance()

    def restate_block(self, index: int) -> Iterator[Event]:
        yield Iteration(self.machine.now, self.position, index, len(self.items))

    def iterate(self) -> None:
        step, index = self.step, self.begun
        total = None if index else len(self.items)
        self.machine.journal.write(Iteration(self.machine.now, self.position, index, total))
        if step.collect:
            self.outputs.append(None)
        if (
            self.machine.root.ledger
            and self.tolerate > len(self.failures)
            and (error := self._past_failure())
        ):
            self.failures.append({"index": index, "item": self.items[index], "error": error})
            self.begun, self.previous = index + 1, None
        else:
            self.begin_iteration(step.steps, {step.name: self.items[index]}, concurrent=self.limit > 1)
        self._advance()

    def _past_failure(self) -> Json:
        """In a fork: that of the coming iteration, if it stands."""
        return self.record(Fallback, lambda: Fallback(self.machine.now, self.position), decision=True).error

    def result(self) -> Json:
        return self.outputs if self.step.collect else None

    def on_child(self, child: Frame[Any]) -> None:
        if isinstance(child, BlockFrame):
            if self.limit == 1:
                self.previous = child.output
            if child.status == "failed":
                self._after_failure(child)
            else:
                self.undo.extend(child.undo)
                if self.step.collect:
                    self.outputs[child.index] = child.output
        self._advance()

    def _after_failure(self, block: BlockFrame) -> None:
        self.failures.append({"index": block.index, "item": self.items[block.index], "error": block.error})
        if len(self.failures) <= self.tolerate and not is_runaway(block.error):
            start_undo(self, block.undo)
            return
        self.undo.extend(block.undo)
        if self.error is None:
            self.error, self.stopped = block.error, True
            for child in self.children:
                child.cancel("sibling")

    def _advance(self) -> None:
        if self.queued and self.children:
            return
        if self.begun < len(self.items) and not (self.is_halted() or self.cancelling):
            if len(self.children) < self.limit:
                self.request_turn()
        elif not self.children:
            self.finish_together(self.result())
