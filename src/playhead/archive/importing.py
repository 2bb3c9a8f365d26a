"""Reads an export into a store, and replays it there. Nothing in it is trusted, and none of its code runs."""

import base64
from contextlib import suppress
from functools import partial
from typing import BinaryIO

from playhead.archive.event_lines import stored_rows
from playhead.archive.expansion import Expansion
from playhead.archive.files import Numbered, take_files
from playhead.archive.framing import STRETCH, Line, damaged, parsed, read_export
from playhead.archive.import_checks import check_pins, check_zones, is_forged, refusing
from playhead.history.batches import EventLink, encode_linked
from playhead.history.events import UNFINISHED, Event, Resumed, RunEnded, RunStarted
from playhead.history.shown import from_shown
from playhead.rerun.replay import Replayed, replay
from playhead.runtime.catalog import Catalog
from playhead.runtime.host.new_run import source_mark
from playhead.runtime.reader import HistoryReader, opening
from playhead.runtime.tree.messages import decode_message
from playhead.store.files import new_upload
from playhead.store.importing import Importer
from playhead.store.records import RunRow
from playhead.store.store import Store
from playhead.values.errors import InvalidInput, StoreError
from playhead.values.ids import checked_id
from playhead.values.json import Json, content_hash, encode
from playhead.values.positions import is_within, parent_of
from playhead.values.times import parse_instant

_EVENTS_PER_BATCH = 500
_MISSHAPEN = "a part of it is missing or has the wrong shape"


def import_export(store: Store, file: BinaryIO) -> RunRow:
    """Bytes are kept first, and apart: a transaction that held them would stop every run for as long."""
    upload = new_upload()
    try:
        head, lines = _opened(store, file, upload)
        with store.database.writing():
            loader, row, _ = _load_and_replay(store, head, lines, verify=False, trust=False)
            if row.parent is not None:
                raise InvalidInput(
                    f'The export is of "{row.id}", a child. Export its top-level run to import it.'
                )
            checked_id(row.id)
            check_zones(loader.catalog.pinned(row.resolution))
            loader.keep_checkpoints()
            _join_lineage(store, row)
            _grant(store, upload, row)
    finally:
        with suppress(StoreError):  # `prune` frees it then
            store.files.end_upload(upload)
    return row


def _grant(store: Store, upload: str, row: RunRow) -> None:
    """A lineage shares its files, and any export can claim to be of one."""
    carried = store.files.held(upload)
    if not set(store.files.held(row.id)) <= set(carried):
        raise InvalidInput(
            f'Run "{row.id}" would share the files of its relatives in this store, and the export does not '
            "carry all of those. Export it with --files, or import it into another store."
        )
    store.files.pass_on(carried, upload, row.id)


def _join_lineage(store: Store, row: RunRow) -> None:
    """With its relatives, in whichever order they came, and though those between them are missing."""

    def start_of(run: RunRow) -> RunStarted:
        return HistoryReader(store, run.root).started(run.id)

    started = start_of(row)
    id, mark = started.origin or (row.id, source_mark(started))
    first = store.runs.find(id)
    relatives = [first] if first and source_mark(start_of(first)) == mark else []
    pairs = [(other, row) for other in (*relatives, *store.runs.where("origin = ?", (mark,)))]
    # A fork of 0.1.0 names only its source, whose id another run may have.
    links = [
        (store.runs.find(row.forked_from or ""), row),
        *((row, fork) for fork in store.runs.forks(row.id)),
    ]
    pairs += [(a, b) for a, b in links if a and not (b.origin or a.parent) and a.started_at <= b.started_at]
    for one, other in pairs:
        if one.id != other.id:
            store.lineages.join(one.id, other.id)


def load_and_replay(
    store: Store, file: BinaryIO, verify: bool = False, trust: bool = False, *, files: bool = False
) -> tuple[RunRow, Replayed]:
    """Into a store that is thrown away. Without `files`, their bytes are only checked."""
    upload = new_upload()
    head, lines = _opened(store, file, upload if files else None)
    with store.database.writing():
        store.files.pass_on(store.files.held(upload), upload, head)
        return _load_and_replay(store, head, lines, verify, trust)[1:]


def _opened(store: Store, file: BinaryIO, upload: str | None) -> tuple[str, Numbered]:
    """The run's id, and the lines that follow the files."""
    with refusing(_MISSHAPEN):
        lines = read_export(file)
        head = next(lines)[1].get("run")
        if not isinstance(head, str):
            raise damaged("its header names no run")
        Importer(store.database, head)  # it refuses an id that is taken, before any bytes are read
        return head, take_files(lines, partial(store.files.keep, upload) if upload else None)


def _load_and_replay(
    store: Store, head: str, lines: Numbered, verify: bool, trust: bool
) -> tuple["_ExportLoader", RunRow, Replayed]:
    with refusing(_MISSHAPEN):
        loader = _ExportLoader(store, head)
        for number, line in lines:
            if line["kind"] == STRETCH:
                loader.take_stretch(number, line["lines"])
                continue
            with refusing(f"line {number} is not a proper {line['kind']}"):
                loader.take(line)
        row = loader.finish()
        if verify:  # nothing else in a replay reads a zone
            check_zones(loader.catalog.pinned(row.resolution))
        replayed = replay(store, loader.catalog, row, verify, trust)
        if replayed.runs != len(loader.rows):
            raise damaged("it holds a run that none of the others started")
    return loader, row, replayed


