"""Sessions with MCP servers, and what the answer to a call means."""

import asyncio
import logging

import mcp_types as types
from mcp import Client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from pydantic import ValidationError

from playhead.connectors.api import ActionError, AmbiguousOutcome, PossibleEffect, Unsuccessful
from playhead.connectors.builtin.mcp.http import HttpLink
from playhead.connectors.builtin.mcp.messages import UNREADABLE
from playhead.connectors.builtin.mcp.stdio import StdioLink
from playhead.connectors.invocation import Invocation
from playhead.connectors.modules import exception_text
from playhead.values.json import Json, encode, preview
from playhead.values.release import VERSION

OPENING_SECONDS = 60  # a package runner may first have to fetch the server
IDLE_SESSIONS = 16

# The errors with which a server turns a request away. After any other, a tool may have run.
_REFUSALS = {
    types.INVALID_PARAMS: "invalid_input",
    types.METHOD_NOT_FOUND: "not_found",
    types.INVALID_REQUEST: "error",
}
_QUOTED_CHARACTERS = 200
_NO_ANSWER = (types.CONNECTION_CLOSED, types.REQUEST_TIMEOUT)

# Left without a handler, the SDK prints what it cannot parse, unmasked.
for _logger in ("mcp", "client"):
    logging.getLogger(_logger).addHandler(logging.NullHandler())


class Session:
    """The SDK wants a client opened and closed in one task, so each has a task that does only that."""

    def __init__(self, config: Json, folder: str) -> None:
        self.tools: dict[str, types.Tool] = {}
        self.calls = 0  # that are under way
        self._link = StdioLink(config, folder) if "command" in config else HttpLink(config)
        self._client: Client | None = None
        self._failure = "the session was closed"
        self._code = "unavailable"
        self._expired = False
        self._settled, self._closing = asyncio.Event(), asyncio.Event()
        self._task = asyncio.create_task(self._hold())

    @property
    def ended(self) -> bool:
        return self._task.done() or self._link.ended or self._expired

    async def opened(self) -> Client:
        await self._settled.wait()
        if self._client is None:
            raise ActionError(self._code, self._failure)
        return self._client

    async def call(self, tool: str, arguments: dict[str, Json], context: Invocation) -> Json:
        """Also raises SessionNotFoundError, with which a server refuses a call unseen."""
        client = await self.opened()
        context.sent = True
        try:
            # The client's own `call_tool` would send the call again after some answers.
            result = await client.session.call_tool(tool, arguments, allow_input_required=True)
        except SessionNotFoundError:
            context.sent, self._expired = False, True
            raise
        except MCPError as error:
            raise self._outcome(error, tool) from error
        except ValidationError as error:
            message = f"the result of {tool} does not fit the server's version of the protocol"
            raise ActionError(
                "invalid_output", message, details={"body": error.errors()[0]["input"]}
            ) from error
        if not isinstance(result, types.CallToolResult):
            raise ActionError("error", f"{tool} asks for further input, which a step cannot give")
        if result.is_error and tool not in self.tools:
            raise ActionError("not_found", f'the server no longer has the tool "{tool}"')
        return _value(tool, result, typed=tool in self.tools and self.tools[tool].output_schema is not None)

    async def close(self) -> None:
        self._closing.set()
        if not self._settled.is_set():
            self._task.cancel()
        await asyncio.wait([self._task])

    async def _hold(self) -> None:
        streams, identity = self._link.streams(), types.Implementation(name="playhead", version=VERSION)
        try:
            async with (
                asyncio.timeout(OPENING_SECONDS) as opening,
                Client(streams, client_info=identity, cache=None, validate_tool_results=False) as client,
            ):
                await self._list_tools(client)
                opening.reschedule(None)
                self._client = client
                self._settled.set()
                await self._closing.wait()
        except TimeoutError:
            self._failure = f"the server did not list its tools within {OPENING_SECONDS} s"
        except Exception as error:
            cause: BaseException = error
            while isinstance(cause, BaseExceptionGroup):
                cause = cause.exceptions[0]
            if isinstance(cause, MCPError):
                cause = self._outcome(cause, "the request for its tools")
            self._failure = cause.message if isinstance(cause, Unsuccessful) else exception_text(cause)
            if isinstance(cause, ActionError) and cause.code != "invalid_output":  # that implies an effect
                self._code = cause.code
        finally:
            self._client = None
            self._settled.set()

    async def _list_tools(self, client: Client) -> None:
        """The SDK learns here which arguments it must repeat as HTTP headers."""
        cursors: list[str | None] = [None]
        while True:
            page = await client.list_tools(cursor=cursors[-1])
            self.tools |= {tool.name: tool for tool in page.tools}
            if page.next_cursor in cursors:  # only none at all is the end: empty text is a cursor too
                return
            cursors.append(page.next_cursor)

    def _outcome(self, error: MCPError, subject: str) -> Unsuccessful:
        if isinstance(error, ConnectionClosedError) or error.code in _NO_ANSWER:
            outcome = self._link.outcome(error)
            if isinstance(outcome, AmbiguousOutcome):
                outcome.message = f"{subject} got no answer: {outcome.message}"
            return outcome
        if error.code == UNREADABLE:
            message = f"the reply to {subject} cannot be read: {preview(error.data, _QUOTED_CHARACTERS)}"
            return ActionError("invalid_output", message, details={"body": error.data})
        details = {"code": error.code, "data": error.data}
        if error.code in _REFUSALS:
            message = f"the server refused {subject}: {error.message}"
            return ActionError(_REFUSALS[error.code], message, details=details)
        return PossibleEffect("error", f"the server failed at {subject}: {error.message}", details=details)


