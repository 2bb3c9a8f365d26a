"""The `sql` connector's contract. Each attempt is one transaction, on a connection of its own."""

import re
from typing import Annotated, Any, NotRequired, Protocol, TypedDict, cast

from msgspec import Meta

from playhead.connectors import secrets
from playhead.connectors.actions import LITERAL
from playhead.connectors.api import ActionError, action
from playhead.connectors.builtin.sql import receipts
from playhead.connectors.invocation import Invocation
from playhead.connectors.needs import Needs, is_absolute, missing_extra
from playhead.values.json import Json

CONTRACT_VERSION = "1"

_POSTGRES = ("postgresql://", "postgres://")
_POSTGRES_EXTRA = "postgres", "psycopg"
_SQLITE = "sqlite:///"
_NOT_A_PATH = re.compile(r"[\w+.-]+://|(sqlite|file|jdbc):|:memory:|(host|dbname|user)=|$")

Params = dict[str, Any]
Statement = Annotated[
    str,
    Meta(
        min_length=1,
        description="One statement, with :name where a value goes.",
        extra_json_schema={LITERAL: "Write :name in the statement, and give its value in params."},
    ),
]


class Config(TypedDict):
    url: Annotated[str, Meta(description="An SQLite file's path, or a postgresql:// URL.")]
    receipts: NotRequired[
        Annotated[
            bool,
            Meta(
                description=f"Note each execute in the table {receipts.TABLE}, so that it happens once.",
                extra_json_schema={LITERAL: "Write true or false."},
            ),
        ]
    ]


class Executed(TypedDict):
    rows: int
    returned: NotRequired[list[dict[str, Any]]]  # always given, but a mock need not have it


class _Database(Protocol):
    async def query(self, sql: str, params: Params) -> list[dict[str, Json]]: ...
    async def execute(self, sql: str, batch: list[Params], key: str | None) -> Json: ...
    async def receipt(self, key: str) -> Json: ...


def needs(arguments: Json, config: Json) -> Needs:
    url = config.get("url") if isinstance(config, dict) else None
    if not isinstance(url, str):
        return Needs()
    url = (secrets.settled(url) or url).strip()
    if url.startswith(_POSTGRES):
        return Needs(extra=_POSTGRES_EXTRA)
    return Needs(folder=not (url.startswith("${{") or is_absolute(url.removeprefix(_SQLITE))))


@action(idempotent=True, timeout="5m")
async def query(
    context: Invocation,
    sql: Statement,
    params: Annotated[Params | None, Meta(description="A value for each :name.")] = None,
) -> list[dict[str, Any]]:
    """Read rows from the database. It cannot change anything."""
    return await _database(context).query(sql, params or {})


@action(timeout="5m")
async def execute(
    context: Invocation,
    sql: Statement,
    params: Annotated[
        Params | list[Params] | None,
        Meta(description="A value for each :name. A list repeats the statement, in one transaction."),
    ] = None,
) -> Executed:
    """Change the database, count the rows that changed, and give those of RETURNING."""
    batch = params if isinstance(params, list) else [params or {}]
    key = context.key if context.config.get("receipts") else None
    return cast(Executed, await _database(context).execute(sql, batch, key))


@execute.confirm(after=0, needs="receipts")
async def _was_executed(context: Invocation) -> Any:
    # An attempt keeps its config through an upgrade that turns receipts on.
    since = context.since if context.config.get("receipts") else None
    return await receipts.look_up(lambda: _database(context).receipt(context.key), since)


def _database(context: Invocation) -> _Database:
    url = context.config["url"].strip()
    if url.startswith(_POSTGRES):
        if advice := missing_extra(*_POSTGRES_EXTRA):  # an input gave the URL, so this was not known earlier
            raise ActionError("unavailable", advice)
        from playhead.connectors.builtin.sql.postgres import Postgres

        return Postgres(url, context)
    path = url.removeprefix(_SQLITE)
    if _NOT_A_PATH.match(path):  # it is not quoted, as it may hold a password
        raise ActionError(
            "invalid_input",
            "the url must be an SQLite file's path, sqlite:///PATH, or postgresql://USER@HOST/DATABASE",
        )
    from playhead.connectors.builtin.sql.sqlite import Sqlite

    return Sqlite(path, context)
