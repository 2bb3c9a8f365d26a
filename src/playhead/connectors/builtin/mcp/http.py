"""An MCP server behind streamable HTTP. A status means what it does for the `http` connector."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import httpx2
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError

from playhead.connectors.api import ActionError, AmbiguousOutcome, Unsuccessful
from playhead.connectors.builtin.http.request import Request, header_lines, parse_url
from playhead.connectors.builtin.http.response import Answer, Reading
from playhead.connectors.builtin.mcp.messages import CALL, Reply, checked, read_message, unreadable, written
from playhead.connectors.builtin.network import KEEP_ALIVE_SECONDS, LOOPBACK
from playhead.connectors.modules import exception_text
from playhead.values import limits
from playhead.values.json import Json, decode

_CONNECT_SECONDS = 30
_REFUSALS = (401, 403, 408, 429, 502, 503, 504)
_SEE_ELSEWHERE = (301, 302, 303)  # the tool may have run, and the SDK would take these for a refusal
_EVENTS = "text/event-stream"
_NOT_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)


class _Status(httpx2.RequestError):
    """Carries an answer past the SDK, which would report every status as the same internal error."""

    def __init__(self, outcome: Unsuccessful) -> None:
        super().__init__(outcome.message)
        self.outcome = outcome


class _Client(httpx2.AsyncClient):
    """Gives the SDK each message as it has been read here."""

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        response = await super().send(request, **options)
        if not response.is_success or response.status_code == 202:
            return response
        is_stream = response.headers.get("content-type", "").lower().startswith(_EVENTS)
        if not is_stream and "id" not in _sent(request):
            return response
        headers = httpx2.Headers(response.headers)
        headers.pop("content-encoding", None)
        headers["content-type"] = _EVENTS if is_stream else "application/json"
        body = _Body(response, is_stream)
        return httpx2.Response(response.status_code, headers=headers, stream=body, request=request)


class _Body(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response, is_stream: bool) -> None:
        self._response = response
        self._is_stream = is_stream
        self._asked = _sent(response.request)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        if not self._is_stream:
            yield self._reread(await self._response.aread())
            return
        async for event in httpx2.EventSource(self._response, max_event_size=limits.VALUE_BYTES):
            data = self._reread(event.data.encode()) if event.data and event.event == "message" else b""
            retry = "" if event.retry is None else f"retry: {event.retry}\n"
            yield f"id: {event.id}\n{retry}data: ".encode() + data + b"\n\n"

    async def aclose(self) -> None:
        await self._response.aclose()

    def _reread(self, data: bytes) -> bytes:
        id = self._asked.get("id")
        with suppress(ValueError):
            message = read_message(data)
            if isinstance(message, Reply):
                message.id = message.id if id is None else id  # it can answer no other request
                return written(checked(message, self._asked.get("method"), data))
            if self._is_stream:
                return written(message)
        return written(unreadable(id, data))


class HttpLink:
    ended = False  # a connection that breaks takes only its own call with it

    def __init__(self, config: Json) -> None:
        self._request = Request("POST", parse_url(config["url"].strip()), {}, None)
        self._headers = header_lines(config.get("headers", {}))

    def outcome(self, error: MCPError) -> Unsuccessful:
        cause = error.__cause__
        if isinstance(cause, _Status):
            return cause.outcome
        if isinstance(cause, _NOT_SENT):
            return ActionError("unavailable", f"{self._request} could not connect: {cause}")
        return AmbiguousOutcome("connection_lost", exception_text(cause) if cause else error.message)

    @asynccontextmanager
    async def streams(self) -> AsyncIterator[Any]:
        async with (
            _Client(
                headers=self._headers,
                timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),  # the attempt has its own
                limits=httpx2.Limits(keepalive_expiry=KEEP_ALIVE_SECONDS),
                trust_env=self._request.url.host not in LOOPBACK,
                event_hooks={"response": [self._check_status]},
            ) as client,
            streamable_http_client(
                str(self._request.url),
                http_client=client,
                max_sse_event_size=None,  # `_Body` has the limit
                keep_open_on_network_error=True,
            ) as streams,
        ):
            yield streams

    async def _check_status(self, response: httpx2.Response) -> None:
        if response.request.method != "POST":
            return
        # The SDK needs other statuses to find the protocol's version, and 404 to know that a session is over.
        is_call = _sent(response.request).get("method") == CALL
        if response.status_code in _REFUSALS or (
            is_call
            and (response.is_error or response.status_code in _SEE_ELSEWHERE)
            and response.status_code != 404
        ):
            await response.aread()
            media_type = response.headers.get("content-type", "").partition(";")[0]
            status, headers, charset = response.status_code, dict(response.headers), response.charset_encoding
            answer = Answer(self._request, Reading(), status, headers, media_type, charset, response.content)
            raise _Status(answer.failure())
        if response.status_code == 202 and is_call:
            raise _Status(AmbiguousOutcome("connection_lost", "the server accepted it, and sent no result"))


def _sent(request: httpx2.Request) -> Json:
    return decode(request.content) if request.method == "POST" else {}