class Sessions:
    """One session for each server, shared by all attempts, and begun again once it has ended."""

    def __init__(self) -> None:
        self._open: dict[tuple[bytes, str], Session] = {}  # the one used last comes last
        self._closing: set[asyncio.Task[None]] = set()

    async def call(self, tool: str, arguments: dict[str, Json], context: Invocation) -> Json:
        for _ in range(2):  # a server that restarted has forgotten the session, and MCP asks for a new one
            session = self._session(context)
            session.calls += 1
            try:
                return await session.call(tool, arguments, context)
            except SessionNotFoundError:
                continue
            finally:
                session.calls -= 1
        raise ActionError("unavailable", "the server does not know the session that it has just begun")

    async def close(self) -> None:
        await asyncio.gather(*self._closing, *(session.close() for session in self._open.values()))

    def _session(self, context: Invocation) -> Session:
        tools = context.workfile.pins.connectors[context.connector].document  # an older server may lack some
        key = encode([context.config, tools]), context.folder
        if key in self._open and self._open[key].ended:
            self._retire(key)
        session = self._open.pop(key, None) or Session(context.config, context.folder)
        # Inputs can give each run a config of its own, and a worker must not gather servers without end.
        idle = [other for other in self._open if not self._open[other].calls]
        for other in idle[:-IDLE_SESSIONS]:
            self._retire(other)
        self._open[key] = session
        return session

    def _retire(self, key: tuple[bytes, str]) -> None:
        closing = asyncio.create_task(self._open.pop(key).close())
        self._closing.add(closing)
        closing.add_done_callback(self._closing.discard)


def _value(tool: str, result: types.CallToolResult, *, typed: bool) -> Json:
    texts = [block.text for block in result.content if isinstance(block, types.TextContent)]
    structured = result.structured_content
    if result.is_error:  # servers report any exception this way, even a timeout halfway through the work
        raise PossibleEffect("error", "\n".join(texts) or f"{tool} failed", details=structured)
    # Some servers always send the field, though all that they have to say is in the content.
    says_more = len(texts) < len(result.content) or "".join(texts).strip() not in ("", "{}")
    if structured is not None and (structured != {} or typed or not says_more):
        return structured
    if len(texts) == len(result.content):
        return "\n".join(texts)
    return [block.model_dump(mode="json", by_alias=True, exclude_none=True) for block in result.content]
