"""The threads of this process that go on after their attempts were given up.

An `undo` that went first would leave their effects standing.
"""

import asyncio
from typing import Any

from msgspec import Struct

from playhead.machine.block import UndoFrame
from playhead.machine.frame import Frame
from playhead.runtime.host.new_run import source_mark
from playhead.runtime.tree.live_run import LiveRun, outward
from playhead.runtime.tree.tree import NOT_YET
from playhead.values.positions import is_at_or_under, name_under, place_of, root_of, without_visits

_PATIENCE_SECONDS = (5.0, 60.0)


def patience(seconds: float) -> float:
    """A hold or an `undo` waits for a thread for as long again as its attempt had, within bounds."""
    shortest, longest = _PATIENCE_SECONDS
    return min(max(seconds, shortest), longest)


class _Thread(Struct):
    root: str
    lineage: str | None
    place: str
    awaited_until: float


class OverrunningThreads:
    def __init__(self) -> None:
        self.threads: dict[asyncio.Future[Any], _Thread] = {}

    def add(self, run: LiveRun, position: str, seconds: float, answer: asyncio.Future[Any]) -> None:
        until = answer.get_loop().time() + patience(seconds)
        place = without_visits(place_of(run.id, position))
        self.threads[answer] = _Thread(root_of(run.id), _lineage(run), place, until)
        answer.add_done_callback(self.threads.pop)

    def obstacle(self, run: LiveRun, frame: Frame[Any]) -> str | None:
        """As a tree's gate, for a step that may be part of an `undo`."""
        undos = [(at, outer) for at, outer in outward(run, frame) if isinstance(outer, UndoFrame)]
        lineage = _lineage(run) if undos else None
        for answer, thread in self.threads.items():
            is_ours = (
                thread.lineage == lineage if thread.lineage and lineage else thread.root == root_of(run.id)
            )
            if is_ours and not answer.done() and any(_reverses(*undo, thread.place) for undo in undos):
                if answer.get_loop().time() < thread.awaited_until:
                    return NOT_YET
                return f'It undoes "{thread.place}", whose thread may yet act. Resume when it has ended.'
        return None


def _lineage(run: LiveRun) -> str | None:
    """Forks and successors have other ids, and a deleted run's may be used again."""
    started = run.top.machine.started
    if started.parent is not None or not started.seed:  # a remote child, or a queue's attempt
        return None
    return started.origin[1] if started.origin else source_mark(started)


def _reverses(run: LiveRun, undo: UndoFrame, place: str) -> bool:
    """Its own steps have places under the undone one too."""
    undone = without_visits(place_of(run.id, undo.position))
    holding = run.machine.workfile.holders.get(name_under(place, undone).partition("/")[0])
    return is_at_or_under(place, undone) and not (holding and holding[1] == "undo")
