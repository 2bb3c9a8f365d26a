"""The whole store at a glance: counts of runs, and what needs a person. Not a stable interface."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from playhead.definition.workflow import AgentStep
from playhead.engine.history_browser import HistoryBrowser
from playhead.engine.results import PastDelivery, past_delivery_of
from playhead.engine.scope import in_scope, narrowed, scope
from playhead.engine.webhooks import secret_problem
from playhead.history.events import DispatchFailed, Held, WaitStarted
from playhead.runtime.catalog import Catalog
from playhead.store.runs import RunFilter
from playhead.store.store import Store
from playhead.store.tallies import Tallies
from playhead.values.errors import PlayheadError
from playhead.values.positions import place_of

_LISTED = 5
_SEARCHED_RUNS = 100  # for approvals, which only histories know of
_FAILED_MS = 7 * 86_400_000  # nothing dismisses a failure that is not worth a fork
_BEGUN = ("running", "waiting", "held")


class Need(NamedTuple):
    run: str  # a top-level one
    workflow: str
    place: str  # a step in a child reads `call@1/step`; empty for the run itself
    text: str  # why it is held, an error's code, the action to approve, or the event's name
    runs: int = 1  # that wait for that event


class Health(NamedTuple):
    """Of one trigger."""

    latest: PastDelivery | None
    problem: str | None  # why it starts no runs


class Attention(NamedTuple):
    held: list[Need]
    failed: list[Need]  # lately, and no fork has gone on from them
    approvals: list[Need]
    is_searched: bool  # all runs that can ask for an approval were looked into
    broken: dict[tuple[str, str], str]  # by workflow and trigger
    awaited: list[Need]


class Overview:
    def __init__(self, tapes: HistoryBrowser) -> None:
        self._tapes = tapes
        self._asks: dict[str, bool] = {}  # whether the runs of a resolution can ask for an approval

    async def counts(self, wanted: RunFilter) -> tuple[dict[str, int], int | None]:
        """By status, and when the oldest of those runs started."""
        wanted = replace(wanted, workflow=narrowed(wanted.workflow))
        rows = await self._tapes.aside(lambda store, _: Tallies(store.database).by_status(wanted))
        return {status: count for status, count, _ in rows}, min((row[2] for row in rows), default=None)

    async def over_time(self, wanted: RunFilter, origin: int, step: int) -> list[tuple[int, str, int]]:
        wanted = replace(wanted, workflow=narrowed(wanted.workflow))
        return await self._tapes.aside(
            lambda store, _: Tallies(store.database).by_period(wanted, origin, step)
        )

    async def health(self, workflow: str | None = None) -> dict[tuple[str, str], Health]:
        """By workflow and trigger. Secrets are looked for in this process, which is what takes webhooks."""
        return await self._tapes.aside(lambda store, catalog: dict(_health(store, catalog, workflow)))

    async def attention(self) -> Attention:
        return await self._tapes.aside(self._attention)

    def _attention(self, store: Store, catalog: Catalog) -> Attention:
        tallies = Tallies(store.database)
        asking = [id for id in tallies.resolutions(_BEGUN, scope()) if self._can_ask(catalog, id)]
        searched = tallies.oldest(_BEGUN, asking, _SEARCHED_RUNS + 1)
        held = []
        for row in islice(store.runs.newest(["held"], scope()), _LISTED):
            refusal = Need(row.id, row.workflow, "", store.ownership.refusal(row.id) or "")
            held.append(next(iter(self._needs(store, catalog, row.id, holds=True)), refusal))
        failed = store.runs.newest(["failed"], scope(), self._tapes.now() - _FAILED_MS, not_forked=True)
        return Attention(
            held,
            [Need(row.id, row.workflow, "", row.error_code or "") for row in islice(failed, _LISTED)],
            [
                need
                for id in searched[:_SEARCHED_RUNS]
                for need in self._needs(store, catalog, id, holds=False)
            ],
            len(searched) <= _SEARCHED_RUNS,
            {key: health.problem for key, health in _health(store, catalog, None) if health.problem},
            [
                need
                for row in tallies.awaited(_LISTED, scope())
                for need in self._awaited(store, catalog, *row)
            ],
        )

    def _can_ask(self, catalog: Catalog, resolution: str) -> bool:
        if resolution not in self._asks:
            with suppress(PlayheadError):
                steps = catalog.pinned(resolution).root.reachable_steps()
                self._asks[resolution] = any(isinstance(s, AgentStep) and s.needs_approval for s in steps)
        return self._asks.get(resolution, False)

    def _needs(self, store: Store, catalog: Catalog, id: str, *, holds: bool) -> list[Need]:
        """Its holds, or else its approvals. A run that cannot be read has none: its own page says why."""
        needs = []
        with suppress(PlayheadError), self._tapes.opened(store, catalog, id) as tape:
            for moment, node in tape.moment().waits():
                event, place = node.waits_for, place_of(moment.tape.run_id, node.position)
                if holds and isinstance(event, Held | DispatchFailed):
                    needs.append(Need(id, tape.row.workflow, place, event.message))
                elif not holds and isinstance(event, WaitStarted) and isinstance(node.step, AgentStep):
                    action = moment.part_of(event, "call").value["action"]
                    needs.append(Need(id, tape.row.workflow, place, action))
        return needs

    def _awaited(self, store: Store, catalog: Catalog, workflow: str, runs: int, wait: str) -> list[Need]:
        """The store has only a hash of the event's name, so that is read from one of the waits."""
        id, _, position = wait.rpartition(" ")
        with suppress(PlayheadError), self._tapes.opened(store, catalog, id) as tape:
            for _, event in tape.moment(chosen=position).events[position]:
                if isinstance(event, WaitStarted):
                    return [Need(tape.row.root, workflow, place_of(id, position), event.name, runs)]
        return []


def _health(store: Store, catalog: Catalog, workflow: str | None) -> Iterator[tuple[tuple[str, str], Health]]:
    for deployment in store.contents.deployments():
        if workflow not in (None, deployment.name) or not in_scope(deployment.name):
            continue
        for name, trigger in catalog.pinned(deployment.resolution).root.workflow.triggers.items():
            latest = next(iter(store.triggers.newest(deployment.name, 1, name=name)), None)
            problem = None
            if trigger.kind == "webhook" and (reason := secret_problem(trigger)):
                problem = f"It refuses every delivery: {reason}."
            elif latest and latest.outcome == "faulted":
                when = ", before the workflow was last deployed" if latest.at < deployment.deployed_at else ""
                problem = f"Its latest delivery faulted{when}: {latest.message}"
            yield (deployment.name, name), Health(past_delivery_of(latest) if latest else None, problem)
