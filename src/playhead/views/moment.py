"""A run as it stood at one event. Of each loop it has the counts, and the iterations that matter then."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from operator import itemgetter
from typing import NamedTuple, Protocol

from playhead.definition.pinned import Workfile
from playhead.history.events import ChildStarted, Event, Iteration, StateEntered
from playhead.values.json import Json
from playhead.values.positions import inside, name_under
from playhead.views.incidents import Incident, Kind, iterations_around
from playhead.views.index import HistoryIndex, LoopIndex, Stretch
from playhead.views.nodes import Node
from playhead.views.progress import Progress

# Of one loop: this many of the oldest and of the newest live iterations, and of those last held or undone.
_SAMPLE = 50
LISTED_ITERATIONS = 50  # whose guards and pauses a loop's `history` has


class Tape(Protocol):
    """A history that can be read at any place."""

    run_id: str
    workfile: Workfile
    index: HistoryIndex

    def event(self, seq: int) -> Event:
        """With null in place of each large value that only `value` needs."""

    def value(self, seq: int, field: str) -> Json: ...


class Part(NamedTuple):
    """A value in a history, with the way to it: an event, a field, and keys."""

    seq: int | None  # None for a constant, which only the workfile holds
    path: tuple[str | int, ...]
    value: Json

    def part(self, key: str | int) -> Part:
        return Part(self.seq, (*self.path, key), self.value[key])


class Moment:
    def __init__(self, tape: Tape, seq: int, chosen: str = "") -> None:
        """The iterations around the position `chosen` are in focus, if they have begun."""
        self.tape, self.seq, self.chosen = tape, seq, chosen
        self.event = tape.event(seq)
        self.focus: dict[str, int] = {}  # a loop's position to the iteration that is shown
        self.events: dict[str, list[tuple[int, Event]]] = defaultdict(list)  # by position
        self.children: dict[str, Moment] = {}  # of calls under way, by position
        self._incidents: dict[tuple[str, Kind], list[Incident]] = {}
        self.progress = Progress(tape.run_id, tape.workfile, whole=True, carried=tape.index.carried)
        self.nodes = self.progress.nodes
        for number in sorted(self._selected(tape.index.top)):
            event = tape.event(number)
            self.progress.add(event)
            self.events[event.step].append((number, event))
        for position in self.focus:
            self.nodes[position].iterations = tape.index.loops[position].counts(seq)
        self._waiting = list(self.progress.root.waits())

    @property
    def place(self) -> str:
        """The position that the event is about."""
        event = self.event
        return inside(event.step, event.index) if isinstance(event, Iteration | StateEntered) else event.step

    def part(self, seq: int, field: str) -> Part:
        return Part(seq, (field,), self.tape.value(seq, field))

    def part_of(self, event: Event, field: str) -> Part:
        """Of one of the events that it has folded."""
        return self.part(next(seq for seq, other in self.events[event.step] if other is event), field)

    def history(self, position: str) -> list[tuple[int, Event]]:
        """Its events. For a loop these are more than were folded: also those around recent iterations."""
        if (loop := self.tape.index.loops.get(position)) is None:
            return self.events[position]
        seqs = {*loop.own_events(self.seq, LISTED_ITERATIONS), *(seq for seq, _ in self.events[position])}
        return [(seq, self.tape.event(seq)) for seq in sorted(seqs)]

    def incidents(self, kind: Kind, scope: str = "") -> list[Incident]:
        """Those in the run, or under a loop by iteration, or under a call; in adopted children too."""
        adopted = [
            Incident(index, self.seq, found.child or child.tape.run_id, found.own_seq, found.position)
            for call, child in self.children.items()
            for place, index in (("", 0), (call, 0), *iterations_around(call))
            if place == scope
            for found in child.incidents(kind)
        ]
        own = self._own_incidents(kind, scope)
        return sorted(own + adopted) if adopted else own

    def unread_children(self) -> int:
        """How many have ended whose incidents are still missing. Those of a long run are read bit by bit."""
        incidents = self.tape.index.incidents
        ended = bisect_right(incidents.children, self.seq, key=itemgetter(0))
        own = max(ended - incidents.children_read, 0)
        return own + sum(child.unread_children() for child in self.children.values())

    def calls(self) -> list[tuple[Node, str]]:
        """The steps that wait for a child, each with its id."""
        return [(n, n.waits_for.child) for n in self._waiting if isinstance(n.waits_for, ChildStarted)]

    def adopt(self, call: Node, child: Moment) -> None:
        """From here on the call is waiting or held if its child is."""
        self.children[call.position] = child
        if child.progress.ended is None:
            call.live[child.progress.root] = None

    def waits(self) -> Iterator[tuple[Moment, Node]]:
        """What it waits for, in adopted children too."""
        for node in self._waiting:
            if child := self.children.get(node.position):
                yield from child.waits()
            else:
                yield self, node

    def _own_incidents(self, kind: Kind, scope: str) -> list[Incident]:
        if (scope, kind) not in self._incidents:
            self._incidents[scope, kind] = self.tape.index.incidents.under(scope, kind, self.seq)
        return self._incidents[scope, kind]

    def _selected(self, stretch: Stretch) -> Iterator[int]:
        yield from self.tape.index.members(stretch, self.seq)
        for loop in stretch.loops:
            for index in self._wanted(loop):
                yield from self._selected(loop.stretch(index))

    def _wanted(self, loop: LoopIndex) -> set[int]:
        if not (begun := loop.begun(self.seq)):
            return set()
        live, last = loop.live(self.seq), loop.iterations[begun - 1].index
        named = [index for place in (self.chosen, self.place) for index in _index_in(loop, place, last)]
        failures = (found.iteration for found in self._own_incidents("failed", loop.position))
        failed = [*islice(filter(loop.find, failures), 1)]
        focus = self.focus[loop.position] = (named or live or failed or [last])[0]
        end = bisect_right(loop.stirred, self.seq, key=itemgetter(0))
        stirred = (index for _, index in loop.stirred[max(end - _SAMPLE, 0) : end])
        # A loop can begin with its first iteration, and what it waits for goes with its last.
        return {loop.iterations[0].index, focus, last, *named, *live[:_SAMPLE], *live[-_SAMPLE:], *stirred}


def _index_in(loop: LoopIndex, position: str, last: int) -> Iterator[int]:
    name = name_under(position, loop.position)
    if name.isdecimal() and len(name) <= len(str(last)) and int(name) <= last and loop.find(int(name)):
        yield int(name)
