"""SQLite, in WAL mode with a full sync at each commit. An owner is present while it locks a file."""

import fcntl
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any

from playhead.store.database import LOCK_WAIT_SECONDS, Database, Row, migrations
from playhead.values.errors import InvalidInput, StoreError

_APPLICATION_ID = int.from_bytes(b"Play")
# A sync costs about twice as much while the write-ahead log grows, which it does anew in each process.
_LOG_PAGES = 400


class Sqlite(Database):
    now = "CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER)"

    def __init__(self, path: str) -> None:
        """An empty path gives a temporary store, which vanishes when it is closed."""
        self.location = path and os.path.realpath(path)
        self._owners = self.location + "-owners"
        self._held = ExitStack()
        self._applied_patience = LOCK_WAIT_SECONDS
        try:
            if path:
                self._create_privately()
            self._connection = sqlite3.connect(
                self.location, LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._held.callback(self._connection.close)
            self._prepare()
        except BaseException as error:
            self.close()
            if isinstance(error, OSError | sqlite3.Error):
                raise self._failure(error, "opened") from error
            raise

    def _create_privately(self) -> None:
        # Opening an existing file would not do: closing it drops this process's locks on it.
        os.makedirs(os.path.dirname(self.location), 0o700, exist_ok=True)
        with suppress(FileExistsError):
            os.close(os.open(self.location, os.O_CREAT | os.O_EXCL, 0o600))

    def _prepare(self) -> None:
        # Without fullfsync, macOS does not flush the disk's cache.
        self._connection.executescript("PRAGMA synchronous=FULL; PRAGMA fullfsync=ON")
        if not self.location:  # it mostly takes an export's long batches, and never syncs
            self._connection.execute("PRAGMA page_size=16384")
        self._connection.execute(f"PRAGMA wal_autocheckpoint={_LOG_PAGES}")
        if self._pending_migrations():
            with self._setting_up():
                self._migrate(self._pending_migrations())

    def _pending_migrations(self) -> list[str]:
        [(application, version, tables)] = self.query(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        )
        if tables and application != _APPLICATION_ID:
            raise StoreError(f"{self.location} is another program's database. Name a new file as the store.")
        self._version = version
        return migrations("sqlite", version, self.location)

    @contextmanager
    def _setting_up(self) -> Iterator[None]:
        """SQLite does not wait for its lock when it changes to WAL mode, so newcomers queue here."""
        with ExitStack() as stack:
            if self.location:
                folder = os.open(os.path.dirname(self.location), os.O_RDONLY)
                stack.callback(os.close, folder)
                fcntl.flock(folder, fcntl.LOCK_EX)
            yield

    def _migrate(self, scripts: list[str]) -> None:
        self.query("PRAGMA journal_mode=WAL")
        self._connection.executescript(
            f"BEGIN IMMEDIATE; {''.join(scripts)} PRAGMA application_id={_APPLICATION_ID}; "
            f"PRAGMA user_version={self._version + len(scripts)}; COMMIT"
        )

    def query(self, sql: str, parameters: Row = ()) -> list[Any]:
        try:
            return self._connection.execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            raise self._failure(error, "read") from error
        except UnicodeEncodeError as error:
            raise InvalidInput(f"The store cannot hold that: {error}.") from error

    def execute(self, sql: str, parameters: Row = ()) -> int:
        try:
            if self.patience != self._applied_patience:
                self._connection.execute(f"PRAGMA busy_timeout={round(self.patience * 1000)}")
                self._applied_patience = self.patience
            return self._connection.execute(sql, parameters).rowcount
        except sqlite3.Error as error:
            raise self._failure(error, "written") from error

    def execute_many(self, sql: str, rows: Sequence[Row]) -> None:
        try:
            self._connection.executemany(sql, rows)
        except sqlite3.Error as error:
            raise self._failure(error, "written") from error

    def writing(self) -> AbstractContextManager[None]:
        return self._transaction("BEGIN IMMEDIATE")

    def reading(self) -> AbstractContextManager[None]:
        return self._transaction("BEGIN")

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        if self._connection.in_transaction:
            yield
            return
        self.execute(begin)
        try:
            yield
            self.execute("COMMIT")
        finally:
            self._connection.rollback()  # nothing, if the transaction has ended

    def forget_deleted(self) -> None:
        """Free pages and the log keep all that was ever deleted, such as the letters that a run took."""
        self.execute("VACUUM")
        if self.query("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            raise StoreError(
                "The runs are deleted, but a long read by another process keeps their bytes in the store's "
                "log. Delete any run again when that has ended, or run: PRAGMA wal_checkpoint(TRUNCATE)"
            )

    def lock(self, name: str, shared: bool = False) -> None:
        """There is one writer at a time already."""

    def hint(self, tree: str) -> None:
        """Polling a local file costs next to nothing."""

    def hints(self, seconds: float) -> Iterator[str]:
        time.sleep(seconds)
        return iter(())

    def limit_transactions(self, seconds: float) -> None:
        """There is no server that could."""

    def announce(self, owner: str) -> None:
        if self.is_present(owner):
            return  # through another connection, and those do not break
        try:
            os.makedirs(self._owners, 0o700, exist_ok=True)
            path = os.path.join(self._owners, owner)
            lock = os.open(path, os.O_CREAT | os.O_WRONLY, 0o600)
            self._held.callback(os.close, lock)
            self._held.callback(_remove, path)
            fcntl.flock(lock, fcntl.LOCK_EX)
        except OSError as error:
            raise self._failure(error, "written") from error

    def is_present(self, owner: str) -> bool:
        path = os.path.join(self._owners, owner)
        try:
            with open(path) as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            return False
        _remove(path)
        return False

    def close(self) -> None:
        self._held.close()

    def _failure(self, error: Exception, verb: str) -> StoreError:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            return self.busy()
        cause = getattr(error, "strerror", None) or error
        return StoreError(f"The store {self.location} cannot be {verb}: {cause}.")


def _remove(path: str) -> None:
    with suppress(OSError):
        os.remove(path)
