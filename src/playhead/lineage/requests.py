"""What a step asks the world for, in the terms in which two runs can be compared."""

from functools import lru_cache

from playhead.definition.pinned import Workfile
from playhead.definition.reads import values_of
from playhead.definition.workflow import (
    ActionStep,
    AgentStep,
    AnyStep,
    Computed,
    Constant,
    Loop,
    RunStep,
    walk,
)
from playhead.lineage.ledger import Work
from playhead.values.differences import value_difference
from playhead.values.json import Json, as_text, fingerprint


def means_of(workfile: Workfile, step: AnyStep, computed_config: Json) -> str:
    """What decides an attempt's effect besides its arguments. A connector's version is not part of it."""
    if isinstance(step, RunStep):
        return fingerprint(
            [step.script, step.file and workfile.pins.scripts[step.file], step.lang, step.parse]
        )
    if not isinstance(step, ActionStep):
        return ""
    config = workfile.workflow.configs.get(step.connector)
    pin = workfile.pins.connectors[step.connector]
    return fingerprint(
        [pin.origin == "local" or pin.use, config.value if isinstance(config, Constant) else computed_config]
    )


def request_difference(action: str, means: str, arguments: Json, old: Work) -> str | None:
    if action != old.action:
        return f"its action is {action}, and was {old.action}"
    if means != old.means:
        return f"its {'script' if action == 'run' else 'connector or config'} is another"
    return value_difference("its event" if action == "emit" else "its arguments", arguments, old.arguments)


def with_tools_as_then(workfile: Workfile, turn: AnyStep, arguments: Json, old: Json) -> Json:
    """A turn's arguments, less what built-in tools have gained since. The old answer still fits them."""
    if "tools" not in arguments or not isinstance(old, dict) or workfile.pins.overlays:
        return arguments
    agent = next(s for s in workfile.steps.values() if isinstance(s, AgentStep) and s.turn is turn)
    shown_then = {tool["name"]: tool["parameters"] for tool in old.get("tools", ())}
    tools = []
    for tool, shown in zip(agent.tools, arguments["tools"], strict=True):
        pin, then, now = (
            workfile.pins.connectors[tool.step.connector],
            shown_then.get(tool.name),
            tool.parameters,
        )
        has_only_grown = (
            then
            and (pin.origin, pin.document) == ("builtin", None)
            and then["properties"].keys() <= now["properties"].keys()
            and then.get("required") == now.get("required")
        )
        tools.append(shown | {"parameters": then} if has_only_grown else shown)
    return arguments | {"tools": tools}


@lru_cache(4096)
def reads_the_moment(workfile: Workfile, step: AnyStep) -> bool:
    """Whether the step itself has an expression that reads `now` or `run`."""
    actions = step.parts() if isinstance(step, AgentStep) else [step] if isinstance(step, ActionStep) else []
    parts = [step, *actions, *(workfile.workflow.configs.get(action.connector) for action in actions)]
    return any("now" in value.names or "run" in value.names for part in parts for value in values_of(part))


@lru_cache(256)
def steps_that_are_read(workfile: Workfile) -> frozenset[str]:
    """By the expressions of other steps. A loop's iterations are, if anything may read `loop.previous`."""
    values = [value for step in workfile.steps.values() for value in values_of(step)]
    looks_back = any(map(_looks_back, values))
    loops = (step.id for step in workfile.steps.values() if looks_back and isinstance(step, Loop))
    return frozenset((*loops, *(id for value in values for id in value.steps)))


def may_stop(step: AnyStep) -> bool:
    """Whether a step in it has `stop_after`, which a failure before that passes by."""
    return any(inner.stop_after is not None for block in step.blocks() for inner in walk(block))


@lru_cache(256)
def is_chained(loop: AnyStep) -> bool:
    """Whether what one iteration comes to can decide about the next."""
    steps = (inner for block in loop.blocks() for inner in walk(block))
    return may_stop(loop) or any(_looks_back(value) for step in steps for value in values_of(step))


def _looks_back(value: Computed) -> bool:
    return "loop" in value.names and "previous" in as_text(value.source)
