"""Stays with runs while they execute: shows their progress, and reports how each came out."""

import asyncio
import sys
import threading
from collections.abc import Awaitable, Callable, Iterator
from typing import TYPE_CHECKING

from playhead.cli import exits, terminal
from playhead.cli.command import command_line
from playhead.cli.render.endings import ending_lines, trouble_lines
from playhead.cli.render.waits import line_lines, queue_line, rival_lines, wait_lines, wait_text
from playhead.cli.render.words import some, status_word
from playhead.cli.session import draining_on_signals
from playhead.cli.terminal import paint
from playhead.definition.workflow import is_race
from playhead.engine.backend import Backend
from playhead.engine.reports import possible_effects, undone_places, waits_of
from playhead.engine.results import Run
from playhead.runtime.clock import wall_clock
from playhead.values.positions import root_of

if TYPE_CHECKING:
    from playhead.engine.following import Follower

_FIRST_LOOK_SECONDS = 0.5
_LAST_LOOK_SECONDS = 60


async def attend(
    engine: Backend, execute: Callable[[Callable[[str], None]], Awaitable[Run]], drain: float | None
) -> int:
    """`execute` is given the `on_start` hook. Gives the exit code."""
    with draining_on_signals(engine, drain):
        run = await _watched(engine, execute)
    return await _conclude(engine, run)


async def onlook(engine: Backend, run_id: str) -> int:
    """As `attend`, for a run that a worker executes. Ctrl-C leaves that alone."""

    def wait(on_start: Callable[[str], None]) -> Awaitable[Run]:
        on_start(run_id)
        return engine.wait(run_id)

    return await _conclude(engine, await _watched(engine, wait))


async def _watched(engine: Backend, execute: Callable[[Callable[[str], None]], Awaitable[Run]]) -> Run:
    watchers: list[asyncio.Task[None]] = []
    over = threading.Event()

    def on_start(run_id: str) -> None:
        if terminal.is_terminal(sys.stderr):
            from playhead.cli.live import draw_live as watch
        else:
            terminal.say(f"Run {run_id} is under way.")
            watch = _mention_waits

        async def watch_with(other: Backend) -> None:
            watch(other, run_id, over)

        # On a thread, as reading a long history takes seconds in which the run must go on.
        watchers.append(asyncio.create_task(engine.apart(watch_with)))

    try:
        return await execute(on_start)
    finally:
        over.set()
        for ending in await asyncio.gather(*watchers, return_exceptions=True):
            if isinstance(ending, Exception):  # the run matters more than its display
                terminal.say(paint(f"Progress could not be shown: {ending!r}", "yellow"))


async def _conclude(engine: Backend, run: Run) -> int:
    terminal.say(*_report(engine, run, await engine.ahead_of(run.id) if run.status == "pending" else []))
    if run.status == "completed":
        terminal.result_document(run.output)
    return exits.of_run(run.status)


def _mention_waits(engine: Backend, run_id: str, over: threading.Event) -> None:
    """Looks ever less often, and reads the history only of a run at rest: a busy one pays nothing."""
    follower, pause, mentioned = None, _FIRST_LOOK_SECONDS, None
    known_rivals: list[str] = []
    known_queues: set[str | None] = set()
    while not over.wait(pause):
        pause = min(2 * pause, _LAST_LOOK_SECONDS)
        if (current := engine.current(run_id).id) != run_id:
            terminal.say(paint(f"Run {run_id} was upgraded, and goes on as {current}."))
            run_id, follower = current, None
        if (latest := engine.follow(run_id)).status not in ("waiting", "held"):
            continue
        follower = follower or latest
        unserved = [one for one in engine.in_line(run_id) if one.is_unserved][:1]
        if unserved and unserved[0].queue not in known_queues:
            known_queues.add(unserved[0].queue)
            terminal.say(*line_lines(unserved))
        if (waits := waits_of(follower)) and waits[0].place != mentioned:
            mentioned, others = waits[0].place, f" ({len(waits) - 1:,} more wait too)" if waits[1:] else ""
            terminal.say(paint(f"{mentioned} {wait_text(waits[0].node, wall_clock())}{others}"))
        if waits and (rivals := list(rival_lines(waits[0]))) != known_rivals:
            terminal.say(*(known_rivals := rivals))


def _report(engine: Backend, run: Run, ahead: list[str]) -> list[str]:
    verb = {"completed": "", "failed": "", "cancelled": "was ", "upgraded": "was "}.get(run.status, "is ")
    lines = [f"Run {paint(run.id)} {verb}{status_word(run.status)}."]
    if run.status == "failed":
        return [*lines, *_failure_lines(engine, run)]
    lines += ending_lines(engine, run)
    if run.status == "held":
        holds = [wait for wait in waits_of(engine.follow(run.id)) if wait.node.status == "held"]
        lines += wait_lines(holds, wall_clock())
    elif run.status == "waiting":
        lines += [*_troubled_races(engine.follow(run.id)), *line_lines(engine.in_line(run.id)[:1])]
        lines.append(f"See its steps: {command_line('show', run.id)}")
    if run.ended_at is None:
        if ahead:
            lines.append(queue_line(some(ahead)))
        resume = command_line("resume", root_of(run.id))
        lines.append(f"{'Then go' if run.status == 'held' else 'Go'} on with it: {resume}")
    return lines


def _failure_lines(engine: Backend, run: Run) -> Iterator[str]:
    top, follower = root_of(run.id), engine.follow(run.id, whole=True)
    yield from trouble_lines(run, list(undone_places(follower)))
    if possible := [place for place in possible_effects(follower) if place not in run.unsettled]:
        yield f"{paint('May have taken effect:', 'magenta')} {paint(some(possible))}. A fork holds there."
    yield f"See its steps: {command_line('show', run.id)}"
    if run.error["code"] == "fault":  # the pinned file would fault again
        fork = command_line("fork", top, options=("--file", "FILE"))
        yield f"Mend the workfile, then redo what is left: {fork}"
        return
    yield f"Redo what is left: {command_line('fork', top)}"


def _troubled_races(follower: "Follower") -> list[str]:
    if not any(map(is_race, follower.progress.workfile.reachable_steps())):
        return []  # with no history read
    return wait_lines([wait for wait in waits_of(follower) if any(wait.failed_rivals())], wall_clock())
