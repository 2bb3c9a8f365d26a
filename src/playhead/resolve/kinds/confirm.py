"""`confirm`, and an `idempotent` that is a duration."""

import math

from playhead.definition.resolution import ActionSpec
from playhead.definition.workflow import (
    AgentStep,
    AnyStep,
    CallStep,
    Confirm,
    Constant,
    Effect,
    EmitStep,
    walk,
)
from playhead.documents.nodes import Mapping, Node, Scalar
from playhead.resolve import grammar
from playhead.resolve.draft import Draft
from playhead.resolve.scope import ERROR
from playhead.resolve.shapes import ANY, INTEGER, TEXT, mapping_of

_ATTEMPT = mapping_of({"key": TEXT, "number": INTEGER, "arguments": ANY, "started_at": TEXT, "error": ERROR})


def own_confirm(spec: ActionSpec | None, config: Node | None = None) -> Confirm | None:
    """That of the action itself, given its connector's config."""
    if spec is None or spec.confirms_after is None:
        return None
    switch = config and config.child(spec.confirms_with or "")
    is_on = spec.confirms_with is None or (isinstance(switch, Scalar) and switch.text.lower() == "true")
    return Confirm(after=spec.confirms_after) if is_on else None


def read_idempotent(draft: Draft, step: Effect, default: bool) -> None:
    node = draft.fields.get("idempotent")
    if isinstance(node, Scalar) and node.text[:1].isdigit() and not node.text.isdigit():
        step.idempotent, step.keyed_for = False, _seconds(draft, node, "idempotent")
    else:
        step.idempotent = draft.flag("idempotent", default)


def read_confirm(draft: Draft, step: Effect) -> None:
    if (node := draft.fields.get("confirm")) is None:
        return
    findings, own = draft.findings, step.confirm
    is_tuning = own is not None and isinstance(node, Mapping) and node.entries.keys() <= {"after", "attempts"}
    fields = findings.fields(node, "confirm", grammar.CONFIRM, () if is_tuning else ("steps", "done"))
    confirm = step.confirm = Confirm(after=own.after) if own and is_tuning else Confirm()
    if "after" in fields:
        confirm.after = _seconds(draft, fields["after"], "after")
    if "attempts" in fields:
        confirm.attempts = findings.count(fields["attempts"], "a confirm's attempts", below=math.inf)
    if not fields.keys() >= {"steps", "done"}:
        return
    scope = draft.scope.naming({"attempt": _ATTEMPT})
    block = draft.read_block(fields["steps"], "steps", scope, draft.loop)
    confirm.steps, scope = block.steps, scope.seeing(block.records)
    confirm.done = draft.condition(fields, "done", scope)
    if "output" in fields:
        confirm.output = draft.reading(scope).whole(fields["output"])
    for nested in walk(block.steps):
        if (objection := _objection(nested)) and (placed := draft.context.checks.reads.steps.get(nested.id)):
            findings.error(
                placed.node,
                f'"{nested.id}" is in "confirm", which may be asked again and again, {objection[0]}.',
                objection[1],
            )


def _objection(step: AnyStep) -> tuple[str, str] | None:
    if isinstance(step, Effect) and not step.idempotent:
        return "and is not idempotent", 'If it only reads, give it "idempotent: true".'
    if isinstance(step, CallStep | AgentStep | EmitStep):
        return f"and {step.kind} is not idempotent", "Look the attempt up with actions or programs."
    if step.undo or step.commit:
        return "and has nothing to undo or commit", 'Remove "undo" and "commit".'
    return None


def _seconds(draft: Draft, node: Node, what: str) -> float:
    if isinstance(duration := draft.duration(node), Constant) and isinstance(duration.value, int | float):
        return float(duration.value)
    if not isinstance(duration, Constant):
        draft.findings.wrong(node, what, "a duration with no expression, such as 30s")
    return 0.0
