"""Reads runs at any moment of their histories, off the event loop. Not a stable interface."""

from __future__ import annotations

import asyncio
import threading
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import takewhile
from typing import TypeVar

from playhead.definition.pinned import Workfile
from playhead.engine import gauges
from playhead.engine.engine import Engine
from playhead.engine.lookups import aside
from playhead.history.events import FINAL, Event, RunEnded
from playhead.runtime.catalog import Catalog
from playhead.runtime.reader import HistoryReader, opening
from playhead.store.records import LogLine, RunRow
from playhead.store.store import Store
from playhead.values.errors import DamagedHistory
from playhead.values.json import Json
from playhead.views.carried import carried_in
from playhead.views.index import HistoryIndex
from playhead.views.moment import Moment
from playhead.views.nodes import Node

T = TypeVar("T")

# The indexes that were used longest ago are dropped beyond either of these.
_KEPT_RUNS = 256
_KEPT_EVENTS = 2_000_000
_ADOPTED_CHILDREN = 50
# How many children that have ended one reading looks into. The next reading goes on from there.
_CHILDREN_READ = 1000
# More readers would only take the interpreter from the worker.
_THREADS = 2
# Whatever shows a job needs these values, however large they are.
_ALWAYS_LOADED = ("error", "match")


class _Known:
    """What is remembered of a run from one reading to the next."""

    def __init__(self, workfile: Workfile) -> None:
        self.lock = threading.RLock()
        self.index = HistoryIndex(workfile)
        self.batch_starts = array("L", [0])  # the seq before each batch, and then the last
        self.logs: dict[str, tuple[int, int]] = {}  # a position to the numbers of its first and last lines
        self.logs_seen = 0
        self.gauges = gauges.Latest()
        self.child: _Known | None = None  # the one whose incidents are being gathered


class HistoryBrowser:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._known: dict[tuple[str, int, str, int], _Known] = {}
        self._lock = threading.Lock()
        self._threads = asyncio.Semaphore(_THREADS)

    def now(self) -> int:
        return self._engine._clock()

    def workfile(self, resolution: str) -> Workfile:
        return self._engine._catalog.pinned(resolution).root

    async def read(self, run_id: str, work: Callable[[StoredTape], T]) -> T:
        """The tape is valid only within `work`, which is called on another thread."""

        def with_tape(store: Store, catalog: Catalog) -> T:
            with self.opened(store, catalog, run_id) as tape:
                return work(tape)

        return await self.aside(with_tape)

    async def aside(self, work: Callable[[Store, Catalog], T]) -> T:
        """Call `work` on another thread, with a connection of its own."""
        async with self._threads:
            return await aside(self._engine, lambda store: work(store, Catalog(store.contents.read)))

    @contextmanager
    def opened(self, store: Store, catalog: Catalog, run_id: str) -> Iterator[StoredTape]:
        with ExitStack() as locks:

            def known(row: RunRow, workfile: Workfile) -> _Known:
                found = self._recall(row, workfile, store.histories.length(row.id))
                locks.enter_context(found.lock)  # parents come first, so two readers cannot cross
                return found

            yield StoredTape(store, catalog, known, run_id)

    def _recall(self, row: RunRow, workfile: Workfile, length: int) -> _Known:
        key = row.id, row.started_at, row.resolution, row.imported  # the id of a pruned run can be used again
        with self._lock:
            known = self._known.pop(key, None)
            if known is None or known.index.length > length:  # an earlier export has taken its place
                known = _Known(workfile)
            events = sum(other.index.length for other in self._known.values())
            while len(self._known) >= _KEPT_RUNS or events > _KEPT_EVENTS:
                events -= self._known.pop(next(iter(self._known))).index.length
            self._known[key] = known
            return known


