"""The `sql` connector on PostgreSQL. A transaction that is cut off before its COMMIT has had no effect."""

import asyncio
import json
import os
import re
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Loader
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.json import set_json_loads
from psycopg.types.string import TextLoader

from playhead.connectors.api import ActionError, AmbiguousOutcome, Unsuccessful
from playhead.connectors.builtin.sql import postgres_receipts as receipts
from playhead.connectors.builtin.sql.parameters import typed
from playhead.connectors.builtin.sql.placeholders import numbered
from playhead.connectors.builtin.sql.receipts import Sweeps
from playhead.connectors.builtin.sql.rows import Rows, missing_parameter
from playhead.connectors.invocation import Invocation
from playhead.values.json import Json

_CONNECTIONS_PER_URL = 8
_ROWS_AT_ONCE = 1000  # the driver gives other tasks no turn while it has rows at hand

_STYLES = "SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = iso_8601"
_NATIVE_TYPES = ("bool", "int2", "int4", "int8", "oid", "float4", "float8", "json", "jsonb", "bytea")
# By SQLSTATE, or else by its class.
_CODES = {
    **dict.fromkeys(("08", "40", "53", "55P03", "57"), "unavailable"),
    **dict.fromkeys(("0A", "21", "22", "25", "3F", "42"), "invalid_input"),
    **dict.fromkeys(("28", "42501"), "unauthorized"),
    "23": "conflict",
    "54": "too_large",
    "57014": "timeout",
}
_OUTCOME_UNKNOWN = ("08", "40003")
# libpq gives no SQLSTATE for a refused connection.
_REFUSED = re.compile(r'authentication failed|no password supplied|pg_hba\.conf|role ".*" (does|is) not')
_NO_DATABASE = re.compile(r'database ".*" does not exist')
# libpq would take the rest of such a password for a host or a port, and quote it in its error.
_UNESCAPED_PASSWORD = re.compile(r"\w+://[^?]*[@/][^?]*@")
# For what a URL leaves out, libpq would take the process's own login, which is the store's, to any server.
_LOGIN = {
    "password": ("PGPASSWORD", ""),
    "passfile": ("PGPASSFILE", f"{os.devnull}/none"),  # an empty one means ~/.pgpass
    "sslcert": ("PGSSLCERT", ""),
    "sslkey": ("PGSSLKEY", ""),
    "options": ("PGOPTIONS", ""),  # such as its role and its search path
}


class _Slots(defaultdict[str, asyncio.Semaphore]):
    """Keeps a wide `for_each` from using up a server's connections."""

    def __init__(self) -> None:
        super().__init__(lambda: asyncio.Semaphore(_CONNECTIONS_PER_URL))

    async def close(self) -> None:
        self.clear()


class Postgres:
    def __init__(self, url: str, context: Invocation) -> None:
        context.sent = False
        self._url = url
        self._context = context

    async def query(self, sql: str, params: dict[str, Json]) -> list[dict[str, Json]]:
        statement, batch = _bound(sql, [params])
        rows, columns = Rows(), None
        async with self._transaction("BEGIN READ ONLY") as cursor:
            [values] = await typed(cursor.connection, statement, batch, storing=False)
            # `stream`, like `executemany`, takes a single statement, which so cannot end the transaction.
            stream: Any = cursor.stream(statement, values)
            async with aclosing(stream):
                async for cells in stream:
                    if columns is None:
                        columns = [column.name for column in cursor.description or ()]
                    rows.add(columns, cells)
                    if len(rows.all) % _ROWS_AT_ONCE == 0:
                        await asyncio.sleep(0)
        return rows.all

    async def execute(self, sql: str, batch: list[dict[str, Json]], key: str | None) -> Json:
        statement, values = _bound(sql, batch)
        changed, returned = 0, Rows()
        async with self._transaction("BEGIN") as cursor:
            if key and (stored := await self._claim(cursor, key)):
                return stored
            bound = await typed(cursor.connection, statement, values, storing=True)
            await cursor.executemany(statement, bound, returning=True)
            for _ in bound:
                changed += max(cursor.rowcount, 0)
                if cursor.description:
                    columns = [column.name for column in cursor.description]
                    async for cells in cursor:
                        returned.add(columns, cells)
                        if len(returned.all) % _ROWS_AT_ONCE == 0:
                            await asyncio.sleep(0)
                cursor.nextset()
            result = {"rows": changed, "returned": returned.all}
            if key:
                await receipts.fill(cursor, key, result)
            self._context.sent = True
            await cursor.execute("COMMIT")
        return result

    async def receipt(self, key: str) -> Json:
        async with self._transaction(receipts.BEGIN) as cursor:
            try:
                return await receipts.claim(cursor, key)  # which is never committed
            except psycopg.errors.UndefinedTable:  # it is committed before any statement runs
                return None

    async def _claim(self, cursor: psycopg.AsyncRawCursor[Any], key: str) -> Json:
        sweeps = self._context.shared.get(Sweeps)
        if not sweeps.is_due(self._url):
            with suppress(psycopg.errors.UndefinedTable):
                return await receipts.claim(cursor, key)
        await cursor.execute("ROLLBACK")
        sweeps.note(self._url, await receipts.tend(cursor))
        await cursor.execute(f"BEGIN; {_STYLES}")
        return await receipts.claim(cursor, key)

    @asynccontextmanager
    async def _transaction(self, begin: str) -> AsyncIterator[psycopg.AsyncRawCursor[Any]]:
        """Closing the connection rolls back whatever was not committed."""
        async with self._context.shared.get(_Slots)[self._url]:
            connection = await self._connect()
            self._context.connected = True
            try:
                cursor = psycopg.AsyncRawCursor(connection)
                await cursor.execute(f"{begin}; {_STYLES}")
                yield cursor
            except psycopg.Error as error:
                raise _outcome(error, connection.closed, committing=self._context.sent) from error
            finally:
                await connection.close()

    async def _connect(self) -> psycopg.AsyncConnection[Any]:
        try:
            if _UNESCAPED_PASSWORD.match(self._url):
                raise ValueError
            settings: dict[str, Any] = {"application_name": "playhead"} | conninfo_to_dict(self._url)
        except (ValueError, psycopg.ProgrammingError):
            raise ActionError(
                "invalid_input",
                "the url is not one that PostgreSQL reads. Check the names of its options, "
                "and in a password write @ as %40, / as %2F and % as %25.",
            ) from None
        settings["client_encoding"] = "utf8"
        if "password" in settings:
            self._context.credentials += (settings["password"],)
        for option, (variable, nothing) in _LOGIN.items():
            # A service that the URL names may give the option, unless the variable would stand in for it.
            if "service" not in settings or variable in os.environ or option == "passfile":
                settings.setdefault(option, nothing)
        try:
            return await psycopg.AsyncConnection.connect(
                autocommit=True,
                prepare_threshold=None,  # a pooler in between may not keep prepared statements
                context=_adapters(),
                **settings,
            )
        except psycopg.Error as error:
            cause = " ".join(str(error).split())
            code = "not_found" if _NO_DATABASE.search(cause) else "unavailable"
            raise ActionError("unauthorized" if _REFUSED.search(cause) else code, cause) from error


