"""The home page: what needs a person, and the list of runs."""

from collections import Counter
from datetime import tzinfo
from typing import NamedTuple

from playhead.engine.backend import Backend
from playhead.engine.results import LISTED_STATUSES, RunSummary
from playhead.server.callers import AnyRequest
from playhead.server.pages.chart import Axis, Column, axis_of, columns_of
from playhead.server.pages.site import Page, Site, query_text, zone_of
from playhead.server.pages.times import typed_time
from playhead.store.runs import RunFilter
from playhead.values.errors import InvalidInput
from playhead.values.times import format_instant

_PAGE = 50
_FILTERS = ("workflow", "status", "since", "until", "error_code", "step", "input", "not_forked", "outdated")
_MOST_MATCHED = 1000  # by a filter that the store cannot count by


class Found(NamedTuple):
    runs: list[RunSummary]
    counts: dict[str, int]  # by status
    has_more: bool = False  # than were counted
    chart: tuple[Axis, list[Column]] | None = None


async def runs(site: Site, request: AnyRequest) -> Page:
    before = query_text(request, "before")
    filters = {name: query_text(request, name) for name in _FILTERS}
    found, problem = Found([], {}), None
    try:
        found = await _search(site, filters, before, zone_of(request))
    except InvalidInput as error:
        problem = str(error)
    return site.show(
        request,
        "runs.html",
        422 if problem else 200,
        found=found,
        runs=found.runs[:_PAGE],
        before=before,
        filters=filters,
        problem=problem,
        statuses=LISTED_STATUSES,
        attention=None if before or any(filters.values()) else await site.overview.attention(),
        deployed=[deployment.name for deployment in await site.engine.deployments()],
    )


async def _search(site: Site, filters: dict[str, str], before: str, zone: tzinfo) -> Found:
    now, status = site.tapes.now(), filters["status"]
    since, until = (
        typed_time(filters["since"], now, zone),
        typed_time(filters["until"], now, zone, is_end=True),
    )
    wanted = RunFilter(filters["workflow"] or None, since, until, filters["error_code"] or None)
    name, equals, value = (part.strip() for part in filters["input"].partition("="))
    if filters["input"] and not (name and equals):
        raise InvalidInput("To filter by an input, write NAME=VALUE, such as customer=acme.")

    async def listed(engine: Backend, limit: int, status: str = "", before: str = "") -> list[RunSummary]:
        return await engine.list(
            status=status or None,
            workflow=wanted.workflow,
            since=None if since is None else format_instant(since),
            until=None if until is None else format_instant(until),
            error_code=wanted.error_code,
            step=filters["step"] or None,
            input={name: value} if name else None,
            before=before or None,
            limit=limit,
            not_forked=bool(filters["not_forked"]),
            outdated=bool(filters["outdated"]),
        )

    async def one_by_one(engine: Backend) -> Found:
        page, matched = await listed(engine, _PAGE + 1, status, before), await listed(engine, _MOST_MATCHED)
        return Found(page, Counter(run.status for run in matched), len(matched) == _MOST_MATCHED)

    # The store cannot count holds by their cause.
    held = await site.engine.apart(lambda other: listed(other, 1, "held")) if wanted.error_code else []
    if name or filters["step"] or filters["not_forked"] or filters["outdated"] or held:
        return await site.engine.apart(one_by_one)
    page = await site.engine.apart(lambda other: listed(other, _PAGE + 1, status, before))
    counts, oldest = await site.overview.counts(wanted)
    if oldest is None:
        return Found(page, counts)
    axis = axis_of(since, oldest, now if until is None else min(until - 1, now), zone)
    counted = await site.overview.over_time(wanted, axis.origin, axis.step)
    columns = columns_of(axis, (row for row in counted if status in ("", row[1])))
    return Found(page, counts, chart=(axis, columns) if any(column.counts for column in columns) else None)
