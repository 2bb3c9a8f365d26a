"""`workers`."""

from playhead.cli import terminal
from playhead.cli.command import command, json_option
from playhead.cli.render.words import titled_table, to_the_second
from playhead.cli.session import with_engine
from playhead.cli.terminal import paint
from playhead.engine.backend import Backend
from playhead.values.json import Json

_HEADING = ("WORKER", "QUEUES", "RUNS", "ATTEMPTS", "SINCE", "VERSION")


@command("workers")
@json_option
@with_engine
async def workers(engine: Backend, as_json: bool) -> None:
    """ATTEMPTS are those that it makes for its queues, out of its slots."""
    found = await engine.workers()
    if as_json:
        return terminal.result_document(found)
    if not found:
        return terminal.say("No worker is alive.")
    return terminal.result(*titled_table(_HEADING, map(_row, found)))


def _row(worker: Json) -> list[str]:
    return [
        paint(worker["id"]),
        paint(", ".join(worker["queues"])),
        f"{worker['runs']:,}",
        f"{worker['attempts']}/{worker['slots']}" if worker["slots"] else "",
        to_the_second(worker["since"]),
        paint(worker["version"]),
    ]
