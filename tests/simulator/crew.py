"""A seed with workers: they claim, lose leases, freeze, disagree on the time, and hand children over."""

import asyncio
import logging
from contextlib import suppress
from unittest.mock import patch

from playhead.history.batches import decode_linked
from playhead.history.packing import Packer
from playhead.runtime.host import overruns
from playhead.runtime.host.new_run import opening, queue_run
from playhead.runtime.workers import publishing, worker
from playhead.runtime.workers.lease import Lease
from playhead.store.records import Duties
from playhead.values.errors import AlreadyDecided, StoreError

from .meddling import Operator
from .process import Process
from .simulation import Simulation
from .witness import Witness
from .workfiles import EVENTS, generate

_LEASE_SECONDS = 1
_MOST_DEATHS = worker.MOST_TAKEOVERS - 1
_MOVES = {"signal": 2, "publish": 5, "settle_any": 2, "cancel": 1, "kill": 2, "freeze": 1.5, "stop": 1}


class CrewWitness(Witness):
    """A tree is not a whole run here, and nobody but the store knows who owns it."""

    def __init__(self, scene, limit):
        super().__init__(scene)
        self._limit = limit

    def after_commit(self, process, change, receipt, tree):
        if change.root not in self.machines:  # a trigger has queued it
            self.discover(change.root)
            return
        for run, last, batch in change.batches if receipt else ():
            first = last - len(decode_linked(batch)[0]) + 1
            assert first == self._length(run) + 1, f"numbering: {run} was given event {first}"
        for run in [run for run, _, _ in change.batches if self._catch_up(change.root, run)]:
            self._check_cut(change.root, run, tree.runs.get(run))
        self._judge()
        self.timed_out.clear()  # which came first is a matter of two clocks
        if receipt and change.extras.remote:
            self._scene.note("remote child")
        tops = [self.machines[run] for run in self.outstanding if "/" not in run]
        begun = [top.root.phase != "queued" for top in tops if top.started.lane]
        assert sum(begun) <= self._limit, f"lanes: {sum(begun)} runs are under way"


class WorkerProcess(Process):
    def __init__(self, scene, name, interfere, duties):
        super().__init__(scene, name, interfere, scene.dice.one(0, 0, -250, 250, 20))
        self.duties = duties
        self.worker = self.life.call(
            worker.Worker,
            self._runner,
            scene.catalog,
            self._publisher,
            self._lease,
            _LEASE_SECONDS,
            scene.dice.one(1, 2, 200),
            duties,
        )
        self.task = self.life.call(asyncio.create_task, self.worker.work())
        self.task.add_done_callback(self._when_over)

    def _lease(self, owner, seconds, duties, on_hint):
        lease = Lease(self._store, owner, seconds, duties)

        def keep_up():
            if not self.task.done():
                with suppress(StoreError):
                    lease.keep_up()
                self._scene.loop.call_later(seconds / 8, keep_up)

        keep_up()
        return lease

    def _when_over(self, task):
        if not self.life.dead:
            task.result()
            self.kill()

    def kill(self):
        self._store.ownership.dismiss = lambda owner: None  # closing its task would say goodbye for it
        super().kill()

    def stop(self, seconds):
        self.life.call(self.host.drain_all, seconds)
        self.life.call(self.worker.stop, seconds)


