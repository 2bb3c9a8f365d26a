"""Folds a run's events into the tree of its jobs.

No event marks a step's beginning or an iteration's end. A step begins with the first event at or under its
position, and an iteration ends with the step that ends its block.
"""

from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from playhead.definition.pinned import Workfile
from playhead.definition.workflow import AgentStep, Block, Effect, ForEachStep, StatesStep, walk
from playhead.history import events
from playhead.history.effects import NOT_DONE, UNCONFIRMED, Impact, past_impact_of, undo_outcome
from playhead.history.events import Event, RunEnded, RunStarted, StepStatus
from playhead.values.positions import inside, last_name, parted
from playhead.views.carried import Carried, carried_in
from playhead.views.deeds import DEED_TYPES, Deed, deed_in
from playhead.views.nodes import Iterations, Node, NodeOutcome, Wait, iteration_outcome

# How many of a loop's finished iterations are remembered, unless all are.
RECENT_ITERATIONS = 3
FAILED_ITERATIONS = 5
_RECENT_DEEDS = 10


class Progress:
    def __init__(
        self, run_id: str, workfile: Workfile, *, whole: bool = False, carried: Carried | None = None
    ) -> None:
        """Without `whole`, a loop forgets all finished iterations but the last few and its first failures."""
        self.run_id = run_id
        self.workfile = workfile
        self.started: RunStarted | None = None
        self.ended: RunEnded | None = None
        self.cancelling = False
        self.deeds: deque[Deed] = deque(maxlen=None if whole else _RECENT_DEEDS)
        self.deed_count = 0
        self.undone: list[str] = []  # if it is whole, the positions whose `undo` completed, in that order
        self.root = Node("", "", None, None, 0)
        self.nodes = {"": self.root}  # by position
        self._whole = whole
        self._taken_up = False
        self._jobs = 0
        self._carried = carried  # by default, read from `run_started`
        self._restating = False

    @property
    def status(self) -> str:
        if self.ended:
            return self.ended.status
        return self.root.activity if self._taken_up else "pending"

    def jobs(self) -> Iterator[Node]:
        """The nodes of steps, as they began."""
        return (node for node in self.nodes.values() if node.step)

    def add(self, event: Event) -> None:
        node = self.nodes.get(event.step) or self._reach(event.step, event.at)
        if handle := _HANDLERS.get(type(event)):
            handle(self, node, event)
        if type(event) in DEED_TYPES and (deed := deed_in(event)):
            self.deeds.append(deed)
            self.deed_count += 1

    # The tree.

    def _reach(self, position: str, at: int, is_over: bool = False) -> Node:
        """`is_over`: it ended before an upgrade, unless the successor took it over."""
        (above, name), carried = parted(position), self._carried
        is_over = is_over and carried is not None and position not in carried.under_way
        parent = self.nodes.get(above) or self._reach(above, at, is_over or self._follows(above, name))
        is_agents_part = isinstance(parent.step, AgentStep) and name.isdigit()
        step = parent.step if is_agents_part else self.workfile.steps.get(name)
        node = self.nodes[position] = parent.children[name] = Node(position, name, parent, step, at)
        node.is_lookup = parent.is_lookup
        if carried and (loop := carried.loops.get(position)):
            node.iterations = loop.counts()
        if is_over and step is not None:
            node.ended, node.injected, node.restated = at, True, True
            self._take_result(node)
        elif step is not None and parent.outcome is None:
            parent.live[node] = None
        elif is_agents_part:  # a tool call, which begins after the turn that asked for it has ended
            self._revive(node, undone=False)
        elif parent.step is not None and step in (parent.step.undo or ()):
            parent.undo = "running"
            self._revive(node, undone=True)
        else:  # it was forgotten, and something in it is being undone
            node.ended = at
            self._take_result(node)
            return node
        node.order = self._jobs = self._jobs + 1
        return node

    def _take_result(self, node: Node) -> None:
        result = (self._carried and self._carried.results.get(node.position)) or {"status": "completed"}
        node.outcome, node.output, node.error = result["status"], result.get("output"), result.get("error")

    def _follows(self, above: str, name: str) -> bool:
        """Whether it begins only when what is above it has ended: a tool call, or a step of an `undo`."""
        is_call = name.isdigit() and last_name(above).isdigit()
        return is_call or (name in self.workfile.holders and self.workfile.holders[name][1] == "undo")

    def _revive(self, node: Node, undone: bool) -> None:
        """What had ended around a new node is live again. If that undoes it, it no longer stands."""
        while (parent := node.parent) is not None:
            parent.live[node] = None
            if parent.outcome is None:
                return
            parent.undone, node = undone, parent

    def _end(self, node: Node, outcome: NodeOutcome, at: int) -> None:
        if node.live:
            cut_short: NodeOutcome = "skipped" if node.injected else "cancelled"
            self._abandon(node, outcome if outcome == "upgraded" else cut_short, at)
        node.outcome, node.ended, node.waits_for, node.deadline = outcome, at, None, None
        while (parent := node.parent) is not None and node.outcome is not None and not node.live:
            parent.live.pop(node, None)
            if node.step is None and parent.iterations and not self._whole:
                self._retire(node, parent)
            node = parent

    def _abandon(self, node: Node, outcome: NodeOutcome, at: int) -> None:
        """Ends what has no event to end it: an iteration cut short, or a step inside an injected one."""
        for child in list(node.live):
            self._abandon(child, outcome, at)
            self._end(child, child.outcome or outcome, at)

    def _retire(self, iteration: Node, loop: Node) -> None:
        if iteration.kept:
            return
        recent = _iterations(loop).recent
        recent[iteration] = None
        if len(recent) > RECENT_ITERATIONS:
            oldest = next(iter(recent))
            del recent[oldest]
            if not oldest.live:  # else it is retired again once it has been undone
                del loop.children[oldest.name]
                self._forget(oldest)

    def _forget(self, node: Node) -> None:
        del self.nodes[node.position]
        node.parent = None  # with no cycle left, it is freed at once
        for child in node.children.values():
            self._forget(child)

    def _begin_iteration(self, loop: Node, index: int, block: Block, at: int) -> Node:
        name = str(index)
        node = Node(inside(loop.position, name), name, loop, None, at, block=block)
        self.nodes[node.position] = loop.children[name] = node
        loop.live[node], node.is_lookup = None, loop.is_lookup
        if isinstance(loop.step, Effect):  # a round of `confirm`, which makes no loop of its step
            node.is_lookup = True
            return node
        counts = _iterations(loop)
        counts.begun = max(counts.begun, index + 1)
        if not block:
            self._end_iteration(node, "completed", at)
        return node

    def _end_iteration(self, iteration: Node, outcome: StepStatus, at: int) -> None:
        assert iteration.parent is not None
        if counts := iteration.parent.iterations:
            counts.done += outcome != "cancelled"
            if outcome == "failed":
                counts.failed += 1
                iteration.kept = counts.failed <= FAILED_ITERATIONS
        self._end(iteration, outcome, at)

    # The events.

    def _run_started(self, root: Node, event: RunStarted) -> None:
        self.started, root.started, self._taken_up = event, event.at, not event.queued
        self._restating = event.upgraded_from is not None
        if self._carried is None and event.frames is not None:
            self._carried = carried_in(event.frames)
        if self._carried and self._carried.cause:
            self._reach(self._carried.cause, event.at, is_over=True)

    def _continued(self, root: Node, event: Event) -> None:
        self._restating = False

    def _retrying(self, node: Node, event: events.Retrying) -> None:
        if self._restating:
            node.attempts = event.attempt - 1

    def _resumed(self, root: Node, event: Event) -> None:
        self._taken_up = True

    def _cancel_requested(self, root: Node, event: Event) -> None:
        self.cancelling = True

    def _run_ended(self, root: Node, event: RunEnded) -> None:
        self.ended, root.output, root.error = event, event.output, event.error
        self._end(root, event.status, event.at)

    def _step_ended(self, node: Node, event: events.StepEnded) -> None:
        parent, step, status = node.parent, node.step, event.status
        node.output, node.injected, node.restated = event.output, event.injected, self._restating
        if event.error is not None:
            node.error = event.error
        self._end(node, status, event.at)
        if parent is None or step is None or not parent.block or node.restated:
            return
        if outcome := iteration_outcome(parent.block, step, status):
            parent.error = None if outcome == "completed" else event.error
            self._end_iteration(parent, outcome, event.at)

    def _iteration(self, loop: Node, event: events.Iteration) -> None:
        assert loop.step is not None
        self._begin_iteration(loop, event.index, loop.step.blocks()[0], event.at)
        if event.total is not None:
            _iterations(loop).total = event.total

    def _listed(self, node: Node, event: events.Evaluated | events.PassedOver) -> None:
        if self._whole and isinstance(node.step, ForEachStep) and any(s.undo for s in walk(node.step.steps)):
            if isinstance(event, events.PassedOver):
                node.items = (event.past or {}).get("items")
            elif event.key == "for_each":
                node.items = event.value

    def _state_entered(self, loop: Node, event: events.StateEntered) -> None:
        assert isinstance(loop.step, StatesStep)
        block = loop.step.states[event.name].steps
        self._begin_iteration(loop, event.index, block, event.at).branch = event.name

    def _confirming(self, node: Node, event: events.Confirming) -> None:
        assert node.step is not None
        self._begin_iteration(node, event.index, node.step.lookups(), event.at)

    def _confirmed(self, node: Node, event: events.Confirmed) -> None:
        self._end_round(node, event.at)
        node.confirmed, node.unknown = event.done, False

    def _end_round(self, node: Node, at: int) -> None:
        """One that a `stop_after` cut short has no last step to end it."""
        for child in [child for child in node.live if child.is_lookup and child.step is None]:
            self._end(child, "completed", at)

    def _held(self, node: Node, event: events.Held) -> None:
        self._end_round(node, event.at)
        parts = node.step.parts() if isinstance(node.step, AgentStep) else ()
        step = next((part for part in parts if f"{part.connector}.{part.action}" == node.action), node.step)
        has_key = not isinstance(node.last_attempt, events.Injected) or bool(node.last_attempt.key)
        node.waits_for = event
        node.can_ask_again = has_key and isinstance(step, Effect) and step.confirm is not None

    def _branch(self, node: Node, event: events.Branch) -> None:
        node.branch = event.taken

    def _attempt_started(self, node: Node, event: events.AttemptStarted) -> None:
        node.attempts, node.action, node.in_flight = event.attempt, event.action, True
        node.asking = event.confirm
        node.questions += event.confirm is not None  # until it is known to have acted

    def _attempt_ended(self, node: Node, event: events.AttemptEnded) -> None:
        asking, node.asking, node.in_flight = node.asking, None, False
        if event.unsent:
            node.attempts, node.questions = event.attempt - 1, node.questions - (asking is not None)
            return
        if event.confirmed is not None:
            node.confirmed, node.unknown = event.confirmed, False
        if only_asked(asking, event):
            return
        node.questions -= asking is not None
        node.last_attempt = event
        if event.late:
            node.waits_for, node.unknown = None, node.unknown and event.attempt > 1
        node.unknown |= past_impact_of(event) == Impact.POSSIBLE

    def _injected(self, node: Node, event: events.Injected) -> None:
        node.attempts, node.action, node.last_attempt = event.attempt, event.action, event
        node.unknown = past_impact_of(event) == Impact.POSSIBLE

    def _settled(self, node: Node, event: Event) -> None:
        node.waits_for, node.deadline, node.unknown = None, None, False

    def _child_started(self, node: Node, event: events.ChildStarted) -> None:
        node.attempts += 1
        node.child_runs += (event.child,)
        node.waits_for = event

    def _timer_set(self, node: Node, event: events.TimerSet) -> None:
        if event.purpose == "timeout":
            node.deadline = event.due
        else:
            node.waits_for = event

    def _timer_fired(self, node: Node, event: events.TimerFired) -> None:
        if event.purpose == "timeout":
            node.deadline = None
        else:
            node.waits_for = None

    def _wait_began(self, node: Node, event: Wait) -> None:
        node.waits_for = event

    def _wait_ended(self, node: Node, event: Event) -> None:
        node.waits_for = node.deadline = None

    def _event_taken(self, node: Node, event: events.WaitEnded) -> None:
        self._wait_ended(node, event)
        node.actor = event.actor

    def _caught(self, node: Node, event: events.Caught) -> None:
        node.error, node.waits_for, node.deadline = event.error, None, None

    def _fallback(self, node: Node, event: events.Fallback) -> None:
        if event.error is not None and node.iterations is not None:
            iteration = node.children[str(node.iterations.begun - 1)]
            iteration.error = event.error
            self._end_iteration(iteration, "failed", event.at)

    def _undone(self, node: Node, event: events.Undone) -> None:
        assert node.step is not None
        block = {nested.id for nested in walk(node.step.undo or [])}
        ends = [
            (n.step, n.outcome)
            for n in node.descendants()
            if n.step and n.outcome and n.outcome != "upgraded" and n.step.id in block
        ]
        node.undo = undo_outcome(node.step, event.status, ends)
        if node.undo == "completed" and self._whole:
            self.undone.append(node.position)
        around: Node | None = node
        while node.undo == "skipped" and around is not None and around.undone:
            around.undone = around.undo not in (None, "skipped") or any(
                n.undone for n in around.children.values()
            )
            around = around.parent


