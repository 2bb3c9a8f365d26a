"""What `for_each`, `repeat` and `states` share.

An iteration begins in a turn of its own, taken from the machine's ready queue. That keeps every turn short,
however long the loop.
"""

from __future__ import annotations

from typing import Any

from playhead.definition.workflow import Block
from playhead.machine.block import start_block
from playhead.machine.frame import Frame, S
from playhead.machine.scope import Scope
from playhead.values.json import Json
from playhead.values.positions import inside


class LoopFrame(Frame[S]):
    begun: int = 0
    previous: Json = None
    stopped: bool = False
    queued: bool = False
    met: dict[str, int] = {}  # in a fork: how often each step in it has begun

    def iterate(self) -> None:
        """Record and begin the next iteration."""
        raise NotImplementedError

    def result(self) -> Json:
        return self.previous

    def after_iteration(self, block: Frame[Any]) -> None:
        """Decide what follows an iteration that completed, in a loop that runs one at a time."""
        raise NotImplementedError

    def on_child(self, child: Frame[Any]) -> None:
        if self.cancelling or child.status != "completed":
            return super().on_child(child)
        self.undo.extend(child.undo)
        self.previous = child.output
        return self.after_iteration(child)

    def is_halted(self) -> bool:
        """Whether a `stop_after`, in this loop or in a branch beside it, forbids another iteration."""
        return self.stopped or self.scope.stopped

    def stop(self) -> None:
        self.stopped = True

    def tally(self, step_id: str) -> None:
        self.met[step_id] = self.met.get(step_id, 0) + 1

    def request_turn(self) -> None:
        if not self.queued:
            self.queued = True
            self.machine.ready.append(self)

    def wants_turn(self) -> bool:
        is_halted = self.stopped or self.scope.stopped  # spelled out, as this is asked after every turn
        return not (self.status or self.cancelling or (is_halted and self.children))

    def take_turn(self) -> None:
        self.queued = False
        if self.is_halted():
            self.finish("completed", self.result())
        else:
            self.iterate()

    def begin_iteration(self, steps: Block, names: dict[str, Json], concurrent: bool = False) -> None:
        index = self.begun
        self.begun += 1
        names["loop"] = {"index": index} if concurrent else {"index": index, "previous": self.previous}
        start_block(
            self, steps, inside(self.position, index), Scope(self.scope, names, {}), index, concurrent
        )
