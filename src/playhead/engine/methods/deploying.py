"""Deployments and their triggers."""

from __future__ import annotations

import os
from itertools import pairwise
from typing import TYPE_CHECKING

from playhead.definition.pinned import Pinned
from playhead.engine import arguments
from playhead.engine.arguments import Path
from playhead.engine.lookups import deed, deployment_of, outdated_by, resolved_of
from playhead.engine.results import (
    OUTCOMES,
    STATUSES,
    Deployment,
    PastDelivery,
    TriggerState,
    Version,
    past_delivery_of,
)
from playhead.store.records import DeploymentRow
from playhead.values.errors import InvalidInput, RunStateError, UnknownRun
from playhead.values.json import Json, decode, encode
from playhead.values.suggest import did_you_mean
from playhead.values.times import format_instant

if TYPE_CHECKING:
    from playhead.engine.engine import Engine


async def deploy(self: Engine, workfile: Path) -> Deployment:
    """Resolve a workfile once, and make that its workflow's current deployment."""
    from playhead.runtime.workers.cycles import cycle_warnings

    resolved = resolved_of(self, workfile)
    deployment = _make_current(self, resolved.pinned, resolved.folder, "deploy")
    cycles = cycle_warnings(self._store, self._catalog, resolved.pinned, os.fspath(workfile))
    deployment.warnings = resolved.warnings + cycles
    return deployment


async def versions(self: Engine, name: str | None = None) -> list[Version]:
    """The history of a workflow's deployments, oldest first; or those of all workflows. Raises UnknownRun."""
    contents, found = self._store.contents, []
    if name is not None and not contents.versions(name):
        await self.deployment(name)
    for workflow in contents.ever_deployed() if name is None else [name]:
        rows, runs = contents.versions(workflow), self._store.runs.unfinished_by_resolution(workflow)
        latest = {row.resolution: number for number, row in enumerate(rows, 1)}
        is_deployed = contents.deployment(workflow) is not None
        for number, (before, row) in enumerate(pairwise([None, *rows]), 1):
            assert row is not None
            count = runs.get(row.resolution, 0) if latest[row.resolution] == number else 0
            found.append(
                Version(number, _compared(self, row, before), is_deployed and number == len(rows), count)
            )
    return found


async def rollback(self: Engine, name: str, to: int | str | None = None) -> Deployment:
    """Deploy an earlier version again: the one with that number or `version`, or else the one before.

    After a rollback, the one before is what preceded that version when it was first deployed.
    """
    history = await self.versions(name)
    with self._store.database.writing():
        self._store.contents.hold(name)
        if len(self._store.contents.versions(name)) != len(history):
            raise RunStateError(f'"{name}" has just been deployed anew. See: playhead deployments {name}')
        target = _earlier(history, to)
        return _make_current(self, self._catalog.pinned(target.resolution), target.folder, "rollback")


def _earlier(history: list[Version], to: int | str | None) -> Deployment:
    last = history[-1].deployment
    if to is None and history[-1].is_current:
        same = (
            v
            for v in history
            if (v.deployment.resolution, v.deployment.folder) == (last.resolution, last.folder)
        )
        found = history[: next(same).number - 1][-1:]
    elif to is None:
        found = history[-1:]
    else:
        found = [
            version for version in history if str(to) in (str(version.number), version.deployment.version)
        ]
    if not found:
        lacks = "no earlier version" if to is None else f'no version "{to}"'
        raise InvalidInput(f'"{last.name}" has {lacks}. See: playhead deployments {last.name}')
    return found[-1].deployment


async def undeploy(self: Engine, name: str) -> None:
    """Nothing starts the workflow any more. Its runs go on, and `rollback` deploys it again."""
    await self.deployment(name)
    with self._store.database.writing():
        self._store.contents.hold(name)
        self._store.contents.undeploy(name)
        self._store.audit.add(deed(self, "undeploy", workflow=name))
        self._store.triggers.set_schedules(name, {}, 0)
        self._store.triggers.set_listeners(name, {})


