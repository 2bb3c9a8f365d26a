"""One request over the wire: sent at most once, and answered with a bounded body."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import suppress
from contextvars import ContextVar
from typing import Any
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

import aiohttp
from aiohttp.connector import Connection
from msgspec import Struct
from yarl import URL

from playhead.connectors.api import ActionError, AmbiguousOutcome
from playhead.connectors.builtin.http import downloads
from playhead.connectors.builtin.http.inflating import CODINGS, Body, Inflating
from playhead.connectors.builtin.http.request import Request
from playhead.connectors.builtin.http.response import ERROR_BODY_BYTES, Answer, Reading
from playhead.connectors.builtin.network import KEEP_ALIVE_SECONDS, LOOPBACK
from playhead.connectors.invocation import Invocation
from playhead.values import limits
from playhead.values.files import File
from playhead.values.release import VERSION

_HEADER_BYTES = 64 * limits.KIB


class _Dropped(Exception):
    """A lost connection, under a name that aiohttp does not answer by sending the request again."""


class _Sending(Struct):
    context: Invocation | None
    has_connected: bool = False


_sending: ContextVar[_Sending] = ContextVar("sending")


class _OneConnection(aiohttp.TCPConnector):
    """A request has left once it has a connection. aiohttp asks for a second one to send it again."""

    async def connect(self, *arguments: Any, **keywords: Any) -> Connection:
        if (sending := _sending.get()).has_connected:
            raise _Dropped("the server closed the connection")
        connection, sending.has_connected = await super().connect(*arguments, **keywords), True
        if sending.context:
            sending.context.sent = True
        return connection


class Transport:
    def __init__(self) -> None:
        self._proxies = getproxies_environment()
        self._session = aiohttp.ClientSession(
            connector=_OneConnection(limit=0, keepalive_timeout=KEEP_ALIVE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),  # the attempt has its own
            headers={"User-Agent": f"playhead/{VERSION}", "Accept-Encoding": "gzip"},
            auto_decompress=False,
            max_field_size=_HEADER_BYTES,
        )

    async def send(self, request: Request, reading: Reading, context: Invocation | None) -> Answer:
        """Marks `context` as sent when the first byte may leave. Without one, the request has no effect."""
        headers, content = request.headers, request.content
        data: bytes | AsyncIterator[bytes] | None = content.data if content else None
        if content and content.pieces:
            size = sum(piece.size if isinstance(piece, File) else len(piece) for piece in content.pieces)
            headers, data = {**headers, "Content-Length": str(size)}, _streamed(content.pieces)
        _sending.set(_Sending(context))
        try:
            async with self._session.request(
                request.method,
                request.url,
                headers=headers,
                data=data,
                # Skipping any header takes aiohttp's slow path, and it gives a bare GET no type anyway.
                skip_auto_headers=None if request.method == "GET" and not content else ["Content-Type"],
                allow_redirects=False,
                proxy=self._proxy_for(request.url),
            ) as response:
                coding = response.headers.get("Content-Encoding", "").lower()
                stream = Inflating(response, coding) if coding in CODINGS else response.content
                return await _answer(request, reading, response, stream, context)
        except (_Dropped, aiohttp.ClientError, OSError, ValueError) as error:
            if context and context.sent:
                raise AmbiguousOutcome(
                    "connection_lost", f"{request} got no answer: {_cause(error)}"
                ) from error
            # A certificate that cannot be verified is both an OSError and a ValueError.
            malformed = isinstance(error, ValueError) and not isinstance(error, OSError)
            code = "invalid_input" if malformed else "unavailable"
            raise ActionError(code, f"{request} could not connect: {_cause(error)}") from error

    async def close(self) -> None:
        await self._session.close()

    def _proxy_for(self, url: URL) -> str | None:
        # aiohttp's own `trust_env` would also send the passwords of ~/.netrc.
        proxy = self._proxies.get(url.scheme)
        if (
            not proxy
            or url.host in LOOPBACK
            or proxy_bypass_environment(f"{url.host}:{url.port}", self._proxies)
        ):
            return None
        return proxy if "://" in proxy else f"http://{proxy}"


async def _streamed(pieces: tuple[bytes | File, ...]) -> AsyncIterator[bytes]:
    for piece in pieces:
        if isinstance(piece, File):
            with piece.open() as source:
                while chunk := await asyncio.to_thread(source.read, limits.MIB):
                    yield chunk
        else:
            yield piece


async def _in_memory(request: Request, status: int, stream: Body) -> bytes:
    data = bytearray()
    while chunk := await stream.readany():
        data += chunk  # counted after decompression
        if len(data) > limits.VALUE_BYTES:
            message = f"{request} answered with more than the limit of {limits.VALUE_BYTES // limits.MIB} MiB"
            message += ". Give `parse: file` to keep it as a file."
            raise ActionError("too_large", message, details={"status": status, "body": None})
    return bytes(data)


async def _beginning(stream: Body) -> bytes:
    """Of the body of a refusal or a redirect. Their status says enough, if it cannot be read."""
    data = bytearray()
    with suppress(aiohttp.ClientPayloadError, ActionError):
        while len(data) <= ERROR_BODY_BYTES and (chunk := await stream.readany()):
            data += chunk
    return bytes(data)


async def _answer(
    request: Request,
    reading: Reading,
    response: aiohttp.ClientResponse,
    stream: Body,
    context: Invocation | None,
) -> Answer:
    media_type, wanted = response.content_type, reading.succeeds(response.status)
    if context and wanted and (kind := downloads.kind_of(media_type, reading)) != "text":
        body = await downloads.received(request, reading, response, stream, kind, context.files)
    else:
        body = await (_in_memory(request, response.status, stream) if wanted else _beginning(stream))
    headers: dict[str, str] = {}
    for raw_name, raw_value in response.raw_headers:
        name, value = raw_name.decode("utf-8", "replace").lower(), raw_value.decode("utf-8", "replace")
        if name in headers:  # a cookie may hold commas
            value = headers[name] + ("\n" if name == "set-cookie" else ", ") + value
        headers[name] = value
    data, file = (b"", body) if isinstance(body, File) else (body, None)
    return Answer(request, reading, response.status, headers, media_type, response.charset, data, file)


def _cause(error: Exception) -> str:
    if isinstance(error, aiohttp.ClientResponseError):
        return " ".join(error.message.split())
    if isinstance(error, aiohttp.ServerDisconnectedError):
        return "the server closed the connection"
    if isinstance(error, aiohttp.ClientConnectorError) and isinstance(error.__cause__, ConnectionError):
        return os.strerror(error.errno or 0)
    return str(error) or type(error).__name__
