"""What a database must offer. Statements are written with `?`, and every failure is a StoreError."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence, Sized
from contextlib import AbstractContextManager
from itertools import chain, compress, cycle
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct

from playhead.values.errors import StoreError, UnsupportedFormat

Row = Sequence[Any]
T = TypeVar("T")

LOCK_WAIT_SECONDS = 600.0
BRIEF_LOCK_WAIT_SECONDS = 0.2
_ROWS_AT_ONCE = 100
_DEADLOCK_RETRIES = 10
# Lets the other side take the locks that were given up, or the same deadlock forms again.
_DEADLOCK_PAUSE_SECONDS = 0.05


class Deadlock(StoreError):
    """The transaction was rolled back for certain, and can be tried again."""


class Busy(StoreError):
    """Another process has held a lock for too long. Nothing was written, and it can be tried again."""


class Disconnected(StoreError):
    """The connection broke. If a transaction was ending, nobody knows whether it did."""


class Database(ABC):
    """One connection, used by one thread at a time."""

    location: str  # for messages: it has no password
    for_update = ""  # what makes a SELECT lock its rows
    skip_locked = ""  # the same, leaving out the rows that are locked already
    now: str  # an expression for the database's clock, in milliseconds
    up_since = "0"  # an expression for the instant at which its server started
    gives_hints = False
    patience = LOCK_WAIT_SECONDS  # for a lock, before Busy is raised

    def impatient(self) -> "_Impatience":
        """For `with`: work on an event loop that has other things to do, and will try again."""
        return _Impatience(self, self.patience)

    def busy(self) -> Busy:
        return Busy(f"The store {self.location} is locked by another process, which may be frozen.")

    def forget_deleted(self) -> None:  # noqa: B027
        """Clear deleted rows from the files, where that is not the server's own business."""

    @abstractmethod
    def query(self, sql: str, parameters: Row = ()) -> list[Any]: ...

    @abstractmethod
    def execute(self, sql: str, parameters: Row = ()) -> int:
        """Gives the number of rows changed."""

    @abstractmethod
    def execute_many(self, sql: str, rows: Sequence[Row]) -> None:
        """In a transaction it may leave with a later statement, at the latest the commit, and fail there."""

    def send(self, sql: str, parameters: Row) -> None:
        """As `execute_many`, for one row."""
        self.execute_many(sql, (parameters,))

    def execute_together(self, sql: str, rows: Sequence[Row]) -> None:
        """For small rows, which take the place of `{}`. On a server each costs a tenth of a statement."""
        for statement in _statements(sql, rows):
            self.send(*statement)

    def query_together(self, sql: str, rows: Sequence[Row]) -> list[Any]:
        return [found for statement in _statements(sql, rows) for found in self.query(*statement)]

    @abstractmethod
    def writing(self) -> AbstractContextManager[None]:
        """A transaction that is durable once it has ended. Inside another, it is part of that one."""

    @abstractmethod
    def reading(self) -> AbstractContextManager[None]:
        """A transaction that sees one moment."""

    @abstractmethod
    def lock(self, name: str, shared: bool = False) -> None:
        """Hold a named lock until the writing transaction ends."""

    def lock_ahead(self, name: str, shared: bool = False) -> None:
        """As `lock`, but it is only sure to be held by the time of the next statement."""
        self.lock(name, shared)

    @abstractmethod
    def hint(self, tree: str) -> None:
        """When the transaction ends, tell workers of this tree's mail, or with "" of work. They poll too."""

    @abstractmethod
    def hints(self, seconds: float) -> Iterator[str]:
        """The trees that are hinted at within that time."""

    @abstractmethod
    def limit_transactions(self, seconds: float) -> None:
        """If the database can, have it end a transaction in which this process stalls for that long."""

    @abstractmethod
    def announce(self, owner: str) -> None:
        """Be present as `owner` until this connection closes or its process dies."""

    @abstractmethod
    def is_present(self, owner: str) -> bool: ...

    @abstractmethod
    def close(self) -> None: ...


class _Impatience(Struct):
    _database: Database
    _usual: float

    def __enter__(self) -> None:
        self._database.patience = BRIEF_LOCK_WAIT_SECONDS

    def __exit__(self, *_: object) -> None:
        self._database.patience = self._usual


def retrying(transaction: Callable[[], T]) -> T:
    """Locks are taken in one order, but a tree can move between a look at it and its lock."""
    for _ in range(_DEADLOCK_RETRIES):
        try:
            return transaction()
        except Deadlock:
            time.sleep(_DEADLOCK_PAUSE_SECONDS)
    return transaction()


def marks(values: Sized) -> str:
    return ",".join("?" * len(values))


def _statements(sql: str, rows: Sequence[Row]) -> Iterator[tuple[str, Row]]:
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        part = rows[start : start + _ROWS_AT_ONCE]
        # Binding a null takes `sqlite3` twenty times as long as binding text, and a run's row is half nulls.
        is_bound = [
            cells[0] is not None or cells.count(None) < len(part) for cells in zip(*part, strict=True)
        ]
        row = ",".join("?" if bound else "NULL" for bound in is_bound)
        values = compress(chain.from_iterable(part), cycle(is_bound))
        yield sql.format(",".join([f"({row})"] * len(part))), [*values]


def migrations(dialect: str, version: int, location: str) -> list[str]:
    """The scripts that bring a store from `version` to this release's."""
    folder = Path(__file__).parent / "migrations"
    scripts = sorted((folder / dialect).glob("*.sql"))
    if version > len(scripts):
        raise UnsupportedFormat(
            f"The store {location} has layout {version}, and this release knows up to {len(scripts)}. "
            "Upgrade Playhead."
        )
    texts = [script.read_text(encoding="utf-8") for script in scripts[version:]]
    if dialect == "sqlite" and not version:  # each ALTER TABLE reads the whole schema again
        texts[:2] = (folder / "sqlite_squashed.sql").read_text(encoding="utf-8"), ""
    return texts
