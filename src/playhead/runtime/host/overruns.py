"""Threads that go on after their attempts were given up."""

import asyncio
from collections.abc import Mapping

from msgspec import Struct

from playhead.connectors.attempt import Result
from playhead.machine.block import UndoFrame
from playhead.runtime.tree.live_run import LiveRun, outward
from playhead.values.positions import is_at_or_under, place_of, without_visits

_PATIENCE_SECONDS = (5.0, 60.0)


class Overrun(Struct):
    answer: asyncio.Task[Result]
    seconds: float  # that its attempt had

    @property
    def patience(self) -> float:
        """A hold or an `undo` waits for it for as long again, within bounds."""
        shortest, longest = _PATIENCE_SECONDS
        return min(max(self.seconds, shortest), longest)


def reversed_by(
    run: LiveRun, position: str, overruns: Mapping[tuple[LiveRun, str], Overrun]
) -> dict[str, Overrun]:
    """By place, those whose work the step is to undo. If it went first, their effects would stay."""
    envelope = run.machine.active.get(position)
    undone = [
        without_visits(place_of(at.id, frame.position))
        for at, frame in (outward(run, envelope) if envelope else ())
        if isinstance(frame, UndoFrame)
    ]
    places = {
        place_of(at.id, step): one for (at, step), one in overruns.items() if (at, step) != (run, position)
    }
    return {
        place: overrun
        for place, overrun in places.items()
        if any(is_at_or_under(without_visits(place), outer) for outer in undone)
    }
