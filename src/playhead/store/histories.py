"""Reads what owners have committed: events, large values, checkpoints and logs."""

from collections.abc import Collection, Iterator

from msgspec.structs import astuple

from playhead.store.contents import checked
from playhead.store.database import Database, marks
from playhead.store.records import LogLine, RunRow, StoredRun
from playhead.store.runs import COLUMNS

ADD_LOG = "INSERT INTO logs (root, run, position, attempt, stream, data) VALUES (?, ?, ?, ?, ?, ?)"

_STORED = f"""SELECT
    (SELECT min(seq) FROM batches WHERE run = runs.id),
    (SELECT data FROM batches WHERE run = runs.id ORDER BY seq LIMIT 1),
    (SELECT max(seq) FROM batches WHERE run = runs.id),
    (SELECT data FROM checkpoints WHERE run = runs.id),
    {COLUMNS}
FROM runs WHERE id IN"""
_LARGEST_PAGE = 64


class HistoryTables:
    def __init__(self, database: Database) -> None:
        self._db = database

    def batches(self, run: str, after: int = 0) -> Iterator[tuple[int, bytes]]:
        """Each batch that ends later than event `after`, with the seq of its last event."""
        page = 2  # many callers want the first alone, and a queued run has no other
        while True:
            rows = self._db.query(
                "SELECT seq, data FROM batches WHERE run = ? AND seq > ? ORDER BY seq LIMIT ?",
                (run, after, page),
            )
            yield from rows
            if len(rows) < page:
                return
            after, page = rows[-1][0], _LARGEST_PAGE

    def stored(self, runs: Collection[str]) -> dict[str, StoredRun]:
        """In one round trip. One that the store lacks is left out."""
        found = self._db.query(f"{_STORED} ({marks(runs)})", [*runs]) if runs else ()
        return {
            row[0]: StoredRun(RunRow(*row), [(seq, data)] if seq else [], length or 0, checkpoint)
            for seq, data, length, checkpoint, *row in found
        }

    def batches_of(self, run: StoredRun, after: int) -> Iterator[tuple[int, bytes]]:
        """As `batches`, but the store is asked only for those that are not at hand."""
        for seq, data in run.first:
            if seq > after:
                yield (after := seq), data
        if after < run.length:
            yield from self.batches(run.row.id, after)

    def length(self, run: str) -> int:
        return self._db.query("SELECT max(seq) FROM batches WHERE run = ?", (run,))[0][0] or 0

    def value(self, root: str, hash: str) -> bytes:
        rows = self._db.query("SELECT data FROM large_values WHERE root = ? AND hash = ?", (root, hash))
        if rows and not rows[0][0]:
            rows = self._db.query("SELECT data FROM shared_values WHERE hash = ?", (hash,))
        return checked(hash, rows)

    def checkpoint(self, run: str) -> bytes | None:
        rows = self._db.query("SELECT data FROM checkpoints WHERE run = ?", (run,))
        return rows[0][0] if rows else None

    def add_logs(self, root: str, lines: list[LogLine]) -> None:
        self._db.execute_many(ADD_LOG, [(root, *astuple(line)) for line in lines])

    def logs(self, root: str, after: int = 0) -> Iterator[tuple[int, LogLine]]:
        while rows := self._db.query(
            "SELECT number, run, position, attempt, stream, data FROM logs WHERE root = ? AND number > ? "
            f"ORDER BY number LIMIT {_LARGEST_PAGE}",
            (root, after),
        ):
            yield from ((number, LogLine(*line)) for number, *line in rows)
            after = rows[-1][0]
