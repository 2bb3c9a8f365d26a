"""Over a whole lineage, an effect that is not idempotent happens once, unless undone or asked for again.

This knows nothing of ledgers: it has the events, the world's answers and the operator's orders.
"""

import re
from dataclasses import dataclass
from itertools import pairwise

from playhead.definition.workflow import walk
from playhead.history import events

from .editing import original
from .undoing import Undoing

_NEWS = (
    events.CancelRequested,
    events.DispatchFailed,
    events.KeepRequested,
    events.AttemptEnded,
    events.Settled,
)


@dataclass
class Effect:
    run: str
    attempt: int
    at: int  # when a run last made it or drew on it
    known: bool = False  # to have happened
    place: str = ""
    earlier: "Effect | None" = None  # an attempt before it, which stands if this one is refused


class Lineages:
    def __init__(self, scene):
        self._scene = scene
        self.first = {}  # each top-level run's lineage
        self.shifts = {}  # of each top-level run's version
        self.plans = {}  # of the forks that have not yet met the world
        self.emitted = 0
        self._standing = {}  # by lineage and identity
        self._places = {}  # where each top-level run has met each of them
        self._reversed = set()  # beyond doubt
        self._undo_ends, self._undoing = {}, Undoing()
        self.began = {}  # when each top-level run reached each place

    @property
    def _now(self):
        """An event's own instant is by its process's clock, which may be off."""
        return self._scene.loop.clock()

    def note_event(self, run, event, workfile):
        top, _, inside = run.partition("/")
        place = f"{inside}/{event.step}".lstrip("/")
        if not event.step:
            return self._undoing.note_run(run, event)
        self.began.setdefault(top, {}).setdefault(place, self._now)
        key = self._identity(top, place)
        self._undoing.note(run, key, event, workfile)
        match event:
            case events.AttemptStarted() if not workfile.step_at(event.step).idempotent:
                self._begin(run, place, key, Effect(run, event.attempt, self._now))
            case events.Emitted():
                self.emitted += 1
                self._begin(run, place, key, Effect(run, 1, self._now, known=True))
            case events.AttemptEnded() if key in self._standing:
                self._attempt_ended(run, key, event)
            case events.Injected():
                self._places.setdefault(top, {})[place] = key
                assert event.outcome != "succeeded" or key not in self._reversed, (
                    f"lineage: {place} was undone"
                )
                if key in self._standing:
                    self._standing[key].at = self._now
            case events.Settled(decision="succeeded") if key in self._standing:
                self._standing[key].at = self._now
            case events.Settled(decision="retry"):
                self._standing.pop(key, None)
            case events.Settled(decision="failed") if key in self._standing and not self._standing[key].known:
                del self._standing[key]
            case events.StepEnded():
                self._step_ended(run, place, event, workfile)
            case events.Undone(status="completed"):
                self._undone(run, place, event)
        return None

    def redo(self, source, place):
        """`--from` asks for the step again, and for all that ended after it began."""
        self._undoing.redo()
        began = min(at for reached, at in self.began[source].items() if _is_under(reached, place))
        met = {key for reached, key in self._places.get(source, {}).items() if _is_under(reached, place)}
        names = {_names(reached)[-1] for reached in self.began[source] if _is_under(reached, place)}
        for key, effect in list(self._standing.items()):
            if key[0] == self.first[source] and (
                effect.at >= began or key in met or names & set(_names(effect.place))
            ):
                del self._standing[key]

    def _identity(self, top, place):
        """A step stays the same under another id, in another group and when its item moves."""
        parts, shifts = re.split(r"[./]", re.sub(r"@\d+", "", place)), self.shifts.get(top, {})
        rounds = [
            int(part) - shifts.get(original(loop), 0) for loop, part in pairwise(parts) if part.isdigit()
        ]
        return self.first.get(top, top), original(parts[-1]), *rounds

    def _begin(self, run, place, key, effect):
        top = run.partition("/")[0]
        earlier = self._standing.get(key)
        # Within a run, `retry` asks for it again; the ledger of attempts checks that.
        if earlier and earlier.run.partition("/")[0] != top:
            assert self._belongs_to_its_run(earlier), (
                f"lineage: {place} of {top} repeats what {earlier.run} did"
            )
        elif earlier and earlier.run == run:
            effect.earlier = earlier
        effect.place = place
        self._standing[key] = effect
        self._reversed.discard(key)
        self._places.setdefault(top, {})[place] = key

    def _belongs_to_its_run(self, effect):
        """`undo`, `finally`, and a handler that did not complete."""
        top = effect.run.partition("/")[0]
        machine, reached = self._scene.witness.machines[top], ""
        for position in effect.place.split("/"):
            workfile, ids = machine.workfile, position.partition("@")[0].split(".")
            if ids[0] in [step.id for step in workfile.workflow.finally_steps]:
                return True
            for depth, (outer, inner) in enumerate(pairwise(ids), 1):
                if step := workfile.steps.get(outer):
                    handled = (machine.run_id, ".".join(ids[:depth])) in self._scene.ledger.completed
                    if inner in [s.id for s in (step.undo or []) + ([] if handled else step.handler())]:
                        return True
            reached += "/" + position
            machine = self._scene.witness.machines.get(top + reached)
        return False

    def _attempt_ended(self, run, key, ended):
        effect = self._standing[key]
        if (effect.run, effect.attempt) != (run, ended.attempt):
            return
        effect.at, effect.known = self._now, ended.outcome == "succeeded"
        if ended.outcome == "failed" and not self._scene.ledger.may_have_acted(run, ended):
            del self._standing[key]
            if effect.earlier:
                self._standing[key] = effect.earlier

    def _step_ended(self, run, place, ended, workfile):
        ids = ended.step.split(".")
        for depth, id in enumerate(ids[:-1], 1):
            if (step := workfile.steps.get(id)) and ids[-1] in [inner.id for inner in walk(step.undo or [])]:
                self._undo_ends.setdefault((run, ".".join(ids[:depth])), []).append(
                    (workfile.steps[ids[-1]], ended.status)
                )

    def _undone(self, run, place, undone):
        ends = self._undo_ends.pop((run, undone.step), [])
        if not any(status == "completed" for step, status in ends if not step.blocks()):
            return
        is_plain = all(status == "completed" for _, status in ends) and any(
            s.kind in ("action", "run") for s, _ in ends
        )
        if is_plain:
            self._undoing.note_reversal(self._identity(run.partition("/")[0], place))
        for reached, key in self._places.get(run.partition("/")[0], {}).items():
            effect = self._standing.pop(key, None) if _is_under(reached, place) else None
            if effect and is_plain and effect.known and effect.run == run and reached == place:
                self._reversed.add(key)

    def check_plans(self, commit):
        """Until the world has had its say, a fork does what its plan said."""
        several = len({run for run, _ in commit}) > 1  # their order within a commit is not known
        for run, event in sorted(commit, key=lambda pair: several and not _is_news(pair[1])):
            top, _, place = f"{run}/{event.step}".partition("/")
            if _is_news(event):
                self.plans.pop(top, None)
            if (plan := self.plans.get(top)) is None:
                continue
            if isinstance(event, events.Injected) and (event.hold or event.outcome == "succeeded"):
                assert place in (plan.holds if event.hold else plan.attempts), (
                    f"plan: {place} is not in {plan}"
                )
            elif isinstance(event, events.AttemptStarted | events.Emitted):
                # A limit that other runs have used up lets one branch overtake another.
                assert place in plan.executes or self._scene.witness.machines[top].workfile.workflow.limits, (
                    f"plan: {place} is executed, and is not in {plan}"
                )


def _is_news(event):
    return isinstance(event, _NEWS) or (
        isinstance(event, events.WaitEnded | events.TimerFired) and not event.injected
    )


def _names(place):
    return [original(name) for name in re.findall(r"[a-z]\w*", place)]


def _is_under(place, outer):
    return place == outer or place.startswith((outer + ".", outer + "@"))