def only_asked(asking: str | None, ended: events.AttemptEnded) -> bool:
    """Whether the attempt did nothing but ask the action about an earlier one."""
    is_answer = bool(ended.confirmed) or ended.code in (NOT_DONE, UNCONFIRMED)
    return asking == "only" or (asking == "first" and is_answer)


def _iterations(loop: Node) -> Iterations:
    if loop.iterations is None:
        loop.iterations = Iterations()
    return loop.iterations


_HANDLERS: dict[type[Event], Callable[[Progress, Node, Any], None]] = {
    RunStarted: Progress._run_started,
    RunEnded: Progress._run_ended,
    events.Continued: Progress._continued,
    events.Retrying: Progress._retrying,
    events.Resumed: Progress._resumed,
    events.CancelRequested: Progress._cancel_requested,
    events.StepEnded: Progress._step_ended,
    events.Iteration: Progress._iteration,
    events.Evaluated: Progress._listed,
    events.PassedOver: Progress._listed,
    events.StateEntered: Progress._state_entered,
    events.Branch: Progress._branch,
    events.AttemptStarted: Progress._attempt_started,
    events.AttemptEnded: Progress._attempt_ended,
    events.Injected: Progress._injected,
    events.ChildStarted: Progress._child_started,
    events.ChildEnded: Progress._wait_ended,
    events.TimerSet: Progress._timer_set,
    events.TimerFired: Progress._timer_fired,
    events.WaitStarted: Progress._wait_began,
    events.WaitEnded: Progress._event_taken,
    events.Held: Progress._held,
    events.Settled: Progress._settled,
    events.Confirming: Progress._confirming,
    events.Confirmed: Progress._confirmed,
    events.DispatchFailed: Progress._wait_began,
    events.Released: Progress._wait_ended,
    events.Fallback: Progress._fallback,
    events.Caught: Progress._caught,
    events.Undone: Progress._undone,
}
