"""`settle`."""

from collections.abc import Iterator
from typing import Any

import click
import msgspec
from msgspec import UNSET, Struct

from playhead.cli import arguments, exits, many, terminal
from playhead.cli.command import command, command_line
from playhead.cli.render.next_move import next_move
from playhead.cli.session import with_engine
from playhead.cli.terminal import paint
from playhead.engine.backend import Backend
from playhead.engine.json_text import parsed
from playhead.engine.results import Settlement
from playhead.values.errors import InvalidInput
from playhead.values.json import Json

_ONE_DECISION = "Give one of --succeeded, --failed, --retry and --keep."


class _Order(Struct, forbid_unknown_fields=True):
    """A misspelt `attempt` must not go unnoticed: the decision would be for any attempt."""

    id: str
    step: str | None = None
    decision: Settlement | None = None
    result: Any = UNSET
    attempt: int | None = None


@command("settle")
@click.argument("words", metavar="RUN... POSITION", nargs=-1, required=True)
@click.option("--succeeded", metavar="JSON", help="It took effect, with this result.")
@click.option("--failed", is_flag=True, help="It had no effect. The step fails, with no retry or undo.")
@click.option("--retry", is_flag=True, help="Try it again. This does not count as an attempt.")
@click.option("--keep", is_flag=True, help="In a fork: the old result stands, now and at later holds.")
@click.option("--attempt", type=click.IntRange(1), metavar="N", help="Refuse if it is held at another.")
@arguments.reason_option
@with_engine
async def settle(
    engine: Backend,
    words: tuple[str, ...],
    succeeded: str | None,
    failed: bool,
    retry: bool,
    keep: bool,
    attempt: int | None,
) -> int | None:
    """`playhead show RUN` prints these commands for each step that is held.
    In POSITION, `*` stands for any one index or id: 'months.*.mail'.
    With `-` for RUN, standard input has ids, or a line of JSON for each decision:

    \b
    {"id": "r1", "step": "pay", "decision": "succeeded", "result": {"receipt": 7}}
    """
    runs, position = (words, None) if words == ("-",) else (words[:-1], words[-1])
    if not runs or position == "-":
        raise click.UsageError("Name the runs, and then the POSITION of the step that is held.")
    decisions = (succeeded is not None) + failed + retry + keep
    if decisions > 1 or (decisions == 0 and runs != ("-",)):
        raise click.UsageError(_ONE_DECISION)
    if succeeded == "-" and "-" in runs:
        raise click.UsageError("Standard input can give the runs or the result, but not both.")
    usual = _Order("", position, attempt=attempt)
    if succeeded is not None:
        usual.decision, usual.result = "succeeded", arguments.json_argument(succeeded, "The result")
    elif decisions:
        usual.decision = "failed" if failed else "retry" if retry else "keep"
    if many.is_one(runs):
        await _settle(engine, _Order(runs[0]), usual)
        terminal.say(f"Settled {paint(words[-1])}.{await next_move(engine, runs[0])}")
        return None
    codes, is_idle = [], False
    for id, order in _orders(runs):
        if isinstance(order, InvalidInput):
            codes.append(many.refused(id, order))
            continue
        codes.append(await many.reported(order.id, _settle(engine, order, usual)))
        is_idle = is_idle or not (codes[-1] or await engine.is_executing(engine.current(order.id).id))
    if is_idle:
        terminal.say(f"Unless workers go on with them: {command_line('resume', options=('--all',))}")
    return exits.most_urgent(codes)


async def _settle(engine: Backend, order: _Order, usual: _Order) -> dict[str, Json]:
    """What `order` does not say is as on the command line."""
    step, decision = order.step or usual.step, order.decision or usual.decision
    result = usual.result if order.result is UNSET and decision == usual.decision else order.result
    if step is None:
        raise InvalidInput('No step is named. Give a POSITION, or "step" in the line.')
    if decision is None:
        raise InvalidInput(f'There is no decision. {_ONE_DECISION} Or give "decision" in the line.')
    if (decision == "succeeded") == (result is UNSET):
        raise InvalidInput('"succeeded" needs a "result", which may be null, and no other decision has one.')
    attempt = usual.attempt if order.attempt is None else order.attempt
    await engine.settle(order.id, step, decision, None if result is UNSET else result, attempt=attempt)
    return {"step": step, "decision": decision}


def _orders(runs: tuple[str, ...]) -> Iterator[tuple[str | None, _Order | InvalidInput]]:
    seen: set[str] = set()
    for run in dict.fromkeys(runs):
        for number, line in enumerate(arguments.piped_lines() if run == "-" else [run], 1):
            if run == "-" and line.lstrip().startswith(("{", "[")):
                yield _read(line, number)
                continue
            for id in line.split():
                if id not in seen:
                    seen.add(id)
                    yield id, _Order(id)


def _read(line: str, number: int) -> tuple[str | None, _Order | InvalidInput]:
    id = None
    try:
        value = parsed(line.encode(errors="surrogatepass"), f"Line {number}", "Each line holds one object.")
        id = value["id"] if isinstance(value, dict) and isinstance(value.get("id"), str) else None
        if "\ufffd" in line:
            raise InvalidInput(
                f"Line {number} is not UTF-8. Convert it, or write the character as an escape."
            )
        return id, msgspec.convert(value, _Order)
    except msgspec.ValidationError as error:
        fields = '"id", "step", "decision", "result" and "attempt"'
        return id, InvalidInput(f"Line {number} is not a decision: {error}. It takes {fields}.")
    except InvalidInput as error:
        return id, error
