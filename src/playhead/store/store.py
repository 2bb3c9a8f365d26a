"""One connection to a store, with its tables."""

import os
from typing import Self

from playhead.store.access import Access
from playhead.store.audit import Audit
from playhead.store.commits import Commits
from playhead.store.contents import ContentTable
from playhead.store.database import Database
from playhead.store.files import Files
from playhead.store.histories import HistoryTables
from playhead.store.inbox import Inbox
from playhead.store.jobs import Jobs
from playhead.store.lanes import Lanes
from playhead.store.lineages import Lineages
from playhead.store.links import Links
from playhead.store.ownership import Ownership
from playhead.store.published import Published
from playhead.store.records import StoredRun
from playhead.store.runs import RunTable
from playhead.store.sqlite import Sqlite
from playhead.store.state import StateTable
from playhead.store.tickets import Tickets
from playhead.store.triggers import TriggerTables
from playhead.store.waits import Waits
from playhead.values.errors import InvalidInput, StoreError

DEFAULT_LOCATION = ".playhead/store.db"

Location = str | os.PathLike[str] | None


def located(location: Location) -> str:
    """By default the store that PLAYHEAD_STORE names, or else the one in the current folder."""
    location = os.fspath(location or os.environ.get("PLAYHEAD_STORE") or DEFAULT_LOCATION)
    if location == ":memory:":
        raise InvalidInput(
            'A store cannot be ":memory:": runs must outlast a crash, and several connections share it. '
            "For a throwaway store, name a file in a temporary folder."
        )
    return location if "://" in location else os.path.abspath(os.path.expanduser(location))


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.contents = ContentTable(database)
        self.runs = RunTable(database)
        self.lineages = Lineages(database, self.runs)
        self.histories = HistoryTables(database)
        self.inbox = Inbox(database)
        self.ownership = Ownership(database)
        self.tickets = Tickets(database, self.ownership.has_workers)
        self.jobs = Jobs(database, self.inbox)
        self.lanes = Lanes(database, self.inbox)
        self.published = Published(database)
        self.waits = Waits(database, self.published)
        self.triggers = TriggerTables(database)
        self.links = Links(database)
        self.audit = Audit(database)
        self.access = Access(database)
        self.files = Files(database)
        self.state = StateTable(database, self.files)
        self.commits = Commits(database, self.contents, self.inbox, self.lanes, self.waits)

    @classmethod
    def open(cls, location: Location = None) -> Self:
        location = located(location)
        scheme, is_url, _ = location.partition("://")
        if not is_url:
            return cls(Sqlite(location))
        if scheme not in ("postgresql", "postgres"):
            raise StoreError(
                f"A store is an SQLite file's path or a postgresql:// URL, not a {scheme}:// one."
            )
        try:
            from playhead.store.postgres import Postgres
        except ImportError as error:
            raise StoreError(
                f'A PostgreSQL store needs the extra "postgres" ({error}). '
                'In Playhead\'s folder: pip install ".[postgres]"'
            ) from error
        return cls(Postgres(location))

    @classmethod
    def temporary(cls) -> Self:
        return cls(Sqlite(""))

    def stored_run(self, id: str) -> StoredRun:
        if (stored := self.histories.stored([id]).get(id)) is None:
            raise self.runs.unknown(id)
        return stored

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
