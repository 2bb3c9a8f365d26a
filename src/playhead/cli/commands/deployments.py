"""`deployments`."""

import click

from playhead.cli import terminal
from playhead.cli.command import command, json_option
from playhead.cli.render.deployed import outdated_lines
from playhead.cli.render.words import titled_table, to_the_second
from playhead.cli.session import with_engine
from playhead.cli.terminal import paint
from playhead.engine.backend import Backend
from playhead.engine.results import Version

_HEADING = ("WORKFLOW", "NUMBER", "VERSION", "DEPLOYED", "UNFINISHED", "")


@command("deployments")
@click.argument("name", required=False)
@json_option
@with_engine
async def deployments(engine: Backend, name: str | None, as_json: bool) -> None:
    """Oldest first, each with how many unfinished runs are on it and how it differs from the one before."""
    versions = await engine.versions(name)
    if as_json:
        return terminal.result_document(versions)
    if not versions:
        return terminal.say("Nothing has been deployed.")
    heading, *rows = titled_table(_HEADING, map(_row, versions))
    terminal.result(heading)
    for row, version in zip(rows, versions, strict=True):
        terminal.result(row, *(f"  {paint(line, 'dim')}" for line in version.deployment.changes))
    for current in (version.deployment.name for version in versions if version.is_current):
        terminal.say(*outdated_lines(current, engine.outdated(current)))
    return None


def _row(version: Version) -> list[str]:
    deployment = version.deployment
    return [
        paint(deployment.name),
        str(version.number),
        deployment.version,
        to_the_second(deployment.deployed_at),
        f"{version.runs:,}",
        paint("current", "green") if version.is_current else "",
    ]
