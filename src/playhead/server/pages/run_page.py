"""A run's page, and what it loads on demand."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import msgspec
from litestar import MediaType, Response

from playhead.engine.history_browser import StoredTape
from playhead.history.shown import shown
from playhead.server.callers import AnyRequest
from playhead.server.downloads import export_response, file_response
from playhead.server.pages.addresses import run_url
from playhead.server.pages.incidents import incidents_page
from playhead.server.pages.logs import log_text
from playhead.server.pages.rendering import HEADERS, page, redirect, render
from playhead.server.pages.scene import Scene, source_lines
from playhead.server.pages.site import Page, Site, query_number, query_text
from playhead.values.errors import InvalidInput, UnknownRun
from playhead.values.json import Json, decode, encode


async def _run(site: Site, request: AnyRequest, run_id: str) -> Page:
    engine, at, chosen = site.engine, query_number(request, "at"), query_text(request, "step")
    if (iteration := query_number(request, "iteration")) is not None:
        chosen += f".{iteration}"
    context = site.context(request)

    def rendered(tape: StoredTape) -> str:
        now = None if site.export_of else site.tapes.now()
        return render("run.html", scene=Scene(tape, at, chosen, now), **context)

    if not run_id.isprintable():
        raise UnknownRun(f"There is no run {run_id!r}.")
    if (instant := query_number(request, "time")) is not None:  # from a relative's page, at a past moment
        seq, length = await site.tapes.read(run_id, lambda tape: (tape.seq_at(instant), tape.index.length))
        return redirect(run_url(run_id, at=seq if seq < length else None, step=chosen))
    context |= {
        "messages": await engine.messages(run_id),
        "forks": await engine.forks(run_id),
        "latest": engine.latest_of(run_id),
        "current": engine.current(run_id),
        "is_outdated": engine.is_outdated(run_id),
        "has_files": engine.has_files(run_id),
        "ahead": await engine.ahead_of(run_id),
        "in_line": engine.in_line(run_id),
        "refusal": await engine.refusal(run_id),
    }
    return page(await site.tapes.read(run_id, rendered))


async def _value(site: Site, request: AnyRequest, run_id: str) -> Page:
    """The event `at`, or the value at `path` in it."""
    seq, path = query_number(request, "at") or 0, query_text(request, "path")

    def text(tape: StoredTape) -> bytes:
        if not 0 < seq <= tape.index.length:
            raise UnknownRun(f"The run has events 1 to {tape.index.length:,}, and no event {seq}.")
        event = tape.event(seq)
        values = {field: tape.value(seq, field) for field in event.values}
        if "frames" in values:  # private, and the events that follow restate it
            values["frames"] = None
        value: Json = shown(run_id, seq, msgspec.structs.replace(event, **values))
        try:
            for key in decode(path or "[]"):
                value = value[key]
        except (LookupError, TypeError, msgspec.DecodeError):
            raise InvalidInput(f"Event {seq} has no value at {path}.") from None
        return value.encode() if isinstance(value, str) else msgspec.json.format(encode(value))

    return _plain(await site.tapes.read(run_id, text))


async def _logs(site: Site, request: AnyRequest, run_id: str) -> Page:
    position = query_text(request, "step")
    return _plain(await site.tapes.read(run_id, lambda tape: log_text(tape, position).encode()))


async def _source(site: Site, request: AnyRequest, run_id: str) -> Page:
    context = site.context(request)
    return page(
        await site.tapes.read(
            run_id, lambda t: render("source.html", tape=t, lines=source_lines(t), **context)
        )
    )


async def _export(site: Site, request: AnyRequest, run_id: str) -> Response[Any]:
    response = await export_response(site.engine, run_id, query_text(request, "files") == "true")
    response.headers.update(HEADERS)
    return response


async def _file(site: Site, request: AnyRequest, run_id: str) -> Response[Any]:
    hash, name = query_text(request, "hash"), request.query_params.get("name")
    return await file_response(site.engine, run_id, hash, name)


async def _files(site: Site, request: AnyRequest, run_id: str) -> Page:
    files = await site.engine.apart(lambda other: other.files(run_id))
    return site.show(request, "files.html", id=run_id, files=files)


def _plain(text: bytes) -> Page:
    return Response(text, media_type=MediaType.TEXT, headers=HEADERS)


LOOKS: dict[str, Callable[[Site, AnyRequest, str], Awaitable[Response[Any]]]] = {
    "": _run,
    "value": _value,
    "logs": _logs,
    "failures": partial(incidents_page, "failures"),
    "undo": partial(incidents_page, "undo"),
    "source": _source,
    "export": _export,
    "file": _file,
    "files": _files,
}
