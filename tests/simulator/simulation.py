"""One seed: a time of faults, then a time without, in which every run must come to its end."""

import asyncio
import logging
import os
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

from playhead.machine import shelves
from playhead.machine.commands import SetTimer
from playhead.rerun.replay import replay
from playhead.runtime.host import owned_tree, parked, recorder
from playhead.runtime.host.runner import Resumption
from playhead.runtime.tree.messages import Answered, Signal, decode_message
from playhead.runtime.workers.triggers import listened_for
from playhead.store.pruning import prune
from playhead.store.records import DeploymentRow
from playhead.store.store import Store
from playhead.values.errors import AlreadyDecided

from .dice import Dice
from .meddling import Operator
from .repairs import Repairs, resolved
from .scene import Scene
from .workfiles import LISTENER, generate

_LONGEST_SECONDS = 300
_MOST_RESTS = 500
_NEVER = 2**62
_LISTENERS = []  # resolved once


class Simulation:
    operator = Operator
    edits = None  # before a fork; by default, of any kind

    def __init__(self, seed, open_store):
        """`open_store()` gives a new connection to one store, which a seed that passes leaves empty."""
        self.scene = scene = Scene(seed, open_store)
        self.workfiles = generate(scene.dice)
        self._ids = [f"a{seed}", f"b{seed}"][: 1 + scene.dice.chance(0.1)]  # two share their commits

    def run(self):
        scene, dice = self.scene, self.scene.dice
        with ExitStack() as stack:
            stack.enter_context(scene.store)
            # Small runs would otherwise never be cut in the middle of their work.
            stack.enter_context(patch.object(recorder, "EVENTS_BETWEEN_CHECKPOINTS", dice.one(1, 6, 1000)))
            stack.enter_context(patch.object(owned_tree, "_TURNS_PER_COMMIT", dice.one(1, 3, 500, 500)))
            stack.enter_context(patch.object(recorder, "FEWEST_RESTING", dice.one(0, 0, 16)))
            stack.enter_context(patch.object(shelves, "FEWEST_SHELVED", dice.one(1, 2, 64)))
            stack.enter_context(patch.object(parked, "FEWEST_STEPS", dice.one(0, 100)))
            stack.enter_context(patch.object(logging.getLogger("playhead"), "handle", self._on_warning))
            stack.enter_context(patch.object(os, "urandom", Dice(dice.random()).randbytes))
            self._operator = self.operator(scene, resolved(scene, self.workfiles), self._ids)
            self._deploy_listener()
            stack.callback(lambda: [process.kill() for process in self._operator.processes])
            scene.loop.complete(self._play())

    def _deploy_listener(self):
        if not _LISTENERS:
            _LISTENERS.append(resolved(self.scene, {"main.yaml": LISTENER}))
        pinned = self.scene.catalog.add(_LISTENERS[0])
        self.scene.store.contents.deploy(DeploymentRow("listener", pinned.id, "/", 0), pinned.contents)
        self.scene.store.triggers.set_listeners("listener", listened_for(pinned))

    def _on_warning(self, record):
        with self.scene.loop.checking():
            assert "checkpoint was not written" in record.msg, f"warning: {record.getMessage()}"

    async def _play(self):
        scene, faults = self.scene, self.scene.faults
        repairs = Repairs(scene, self._ids[0], self.workfiles, self.edits)
        await self._see_through(faults)
        for _ in range(scene.dice.one(0, 0, 1, 1, 2, 3)):
            if fork := repairs.fork():
                self._ids[:] = [fork]
                await self._see_through(faults)
        await self._check_triggers()
        assert prune(scene.store.database, _NEVER).runs >= len(repairs.runs), "pruning"
        for process in self._operator.processes:
            process.kill()
        scene.store.ownership.reap("")
        scene.publications.hand_on()
        while scene.store.published.expire(_NEVER):
            pass

    async def _see_through(self, faults):
        scene = self.scene
        scene.faults = faults
        await self._meddle()
        scene.note("the faults stop")
        scene.faults = {}
        self._operator.proceed()
        limit = scene.loop.call_later(
            _LONGEST_SECONDS, scene.loop.abort, AssertionError("progress: it never rests")
        )
        for id in self._ids:
            await self._finish(id)
        limit.cancel()
        for id in self._ids:
            replayed = replay(scene.store, scene.catalog, scene.store.runs.get(id), verify=True)
            runs = [m for run, m in scene.witness.machines.items() if run.partition("/")[0] == id]
            assert (replayed.runs, replayed.events) == (len(runs), sum(m.journal.seq for m in runs)), "replay"

    async def _check_triggers(self):
        scene = self.scene
        scene.publications.hand_on()
        seen = [id for id, machine in scene.witness.machines.items() if machine.started.trigger]
        started = dict.fromkeys(seen + [row.id for row in scene.store.runs.newest(workflow="listener")])
        emitted = scene.lineages.emitted
        assert len(started) == emitted, f"triggers: {emitted} events started {len(started)} runs"
        for id in started:
            scene.note("triggered")
            if id not in scene.witness.machines:
                scene.witness.discover(id)
            await self._finish(id)

    async def _meddle(self):
        scene, dice, operator = self.scene, self.scene.dice, self._operator
        for _ in range(dice.one(4, 12, 24, 40)):
            for id in self._ids:
                if dice.chance(0.85):
                    operator.keep_going(id)
            due = scene.witness.next_due()
            if due is not None and dice.chance(
                0.7 if scene.ledger.waits else 0.2
            ):  # the world aims its results at these instants too
                await asyncio.sleep(max(due - scene.loop.clock(), 0) / 1000)
                operator.signal(dice.choice(self._ids))
            else:
                await asyncio.sleep(dice.seconds() / 2)
                operator.move()
            if scene.witness.machines and not scene.witness.outstanding:
                return

    async def _finish(self, id):
        scene, operator = self.scene, self._operator
        for process in operator.holders(id):
            if held := process.host.trees.get(id):
                process.life.call(process.host.drain, held, 30)
                await asyncio.wait([held.over])
        for _ in range(_MOST_RESTS):
            if taken := operator.resume(id, Resumption(owned_tree.WIND_UP)):
                await taken.over
            if id not in scene.witness.outstanding:
                return
            if self._waits_for_thread():
                await asyncio.sleep(0.1)
            elif scene.witness.status(id) != "pending":
                self._answer_from_outside(id)
        raise AssertionError(f"progress: {id} does not end")

    def _waits_for_thread(self):
        witness = self.scene.witness
        holds = (frame for run in witness.outstanding for frame in witness.machines[run].holds.values())
        return any(frame.state == "blocked" and "thread" in frame.error["message"] for frame in holds)

    def _answer_from_outside(self, id):
        scene, operator = self.scene, self._operator
        witness, ledger = scene.witness, scene.ledger
        runs = [run for run in witness.outstanding if run.partition("/")[0] == id]
        holds = [(run, *hold) for run in runs for hold in witness.machines[run].holds.items()]
        waits = {step: wait for step, wait in ledger.waits.items() if step[0] in runs}
        assert holds or waits, f"progress: {id} rests, and waits for nothing outside"
        assert not witness.commands(SetTimer, id), f"progress: {id} has left a timer"
        self._check_inbox(id, runs)
        for run, position, frame in holds:
            assert frame.state == "held", f"progress: {position} of {run} was not released"
            with suppress(AlreadyDecided):  # by a pattern
                operator.settle(run, position, frame)
        for step, wait in waits.items():
            assert not ledger.untaken(step, wait), f"signals: {step} has left one that it could take"
        for wait in waits.values():
            operator.send_signal(id, wait.name, "red")

    def _check_inbox(self, id, runs):
        letters = [(letter.run, decode_message(letter.data)) for letter in self.scene.store.inbox.letters(id)]
        assert all(isinstance(message, Signal | Answered) for _, message in letters), (
            f"progress: {id} left {letters}"
        )
        kept = [
            message.payload["number"]
            for run, message in letters
            if run in runs and isinstance(message, Signal)
        ]
        due = [s.payload["number"] for s in self.scene.ledger.signals if s.run in runs and not s.taken]
        assert kept == due, f"signals: the inbox has {kept}, and {due} have not been taken"


@contextmanager
def temporary_sqlite():
    """Gives an `open_store`. No machine loses power here, so nothing is synced."""

    def open_store():
        store = Store.open(Path(folder, "store.db"))
        store.database.execute("PRAGMA synchronous=OFF")
        return store

    with tempfile.TemporaryDirectory() as folder, open_store():
        yield open_store
