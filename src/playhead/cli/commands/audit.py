"""`audit`."""

import click

from playhead.cli import arguments, terminal
from playhead.cli.command import command, json_option
from playhead.cli.render.words import titled_table, to_the_second
from playhead.cli.session import with_engine
from playhead.cli.terminal import paint
from playhead.engine.backend import Backend

_TITLES = ("AT", "ACTOR", "ACTION", "WORKFLOW", "RUN", "REASON")


@command("audit")
@click.option("--since", metavar="TIME", help="Since a duration ago (12h), a UTC date or an instant.")
@click.option("--actor", metavar="NAME", help="Only what this one did.")
@click.option("--limit", type=click.IntRange(1, 10**15), metavar="N", help="Only the newest. Default: all.")
@json_option
@with_engine
async def audit(
    engine: Backend, since: str | None, actor: str | None, limit: int | None, as_json: bool
) -> None:
    deeds = await engine.audit(since=since and arguments.duration(since), actor=actor, limit=limit)
    if as_json:
        terminal.result_document(deeds)
    elif deeds:
        rows = ((to_the_second(d.at), d.actor, d.action, d.workflow, d.run, d.reason) for d in deeds)
        terminal.result(*titled_table(_TITLES, ([paint(cell or "") for cell in row] for row in rows)))
    else:
        terminal.say("Nothing was found.")
