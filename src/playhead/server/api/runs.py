"""Reading runs."""

from typing import Annotated, Any, Literal
from urllib.parse import urlencode

from litestar import Response, get
from litestar.params import PathParameter, QueryParameter
from litestar.response import Stream

from playhead.engine.backend import Backend
from playhead.engine.reports import Report
from playhead.engine.results import RunSummary
from playhead.server import downloads
from playhead.server.admission import READ
from playhead.server.api.parameters import RunId, TheEngine
from playhead.server.callers import AnyRequest
from playhead.values.errors import InvalidInput, RunStateError
from playhead.values.files import UNKNOWN_TYPE

Status = Literal["pending", "running", "waiting", "held", "completed", "failed", "cancelled", "upgraded"]
Limit = Annotated[int, QueryParameter(ge=1, le=1000, description="The most that one page holds.")]


def next_page(request: AnyRequest, cursor: str, value: object) -> dict[str, str]:
    """The header that leads to it."""
    kept = [(name, given) for name, given in request.query_params.multi_items() if name != cursor]
    return {"link": f'<{request.scope["path"]}?{urlencode([*kept, (cursor, value)])}>; rel="next"'}


@get("/runs", opt=READ)
async def list_runs(
    engine: TheEngine,
    request: AnyRequest,
    status: Annotated[list[Status] | None, QueryParameter()] = None,
    workflow: Annotated[str | None, QueryParameter()] = None,
    since: Annotated[
        str | None, QueryParameter(description="A duration ago, a UTC date or an instant.")
    ] = None,
    until: Annotated[str | None, QueryParameter(description="Started before it. As `since`.")] = None,
    error_code: Annotated[str | None, QueryParameter(description="Of its failure, or of a hold.")] = None,
    step: Annotated[
        str | None, QueryParameter(description="Where it failed or is held: an id, or a position with `*`.")
    ] = None,
    input: Annotated[list[str] | None, QueryParameter(description="NAME=VALUE")] = None,
    before: Annotated[str | None, QueryParameter(description="The last id of the page before.")] = None,
    not_forked: Annotated[bool, QueryParameter(description="Only the latest run of each lineage.")] = False,
    outdated: Annotated[
        bool, QueryParameter(description="Only unfinished runs that are not on the current deployment.")
    ] = False,
    limit: Limit = 100,
) -> Response[list[RunSummary]]:
    """Top-level runs, newest first. A `Link` header leads to the next page."""
    if not all("=" in pair for pair in input or ()):
        raise InvalidInput("`input` takes NAME=VALUE.")

    async def find(engine: Backend) -> list[RunSummary]:
        return await engine.list(
            status=status,
            workflow=workflow,
            since=since,
            until=until,
            error_code=error_code,
            step=step,
            input=dict(pair.split("=", 1) for pair in input or ()),
            before=before,
            limit=limit + 1,
            not_forked=not_forked,
            outdated=outdated,
        )

    runs = await engine.apart(find)  # it loads those that are held, and some filters have no index
    return Response(runs[:limit], headers=next_page(request, "before", runs[-2].id) if runs[limit:] else {})


@get("/runs/{id:str}", opt=READ)
async def show_run(
    engine: TheEngine,
    id: RunId,
    latest: Annotated[bool, QueryParameter(description="If it was upgraded, its latest successor.")] = False,
) -> Report:
    """A run, with what it waits for."""
    id = engine.current(id).id if latest else id
    if (await engine.get(id)).ended_at:
        return await engine.report(id)
    return await engine.apart(lambda other: other.report(id))  # it reads the whole history


@get("/runs/{id:str}/snapshot", opt=READ)
async def get_snapshot(
    engine: TheEngine,
    id: RunId,
    status: Annotated[str | None, QueryParameter(description="In place of the run's own.")] = None,
) -> dict[str, Any]:
    """The state of each step that the run has reached."""
    await engine.get(id)
    if (snapshot := await engine.apart(lambda other: other.snapshot(id, status))) is None:
        raise RunStateError(f'No snapshot of "{id}" can be made. The server\'s log says why.')
    return snapshot


@get("/runs/{id:str}/export", opt=READ, media_type=downloads.EXPORT_TYPE)
async def export_run(
    engine: TheEngine,
    id: RunId,
    files: Annotated[bool, QueryParameter(description="With the bytes of its files.")] = False,
) -> Stream:
    """The run and its descendants as JSON Lines, with all that a replay needs."""
    return await downloads.export_response(engine, id, files)


@get("/runs/{id:str}/files", opt=READ)
async def list_files(engine: TheEngine, id: RunId) -> list[dict[str, Any]]:
    """The files of the run and its descendants."""
    return await engine.apart(lambda other: other.files(id))


@get("/runs/{id:str}/files/{hash:str}", opt=READ, media_type=UNKNOWN_TYPE)
async def download_file(
    engine: TheEngine,
    id: RunId,
    hash: Annotated[str, PathParameter(description="The file's `hash`.")],
    name: Annotated[str | None, QueryParameter(description="What a browser is to save it as.")] = None,
) -> Stream:
    """The bytes of one of the run's files, as an attachment."""
    return await downloads.file_response(engine, id, hash, name)


ROUTES = [list_runs, show_run, get_snapshot, export_run, list_files, download_file]
