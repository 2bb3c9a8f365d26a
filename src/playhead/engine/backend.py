"""The engine as Playhead's own commands and server see it. What it adds is not public, and may change."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, BinaryIO

from playhead.engine import arguments
from playhead.engine.engine import Engine
from playhead.engine.lines import InLine, in_line
from playhead.engine.lookups import follower, outdated_by, start_of, warn_if_imported
from playhead.engine.methods.people import Token, token_of
from playhead.engine.results import (
    Delivery,
    Deployment,
    Run,
    RunSummary,
    Upgraded,
    Version,
    delivery_of,
    summary,
)
from playhead.engine.scope import in_scope, narrowed, scope
from playhead.engine.uploads import uploaded
from playhead.history.events import UNFINISHED
from playhead.store.access import Access
from playhead.store.database import retrying
from playhead.store.records import DeliveryRow, DeploymentRow, RunRow
from playhead.values.errors import AlreadyDecided, PlayheadError, RunStateError, StoreError, UnknownRun
from playhead.values.json import Json
from playhead.values.positions import root_of

if TYPE_CHECKING:
    import builtins

    from playhead.definition.workflow import Trigger, Workflow
    from playhead.engine.following import Follower
    from playhead.engine.gauges import Gauges
    from playhead.engine.links import Invitation
    from playhead.engine.webhooks import Posted
    from playhead.telemetry.metrics import Metrics
    from playhead.values.files import File

_UPGRADES_AT_ONCE = 200  # so that one run's attempt in flight holds up no other


class Backend(Engine):
    """Its lists and look-ups heed the scope. Before any other use of a run's id, `require_in_scope`."""

    @property
    def access(self) -> Access:
        return self._store.access

    def now(self) -> int:
        return self._clock()

    def in_line(self, run_id: str) -> builtins.list[InLine]:
        return in_line(self._store, self._store.runs.get(run_id))

    def valid_token(self, hash: str) -> Token | None:
        row = self.access.valid_token(hash, self._clock())
        return token_of(row) if row else None

    def require_in_scope(self, run_id: str) -> None:
        """Raises the same UnknownRun for another workflow's run as for one that does not exist."""
        if self._is_hidden(run_id):
            raise self._store.runs.unknown(run_id)

    def still_there(self, run_id: str, seen: RunRow | None) -> RunRow:
        """For whoever follows a run. Raises UnknownRun once the one that was `seen` has been deleted."""
        self.require_in_scope(run_id)
        return self._store.runs.again(seen) if seen else self._store.runs.get(run_id)

    def _is_hidden(self, run_id: str) -> bool:
        if scope() is None:
            return False
        top = self._store.runs.find(root_of(run_id))
        return top is None or not in_scope(top.workflow)

    async def get(self, run_id: str) -> Run:
        self.require_in_scope(run_id)
        return await super().get(run_id)

    async def list(self, **filters: Any) -> builtins.list[RunSummary]:
        if (before := filters.get("before")) and self._is_hidden(before):
            return []
        filters["workflow"] = narrowed(filters.get("workflow"))
        runs = await super().list(**filters)
        for run in runs:
            if run.latest and self._is_hidden(run.latest):
                run.latest = run.latest_status = None
        return runs

    async def forks(self, run_id: str) -> builtins.list[RunSummary]:
        return [fork for fork in await super().forks(run_id) if not self._is_hidden(fork.id)]

    async def export(self, run_id: str, file: BinaryIO, *, files: bool = False) -> None:
        if files and not all(in_scope(row.workflow) for row in self._lineage(run_id)):
            raise RunStateError("This run shares its files with one that is outside the token's scope.")
        await super().export(run_id, file, files=files)

    def has_files(self, run_id: str) -> bool:
        return bool(self._store.files.held(self._store.runs.get(run_id).root))

    def has_workers(self) -> bool:
        return self._store.ownership.has_workers()

    def gauges(self, run_id: str) -> Gauges:
        """What the steps of the run's whole tree have reported with `context.progress`."""
        from playhead.engine.gauges import Gauges

        return Gauges(self._store, self._store.runs.get(run_id).root)

    def unfinished(self) -> dict[str, int]:
        return self._store.runs.counts(UNFINISHED, scope())

    async def deployment(self, name: str) -> Deployment:
        """With a scope it suggests no other name."""
        if scope() is not None and not (in_scope(name) and self._store.contents.deployment(name)):
            raise UnknownRun(f'No workflow "{name}" is deployed.')
        return await super().deployment(name)

    async def deployments(self) -> builtins.list[Deployment]:
        return [deployment for deployment in await super().deployments() if in_scope(deployment.name)]

    async def versions(self, name: str | None = None) -> builtins.list[Version]:
        if name is not None and not in_scope(name):
            await self.deployment(name)
        return [version for version in await super().versions(name) if in_scope(version.deployment.name)]

    def follow(self, run_id: str, *, whole: bool = False) -> Follower:
        """The run's tree of steps, which `catch_up()` brings up to date."""
        return follower(self, run_id, whole=whole)

    def lineage_of(self, run_id: str) -> str:
        """The same for a run and its forks. Raises UnknownRun."""
        return self._store.runs.get(run_id).lineage or run_id

    def current(self, run_id: str) -> RunSummary:
        """The run, or its latest successor. Raises UnknownRun."""
        return summary(self._store.lineages.current(run_id))

    def renamed_since(self, run_id: str) -> set[str]:
        """The ids, old and new, of the steps that have been renamed in upgrades of this run."""
        later = self._store.lineages.succession(self._store.runs.get(run_id))[1:]
        renames = (start_of(self._store, row).rename or {} for row in later)
        return {id for rename in renames for pair in rename.items() for id in pair}

    async def upgrade_each(
        self, run_ids: Iterable[str], on_verdict: Callable[[Upgraded], object] | None = None, **options: Any
    ) -> builtins.list[Upgraded]:
        """`options` are those of `upgrade`. Any refusal but a failure of the store is a verdict."""
        room = asyncio.Semaphore(_UPGRADES_AT_ONCE)

        async def upgrade(id: str) -> Upgraded:
            async with room:
                try:
                    self.require_in_scope(id)
                    verdict = await self.upgrade(id, **options)
                except StoreError:
                    raise
                except PlayheadError as error:
                    verdict = Upgraded(id, "refused", None, str(error))
            if on_verdict is not None:
                on_verdict(verdict)
            return verdict

        # Runs whose `concurrency` key changes join their new lanes in the order in which they are upgraded.
        ids, places = [*run_ids], self._store.lanes.places()
        turns = sorted(range(len(ids)), key=lambda index: places.get(ids[index], 0))
        verdicts = dict(zip(turns, await asyncio.gather(*(upgrade(ids[n]) for n in turns)), strict=True))
        return [verdicts[index] for index in range(len(ids))]

    def outdated(self, workflow: str) -> int:
        """How many of its unfinished runs are not on its current deployment."""
        current = self._store.contents.deployment(workflow)
        return outdated_by(self._store, current) if current else 0

    def is_outdated(self, run_id: str) -> bool:
        row = self._store.runs.get(run_id)
        current = self._store.contents.deployment(row.workflow)
        can_move = not (row.parent or row.imported or row.ended_at)
        return can_move and current is not None and current.resolution != row.resolution

    async def rollback_from(self, name: str, latest: int, to: int) -> Deployment:
        """Raises AlreadyDecided unless the version numbered `latest` is still the current one."""
        contents = self._store.contents
        with self._store.database.writing():
            contents.hold(name)
            if len(contents.versions(name)) != latest or contents.deployment(name) is None:
                raise AlreadyDecided(f'Nothing was rolled back: "{name}" changed after this form was shown.')
            return await self.rollback(name, to)

    def latest_of(self, run_id: str) -> RunSummary:
        """The newest run in the lineage of this one's top-level run."""
        self.require_in_scope(run_id)
        return summary([row for row in self._lineage(run_id) if in_scope(row.workflow)][-1])

    def require_forkable(self, run_id: str) -> None:
        """A fork goes on from the newest run of the lineage, which may be of another workflow."""
        self.require_in_scope(run_id)
        if not in_scope(self._lineage(run_id)[-1].workflow):
            raise RunStateError("This run goes on in one that is outside the token's scope.")

    def _lineage(self, run_id: str) -> builtins.list[RunRow]:
        runs = self._store.runs
        return self._store.lineages.members(runs.get(runs.get(run_id).root))

    async def fork_of(self, run_id: str, from_: str | None, id: str) -> Run:
        """Queue a fork of this very run. Where `fork` would go on from a later one, raises AlreadyDecided."""
        from playhead.lineage import forking

        store, catalog = self._store, self._catalog
        self.require_forkable(run_id)
        try:
            fork = forking.prepare(
                store, catalog, run_id, id, forking.Mending(redo_from=from_), self._clock()
            )
            if fork.source.id == run_id:
                forking.create(store, catalog, fork)
                warn_if_imported(self, fork.source)
                return await self.get(id)
        except RunStateError:
            if self.latest_of(run_id).id == run_id:
                raise
        latest = self.latest_of(run_id)
        raise AlreadyDecided(
            f'Run "{run_id}" has been forked already, and goes on as "{latest.id}" ({latest.status}).'
        )

    def invitation(self, token: str) -> Invitation:
        """What a link may show. Raises UnknownRun, and LinkGone."""
        from playhead.engine import links

        return links.invitation(self._store, self._catalog, token, self._clock())

    def use_link(self, token: str, payload: Json) -> None:
        """As `invitation`, and raises InvalidInput, which does not use the link up."""
        from playhead.engine import links

        payload = arguments.json_value("The answer", payload)
        self._execution.notice(
            retrying(lambda: links.use(self._store, self._catalog, self._clock, token, payload))
        )

    def workflow_of(self, deployment: Deployment) -> Workflow:
        """What a deployment pins."""
        return self._catalog.pinned(deployment.resolution).root.workflow

    def webhook(self, workflow: str, name: str) -> tuple[DeploymentRow, Trigger]:
        """Raises UnknownRun, which suggests no other name."""
        if row := self._store.contents.deployment(workflow):
            trigger = self._catalog.pinned(row.resolution).root.workflow.triggers.get(name)
            if trigger and trigger.kind == "webhook":
                return row, trigger
        raise UnknownRun("There is no such webhook.")

    async def deliver(self, workflow: str, name: str, posted: Posted) -> tuple[Trigger, Delivery]:
        """Fire a webhook trigger, durably. Raises NotAuthentic, and then nothing is stored."""
        from playhead.engine.webhooks import authenticate, facts_of

        (deployment, trigger), now = self.webhook(workflow, name), self._clock()
        authenticate(f"{workflow}/{name}", trigger, posted, now)
        pinned = self._catalog.pinned(deployment.resolution)
        files: builtins.list[File] = []
        try:
            facts = facts_of(pinned, trigger, posted, files)
        except ValueError as error:
            unread = DeliveryRow(workflow, name, now, "faulted")
            with self._store.database.writing():
                self._execution.publisher.triggers.record_fault(unread, str(error))
            return trigger, delivery_of(unread)
        triggers = self._execution.publisher.triggers
        async with uploaded(self, files) as (_, upload):
            fired = retrying(lambda: triggers.fire(deployment, name, now, facts, giver=upload))
        return trigger, delivery_of(fired)

    def metrics(self) -> Metrics:
        """Counts what this engine does from here on."""
        from playhead.telemetry.metrics import Metrics

        metrics = Metrics(self._execution.runner.host, self._execution.publisher.triggers.faults)
        self._execution.observers.append(metrics.observe)
        return metrics
