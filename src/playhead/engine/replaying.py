"""Replays a stored run or an export. It needs no event loop and no clock."""

import os
from contextlib import AbstractContextManager, nullcontext
from typing import BinaryIO

from msgspec.structs import asdict

from playhead.archive.importing import load_and_replay
from playhead.engine.results import Replay, run_of_machine
from playhead.rerun.replay import Replayed, replay
from playhead.runtime.catalog import Catalog
from playhead.store.records import RunRow
from playhead.store.store import Location, Store
from playhead.values.errors import InvalidInput
from playhead.values.limits import KIB

# A run's id, or an export by its path or as an open file.
Replayable = str | os.PathLike[str] | BinaryIO


def replay_anything(source: Replayable, location: Location, verify: bool, trust: bool) -> Replay:
    """Text names an export if there is such a file, and otherwise a run."""
    if isinstance(source, str) and not _names_a_file(source):
        with Store.open(location) as store:
            return replay_stored(store, source, verify, trust)
    with opened(source) as file, Store.temporary() as store:
        return _result(*load_and_replay(store, file, verify, trust))


def replay_stored(store: Store, run_id: str, verify: bool, trust: bool) -> Replay:
    row = store.runs.get(run_id)
    return _result(row, replay(store, Catalog(store.contents.read), row, verify, trust))


def _result(row: RunRow, replayed: Replayed) -> Replay:
    run = run_of_machine(replayed.machine, row.status)
    return Replay(**asdict(run), runs=replayed.runs, events=replayed.events)


def opened(source: Replayable) -> AbstractContextManager[BinaryIO]:
    if not isinstance(source, str | os.PathLike):
        return nullcontext(source)
    try:
        return open(source, "rb", buffering=64 * KIB)
    except OSError as error:
        raise InvalidInput(f"The export {os.fspath(source)} cannot be read: {error.strerror}.") from error


def _names_a_file(text: str) -> bool:
    return text.endswith(".jsonl") or (os.path.exists(text) and not os.path.isdir(text))