def _bound(sql: str, batch: list[dict[str, Json]]) -> tuple[str, list[list[Json]]]:
    if "\0" in sql:  # libpq would run what stands before it
        raise ActionError("invalid_input", "the statement holds a null character")
    statement, names = numbered(sql)
    for index, params in enumerate(batch):
        if missing := [name for name in names if name not in params]:
            raise missing_parameter(missing[0], index, len(batch))
    return statement, [[params[name] for name in names] for params in batch]


def _outcome(error: psycopg.Error, closed: bool, *, committing: bool) -> Unsuccessful:
    state, diagnosis = error.sqlstate or "", error.diag
    parts = diagnosis.message_primary or str(error), diagnosis.message_detail, diagnosis.message_hint
    message = ". ".join(" ".join(part.split()).rstrip(".") for part in parts if part)
    details = {"sqlstate": state} if state else None
    lost = closed or diagnosis.severity_nonlocalized in ("FATAL", "PANIC")
    if committing and (lost or not state or state.startswith(_OUTCOME_UNKNOWN)):
        return AmbiguousOutcome("connection_lost", f"the commit got no answer: {message}", details=details)
    if lost or (not state and isinstance(error, psycopg.OperationalError)):
        return ActionError("unavailable", f"{message}. Nothing was committed.", details=details)
    if isinstance(error, psycopg.errors.ReadOnlySqlTransaction):
        message += ". To write, use execute."
    code = _CODES.get(state) or _CODES.get(state[:2], "error" if state else "invalid_input")
    return ActionError(code, message, details=details)


class _TimestampLoader(Loader):
    def load(self, data: Buffer) -> str:
        text = bytes(data).decode()
        try:
            moment = datetime.fromisoformat(text)
            moment = moment.astimezone(UTC) if moment.tzinfo else moment
        except (ValueError, OverflowError):  # infinity, or a year that Python does not have
            return text
        digits = "microseconds" if moment.microsecond % 1000 else "milliseconds"
        return moment.isoformat(timespec=digits).replace("+00:00", "Z")


def _fraction(text: str) -> float | str:
    """One that a float would change stays text, as a `numeric` does."""
    shortest = repr(number := float(text))
    return number if shortest == text or Decimal(shortest) == Decimal(text) else text


_read_json = json.JSONDecoder(parse_float=_fraction).decode


def _json(data: str | bytes) -> Json:
    return _read_json(data if isinstance(data, str) else data.decode())


@cache
def _adapters() -> AdaptersMap:
    """A type that JSON does not have comes as the server writes it, which loses nothing."""
    adapters = AdaptersMap(psycopg.adapters)
    for kind in adapters.types:
        if kind.name not in _NATIVE_TYPES:
            adapters.register_loader(kind.oid, _TimestampLoader if "timestamp" in kind.name else TextLoader)
    set_json_loads(_json, adapters)
    return adapters
