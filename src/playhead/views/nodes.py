"""The nodes of a run's tree: one for each job, each iteration of a loop, and each round of a `confirm`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from playhead.definition.workflow import AnyStep, Block
from playhead.history.effects import UndoOutcome
from playhead.history.events import (
    AttemptEnded,
    ChildStarted,
    DispatchFailed,
    Held,
    Injected,
    StepStatus,
    TimerSet,
    WaitStarted,
)
from playhead.values.json import Json

Activity = Literal["running", "waiting", "held"]
NodeOutcome = StepStatus | Literal["upgraded"]  # which was under way, and was handed to a successor
Wait = WaitStarted | TimerSet | ChildStarted | Held | DispatchFailed


class Iterations(Struct):
    """A loop's counts, which hold for forgotten iterations too."""

    total: int | None = None
    begun: int = 0
    done: int = 0  # completed or failed
    failed: int = 0
    recent: dict[Node, None] = {}  # an ordered set of those that are forgotten next


class Node(Struct, eq=False):
    position: str
    name: str  # the position's last part
    parent: Node | None
    step: AnyStep | None  # None for an iteration and the root; for a turn or a tool call, the agent
    started: int
    order: int = 0  # of a job, from 1
    ended: int | None = None
    outcome: NodeOutcome | None = None
    output: Json = None
    error: Json = None  # also the one that an `on_error` block caught
    actor: str | None = None  # who sent what its wait took
    injected: bool = False
    restated: bool = False  # it ended before an upgrade, in an earlier run
    undo: UndoOutcome | Literal["running"] | None = None
    undone: bool = False  # its `undo` has begun, or, since it ended, that of a step within it
    attempts: int = 0  # the latest's number
    questions: int = 0  # how many of those only asked the action about an earlier one
    asking: Literal["first", "only"] | None = None  # of the attempt in flight
    confirmed: bool | None = None  # what `confirm` last found: whether an attempt took effect
    can_ask_again: bool = False  # of its hold
    is_lookup: bool = False  # a round of `confirm`, or in one
    action: str | None = None  # of its attempts
    last_attempt: AttemptEnded | Injected | None = None
    in_flight: bool = False
    unknown: bool = False  # an attempt that ended may have taken effect, and nobody has said
    waits_for: Wait | None = None  # the event that began the wait
    deadline: int | None = None  # of its `timeout`
    branch: str | int | None = None  # the case or arm that it took, or an iteration's state
    child_runs: tuple[str, ...] = ()
    iterations: Iterations | None = None  # of a loop that has begun one
    items: list[Json] | None = None  # of a `for_each` with steps to undo, in a whole tree
    block: Block | None = None  # of an iteration
    kept: bool = False  # a failed iteration that is never forgotten
    children: dict[str, Node] = {}  # by name, as they began
    live: dict[Node, None] = {}  # the children that have not ended, or are being undone

    @property
    def status(self) -> Activity | NodeOutcome:
        return self.outcome or self.activity

    @property
    def tries(self) -> int:
        """The attempts that acted, or may have."""
        return self.attempts - self.questions

    @property
    def activity(self) -> Activity:
        """Held if anything in it is, and waiting if all in it is. A `call` runs for as long as its child."""
        if isinstance(self.waits_for, Held | DispatchFailed):
            return "held"
        if self.live:
            found = {child.activity for child in self.live}
            return "held" if "held" in found else "running" if "running" in found else "waiting"
        return "waiting" if isinstance(self.waits_for, WaitStarted | TimerSet) else "running"

    @property
    def may_have_taken_effect(self) -> bool:
        """Though it has no result to show for it. A child may have done anything."""
        if self.outcome == "completed" and self.undo in (None, "skipped"):
            return False
        if self.undo == "completed":
            return self.unknown and self.last_attempt is not None and self.last_attempt.outcome == "ambiguous"
        is_half_undone = self.undo == "running" and bool(self.attempts)
        return is_half_undone or (
            self.outcome != "completed" and (self.in_flight or self.unknown or bool(self.child_runs))
        )

    def descendants(self) -> Iterator[Node]:
        for child in self.children.values():
            yield child
            yield from child.descendants()

    def waits(self) -> Iterator[Node]:
        """The nodes at or under this one that wait for something, as they began."""
        if self.waits_for and (not self.live or self.parent is None):  # a whole run can be held too
            yield self
        for child in self.live:
            yield from child.waits()


def iteration_outcome(block: Block, step: AnyStep, status: StepStatus) -> StepStatus | None:
    """How an iteration ends when this step of its block ends so; None if it goes on."""
    if status == "cancelled" or (status == "failed" and step.on_error != "continue"):
        return status
    return "completed" if step is block[-1] else None
