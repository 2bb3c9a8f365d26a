"""Does one thing to several runs, and prints a line of JSON for each."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable

from playhead.cli import exits, terminal
from playhead.cli.render.problems import refusal_lines
from playhead.cli.terminal import paint
from playhead.engine.results import Run
from playhead.values.errors import PlayheadError, StoreError
from playhead.values.json import Json


def is_one(run_ids: tuple[str, ...]) -> bool:
    """The form of the command decides that of its output, however many ids a pipe brings."""
    return len(run_ids) == 1 and run_ids != ("-",)


def ended(id: str, outcome: Run | PlayheadError) -> int:
    """A line of JSON for a run, or only a message for a refusal. Gives the exit code."""
    if isinstance(outcome, PlayheadError):
        return _say_refusal(id, outcome)
    terminal.result_json(
        {key: getattr(outcome, key) for key in ("id", "status", "output", "error", "forked_from")}
    )
    return exits.of_run(outcome.status)


def refused(id: str | None, error: PlayheadError) -> int:
    code = _say_refusal(id, error)
    terminal.result_json({"id": id, "refused": str(error)})
    return code


def _say_refusal(id: str | None, error: PlayheadError) -> int:
    first, *rest = refusal_lines(error)
    terminal.say(f"{paint(id)}: {first}" if id else first, *rest)
    return exits.of_refusal(error)


async def reported(id: str, work: Awaitable[dict[str, Json]]) -> int:
    """Gives the exit code. A refusal is this run's alone, unless the store itself has failed."""
    try:
        terminal.result_json({"id": id} | await work)
    except StoreError:
        raise
    except PlayheadError as error:
        return refused(id, error)
    return exits.DONE


async def together(ids: Iterable[str], work: Callable[[str], Awaitable[int]]) -> int:
    return exits.most_urgent(await asyncio.gather(*map(work, ids)))
