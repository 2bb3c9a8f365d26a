"""The `model` connector's contract. Describing it imports no model library: `client` does the work."""

from functools import partial
from importlib import import_module
from typing import Annotated, Any

from msgspec import Meta

from playhead.connectors.api import action
from playhead.connectors.builtin.model.contract import TURN_SECONDS, Tool, Turn
from playhead.connectors.builtin.model.contract import Config as Config
from playhead.connectors.invocation import Invocation
from playhead.connectors.needs import Needs
from playhead.connectors.threads import on_thread
from playhead.values.json import Json

CONTRACT_VERSION = "1"


def needs(arguments: Json, config: Json) -> Needs:
    return Needs(extra=("agent", "pydantic_ai"))


@action(idempotent=True, timeout=TURN_SECONDS)
async def turn(
    context: Invocation,
    messages: Annotated[list[dict[str, Any]], Meta(description="The whole conversation so far.")],
    instructions: str | None = None,
    tools: list[Tool] | None = None,
    schema: Annotated[dict[str, Any] | None, Meta(description="What the answer must fit.")] = None,
) -> Turn:
    """Ask the model once. An `agent` step makes these calls."""
    context.sent = False
    # The first import takes seconds, for which other runs must not stand still.
    await on_thread(partial(import_module, "playhead.connectors.builtin.model.client"))
    from playhead.connectors.builtin.model.client import Models

    return await context.shared.get(Models).turn(context, messages, instructions, tools or [], schema)
