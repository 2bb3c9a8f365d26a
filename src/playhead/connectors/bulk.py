"""Keeps the work on a large answer off the event loop, where every other run would wait for it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress
from typing import TypeVar

from playhead.connectors.threads import pool
from playhead.values.plain import is_large

T = TypeVar("T")

# They share the interpreter with the loop, so more would only slow it and hold more values at once.
_THREADS = 2


async def digested(answer: object, work: Callable[[], T]) -> T:
    """Does `work`, on a thread if `answer` is large."""
    return await aside(work) if is_large(answer) else work()


async def aside(work: Callable[[], T]) -> T:
    """The answer has come, so no cancellation loses it."""
    return await to_its_end(pool("bulk", _THREADS), work)


async def to_its_end(threads: Executor, work: Callable[[], T]) -> T:
    future = asyncio.get_running_loop().run_in_executor(threads, work)
    while not future.done():
        with suppress(asyncio.CancelledError):
            await asyncio.wait([future])
    return future.result()
