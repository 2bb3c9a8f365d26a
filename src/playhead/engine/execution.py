"""The part of an engine that executes: its host, its hooks, and attending a run to its end."""

from __future__ import annotations

import asyncio
import inspect
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING

from playhead.engine.arguments import Path, new_run_id
from playhead.engine.lookups import deed, shown_event
from playhead.engine.results import Run, run_of_machine
from playhead.history.events import RunStarted
from playhead.runtime.host.owned_tree import FOREGROUND, PARK, OwnedTree, Policy
from playhead.runtime.tree.messages import Cancel, Signal, signed
from playhead.store.ownership import OwnedElsewhere
from playhead.store.records import RunRow
from playhead.store.store import Store
from playhead.values.collector import Importing
from playhead.values.errors import InvalidInput
from playhead.values.json import Json, encode

if TYPE_CHECKING:
    from playhead.definition.pinned import Workfile
    from playhead.engine.engine import Engine
    from playhead.engine.snapshots import Consumer, SnapshotFeed
    from playhead.history.packing import Packer
    from playhead.runtime.host.recorder import Written
    from playhead.runtime.host.runner import Runner
    from playhead.runtime.tree.answers import Answers
    from playhead.runtime.tree.live_run import LiveRun
    from playhead.runtime.tree.tree import Tree
    from playhead.runtime.workers.publishing import Publisher
    from playhead.runtime.workers.worker import Worker

DRAIN_SECONDS = 30.0
# How long a run's result waits for its last snapshot. Closing the engine waits for as long as it takes.
_SNAPSHOT_WAIT_SECONDS = 0.2

_log = logging.getLogger("playhead")

Observer = Callable[["list[Written]"], object]
OnStart = Callable[[str], object] | None


