"""Says what a fork will do, by running it against its ledger with no way out to the world.

It goes on past a hold as if the old result were kept, and past an attempt or a wait as if that had ended
well. It stops where a race is open, and at the first expression that reads what only the world can give.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, cast

from msgspec import Struct, structs

from playhead.definition.pinned import Workfile
from playhead.definition.workflow import Computed, is_race
from playhead.history import events
from playhead.history.events import Event
from playhead.lineage.forking import Fork
from playhead.lineage.heir import Heir
from playhead.lineage.ledger import Ledger
from playhead.lineage.sites import sites_of
from playhead.machine.commands import Perform
from playhead.machine.steps.agent import TurnFrame
from playhead.machine.steps.effect import EffectFrame
from playhead.machine.steps.wait import WaitFrame
from playhead.runtime.catalog import Catalog
from playhead.runtime.evaluator import Context, PinnedEvaluator
from playhead.runtime.tree.live_run import LiveRun
from playhead.runtime.tree.messages import decode_message
from playhead.runtime.tree.outcomes import never_sent
from playhead.runtime.tree.tree import Tree
from playhead.values.json import Json, as_text
from playhead.values.positions import place_of, without_visits
from playhead.values.secrets import SecretSlot

# A rehearsal that has met nothing of the past for this many events has told what there is to tell.
_SPARE_EVENTS = 2000
_TURNS_AT_ONCE = 100
_UNKNOWN = "\0a result that only the world can give"


class ForkPlan(Struct):
    """By place, in the order in which the fork comes to them."""

    source: str
    attempts: list[str] = []  # whose results it reuses; an `emit` that is not published again is among them
    waits: list[str] = []
    timers: list[str] = []
    outputs: list[str] = []  # those that the old run was given
    fallbacks: list[str] = []  # steps whose `on_error` stands
    holds: list[str] = []
    executes: list[str] = []
    awaits: list[str] = []  # waits that need a new event
    deadlines: list[str] = []  # timers that keep their instant
    signals: int = 0  # carried over
    whole: bool = False  # the rehearsal reached the run's end


class _Unforeseeable(Exception):
    pass


def rehearse(catalog: Catalog, fork: Fork) -> ForkPlan:
    return _Rehearsal(catalog, fork).plan()


class _Rehearsal:
    def __init__(self, catalog: Catalog, fork: Fork) -> None:
        self._plan = ForkPlan(
            fork.source.id, outputs=list(fork.started.inject or ()), signals=len(fork.signals)
        )
        self._spare = _SPARE_EVENTS
        self._deadlines: dict[str, None] = {}
        self._flying: dict[tuple[LiveRun, str], Perform] = {}
        self._awaits: dict[str, None] = {}
        wary = Catalog(catalog.pinned(fork.started.resolution).read)
        wary.add(catalog.pinned(fork.started.resolution))
        wary.evaluator = lru_cache(None)(_WaryEvaluator)
        top = LiveRun(wary.machine(fork.id, structs.replace(fork.started)))
        heir = Heir(Ledger(fork.packer, cast(str, fork.started.ledger)))
        self._tree = tree = Tree(top, wary, answers=heir)
        tree.begin(top)
        tree.put(top, events.Resumed(0, ""))
        for letter in fork.signals:
            tree.receive(letter.number, letter.run, letter.at, decode_message(letter.data))

    def plan(self) -> ForkPlan:
        tree, going = self._tree, True
        try:
            while going and self._spare > 0:
                going = tree.advance(tree.now, _TURNS_AT_ONCE)
                self._observe()
                going = going or bool(tree.inputs) or self._suppose() or self._let_time_pass()
        except _Unforeseeable:
            self._observe()
        self._plan.whole, self._plan.deadlines = not tree.runs, list(self._deadlines)
        self._plan.awaits = list(self._awaits)
        return self._plan

    def _suppose(self) -> bool:
        """Let all that is held, in flight or waited for end well, if that decides no race."""
        tree, supposed = self._tree, False
        for (run, position), perform in list(self._flying.items()):
            if not self._is_racing(run, position) and not _is_turn(run, perform):
                del self._flying[run, position]
                tree.put(
                    run, events.AttemptEnded(0, position, perform.started.attempt, "succeeded", _UNKNOWN)
                )
                supposed = True
        for run in tree.runs.values():
            for position, frame in run.machine.holds.items():
                former = cast(EffectFrame, frame).former
                if former or not (self._is_racing(run, position) or isinstance(frame, TurnFrame)):
                    tree.put(
                        run,
                        events.Settled(0, position, frame.attempt, "succeeded", (former or [_UNKNOWN])[0]),
                    )
                    supposed = True
            for position, envelope in run.machine.active.items():
                if type(wait := envelope.body) is WaitFrame and not self._is_racing(run, position):
                    tree.put(run, events.WaitEnded(0, position, "event", wait.name, _UNKNOWN))
                    supposed = True
        return supposed

    def _let_time_pass(self) -> bool:
        """Only if nothing else could happen first."""
        tree, due = self._tree, self._tree.timers.due
        if (
            due is None
            or self._flying
            or tree.mailbox
            or any(run.machine.holds for run in tree.runs.values())
        ):
            return False
        tree.now = due
        return True

    def _is_racing(self, run: LiveRun, position: str) -> bool:
        sites = sites_of(self._tree.top.machine.workfile, without_visits(place_of(run.id, position)))
        return any(is_race(site.step) for site in sites)

    def _observe(self) -> None:
        batch = self._tree.take_batch()
        self._flying |= batch.performs
        for run, position in batch.contacts.aborts:
            if unsent := self._flying.pop((run, position), None):
                self._tree.put(run, never_sent(unsent.position, unsent.started.attempt))
        for run in batch.runs:
            written, run.machine.journal.events = run.machine.journal.events, []
            for event in written:
                self._spare -= 1
                if (listed := self._list_for(run, event)) is not None:
                    listed.append(place_of(run.id, event.step))
                    if listed is not self._plan.executes:
                        self._spare = _SPARE_EVENTS

    def _list_for(self, run: LiveRun, event: Event) -> list[str] | None:
        plan = self._plan
        match event:
            case events.Held():
                return plan.holds
            case events.Injected(outcome="succeeded"):
                return plan.attempts
            case events.AttemptStarted() | events.Emitted():
                return plan.executes
            case events.PassedOver(past={"given": _}):
                return plan.outputs
            case events.WaitStarted():
                self._awaits[place_of(run.id, event.step)] = None
            case events.StepEnded() if event.output is not _UNKNOWN:
                self._awaits.pop(place_of(run.id, event.step), None)
            case events.WaitEnded(injected=True):
                return plan.waits
            case events.Fallback() if event.error:
                return plan.fallbacks
            case events.TimerSet(reused=True):
                self._deadlines[place_of(run.id, event.step)] = None
            case events.TimerFired(injected=True):
                self._deadlines.pop(place_of(run.id, event.step), None)
                return plan.timers
        return None


def _is_turn(run: LiveRun, perform: Perform) -> bool:
    return isinstance(run.machine.active[perform.position].body, TurnFrame)


class _WaryEvaluator(PinnedEvaluator):
    def __init__(self, workfile: Workfile, root_folder: str) -> None:
        super().__init__(workfile, workfile.folder(root_folder))
        self._known: dict[int, Json] = {}  # by identity: values never change

    def value(self, value: Computed, context: Context) -> Json:
        return self._evaluate(super().value, value, context)

    def arguments(self, value: Computed, context: Context) -> tuple[Json, list[SecretSlot]]:
        return cast(tuple[Json, list[SecretSlot]], self._evaluate(super().arguments, value, context))

    def _evaluate(
        self, evaluate: Callable[[Computed, Context], Any], value: Computed, context: Context
    ) -> Any:
        read = context
        if "loop" in context and "previous" not in as_text(value.source):
            read = context | {"loop": None}
        if any(map(self._is_unknown, read.values())):
            raise _Unforeseeable
        return evaluate(value, context)

    def _is_unknown(self, value: Json) -> bool:
        if type(value) not in (dict, list) or id(value) in self._known:
            return value is _UNKNOWN
        if any(map(self._is_unknown, value.values() if type(value) is dict else value)):
            return True
        self._known[id(value)] = value
        return False
