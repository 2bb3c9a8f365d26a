"""A run's history: in pages, or as server-sent events."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated, Any, NamedTuple

from litestar import Response, get
from litestar.params import HeaderParameter, QueryParameter
from litestar.response import Stream

from playhead.engine.backend import Backend
from playhead.server.admission import READ, is_still_admitted
from playhead.server.api.description import taking
from playhead.server.api.parameters import RunId, TheEngine
from playhead.server.api.runs import Limit, next_page
from playhead.server.callers import AnyRequest
from playhead.values import limits
from playhead.values.errors import PlayheadError
from playhead.values.json import encode

_STREAM = "text/event-stream"
_LAST_SEQ = 2**53
_PAGE_BYTES = limits.MIB
_STREAMED_AT_ONCE = 1000
_POLL_SECONDS = 0.1
_QUIET_SECONDS = 15  # after which a comment keeps proxies from closing the connection

_EVENTS = {"application/json": {"schema": {"type": "array", "items": {"type": "object"}}}, _STREAM: {}}


class _Page(NamedTuple):
    events: list[bytes]
    more: bool
    ends_the_run: bool


@get(
    "/runs/{id:str}/history",
    opt=READ,
    operation_class=taking(
        _200={"content": _EVENTS}, _204={"description": "The stream has nothing more to give.", "content": {}}
    ),
)
async def get_history(
    engine: TheEngine,
    request: AnyRequest,
    id: RunId,
    after: Annotated[int, QueryParameter(ge=0, le=_LAST_SEQ, description="Begin after this `seq`.")] = 0,
    limit: Limit = 1000,
    last_event_id: Annotated[str, HeaderParameter(name="Last-Event-ID", pattern="^[0-9]{0,15}$")] = "",
) -> Response[Any]:
    """A page of events, with a `Link` header to the next. `Accept: text/event-stream` follows the run."""
    if _STREAM in request.headers.get("accept", ""):
        return await _streamed(engine, request, id, int(last_event_id or after))
    page = await _page(engine, id, after, limit)
    headers = next_page(request, "after", after + len(page.events)) if page.more else {}
    return Response(b"[%b]" % b",".join(page.events), media_type="application/json", headers=headers)


async def _page(engine: Backend, run_id: str, after: int, limit: int) -> _Page:
    events: list[bytes] = []
    size, ended = 0, False
    async for event in engine.history(run_id, after=after):
        if len(events) == limit or size > _PAGE_BYTES:
            return _Page(events, True, False)
        events.append(encode(event))
        size, ended = size + len(events[-1]), event["type"] == "run_ended"
    return _Page(events, False, ended)


async def _is_over(engine: Backend, run_id: str, after: int) -> bool:
    return bool((await engine.get(run_id)).ended_at) and not (await _page(engine, run_id, after, 1)).events


async def _streamed(engine: Backend, request: AnyRequest, run_id: str, after: int) -> Response[Any]:
    if await _is_over(engine, run_id, after):
        return Response(b"", status_code=204)  # which tells a browser not to connect again
    headers = {"cache-control": "no-store", "x-accel-buffering": "no"}
    return Stream(_messages(engine, request, run_id, after), media_type=_STREAM, headers=headers)


async def _messages(engine: Backend, request: AnyRequest, run_id: str, after: int) -> AsyncIterator[bytes]:
    """If it stops early, the client connects again, and is told why or goes on from its last event."""
    last_sent, seen = time.monotonic(), None
    with suppress(PlayheadError):
        while not engine.is_draining and is_still_admitted(request):
            seen = engine.still_there(run_id, seen)
            events, more, ends_the_run = await _page(engine, run_id, after, _STREAMED_AT_ONCE)
            if events or time.monotonic() > last_sent + _QUIET_SECONDS:
                numbered = enumerate(events, after + 1)
                yield b"".join(b"id: %d\ndata: %b\n\n" % pair for pair in numbered) or b":\n\n"
                after, last_sent = after + len(events), time.monotonic()
                if ends_the_run or (not events and await _is_over(engine, run_id, after)):
                    return
            await asyncio.sleep(0 if more else _POLL_SECONDS)


ROUTES = [get_history]
