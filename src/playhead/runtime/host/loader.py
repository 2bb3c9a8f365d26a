"""Rebuilds a run's machine from its checkpoint and the events after it."""

import logging
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain

import msgspec

from playhead.machine import checkpoint
from playhead.machine.playback import play
from playhead.runtime.catalog import Catalog
from playhead.runtime.reader import HistoryReader, opening
from playhead.runtime.tree.live_run import LiveRun
from playhead.runtime.tree.matching import matched_hash
from playhead.runtime.tree.resting import Resting
from playhead.runtime.tree.tree import Tree
from playhead.store.records import StoredRun
from playhead.values.collector import Uncollected
from playhead.values.errors import DamagedHistory
from playhead.values.json import Json, decode, fingerprint

_log = logging.getLogger("playhead")


class Loader:
    def __init__(self, reader: HistoryReader, catalog: Catalog, discard_checkpoints: bool = False) -> None:
        self._reader = reader
        self._catalog = catalog
        self._discard = discard_checkpoints
        self._warn: Callable[..., None] = _log.warning

    def rejoin(self, tree: Tree) -> None:
        """Of a tree whose top it has loaded. The children that rest stay in the store."""
        store, top = self._reader.store, tree.top
        if top.machine.workfile.pins.calls:
            if self._discard:
                store.runs.rouse(top.id)
            tree.resting = Resting(tree, store.runs.resting(top.id), partial(self._waiters, top.id))
        with Uncollected():
            tree.rejoin(top)
        tree.mailbox.put_oldest_first()

    def _waiters(self, tree: str, name: str, payload: Json) -> Iterator[tuple[str, str]]:
        return self._reader.store.waits.of_children(
            tree, fingerprint(name), lambda keys: matched_hash(payload, tuple(decode(keys)))
        )

    def find_child(self, parent: LiveRun, position: str, id: str) -> LiveRun | str | None:
        if (stored := self._reader.store.histories.stored([id]).get(id)) is None:
            return None
        return stored.row.status if stored.row.tree == id else self.build(stored, parent, position)

    def load(self, id: str) -> LiveRun:
        return self.build(self._reader.store.stored_run(id))

    def build(self, stored: StoredRun, parent: LiveRun | None = None, position: str = "") -> LiveRun:
        """Raises UnsupportedFormat for a checkpoint of another format, and DamagedHistory."""
        reader, id = self._reader, stored.row.id
        before, events = reader.bytes_read, reader.events_of(stored)
        started = opening(id, next(events, None))
        run = LiveRun(self._catalog.machine(id, started), parent, position)
        if stored.checkpoint is not None and not self._discard:
            try:
                self._restore(run, stored.checkpoint, stored.length)
            except checkpoint.UnusableCheckpoint as error:
                warn, self._warn = self._warn, _log.debug  # after a new release, every child's is unusable
                warn('The checkpoint of run "%s" is not used, as %s. Its history replaces it.', id, error)
                run = LiveRun(self._catalog.machine(id, started), parent, position)
        run.stored_status, run.checkpoint_seq = stored.row.status, run.machine.journal.seq
        run.checkpoint_bytes = len(stored.checkpoint or b"")
        if run.checkpoint_seq:
            before, events = reader.bytes_read, reader.events_of(stored, run.checkpoint_seq)
        with Uncollected():
            play(run.machine, events if run.checkpoint_seq else chain([started], events))
        run.bytes_since_checkpoint = reader.bytes_read - before
        return run

    def _restore(self, run: LiveRun, stored: bytes, length: int) -> None:
        try:
            document = decode(stored)
        except (msgspec.DecodeError, RecursionError):
            document = None
        if not isinstance(document, dict):
            raise checkpoint.UnusableCheckpoint("it is damaged")
        checkpoint.check_format(run.id, document)
        try:
            checkpoint.restore(run.machine, document, self._reader.packer)
        except DamagedHistory:
            raise checkpoint.UnusableCheckpoint("a value that it refers to is missing") from None
        if run.machine.journal.seq > length:
            raise checkpoint.UnusableCheckpoint("it is ahead of the history")
