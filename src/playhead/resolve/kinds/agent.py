"""`agent`: its model, its prompt and its answer."""

from playhead.definition.workflow import ActionStep, AgentStep, Constant, Retry, Value
from playhead.documents.nodes import Node, Scalar
from playhead.resolve.draft import Draft, ReadStep
from playhead.resolve.findings import Findings
from playhead.resolve.kinds.attempts import action_step
from playhead.resolve.kinds.tools import read_tools
from playhead.resolve.schemas import read_schema
from playhead.resolve.shapes import TEXT, from_schema
from playhead.resolve.yaml_mistakes import OPENER
from playhead.values.suggest import did_you_mean

_DECLARE_IT = 'Declare one under "connectors": {use: model, config: {name: PROVIDER:MODEL}}.'
_MOST_TOOLS = 128


def read_agent(draft: Draft) -> ReadStep:
    step = AgentStep(
        _turn(draft),
        _text(draft, "prompt") or Constant(""),
        instructions=_text(draft, "instructions"),
        tools=read_tools(draft),
        max=draft.count("max", 1),
        id=draft.id,
    )
    _check_count(step, draft)
    if "schema" not in draft.fields:
        return ReadStep(step, TEXT)
    schema = read_schema(draft.fields["schema"], "the answer's schema", draft.findings)
    if schema is False:
        draft.findings.error(draft.fields["schema"], "no answer could fit this schema.")
    step.schema = schema if isinstance(schema, dict) else {}
    return ReadStep(step, from_schema(step.schema))


def _turn(draft: Draft) -> ActionStep:
    node, connectors = draft.fields["agent"], draft.context.connectors
    alias = draft.findings.literal(node, "an agent's connector")
    reference, spec = f"{alias}.turn", None
    if alias in (models := connectors.models()):
        spec = connectors.action(reference, node)
        if alias not in connectors.configs:
            message = f'the connector {alias} needs a "config" that names the model.'
            draft.findings.error(node, message, "Give it config: {name: PROVIDER:MODEL}.")
        else:
            _check_name(connectors.configs[alias].node, draft.findings)
    elif alias is not None and not connectors.failed(alias):
        advice = did_you_mean(alias, models) or _DECLARE_IT
        draft.findings.error(node, f'"{alias}" is not a model connector.', advice)
    turn = action_step(f"{draft.id}:", reference, spec, Constant({}))
    turn.idempotent = True
    if spec and alias in connectors.configs:
        turn.timeout = _timeout(connectors.configs[alias].node, turn.timeout, draft.findings)
    # The waits add up to about two minutes, which outlasts a limit that is counted by the minute.
    turn.retry = Retry(
        attempts=8,
        delay=Constant(1.0),
        max_delay=Constant(60.0),
        on=["rate_limited", "unavailable", "connection_lost", "timeout"],
    )
    return turn


def _timeout(config: Node, usual: Value | None, findings: Findings) -> Value | None:
    """None if an expression may give it. The connector, which sees the value, then keeps the deadline."""
    node = config.at(("settings", "timeout"))
    if not isinstance(node, Scalar):
        return usual
    seconds = findings.value(node)
    return Constant(float(seconds)) if type(seconds) in (int, float) else None


def _check_count(step: AgentStep, draft: Draft) -> None:
    config = draft.context.connectors.configs.get(step.turn.connector)
    name = config and config.node.child("name")
    if isinstance(name, Scalar) and name.text.startswith("anthropic:"):
        return
    answers = "schema" in draft.fields
    if (offered := len(step.tools) + answers) > _MOST_TOOLS:
        counting = ", counting the one for its answer" if answers else ""
        message = f"this agent has {offered} tools{counting}, and the provider takes at most {_MOST_TOOLS}."
        draft.findings.error(draft.fields["tools"], message, "List only the actions that it needs.")


def _check_name(config: Node, findings: Findings) -> None:
    name = config.child("name")
    if isinstance(name, Scalar) and name.is_text and ":" not in name.text and OPENER not in name.text:
        advice = f"Write openai-chat:{name.text} or anthropic:{name.text}, for example."
        findings.error(name, "a model's name starts with its provider.", advice)


def _text(draft: Draft, key: str) -> Value | None:
    return draft.reading().text(draft.fields[key], key) if key in draft.fields else None
