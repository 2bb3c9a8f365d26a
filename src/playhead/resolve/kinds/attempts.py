"""`action` and `call`, and the keys that they share with `run`."""

import re

from playhead.connectors.builtin.network import code_of
from playhead.connectors.secrets import as_written
from playhead.definition.resolution import ActionSpec
from playhead.definition.workflow import (
    DEFAULT_MAX_DELAY,
    DEFAULT_QUEUE,
    ActionStep,
    CallStep,
    Constant,
    Effect,
    Retry,
    Value,
)
from playhead.documents.nodes import Mapping, Node, Scalar
from playhead.resolve import grammar
from playhead.resolve.arguments import Arguments, Signature
from playhead.resolve.connectors import DETACHING, Connectors
from playhead.resolve.draft import Draft, ReadStep
from playhead.resolve.findings import listed
from playhead.resolve.kinds.confirm import own_confirm, read_confirm, read_idempotent
from playhead.resolve.kinds.tables import table_shape
from playhead.resolve.scope import ERROR
from playhead.resolve.shapes import ANY, TEXT, from_schema
from playhead.values.suggest import did_you_mean
from playhead.values.times import format_duration

_POLICY_ATTEMPTS = 3
_CODES = (
    *(
        "invalid_input",
        "invalid_output",
        "unauthorized",
        "not_found",
        "conflict",
        "too_large",
        "rate_limited",
    ),
    *("unavailable", "exit_status", "error", "timeout", "connection_lost", "interrupted", "cancelled"),
    *("fault", "limit", "no_branch"),  # of a callee
)
_STATUS = re.compile(r"[0-9]+|[1-5]xx", re.IGNORECASE)
_UNKNOWN = Signature("argument", None)


def read_action(draft: Draft) -> ReadStep:
    node, context = draft.fields["action"], draft.context
    reference = draft.findings.literal(node, "an action")
    spec = None if reference is None else context.connectors.action(reference, node)
    reference = reference or ""
    if spec and reference not in context.signatures:
        context.signatures[reference] = Signature("argument", spec.input), from_schema(spec.output)
    signature, output = context.signatures.get(reference, (_UNKNOWN, ANY))
    given = draft.fields.get("with")
    if (
        spec
        and isinstance(given, Mapping)
        and given.entries.keys() & {"accept", "accept_", "parse", "parse_"}
    ):
        output = from_schema(spec.result_schema)  # an OpenAPI document's schema is that of a 2xx, as JSON

    arguments = Arguments(reference, signature, draft.reading())
    values = arguments.read(given, node, secrets=context.connectors.takes_secrets(reference))
    step = action_step(draft.id, reference, spec, values, context.connectors)
    context.connectors.check_origin(step, node)
    read_effect(draft, step, idempotent=step.idempotent)
    if output is ANY and step.action == "read" and context.connectors.is_builtin(step.connector, "file"):
        output = table_shape(as_written(step.arguments))
    return ReadStep(step, output)


def action_step(
    id: str, reference: str, spec: ActionSpec | None, arguments: Value, connectors: Connectors | None = None
) -> ActionStep:
    """A step with the action's own defaults."""
    connector, _, action = reference.partition(".")
    step = ActionStep(
        arguments, idempotent=bool(spec and spec.idempotent), id=id, connector=connector, action=action
    )
    if spec and spec.timeout is not None:
        step.timeout = Constant(spec.timeout)
    config = connectors.configs.get(connector) if connectors else None
    step.confirm = own_confirm(spec, config.node if config else None)
    return step


def read_call(draft: Draft) -> ReadStep:
    node = draft.fields["call"]
    path = draft.findings.literal(node, "a callee's path")
    callee = None if path is None else draft.context.find_callee(path, node)
    if callee:
        draft.context.calls[draft.id] = callee.key
    arguments = Arguments(path or "", callee.signature if callee else _UNKNOWN, draft.reading())
    input = arguments.read(draft.fields.get("with"), node, secrets=False)
    if draft.flag("detach"):
        step = action_step(draft.id, f"{DETACHING}.detach", draft.context.connectors.detaching(), input)
        step.retry = _retry(draft)
        return ReadStep(step, TEXT)
    return ReadStep(CallStep(input, _retry(draft), id=draft.id), callee.output if callee else ANY)


def read_effect(draft: Draft, step: Effect, *, idempotent: bool) -> None:
    step.retry = _retry(draft)
    read_idempotent(draft, step, idempotent)
    read_confirm(draft, step)
    if node := draft.fields.get("queue"):
        queue = draft.findings.name(node, "a queue's name", grammar.NAME)
        step.queue = None if queue == DEFAULT_QUEUE else queue
    step.on_ambiguous = draft.findings.choice(
        draft.fields.get("on_ambiguous"), "on_ambiguous", grammar.AMBIGUITY_POLICIES
    )


def _retry(draft: Draft) -> Retry | None:
    node, findings = draft.fields.get("retry"), draft.findings
    if node is None:
        return None
    fields = findings.fields_or("attempts", node, "retry", grammar.RETRY)
    retry = Retry(
        attempts=_POLICY_ATTEMPTS,
        delay=draft.duration(fields.get("delay")),
        max_delay=draft.duration(fields.get("max_delay")),
        on=_codes(fields["on"], draft) if "on" in fields else None,
    )
    retry.when = draft.condition(fields, "when", draft.scope.naming({"error": ERROR}))
    for key, types, least, most, expected in (
        ("attempts", (int,), 1, 2**63 - 1, "a whole number from 1"),
        ("backoff", (int, float), 0, 2**63 - 1, "a number from 0"),
        ("jitter", (int, float), 0, 1, "a number from 0 to 1"),
    ):
        if key in fields:
            number = findings.value(fields[key])
            if type(number) in types and least <= number <= most:
                setattr(retry, key, number)
            else:
                findings.wrong(fields[key], f"a retry's {key}", expected)
    match retry.delay, retry.max_delay or DEFAULT_MAX_DELAY:
        case Constant(value=int() | float() as delay), Constant(value=int() | float() as cap) if delay > cap:
            message = f"no pause will be this long, as max_delay is {format_duration(cap)}."
            findings.warn(fields["delay"], message, 'Give a "max_delay" that is at least the delay.')
    return retry


def _codes(node: Node, draft: Draft) -> list[str]:
    codes, findings = [], draft.findings
    for item in listed(node):
        code = findings.literal(item, "an error code") or ""
        codes.append(code)
        if isinstance(item, Scalar) and _STATUS.fullmatch(code):
            _refuse_status(item, draft)
        # Connectors and callees have codes of their own, so only a near miss is worth a word.
        elif code not in _CODES and (suggestion := did_you_mean(code, _CODES)):
            findings.warn(item, f'"{code}" is not one of Playhead\'s own error codes.', suggestion)
    return codes


def _refuse_status(item: Scalar, draft: Draft) -> None:
    """An HTTP status or an exit status never matches, unless a connector or a callee makes it its code."""
    status, action = item.text, draft.fields.get("action")
    is_builtin = isinstance(action, Scalar) and draft.context.connectors.is_builtin(
        action.text.partition(".")[0]
    )
    if "run" in draft.fields:
        advice = "Write exit_status, which covers every status but 0."
    elif is_builtin or not item.is_text:
        # A class, such as 4xx, gets the code of its first status.
        advice = f"Write {code_of(int(status[:4].lower().replace('x', '0')))}."
        advice += "" if is_builtin else " If it is a code of your own, put it in quotes."
    else:
        return
    draft.findings.error(item, f"{status} is not an error code, so it would never be retried.", advice)
