"""Runs as they stand, and their histories."""

from __future__ import annotations

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from msgspec.structs import asdict

from playhead.engine import arguments
from playhead.engine.lines import in_line
from playhead.engine.lookups import follower, shown_event, start_of
from playhead.engine.reports import Report, waits_of
from playhead.engine.results import STATUSES, LogEntry, Run, RunSummary, run_of, summary
from playhead.history.events import FINAL, RunStarted
from playhead.history.shown import shown_fields
from playhead.runtime.reader import HistoryReader
from playhead.runtime.tree.messages import opened
from playhead.store.records import RunRow
from playhead.store.remote_children import remote_children
from playhead.values.errors import DamagedHistory, InvalidInput
from playhead.values.json import Json, as_text, comparable, decode, encode
from playhead.values.positions import is_within
from playhead.values.times import format_instant

if TYPE_CHECKING:
    from playhead.engine.engine import Engine

_FOLLOW_SECONDS = 0.1
_FIRST_PAUSE_SECONDS = 0.01

_log = logging.getLogger("playhead")


async def get(self: Engine, run_id: str) -> Run:
    """A run as it stands. Raises UnknownRun."""
    with self._store.database.reading():
        row = self._store.runs.get(run_id)
        reader = HistoryReader(self._store, row.root)
        ended = reader.ended(run_id) if row.status in FINAL else None
        return run_of(run_id, row.workflow, row.status, reader.started(run_id), ended)


async def wait(self: Engine, run_id: str, *, timeout: str | float | None = None) -> Run:
    """The run, or its latest successor, once it has ended or is held. This executes nothing.

    After `timeout`, or when this engine drains, it gives the run as it stands: look at its `status`.
    """
    until = math.inf if timeout is None else time.monotonic() + arguments.seconds("timeout", timeout)
    pause, row = _FIRST_PAUSE_SECONDS, self._store.lineages.current(run_id)
    while True:
        with self._store.database.reading():  # so that no upgrade or decision comes between the looks
            row = self._store.lineages.succession(self._store.runs.again(row))[-1]
            is_over = row.status in FINAL or (row.status == "held" and not await _is_decided(self, row))
            if is_over or self.is_draining or time.monotonic() >= until:
                return await self.get(row.id)
        await asyncio.sleep(min(pause, until - time.monotonic()))
        pause = min(pause * 1.5, _FOLLOW_SECONDS)


async def _is_decided(self: Engine, row: RunRow) -> bool:
    """A held run that has yet to take a decision on it is about to go on."""
    orders = any(message["type"] != "signal" for message in await self.messages(row.id))
    return orders and await self.refusal(row.root) is None


async def list_(
    self: Engine,
    *,
    status: str | Sequence[str] | None = None,
    workflow: str | Sequence[str] | None = None,
    since: str | float | None = None,
    until: str | float | None = None,
    error_code: str | None = None,
    step: str | None = None,
    input: Mapping[str, Json] | None = None,
    before: str | None = None,
    limit: int | None = None,
    not_forked: bool = False,
    outdated: bool = False,
) -> list[RunSummary]:
    """Top-level runs, newest first, from the one after the run `before`.

    `since` and `until` are each a duration, a date or an instant. Text in `input` also matches a value
    with that JSON. `not_forked` leaves out the runs that a fork has gone on from. `outdated` keeps the
    unfinished ones that are not on their workflow's current deployment. `error_code` and `step`, an id or
    a position with `*`, find a run's failure or any one of its holds.
    """
    from playhead.engine.causes import explained

    statuses = [status] if isinstance(status, str) else status or ()
    if unknown := [name for name in statuses if name not in STATUSES]:
        raise InvalidInput(f'"{unknown[0]}" is not a status. Use one of {", ".join(STATUSES)}.')
    if limit is not None and limit < 0:
        raise InvalidInput(f"The limit is {limit}. Give 0 or more, or None for all runs.")
    start, end = (None if when is None else arguments.ago(when, self._clock()) for when in (since, until))
    if error_code is not None or step is not None:
        statuses = statuses or ("held", "failed", "cancelled")
    # The store knows only the codes of runs that have ended.
    code = None if "held" in statuses and self._store.runs.counts(["held"]) else error_code
    rows = self._store.runs.newest(statuses, workflow, start, code, before, not_forked, end, outdated, input)
    if input:
        rows = (row for row in rows if _has_input(start_of(self._store, row), input))
    rows = (row for row in rows if row.status == "held" or error_code in (None, row.error_code))
    runs = ((row, summary(row, self._store.lineages.members(row)[-1])) for row in rows)
    return list(islice((run for row, run in runs if explained(self, row, run, error_code, step)), limit))


async def forks(self: Engine, run_id: str) -> list[RunSummary]:
    """The runs that were forked from this one, oldest first."""
    return [summary(row) for row in self._store.runs.forks(run_id)]


