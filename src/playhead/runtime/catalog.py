"""The resolutions in use, so that the runs of one share its plans and compiled expressions."""

from collections.abc import Callable
from functools import lru_cache

from playhead.definition.pinned import Pinned, Workfile
from playhead.history.events import RunStarted
from playhead.machine.machine import Machine
from playhead.runtime.evaluator import PinnedEvaluator

_RESOLUTIONS = 256


class Catalog:
    def __init__(self, read: Callable[[str], bytes]) -> None:
        self._read = read
        self._pinned: dict[str, Pinned] = {}
        self.evaluator = lru_cache(8 * _RESOLUTIONS)(_evaluator)

    def add(self, pinned: Pinned) -> Pinned:
        if len(self._pinned) >= _RESOLUTIONS:
            del self._pinned[next(iter(self._pinned))]
        known = self._pinned.setdefault(pinned.id, pinned)
        if known is not pinned and not known.is_in_memory:  # the store's copy may have been pruned since
            known.read, known.is_in_memory = dict(pinned.contents()).__getitem__, True
        return known

    def pinned(self, id: str) -> Pinned:
        return self._pinned.get(id) or self.add(Pinned(id, self._read))

    def workfile(self, started: RunStarted) -> Workfile:
        return self.pinned(started.resolution).workfile(started.workfile)

    def machine(self, run_id: str, started: RunStarted, workfile: Workfile | None = None) -> Machine:
        """One that has not begun."""
        workfile = workfile or self.workfile(started)
        return Machine(run_id, started, workfile, self.evaluator(workfile, started.folder))


def _evaluator(workfile: Workfile, root_folder: str) -> PinnedEvaluator:
    return PinnedEvaluator(workfile, workfile.folder(root_folder))
