"""What several of the engine's methods look up."""

from __future__ import annotations

import asyncio
import logging
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from playhead.engine import arguments
from playhead.engine.arguments import Path
from playhead.engine.results import Deployment
from playhead.history.events import Event, RunStarted
from playhead.history.shown import shown
from playhead.runtime.reader import HistoryReader
from playhead.store.records import AuditRow, DeploymentRow, RunRow
from playhead.store.store import Store
from playhead.values.acting import who
from playhead.values.collector import Importing
from playhead.values.json import Json, copied
from playhead.values.times import format_instant

if TYPE_CHECKING:
    from playhead.definition.pinned import Pinned
    from playhead.engine.engine import Engine
    from playhead.engine.following import Follower
    from playhead.resolve.resolver import Resolved

T = TypeVar("T")

_log = logging.getLogger("playhead")


def follower(engine: Engine, run_id: str, *, whole: bool = False) -> Follower:
    from playhead.engine.following import Follower

    row = engine._store.runs.get(run_id)
    return Follower(HistoryReader(engine._store, row.root), engine._catalog, row, whole)


async def aside(engine: Engine, work: Callable[[Store], T]) -> T:
    """Long work gets a thread and a connection of its own, so that runs go on."""

    def with_store() -> T:
        with Store.open(engine._location) as store:
            return work(store)

    return await asyncio.to_thread(with_store)


def pinned_of(engine: Engine, workflow: Path | Deployment | Resolved) -> tuple[Pinned, str]:
    if isinstance(workflow, Deployment):
        return engine._catalog.pinned(workflow.resolution), workflow.folder
    resolved = resolved_of(engine, workflow) if isinstance(workflow, str | os.PathLike) else workflow
    return engine._catalog.add(resolved.pinned), resolved.folder


def resolved_of(engine: Engine, workfile: Path) -> Resolved:
    with Importing():
        from playhead.resolve.resolver import resolve

    resolved = resolve(workfile)
    resolved.pinned = engine._catalog.add(resolved.pinned)
    return resolved


def shown_event(engine: Engine, run_id: str, seq: int, event: Event) -> dict[str, Json]:
    fields = shown(run_id, seq, event)
    if isinstance(event, RunStarted):
        fields["resolution"] = engine._catalog.pinned(event.resolution).document()
    return copied(fields)  # type: ignore[no-any-return]


def deployment_of(engine: Engine, row: DeploymentRow) -> Deployment:
    version = engine._catalog.pinned(row.resolution).resolution.workflow.version
    return Deployment(row.name, version, row.resolution, row.folder, format_instant(row.deployed_at))


def outdated_by(store: Store, current: DeploymentRow) -> int:
    """How many unfinished runs of its workflow are on other versions."""
    runs = store.runs.unfinished_by_resolution(current.name)
    return sum(runs.values()) - runs.get(current.resolution, 0)


def start_of(store: Store, row: RunRow) -> RunStarted:
    return HistoryReader(store, row.root).started(row.id)


def unfinished_in(store: Store, top: RunRow) -> list[RunRow]:
    """Of the run and its descendants."""
    return [row for row in (top, *store.runs.descendants(top)) if row.ended_at is None]


def warn_if_imported(engine: Engine, row: RunRow) -> None:
    if row.imported:
        _log.warning("%s", arguments.foreign_code_warning(row.root, engine._catalog.pinned(row.resolution)))


def deed(engine: Engine, action: str, row: RunRow | None = None, workflow: str | None = None) -> AuditRow:
    """For the audit, in the name of whoever is acting."""
    actor, note = who()
    workflow = engine._store.runs.get(row.root).workflow if row else workflow
    return AuditRow(engine._clock(), actor, action, workflow, row.id if row else None, note)