class StoredTape:
    def __init__(
        self, store: Store, catalog: Catalog, known: Callable[[RunRow, Workfile], _Known], run_id: str
    ) -> None:
        self._store, self._catalog, self._recall = store, catalog, known
        self.run_id, self.row = run_id, store.runs.get(run_id)
        self._reader = HistoryReader(store, self.row.root)
        self._batches: dict[int, tuple[list[Event], dict[tuple[int, str], str]]] = {}
        self.started = opening(run_id, next(iter(self._batch(0)[0]), None))
        self.workfile = catalog.workfile(self.started)
        self._known = known(self.row, self.workfile)
        self.index = self._known.index
        if self.started.upgraded_from and not self.index.length:
            hash = self._batch(0)[1].get((1, "frames"))
            frames = self._reader.packer.load(hash) if hash else self.started.frames
            self.index.carried = carried_in(frames) if frames else None
        for _, events, _ in self._reader.linked(run_id, self.index.length):
            self.index.extend(events)
            self._known.batch_starts.append(self.index.length)

    def moment(self, seq: int | None = None, chosen: str = "") -> Moment:
        """By default the latest. The children that it waits for are read as they stood at the same time."""
        allowance = self._gather(_CHILDREN_READ)
        top = Moment(self, max(min(seq or self.index.length, self.index.length), 1), chosen)
        instant, adopted = None if top.seq == self.index.length else top.event.at, [top]
        for moment in adopted:
            for call, id in moment.calls()[: _ADOPTED_CHILDREN + 1 - len(adopted)]:
                tape = self.descendant(id)
                allowance = tape._gather(allowance)
                adopted.append(Moment(tape, tape.seq_at(instant)))
                moment.adopt(call, adopted[-1])
        return top

    def descendant(self, run_id: str) -> StoredTape:
        return StoredTape(self._store, self._catalog, self._recall, run_id)

    @cached_property
    def is_in_fork(self) -> bool:
        return self._store.runs.get(self.row.root).forked_from is not None

    def status(self, moment: Moment) -> str:
        """At the latest moment the store knows better: it takes all children, and a worker, into account."""
        is_stored = moment.seq == self.index.length and moment.progress.ended is None
        return self.row.status if is_stored and self.row.status not in FINAL else moment.progress.status

    def has_run(self, run_id: str) -> bool:
        return self._store.runs.find(run_id) is not None

    def event(self, seq: int) -> Event:
        start = self._start_of(seq)
        return self._batch(start)[0][seq - start - 1]

    def value(self, seq: int, field: str) -> Json:
        hash = self._batch(self._start_of(seq))[1].get((seq, field))
        return self._reader.packer.load(hash) if hash else getattr(self.event(seq), field)

    def gauge(self, node: Node) -> gauges.Gauge | None:
        return self._with_logs().gauges.of(self.run_id, node) if gauges.may_report(node) else None

    def _with_logs(self) -> _Known:
        known = self._known
        for number, line in self._store.histories.logs(self.row.root, known.logs_seen):
            known.logs_seen = number
            if line.run == self.run_id and line.stream == gauges.STREAM:
                known.gauges.add(line)
            elif line.run == self.run_id:
                first, _ = known.logs.get(line.position, (number, 0))
                known.logs[line.position] = first, number
        return known

    def logs(self, position: str) -> Iterator[LogLine]:
        known, histories = self._with_logs(), self._store.histories
        if position in known.logs:
            first, last = known.logs[position]
            lines = takewhile(lambda found: found[0] <= last, histories.logs(self.row.root, first - 1))
            own = (line for _, line in lines if (line.run, line.position) == (self.run_id, position))
            yield from (line for line in own if line.stream != gauges.STREAM)

    def seq_at(self, instant: int | None) -> int:
        seqs = range(1, self.index.length + 1)
        if instant is None:
            return seqs[-1]
        return max(bisect_right(seqs, instant, key=lambda seq: self.event(seq).at), 1)

    def _gather(self, allowance: int) -> int:
        """Take over the incidents of up to that many descendants. Gives what is left of the allowance."""
        known, incidents = self._known, self.index.incidents

        def kept_here(row: RunRow, workfile: Workfile) -> _Known:
            """Thousands of them would push all other runs out of the shared memory."""
            known.child = known.child or _Known(workfile)
            return known.child

        while allowance > 0 and incidents.children_read < len(incidents.children):
            _, _, id = incidents.children[incidents.children_read]
            child = StoredTape(self._store, self._catalog, kept_here, id)
            allowance, theirs = child._gather(allowance), child.index.incidents
            if theirs.children_read == len(theirs.children):
                ended = child.event(child.index.length)
                error = ended.error if isinstance(ended, RunEnded) else None
                incidents.inherit(theirs, error["step"] if error else None)
                known.child, allowance = None, allowance - 1
        return allowance

    def _start_of(self, seq: int) -> int:
        starts = self._known.batch_starts
        return starts[bisect_left(starts, seq) - 1]

    def _batch(self, start: int) -> tuple[list[Event], dict[tuple[int, str], str]]:
        """Its events, and the hash of each large value by its event's seq and its field."""
        if start not in self._batches:
            if (found := next(self._reader.linked(self.run_id, start), None)) is None:
                raise DamagedHistory(f'The history of run "{self.run_id}" lacks event {start + 1}.')
            _, events, links = found
            for hash, index, field in links:
                if field in _ALWAYS_LOADED:
                    setattr(events[index], field, self._reader.packer.load(hash))
            self._batches[start] = events, {(start + 1 + index, field): hash for hash, index, field in links}
        return self._batches[start]
