"""Reads the histories of one tree as events."""

import heapq
from collections.abc import Iterator
from functools import partial
from itertools import chain, count

from playhead.history.batches import EventLink, decode_linked
from playhead.history.events import CancelRequested, ChildEnded, ChildStarted, Event, RunEnded, RunStarted
from playhead.history.packing import Packer
from playhead.store.records import StoredRun
from playhead.store.store import Store
from playhead.values.errors import DamagedHistory
from playhead.values.positions import depth_of

_STRETCH_EVENTS = 256

# A batch: the seq before it, its events with null for each large value, and the links to those.
Linked = tuple[int, list[Event], list[EventLink]]


class HistoryReader:
    def __init__(self, store: Store, root: str) -> None:
        self.store = store
        self.packer = Packer(partial(store.histories.value, root))
        self.bytes_read = 0

    def events(self, run_id: str, after: int = 0) -> Iterator[Event]:
        return chain.from_iterable(self._batches(self.linked(run_id, after), after))

    def events_of(self, run: StoredRun, after: int = 0) -> Iterator[Event]:
        batches = self.store.histories.batches_of(run, after)
        return chain.from_iterable(self._batches(self._decoded(run.row.id, batches, after), after))

    def events_ahead(self, run_id: str) -> Iterator[Event]:
        """All of them, decoded a stretch at a time, which suits the processor's caches better."""
        return chain.from_iterable(self._stretches(run_id))

    def _stretches(self, run_id: str) -> Iterator[list[Event]]:
        stretch: list[Event] = []
        for events in self._batches(self.linked(run_id), 0):
            stretch += events
            if len(stretch) >= _STRETCH_EVENTS or self.packer.knows_any:  # large values must not pile up
                yield stretch
                stretch = []
        yield stretch

    def _batches(self, linked: Iterator[Linked], after: int) -> Iterator[list[Event]]:
        for before, events, links in linked:
            for hash, index, field in links:
                setattr(events[index], field, self.packer.load(hash))
            yield events[after - before :] if after > before else events

    def linked(self, run_id: str, after: int = 0) -> Iterator[Linked]:
        """Whole batches that end after that seq."""
        return self._decoded(run_id, self.store.histories.batches(run_id, after), after)

    def _decoded(self, run_id: str, batches: Iterator[tuple[int, bytes]], after: int) -> Iterator[Linked]:
        for last, batch in batches:
            self.bytes_read += len(batch)
            events, links = decode_linked(batch)
            if last - len(events) > after:
                raise DamagedHistory(f'The history of run "{run_id}" lacks event {after + 1}.')
            yield last - len(events), events, links
            after = last

    def started(self, run_id: str) -> RunStarted:
        return opening(run_id, next(self.events(run_id), None))

    def ended(self, run_id: str) -> RunEnded | None:
        last = next(self.events(run_id, max(self.store.histories.length(run_id) - 1, 0)), None)
        return last if isinstance(last, RunEnded) else None


def opening(run_id: str, first: Event | None) -> RunStarted:
    if not isinstance(first, RunStarted):
        raise DamagedHistory(f'The history of run "{run_id}" does not begin with run_started.')
    return first


def in_order(reader: HistoryReader, top: str) -> Iterator[tuple[str, Event]]:
    """The events of a tree by time, each child's between its `child_started` and `child_ended`."""
    heap: list[tuple[int, int, int, str, Event]] = []
    streams: dict[str, Iterator[Event]] = {}
    waiting_for: dict[str, tuple[str, Event]] = {}
    serials = count()

    def offer(id: str, event: Event | None) -> None:
        if event is None:
            del streams[id]
            if id in waiting_for:
                offer(*waiting_for.pop(id))
        elif isinstance(event, ChildEnded) and event.child in streams:
            waiting_for[event.child] = id, event
        else:
            # Within an instant, a child does all that it did uncancelled before its parent cancels it.
            depth = depth_of(id) * (1 if isinstance(event, CancelRequested) else -1)
            heapq.heappush(heap, (event.at, depth, next(serials), id, event))

    def open_stream(id: str) -> None:
        streams[id] = reader.events(id)
        offer(id, next(streams[id], None))

    open_stream(top)
    while heap:
        _, _, _, id, event = heapq.heappop(heap)
        yield id, event
        if isinstance(event, ChildStarted):
            open_stream(event.child)
        offer(id, next(streams[id], None))
