"""`list`."""

from typing import Any

import click

from playhead.cli import terminal
from playhead.cli.command import command, json_option
from playhead.cli.filters import filter_options, take_filters
from playhead.cli.render.words import status_word, titled_table, to_the_second
from playhead.cli.session import with_engine
from playhead.cli.terminal import paint
from playhead.engine.backend import Backend
from playhead.engine.results import RunSummary
from playhead.values.times import format_duration, parse_instant

_TABLE_ROWS = 50


@command("list")
@filter_options
@click.option(
    "--limit",
    type=click.IntRange(0, 10**15),
    metavar="N",
    help=f"Default: {_TABLE_ROWS} in the table, and no limit with --json or --ids.",
)
@click.option("--ids", is_flag=True, help="Print only the ids, one to a line.")
@json_option
@with_engine
async def list_runs(engine: Backend, /, limit: int | None, ids: bool, as_json: bool, **options: Any) -> None:
    if ids and as_json:
        raise click.UsageError("Give either --ids or --json.")
    cut = limit is None and not (ids or as_json)
    runs = await engine.list(**take_filters(options), limit=_TABLE_ROWS + 1 if cut else limit)
    if as_json:
        terminal.result_document(runs)
    elif ids:
        terminal.result(*(paint(run.id) for run in runs))
    elif not runs:
        terminal.say("No runs were found.")
    else:
        titles = ("ID", "WORKFLOW", "STATUS", "STARTED", "TOOK", "ERROR")
        terminal.result(*titled_table(titles, map(_row, runs[: _TABLE_ROWS if cut else None])))
        if cut and len(runs) > _TABLE_ROWS:
            terminal.say(f"These are the newest {_TABLE_ROWS}. For more, give --limit.")


def _row(run: RunSummary) -> list[str]:
    took = run.ended_at and format_duration(
        (parse_instant(run.ended_at) - parse_instant(run.started_at)) / 1000
    )
    return [
        paint(run.id),
        paint(run.workflow),
        status_word(run.status),
        to_the_second(run.started_at),
        took or "",
        " ".join(filter(None, (_cause(run), _sequel(run)))),
    ]


def _cause(run: RunSummary) -> str:
    more = f" (and {len(run.holds) - 1:,} more)" if run.holds[1:] else ""
    return paint((run.error_code or "") + (f" at {run.step}" if run.step else "") + more)


def _sequel(run: RunSummary) -> str:
    if run.latest is None or run.latest_status is None:
        return ""
    if run.latest_status == "completed" and run.status not in ("completed", "upgraded"):
        return paint(f"(mended by {run.latest})", "green")
    return f"(goes on as {paint(run.latest)}: {status_word(run.latest_status)})"
