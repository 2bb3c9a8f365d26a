"""Sets runs going without waiting for their end. A refusal is raised, as the engine's own methods do."""

import asyncio
import logging
from collections.abc import Coroutine
from typing import Any

from playhead.engine.backend import Backend
from playhead.engine.results import Run

# Most cancellations are wound up within this, and so are answered with their outcome.
_WIND_UP_SECONDS = 0.25

_log = logging.getLogger("playhead")
_under_way: set[asyncio.Task[Run]] = set()  # the loop keeps only weak references to its tasks


async def resume(engine: Backend, run_id: str, **options: bool) -> Run:
    """The run, once this engine has taken it up. `options` are those of `Engine.resume`."""
    taken_up = asyncio.Event()
    work = engine.resume(run_id, park=True, snapshot_file=None, on_start=lambda _: taken_up.set(), **options)
    await _launch(work, taken_up.wait())
    return await engine.get(engine.current(run_id).id)


async def cancel(engine: Backend, run_id: str, force: bool = False) -> Run:
    """The run, once the request is durable."""
    await _launch(engine.cancel(run_id, force=force), asyncio.sleep(_WIND_UP_SECONDS))
    return await engine.get(engine.current(run_id).id)


async def fork(engine: Backend, run_id: str, from_: str | None = None, id: str | None = None) -> Run:
    """The new run, queued for the workers."""
    engine.require_forkable(run_id)
    return await engine.apart(lambda other: other.fork(run_id, from_=from_, id=id, queue=True))


async def _launch(work: Coroutine[Any, Any, Run], long_enough: Coroutine[Any, Any, object]) -> None:
    task, patience = asyncio.create_task(work), asyncio.create_task(long_enough)
    _under_way.add(task)
    task.add_done_callback(_under_way.discard)
    try:
        await asyncio.wait([task, patience], return_when=asyncio.FIRST_COMPLETED)
    finally:
        patience.cancel()
        if not task.done():
            task.add_done_callback(_log_failure)
    if task.done():
        task.result()


def _log_failure(task: asyncio.Task[Run]) -> None:
    if not task.cancelled() and (error := task.exception()):
        _log.warning("%s", error)
