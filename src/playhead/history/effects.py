"""Whether work took effect, and whether it was reversed. Undo, retry, forks and reports all ask here."""

from collections.abc import Iterable
from enum import IntEnum
from typing import Literal

from playhead.definition.workflow import AgentStep, AnyStep, Block, EmitStep, Retried, WaitStep, walk
from playhead.history.events import AttemptEnded, FinalStatus, Injected, StepStatus
from playhead.values.positions import matches

UndoOutcome = Literal["completed", "skipped", "failed", "cancelled"]

# The kinds of step by which an `undo` can reverse anything. A wait is for a person who does it.
_REVERSING = (Retried, EmitStep, AgentStep, WaitStep)
# A shell reports a program that a signal stopped so.
STOPPED_STATUSES = (130, 137, 143)
# The codes of a fork's holds at which there is an old result. The second may be that of another item.
KEEPABLE = CONFLICT, OTHER_ITEM = "conflict", "other_item"
MAYBE_UNDONE = "maybe_undone"  # of a fork's hold in a retried child, whose old result may no longer stand
# Of an attempt that stopped because the action could not tell what had become of the one before.
UNCONFIRMED = "unconfirmed"
DISPATCH_FAILED = "dispatch_failed"  # of one whose process lacked something
NOT_DONE = "not_done"  # of one that only asked


class Impact(IntEnum):
    NONE = 0
    DISOWNED = 1  # it began and said that it failed: worth undoing, and safe to repeat
    POSSIBLE = 2  # only someone who has looked may have it repeated
    CERTAIN = 3


def impact_of(ended: AttemptEnded | Injected) -> Impact:
    if ended.outcome == "succeeded":
        return Impact.CERTAIN
    flagged = isinstance(ended, AttemptEnded) and ended.possible_effect
    if flagged or ended.outcome == "ambiguous" or ended.code in ("invalid_output", "too_large"):
        return Impact.POSSIBLE
    return Impact.DISOWNED if ended.code in ("exit_status", "timeout") else Impact.NONE


def past_impact_of(ended: AttemptEnded | Injected) -> Impact:
    """For what is decided from now on. Histories of 0.1.0 lack `possible_effect`, and must replay without."""
    details = ended.details if isinstance(ended.details, dict) else {}
    status, exit_code = details.get("status"), details.get("exit_code")
    crashed = ended.code == "error" and isinstance(status, int) and status >= 500
    stopped = exit_code is not None and (ended.code == "timeout" or exit_code in STOPPED_STATUSES)
    return max(impact_of(ended), Impact.POSSIBLE if crashed or stopped else Impact.NONE)


def undo_outcome(
    step: AnyStep, status: FinalStatus, ends: Iterable[tuple[AnyStep, StepStatus]]
) -> UndoOutcome:
    """What a step's `undo` block, which ended with `status`, came to. `ends` are those of the steps in it."""
    if status != "completed":
        return status
    reverses = _can_reverse(step.undo or [])
    statuses = {
        end
        for nested, end in ends
        if (isinstance(nested, _REVERSING) if reverses else not nested.blocks())
        or (end == "failed" and any(map(_can_reverse, nested.blocks())))  # as when its timeout cut it short
    }
    return "failed" if "failed" in statuses else "completed" if "completed" in statuses else "skipped"


def _can_reverse(block: Block) -> bool:
    return any(isinstance(nested, _REVERSING) for nested in walk(block))


def keeps(pattern: str, place: str, code: str | None) -> bool:
    """Whether `settle --keep` with that pattern covers a hold. Another item's result is never kept unseen."""
    return (code == CONFLICT or (code == OTHER_ITEM and "*" not in pattern)) and matches(pattern, place)
