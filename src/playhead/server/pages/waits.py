"""What a notice says of a wait or a hold, and the fields with which it is answered."""

from typing import NamedTuple

from playhead.definition.pinned import Workfile
from playhead.definition.workflow import EmitStep, WaitStep
from playhead.history.effects import KEEPABLE
from playhead.history.events import Held, Injected, WaitStarted
from playhead.server.pages.fields import Field, json_field, schema_fields
from playhead.server.pages.typed import result_fields
from playhead.values.json import Json
from playhead.values.positions import is_within
from playhead.views.details import item_of
from playhead.views.moment import Moment, Part
from playhead.views.nodes import Node


class Wait(NamedTuple):
    run_id: str
    node: Node
    item: Part | None  # of the `for_each` around it
    call: Part | None  # an agent's tool call that is to be approved
    fields: list[Field]  # of a payload or a result
    old_result: Part | None  # that a fork's hold can keep
    fixed: Json  # the keys of a payload that its `match` decides, and that have no fields


def wait_at(top: Moment, moment: Moment, node: Node) -> Wait:
    """`moment` is `top`, or that of a descendant."""
    event, attempt = node.waits_for, node.last_attempt
    call, fields, old_result, fixed = None, list[Field](), None, None
    if isinstance(event, WaitStarted) and isinstance(node.step, WaitStep):
        match = event.match or {}
        if fields := schema_fields("payload", node.step.schema, match):
            fixed = match
        else:
            fields = [json_field("payload", match, None)]
    elif isinstance(event, WaitStarted):
        call = moment.part_of(event, "call")
    elif isinstance(event, Held):
        if isinstance(attempt, Injected) and attempt.code in KEEPABLE:
            old_result = moment.part_of(attempt, "result")
        fields = result_fields(result_schema(moment.tape.workfile, node), old_result and old_result.value)
    return Wait(moment.tape.run_id, node, _item(top, moment, node), call, fields, old_result, fixed)


def _item(top: Moment, moment: Moment, node: Node) -> Part | None:
    """In a child with no loop of its own, it is that of the nearest loop around a call."""
    for call, child in top.children.items():
        if is_within(moment.tape.run_id, child.tape.run_id):
            return _item(child, moment, node) or item_of(top, call)
    return item_of(moment, node.position)


def result_schema(workfile: Workfile, node: Node | None) -> Json:
    if node is None or node.action is None or isinstance(node.step, EmitStep):  # a fork can hold one too
        return True
    return workfile.output_schema(workfile.effect_at(node.position, node.action))
