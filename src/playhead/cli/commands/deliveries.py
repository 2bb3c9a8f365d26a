"""`deliveries`."""

import click

from playhead.cli import terminal
from playhead.cli.command import command, json_option
from playhead.cli.render.words import shortened, status_word, titled_table, to_the_second
from playhead.cli.session import with_engine
from playhead.cli.terminal import paint
from playhead.engine.backend import Backend
from playhead.engine.results import OUTCOMES, STATUSES, PastDelivery

_MESSAGE_CHARACTERS = 200
_NUMBER = click.IntRange(0, 10**15)


@command("deliveries")
@click.argument("workflow")
@click.option("--trigger", metavar="NAME", help="Only this trigger's.")
@click.option("--outcome", type=click.Choice(OUTCOMES), help="Only those with this outcome.")
@click.option("--status", type=click.Choice(STATUSES), help="Only those whose run has this status.")
@click.option("--before", type=_NUMBER, metavar="NUMBER", help="Only those older than this one.")
@click.option("--limit", type=_NUMBER, metavar="N", default=50, help="Default: 50.")
@json_option
@with_engine
async def deliveries(
    engine: Backend,
    workflow: str,
    trigger: str | None,
    outcome: str | None,
    status: str | None,
    before: int | None,
    limit: int,
    as_json: bool,
) -> None:
    await engine.deployment(workflow)  # so that a mistyped name does not look like a quiet trigger
    found = await engine.deliveries(
        workflow, limit + 1, trigger=trigger, outcome=outcome, status=status, before=before
    )
    shown = found[:limit]
    if as_json:
        terminal.result_document(shown)
    elif shown:
        titles = ("NUMBER", "AT", "TRIGGER", "OUTCOME", "RUN", "STATUS", "MESSAGE")
        terminal.result(*titled_table(titles, map(_row, shown)))
    elif not found:
        terminal.say("No deliveries were found.")
    if shown and found[limit:]:
        terminal.say(f"There are older ones. For those, give --before {shown[-1].number}.")


def _row(delivery: PastDelivery) -> list[str]:
    return [
        str(delivery.number),
        to_the_second(delivery.at),
        paint(delivery.trigger),
        delivery.outcome,
        paint(delivery.run or ""),
        status_word(delivery.status) if delivery.status else "",
        paint(shortened(delivery.message or "", _MESSAGE_CHARACTERS)),
    ]
