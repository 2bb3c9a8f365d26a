"""Runs steps one after another, and runs `undo` blocks newest first."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from playhead.definition.workflow import AnyStep, Block
from playhead.history.events import Event, Reason, StepEnded, Undone
from playhead.machine.frame import Frame, Noted, Undoable
from playhead.machine.scope import Scope


class BlockFrame(Frame[AnyStep | None]):
    """`step` is the step to start next, and `position` what goes before each step's id."""

    index: int = 0  # which iteration or branch this is
    concurrent: bool = False

    def start(self) -> None:
        machine, step = self.machine, self.step
        following = machine.workfile.following
        while step is not None and self.scope.stopped:
            machine.journal.write(StepEnded(machine.now, self.position + step.id, "skipped"))
            step = following.get(step.id)
        if step is None:
            self.finish("completed", self.output)
        else:
            self.step = following.get(step.id)
            self.spawn(machine.envelope(machine, self, step, self.position + step.id, self.scope))

    def on_child(self, child: Frame[Any]) -> None:
        if self.cancelling or child.status == "failed":
            return super().on_child(child)
        if child.undo:
            self.undo += child.undo
        if child.status == "completed":
            self.output = child.output
        return self.finish("completed", self.output) if self.step is None else self.start()

    def restate(self) -> Iterator[Event]:
        yield from self.parent.restate_block(self.index)
        machine, [current] = self.machine, self.children
        block = machine.workfile.block_of(current.step)
        yield from restated(self, self.position, block[: block.index(current.step)])

    def stop(self) -> None:
        self.scope.stopped = True
        self.parent.stop()

    def commit(self) -> None:
        self.undo.clear()
        if not self.concurrent:
            self.parent.commit()


def restated(frame: Frame[Any], prefix: str, steps: Block) -> Iterator[Event]:
    for step in steps:
        result = frame.scope.result(step.id) or {"status": "skipped"}
        ending = result["status"], result.get("output"), result.get("error")
        yield StepEnded(frame.machine.now, prefix + step.id, *ending, ending[0] != "skipped")


def start_block(
    parent: Frame[Any],
    steps: Block,
    under: str,
    scope: Scope,
    index: int = 0,
    concurrent: bool = False,
    outdates: int = 0,
) -> None:
    """Run `steps` at the positions under `under`."""
    first, prefix = steps[0] if steps else None, under + "." if under else ""
    block = BlockFrame(parent.machine, parent, first, prefix, scope)
    block.index, block.concurrent, block.outdates = index, concurrent, outdates
    parent.spawn(block)


class UndoFrame(Frame[None]):
    """Only a forced cancellation stops it. `position` is that of the step being undone."""

    remaining: list[Undoable] = []

    def start(self) -> None:
        while self.remaining and not self.remaining[-1].step.undo:  # see `Machine.noting`
            self.remaining.pop()
        if not self.remaining or self.cancelling:
            return self.finish("completed")
        newest = self.remaining.pop()
        self.position = newest.position
        return start_block(self, newest.step.undo or [], newest.position, Scope(newest.scope, {}, {}))

    def on_child(self, child: Frame[Any]) -> None:
        assert child.status is not None and child.status != "skipped"
        self.machine.journal.write(Undone(self.machine.now, self.position, child.status))
        if child.status == "failed":
            self.machine.root.undo_failures.append(child.error)
            self.remaining += _oldest_first(self.machine.undoables(child.undo))
        self.start()

    def would_cancel(self, reason: Reason) -> bool:
        return reason == "force" and super().would_cancel(reason)

    def stop(self) -> None:
        pass

    def commit(self) -> None:
        pass


def start_undo(parent: Frame[Any], undo: list[Noted]) -> bool:
    """Undo these steps under `parent`, and say whether there is anything to wait for."""
    steps = parent.machine.undoables(undo)
    if not any(noted.step.undo for noted in steps) or parent.machine.root.cancelling == "force":
        return False
    parent.spawn(UndoFrame(parent.machine, parent, None, "", parent.scope, remaining=_oldest_first(steps)))
    return True


def _oldest_first(steps: list[Undoable]) -> list[Undoable]:
    return sorted(steps, key=lambda step: step.seq)
