"""The exit codes."""

from collections.abc import Iterable

from playhead.values.errors import DamagedHistory, PlayheadError

DONE = 0
FAILED = 1
REFUSED = 2
UNFINISHED = 3
CANCELLED = 4
DAMAGED = 5
# What a shell reports for a program that SIGINT or SIGPIPE ended.
INTERRUPTED = 130
BROKEN_PIPE = 141
# Of many runs, the one that most needs attention decides the exit code.
_URGENCY = (DONE, CANCELLED, UNFINISHED, FAILED, REFUSED, DAMAGED)


def of_run(status: str) -> int:
    return {"completed": DONE, "failed": FAILED, "cancelled": CANCELLED}.get(status, UNFINISHED)


def of_refusal(error: PlayheadError) -> int:
    return DAMAGED if isinstance(error, DamagedHistory) else REFUSED


def most_urgent(codes: Iterable[int]) -> int:
    return max(codes, key=_URGENCY.index, default=DONE)
