"""Upgrades at any instant. Ids change with each, so this judges by what the world is sent."""

import asyncio
import json
import logging
import os
import re
from contextlib import suppress
from itertools import count, pairwise
from unittest.mock import patch

from playhead.engine.settling import settle
from playhead.history import events
from playhead.lineage import forking
from playhead.lineage.sites import sites_of
from playhead.lineage.successors import Successors
from playhead.lineage.upgrading import orders_for, upgrade
from playhead.machine import shelves
from playhead.machine.steps.wait import WaitFrame
from playhead.rerun.replay import replay
from playhead.runtime.host import owned_tree, recorder
from playhead.runtime.host.loader import Loader
from playhead.runtime.host.runner import Resumption
from playhead.runtime.reader import HistoryReader
from playhead.runtime.tree.messages import Cancel, Signal, Upgrade, decode_message
from playhead.store.ownership import OwnedElsewhere
from playhead.store.pruning import prune
from playhead.values.errors import AlreadyDecided, InvalidFile, InvalidInput
from playhead.values.json import encode
from playhead.values.positions import place_of, root_of, without_visits

from .dice import Dice
from .editing import Version, edited
from .process import Process
from .repairs import resolved
from .scene import Scene
from .workfiles import EVENTS, generate
from .world import success

_MOST_MOVES = 400
_NEVER = 2**62


class Outside:
    """In the place of both the ledger and the witness."""

    def __init__(self, scene):
        self._scene = scene
        self.seen = []  # all that the world was sent
        self.signals = 0
        self.fork = None
        self._keys, self._results = {}, {}

    def note_sent(self, attempt):
        identity = identity_of(place := place_of(attempt.run_id, attempt.position))
        self._scene.note("sent", attempt.run_id, attempt.position, attempt.number)
        self.seen.append([self._scene.loop.clock(), place, attempt.number, attempt.key, attempt.arguments])
        if root_of(attempt.run_id) == self.fork:
            return self._check_fork(attempt, place, identity)
        earlier = self._keys.setdefault(identity, {})
        assert attempt.number not in earlier, f"at most once: {place} was sent twice"
        assert {*earlier.values()} <= {attempt.key}, f"same key: {place}"
        earlier[attempt.number] = attempt.key
        return None

    def _check_fork(self, attempt, place, identity):
        workfile = self._scene.catalog.pinned(self._scene.store.runs.get(self.fork).resolution).root
        sites = sites_of(workfile, without_visits(place))
        is_its_own = (
            any(site.role != "body" or site.step.undo for site in sites) or "@2" in place or "@3" in place
        )
        assert is_its_own or attempt.step.idempotent or self._results.get(identity) != "succeeded", (
            f"lineage: the fork repeats {place}"
        )

    def note_answer(self, attempt, result):
        if root_of(attempt.run_id) != self.fork:
            self._results[identity_of(place_of(attempt.run_id, attempt.position))] = result.outcome

    def note_settled(self, run, position, decision):
        """The operator's word stands, whatever the world had answered."""
        self._scene.note("settle", run, position, decision)
        self._results[identity_of(place_of(run, position))] = decision

    def after_commit(self, *_):
        live = self._scene.store.database.query(
            "SELECT id FROM runs WHERE parent IS NULL AND ended_at IS NULL"
        )
        assert len(live) <= 1, f"lineage: {live} are all unfinished"

    def next_due(self):
        return None


def identity_of(place):
    """The same under another id, and in a new group."""
    return tuple(re.sub(r"r+(?=@|$)", "", name) for name in re.split(r"[./]", place) if name[0] != "w")


