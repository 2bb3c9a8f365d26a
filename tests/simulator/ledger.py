"""Holds the histories against what the world and the operator really did. It asks no machine."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import chain

from playhead.history import events
from playhead.runtime.tree.messages import decode_message
from playhead.values.json import identical

from .editing import shifted

_INDEX = re.compile(r"(?<=\.)\d+(?=\.)")


@dataclass
class Sent:
    run: str
    at: int
    name: str
    payload: dict
    taken: bool = False

    def suits(self, run_id, wait):
        fits = all(self.payload[key] == value for key, value in (wait.match or {}).items())
        return fits and not self.taken and self.name == wait.name and f"{run_id}/".startswith(f"{self.run}/")


class Ledger:
    """A step is `(run, position)`, and an attempt `(run, position, number)`."""

    def __init__(self, scene):
        self._scene = scene
        self.signals = []
        self.may_retry = set()  # attempts, and whole trees, for which an operator has asked for that
        self.outcomes = []  # every run and result that has been recorded
        self.waits = {}  # by step
        self.completed = set()  # steps
        self._started, self._ended, self._settled = {}, {}, {}
        self._sent, self._answers = set(), {}
        self._open = defaultdict(set)  # a run's attempts and children in flight, by position
        self._closed, self._undone, self._forced = set(), set(), set()
        self._deadlines, self._ages, self._sent_before = {}, {}, {}

    def note_sent(self, attempt):
        key = run, position, number = attempt.run_id, attempt.position, attempt.number
        self._scene.note("sent", *key)
        assert key in self._started, f"durable first: {key} was sent before it was recorded"
        assert key not in self._sent, f"at most once: {key} was sent twice"
        self._sent.add(key)
        ended = self._ended.get(key)
        assert not ended or ended.outcome == "ambiguous", (
            f"truth: {key} was sent after it had {ended.outcome}"
        )
        if number == 1:
            return
        before = run, position, number - 1
        first, ended, step = self._started[before], self._ended[before], attempt.step
        same = attempt.key == first.key and identical(attempt.arguments, first.arguments)
        assert same or first.key is None, f"same key: {key}"
        if ended.outcome == "failed":
            allowed = (
                step.idempotent or not self.may_have_acted(run, ended) or ended.code in (step.retry.on or ())
            )
        else:
            allowed = ended.outcome == "ambiguous" and (
                step.idempotent or self._settled.get(before) == "retry"
            )
        assert allowed, f"at most once: {key} was sent after one that was {ended.outcome}"

    def may_have_acted(self, run, failure):
        answer = self._answers.get((run, failure.step, failure.attempt))
        return answer is not None and (answer.possible_effect or answer.code == "invalid_output")

    def carry_signals(self, source, fork, letters):
        """The fork says which steps lead to each one's run. Which it has, for which items, is checked."""
        payloads = ((decode_message(letter.data).payload, letter.run) for letter in letters)
        carried = {payload["number"]: run for payload, run in payloads if "number" in payload}
        left = [s for s in self.signals if s.run.partition("/")[0] == source and not s.taken]
        assert [s.payload["number"] for s in left] == list(carried), (
            f"signals: {fork} has {carried} of {left}"
        )
        shifts = self._scene.lineages.shifts
        for signal in left:
            indices = _INDEX.findall(
                shifted(shifted(signal.run, shifts.get(source, {}), -1), shifts[fork], 1)
            )
            steps = _INDEX.split(carried[signal.payload["number"]])
            signal.run = "".join(chain(*zip(steps, [*indices, ""], strict=True)))

    def note_answer(self, attempt, result):
        key = attempt.run_id, attempt.position, attempt.number
        if result.outcome != "ambiguous" or key not in self._answers:
            self._answers[key] = result

    def note_event(self, run, event):
        step = run, event.step
        if isinstance(event, events.RunStarted):
            self._scene.publications.note_run(run)
        if not isinstance(event, events.Undone):
            assert step not in self._closed, f"outlives its step: {event.type} at {step} after its end"
        if isinstance(
            event, events.AttemptStarted | events.ChildStarted | events.WaitStarted | events.TimerSet
        ):
            assert run not in self._forced, f"cancelling: {step} began after force"
        match event:
            case events.CancelRequested(reason="force"):
                self._forced.add(run)
            case events.AttemptStarted():
                self._started[*step, event.attempt] = event
                self._open[run].add(event.step)
            case events.Injected():
                self._started[*step, event.attempt] = self._ended[*step, event.attempt] = event
            case events.ChildStarted():
                self._open[run].add(event.step)
            case events.AttemptEnded() | events.ChildEnded():
                self._note_outcome(run, event)
            case events.Settled():
                key = *step, event.attempt
                asked = {key, run.partition("/")[0]} & self.may_retry
                assert asked or event.decision != "retry", f"at most once: nobody asked to retry {key}"
                self._settled[key] = event.decision
                self.outcomes.append((run, event))
            case events.WaitStarted():
                self.waits[step], self._ages[step] = event, len(self._ages)
                self._sent_before[step] = len(self.signals)
                self._scene.publications.note_wait(step)
            case events.WaitEnded():
                self._note_wait_ended(step, event)
            case events.TimerFired():
                assert event.at >= event.due or event.injected, f"timers: the one at {step} fired early"
                if not event.injected:
                    self._deadlines[step] = event.due
            case events.Undone():
                assert step not in self._undone, f"at most once: {step} was undone twice"
                self._undone.add(step)
            case events.StepEnded():
                assert event.step not in self._open[run], f"outlives its step: the work of {step}"
                self.waits.pop(step, None)
                self.completed.update([step] * (event.status == "completed"))
                self._closed.add(step)
            case events.RunEnded():
                assert not self._open[run], f"outlives its step: {self._open[run]} of {run}"
                self._closed.add(step)

    def _note_outcome(self, run, ended):
        is_late = getattr(ended, "late", False)
        assert is_late or ended.step in self._open[run], f"one outcome: {ended.step} of {run} has a second"
        self._open[run].discard(ended.step)
        if getattr(ended, "unsent", False):
            key = run, ended.step, ended.attempt
            assert key not in self._sent, f"truth: {key} was sent, and is taken back"
            del self._started[key]
            return
        self.outcomes.append((run, ended))
        if isinstance(ended, events.ChildEnded):
            return
        key = run, ended.step, ended.attempt
        assert key not in self._ended or (is_late and self._ended[key].outcome == "ambiguous"), (
            f"one outcome: {key} has a second"
        )
        self._ended[key] = ended
        if answer := self._answers.get(key) if ended.outcome != "ambiguous" else None:
            recorded, given = ([r.outcome, r.result, r.code, r.details] for r in (ended, answer))
            assert identical(recorded, given), f"truth: {key} is not recorded as it was answered"
        elif ended.outcome != "ambiguous":
            assert key not in self._sent and ended.code == "cancelled", f"truth: {key} had no answer"

    def _note_wait_ended(self, step, ended):
        wait = self.waits.pop(step)
        if ended.outcome == "event" and "publication" in ended.payload:
            self._scene.publications.note_taken(step, wait, ended)
        elif ended.injected:
            assert self.signals[ended.payload["number"]].taken, (
                f"signals: {step} reuses one that was not taken"
            )
        elif ended.outcome == "event":
            signal = self.signals[ended.payload["number"]]
            assert not signal.taken, f"signals: {signal} was taken twice"
            assert signal.suits(step[0], wait), f"signals: {signal} is not for {step}"
            for (run, position), other in self.waits.items():
                is_older = run == step[0] and not other.since and self._ages[run, position] < self._ages[step]
                assert not (is_older and signal.suits(run, other)), f"signals: {position} has waited longer"
            signal.taken = True
        elif step in self._deadlines:
            self._scene.witness.timed_out.append((step, wait, self._deadlines[step]))

    def untaken(self, step, wait):
        """With `since`, only those that were sent after the wait was stored are sure to count."""
        first = self._sent_before[step] if wait.since else 0
        return [signal for signal in self.signals[first:] if signal.suits(step[0], wait)]