class _ExportLoader:
    def __init__(self, store: Store, head: str) -> None:
        self._store, self._head = store, head
        self._importer = Importer(store.database, head)
        self._contents: dict[str, bytes] = {}
        self._checkpoints: dict[str, Json] = {}
        self._expansion = Expansion()
        self._event_count = 0
        self._result_sizes: list[int] = []  # of the values that the head run began and ended with
        self.catalog = Catalog(self._contents.__getitem__)
        self.rows: dict[str, RunRow] = {}
        self._run, self._status, self._seq = "", "", 0  # the run whose events are being read
        self._events: list[Event] = []
        self._links: list[EventLink] = []

    def take(self, line: Line) -> None:
        match line["kind"]:
            case "content":
                data = line["text"].encode() if "text" in line else base64.b64decode(line["base64"])
                self._contents[_matching_hash(line, data)] = data
            case "value":
                data = encode([line["value"], line["links"]])
                self._expansion.add(_matching_hash(line, data), line["value"], line["links"])
                self._importer.value(line["hash"], data)
            case "run":
                self._begin_run(line["run"], line["status"])
            case "event":
                self._take_event(line)
            case "checkpoint":
                self._checkpoints.setdefault(self.rows[line["run"]].id, line["checkpoint"])
            case "message":
                decode_message(data := encode(line["message"]))
                self._importer.letter(self._own(line["run"]), parse_instant(line["at"]), data)
            case "file" | "part":
                raise ValueError("files come first")
            case "key":
                self._importer.message_key(str(line["key"]))

    def take_stretch(self, first: int, lines: list[bytes]) -> None:
        rows = stored_rows(lines, self._run, self._seq) if self._seq else [None] * len(lines)
        if all(rows):
            self._take_rows(rows)
        else:
            for number, (data, row) in enumerate(zip(lines, rows, strict=True), first):
                if row:
                    self._take_rows([row])
                    continue
                line = parsed(number, data)
                with refusing(f"line {number} is not a proper event"):
                    self._take_event(line)
        if len(self._events) >= _EVENTS_PER_BATCH:
            self._flush()

    def _take_rows(self, rows: list[Json]) -> None:
        self._events += rows
        self._seq += len(rows)
        self._event_count += len(rows)

    def finish(self) -> RunRow:
        self._flush()
        self._expansion.check(self._event_count, self._result_sizes)
        reader, head = HistoryReader(self._store, self._head), self.rows[self._head]
        for row in self.rows.values():
            if ended := reader.ended(row.id):
                _note_ending(row, ended)
            elif row.status not in UNFINISHED:
                raise ValueError(f"{row.id} is said to be {row.status}, and has not ended")
            self._importer.run(row)
        check_pins(pinned := self.catalog.pinned(head.resolution))
        self._store.contents.keep(head.resolution, pinned.contents)
        if head.ended_at is None:
            self._importer.unfinished()
        return head

    def keep_checkpoints(self) -> None:
        """Frames that the history does not give lose their digest, so whoever resumes rebuilds them."""
        for id, document in self._checkpoints.items():
            if is_forged(self._store, self.catalog, self.rows[id], document):
                document["digest"] = None
            self._importer.checkpoint(id, encode(document))

    def _own(self, id: str) -> str:
        if not is_within(id, self._head):
            raise ValueError(f"{id} belongs to another tree")
        return id

    def _begin_run(self, id: str, status: str) -> None:
        self._flush()
        if self._own(id) in self.rows:
            raise ValueError(f"{id} is repeated")
        self._run, self._status, self._seq = id, status, 0

    def _take_event(self, line: Line) -> None:
        self._seq += 1
        self._event_count += 1
        if (line["run"], line["seq"]) != (self._run, self._seq):
            raise damaged(f'event {self._seq} of run "{self._run}" is missing or out of place')
        if isinstance(line.get("resolution"), dict):
            line = line | {"resolution": line["resolution"]["id"]}
        event = from_shown(line)
        for field, hash in line.get("links", {}).items():
            size = self._expansion.size(hash)
            if self._run == self._head and isinstance(event, RunStarted | RunEnded):
                self._result_sizes.append(size)
            self._links.append((hash, len(self._events), event.values[event.values.index(field)]))
        if isinstance(event, RunStarted | Resumed) and event.ledger and not parent_of(self._run):
            self._expansion.size(event.ledger)  # it must have been given
        self._events.append(event)
        if self._seq == 1:
            self._note_start(opening(self._run, event))
        if len(self._events) >= _EVENTS_PER_BATCH:
            self._flush()

    def _note_start(self, started: RunStarted) -> None:
        name = self.catalog.workfile(started).pins.workflow.name
        row = RunRow(
            self._run, self._head, started.parent, name, started.resolution, self._status, started.at
        )
        row.forked_from, row.upgraded_from, row.imported = started.forked_from, started.upgraded_from, 1
        row.origin = started.origin[1] if started.origin else None
        self.rows[row.id] = row

    def _flush(self) -> None:
        if self._events:
            self._importer.batch(
                self._run,
                self._seq,
                encode_linked(self._events, self._links, bool(self._store.database.location)),
            )
            self._events, self._links = [], []


def _matching_hash(line: Line, data: bytes) -> str:
    if (hash := content_hash(data)) != line["hash"]:
        raise ValueError("its hash does not match")
    return hash


def _note_ending(row: RunRow, ended: RunEnded) -> None:
    row.status, row.ended_at = ended.status, ended.at
    row.error_code = str(ended.error["code"]) if ended.status == "failed" else None
