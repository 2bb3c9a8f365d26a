"""`resume`."""

from typing import Any

import click

from playhead.cli import arguments, exits, many, terminal
from playhead.cli.command import command
from playhead.cli.filters import filter_options, take_filters
from playhead.cli.foreground import attend
from playhead.cli.render.words import counted
from playhead.cli.resources import with_resources
from playhead.cli.session import draining_on_signals, with_engine
from playhead.engine.backend import Backend
from playhead.engine.causes import is_imported
from playhead.engine.methods.steering import resume_each, resumed_or_refused
from playhead.history.events import UNFINISHED
from playhead.values.errors import PlayheadError


@command("resume")
@click.argument("run_ids", metavar="[RUN]...", nargs=-1)
@click.option(
    "--all", "every_run", is_flag=True, help="Resume every unfinished run, and print a line for each."
)
@arguments.park_option
@click.option("--retry-ambiguous", is_flag=True, help="Try attempts whose outcome is unknown again.")
@click.option("--discard-checkpoint", is_flag=True, help="Rebuild the run's state from its history.")
@click.option("--accept-versions", is_flag=True, help="Go on with the packages that are installed.")
@click.option("--force", is_flag=True, help="Take the run from a process that is still alive.")
@arguments.snapshot_file_option
@arguments.own_queue_options
@arguments.drain_option
@filter_options
@with_engine
@with_resources
async def resume(engine: Backend, /, queues: tuple[str, ...], slots: int, **options: Any) -> int:
    """Its output and exit codes are those of `run`. It also takes up a run that is queued.
    With several runs, or `-` for those on standard input, it prints a line of JSON for each.
    --all takes the filters of `list`.
    """
    async with engine.serve_queues(queues, slots):
        return await _resume(engine, **options)


async def _resume(
    engine: Backend,
    /,
    run_ids: tuple[str, ...],
    every_run: bool,
    snapshot_file: str | None,
    drain: float | None,
    **options: Any,
) -> int:
    filters = take_filters(options)
    if every_run == bool(run_ids):
        raise click.UsageError("Name the runs, or give --all.")
    if filters and not every_run:
        raise click.UsageError("Filters choose among all runs, so they need --all.")
    if many.is_one(run_ids):
        return await attend(
            engine,
            lambda start: engine.resume(run_ids[0], snapshot_file=snapshot_file, on_start=start, **options),
            drain,
        )
    if snapshot_file is not None:
        raise click.UsageError(
            "--snapshot-file holds one run's snapshot, so it cannot go with --all or several runs."
        )

    async def report(id: str) -> int:
        run = await resumed_or_refused(engine, id, **options)
        return many.refused(id, run) if isinstance(run, PlayheadError) else many.ended(id, run)

    ids = await _unfinished(engine, filters) if filters else arguments.run_ids(run_ids)
    with draining_on_signals(engine, drain):
        if not every_run:
            return await many.together(ids, report)
        if filters:
            outcomes = await resume_each(engine, ids, **options)
        else:
            outcomes = await engine.resume_all(**options)
    code = exits.most_urgent([many.ended(id, run) for id, run in outcomes.items()])
    terminal.say(f"Found {counted(len(outcomes), 'unfinished run')}.")
    return code


async def _unfinished(engine: Backend, filters: dict[str, Any]) -> list[str]:
    """Oldest first. An imported run executes only if it is named."""
    if final := [status for status in filters.get("status", ()) if status not in UNFINISHED]:
        raise click.UsageError(f"A run that is {final[0]} has ended. Use one of {', '.join(UNFINISHED)}.")
    filters.setdefault("status", UNFINISHED)
    runs = await engine.list(**filters)
    return [run.id for run in reversed(runs) if not is_imported(engine, run.id)]