class Upgrades:
    """To edited files, whoever has the run and whatever it is doing."""

    fewest_resting = 0

    def __init__(self, seed, open_store):
        self.scene = scene = Scene(seed, open_store)
        scene.ledger = scene.witness = self.outside = Outside(scene)
        scene.faults = {name: rate for name, rate in scene.faults.items() if "interference" not in name}
        self.workfiles, self.id = generate(scene.dice), f"a{seed}"
        self._whims = Dice(-seed)  # apart, so that an upgrade changes nothing else that is rolled
        self._process = self._version = self.ending = None

    def run(self):
        scene, dice, numbers = self.scene, self.scene.dice, count(1)
        with (
            scene.store,
            patch.object(recorder, "EVENTS_BETWEEN_CHECKPOINTS", dice.one(1, 1000)),
            patch.object(owned_tree, "_TURNS_PER_COMMIT", dice.one(1, 3, 500, 500)),
            patch.object(recorder, "FEWEST_RESTING", self.fewest_resting),
            patch.object(shelves, "FEWEST_SHELVED", dice.one(1, 64)),
            patch.object(logging.getLogger("playhead"), "handle"),
            patch("playhead.lineage.upgrading.new_id", lambda at: f"{self.id}.{next(numbers)}"),
            patch.object(os, "urandom", Dice(dice.random()).randbytes),
        ):
            try:
                scene.loop.complete(self._play())
            finally:
                if self._process:
                    self._process.kill()

    @property
    def row(self):
        return self.scene.store.lineages.current(self.id)

    async def _play(self):
        scene, dice, store = self.scene, self.scene.dice, self.scene.store
        store.triggers.set_listeners("listener", {})  # other seeds deploy it
        pinned = self._resolved(self.workfiles)
        self._versions = {pinned.id: Version(self.workfiles)}
        input = {"n": dice.randrange(3), "data": dice.datum()}
        while not store.runs.find(self.id):
            started = events.RunStarted(
                scene.loop.clock(), "", pinned.id, input, "/", "seed", dice.chance(0.2)
            )
            owned = self._alive().begin(self.id, started, owned_tree.PARK)
            while not (owned.epoch or owned.over.done() or self._process.life.dead):
                await asyncio.sleep(0.001)
        await self._see_through(dice.one(15, 30, 60))
        self._check_histories()
        if self.row.status != "completed":
            await self._fork()
        self._process.kill()
        assert prune(store.database, _NEVER).runs, "pruning"
        store.ownership.reap("")
        scene.publications.hand_on()
        while store.published.expire(_NEVER):
            pass

    async def _see_through(self, meddling):
        scene, dice = self.scene, self.scene.dice
        for move in range(_MOST_MOVES):
            if move == meddling:
                scene.faults = {}
            if self.row.ended_at is not None:
                return
            if move < meddling:
                self._meddle()
            if (row := self.row).id not in self._alive().host.trees:
                how = Resumption(dice.one(owned_tree.PARK, owned_tree.WIND_UP))
                self._process.take_up(row.id, how)
            await asyncio.sleep(dice.seconds() / dice.one(2, 10) if move < meddling else 1)
            if move >= meddling or dice.chance(0.3):
                self._answer()
        raise AssertionError(f"progress: {self.row.id} does not end")

    def _meddle(self):
        dice, process, row = self.scene.dice, self._alive(), self.row
        if dice.chance(0.1):
            process.kill()
        elif dice.chance(0.3) and row.id in process.host.trees:
            process.life.call(process.host.drain, process.host.trees[row.id], 30)
        elif dice.chance(0.02):
            self._send(Cancel(dice.chance(0.2)))
        elif dice.chance(0.2):
            self._signal(dice.choice(EVENTS))
        if self._whims.chance(0.5):
            self.upgrade()

    def upgrade(self):
        scene, store, row = self.scene, self.scene.store, self.row
        if orders_for(store, row.id):
            return
        version = edited(self._whims, self._versions[row.resolution], under_way=True)
        try:
            pinned = self._resolved(version.files)
        except InvalidFile:
            return
        self._versions[pinned.id] = version
        order = Upgrade(pinned.id, "/", version.rename, [*version.drop])
        try:
            Successors(store, scene.catalog, row, order, row.id, scene.loop.clock())
        except InvalidInput as error:
            scene.note("refused an upgrade", error)
            assert not version.rename or "has no step" in str(error) or "lacks" in str(error), (
                f"progress: {error}"
            )
            return
        try:
            scene.note("upgrade", row.id, upgrade(store, scene.catalog, row.id, order, scene.loop.clock()))
        except OwnedElsewhere:
            with store.database.writing():
                store.contents.keep(pinned.id, pinned.contents)
            self._send(order)

    def _resolved(self, files):
        return resolved(self.scene, files)

    def _alive(self):
        if self._process is None or self._process.life.dead:
            self._process = Process(self.scene, "p", None)
        return self._process

    def _send(self, message):
        self.scene.store.inbox.send(row := self.row, encode(message), self.scene.loop.clock)
        self._alive().life.call(self._process.host.look_for_mail, row.id)

    def _signal(self, name):
        self._send(Signal(name, {"number": self.outside.signals, "colour": "red"}))
        self.outside.signals += 1

    def _answer(self):
        scene, store, top = self.scene, self.scene.store, self.row
        rows = [row for row in (top, *store.runs.descendants(top)) if row.ended_at is None]
        for row in sorted(rows, key=lambda row: place_of(row.id, "")):
            machine = Loader(HistoryReader(store, row.root), scene.catalog).load(row.id).machine
            for position, envelope in sorted(machine.active.items()):
                if isinstance(frame := envelope.body, WaitFrame):
                    self._signal(frame.name)
                elif getattr(frame, "state", None) == "held":
                    decision = (
                        "succeeded" if self.outside.fork else scene.dice.one("succeeded", "failed", "retry")
                    )
                    result = success(frame.step, 1) if decision == "succeeded" else None
                    with suppress(AlreadyDecided):
                        settle(store, scene.catalog, scene.loop.clock, row.id, position, decision, result)
                        self.outside.note_settled(row.id, position, decision)

    def _check_histories(self):
        store, rows, taken = self.scene.store, self.scene.store.lineages.succession(self.row, back=True), []
        for later, earlier in pairwise(rows):
            assert HistoryReader(store, earlier.id).ended(earlier.id).successor == later.id, "lineage: a link"
        for top in rows:
            replay(store, self.scene.catalog, top, verify=True)
            for row in (top, *store.runs.descendants(top)):
                assert row.ended_at is not None, f"outlives its step: {row.id}"
                ends = (
                    e for e in HistoryReader(store, top.id).events(row.id) if isinstance(e, events.WaitEnded)
                )
                taken += (end.payload["number"] for end in ends if end.outcome == "event")
        left = (decode_message(letter.data) for letter in store.inbox.letters(self.row.id))
        taken += (message.payload["number"] for message in left if isinstance(message, Signal))
        assert sorted(taken) == [*range(self.outside.signals)], f"signals: {taken} are accounted for"
        assert not store.database.query("SELECT * FROM waits"), "outlives its step: a stored wait"
        ended = HistoryReader(store, self.row.id).ended(self.row.id)
        self.ending = [ended.status, ended.output, ended.error and ended.error["code"], ended.unsettled]

    async def _fork(self):
        scene, self.scene.faults = self.scene, {}
        fork = forking.prepare(
            scene.store, scene.catalog, self.id, f"{self.id}-1", forking.Mending(), scene.loop.clock()
        )
        forking.create(scene.store, scene.catalog, fork)
        self.id = self.outside.fork = fork.id
        await self._see_through(0)
        replay(scene.store, scene.catalog, self.row, verify=True)


