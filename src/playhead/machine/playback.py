"""Drives a machine from recorded events: all of replay, and the first half of resuming."""

from collections.abc import Iterator
from typing import Any

from playhead.history.events import AttemptStarted, Emitted, Event, Iteration
from playhead.machine.journal import Journal, Playback
from playhead.machine.machine import Machine

_OUTDATING = (AttemptStarted, Emitted)


def play(machine: Machine, recorded: Iterator[Event], verify: bool = False) -> None:
    """Take the turns that gave `recorded`, which follows on from the machine's state, and go live.

    Raises DamagedHistory at the first event that the machine does not give.
    """
    playback = machine.journal = Playback(machine.run_id, machine.journal.seq, recorded, verify)
    try:
        if playback.seq == 0:
            machine.begin()
        _take_turns(machine, playback)
    except (TypeError, LookupError, AttributeError, ValueError) as error:
        # Frames trust recorded values to have the shape that they were checked for when computed.
        raise playback.mismatch(f"a value before it has the wrong shape ({error!r})") from error
    machine.commands.clear()
    machine.journal = Journal(playback.seq)


def _take_turns(machine: Machine, playback: Playback) -> None:
    """A turn's first event says which it was: a dispatch, an input, or a loop's."""
    while True:  # Python 3.11 does not speed up a loop that has its test at the top
        first: Any = playback.upcoming
        if first is None:
            return
        if first.at < machine.now:
            raise playback.mismatch("it is earlier than the event before it")
        kind = type(first)
        if kind is AttemptStarted or kind is Iteration or not machine.apply(first):
            if kind is not Iteration and (frame := machine.requested(first.step)):
                key = first.key if kind is AttemptStarted else None
                machine.permit(frame, first.at, key, first.outdates if kind in _OUTDATING else 0)
            elif machine.ready:
                machine.take_ready_turn(first.at)
            else:
                raise playback.mismatch("nothing in the run leads to that here")
        machine.commands.clear()
