"""`prune`."""

import click

from playhead.cli import arguments, terminal
from playhead.cli.command import command
from playhead.cli.render.words import counted
from playhead.cli.session import with_engine
from playhead.engine.backend import Backend


@command("prune")
@click.option(
    "--older-than", metavar="DURATION", required=True, help="Such as 30d, counted from a run's end."
)
@with_engine
async def prune(engine: Backend, older_than: str) -> None:
    """A run goes with its descendants, and stays while an unfinished fork reads it."""
    if older_than.strip("0."):  # zero is the same in every unit
        arguments.require_unit(older_than, "--older-than")
    pruned = await engine.prune(arguments.duration(older_than))
    terminal.result(f"Deleted {counted(pruned.runs, 'run')}.")
