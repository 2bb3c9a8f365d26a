"""What attempts need of the store: state, the bytes of files, and starting a run of its own."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import BinaryIO

from playhead.definition.pinned import Workfile
from playhead.store.files import PART_BYTES
from playhead.store.store import Store
from playhead.values.json import Json
from playhead.values.positions import root_of

# Takes the caller, the attempt's key, the callee and its input, and gives the new run's id.
Detach = Callable[[str, str, Workfile, dict[str, Json]], str]


class StoreServices:
    def __init__(self, store: Store, another: Callable[[], Store], detach: Detach) -> None:
        """`another` opens a connection for a thread."""
        self.state, self.detach = store.state, detach
        self._store, self._another = store, another
        self._idle: list[Store] = []

    def keep_file(self, run_id: str, source: BinaryIO, as_of: int | None) -> tuple[str, int]:
        with self._connection() as store:
            if as_of is not None and store.runs.get(root_of(run_id)).started_at > as_of:
                raise store.runs.unknown(run_id)
            return store.files.keep(root_of(run_id), iter(partial(source.read, PART_BYTES), b""))

    def copy_file(self, run_id: str, hash: str, target: BinaryIO) -> None:
        with self._connection() as store:
            target.writelines(store.files.read(root_of(run_id), hash))

    def detached(self, key: str, callee: Workfile) -> str | None:
        return detached_id(key, callee) if self._store.state.has_receipt(key) else None

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    @contextmanager
    def _connection(self) -> Iterator[Store]:
        store = None
        with suppress(IndexError):
            store = self._idle.pop()
        store = store or self._another()
        try:
            yield store
        finally:
            self._idle.append(store)


def detached_id(key: str, callee: Workfile) -> str:
    return f"{callee.pins.workflow.name[:80]}-{key[:20]}"