class Execution:
    def __init__(
        self,
        engine: Engine,
        before_dispatch: Callable[[str, str], object] | None,
        on_event: Callable[[dict[str, Json]], object] | None,
        on_snapshot: Consumer | None,
    ) -> None:
        self._engine = engine
        if any(map(inspect.iscoroutinefunction, (before_dispatch, on_event, on_snapshot))):
            raise InvalidInput(
                "The engine's hooks are plain functions: an `async def` would never be awaited."
            )
        self._before_dispatch, self._on_event, self._on_snapshot = before_dispatch, on_event, on_snapshot
        self._feed: SnapshotFeed | None = None
        self.drain_seconds: float | None = None
        self.worker: Worker | None = None
        self.observers: list[Observer] = []

    def drain(self, seconds: float) -> None:
        self.drain_seconds = seconds
        if "runner" in vars(self):
            self.runner.host.drain_all(seconds)
        if self.worker is not None:
            self.worker.stop(seconds)

    async def close(self) -> None:
        try:
            if runner := vars(self).pop("runner", None):
                await runner.close(DRAIN_SECONDS)
            if feed := self._feed:
                self._feed = None
                await asyncio.to_thread(feed.close)
        finally:
            vars(self).pop("publisher", None)

    @cached_property
    def runner(self) -> Runner:
        with Importing():
            from playhead.connectors.performer import Performer
            from playhead.runtime.host.deployed_secrets import DeployedSecrets
            from playhead.runtime.host.host import Host
            from playhead.runtime.host.runner import Runner
            from playhead.runtime.host.services import StoreServices

        store = self._engine._store
        services = StoreServices(store, partial(Store.open, self._engine._location), self._detach)
        performer = Performer(services, DeployedSecrets(store).names, self._engine._resources)
        host = Host(
            self._engine._store,
            performer,
            self._engine._clock,
            self.publisher.hand_on,
            self._on_written,
            self._upgrade,
        )
        return Runner(host, self._engine._catalog, performer, self._inheritance, self._before_dispatch)

    @cached_property
    def publisher(self) -> Publisher:
        from playhead.runtime.workers.publishing import Publisher

        return Publisher(self._engine._store, self._engine._catalog, self._engine._clock)

    def _inheritance(self, top: LiveRun, packer: Packer) -> tuple[Answers, str] | None:
        if top.machine.started.forked_from is None and top.machine.started.ledger is None:
            return None
        from playhead.lineage.past import heir_of

        return heir_of(self._engine._store, self._engine._catalog, top, packer)

    def _detach(self, caller: str, key: str, callee: Workfile, input: dict[str, Json]) -> str:
        from playhead.runtime.workers.detaching import detach

        engine, triggers = self._engine, self.publisher.triggers
        return detach(engine._store, engine._catalog, triggers, engine._clock, caller, key, callee, input)

    def _upgrade(self, tree: str, owner: str | None) -> None:
        from playhead.lineage.upgrading import obey

        obey(self._engine._store, self._engine._catalog, tree, owner, self._engine._clock())

    def begin(
        self,
        id: str | None,
        started: RunStarted,
        policy: Policy,
        upload: str | None,
        values: dict[str, bytes] | None = None,
    ) -> OwnedTree:
        """`upload` holds the files of its input."""
        owned = self.runner.begin(new_run_id(id, started.at), started, policy, values)
        owned.tree.upload = upload
        return owned

    async def attend(
        self, owned: OwnedTree, on_start: OnStart = None, snapshot_file: Path | None = None
    ) -> Run:
        host = self.runner.host
        if self.drain_seconds is not None:
            host.drain(owned, self.drain_seconds)
        if on_start is not None:
            owned.on_durable = lambda: call_hook("on_start", on_start, owned.id)
        feed = self._subscribe(owned.id, snapshot_file) if self._on_snapshot or snapshot_file else None
        try:
            if not owned.over.done():  # `asyncio.shield` would take two more callbacks for each run
                owned.attendant = host.loop.create_future()
                await owned.attendant
            owned.over.result()
        except asyncio.CancelledError:
            host.drain(owned, DRAIN_SECONDS)
            raise
        finally:
            last = feed.unsubscribe(owned.id, owned.epoch > 0) if feed else None
        if last is not None:
            await asyncio.wait([asyncio.wrap_future(last)], timeout=_SNAPSHOT_WAIT_SECONDS)
        if owned.tree.upgrading and owned.tree.runs:
            return await self._go_on(owned, snapshot_file)
        top = owned.tree.top
        return run_of_machine(top.machine, top.stored_status or top.status)

    async def _go_on(self, upgraded: OwnedTree, snapshot_file: Path | None) -> Run:
        from playhead.runtime.host.runner import Resumption

        id = self._engine._store.lineages.current(upgraded.id).id
        with suppress(OwnedElsewhere):
            if owned := self.runner.take_up(id, Resumption(upgraded.policy, release=False)):
                return await self.attend(owned, None, snapshot_file)
        return await self._engine.get(id)

    def _subscribe(self, run_id: str, snapshot_file: Path | None) -> SnapshotFeed:
        from playhead.engine.snapshots import SnapshotFeed, file_writer

        feed = self._feed = self._feed or SnapshotFeed(self._engine._location)
        consumers = [file_writer(snapshot_file) if snapshot_file else None, self._on_snapshot]
        feed.subscribe(run_id, [consumer for consumer in consumers if consumer is not None])
        return feed

    def _on_written(self, tree: Tree, written: list[Written]) -> None:
        if self._feed is not None:
            self._feed.touch(tree.top.id)
        for observer in self.observers:
            call_hook("An observer", observer, written)
        if self._on_event is not None:
            for run_id, first, events in written:
                for seq, event in enumerate(events, first):
                    call_hook("on_event", self._on_event, shown_event(self._engine, run_id, seq, event))

    def send(self, row: RunRow, message: Signal | Cancel, key: str | None = None) -> bool:
        engine, store = self._engine, self._engine._store
        with store.database.writing():
            if sent := store.inbox.send(row, encode(signed(message)), engine._clock, key):
                store.audit.add(deed(engine, str(message.__struct_config__.tag), row))
        self.notice(row)
        return sent

    def notice(self, row: RunRow) -> None:
        if "runner" in vars(self):
            self.runner.host.look_for_mail(row.home)


def policy_for(park: bool) -> Policy:
    return PARK if park else FOREGROUND


def call_hook(name: str, hook: Callable[[Json], object], argument: Json) -> None:
    try:
        hook(argument)
    except (Exception, asyncio.CancelledError):
        _log.warning("%s raised; the run goes on.", name, exc_info=True)
