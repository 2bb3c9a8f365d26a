"""New runs."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING

from msgspec import structs

from playhead.engine import arguments
from playhead.engine.arguments import Path
from playhead.engine.execution import OnStart, call_hook, policy_for
from playhead.engine.lookups import pinned_of, warn_if_imported
from playhead.engine.results import Deployment, Run
from playhead.engine.uploads import uploaded
from playhead.history.events import RunStarted
from playhead.runtime.host.new_run import opening
from playhead.runtime.host.owned_tree import FOREGROUND, PARK
from playhead.values.errors import InvalidInput
from playhead.values.files import files_in
from playhead.values.json import Json

if TYPE_CHECKING:
    from playhead.definition.pinned import Pinned
    from playhead.engine.engine import Engine
    from playhead.lineage.planning import ForkPlan
    from playhead.resolve.resolver import Resolved


async def run(
    self: Engine,
    workflow: Path | Deployment | Resolved,
    input: Mapping[str, Json] | None = None,
    *,
    id: str | None = None,
    park: bool = False,
    inject: Mapping[str, Json] | None = None,
    from_snapshot: Json = None,
    snapshot_file: Path | None = None,
    on_start: OnStart = None,
) -> Run:
    """Run a workfile or a deployment until it ends or is held; with `park`, also until it only waits.

    `inject` gives steps their outputs, by position. `from_snapshot` is a snapshot's document, whose input
    `input` overrides. `on_start(id)` is called once the run is in the store.
    """
    pinned, folder = pinned_of(self, workflow)
    given = arguments.injections(pinned.root, inject)
    old = None
    if from_snapshot is not None:
        from playhead.lineage.snapshots import read_snapshot

        old = read_snapshot(from_snapshot, pinned.root)
        input, given = (
            old.input | arguments.json_mapping("input", input),
            arguments.injections(pinned.root, old.outputs) | given,
        )
    async with uploaded(self, input) as (input, upload):
        started = _opening(self, pinned, folder, input)
        started.inject = given or None
        if old is not None:
            started.ledger, started.passes = old.ledger, old.passes
            started.actors, started.trigger = old.actors or None, old.trigger
        owned = self._execution.begin(id, started, policy_for(park), upload, old.values if old else None)
        return await self._execution.attend(owned, on_start, snapshot_file)


async def start(
    self: Engine,
    workflow: str | Deployment,
    input: Mapping[str, Json] | None = None,
    *,
    id: str | None = None,
) -> Run:
    """Queue a run of a deployment, or of a workflow's current one. It stays `pending` until taken up."""
    deployment = await self.deployment(workflow) if isinstance(workflow, str) else workflow
    async with uploaded(self, input) as (input, upload):
        started = _opening(self, *pinned_of(self, deployment), input)
        started.queued = True
        return await self._execution.attend(self._execution.begin(id, started, PARK, upload))


async def do(
    self: Engine,
    action: str,
    with_: Mapping[str, Json] | None = None,
    *,
    id: str | None = None,
    on_start: OnStart = None,
) -> Run:
    """Run one action as a recorded run with no workfile."""
    from playhead.resolve.resolver import resolve_action

    async with uploaded(self, with_) as (with_, upload):
        given = arguments.json_mapping("argument", with_)
        # A new run takes over the files of its input alone.
        input = {name: value for name, value in given.items() if upload and files_in(value)}
        resolved = resolve_action(action, given, os.getcwd(), input)
        started = _opening(self, *pinned_of(self, resolved), input)
        return await self._execution.attend(self._execution.begin(id, started, FOREGROUND, upload), on_start)


async def fork(
    self: Engine,
    run_id: str,
    *,
    file: Path | Resolved | None = None,
    from_: str | None = None,
    rename: Mapping[str, str] | None = None,
    drop: Collection[str] = (),
    id: str | None = None,
    park: bool = False,
    queue: bool = False,
    on_plan: Callable[[ForkPlan], object] | None = None,
    on_start: OnStart = None,
) -> Run:
    """Go on from the latest run of this one's lineage, in a new run that repeats none of its effects.

    `from_` is a position to redo, with all after it. `rename` and `drop` say what became of steps that
    `file` lacks. `on_plan` is told beforehand what will happen. With `queue`, the fork stays `pending`.
    """
    from playhead.lineage import forking
    from playhead.runtime.host.runner import Resumption

    store, catalog, now = self._store, self._catalog, self._clock()
    how = forking.Mending(
        redo_from=from_, rename=rename or {}, drop=[drop] if isinstance(drop, str) else drop
    )
    if file:
        how.pinned, how.folder = pinned_of(self, file)
    elif how.rename or how.drop:
        raise InvalidInput("--rename and --drop are about an edited workfile. Give that with --file.")
    fork = forking.prepare(store, catalog, run_id, arguments.new_run_id(id, now), how, now)
    if fork.source.imported:
        warn_if_imported(self, structs.replace(fork.source, resolution=fork.started.resolution))
    if on_plan is not None:
        from playhead.lineage.planning import rehearse

        on_plan(rehearse(catalog, fork))
    forking.create(store, catalog, fork, None if queue else self._execution.runner.host.owner)
    if not queue and (owned := self._execution.runner.take_up(fork.id, Resumption(policy_for(park)))):
        return await self._execution.attend(owned, on_start)
    if on_start is not None:
        call_hook("on_start", on_start, fork.id)
    return await self.get(fork.id)


def _opening(self: Engine, pinned: Pinned, folder: str, input: Mapping[str, Json] | None) -> RunStarted:
    return opening(self._catalog, pinned, folder, arguments.json_mapping("input", input), self._clock())
