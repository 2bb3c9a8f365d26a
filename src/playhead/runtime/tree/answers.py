"""Answers attempts, waits and timers from somewhere else than the world: for forks, backtests and tests."""

import heapq
from abc import ABC, abstractmethod
from collections import deque
from itertools import count
from typing import Any

from playhead.history.events import Event
from playhead.machine.commands import Command
from playhead.machine.steps.loops import LoopFrame
from playhead.runtime.tree.live_run import LiveRun


class Answers(ABC):
    """Sees each command before its tree does, and queues answers by rank."""

    def __init__(self) -> None:
        self.queue: list[tuple[tuple[int, ...], int, LiveRun, Event]] = []
        self.call_requests: deque[tuple[LiveRun, str]] = deque()  # they go before the answers
        self.streak = 0  # turns that loops have taken since the last answer
        self._serials = count()

    @property
    @abstractmethod
    def at_once(self) -> bool:
        """Whether the tree takes the answers before anything that comes from the world."""

    @abstractmethod
    def take(self, run: LiveRun, command: Command) -> bool:
        """True keeps the command from the world."""

    def attach(self, run: LiveRun) -> None:  # noqa: B027
        """Called before the run's machine takes a turn in this tree."""

    def outdates(self, run: LiveRun, position: str) -> int:
        """For an attempt that goes to the world: see `history.events`."""
        return 0

    def links_replaced(self, run: LiveRun, position: str) -> list[str]:
        """The ids of those that the step sent in an earlier run, if this attempt sends others."""
        return []

    def moves(self, run: LiveRun, loop: LoopFrame[Any]) -> dict[int, int]:
        """Before a loop's turn. If it begins now, with items that had other indices: each to its new one."""
        return {}

    def give(self, rank: tuple[int, ...], run: LiveRun, event: Event) -> None:
        heapq.heappush(self.queue, (rank, next(self._serials), run, event))

    def pop(self, now: int) -> tuple[LiveRun, Event]:
        _, _, run, event = heapq.heappop(self.queue)
        event.at = now
        return run, event