class _Relabelled(Upgrades):
    """Whenever nobody has the run, so that the upgrade takes no time."""

    is_upgraded = True
    fewest_resting = (
        10**9
    )  # waking a child is a turn, which would change the twins' commits and so their dice

    def upgrade(self):
        scene, row = self.scene, self.row
        if self.is_upgraded and not (
            scene.store.ownership.is_owned(row.id) or row.id in self._alive().host.trees
        ):
            files = json.loads(json.dumps(self.workfiles))
            files["main.yaml"]["label"] = row.id
            order = Upgrade(resolved(scene, files).id, "/")
            scene.note(
                "upgrade", row.id, upgrade(scene.store, scene.catalog, row.id, order, scene.loop.clock())
            )

    async def _fork(self):
        pass


class Twins(_Relabelled):
    """A new label changes nothing that the world sees: no request, key or instant, nor the end."""

    def __init__(self, seed, open_store):
        super().__init__(seed, open_store)
        self._plain = _Relabelled(seed, open_store)
        self._plain.is_upgraded = False

    def run(self):
        self._plain.run()
        super().run()
        for ours, theirs in zip(
            [*self.outside.seen, self.ending], [*self._plain.outside.seen, self._plain.ending], strict=False
        ):
            assert ours == theirs, f"a label: {ours} after an upgrade, and {theirs} without"
