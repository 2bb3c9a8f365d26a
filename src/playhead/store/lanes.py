"""A workflow's `concurrency`: runs queue in a lane, and each is let in by a letter."""

from collections.abc import Iterator

from playhead.store.database import Database
from playhead.store.inbox import Inbox
from playhead.store.records import Lane


class Lanes:
    """Whoever changes a lane holds its lock, taken before any tree's."""

    def __init__(self, database: Database, inbox: Inbox) -> None:
        self._db = database
        self._inbox = inbox

    def enter(self, tree: str, lane: Lane) -> None:
        self._db.execute(
            "INSERT INTO lanes (tree, lane, width, admitted, admission) VALUES (?, ?, ?, 0, ?)",
            (tree, lane.name, lane.width, lane.admission),
        )

    def leave(self, tree: str) -> None:
        self._db.execute("DELETE FROM lanes WHERE tree = ?", (tree,))

    def admit(self, lane: str, at: int) -> Iterator[tuple[str, int | None]]:
        """Let in as many as there is room for. Gives each tree with its letter's number."""
        db = self._db
        [(active,)] = db.query("SELECT count(*) FROM lanes WHERE lane = ? AND admitted = 1", (lane,))
        first = (
            "SELECT tree, width, admission FROM lanes WHERE lane = ? AND admitted = 0 ORDER BY number LIMIT 1"
        )
        while (rows := db.query(first, (lane,))) and active < rows[0][1]:
            [(tree, _, admission)] = rows
            db.execute("UPDATE lanes SET admitted = 1 WHERE tree = ?", (tree,))
            yield tree, self._inbox.post(tree, tree, at, admission)
            active += 1

    def places(self) -> dict[str, int]:
        """Of all trees that are in a lane. A lower number came earlier."""
        return dict(self._db.query("SELECT tree, number FROM lanes"))

    def next_up(self, lane: str, most: int) -> list[str]:
        sql = "SELECT tree FROM lanes WHERE lane = ? AND admitted = 0 ORDER BY number LIMIT ?"
        return [tree for (tree,) in self._db.query(sql, (lane, most))]

    def ahead_of(self, tree: str) -> list[str]:
        """Empty unless the run is waiting to be let in."""
        rows = self._db.query(
            "SELECT other.tree FROM lanes AS own JOIN lanes AS other ON other.lane = own.lane "
            "WHERE own.tree = ? AND own.admitted = 0 AND other.number < own.number ORDER BY other.number",
            (tree,),
        )
        return [id for (id,) in rows]
