"""Reads what is posted."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import msgspec
from litestar.exceptions import ClientException, InternalServerException
from litestar.exceptions.http_exceptions import RequestEntityTooLarge
from msgspec import Struct

from playhead.engine.backend import Backend
from playhead.engine.json_text import parsed
from playhead.server.admission import give_reason
from playhead.server.callers import AnyRequest
from playhead.values import limits
from playhead.values.errors import InvalidInput
from playhead.values.json import Json
from playhead.values.plain import FELT_BYTES

T = TypeVar("T")


class Options(Struct, forbid_unknown_fields=True):
    """A body that is an object."""


class Reasoned(Options, kw_only=True):
    reason: str | None = None


async def with_body(
    engine: Backend, request: AnyRequest, work: Callable[[Backend, bytes], Awaitable[T]]
) -> T:
    try:
        body = await request.body()
    except RequestEntityTooLarge:
        limit = (request.route_handler.resolve_request_max_body_size() or 0) // limits.MIB
        raise RequestEntityTooLarge(f"The body is over the limit of {limit} MiB (too_large).") from None
    except InternalServerException:
        raise ClientException("The connection closed before the body's end.") from None
    if len(body) > FELT_BYTES or "content-encoding" in request.headers:  # a small body may unpack to much
        return await engine.apart(lambda other: work(other, body))
    return await work(engine, body)


async def options_in(engine: Backend, request: AnyRequest, kind: type[T]) -> T:
    async def read(_: Backend, body: bytes) -> T:
        return options(body, kind)

    given = await with_body(engine, request, read)
    if isinstance(given, Reasoned):
        give_reason(request, given.reason)
    return given


def payload(body: bytes) -> Json:
    """Whatever the Content-Type says, as `curl -d` calls everything a form. No body is null."""
    try:
        return parsed(body, "The body") if body else None
    except InvalidInput as error:
        raise ClientException(str(error)) from None


def options(body: bytes, kind: type[T]) -> T:
    try:
        return msgspec.convert(payload(body) if body else {}, kind)
    except msgspec.ValidationError as error:
        raise InvalidInput(f"The body does not fit: {error}.") from None
