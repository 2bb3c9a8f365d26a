"""What a run that starts from a snapshot is given, and where it must hold."""

from typing import Any, NamedTuple

import msgspec
from msgspec import UNSET, Struct

from playhead.definition.pinned import Workfile
from playhead.definition.workflow import AgentStep, CallStep, Effect, walk
from playhead.history.events import FINAL
from playhead.history.packing import Packer
from playhead.lineage.ledger import Entries, Ledger, Work
from playhead.lineage.retracing import retrace
from playhead.values.errors import InvalidInput
from playhead.values.json import Json
from playhead.values.positions import enclosing, holder_of, last_name


class Start(NamedTuple):
    input: dict[str, Json]
    outputs: dict[str, Json]  # by position
    ledger: str | None
    values: dict[str, bytes]  # the ledger's
    actors: dict[str, str]  # by position
    trigger: Json
    passes: bool


class _NodeState(Struct, rename="camel"):
    status: str
    output: Any = UNSET
    undone: bool = False
    possible_effect: bool | None = None
    actor: str | None = None
    items: list[Any] | None = None


class _Snapshot(Struct, rename="camel"):
    workflow_version: str
    status: str
    node_states: dict[str, _NodeState]
    execution_id: str = "unknown"
    metadata: dict[str, Any] = {}
    initial_input: dict[str, Any] | None = None


def read_snapshot(document: Json, workfile: Workfile) -> Start:
    """Raises InvalidInput."""
    try:
        snapshot = msgspec.convert(document, _Snapshot)
    except msgspec.ValidationError as error:
        raise InvalidInput(
            f"This is not a snapshot: {error}. Make one with `playhead snapshot RUN`."
        ) from None
    if snapshot.status == "upgraded":
        raise InvalidInput("The run was upgraded, and goes on as its successor. Take the snapshot of that.")
    if snapshot.status in FINAL:
        raise InvalidInput(
            f"The snapshot's status is {snapshot.status}, which is final. "
            "To redo part of a run that has ended, use `playhead fork RUN`."
        )
    if snapshot.workflow_version != (version := workfile.pins.workflow.version):
        raise InvalidInput(
            f'The snapshot is of version "{snapshot.workflow_version}" of its workflow, and the file is '
            f'version "{version}". Use the file as it was then, or `playhead fork RUN --file FILE`.'
        )
    # The steps of an `undo` block reversed an effect of the old run, and can never stand for a new one's.
    # Nor can a look-up's answer.
    blocks = (block for step in workfile.steps.values() for block in (step.undo or [], step.lookups()))
    undoing = {nested.id for block in blocks for nested in walk(block)}
    states = snapshot.node_states
    if strays := [position for position in states if not workfile.has_position(position)]:
        raise InvalidInput(
            f'The snapshot names the step "{strays[0]}", which the file lacks. '
            "Remove it from the snapshot, or use the file that the snapshot was made from."
        )
    undone = {position for position in states if states[position].undone and workfile.step_at(position).undo}
    outputs, reopened = {}, set[str]()
    for position, state in states.items():
        step = workfile.step_at(position)
        # An output alone does not tell later steps that something within a step failed, or stopped the run.
        if step.id not in undoing and (
            state.status == "failed" or state.undone or step.stop_after is not None
        ):
            reopened.update(enclosing(position))
        if state.status != "completed" or state.undone or step.id in undoing:
            continue
        if not undone.isdisjoint(enclosing(position)):
            continue  # a container's `undo` reverses what its steps did
        if state.output is UNSET:
            raise InvalidInput(
                f'In the snapshot, "{position}" is completed but has no "output". Give it one.'
            )
        outputs[position] = state.output
    reopened = {position for position in reopened if not isinstance(workfile.step_at(position), AgentStep)}
    # A step for which its handler has stood in stands, whatever failed within it.
    handled = {holder_of(p) for p in states if workfile.holders[workfile.step_at(p).id][1] == "handler"}
    reopened -= handled & outputs.keys()
    outputs = {position: output for position, output in outputs.items() if position not in reopened}
    items = {position: state.items for position, state in states.items() if state.items is not None}
    retraced, sealed = retrace(workfile, outputs, states, handled, items)
    outputs = {position: output for position, output in outputs.items() if position not in retraced}
    packer = Packer(dict[str, bytes]().__getitem__)
    entries = _unknown_outcomes(snapshot, workfile, undoing) | sealed
    return Start(
        snapshot.initial_input or {},
        outputs,
        Ledger.store(packer, entries, 2) if entries else None,
        packer.unsaved,
        {position: actor for position in outputs if (actor := states[position].actor)},
        snapshot.metadata.get("trigger"),
        bool(sealed),
    )


def _unknown_outcomes(snapshot: _Snapshot, workfile: Workfile, undoing: set[str]) -> Entries:
    """Where a snapshot does not say, work that was under way may have taken effect."""
    entries: Entries = (
        {"": Work(1, snapshot.execution_id, "call", "possible")} if snapshot.metadata.get("hasPast") else {}
    )
    for position, state in snapshot.node_states.items():
        step = workfile.step_at(position)
        is_part = isinstance(step, AgentStep) and last_name(position).isdigit()
        possible = (
            state.status in ("running", "held") if state.possible_effect is None else state.possible_effect
        )
        if possible and (is_part or isinstance(step, Effect | CallStep)) and step.id not in undoing:
            action = "call" if isinstance(step, CallStep) else ""
            entries[position] = Work(1, snapshot.execution_id, action, "possible")
    return entries
