"""An MCP server's tools as actions."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any

from playhead.connectors.api import Unsuccessful
from playhead.connectors.builtin.mcp.actions import EXTRA
from playhead.connectors.discovery import Catalogue
from playhead.connectors.foreign_schemas import ForeignSchemas, followed
from playhead.connectors.modules import LoadError
from playhead.connectors.needs import missing_extra
from playhead.connectors.secrets import Hidden
from playhead.definition.resolution import ActionSpec
from playhead.values.json import Json, encode

_CALL_SECONDS = 300


def catalogue(config: Json, folder: str, hidden: Hidden) -> Catalogue:
    """Asks the server. Raises LoadError."""
    if advice := missing_extra(*EXTRA):
        raise LoadError(advice)
    try:
        listed = _on_own_loop(_list_tools(config, folder))
    except Unsuccessful as error:
        raise LoadError(hidden.in_messages.message(error.message)) from None
    # By name, so that the order in which a server lists them does not change the resolution.
    tools = {tool["name"]: tool for tool in sorted(hidden.in_results.value(listed), key=lambda t: t["name"])}
    return Catalogue(encode(list(tools.values())), tools, lambda name: _spec(tools[name]))


def _on_own_loop(work: Coroutine[Any, Any, Json]) -> Json:
    """This thread may have a loop running. An executor's thread would be waited for even after Ctrl-C."""
    outcome: Future[Json] = Future()

    def run() -> None:
        try:
            outcome.set_result(asyncio.run(work))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="playhead-mcp", daemon=True).start()
    return outcome.result()


async def _list_tools(config: Json, folder: str) -> list[Json]:
    from playhead.connectors.builtin.mcp.sessions import Session

    session = Session(config, folder)
    try:
        await session.opened()
    finally:
        await session.close()
    return [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in session.tools.values()]


def _spec(tool: Json) -> ActionSpec:
    hints = tool.get("annotations", {})
    return ActionSpec(
        _standalone(tool["inputSchema"]),
        _standalone(tool.get("outputSchema", {})),
        idempotent=bool(hints.get("readOnlyHint") or hints.get("idempotentHint")),
        timeout=_CALL_SECONDS,
        description=tool.get("description", "").strip(),
        binding={"tool": tool["name"]},
    )


def _standalone(schema: Json) -> Json:
    return ForeignSchemas(schema, "readOnly").standalone(lambda convert: convert(followed(schema, schema)))
