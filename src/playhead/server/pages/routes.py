"""Which address gives which page, and who may ask for it."""

import re
from collections.abc import Awaitable, Callable
from functools import cache
from http import HTTPStatus
from typing import Any

from litestar import Litestar, Response, Router, get, post
from litestar.exceptions import MethodNotAllowedException, NotAuthorizedException, NotFoundException
from litestar.handlers import HTTPRouteHandler

from playhead.engine.backend import Backend
from playhead.server.admission import MAIN, OPEN, PAGES, READ, STEER, guard, per_request
from playhead.server.callers import AnyRequest, Callers
from playhead.server.pages import deployments, holds, lists, schedules, upgrading
from playhead.server.pages.acting import ACTS
from playhead.server.pages.addresses import run_url, split_run_path, with_query
from playhead.server.pages.rendering import FOLDER, HEADERS, redirect
from playhead.server.pages.run_page import LOOKS
from playhead.server.pages.site import Page, Site, fields_sent, refuse_other_sites, zone_of
from playhead.server.pages.times import with_local_times
from playhead.server.pages.typed import FieldErrors
from playhead.server.pages.words import without_commands
from playhead.server.problems import problem_of
from playhead.values.errors import AlreadyDecided
from playhead.values.json import content_hash

_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
# A browser would take a second slash, or a backslash, for the start of another host.
_OWN_ADDRESS = re.compile(r"/(?![/\\])[!-~]*")
_SIGN_IN_BYTES = 16_384
_NO_PAGE = "There is no page at this address."

# A route, and what answers it when given the site, the request and the parameters in the path.
_Route = tuple[HTTPRouteHandler, Callable[..., Awaitable[Response[Any]]]]


def router(site: Site) -> Router:
    """All pages."""
    return _assembled(
        site,
        (get(["/", "/runs"], opt=READ), lists.runs),
        (post("/runs/{rest:path}", opt=STEER), _act),
        (get("/held", opt=READ), holds.groups),
        (post("/held/review", opt=STEER), holds.review),
        (post("/held/decide", opt=STEER), holds.decide),
        (get("/workers", opt=READ), _workers),
        (get("/workflows", opt=READ), deployments.workflows),
        (get("/workflows/{name:str}", opt=READ), deployments.workflow),
        (get("/workflows/{name:str}/deliveries", opt=READ), deployments.deliveries),
        (post("/workflows/{name:str}/start", opt=STEER), deployments.start),
        (post("/workflows/{name:str}/rollback", opt=MAIN), deployments.rollback),
        (get("/workflows/{name:str}/upgrade", opt=STEER), upgrading.preview),
        (post("/workflows/{name:str}/upgrade", opt=STEER), upgrading.upgrade),
        (post("/workflows/{name:str}/pause", opt=STEER), schedules.pause),
        (get("/workflows/{name:str}/backfill", opt=STEER), schedules.preview),
        (post("/workflows/{name:str}/backfill", opt=STEER), schedules.backfill),
        (post("/sign-out", opt=OPEN, request_max_body_size=_SIGN_IN_BYTES), _sign_out),
    )


def stray(site: Site) -> Callable[[AnyRequest, Exception], Response[Any]]:
    """Answers the failures that are no page's own. A person who has mistyped an address gets a page too."""
    as_page = _trouble(site)

    def answer(request: AnyRequest, error: Exception) -> Response[Any]:
        is_lost = isinstance(error, NotFoundException | MethodNotAllowedException) and _is_person(request)
        if is_lost and not request.scope["path"].startswith(("/api/", "/hooks/")):
            return as_page(request, NotFoundException(_NO_PAGE))
        return problem_of(request, error)

    return answer


def viewer(engine: Backend, token: str, run_id: str) -> Litestar:
    """The page of a run whose export is all that the store holds. `/?token=TOKEN` signs in."""
    site = Site(engine, Callers(engine, token), export_of=run_id)

    async def enter(site: Site, request: AnyRequest) -> Page:
        response = redirect(run_url(run_id))
        if cookie := site.callers.sign_in(request, request.query_params.get("token", "")):
            response.set_cookie(cookie)
        return response

    return Litestar(
        [_assembled(site, (get("/", opt=OPEN), enter))],
        middleware=[per_request],
        guards=[guard(engine, site.callers)],
        exception_handlers={Exception: _trouble(site)},
        openapi_config=None,
        logging_config=None,
    )


def _assembled(site: Site, *routes: _Route) -> Router:
    """With those that a viewer has too."""
    routes += (
        (get("/runs/{rest:path}", opt=READ), _look),
        (get("/sign-in", opt=OPEN), _sign_in_form),
        (post("/sign-in", opt=OPEN, request_max_body_size=_SIGN_IN_BYTES), _sign_in),
    )
    return Router(
        "/",
        route_handlers=[*(_handler(site, route) for route in routes), _static],
        opt=PAGES,
        exception_handlers={Exception: _trouble(site)},
        include_in_schema=False,
    )


