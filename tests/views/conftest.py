"""Histories from the real machine, on a virtual clock, with attempts answered by position."""

import textwrap

import pytest

from playhead.history.events import AttemptEnded, RunStarted, TimerFired
from playhead.machine.commands import Abort, Dispatch, Perform
from playhead.machine.machine import Machine
from playhead.resolve.resolver import resolve
from playhead.views.progress import Progress


class Constants:
    """Enough of an evaluator for workfiles with no expression."""

    def child_input(self, step_id, given):
        return given


class Story:
    """`outcomes` has `failed`, `ambiguous` or `pending` for the attempts that do not succeed at once."""

    def __init__(self, workfile, outcomes, **started):
        self.workfile = workfile
        self.outcomes = outcomes
        self.machine = Machine("r", RunStarted(0, "", "id", {}, "", "seed", **started), workfile, Constants())
        self.events = self.machine.journal.events
        self.machine.begin()
        self._settle()

    def tell(self, event):
        assert self.machine.apply(event)
        self._settle()

    def fire(self, position):
        timer = next(e for e in reversed(self.events) if (e.type, e.step) == ("timer_set", position))
        self.tell(TimerFired(timer.due, position, timer.due, timer.purpose))

    def progress(self, whole=True):
        progress = Progress("r", self.workfile, whole=whole)
        for event in self.events:
            progress.add(event)
        return progress

    def statuses(self):
        return {position: node.status for position, node in self.progress().nodes.items() if position}

    def _settle(self):
        machine = self.machine
        while machine.commands or machine.ready:
            if machine.commands:
                self._obey(machine.commands.pop(0))
            else:
                machine.take_ready_turn(machine.now)

    def _obey(self, command):
        machine, position = self.machine, command.position
        if isinstance(command, Dispatch):
            if frame := machine.requested(position):
                machine.permit(frame, machine.now)
        elif isinstance(command, Abort):
            machine.apply(AttemptEnded(machine.now, position, 1, "ambiguous", None, "cancelled", "stopped"))
        elif isinstance(command, Perform):
            outcome = self.outcomes.get(position, "succeeded")
            answer = (position,) if outcome == "succeeded" else (None, "error", "it broke")
            if outcome != "pending":
                machine.apply(
                    AttemptEnded(machine.now + 10, position, command.started.attempt, outcome, *answer)
                )


@pytest.fixture
def workfile(tmp_path):
    def make(text):
        path = tmp_path / "flow.yaml"
        path.write_text("workfile: 1\nname: flow\n" + textwrap.dedent(text))
        return resolve(path).pinned.root

    return make


@pytest.fixture
def story(workfile):
    return lambda text, outcomes=None, **started: Story(workfile(text), outcomes or {}, **started)
