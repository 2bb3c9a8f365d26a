"""`signal`."""

import re

import click

from playhead.cli import arguments, exits, many, terminal
from playhead.cli.command import command
from playhead.cli.render.next_move import next_move
from playhead.cli.session import with_engine
from playhead.cli.terminal import paint
from playhead.engine.backend import Backend
from playhead.engine.reports import name_complaint, schema_complaint
from playhead.values.errors import InvalidInput, UnknownRun
from playhead.values.json import Json

_NAME = re.compile(r"\w[^\s\"'{}]*")  # anything else was meant as JSON


@command("signal")
@click.argument("words", metavar="RUN... NAME [JSON]", nargs=-1, required=True)
@click.option("--key", metavar="KEY", help="A second event with the same key is dropped.")
@click.option("--to", metavar="POSITION", help="For this wait alone. It is refused unless that takes it.")
@arguments.reason_option
@with_engine
async def signal(engine: Backend, words: tuple[str, ...], key: str | None, to: str | None) -> int | None:
    """The event is kept until a wait in the run, or in a descendant, takes it.
    With `-` for JSON, the payload comes from standard input.
    With several runs, or `-` for those on standard input, it prints a line of JSON for each.
    """
    runs, name, value = _parted(engine, words)

    async def sent(id: str) -> dict[str, Json]:
        is_sent = await engine.signal(id, name, value, key=key, to=to)
        if is_sent and to is None:
            _warn_if_no_wait_takes(engine, engine.current(id).id, name, value)
        return {"sent": is_sent}

    if not many.is_one(runs):
        return exits.most_urgent([await many.reported(id, sent(id)) for id in arguments.run_ids(runs)])
    run_id = runs[0]
    is_sent = await engine.signal(run_id, name, value, key=key, to=to)
    run_id = engine.current(run_id).id
    if is_sent:
        terminal.say(paint(f'Sent "{name}" to {run_id}.') + await next_move(engine, run_id))
        if to is None:
            _warn_if_no_wait_takes(engine, run_id, name, value)
    else:
        terminal.say(paint(f'Dropped: {run_id} has had an event with the key "{key}".'))
    return None


def _parted(engine: Backend, words: tuple[str, ...]) -> tuple[tuple[str, ...], str, Json]:
    """The runs, the name and the payload. The last word is the name if it is no JSON and follows a run."""
    if len(words) < 2:
        raise click.UsageError("Name the runs, and then the NAME of the event.")
    if len(words) == 2:
        return words[:1], words[1], None
    if words[-1] == "-" and "-" in words[:-2]:
        raise click.UsageError("Standard input can give the runs or the payload, but not both.")
    try:
        return words[:-2], words[-2], arguments.json_argument(words[-1], "The payload")
    except InvalidInput:
        if not _NAME.fullmatch(words[-1]) or not _is_run(engine, words[-2]):
            raise
    return words[:-1], words[-1], None


def _is_run(engine: Backend, id: str) -> bool:
    try:
        return id == "-" or bool(engine.current(id))
    except UnknownRun:
        return False


def _warn_if_no_wait_takes(engine: Backend, run_id: str, name: str, payload: Json) -> None:
    workfile = engine.follow(run_id).progress.workfile
    if complaint := name_complaint(workfile, run_id, name):
        terminal.warn(complaint)
    elif complaint := schema_complaint(workfile, name, payload):
        terminal.warn(f"No `wait_for` will take it, as the payload does not fit the schema: {complaint}")
