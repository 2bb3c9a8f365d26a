"""`logs`."""

import click

from playhead.cli import arguments, terminal
from playhead.cli.command import command, json_option
from playhead.cli.session import with_engine
from playhead.cli.terminal import paint
from playhead.engine.backend import Backend
from playhead.engine.results import LogEntry
from playhead.values.positions import depth_of, parent_of, place_of


@command("logs")
@arguments.run_argument
@click.argument("position", required=False)
@arguments.follow_option
@json_option
@with_engine
async def logs(engine: Backend, run_id: str, position: str | None, follow: bool, as_json: bool) -> None:
    """Those of its descendants too, or only those at or under POSITION. Each line is marked with the step
    that printed it, unless that is POSITION itself.

    Control characters are spelled out; --json gives the exact text, in pieces.
    """
    unfinished: dict[tuple[str, str], str] = {}  # a line's beginning, by its mark and stream
    found = False
    async for entry in engine.logs(run_id, position, follow=follow):
        found = True
        if as_json:
            terminal.result_json(entry)
            continue
        source = _mark(entry, run_id, position), entry.stream
        *lines, unfinished[source] = (unfinished.get(source, "") + entry.text).split("\n")
        terminal.result(*(_log_line(source[0], line) for line in lines))
    terminal.result(*(_log_line(mark, line) for (mark, _), line in unfinished.items() if line))
    if not found:
        terminal.say(
            paint(f"No step has printed anything {f'at {position} ' if position else ''}in {run_id}.")
        )


def _mark(entry: LogEntry, run_id: str, position: str | None) -> str:
    named = entry.run  # becomes the run that was named, or a successor of it
    while depth_of(named) > depth_of(run_id):
        named = parent_of(named)
    place = place_of(entry.run, entry.position, named)
    if entry.attempt > 1:
        return f"{place} (attempt {entry.attempt}) | "
    return "" if place == position else f"{place} | "


def _log_line(mark: str, line: str) -> str:
    return paint(mark, "dim") + paint(line.removesuffix("\r").expandtabs())
