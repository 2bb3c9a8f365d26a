"""Going on with runs, and telling them things."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import wraps
from typing import TYPE_CHECKING, TypeVar, cast, get_args

from playhead.engine import arguments
from playhead.engine.arguments import Path
from playhead.engine.execution import OnStart, policy_for
from playhead.engine.lookups import deed, warn_if_imported
from playhead.engine.results import Run, Settlement
from playhead.history.events import FINAL, UNFINISHED
from playhead.runtime.host.owned_tree import WIND_UP
from playhead.runtime.tree.messages import Cancel, Signal
from playhead.store.ownership import OwnedElsewhere
from playhead.values.errors import InvalidInput, PlayheadError, RunStateError, UnknownRun
from playhead.values.json import Json, fingerprint
from playhead.values.positions import root_of, under_root

if TYPE_CHECKING:
    from playhead.engine.engine import Engine

M = TypeVar("M", bound=Callable[..., Awaitable[object]])


def _reaching_successors(method: M) -> M:
    """An upgraded run's id leads to its latest successor, even if the upgrade comes during the call."""

    @wraps(method)
    async def following(self: Engine, run_id: str, *arguments: object, **options: object) -> object:
        while True:
            id = self._store.lineages.current(run_id).id
            try:
                result = await method(self, id, *arguments, **options)
            except (RunStateError, UnknownRun):
                if self._store.lineages.current(run_id).id == id:
                    raise
            else:
                if (
                    getattr(result, "status", None) != "upgraded"
                    or self._store.lineages.current(run_id).id == id
                ):
                    return result

    return cast(M, following)


@_reaching_successors
async def resume(
    self: Engine,
    run_id: str,
    *,
    park: bool = False,
    retry_ambiguous: bool = False,
    discard_checkpoint: bool = False,
    accept_versions: bool = False,
    force: bool = False,
    snapshot_file: Path | None = None,
    on_start: OnStart = None,
) -> Run:
    """Go on with a run, as `run` would. A child's id resumes its whole tree, and gives the child."""
    from playhead.runtime.host.runner import Resumption

    row = self._store.runs.get(run_id)
    if row.status == "failed":
        raise RunStateError(
            f'Run "{run_id}" has failed ({row.error_code}), and a final run never changes. '
            f"Redo what is left in a new run: playhead fork {row.root}"
            + (" --file FILE" if row.error_code == "fault" else "")
        )
    if row.status not in FINAL:
        how = Resumption(policy_for(park), True, retry_ambiguous, discard_checkpoint, accept_versions, force)
        if owned := self._execution.runner.take_up(row.root, how):
            warn_if_imported(self, row)
            if retry_ambiguous:
                with self._store.database.writing():
                    self._store.audit.add(deed(self, "settle", row))
            run = await self._execution.attend(owned, on_start, snapshot_file)
            if owned.deserted and self._execution.drain_seconds is None:
                return await self.resume(run_id, park=park, snapshot_file=snapshot_file)
            return run if run.id == run_id else await self.get(run_id)
    elif row.parent is None:
        self._execution.runner.host.hand_on_stored()  # what its last commit emitted, if a crash came between
    return await self.get(run_id)


async def resume_all(self: Engine, **options: bool) -> dict[str, Run | PlayheadError]:
    """Resume every unfinished run together, but for imported ones. A refusal stops no other."""
    rows = self._store.runs.newest(UNFINISHED)
    return await resume_each(self, [row.id for row in rows if not row.imported][::-1], **options)


async def resume_each(engine: Engine, ids: list[str], **options: bool) -> dict[str, Run | PlayheadError]:
    outcomes = await asyncio.gather(*(resumed_or_refused(engine, id, **options) for id in ids))
    return dict(zip(ids, outcomes, strict=True))


async def resumed_or_refused(engine: Engine, run_id: str, **options: bool) -> Run | PlayheadError:
    try:
        return await engine.resume(run_id, snapshot_file=None, on_start=None, **options)
    except PlayheadError as error:
        return error


@_reaching_successors
async def signal(
    self: Engine,
    run_id: str,
    name: str,
    payload: Json = None,
    *,
    key: str | None = None,
    to: str | None = None,
) -> bool:
    """Send an event to a run that is not final. False if one with that `key` was sent before.

    With `to`, a position, it is for that wait alone, and is refused unless the wait will take it.
    """
    signal = Signal(arguments.event_name(name), arguments.json_value("The payload", payload))
    row = self._store.runs.get(run_id)
    if key is not None:
        given = arguments.json_value("The key", key)
        members = self._store.lineages.members(self._store.runs.get(row.root))
        # A key is hashed with the id that its run had then.
        names = {under_root(run.id, run_id) for run in members}
        names |= {run.id for run in self._store.lineages.succession(row, back=True)}
        keys = {name: f"signal {fingerprint([name, given])}" for name in names}
        key = keys.pop(run_id)
        if row.ended_at is None and any(
            self._store.inbox.has_key(root_of(name), k) for name, k in keys.items()
        ):
            return False
    if to is None:
        return self._execution.send(row, signal, key)
    from playhead.engine.answering import answer

    with self._store.database.writing():
        if sent := answer(self._store, self._catalog, self._clock, run_id, to, signal, key):
            self._store.audit.add(deed(self, "signal", row))
    self._execution.notice(row)
    return sent


@_reaching_successors
async def cancel(self: Engine, run_id: str, *, force: bool = False) -> Run:
    """Ask for cancellation, and wind up a run that nobody owns. `force` skips `undo` and `finally`."""
    from playhead.runtime.host.runner import Resumption

    row = self._store.runs.get(run_id)
    if row.status not in FINAL:
        self._execution.send(row, Cancel(force))
        # Winding an imported run up would run its code, unless that is skipped.
        skips_code = force and row.parent is None
        if row.root not in self._execution.runner.host.trees and (skips_code or not row.imported):
            with suppress(OwnedElsewhere):
                if owned := self._execution.runner.take_up(row.root, Resumption(WIND_UP, release=False)):
                    await self._execution.attend(owned)
    return await self.get(run_id)


@_reaching_successors
async def settle(
    self: Engine,
    run_id: str,
    position: str,
    decision: Settlement,
    result: Json = None,
    *,
    attempt: int | None = None,
) -> None:
    """Decide a held attempt: `succeeded` with `result`, `failed` with no effect, or `retry`.

    In a fork, `keep` lets the old result stand, also where the fork is yet to hold. A position in a child
    reads `call@1/step`, and a `*` stands for any one index or id. With `attempt`, no other attempt is
    decided. The run goes on with its owner, or when it is resumed.
    """
    from playhead.engine.settling import keep, settle

    if decision not in get_args(Settlement):
        raise InvalidInput(f'{decision!r} is not a decision: use "succeeded", "failed", "retry" or "keep".')
    result = arguments.json_value("The result", result)
    place = self._store, self._catalog, self._clock, run_id, position
    with self._store.database.writing():
        rows = [keep(*place, attempt)] if decision == "keep" else settle(*place, decision, result, attempt)
        self._store.audit.add(deed(self, "settle", self._store.runs.get(run_id)))
    for row in rows:
        self._execution.notice(row)
