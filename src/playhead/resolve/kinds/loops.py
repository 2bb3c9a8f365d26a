"""`for_each`, `repeat` and `states`."""

from collections.abc import Collection

from playhead.definition.workflow import Constant, ForEachStep, RepeatStep, State, StatesStep, Transition
from playhead.documents.nodes import Node, Scalar
from playhead.expressions.analysis import analyse
from playhead.expressions.splitting import ExpressionError
from playhead.resolve import grammar
from playhead.resolve.draft import Draft, ReadStep
from playhead.resolve.findings import is_absent, nearest
from playhead.resolve.scope import RESERVED_NAMES, Scope
from playhead.resolve.shapes import NULL, OF_KIND, either, list_of


def read_for_each(draft: Draft) -> ReadStep:
    items, shape = draft.reading().expression(draft.fields["for_each"], "for_each", OF_KIND["array"])
    name = _item_name(draft)
    concurrency = draft.count("concurrency", 1)
    concurrent = isinstance(concurrency, Constant) and concurrency.value != 1
    scope = draft.scope.in_loop(concurrent=concurrent).naming({name: shape.item()})
    body = draft.body(draft.fields.get("steps"), scope)
    tolerate, collect = draft.count("tolerate", 0, "all"), draft.flag("collect", True)
    step = ForEachStep(items, body.steps, name, concurrency, tolerate, collect, id=draft.id)
    return ReadStep(step, list_of(body.output) if collect else NULL)


def _item_name(draft: Draft) -> str:
    node = draft.fields.get("as")
    name = draft.findings.name(node, "an item's name", grammar.IDENTIFIER)
    if node and name and name.isidentifier() and (name in RESERVED_NAMES or not _reads_as_a_name(name)):
        draft.findings.error(
            node, f'"{name}" already means something in expressions.', "Choose another name."
        )
        return "item"
    return name or "item"


def _reads_as_a_name(word: str) -> bool:
    try:
        return analyse(word).sole_read is not None
    except ExpressionError:
        return False


def read_repeat(draft: Draft) -> ReadStep:
    fields, scope = draft.fields, draft.scope.in_loop()
    body = draft.body(fields.get("steps"), scope)
    step = RepeatStep(
        draft.count("repeat", 0, "forever") or Constant(0),
        body.steps,
        every=draft.duration(fields.get("every")),
        collect=draft.flag("collect"),
        id=draft.id,
    )
    step.until = draft.condition(fields, "until", scope.seeing(body.records))
    return ReadStep(step, list_of(body.output) if step.collect else body.output)


def read_states(draft: Draft) -> ReadStep:
    findings, scope = draft.findings, draft.scope.in_loop()
    nodes = {
        name.text: node for name, node in findings.named(draft.fields["states"], "states", "state").items()
    }
    states, outputs = {}, []
    for name, node in nodes.items():
        fields = findings.fields(node, f'the state "{name}"', grammar.STATE)
        findings.note(fields.get("description"), "description")
        body = draft.body(fields.get("steps"), scope)
        transitions = _transitions(fields.get("next"), nodes, draft, scope.seeing(body.records))
        states[name] = State(body.steps, transitions, findings.note(fields.get("label"), "label"))
        outputs.append(body.output)
    start = _state(draft.fields["start"], nodes, draft) if "start" in draft.fields else next(iter(nodes), "")
    return ReadStep(StatesStep(states, start, draft.count("max", 1), id=draft.id), either(outputs))


def _transitions(
    node: Node | None, states: Collection[str], draft: Draft, scope: Scope
) -> list[Transition] | None:
    if node is None or is_absent(node):
        return None
    if isinstance(node, Scalar):
        return [Transition(_state(node, states, draft))]
    transitions = []
    for item in draft.findings.items(node, "next", "a state's name, or a list of {when, to}"):
        fields = draft.findings.fields(item, "an entry of next", grammar.TRANSITION, ["to"])
        when = draft.condition(fields, "when", scope)
        if "to" in fields:
            transitions.append(Transition(_state(fields["to"], states, draft), when))
    return transitions


def _state(node: Node, states: Collection[str], draft: Draft) -> str:
    name = draft.findings.literal(node, "a state's name")
    if name is not None and name not in states:
        draft.findings.error(node, f'unknown state "{name}".', nearest(name, states, "states"))
    return name or ""
