"""Options that several commands take, and the reading of what is typed."""

import codecs
import sys
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, BinaryIO

import click

from playhead.values import limits
from playhead.values.acting import acting
from playhead.values.errors import InvalidInput
from playhead.values.json import Json
from playhead.values.limits import SLOTS
from playhead.values.times import parse_duration

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

run_argument = click.argument("run_id", metavar="RUN")
id_option = click.option("--id", metavar="ID", help="The new run's id. By default one is made.")
park_option = click.option("--park", is_flag=True, help="Return as soon as the run is only waiting.")
input_option = click.option(
    "-i",
    "--input",
    "inputs",
    metavar="NAME=VALUE",
    multiple=True,
    help="An input, read as its declared type. For a file: NAME=@PATH.",
)
input_file_option = click.option(
    "--input-file", metavar="FILE", help="Inputs as JSON or YAML. -i overrides them."
)
snapshot_file_option = click.option(
    "--snapshot-file", metavar="FILE", help="Keep the run's latest snapshot in this file."
)
follow_option = click.option("-f", "--follow", is_flag=True, help="Go on until the run has ended.")


def seconds(ctx: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
    try:
        return None if text is None else parse_duration(duration(text))
    except ValueError as error:
        raise click.BadParameter(f"{error}.") from None


drain_option = click.option(
    "--drain",
    metavar="DURATION",
    callback=seconds,
    help="How long attempts in flight get after Ctrl-C or SIGTERM. Default: 30s.",
)


def duration(text: str) -> str:
    """A bare number is seconds, as in a workfile."""
    return f"{text}s" if _is_number(text) else text


def require_unit(text: str, option: str) -> None:
    """For a duration of days, where 30 would be seconds to whoever meant those."""
    if _is_number(text):
        raise click.BadParameter(f"give it a unit, such as {text}d.", param_hint=option)


def _is_number(text: str) -> bool:
    return text.replace(".", "", 1).isdecimal()


def pairs(given: Iterable[str], option: str, form: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for pair in given:
        name, equals, value = pair.partition("=")
        if not (name and equals):
            raise InvalidInput(f"{option} takes {form}, and {pair!r} is not that.")
        if name in found:
            raise InvalidInput(f"{option} names {name} twice. Give it once.")
        found[name] = value
    return found


def path_or_stdin(text: str) -> str | BinaryIO:
    return sys.stdin.buffer if text == "-" else text


def json_argument(text: str, noun: str) -> Json:
    """`-` stands for standard input."""
    from playhead.engine.json_text import parsed

    data = sys.stdin.buffer.read(limits.VALUE_BYTES + 1) if text == "-" else text.encode()
    if len(data) > limits.VALUE_BYTES:
        raise InvalidInput(f"{noun} is over the limit of {limits.VALUE_BYTES // limits.MIB} MiB (too_large).")
    return parsed(data, noun, "Text needs double quotes inside the shell's own: '\"like this\"'.")


def stacked(*options: Decorator) -> Decorator:
    """One decorator that does what these do, written above each other."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


mending_options = stacked(
    click.option(
        "--rename", metavar="OLD=NEW", multiple=True, help="A step has another id in the new workfile."
    ),
    click.option("--drop", metavar="ID", multiple=True, help="A step that took effect is gone from it."),
)


def reason_option(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def call(*arguments: Any, reason: str | None, **options: Any) -> Any:
        with acting(reason=reason):
            return function(*arguments, **options)

    return click.option("--reason", metavar="TEXT", help="Why. It is recorded with your user name.")(call)


def piped_lines() -> list[str]:
    """Standard input, also as Windows writes it: with a byte order mark, in UTF-16, or with CRLF."""
    data = sys.stdin.buffer.read()
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    lines = data.decode("utf-16" if is_wide else "utf-8", "replace").replace("\r\n", "\n").replace("\r", "\n")
    return [line.lstrip("\ufeff") for line in lines.split("\n")]  # joined files each bring their mark


def run_ids(given: tuple[str, ...]) -> list[str]:
    """Each once. `-` stands for those on standard input."""
    piped = [id for line in piped_lines() for id in line.split()] if "-" in given else []
    return list(dict.fromkeys(id for one in given for id in (piped if one == "-" else [one])))


def queue_options(help: str) -> Decorator:
    queues = click.option("--queue", "queues", metavar="NAME", multiple=True, help=help)
    slots = click.option(
        "--slots",
        type=click.IntRange(1),
        default=SLOTS,
        metavar="N",
        help=f"How many of its queues' attempts it makes at a time. Default: {SLOTS}.",
    )
    return stacked(queues, slots)


own_queue_options = queue_options("Also make the attempts that the run has for this queue.")
