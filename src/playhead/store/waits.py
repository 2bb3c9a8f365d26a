"""The waits under way, for whoever publishes."""

import heapq
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import astuple

from playhead.store.database import Database, marks
from playhead.store.published import Published
from playhead.store.records import Extras, WaitRow
from playhead.values.positions import root_of

_COLUMNS = ", ".join(WaitRow.__struct_fields__)
_INSERT = (
    f"INSERT INTO waits ({_COLUMNS}, behind) VALUES ({marks(WaitRow.__struct_fields__)}, ?) "
    "ON CONFLICT DO NOTHING"
)
_PAGE = 200


class Waits:
    def __init__(self, database: Database, published: Published) -> None:
        self._db, self._published = database, published

    def add(self, changes: Sequence[Extras]) -> set[str]:
        """Before the changes' own events are stored. Gives the trees for which a kept event may be."""
        db, behind, rows = self._db, set(), []
        if not any(change.hearers or change.waits for change in changes):
            return set()
        [(latest,)] = db.query("SELECT coalesce(max(number), 0) FROM events")
        hearers = [(name, root_of(name), latest) for change in changes for name in change.hearers]
        db.execute_many("INSERT INTO hearers VALUES (?, ?, ?) ON CONFLICT DO NOTHING", hearers)
        horizons: dict[str, int] = {}
        for wait in (wait for change in changes for wait in change.waits):
            row = wait.row
            if wait.traits and row.hearer not in horizons:
                horizons[row.hearer] = self._horizon(row)
            row.stored_after, row.horizon = latest, horizons[row.hearer] if wait.traits else latest
            is_behind = row.horizon < latest and any(
                self._published.kept(wait.traits, row.horizon, row.hearer)
            )
            rows.append((*astuple(row), int(is_behind)))
            if is_behind:
                behind.add(row.tree)
        db.execute_many(_INSERT, rows)
        return behind

    def _horizon(self, wait: WaitRow) -> int:
        """A run that was imported, or is older than kept events, has only the time at which it began."""
        found = self._db.query(
            "SELECT horizon FROM hearers WHERE name = ?", (wait.hearer,)
        ) or self._db.query(
            "SELECT coalesce(max(number), 0) FROM events "
            "WHERE at < (SELECT started_at FROM runs WHERE id = ?)",
            (wait.run,),
        )
        horizon: int = found[0][0]
        return horizon

    def key_sets(self, name: str) -> Iterator[str]:
        """Each set of keys that waits for this name match on, found without reading those waits."""
        keys = ""
        sql = "SELECT keys FROM waits WHERE name = ? AND keys > ? ORDER BY keys LIMIT 1"
        while rows := self._db.query(sql, (name, keys)):
            [(keys,)] = rows
            yield keys

    def matching(self, name: str, keys: str, match: str, event: int) -> Iterator[tuple[int, WaitRow]]:
        """Those that the event is not too early for, oldest first, each with its place in that order."""
        sql = (
            f"SELECT number, {_COLUMNS} FROM waits WHERE name = ? AND keys = ? AND match = ? AND number > ? "
            f"AND horizon < ? ORDER BY number LIMIT {_PAGE}"
        )
        after = 0
        while True:
            rows = self._db.query(sql, (name, keys, match, after, event))
            yield from ((number, WaitRow(*row)) for number, *row in rows)
            if len(rows) < _PAGE:
                return
            after = rows[-1][0]

    def of_children(
        self, tree: str, name: str, match_for: Callable[[str], str | None]
    ) -> Iterator[tuple[str, str]]:
        """Each wait that an event fits, by run and position, oldest first.

        `match_for` gives its hash for some keys.
        """
        own, keys, found = "FROM waits WHERE tree = ? AND run <> tree AND name = ?", "", []

        def matching(keys: str, match: str) -> Iterator[tuple[int, str, str]]:
            sql, after = (
                f"SELECT number, run, position {own} AND keys = ? AND match = ? AND number > ? ORDER BY "
                "number LIMIT 8",
                0,
            )
            while rows := self._db.query(sql, (tree, name, keys, match, after)):
                yield from rows
                after = rows[-1][0]

        while rows := self._db.query(
            f"SELECT keys {own} AND keys > ? ORDER BY keys LIMIT 1", (tree, name, keys)
        ):
            if match := match_for(keys := rows[0][0]):
                found.append(matching(keys, match))
        return ((run, position) for _, run, position in heapq.merge(*found))

    def behind(self, most: int) -> list[WaitRow]:
        sql = f"SELECT {_COLUMNS} FROM waits WHERE behind = 1 ORDER BY number LIMIT ?"
        return [WaitRow(*row) for row in self._db.query(sql, (most,))]

    def caught_up(self, wait: WaitRow) -> None:
        self._db.execute(
            "UPDATE waits SET behind = 0 WHERE run = ? AND position = ?", (wait.run, wait.position)
        )

    def take(self, run: str, position: str) -> bool:
        """False if it has ended meanwhile. A wait takes one event, so no later one finds it."""
        return bool(self._db.execute("DELETE FROM waits WHERE run = ? AND position = ?", (run, position)))
