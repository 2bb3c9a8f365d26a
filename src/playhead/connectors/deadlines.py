"""Timeouts that do not count the time for which the event loop stood still.

An answer that came meanwhile has not been read, and a request may not even have left. Neither is the fault of
whoever is being waited for.
"""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any, cast
from weakref import WeakKeyDictionary, WeakSet

_TICK_SECONDS = 0.05
# A task is cancelled again after this long, as a TaskGroup can lose a cancellation.
_CLEAN_UP_SECONDS = 10.0


class _Watch:
    """Ticks for as long as anybody has a deadline, and adds up how late it was."""

    def __init__(self) -> None:
        self.deadlines = 0
        self.distant: dict[Deadline, None] = {}  # most are called off before the next tick gives them a timer
        self._stalled = 0.0
        self._next: float | None = None

    def time(self, loop: asyncio.AbstractEventLoop) -> float:
        """By a clock that stands still when the loop does."""
        now = loop.time()
        if self._next is None:
            self._schedule(loop)
        elif (late := now - self._next) > _TICK_SECONDS:
            self._stalled, self._next = self._stalled + late, now
        return now - self._stalled

    def _schedule(self, loop: asyncio.AbstractEventLoop) -> None:
        self._next = loop.time() + _TICK_SECONDS
        loop.call_at(self._next, self._tick, loop)

    def _tick(self, loop: asyncio.AbstractEventLoop) -> None:
        now, distant, self.distant = self.time(loop), self.distant, {}
        self._next = None
        for deadline in distant:
            deadline.set_timer(now)
        if self.deadlines:
            self._schedule(loop)


_watches: WeakKeyDictionary[asyncio.AbstractEventLoop, _Watch] = WeakKeyDictionary()


class Deadline:
    """Calls `expire` once the loop has been running for that long."""

    def __init__(self, seconds: float, expire: Callable[[], object]) -> None:
        loop = self._loop = asyncio.get_running_loop()
        watch = self._watch = _watches.get(loop) or _watches.setdefault(loop, _Watch())
        watch.deadlines += 1
        now = watch.time(loop)
        self._due = now + seconds
        self._expire: Callable[[], object] | None = expire
        self._timer: asyncio.Handle | None = None
        if seconds > 2 * _TICK_SECONDS:
            watch.distant[self] = None
        else:
            self.set_timer(now)

    def set_timer(self, now: float) -> None:
        self._timer = self._loop.call_later(self._due - now, self._check)

    def cancel(self) -> None:
        if self._expire is not None:
            self._expire = None
            self._watch.deadlines -= 1
            if self._timer is None:
                del self._watch.distant[self]
            else:
                self._timer.cancel()

    def _check(self) -> None:
        if self._due - (now := self._watch.time(self._loop)) > 0.001:
            self.set_timer(now)
        else:  # after the tasks that this round's answers have woken
            self._timer = self._loop.call_soon(self._pass)

    def _pass(self) -> None:
        expire = cast("Callable[[], object]", self._expire)
        self.cancel()
        expire()


class Timeout:
    """Cancels this task after that long, unless it is lifted. With `with`, it is as `asyncio.timeout`."""

    def __init__(self, seconds: float | None) -> None:
        self._task = cast("asyncio.Task[Any]", asyncio.current_task())
        self._strikes = 0
        self._deadline = None if seconds is None else Deadline(seconds, self._strike)

    def lift(self) -> bool:
        """Whether it has cancelled the task, and `stop` has not."""
        if self._deadline is not None:
            self._deadline.cancel()
        if not self._strikes:
            return False
        for _ in range(self._strikes):
            self._task.uncancel()
        self._strikes = 0
        return self._task not in _stopped

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self.lift() and kind is asyncio.CancelledError:
            raise TimeoutError

    def _strike(self) -> None:
        self._strikes += 1
        self._task.cancel()
        self._deadline = Deadline(_CLEAN_UP_SECONDS, self._strike)


_stopped: WeakSet[asyncio.Task[Any]] = WeakSet()


def stop(task: asyncio.Task[Any]) -> None:
    """Cancel it, and remember that: a TaskGroup cancels its task too, and may leave it looking cancelled."""
    _stopped.add(task)
    if task.cancel():
        again = Deadline(_CLEAN_UP_SECONDS, partial(stop, task))
        task.add_done_callback(lambda _: again.cancel())


def is_stopped(task: asyncio.Task[Any] | None) -> bool:
    return task in _stopped


def comes_of_cancelling(error: BaseException) -> bool:
    """Whether this task was stopped midway. An action may also raise CancelledError by itself."""
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, asyncio.CancelledError | TimeoutError):
        cause = cause.__context__
    return is_stopped(asyncio.current_task()) or (
        isinstance(cause, asyncio.CancelledError) and is_cancelling()
    )


def is_cancelling() -> bool:
    """Whether anybody has told this task to stop."""
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0
