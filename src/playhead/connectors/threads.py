"""Runs blocking functions on as many threads as it takes.

The standard executors cap their threads and join them at exit, so one stuck action would hold up the rest
and then the process. These threads are daemons, and end after a while without work.
"""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Executor
from contextlib import suppress
from contextvars import Context
from functools import cache, partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from playhead.connectors.attempt import Result

Returned = TypeVar("Returned")

_IDLE_SECONDS = 30
_MOST_KEPT = 1000

_jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
_idle = threading.Semaphore(0)


def _forget_threads() -> None:
    global _jobs, _idle
    _jobs, _idle = SimpleQueue(), threading.Semaphore(0)
    pool.cache_clear()


os.register_at_fork(after_in_child=_forget_threads)  # a forked process has none of them


@cache
def pool(name: str, size: int) -> Executor:
    """The process's one with that name, for work that must not take any number of threads."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(size, f"playhead-{name}")


class Raised(Exception):
    """Carries `SystemExit`, `StopIteration` and their kind, which a future or a coroutine cannot."""

    def __init__(self, error: BaseException) -> None:
        self.error = error


class Overruns(dict[str, "asyncio.Task[Result]"]):
    """What the threads whose attempts were given up will come to, by idempotency key."""

    def add(self, key: str, outcome: Coroutine[Any, Any, Result], *, keep: bool) -> "asyncio.Task[Result]":
        """`keep` it once it has ended: a step that is being confirmed hears it only by its next attempt."""
        for old in [old for old, task in self.items() if task.done()][:-_MOST_KEPT]:
            del self[old]
        task = self[key] = asyncio.create_task(outcome)
        if not keep:
            task.add_done_callback(lambda _: self.pop(key, None))
        return task

    async def answer(self, key: str) -> Result | None:
        """Waits for the thread, if there is one. Each answer is given once."""
        if (task := self.get(key)) is None:
            return None
        result = await asyncio.shield(task)
        self.pop(key, None)
        return result

    async def close(self) -> None:
        for task in self.values():
            task.cancel()
        await asyncio.gather(*self.values(), return_exceptions=True)


def on_thread(
    function: Callable[[], Returned], heir: asyncio.Future[Returned] | None = None
) -> asyncio.Future[Returned]:
    """It begins with no context variables, and any exception comes as `Raised`.

    Cancelling the future only abandons the call, whose outcome then goes to `heir`.
    """
    future: asyncio.Future[Returned] = asyncio.get_running_loop().create_future()
    if not _idle.acquire(blocking=False):
        threading.Thread(target=_work, name="playhead-action", daemon=True).start()
    _jobs.put(partial(_call, function, future, heir))
    return future


def _work() -> None:
    while True:
        try:
            _jobs.get(timeout=_IDLE_SECONDS)()
        except Empty:
            if _idle.acquire(blocking=False):  # or else a job that counts on this thread is on its way
                return


def _call(function: Callable[[], Any], future: asyncio.Future[Any], heir: asyncio.Future[Any] | None) -> None:
    try:
        finish = partial(_settle, future, heir, Context().run(function), None)
    except BaseException as error:
        finish = partial(_settle, future, heir, None, Raised(error))
    _idle.release()
    with suppress(RuntimeError):  # the loop has closed meanwhile
        future.get_loop().call_soon_threadsafe(finish)


def _settle(
    future: asyncio.Future[Any], heir: asyncio.Future[Any] | None, returned: Any, raised: Raised | None
) -> None:
    if future.done():
        if heir is not None:
            _settle(heir, None, returned, raised)
    elif raised is None:
        future.set_result(returned)
    else:
        future.set_exception(raised)
