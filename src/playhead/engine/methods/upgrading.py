"""Moving runs in progress to a mended workfile."""

from __future__ import annotations

import asyncio
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from playhead.engine.arguments import Path
from playhead.engine.lookups import pinned_of, start_of
from playhead.engine.results import Deployment, Upgraded
from playhead.runtime.tree.messages import Upgrade, signed
from playhead.store.handover import keep_target
from playhead.store.ownership import OwnedElsewhere
from playhead.store.records import RunRow
from playhead.values.errors import InvalidInput, RunStateError, UnknownRun
from playhead.values.json import encode

if TYPE_CHECKING:
    from playhead.engine.engine import Engine
    from playhead.resolve.resolver import Resolved

_POLL_SECONDS = 0.05


async def upgrade(
    self: Engine,
    run_id: str,
    *,
    file: Path | Deployment | Resolved | None = None,
    rename: Mapping[str, str] | None = None,
    drop: Collection[str] = (),
    dry_run: bool = False,
) -> Upgraded:
    """Have a successor carry the run on, under `file` or else its workflow's current deployment.

    It executes nothing. If a process is executing the run, it waits for the attempts in flight to end.
    """
    from playhead.lineage.successors import Unheard

    store = self._store
    first = store.lineages.current(run_id)
    target = pinned_of(self, file) if file else None
    try:
        pinned, folder = target or pinned_of(self, await self.deployment(first.workflow))
    except UnknownRun as error:
        return Upgraded(run_id, "refused", None, f"{error} Or give the workfile with --file.")
    order = Upgrade(pinned.id, folder, dict(rename or {}), [drop] if isinstance(drop, str) else [*drop])
    signed(order)
    while True:
        row = store.lineages.current(run_id)
        if (row.resolution, start_of(store, row).folder) == (pinned.id, folder):
            successor = None if row.id == run_id else row.id
            return Upgraded(run_id, "current" if row.id == first.id else "upgraded", successor, None)
        try:
            return Upgraded(run_id, "upgraded", await _try(self, row, order, dry_run), None)
        except (OwnedElsewhere, Unheard) as error:
            if dry_run and store.ownership.has_workers():
                await asyncio.sleep(_POLL_SECONDS)
                continue
            if not (store.ownership.has_workers() or await self.is_executing(row.id)):
                if isinstance(error, Unheard):
                    return Upgraded(
                        run_id, "refused", None, f"{error} First: playhead resume {row.id} --park"
                    )
            else:
                await _ask_owner(self, row, order)
        except (InvalidInput, RunStateError) as error:
            if store.lineages.current(run_id) == row:
                return Upgraded(run_id, "refused", None, str(error))


async def _try(engine: Engine, row: RunRow, order: Upgrade, dry_run: bool) -> str | None:
    from playhead.lineage import upgrading
    from playhead.lineage.successors import Successors

    store, catalog, now = engine._store, engine._catalog, engine._clock()
    if row.parent is not None:
        raise InvalidInput(f'"{row.id}" is a child. Upgrade its top-level run: playhead upgrade {row.root}')
    if row.ended_at is not None:
        raise RunStateError(f"It has ended ({row.status}). To redo it: playhead fork {row.id} --file FILE")
    if row.imported:
        raise RunStateError("It was imported, and workers would execute its successor. Cancel and fork it.")
    if (name := catalog.pinned(order.resolution).resolution.workflow.name) != row.workflow:
        raise InvalidInput(f'It is a run of "{row.workflow}", and the workfile is named "{name}".')
    if dry_run or await engine.is_executing(row.id):  # a refusal disturbs no owner
        with store.database.reading():
            if (row := store.runs.get(row.id)).ended_at is not None:
                raise RunStateError("It has just ended.")
            Successors(store, catalog, row, order, row.id, now)
    return None if dry_run else upgrading.upgrade(store, catalog, row.id, order, now)


async def _ask_owner(engine: Engine, row: RunRow, order: Upgrade) -> None:
    """Returns when there may be news. The order is carried out even if this process dies."""
    from playhead.lineage.upgrading import orders_for

    store = engine._store
    with suppress(RunStateError), store.database.writing():
        keep_target(store, row.id, order.resolution, engine._catalog.pinned(order.resolution).contents)
        if order not in dict(orders_for(store, row.id)).values():
            store.inbox.send(row, encode(order), engine._clock)
    engine._execution.notice(row)
    await asyncio.sleep(_POLL_SECONDS)
    while store.ownership.is_owned(row.id) and orders_for(store, row.id):
        await asyncio.sleep(_POLL_SECONDS)