async def history(
    self: Engine, run_id: str, *, after: int = 0, follow: bool = False
) -> AsyncIterator[dict[str, Json]]:
    """The run's events after that `seq`. With `follow`, goes on until the run has ended."""
    reader = HistoryReader(self._store, self._store.runs.get(run_id).root)
    async for _ in _rounds(self, run_id, follow):
        for event in reader.events(run_id, after):
            after += 1
            yield shown_event(self, run_id, after, event)
        if after == 0:
            raise DamagedHistory(f'The history of run "{run_id}" is missing.')


async def logs(
    self: Engine, run_id: str, position: str | None = None, *, follow: bool = False
) -> AsyncIterator[LogEntry]:
    """What the steps of a run and its descendants printed; or only those at or under a position.

    With `follow`, it goes on until the run and its successors have ended.
    """
    while True:
        async for entry in _logs(self, run_id, position, follow):
            yield entry
        if not (follow and (successor := self._store.lineages.successor(self._store.runs.get(run_id)))):
            return
        run_id = successor.id


async def _logs(self: Engine, run_id: str, position: str | None, follow: bool) -> AsyncIterator[LogEntry]:
    from playhead.engine.gauges import STREAM

    root, after = self._store.runs.get(run_id).root, 0
    prefixes = tuple(f"{run_id}/{position}{mark}" for mark in ".@/") if position else run_id + "/"
    async for _ in _rounds(self, run_id, follow):
        for number, line in self._store.histories.logs(root, after):
            after = number
            if line.stream != STREAM and f"{line.run}/{line.position}.".startswith(prefixes):
                yield LogEntry(line.run, line.position, line.attempt, line.stream, line.data.decode())


async def messages(self: Engine, run_id: str) -> list[dict[str, Json]]:
    """What was sent to a run or its descendants and is not yet taken.

    Each has `run`, `at` and `type`: `signal` (`name`, `payload`), `cancel` (`force`), `keep` (`pattern`)
    or `settle` (`position`, `attempt`, `decision`, `result`).
    """
    row = self._store.runs.get(run_id)
    shown = ("signal",) if row.ended_at else ("signal", "delivered", "cancel", "settle", "keep")
    messages = [
        {"run": letter.run, "at": format_instant(letter.at), **_message(self, row, letter.data)}
        for letter in self._store.inbox.letters(row.home)
        if is_within(letter.run, run_id)
    ]
    return [
        message | {"type": "signal"} if message["type"] == "delivered" else message
        for message in messages
        if message["type"] in shown
    ]


async def is_executing(self: Engine, run_id: str) -> bool:
    """Whether a live process owns the run. A `running` run without one has crashed."""
    row = self._store.runs.get(run_id)
    return self._store.ownership.is_owned(row.home) or any(
        self._store.ownership.is_owned(head) for head, _ in remote_children(self._store, row.root)
    )


async def ahead_of(self: Engine, run_id: str) -> list[str]:
    """The runs before this one in its `concurrency` queue, if it waits to be let in."""
    return self._store.lanes.ahead_of(run_id)


async def refusal(self: Engine, run_id: str) -> str | None:
    """Why a worker has held the run without taking it up."""
    return self._store.ownership.refusal(run_id)


async def report(self: Engine, run_id: str) -> Report:
    """The run, its forks, and what keeps it from ending."""
    run = await self.get(run_id)
    waits = [] if run.ended_at else waits_of(follower(self, run_id))
    return Report(
        **asdict(run),
        forks=[fork.id for fork in await self.forks(run_id)],
        waiting_for=[{"run": id, **shown_fields(node.waits_for)} for id, node in waits if node.waits_for],
        ahead=await self.ahead_of(run_id),
        in_line=in_line(self._store, self._store.runs.get(run_id)),
        refusal=await self.refusal(run_id),
        latest_successor=None if (current := self._store.lineages.current(run_id).id) == run_id else current,
    )


async def snapshot(self: Engine, run_id: str, status: str | None = None) -> dict[str, Json] | None:
    """With no state to read, or on any error, this logs a warning and gives None."""
    from playhead.views.snapshot import snapshot_of

    try:
        followed = follower(self, run_id, whole=True)
        progress = followed.catch_up()
        return decode(encode(snapshot_of(progress, status or followed.status)))  # type: ignore[no-any-return]
    except Exception as error:
        _log.warning('No snapshot of "%s": %s', run_id, error)
        return None


def _message(self: Engine, row: RunRow, data: bytes) -> dict[str, Json]:
    fields = decode(encode(opened(data, HistoryReader(self._store, row.root).packer)))
    return {name: value for name, value in fields.items() if name not in ("link", "kept", "early")}


async def _rounds(self: Engine, run_id: str, follow: bool) -> AsyncIterator[None]:
    """One round; or with `follow`, until one has begun after the run's end."""
    row = self._store.runs.get(run_id) if follow else None
    while row and self._store.runs.again(row).status not in FINAL:
        yield
        await asyncio.sleep(_FOLLOW_SECONDS)
    yield


def _has_input(started: RunStarted, wanted: Mapping[str, Json]) -> bool:
    given = started.input
    return all(
        name in given and (value == as_text(given[name]) or comparable(value) == comparable(given[name]))
        for name, value in wanted.items()
    )
