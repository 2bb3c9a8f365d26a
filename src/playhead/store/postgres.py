"""PostgreSQL, in a schema of its own. An owner is present while its connection holds an advisory lock."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import lru_cache
from itertools import count
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from playhead.store.database import LOCK_WAIT_SECONDS, Database, Deadlock, Disconnected, Row, migrations
from playhead.values.errors import InvalidInput, StoreError

# A URL may set these otherwise. Without them, a server that vanishes would be waited for for many minutes.
_DEFAULTS = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "tcp_user_timeout": 30_000,
    "application_name": "playhead",
}
_MOST_UNSENT = 32  # statements
_SESSION = """
SET search_path = playhead;
SET default_transaction_isolation = 'read committed';
SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""


class Postgres(Database):
    for_update = " FOR UPDATE"
    skip_locked = " FOR UPDATE SKIP LOCKED"
    now = "(extract(epoch FROM clock_timestamp()) * 1000)::bigint"
    up_since = "(extract(epoch FROM pg_postmaster_start_time()) * 1000)::bigint"
    gives_hints = True

    def __init__(self, url: str) -> None:
        self._parameters: dict[str, Any] = _DEFAULTS | _read_url(url)
        self.location = (
            f"postgresql://{self._parameters.get('host', '')}/{self._parameters.get('dbname', '')}"
        )
        self._session = [_SESSION]  # run again after each reconnection
        self._applied_patience: float = LOCK_WAIT_SECONDS
        self._in_transaction = False
        self._has_begun = False  # the server has been told of the transaction
        self._unsent: list[tuple[str, Sequence[Row]]] = []
        self._connect()
        try:
            self._migrate()
        except BaseException:
            self.close()
            raise

    def _connect(self) -> None:
        try:
            self._connection = psycopg.connect(autocommit=True, prepare_threshold=1, **self._parameters)
            settings = [*self._session, _waiting(self._applied_patience)]
            self._connection.execute(";".join(settings), prepare=False)
        except psycopg.Error as error:
            raise Disconnected(f"The store {self.location} cannot be reached: {_cause(error)}.") from error
        self._cursor, self._sender = psycopg.RawCursor(self._connection), psycopg.RawCursor(self._connection)
        self._cursor.format = psycopg.pq.Format.BINARY

    def _migrate(self) -> None:
        if not migrations("postgres", self._version(), self.location):
            return
        with self.writing():
            self.lock("migrations")
            version = self._version()
            scripts = migrations("postgres", version, self.location)
            setup = "CREATE SCHEMA IF NOT EXISTS playhead; CREATE TABLE layout AS SELECT 0 AS version;"
            stamp = f"UPDATE layout SET version = {version + len(scripts)}"
            self._script("".join(["" if version else setup, *scripts, stamp]))

    def _version(self) -> int:
        exists = self.query("SELECT 1 FROM pg_tables WHERE schemaname = 'playhead' AND tablename = 'layout'")
        return self.query("SELECT version FROM layout")[0][0] if exists else 0

    def _script(self, sql: str) -> None:
        self._flush()
        with self._failures():
            self._connection.execute(sql, prepare=False)

    def _flush(self) -> None:
        if self._unsent:
            self._run(None, ())

    def _run(self, sql: str | None, parameters: Row) -> psycopg.RawCursor[Any]:
        """After those that are unsent, in the same round trip."""
        unsent, has_begun = self._unsent, self._has_begun
        try:
            return self._exchange(sql, parameters)
        except Disconnected:
            if has_begun:
                raise
        # A transaction's start can be repeated. So can what runs outside one: it reads, or adds a row whose
        # key refuses a second.
        self._connect()
        self._unsent = unsent
        return self._exchange(sql, parameters)

    def _exchange(self, sql: str | None, parameters: Row) -> psycopg.RawCursor[Any]:
        if sql is not None and not self._unsent:
            try:  # without `with`, as each step of a chain comes by here
                return self._cursor.execute(_numbered(sql), parameters)
            except (psycopg.Error, UnicodeEncodeError) as error:
                raise self._failure(error) from error
        with self._failures():
            self._has_begun, first = True, None
            try:
                with self._connection.pipeline():
                    try:
                        for statement, rows in self._unsent:
                            for row in rows:
                                self._sender.execute(_numbered(statement), row)
                        self._unsent = []  # only now, so that one which cannot be sent fails the commit too
                        if sql is not None:
                            self._cursor.execute(_numbered(sql), parameters)
                    except psycopg.Error as error:
                        first = error  # or psycopg logs that the statements after it failed
            except psycopg.Error as error:
                first = first or error
            if first is not None:
                if self._connection.pgconn.pipeline_status:  # it was cut off while the answers were read
                    self._connection.close()
                raise first
            return self._cursor

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except (psycopg.Error, UnicodeEncodeError) as error:
            raise self._failure(error) from error

    def _failure(self, error: Exception) -> Exception:
        if isinstance(error, psycopg.DataError | psycopg.errors.ProgramLimitExceeded | UnicodeEncodeError):
            return InvalidInput(f"The store cannot hold that: {_cause(error)}.")
        if isinstance(error, psycopg.errors.LockNotAvailable):
            return self.busy()
        kind = Deadlock if isinstance(error, psycopg.errors.DeadlockDetected) else StoreError
        kind = Disconnected if self._connection.closed else kind
        return kind(f"The store {self.location} failed: {_cause(error)}.")

    def query(self, sql: str, parameters: Row = ()) -> list[Any]:
        return self._run(sql, parameters).fetchall()

    def execute(self, sql: str, parameters: Row = ()) -> int:
        return self._run(sql, parameters).rowcount

    def execute_many(self, sql: str, rows: Sequence[Row]) -> None:
        if self._in_transaction:
            self._unsent.append((sql, rows))
            if len(self._unsent) > _MOST_UNSENT:
                self._flush()
        elif len(rows) == 1:
            self._run(sql, rows[0])
        elif rows:
            with self.writing():
                self.execute_many(sql, rows)

    def writing(self) -> AbstractContextManager[None]:
        return self._transaction("BEGIN")

    def reading(self) -> AbstractContextManager[None]:
        return self._transaction("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        if self._in_transaction:
            yield
            return
        self._in_transaction, self._unsent, patience = True, [(begin, [()])], self.patience
        if patience != self._applied_patience:
            self.send(_waiting(patience), ())  # it lasts if the transaction commits
        try:
            yield
            if not self._has_begun:  # a connection that broke earlier must not leave the commit in doubt
                self._flush()
            if self._run("COMMIT", ()).statusmessage != "COMMIT":
                raise StoreError(f"The store {self.location} rolled a transaction back.")
            self._applied_patience = patience
        except BaseException:
            with suppress(psycopg.Error):
                self._connection.rollback()
            raise
        finally:
            self._in_transaction, self._has_begun, self._unsent = False, False, []

    def lock(self, name: str, shared: bool = False) -> None:
        self.lock_ahead(name, shared)
        self._flush()

    def lock_ahead(self, name: str, shared: bool = False) -> None:
        self.send(f"SELECT pg_advisory_xact_lock{'_shared' * shared}(?::bigint)", (_number(name),))

    def hint(self, tree: str) -> None:
        self.send("SELECT pg_notify('playhead', ?)", (tree if len(tree) < 1000 else "",))

    def hints(self, seconds: float) -> Iterator[str]:
        self._set("LISTEN playhead")
        if self._connection.closed:
            self._connect()
        with self._failures():
            yield from (notice.payload for notice in self._connection.notifies(timeout=seconds))

    def limit_transactions(self, seconds: float) -> None:
        self._set(f"SET idle_in_transaction_session_timeout = {round(seconds * 1000)}")

    def announce(self, owner: str) -> None:
        # Shared, so that a connection which the server has not yet seen die does not block its successor.
        self._set(f"SELECT pg_advisory_lock_shared({_number(owner)})")

    def is_present(self, owner: str) -> bool:
        number = _number(owner)
        sql = (
            "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND classid::bigint = ? AND objid::bigint = ?"
        )
        return bool(self.query(sql, divmod(number, 2**32)))

    def _set(self, sql: str) -> None:
        if sql not in self._session:
            self.execute(sql)
            self._session.append(sql)

    def close(self) -> None:
        self._connection.close()


def _read_url(url: str) -> dict[str, Any]:
    """Its refusal quotes nothing: a bare `@` or `/` makes part of a password the host or the database."""
    with suppress(psycopg.Error):
        parameters = conninfo_to_dict(url)
        if not any("@" in str(parameters.get(part)) for part in ("host", "port", "dbname")):
            return parameters
    raise StoreError(
        "The store's URL cannot be read. Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
        "with any @, / or % in the password as %40, %2F or %25."
    )


@lru_cache(512)
def _numbered(sql: str) -> str:
    numbers = count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", sql)


def _waiting(seconds: float) -> str:
    return f"SET lock_timeout = {round(seconds * 1000)}"


def _number(name: str) -> int:
    return int.from_bytes(hashlib.sha256(f"playhead {name}".encode()).digest()[:8]) >> 1


def _cause(error: Exception) -> str:
    return str(error).partition("\n")[0].rstrip(".")