def _handler(site: Site, route: _Route) -> HTTPRouteHandler:
    routed, answer = route

    async def handle(request: AnyRequest) -> Response[Any]:
        return await answer(site, request, **request.path_params)

    return routed(handle)


async def _look(site: Site, request: AnyRequest, rest: str) -> Response[Any]:
    run_id, verb = split_run_path(rest)
    if verb not in LOOKS:
        raise NotFoundException(_NO_PAGE)
    site.engine.require_in_scope(run_id)
    return await LOOKS[verb](site, request, run_id)


async def _act(site: Site, request: AnyRequest, rest: str) -> Page:
    run_id, verb = split_run_path(rest)
    if verb not in ACTS:
        raise NotFoundException(_NO_PAGE)
    site.engine.require_in_scope(run_id)
    form = await site.form(request)
    done = await site.submissions.once(
        run_url(run_id, verb), form, lambda key: ACTS[verb](site, run_id, form, key)
    )
    if isinstance(done, str):
        back = run_url(site.engine.current(run_id).id)
        return site.show(request, "message.html", title="Done", text=done, back=back)
    return redirect(run_url(done.id))


async def _workers(site: Site, request: AnyRequest) -> Page:
    return site.show(request, "workers.html", workers=await site.engine.workers())


async def _sign_in_form(site: Site, request: AnyRequest) -> Page:
    return site.show(request, "sign-in.html", next=request.query_params.get("next", ""), refused=False)


async def _sign_in(site: Site, request: AnyRequest) -> Page:
    refuse_other_sites(request)
    form = await fields_sent(request)
    wanted = form.get("next", "")
    if (cookie := site.callers.sign_in(request, form.get("token", ""))) is None:
        return site.show(request, "sign-in.html", 401, next=wanted, refused=True)
    response = redirect(wanted if _OWN_ADDRESS.fullmatch(wanted) else "/")
    response.set_cookie(cookie)
    return response


async def _sign_out(site: Site, request: AnyRequest) -> Page:
    """It takes no form's key: that of an old tab is of a session that is gone."""
    refuse_other_sites(request)
    response = redirect("/sign-in")
    if cookie := site.callers.sign_out(request):
        response.set_cookie(cookie)
    return response


@get("/static/{name:str}", opt=OPEN)
async def _static(request: AnyRequest) -> Page:
    if (found := _static_files().get(request.path_params["name"])) is None:
        raise NotFoundException(_NO_PAGE)
    data, media_type, tag = found
    headers = HEADERS | {"cache-control": "no-cache", "etag": tag}
    if request.headers.get("if-none-match") == tag:
        return Response(b"", status_code=304, headers=headers)
    return Response(data, media_type=media_type, headers=headers)


@cache
def _static_files() -> dict[str, tuple[bytes, str, str]]:
    files = {path: path.read_bytes() for path in (FOLDER / "static").iterdir() if path.suffix in _MEDIA_TYPES}
    return {p.name: (data, _MEDIA_TYPES[p.suffix], f'"{content_hash(data)}"') for p, data in files.items()}


def _is_person(request: AnyRequest) -> bool:
    return request.method == "GET" and "text/html" in request.headers.get("accept", "")


def _trouble(site: Site) -> Callable[[AnyRequest, Exception], Page]:
    def answer(request: AnyRequest, error: Exception) -> Page:
        if isinstance(error, NotAuthorizedException) and _is_person(request):
            scope = request.scope
            wanted = b"?".join(filter(None, (scope["raw_path"], scope["query_string"]))).decode("latin-1")
            return redirect(with_query("/sign-in", next=None if wanted == "/" else wanted))
        problem = problem_of(request, error)
        status, text = problem.content.status, without_commands(problem.content.detail)
        title = HTTPStatus(status).phrase.capitalize()
        if status in (409, 422):
            title = "This cannot be shown" if request.method == "GET" else "That cannot be done"
        reasons = error.reasons if isinstance(error, FieldErrors) else {}
        if isinstance(error, AlreadyDecided):
            title, text = "Already decided", with_local_times(text, zone_of(request))
        is_act = request.method == "POST" and status in (409, 422) and "rest" in request.path_params
        back = run_url(split_run_path(request.path_params["rest"])[0]) if is_act else None
        response = site.show(
            request, "message.html", status, title=title, text=text, reasons=reasons, back=back
        )
        response.headers.update(problem.headers)
        return response

    return answer
