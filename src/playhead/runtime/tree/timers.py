"""The timers of one tree, soonest first."""

import heapq

from playhead.history.events import Purpose, TimerFired
from playhead.runtime.tree.live_run import LiveRun

_Key = tuple[LiveRun, str, Purpose]


class Timers:
    def __init__(self) -> None:
        self._heap: list[tuple[int, int, _Key]] = []
        self._live: dict[_Key, int] = {}  # to its serial; a heap entry with another has been cleared
        self._serial = 0
        self.due: int | None = None  # of the soonest

    def set(self, run: LiveRun, position: str, purpose: Purpose, due: int) -> None:
        key = run, position, purpose
        self._serial = self._live[key] = self._serial + 1
        heapq.heappush(self._heap, (due, self._serial, key))
        self._find_soonest()

    def clear(self, run: LiveRun, position: str, purpose: Purpose) -> None:
        self._live.pop((run, position, purpose), None)
        if len(self._heap) > 2 * len(self._live) + 64:
            self._heap = sorted(entry for entry in self._heap if self._live.get(entry[2]) == entry[1])
        self._find_soonest()

    def fire(self, now: int) -> tuple[LiveRun, TimerFired]:
        """Take the soonest."""
        due, _, key = heapq.heappop(self._heap)
        del self._live[key]
        self._find_soonest()
        run, position, purpose = key
        return run, TimerFired(now, position, due, purpose)

    def _find_soonest(self) -> None:
        heap = self._heap
        while heap and self._live.get(heap[0][2]) != heap[0][1]:
            heapq.heappop(heap)
        self.due = heap[0][0] if heap else None

    def __len__(self) -> int:
        return len(self._live)
