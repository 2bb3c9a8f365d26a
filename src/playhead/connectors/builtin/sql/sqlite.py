"""The `sql` connector on SQLite."""

import base64
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from urllib.parse import quote

from playhead.connectors.api import ActionError, AmbiguousOutcome
from playhead.connectors.blocking_work import Errand
from playhead.connectors.builtin.sql.receipts import CLEARED_AT_ONCE, KEPT_DAYS, TABLE, Sweeps
from playhead.connectors.builtin.sql.rows import Rows, missing_parameter
from playhead.connectors.invocation import Invocation
from playhead.values.json import Json, as_text, decode

_LOCK_SECONDS = 30
_STEPS_BETWEEN_CHECKS = 100_000  # of SQLite's virtual machine: about a millisecond

_CREATE = (
    f"CREATE TABLE IF NOT EXISTS {TABLE} (key text PRIMARY KEY, result text NOT NULL, "
    "written text NOT NULL DEFAULT CURRENT_TIMESTAMP) WITHOUT ROWID",
    f"CREATE INDEX IF NOT EXISTS {TABLE}_written ON {TABLE} (written)",
)
_CLEAR = (
    f"DELETE FROM {TABLE} WHERE key IN (SELECT key FROM {TABLE} "
    f"WHERE written < datetime('now', '-{KEPT_DAYS} days') LIMIT {CLEARED_AT_ONCE})"
)

_CODES = {
    sqlite3.SQLITE_ERROR: "invalid_input",
    sqlite3.SQLITE_MISMATCH: "invalid_input",
    sqlite3.SQLITE_NOTADB: "invalid_input",
    sqlite3.SQLITE_CONSTRAINT: "conflict",
    sqlite3.SQLITE_BUSY: "unavailable",
    sqlite3.SQLITE_LOCKED: "unavailable",
    sqlite3.SQLITE_CANTOPEN: "not_found",
    sqlite3.SQLITE_PERM: "unauthorized",
    sqlite3.SQLITE_READONLY: "unauthorized",
    sqlite3.SQLITE_TOOBIG: "too_large",
}


class _Bindings(dict[str, Json]):
    """SQLite asks for each value by name, and takes only scalars."""

    missing: str | None = None

    def __getitem__(self, name: str) -> Json:
        if name not in self:
            self.missing = name
        value = super().__getitem__(name)
        return as_text(value) if isinstance(value, dict | list) else value


class Sqlite:
    def __init__(self, path: str, context: Invocation) -> None:
        self._shown = path
        self._path = os.path.join(context.folder, path)
        self._errand = Errand(context)
        self._item = ""  # of a list of params, the one that is being executed
        self._sweeps = context.shared.get(Sweeps)
        context.connected = True

    async def query(self, sql: str, params: dict[str, Json]) -> list[dict[str, Json]]:
        return await self._errand.run(partial(self._query, sql, params))

    async def execute(self, sql: str, batch: list[dict[str, Json]], key: str | None) -> Json:
        return await self._errand.run(partial(self._execute, sql, batch, key))

    async def receipt(self, key: str) -> Json:
        return await self._errand.run(partial(self._receipt, key))

    def _receipt(self, key: str) -> Json:
        if not os.path.exists(self._path):
            return None
        with self._transaction("rw", "BEGIN IMMEDIATE") as connection:  # waits for a commit under way
            return _stored(connection, key)

    def _query(self, sql: str, params: dict[str, Json]) -> list[dict[str, Json]]:
        # Not the mode `ro`, in which a journal that a crash left behind cannot be rolled back.
        with self._transaction("rw", "PRAGMA query_only = ON; BEGIN") as connection:
            rows = Rows()
            _run(connection, sql, [params], 0, rows)
            return rows.all

    def _execute(self, sql: str, batch: list[dict[str, Json]], key: str | None) -> Json:
        os.makedirs(os.path.dirname(self._path), exist_ok=True)
        with self._transaction("rwc", "PRAGMA foreign_keys = ON; BEGIN IMMEDIATE") as connection:
            if key and (stored := _stored(connection, key)):
                return stored
            changed, returned = 0, Rows()
            for index in range(len(batch)):
                self._item = f" (at params[{index}])" if len(batch) > 1 else ""
                before = connection.total_changes
                _run(connection, sql, batch, index, returned)
                if connection.total_changes > before:  # `rowcount` overlooks what starts with WITH
                    changed += connection.execute("SELECT changes()").fetchone()[0]
            self._item = ""
            result = {"rows": changed, "returned": returned.all}
            if key:
                self._write_receipt(connection, key, result)
            self._errand.point_of_no_return()
            connection.commit()
            return result

    def _write_receipt(self, connection: sqlite3.Connection, key: str, result: Json) -> None:
        for statement in _CREATE:
            connection.execute(statement)
        connection.execute(f"INSERT INTO {TABLE} (key, result) VALUES (?, ?)", (key, as_text(result)))
        if self._sweeps.is_due(self._path):
            self._sweeps.note(self._path, connection.execute(_CLEAR).rowcount)

    @contextmanager
    def _transaction(self, mode: str, begin: str) -> Iterator[sqlite3.Connection]:
        """Closing the connection rolls back whatever was not committed."""
        uri, context = f"file://{quote(self._path)}?mode={mode}", self._errand.context
        try:
            with closing(sqlite3.connect(uri, _LOCK_SECONDS, isolation_level=None, uri=True)) as connection:
                connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # no other file, nor VACUUM INTO one
                connection.set_progress_handler(lambda: context.abandoned, _STEPS_BETWEEN_CHECKS)
                connection.create_function("decode", 2, _decode, deterministic=True)
                connection.executescript(begin)
                yield connection
        except (sqlite3.Error, OverflowError) as error:
            number = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
            message = f"{self._shown}: {error}{self._item}"
            if number == sqlite3.SQLITE_IOERR and context.sent:
                raise AmbiguousOutcome("connection_lost", f"{message}, during the commit") from error
            if number == sqlite3.SQLITE_READONLY and mode == "rw":
                raise ActionError("invalid_input", f"{message}. To write, use execute.") from error
            raise ActionError(_CODES.get(number, "error"), message) from error


def _stored(connection: sqlite3.Connection, key: str) -> Json:
    if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (TABLE,)).fetchall():
        return None
    rows = connection.execute(f"SELECT result FROM {TABLE} WHERE key = ?", (key,)).fetchall()
    return decode(rows[0][0].encode()) if rows else None


def _run(
    connection: sqlite3.Connection, sql: str, batch: list[dict[str, Json]], index: int, rows: Rows
) -> None:
    bindings = _Bindings(batch[index])
    try:
        cursor = connection.execute(sql, bindings)
    except sqlite3.ProgrammingError as error:
        if bindings.missing:
            raise missing_parameter(bindings.missing, index, len(batch)) from error
        raise
    columns = [column[0] for column in cursor.description or ()]
    for cells in cursor:
        rows.add(columns, cells)


def _decode(text: str | None, form: str) -> bytes | None:
    """PostgreSQL's function, so that one statement stores bytes in both."""
    if text is None:
        return None
    return base64.b64decode(text, validate=True) if form == "base64" else bytes.fromhex(text)
