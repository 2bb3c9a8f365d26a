"""A run in memory: its machine, and its place in its tree."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from playhead.machine.frame import Frame
from playhead.machine.machine import Machine


class LiveRun:
    def __init__(self, machine: Machine, parent: LiveRun | None = None, position: str = "") -> None:
        self.id = machine.run_id
        self.machine = machine
        self.parent = parent
        self.position = position  # of the step that called it
        self.flying: set[str] = set()  # the positions of attempts that have started and not ended
        self.queued: set[str] = set()  # the same, for those that a queue's worker is to make
        self.links: dict[str, str] | None = None  # the tokens of its open links, which no result may show
        self.requests = 0  # dispatches not yet answered
        self.status = ""  # as of the last `update_status`
        self._children: dict[str, int] = {}  # how many have each status that any has

        # What the store has.
        self.stored_status: str | None = None
        self.rests = False  # it need not be loaded with its tree
        self.checkpoint_seq = 0
        self.checkpoint_bytes = 0  # of the latest that was made, whether or not it was kept
        self.bytes_since_checkpoint = 0

    @property
    def top(self) -> LiveRun:
        return self.parent.top if self.parent else self

    @property
    def busy(self) -> bool:
        """Whether it has work of its own, which no timer, event or child must bring."""
        return bool(self.flying or self.requests or self.machine.ready)

    def update_status(self) -> bool:
        """Whether it changed."""
        root, children = self.machine.root, self._children
        if root.status:
            status = str(root.outcome)
        elif self.machine.holds or root.blocked or "held" in children:
            status = "held"
        elif root.phase == "queued":
            status = "pending"
        else:
            status = "running" if self.busy or "running" in children else "waiting"
        if status == self.status:
            return False
        if self.parent is not None:
            self.parent.count_child(self.status, status)
        self.status = status
        return True

    def count_child(self, old_status: str, status: str) -> None:
        for counted, step in ((old_status, -1), (status, 1)):
            if count := self._children.pop(counted, 0) + step:
                self._children[counted] = count


def outward(run: LiveRun, frame: Frame[Any]) -> Iterator[tuple[LiveRun, Any]]:
    """The frame and those around it, in its run's ancestors too."""
    while frame.parent is not frame:
        yield run, frame
        frame = frame.parent
    yield run, frame
    if run.parent is not None and (caller := run.parent.machine.active.get(run.position)):
        yield from outward(run.parent, caller)
