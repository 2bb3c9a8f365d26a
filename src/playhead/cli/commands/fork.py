"""`fork`."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

import click

from playhead.cli import arguments, exits, many, terminal
from playhead.cli.command import command, command_line
from playhead.cli.foreground import attend
from playhead.cli.render.words import counted, some
from playhead.cli.resources import with_resources
from playhead.cli.session import draining_on_signals, with_engine
from playhead.cli.terminal import paint
from playhead.engine.backend import Backend
from playhead.engine.results import Run
from playhead.lineage.planning import ForkPlan
from playhead.values.errors import PlayheadError
from playhead.values.positions import any_index

_NAMED_POSITIONS = 5
_NAMED_HOLDS = 50


@command("fork")
@click.argument("run_ids", metavar="RUN...", nargs=-1, required=True)
@click.option("--file", metavar="FILE", help="Use this workfile in place of the one that the old run pinned.")
@click.option("--from", "from_", metavar="POSITION", help="Redo this step, and all that came after it.")
@arguments.mending_options
@arguments.id_option
@arguments.park_option
@click.option("--queue", is_flag=True, help="Leave the forks to the workers, and print their ids.")
@click.option(
    "--concurrency", type=click.IntRange(1), default=8, metavar="N", help="Forks at a time. Default: 8."
)
@arguments.drain_option
@arguments.reason_option
@with_engine
@with_resources
async def fork(
    engine: Backend,
    run_ids: tuple[str, ...],
    file: str | None,
    from_: str | None,
    rename: tuple[str, ...],
    drop: tuple[str, ...],
    id: str | None,
    park: bool,
    queue: bool,
    concurrency: int,
    drain: float | None,
) -> int:
    """One fork prints its output, as `run` does. Several print a line of JSON each.
    With `-` for RUN, the ids come from standard input:

    \b
    playhead list --status failed --since 12h --not-forked --ids | playhead fork -
    """
    sources = arguments.run_ids(run_ids)
    if id is not None and len(sources) > 1:
        raise click.UsageError("--id names one fork, and there are several. Leave it out.")
    # Before any is forked, so that a mistyped id forks nothing.
    sources = list({engine.lineage_of(source): source for source in reversed(sources)}.values())[::-1]
    renames = arguments.pairs(rename, "--rename", "OLD=NEW")
    resolved = None
    if file is not None:
        from playhead.cli.workfiles import resolve_and_warn

        resolved = resolve_and_warn(file)
    start = partial(
        engine.fork,
        file=resolved,
        from_=from_,
        rename=renames,
        drop=drop,
        id=id,
        park=park,
        queue=queue,
        on_plan=_say_plan,
    )
    if many.is_one(run_ids) and not queue:
        return await attend(engine, lambda on_start: start(sources[0], on_start=on_start), drain)
    with draining_on_signals(engine, drain) as stopping:
        return await _fork_each(sources, start, queue, concurrency, stopping)


async def _fork_each(
    sources: list[str],
    start: Callable[[str], Awaitable[Run]],
    queue: bool,
    concurrency: int,
    stopping: asyncio.Event,
) -> int:
    remaining, codes = iter(sources), []

    async def work() -> None:
        while not stopping.is_set() and (source := next(remaining, None)):
            try:
                run = await start(source)
            except PlayheadError as error:
                codes.append(many.ended(source, error))
            else:
                if queue:
                    terminal.result(run.id)
                codes.append(exits.DONE if queue else many.ended(source, run))

    await asyncio.gather(*(work() for _ in sources[:concurrency]))
    if left := list(remaining):
        terminal.say(f"Some were not forked. For those: {command_line('fork', *left)}")
        codes.append(exits.UNFINISHED)
    elif not sources:
        terminal.say("Standard input named no run, so nothing was forked.")
    elif queue and exits.DONE in codes:
        terminal.say(
            f"They are queued for the workers. If there is none, start one: {command_line('worker')}"
        )
    return exits.most_urgent(codes)


def _say_plan(plan: ForkPlan) -> None:
    kinds = {"result": plan.attempts, "event": plan.waits, "timer": plan.timers, "given output": plan.outputs}
    kinds |= {"fallback": plan.fallbacks, "deadline": plan.deadlines}
    reused = [f"{counted(len(found), noun)} ({_few(found)})" for noun, found in kinds.items() if found]
    reused += [counted(plan.signals, "untaken signal")] * bool(plan.signals)
    terminal.say(paint(f"The fork of {plan.source} reuses {', '.join(reused) or 'nothing'}."))
    if plan.holds:
        holds = f"{counted(len(plan.holds), 'step')}, where executing could repeat an effect"
        terminal.say(paint(f"It holds at {holds}: {some(plan.holds, _NAMED_HOLDS)}.", "yellow"))
    if plan.awaits:
        terminal.say(paint(f"It waits for an event at {_few(plan.awaits)}."))
    rest = "" if plan.whole else " What follows depends on what happens by then."
    terminal.say(
        paint(f"It executes {_few(plan.executes) or 'nothing' + ' at first' * (not plan.whole)}.{rest}")
    )


def _few(places: list[str]) -> str:
    """The iterations of a loop are named together, as `settle` takes them."""
    groups: dict[str, list[str]] = {}
    for place in places:
        groups.setdefault(any_index(place), []).append(place)
    names = [
        f"{pattern} {len(found):,} times" if found[1:] else found[0] for pattern, found in groups.items()
    ]
    return some(names, _NAMED_POSITIONS)