class Crew(Operator):
    process = WorkerProcess

    def __init__(self, scene, pinned, ids):
        super().__init__(scene, pinned, ids)
        self._size, self._deaths = scene.dice.one(1, 2, 2, 3), 0
        self.is_calm = True  # no worker has lost a run that it had in hand

    def keep_going(self, id):
        scene = self._scene
        if id not in scene.witness.machines:
            input = {"n": self._dice.randrange(3), "data": self._dice.datum()}
            started = opening(scene.catalog, self._pinned, "/", input, scene.loop.clock())
            started.queued = True
            queue_run(scene.store, scene.catalog, id, started, Packer(scene.store.contents.read))
            scene.witness.discover(id)
        self.staff(Duties(), self._size)

    def staff(self, duties, size):
        while sum(p.duties == duties and not p.life.dead for p in self.processes) < size:
            self.processes.append(
                self.process(self._scene, f"w{len(self.processes)}", self._interfere, duties)
            )

    def move(self):
        getattr(self, self._dice.weighted(_MOVES))(self._dice.choice(self.ids))

    def _interfere(self, process):
        self._committing = process
        with self._scene.loop.checking():
            getattr(self, self._dice.one("signal", "publish", "settle_any"))(self._dice.choice(self.ids))
        self._committing = None

    def publish(self, _):
        awaited = [wait.name for wait in self._scene.ledger.waits.values()]
        name, colour = self._dice.choice([*EVENTS, *awaited * 2]), self._dice.one("red", "red", "blue")
        self._scene.publications.publish(name, colour, self._dice.one(0, -250, 250))

    def _victim(self, what):
        if (
            awake := [process for process in self.processes if process.awake]
        ) and self._deaths < _MOST_DEATHS:
            self._deaths, self.is_calm = self._deaths + 1, False
            self._scene.note(what, (process := self._dice.choice(awake)).name)
            return process
        return None

    def kill(self, _):
        if process := self._victim("kill"):
            process.kill()

    def freeze(self, _):
        if process := self._victim("freeze"):
            process.life.pause()
            self._scene.loop.call_later(self._dice.one(0.1, 1.6, 2.5), process.life.proceed)

    def stop(self, _):
        if process := self._victim("stop"):
            process.stop(self._dice.one(0, 0.01, 30))

    def send_signal(self, run, name, colour):
        if self._scene.store.runs.get(run).tree is None:  # a child elsewhere has no waits
            super().send_signal(run, name, colour)


class CrewSimulation(Simulation):
    operator = Crew

    def __init__(self, seed, open_store):
        super().__init__(seed, open_store)
        scene, dice = self.scene, self.scene.dice
        self.workfiles = generate(
            dice, dice.one(None, ["for_each", "call"], ["parallel", "call"]), since=True
        )
        self._ids = [f"{letter}{seed}" for letter in "abc"[: dice.one(1, 2, 3)]]
        limit = dice.one(1, 2, 9)
        if limit < 9:
            self.workfiles["main.yaml"]["concurrency"] = limit
        scene.witness = CrewWitness(scene, limit)
        # Only `resume` lifts a dispatch failure, and a crash would count against a run as a takeover.
        for fault in ("dispatch failure", "crash before commit", "crash after commit"):
            scene.faults.pop(fault, None)

    def run(self):
        dice = self.scene.dice
        with (
            patch.object(worker, "LOCAL_CHILDREN", dice.one(0, 0, 2)),
            patch.object(publishing, "WAITS_AT_ONCE", dice.one(1, 200)),
            patch.object(overruns, "_PATIENCE_SECONDS", (60, 60)),  # nobody here would resume what that holds
        ):
            super().run()

    def _on_warning(self, record):
        with self.scene.loop.checking():
            assert record.levelno < logging.ERROR and "is held" not in record.msg, (
                f"warning: {record.getMessage()}"
            )

    async def _finish(self, id):
        scene, operator = self.scene, self._operator
        while id in scene.witness.outstanding or id not in scene.witness.machines:
            operator.keep_going(id)
            await asyncio.sleep(0.1)
            if self._is_at_rest():
                self._answer_all()
        if operator.is_calm:
            lost = [e for _, e in scene.ledger.outcomes if getattr(e, "code", None) == "interrupted"]
            assert not lost, f"salvage: no worker died, and {lost[0]} is not known"

    def _is_at_rest(self):
        store = self.scene.store
        busy = store.database.query("SELECT 1 FROM trees WHERE owner IS NOT NULL OR wake_at IS NOT NULL")
        return not (busy or store.published.any())

    def _answer_all(self):
        scene, operator = self.scene, self._operator
        witness, ledger = scene.witness, scene.ledger
        for run in witness.outstanding:
            stored, status = scene.store.runs.get(run).status, witness.status(run)
            assert stored == status, f"status: {run} is stored as {stored}, and is {status}"
        holds = [(run, *hold) for run in witness.outstanding for hold in witness.machines[run].holds.items()]
        assert holds or ledger.waits or not witness.outstanding, "progress: all rests, and waits for nothing"
        scene.publications.check_at_rest(ledger.waits)
        for step, wait in ledger.waits.items():
            assert not ledger.untaken(step, wait), f"signals: {step} has left one that it could take"
        for hold in holds:
            with suppress(AlreadyDecided):  # by a pattern
                operator.settle(*hold)
        for (run, _), wait in list(ledger.waits.items()):
            if scene.dice.chance(0.5):
                operator.send_signal(run.partition("/")[0], wait.name, "red")
            else:
                scene.publications.publish(wait.name, "red", -250)
