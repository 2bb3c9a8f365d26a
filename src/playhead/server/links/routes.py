"""`/links/TOKEN`. Only a POST changes anything, since mail scanners follow links."""

import logging
import os
import re
from contextlib import suppress
from typing import Annotated, Any
from urllib.parse import unquote, urlsplit

from litestar import Response, Router, get, head, post
from litestar.exceptions import HTTPException
from litestar.params import PathParameter

from playhead.connectors.secrets import Hidden
from playhead.engine.backend import Backend
from playhead.engine.links import LinkGone
from playhead.engine.webhook_bodies import BODY_BYTES, BodyTooLarge
from playhead.runtime.clock import wall_clock
from playhead.runtime.host.links import URL
from playhead.server.admission import OPEN
from playhead.server.api.bodies import with_body
from playhead.server.callers import AnyRequest
from playhead.server.links import answers, page
from playhead.server.pages.submissions import Submissions
from playhead.server.pages.typed import FieldErrors, Form
from playhead.server.problems import problem
from playhead.values.errors import InvalidInput, PlayheadError, UnknownRun
from playhead.values.ids import new_id
from playhead.values.json import Json

Token = Annotated[str, PathParameter()]

_log = logging.getLogger("playhead")


def router(engine: Backend) -> Router:
    submissions = Submissions(wall_clock)
    paths = [f"{prefix}/links/{{token:path}}" for prefix in {"", _prefix()}]

    def ask(token: str, typed: Form, reasons: dict[str, str]) -> Response[bytes]:
        return page.asking(engine.invitation(token), new_id(wall_clock()), typed, reasons)

    @get(paths)
    async def show_link(token: Token) -> Response[bytes]:
        return ask(token.strip("/"), {}, {})

    @head(paths)
    async def probe_link(token: Token) -> Response[None]:
        engine.invitation(token.strip("/"))
        return Response(None, media_type="text/html", headers=page.HEADERS)

    @post(paths, request_max_body_size=BODY_BYTES)
    async def use_link(request: AnyRequest, token: Token) -> Response[Any]:
        token = token.strip("/")
        with suppress(LinkGone):  # the second half of a double click is still owed the first one's answer
            engine.invitation(token)  # so that no stranger's body is read

        async def take(engine: Backend, body: bytes) -> Form | None:
            if (typed := answers.page_form(request.headers, body)) is None:
                _use(engine, token, answers.posted(engine.invitation(token), request.headers, body))
            return typed

        if (typed := await with_body(engine, request, take)) is None:
            return Response({"status": "accepted"}, status_code=202, headers=page.HEADERS)

        async def submit(_: str) -> None:
            _use(engine, token, answers.Question(engine.invitation(token)).answer(typed))

        try:
            await submissions.once(token, typed, submit)
        except InvalidInput as error:
            return ask(token, typed, error.reasons if isinstance(error, FieldErrors) else {"": str(error)})
        return page.saying(202, "Thank you", "Your answer has been recorded. You can close this page.")

    return Router(
        "/",
        route_handlers=[show_link, probe_link, use_link],
        opt=OPEN,
        exception_handlers={Exception: _refusal},
    )


def _use(engine: Backend, token: str, payload: Json) -> None:
    """A service may quote the address that it calls."""
    engine.use_link(token, Hidden((token,)).in_results.value(payload))


def _prefix() -> str:
    """For a proxy that passes the path on whole."""
    with suppress(ValueError):
        path = unquote(urlsplit(os.environ.get(URL, "").strip()).path).rstrip("/")
        return path if re.fullmatch("(/[^/{}]+)+", path) else ""
    return ""


def _refusal(request: AnyRequest, error: Exception) -> Response[Any]:
    """Tells nothing of the run or the store, and logs no path."""
    if isinstance(error, LinkGone):
        status, detail = 410, str(error)
    elif isinstance(error, UnknownRun):
        status, detail = 404, "There is no such link. Check that the address was copied whole."
    elif isinstance(error, BodyTooLarge | InvalidInput):
        status, detail = 413 if isinstance(error, BodyTooLarge) else 422, str(error)
    elif isinstance(error, HTTPException) and error.status_code < 500:
        status, detail = error.status_code, error.detail
    else:
        is_known = isinstance(error, PlayheadError)
        _log.error("A link could not be answered. %s", error, exc_info=None if is_known else error)
        status, detail = 503 if is_known else 500, "This link cannot be used just now. Try again later."
    if request.method == "POST" and "text/html" not in request.headers.get("accept", ""):
        return problem(status, detail, page.HEADERS)
    heading, _, rest = detail.partition(". ")
    return page.saying(status, heading.rstrip("."), rest)
