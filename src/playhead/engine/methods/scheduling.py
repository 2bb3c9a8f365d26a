"""Pausing and backfilling schedules."""

from __future__ import annotations

from typing import TYPE_CHECKING

from playhead.engine.lookups import deed
from playhead.engine.results import Backfill, TriggerState
from playhead.values.errors import InvalidInput, UnknownRun
from playhead.values.suggest import did_you_mean

if TYPE_CHECKING:
    from playhead.engine.engine import Engine


async def pause(self: Engine, workflow: str, trigger: str | None = None) -> list[TriggerState]:
    """Keep a schedule from firing, or all that the workflow has or will have. Gives its triggers."""
    await _schedules(self, workflow, trigger)
    table = self._store.triggers
    with self._store.database.writing():
        table.hold_schedules(workflow)
        paused = {name for _, name in table.pauses(workflow)}
        if not paused & {"", trigger}:
            table.set_pauses(workflow, paused | {trigger or ""})
            self._store.audit.add(deed(self, f"pause {trigger or 'schedules'}", workflow=workflow))
    return await self.triggers(workflow)


async def unpause(self: Engine, workflow: str, trigger: str | None = None) -> list[TriggerState]:
    """Let a schedule fire again, or all of them. Its `missed` decides about what fell in between."""
    await _schedules(self, workflow, trigger)
    schedules, table = await _schedules(self, workflow, None), self._store.triggers
    with self._store.database.writing():
        table.hold_schedules(workflow)
        before = {name for _, name in table.pauses(workflow)}
        named = before - {""} | {*schedules} if "" in before else before
        if (after := set() if trigger is None else named - {trigger}) != before:
            table.set_pauses(workflow, after)
            self._store.audit.add(deed(self, f"unpause {trigger or 'schedules'}", workflow=workflow))
    return await self.triggers(workflow)


async def backfill(
    self: Engine, workflow: str, trigger: str | None = None, *, from_: str, until: str, dry_run: bool = False
) -> Backfill:
    """Queue the past occurrences that have had no run, oldest first. Calling it again does no harm.

    `from_` and `until` are dates or times in the workflow's zone, or instants. `until` is left out.
    """
    from playhead.engine.backfilling import Backfiller

    names = await _schedules(self, workflow, trigger)
    record = deed(self, "backfill", workflow=workflow)

    async def fill(other: Engine) -> Backfill:
        filler = Backfiller(other._store, other._catalog, self._clock, workflow, names, from_, until)
        return filler.rehearse() if dry_run else filler.fill(record)

    return await self.apart(fill)


async def _schedules(engine: Engine, workflow: str, wanted: str | None) -> list[str]:
    triggers = {state.name: state.kind for state in await engine.triggers(workflow)}
    if wanted is not None and wanted not in triggers:
        advice = did_you_mean(wanted, triggers) or ""
        raise UnknownRun(f'"{workflow}" has no trigger {wanted!r}. {advice}'.strip())
    names = [name for name, kind in triggers.items() if kind == "schedule" and wanted in (None, name)]
    if not names:
        raise InvalidInput(f'"{wanted}" is not a schedule.' if wanted else f'"{workflow}" has no schedule.')
    return names
