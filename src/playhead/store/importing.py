"""Writes a tree that was recorded elsewhere. Use it inside one transaction."""

from msgspec.structs import astuple

from playhead.store import ownership, runs
from playhead.store.database import Database
from playhead.store.records import RunRow
from playhead.values.errors import InvalidInput


class Importer:
    def __init__(self, database: Database, root: str) -> None:
        self._db = database
        self._root = root
        self._mail = 0
        if database.query("SELECT 1 FROM runs WHERE id = ?", (root,)):
            raise InvalidInput(f'The store has a run "{root}" already. Import into another, with --store.')

    def run(self, row: RunRow) -> None:
        self._db.execute_together(runs.INSERT, [astuple(row)])

    def batch(self, run: str, seq: int, data: bytes) -> None:
        self._db.execute("INSERT INTO batches VALUES (?, ?, ?)", (run, seq, data))

    def value(self, hash: str, data: bytes) -> None:
        self._db.execute(
            "INSERT INTO large_values VALUES (?, ?, ?) ON CONFLICT DO NOTHING", (self._root, hash, data)
        )

    def checkpoint(self, run: str, data: bytes) -> None:
        self._db.execute("INSERT INTO checkpoints VALUES (?, ?) ON CONFLICT DO NOTHING", (run, data))

    def letter(self, run: str, at: int, data: bytes) -> None:
        self._mail += 1
        self._db.execute("INSERT INTO inbox VALUES (?, ?, ?, ?, ?)", (self._root, self._mail, run, at, data))

    def message_key(self, key: str) -> None:
        self._db.execute("INSERT INTO message_keys VALUES (?, ?) ON CONFLICT DO NOTHING", (self._root, key))

    def unfinished(self) -> None:
        """Only `resume` takes it up."""
        self._db.execute(
            "INSERT INTO trees (id, epoch, mail, imported) VALUES (?, ?, ?, 1)",
            (self._root, ownership.first_epoch(), self._mail),
        )
