"""Finds what a ledger has for a frame of a fork."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from playhead.lineage import indexing
from playhead.lineage.items import Alignment, hashes_of
from playhead.lineage.ledger import GIVEN, LISTED, Entry, Given, Index, Ledger, Listed, Lost, Work
from playhead.machine.block import BlockFrame
from playhead.machine.envelope import Envelope, visible_within
from playhead.machine.frame import Frame
from playhead.machine.steps.agent import AgentFrame, ToolFrame
from playhead.machine.steps.effect import EffectFrame
from playhead.machine.steps.for_each import ForEachFrame
from playhead.machine.steps.loops import LoopFrame
from playhead.machine.steps.parallel import ParallelFrame
from playhead.runtime.tree.live_run import LiveRun, outward
from playhead.values.errors import Fault
from playhead.values.json import Json, fingerprint
from playhead.values.positions import enclosing, is_retried, place_of, without_visits

T = TypeVar("T", bound=Entry)

# What finishes under one of these does not outdate what runs beside it.
_SIDE_BY_SIDE = (ForEachFrame, ParallelFrame, AgentFrame)
_NEW = "new"  # in place of the index of an item that no earlier run had


class Twin(NamedTuple):
    """An effect at another place, which an attempt could repeat."""

    work: Work
    reason: str | None  # None: it is the same request, for an item that has only been edited
    is_other_item: bool = False


class _Round(NamedTuple):
    loop: str  # its place in the ledger
    number: int
    alignment: Alignment | None
    rest: str  # of the place, after the index


class Lookup:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self._alignments: dict[str, tuple[list[Json], Alignment | None]] = {}
        self._gone: dict[tuple[str, str], dict[str, Work]] = {}

    def entry(
        self, run: LiveRun, frame: Frame[Any], label: str, kind: type[T], index: int | None = None
    ) -> T | None:
        """With an `index`, of that iteration of the frame, which is a `for_each`."""
        place, _ = self._locate(run, frame, index)
        entry = self.ledger.get(place + label, kind)
        return entry if entry and _draws_on(run, entry) else None

    def given(self, run: LiveRun, frame: Frame[Any]) -> dict[str, Json]:
        """By position, the step's output and those of the steps in it, if its item was given one."""
        place, _ = self._locate(run, frame)
        if not self.ledger.get(place + GIVEN, Given):
            return {}
        places = place, *(inner for _, inner in visible_within(frame.step, place))
        found = ((inner.removeprefix(place), self.ledger.get(inner + GIVEN, Given)) for inner in places)
        return {frame.position + rest: given.output for rest, given in found if given}

    def twin(self, run: LiveRun, frame: EffectFrame) -> Twin | None:
        twins = (twin for twin in self._twins(run, frame) if twin.work.binds and _draws_on(run, twin.work))
        return next(twins, None)

    def moves(self, run: LiveRun, loop: ForEachFrame) -> dict[int, int]:
        """Of the items whose index has changed, the old one to the new."""
        alignment = self._alignment(self._locate(run, loop)[0], loop.items)
        return {old: new for old, new in alignment.moves().items() if old != new} if alignment else {}

    def _locate(self, run: LiveRun, frame: Frame[Any], index: int | None = None) -> tuple[str, list[_Round]]:
        """Its place in the ledger, where each item has the index that it had then."""
        place = _place(run, frame) + ("" if index is None else f".{index}")
        loops = [(run, frame, index)] if index is not None else []
        loops += ((at, f.parent, f.index) for at, f in outward(run, frame) if _is_iteration(f, ForEachFrame))
        located, read, rounds = "", 0, []
        for at, loop, number in reversed(loops):
            assert isinstance(loop, ForEachFrame) and number is not None
            end = len(_place(at, loop))
            located, read = located + place[read:end], end + len(f".{number}")
            alignment = self._alignment(located, loop.items)
            rounds.append(_Round(located, number, alignment, place[read:]))
            source = alignment.sources[number] if alignment else number
            located += f".{_NEW if source is None else source}"
        return located + place[read:], rounds

    def _alignment(self, loop: str, items: list[Json]) -> Alignment | None:
        if loop not in self._alignments or self._alignments[loop][0] is not items:
            listed = self.ledger.get(loop + LISTED, Listed)
            self._alignments[loop] = items, Alignment(listed, hashes_of(items)) if listed else None
        return self._alignments[loop][1]

    def _twins(self, run: LiveRun, frame: EffectFrame) -> Iterator[Twin]:
        place, rounds = self._locate(run, frame)
        for call in ("", *enclosing(place, "/")):  # a snapshot does not say how far these had got
            if (work := self.ledger.get(call, Work)) and work.state == "possible":
                yield Twin(work, "")
        if isinstance(frame, ToolFrame):
            agent = [*enclosing(place)][-2]
            yield from self._indexed(
                indexing.call_key(agent, frame.action, _arguments(frame)), "that was in another turn"
            )
        for loop, index, alignment, rest in rounds:
            if alignment is None or not alignment.gone:
                continue
            other = alignment.replaced.get(index)
            there = None if other is None else self.ledger.get(f"{loop}.{other}{rest}", Work)
            request = fingerprint(_arguments(frame))
            if there and fingerprint(there.arguments) == request:
                yield Twin(there, None)
            if work := self._of_gone_items(loop, alignment, rest).get(request):
                yield Twin(work, "that was for an item which has left the list")
            reason = "that was for another item, which stood at this index"
            if there:
                yield Twin(there, reason, True)
            if other is not None:
                yield from self._given_for(run, frame, f"{loop}.{other}{rest}", reason)
                yield from self._indexed(indexing.bound_key(f"{loop}.{other}"), reason, True)
        yield from self._of_other_rounds(run, frame, place)

    def _given_for(self, run: LiveRun, frame: EffectFrame, place: str, reason: str) -> Iterator[Twin]:
        """Whoever gave an output, to the step or to one around it, may have done its work."""
        source = run.top.machine.started.forked_from or run.top.id
        if given := self.ledger.get(place + GIVEN, Given):
            yield Twin(Work(given.order, source, frame.action, "certain", result=given.output), reason, True)
        for outer in enclosing(place, "./"):
            if given := self.ledger.get(outer + GIVEN, Given):
                yield Twin(Work(given.order, source, frame.action, "possible", code="given"), reason, True)

    def _indexed(self, key: str, reason: str, is_other_item: bool = False) -> Iterator[Twin]:
        if (index := self.ledger.get(key, Index)) and (work := self.ledger.get(index.found, Work)):
            yield Twin(work, reason, is_other_item)

    def _of_gone_items(self, loop: str, alignment: Alignment, rest: str) -> dict[str, Work]:
        """By their arguments."""
        if (loop, rest) not in self._gone:
            found = filter(None, (self.ledger.get(f"{loop}.{index}{rest}", Work) for index in alignment.gone))
            self._gone[loop, rest] = {fingerprint(work.arguments): work for work in found if work.binds}
        return self._gone[loop, rest]

    def _of_other_rounds(self, run: LiveRun, frame: Frame[Any], place: str) -> Iterator[Twin]:
        """The nth time that a loop comes to a step is the nth time that it did, in whichever iteration."""
        unit = None
        for at, outer in outward(run, frame):
            if isinstance(outer, Envelope) and isinstance(outer.step, indexing.COUNTED):
                unit = outer.step.id
            elif _is_iteration(outer, LoopFrame) and unit and indexing.can_stray((loop := outer.parent).step):
                here, _ = self._locate(at, loop)
                rounds = self.ledger.get(indexing.rounds_key(here, unit), Index)
                other = indexing.nth(rounds.found, loop.met[unit] - 1) if rounds else None
                rest = place.removeprefix(f"{here}.{outer.index}")
                if other is not None and (work := self.ledger.get(f"{here}.{other}{rest}", Work)):
                    yield Twin(work, f"that was in iteration {other}")


def is_stale(run: LiveRun, frame: Frame[Any], entry: Entry) -> bool:
    """Whether the entry followed a step that this run has done again."""
    return any(
        entry.order < outer.outdates and not isinstance(outer, _SIDE_BY_SIDE)
        for _, outer in outward(run, frame)
    )


def _place(run: LiveRun, frame: Frame[Any]) -> str:
    return without_visits(place_of(run.id, frame.position))


def _is_iteration(frame: Frame[Any], of: type[Frame[Any]]) -> bool:
    return isinstance(frame, BlockFrame) and isinstance(frame.parent, of)


def _arguments(frame: EffectFrame) -> Json:
    with suppress(Fault):
        return frame.evaluate()[0]
    return None


def _draws_on(run: LiveRun, entry: Entry) -> bool:
    """A retried child starts afresh but for its effects; so does a `finally` that has more to clean up."""
    if is_retried(run.id) and not (isinstance(entry, Lost) or (isinstance(entry, Work) and entry.binds)):
        return False
    ancestor: LiveRun | None = run
    while ancestor is not None:
        root = ancestor.machine.root
        if root.phase == "finally" and (root.outdates or root.verdict != "completed"):
            return False
        ancestor = ancestor.parent
    return True
