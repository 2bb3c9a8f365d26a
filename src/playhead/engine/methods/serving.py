"""The engine as a service: a worker, published events and telemetry."""

from __future__ import annotations

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from concurrent import futures
from contextlib import asynccontextmanager
from contextvars import copy_context
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from playhead.definition.workflow import DEFAULT_QUEUE
from playhead.engine import arguments
from playhead.engine.execution import DRAIN_SECONDS
from playhead.engine.lookups import deed
from playhead.engine.scope import scope
from playhead.store.records import Duties
from playhead.values.acting import who
from playhead.values.errors import InvalidInput, RunStateError
from playhead.values.json import Json
from playhead.values.limits import SLOTS
from playhead.values.release import VERSION
from playhead.values.times import format_instant

if TYPE_CHECKING:
    from opentelemetry.trace import TracerProvider

    from playhead.engine.engine import Engine
    from playhead.runtime.workers.publishing import Reach
    from playhead.runtime.workers.worker import Worker

T = TypeVar("T")
E = TypeVar("E", bound="Engine")

LEASE_SECONDS = 30.0
MOST_RUNS = 200
_QUEUE = re.compile("[A-Za-z0-9_-]+")
_SHORTEST_LEASE_SECONDS = 1
_ENGINES_APART = 8  # at a time, each with a connection


async def work(
    self: Engine,
    *,
    lease: float = LEASE_SECONDS,
    most_runs: int = MOST_RUNS,
    until_idle: bool = False,
    queues: Collection[str] = (),
    slots: int = SLOTS,
) -> None:
    """Execute queued, due and abandoned runs and fire schedules, until `drain()` or until nothing is due.

    Others take its runs over if it stands still for `lease` seconds. It keeps `most_runs` in memory. With
    `queues`, it makes only their attempts, `slots` at a time; "default" among them adds the rest.
    """
    from playhead.telemetry.endings import log_endings

    if lease < _SHORTEST_LEASE_SECONDS or most_runs < 1:
        raise InvalidInput("A worker needs a lease of at least 1s, and room for at least one run.")
    worker = _worker(self, _duties(self, queues, slots), lease, most_runs)
    if not self.is_draining:
        self._execution.worker = worker
        self._execution.observers.append(logging := partial(log_endings, self._execution.runner.host))
        try:
            await worker.work(until_idle)
        finally:
            self._execution.worker = None
            self._execution.observers.remove(logging)


@asynccontextmanager
async def serve_queues(self: Engine, queues: Collection[str], slots: int = SLOTS) -> AsyncIterator[None]:
    """Meanwhile, this engine makes the attempts that its own runs have for these queues."""
    duties = _duties(self, queues, slots)
    if not duties.queues:
        yield
        return
    duties.takes_runs, duties.own_runs_only = False, True
    execution = self._execution
    worker = execution.worker = _worker(self, duties, LEASE_SECONDS, MOST_RUNS)
    execution.runner.host.served = duties.queues
    task = asyncio.create_task(worker.work())
    try:
        yield
    finally:
        if not self.is_draining:
            worker.stop(DRAIN_SECONDS)
        try:
            await task
        finally:
            execution.worker, execution.runner.host.served = None, ()


def _duties(self: Engine, queues: Collection[str], slots: int) -> Duties:
    names = sorted({queues} if isinstance(queues, str) else set(queues))
    if bad := [name for name in names if not _QUEUE.fullmatch(name)]:
        raise InvalidInput(
            f"{bad[0]!r} is not a queue's name. Use letters, digits, _ and -, and name each by itself."
        )
    if slots < 1:
        raise InvalidInput("A worker needs at least one slot.")
    others = [name for name in names if name != DEFAULT_QUEUE]
    return Duties(others != names or not names, others, slots if others else 0, False, self._clock(), VERSION)


def _worker(self: Engine, duties: Duties, lease: float, most_runs: int) -> Worker:
    from playhead.runtime.workers.lease import ThreadedLease
    from playhead.runtime.workers.worker import Worker

    if (execution := self._execution).worker is not None:
        raise RunStateError("This engine has a worker already.")
    take_lease = partial(ThreadedLease, self._location)
    return Worker(execution.runner, self._catalog, execution.publisher, take_lease, lease, most_runs, duties)


async def workers(self: Engine) -> list[dict[str, Json]]:
    """Those that are alive, with what they serve and how much they have in hand."""
    store = self._store
    loads, sees_all = store.ownership.loads(), scope() is None
    return [
        {
            "id": id,
            "queues": [DEFAULT_QUEUE] * duties.takes_runs + duties.queues,
            "runs": loads.get(id, 0) if sees_all else None,
            "attempts": len(store.jobs.of_worker(id)) if sees_all else None,
            "slots": duties.slots,
            "since": format_instant(duties.since),
            "version": duties.version,
        }
        for id, duties in store.ownership.workers().items()
        if not duties.own_runs_only
    ]


def worker_problem(self: Engine) -> str | None:
    """Why this engine is not doing a worker's work, or None if it is."""
    if self.is_draining:
        return "The worker is stopping."
    return "The worker is not running." if self._execution.worker is None else self._execution.worker.problem


def _threads() -> futures.Executor:
    """Not the loop's own, which attempts need for looking hosts up."""
    from playhead.connectors.threads import pool

    return pool("apart", _ENGINES_APART)


async def apart(self: E, work: Callable[[E], Awaitable[T]]) -> T:
    """Do long work with a second engine, on a thread of its own, so that this one's runs go on.

    It is done in the caller's name and scope.
    """

    async def with_another() -> T:
        async with type(self)(self._location) as other:
            other._clock = self._clock
            return await work(other)

    return await asyncio.wrap_future(
        _threads().submit(copy_context().run, lambda: asyncio.run(with_another()))
    )


async def publish(self: Engine, name: str, payload: Json = None) -> Reach:
    """Give an event to every wait that matches, and to `event` triggers. It is kept for later waits."""
    from playhead.runtime.host.publication import Publication

    event = Publication(
        arguments.event_name(name), arguments.json_value("The payload", payload), self._clock()
    )
    publisher = self._execution.publisher
    event.actor, event.note = who()
    number = publisher.publish(event, deed(self, "publish"))
    while (reach := publisher.reach(number)) is None:
        await asyncio.sleep(0)
        publisher.hand_on()
    publisher.hand_on()  # what its triggers have published in turn
    publisher.expire()
    return reach


def trace(self: Engine, provider: TracerProvider | None = None) -> None:
    """Emit OpenTelemetry spans for runs and attempts, by default through the global provider."""
    try:
        from playhead.telemetry.tracing import Tracing
    except ImportError as error:
        raise InvalidInput(
            f'Tracing needs the extra "otel" ({error}). In Playhead\'s folder: pip install ".[otel]"'
        ) from error
    self._execution.observers.append(Tracing(self._execution.runner.host, provider).observe)
