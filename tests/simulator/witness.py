"""Reads the store after every commit, and checks what must hold at every cut."""

from playhead.history.batches import decode_linked
from playhead.machine.commands import Listen, SetTimer
from playhead.machine.playback import play
from playhead.runtime.host.loader import Loader
from playhead.runtime.reader import HistoryReader

from .states import difference, state_of, status_of


class Witness:
    def __init__(self, scene):
        self._scene = scene
        self.machines = {}  # each has replayed its whole history, and has never seen a checkpoint
        self.outstanding = {}  # the commands of each unfinished run
        self.owners = {}  # the process that last claimed each tree
        self.timed_out = []  # waits, in the commit that is being read
        self._readers = {}
        self._unjudged = []

    def discover(self, id):
        """A run that was queued by a fork or a trigger."""
        self.owners[id] = None
        self._catch_up(id, id)

    def commands(self, kind, tree=None):
        runs = (run for run in self.outstanding if tree is None or run.partition("/")[0] == tree)
        return [command for run in runs for command in self.outstanding[run] if isinstance(command, kind)]

    def next_due(self, tree=None):
        return min((timer.due for timer in self.commands(SetTimer, tree)), default=None)

    def status(self, run):
        return status_of(self.machines[run], self.outstanding.get(run, ()), self.status)

    def after_commit(self, process, change, receipt, tree):
        """Without a receipt the commit was refused, or its process does not know what became of it."""
        for run, last, batch in change.batches if receipt else ():
            first, known = last - len(decode_linked(batch)[0]) + 1, self._length(run)
            assert first == known + 1, f"numbering: {run} was given event {first} after event {known}"
        grown = [run for run, _, _ in change.batches if self._catch_up(change.tree, run)]
        self._judge()
        if not (grown or receipt):
            return
        assert self.owners[change.tree] is process, f"fencing: {process.name} wrote to {change.tree}"
        for run in grown:
            self._check_cut(change.tree, run, tree.runs.get(run))
        self._check_deadlines()
        self._check_statuses(change, tree)
        for kind, held in ((SetTimer, tree.timers), (Listen, tree.mailbox)) if not tree.resting else ():
            wanted = len(self.commands(kind, change.tree))
            answered = len(tree.answers.queue) if tree.answers else 0
            assert wanted - answered <= len(held) <= wanted, (
                f"outlives its step: {len(held)} of {kind.__name__}, not {wanted}"
            )
        if change.release:
            due = (
                self._scene.loop.clock()
                if self.status(change.tree) == "running"
                else self.next_due(change.tree)
            )
            latest = None if due is None else max(due, self._scene.loop.clock())
            assert due is None or change.wake_at <= latest, f"progress: {change.tree} would oversleep"

    def _judge(self):
        """A commit's events come run by run. A parent acts on what its children did, so they go first."""
        batch, self._unjudged = self._unjudged, []
        self._scene.lineages.check_plans([item[:2] for item in batch])
        for run, event, workfile in sorted(batch, key=lambda item: -item[0].count("/")):
            self._scene.lineages.note_event(run, event, workfile)

    def _length(self, run):
        return self.machines[run].journal.seq if run in self.machines else 0

    def _catch_up(self, tree, run):
        scene, known = self._scene, self._length(run)
        if tree not in self._readers:
            self._readers[tree] = HistoryReader(scene.store, tree)
        if not (events := list(self._readers[tree].events(run, known))):
            return False
        if not known:
            self.machines[run] = scene.catalog.machine(run, events[0])
        machine = self.machines[run]
        for seq, event in enumerate(events, known + 1):
            scene.note("event", run, seq, event)
            scene.ledger.note_event(run, event)
            self._unjudged.append((run, event, machine.workfile))
        play(machine, iter(events))
        self.outstanding[run] = machine.outstanding()
        if machine.root.status:
            left = self.outstanding.pop(run)
            assert not left and not machine.active, f"outlives its step: {run} has ended with {left}"
        return True

    def _check_cut(self, tree, run, live):
        scene = self._scene
        others = {"the live machine": live.machine} if live else {}
        if scene.store.histories.checkpoint(run) is not None:  # without one, loading is a full replay
            loader = Loader(HistoryReader(scene.store, tree), scene.catalog)
            others["checkpoint and tail"] = loader.load(run).machine
        replayed = state_of(self.machines[run]) if others else None
        for name, machine in others.items():
            state = state_of(machine)
            assert state == replayed, (
                f"every cut: {name} of {run} is not its replay: {difference(state, replayed)}"
            )

    def _check_deadlines(self):
        while self.timed_out:
            step, wait, due = self.timed_out.pop()
            early = [signal for signal in self._scene.ledger.untaken(step, wait) if signal.at < due]
            assert not early, f"signals: {step} timed out, though {early} came in time"

    def _check_statuses(self, change, tree):
        rows = self._scene.store.database.query(
            "SELECT id, status FROM runs WHERE id = ? OR (root = ? AND parent IS NOT NULL)", [change.tree] * 2
        )
        # The request of a step that was just cancelled counts as work until its turn has come.
        requesting = any(run.requests for run in tree.runs.values())
        for run, stored in rows:
            status = self.status(run)
            allowed = {status, "running"} if status == "waiting" and requesting else {status}
            if change.release:
                allowed = {"pending" if status == "running" else status for status in allowed}
            assert stored in allowed, f"status: {run} is stored as {stored}, and is {status}"
