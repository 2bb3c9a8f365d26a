"""What `worker` and `serve` share."""

from contextlib import AbstractAsyncContextManager
from typing import Any

import click

from playhead.cli import arguments
from playhead.cli.json_logs import json_logs
from playhead.cli.session import draining_on_signals
from playhead.engine.backend import Backend
from playhead.engine.methods.serving import LEASE_SECONDS, MOST_RUNS


def _log_json(ctx: click.Context, parameter: click.Parameter, wanted: bool) -> None:
    if wanted:
        ctx.with_resource(json_logs())


worker_options = arguments.stacked(
    click.option(
        "--lease",
        metavar="DURATION",
        default=f"{LEASE_SECONDS:g}s",
        callback=arguments.seconds,
        help=f"If it stands still for this long, others take its runs over. Default: {LEASE_SECONDS:g}s.",
    ),
    arguments.drain_option,
    click.option(
        "--max-runs",
        type=click.IntRange(1),
        default=MOST_RUNS,
        metavar="N",
        help=f"How many runs it executes at a time. Default: {MOST_RUNS}.",
    ),
    arguments.queue_options("Make only the attempts of this queue. Add --queue default for runs too."),
    click.option("--until-idle", is_flag=True, help="Exit once nothing is due."),
    click.option(
        "--json-logs",
        is_flag=True,
        expose_value=False,
        callback=_log_json,
        help="Log JSON, with a line for each run that ends.",
    ),
    # Not `--trace`, which `opentelemetry-instrument` would take for a short form of its own options.
    click.option("--tracing", is_flag=True, help="Emit OpenTelemetry spans for runs and attempts."),
)


async def work(
    engine: Backend,
    beside: AbstractAsyncContextManager[None],
    drain: float | None,
    max_runs: int,
    tracing: bool,
    **options: Any,
) -> None:
    if tracing:
        engine.trace()
    with draining_on_signals(engine, drain):
        async with beside:
            await engine.work(most_runs=max_runs, **options)
