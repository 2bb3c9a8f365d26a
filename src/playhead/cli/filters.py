"""The options by which `list` and `resume --all` choose runs."""

from typing import Any

import click

from playhead.cli import arguments
from playhead.engine.results import STATUSES

filter_options = arguments.stacked(
    click.option("--status", type=click.Choice(STATUSES), multiple=True, help="Give it again to allow more."),
    click.option("--workflow", metavar="NAME", help="Only this workflow's."),
    click.option(
        "--since", metavar="TIME", help="Started since a duration ago (12h), a UTC date or an instant."
    ),
    click.option("--until", metavar="TIME", help="Started before that time, given as for --since."),
    click.option("--error-code", metavar="CODE", help="Failed or held with this code."),
    click.option("--step", metavar="STEP", help="Failed or held at this id, or at a position: 'rows.*.pay'."),
    click.option("--input", "inputs", metavar="NAME=VALUE", multiple=True, help="Started with this input."),
    click.option("--not-forked", is_flag=True, help="Leave out those that a fork has gone on from."),
    click.option("--outdated", is_flag=True, help="Unfinished, and not on the current deployment."),
)


def take_filters(options: dict[str, Any]) -> dict[str, Any]:
    """Removes them from a command's options. Gives those that were given, as `Engine.list` takes them."""
    names = ("status", "workflow", "error_code", "step", "not_forked", "outdated")
    filters = {name: options.pop(name) for name in names}
    for name in ("since", "until"):
        filters[name] = (time := options.pop(name)) and arguments.duration(time)
    filters["input"] = arguments.pairs(options.pop("inputs"), "--input", "NAME=VALUE")
    return {name: value for name, value in filters.items() if value or value == ""}