def _make_current(engine: Engine, pinned: Pinned, folder: str, action: str) -> Deployment:
    from playhead.runtime.workers.schedules import rules, set_rules
    from playhead.runtime.workers.triggers import listened_for

    store = engine._store
    row = DeploymentRow(pinned.resolution.workflow.name, pinned.id, folder, engine._clock())
    with store.database.writing():
        store.contents.hold(row.name)
        deployment = _compared(engine, row, store.contents.deployment(row.name))
        store.triggers.hold_schedules(row.name)
        last = store.contents.versions(row.name)[-1:]
        store.contents.deploy(row, pinned.contents)
        store.audit.add(deed(engine, action, workflow=row.name))
        schedules = rules(pinned)
        if last:
            _move_pauses(engine, last[0], schedules)
        set_rules(store, row.name, schedules, row.deployed_at)
        store.triggers.set_listeners(row.name, listened_for(pinned))
    deployment.outdated = outdated_by(store, row)
    return deployment


def _move_pauses(engine: Engine, last: DeploymentRow, new: dict[str, str]) -> None:
    """A schedule that is renamed takes its pause along."""
    from playhead.runtime.workers.schedules import new_names, past_rules

    store, old = engine._store, past_rules(engine._catalog, last)
    paused = {name for _, name in store.triggers.pauses(last.name)}
    for name in sorted(paused & (old.keys() - new.keys())):
        if names := new_names(name, old, new):
            for one in sorted(names - paused):
                store.audit.add(deed(engine, f"pause {one}", workflow=last.name))
            store.triggers.set_pauses(last.name, paused := paused - {name} | names)


def _compared(engine: Engine, row: DeploymentRow, old: DeploymentRow | None) -> Deployment:
    deployment, pinned = deployment_of(engine, row), engine._catalog.pinned
    if old is not None:
        from playhead.resolve.changes import changes

        deployment.previous = old.resolution
        deployment.changes = changes(pinned(old.resolution), pinned(row.resolution))
        if old.folder != row.folder:
            deployment.changes.append(f"folder: {old.folder} became {row.folder}")
    return deployment


async def deployment(self: Engine, name: str) -> Deployment:
    """A workflow's current deployment. Raises UnknownRun."""
    if (row := self._store.contents.deployment(name)) is None:
        advice = did_you_mean(name, (row.name for row in self._store.contents.deployments()))
        if name.endswith((".yaml", ".yml")):
            advice = f"Deploy that file, then give the `name` in it. {advice or ''}".strip()
        raise UnknownRun(f'No workflow "{name}" is deployed. {advice or "Deploy it: playhead deploy FILE"}')
    return deployment_of(self, row)


async def deployments(self: Engine) -> list[Deployment]:
    return [deployment_of(self, row) for row in self._store.contents.deployments()]


async def triggers(self: Engine, workflow: str) -> list[TriggerState]:
    """Those of a workflow's current deployment."""
    from playhead.runtime.workers.schedules import is_paused, occurrences

    pinned = self._catalog.pinned((await self.deployment(workflow)).resolution)
    states, pauses = [], self._store.triggers.pauses(workflow)
    for name, trigger in pinned.root.workflow.triggers.items():
        state = TriggerState(name, trigger.kind, trigger.source, None)
        if trigger.kind == "schedule":
            state.paused = is_paused(pauses, workflow, name)
            if not state.paused and (due := next(occurrences(pinned, trigger, self._clock()), None)):
                state.next_at = format_instant(due)
        states.append(state)
    return states


async def deliveries(
    self: Engine,
    workflow: str,
    limit: int = 20,
    *,
    trigger: str | None = None,
    outcome: str | None = None,
    status: str | None = None,
    before: int | None = None,
) -> list[PastDelivery]:
    """What became of the firings of a workflow's triggers, newest first, from below the number `before`.

    `status` keeps those whose run has it.
    """
    for noun, given, known in (("an outcome", outcome, OUTCOMES), ("a status", status, STATUSES)):
        if given is not None and given not in known:
            raise InvalidInput(f'"{given}" is not {noun}. Use one of {", ".join(known)}.')
    rows = self._store.triggers.newest(
        workflow, limit, name=trigger, outcome=outcome, status=status, before=before
    )
    return [past_delivery_of(row) for row in rows]


async def state(self: Engine, workflow: str) -> dict[str, Json]:
    """What the workflow's runs have kept with `state.set`."""
    return {key: decode(value) for key, value in self._store.state.all(workflow).items()}


async def set_state(self: Engine, workflow: str, key: str, value: Json) -> None:
    """Correct one value. None removes it."""
    if not key or "\0" in key + workflow:
        raise InvalidInput("A key is text that is not empty, and has no NUL.")
    data = None if value is None else encode(arguments.json_value("The value", value))
    with self._store.database.writing():
        self._store.state.put(workflow, key, data)
        self._store.audit.add(deed(self, "set state", workflow=workflow))
