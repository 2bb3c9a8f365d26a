"""Runs a tree on a virtual clock, with no store, host or connector: there is no way out to the world."""

from abc import abstractmethod
from typing import Any

from playhead.history.events import Event, RunStarted, TimerFired
from playhead.machine.commands import Abort, Command, Perform, SetTimer
from playhead.machine.steps.attempts import AttemptFrame
from playhead.runtime.catalog import Catalog
from playhead.runtime.tree.answers import Answers
from playhead.runtime.tree.live_run import LiveRun
from playhead.runtime.tree.tree import Tree
from playhead.values.positions import place_of


class Rehearsal(Answers):
    """An answer's rank begins with the instant at which it is given."""

    @property
    def at_once(self) -> bool:
        return False  # the virtual clock gives them

    turns_at_once = 100

    def __init__(self, catalog: Catalog, id: str, started: RunStarted) -> None:
        super().__init__()
        self.top = LiveRun(catalog.machine(id, started))
        self.tree = Tree(self.top, catalog, self.obstacle, answers=self)
        self.now = started.at
        self.stopped = False
        self.taken: set[int] = set()  # letters

    @abstractmethod
    def obstacle(self, run: LiveRun, frame: AttemptFrame[Any]) -> str | None:
        """Why an attempt or a child may not begin. It then waits until it is given a `Released`."""

    @abstractmethod
    def attempt(self, run: LiveRun, command: Perform) -> None:
        """Give its `AttemptEnded`, or stop."""

    @abstractmethod
    def observe(self, run: LiveRun, event: Event) -> None: ...

    def abort(self, run: LiveRun, frame: AttemptFrame[Any]) -> None:
        """The attempt is cancelled. By default it still ends with the answer that it was given."""

    def place(self, run: LiveRun, position: str) -> str:
        return place_of(run.id, position, self.top.id)

    def timer(self, run: LiveRun, command: SetTimer) -> None:
        self.give((command.due, 1), run, TimerFired(0, command.position, command.due, command.purpose))

    def take(self, run: LiveRun, command: Command) -> bool:
        if isinstance(command, Perform):
            self.attempt(run, command)
        elif isinstance(command, Abort):
            frame = run.machine.active[command.position].body
            assert isinstance(frame, AttemptFrame)
            self.abort(run, frame)
        elif isinstance(command, SetTimer):
            self.timer(run, command)
        return isinstance(command, Perform | Abort | SetTimer)

    def is_overdue(self) -> bool:
        """Whether the next answer goes before the turns that the tree could still take."""
        return False

    def deliver(self, run: LiveRun, event: Event) -> None:
        self.tree.apply(run, event)

    def play(self, most_events: int, until: int | None = None) -> bool:
        """Go on until the run has ended or has nothing to wait for. False if it took too many events."""
        tree = self.tree
        tree.begin(self.top)
        while most_events > 0:
            more = tree.advance(self.now, 0 if self.queue and self.is_overdue() else self.turns_at_once)
            batch = tree.take_batch()
            self.taken.update(batch.contacts.taken)
            for run in batch.runs:
                events, run.machine.journal.events = run.machine.journal.events, []
                most_events -= len(events)
                for event in events:
                    self.observe(run, event)
            if self.stopped or not tree.runs:
                return True
            if not more or (self.queue and self.is_overdue()):
                if not self.queue or (until is not None and self.queue[0][0][0] > until):
                    return True
                self.now = tree.now = max(self.now, self.queue[0][0][0])
                self.deliver(*self.pop(self.now))
        return False
