"""What every page's handler needs."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import tzinfo
from typing import Any

from litestar import Response
from litestar.exceptions import PermissionDeniedException

from playhead.engine.backend import Backend
from playhead.engine.history_browser import HistoryBrowser
from playhead.engine.overview import Overview
from playhead.engine.signatures import same
from playhead.server.admission import caller_of, give_reason
from playhead.server.callers import AnyRequest, Callers
from playhead.server.pages.rendering import page, render
from playhead.server.pages.submissions import Submissions
from playhead.server.pages.times import zone_named
from playhead.server.pages.typed import as_typed
from playhead.server.uploads import Received, is_multipart, received
from playhead.values.errors import InvalidInput
from playhead.values.ids import new_id

Page = Response[bytes]


class Site:
    def __init__(self, engine: Backend, callers: Callers, export_of: str | None = None) -> None:
        """With `export_of`, the store holds only that run's export, and nothing can be changed."""
        self.engine, self.export_of = engine, export_of
        self.tapes = HistoryBrowser(engine)
        self.overview = Overview(self.tapes)
        self.callers = callers
        self.submissions = Submissions(self.tapes.now)

    def context(self, request: AnyRequest) -> dict[str, Any]:
        now, caller = self.tapes.now(), caller_of(request)
        can_act = caller is not None and self.export_of is None
        return {
            "signed_in_as": caller and caller.name,
            "form_key": caller.form_key if caller else "",
            "may_steer": can_act and caller and caller.may("steer"),
            "may_deploy": can_act and caller and caller.may("main"),
            "once": new_id(now),
            "read_only": self.export_of is not None,
            "now": now,
            "zone": zone_of(request),
        }

    def show(self, request: AnyRequest, template: str, status: int = 200, **context: Any) -> Page:
        return page(render(template, **self.context(request), **context), status)

    async def form(self, request: AnyRequest) -> dict[str, str]:
        """The fields of a form that this site served."""
        return self._checked(request, await fields_sent(request))

    @asynccontextmanager
    async def form_with_files(
        self, request: AnyRequest
    ) -> AsyncIterator[tuple[dict[str, str], dict[str, list[Received]]]]:
        if not is_multipart(request):
            yield await self.form(request), {}
            return
        refuse_other_sites(request)  # before any of it is on disk
        async with received(request) as parts:
            yield self._checked(request, as_typed(parts.texts)), parts.files

    def _checked(self, request: AnyRequest, form: dict[str, str]) -> dict[str, str]:
        """A browser adds cookies to another site's request, but never a bearer header."""
        refuse_other_sites(request)
        caller = caller_of(request)
        if caller is None or (caller.form_key and not same(form.get("form_key", ""), caller.form_key)):
            raise PermissionDeniedException("This form is not from this session. Reload its page.")
        give_reason(request, form.get("reason"))
        return form


def refuse_other_sites(request: AnyRequest) -> None:
    if request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
        raise PermissionDeniedException("This form was sent from another site.")


async def fields_sent(request: AnyRequest) -> dict[str, str]:
    return as_typed(await request.form())


def zone_of(request: AnyRequest) -> tzinfo:
    return zone_named(request.cookies.get("playhead-zone", "UTC"))


def query_text(request: AnyRequest, name: str) -> str:
    text = str(request.query_params.get(name, "")).strip()
    if not text.isprintable():
        raise InvalidInput(f'The address has a control character in "{name}". Remove it.')
    return text


def query_number(request: AnyRequest, name: str) -> int | None:
    text = query_text(request, name).replace(",", "")
    if text and not (text.isdecimal() and len(text) < 19):
        raise InvalidInput(f'"{name}" must be a whole number, and {text[:40]!r} is not one.')
    return int(text) if text else None
