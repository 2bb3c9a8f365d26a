"""The lines in which attempts wait for their connectors' limits. All times are the database's.

waiting ──▶ called ──▶ taken ──▶ sent ──▶ (deleted)
   ▲           ▼
   └──────── absent

A ticket is *called* when there is room for it, and its tree is woken. Only a process that is about to make
the attempt *takes* it, so room is never used later than it was given. If nobody comes, its tree's tickets are
*absent*: they keep their places and hold nobody up.

A rate counts a ticket from its call until one window after it was *sent*, for which it leaves a mark.
"""

from collections.abc import Callable, Collection, Iterable

from msgspec import Struct, structs

from playhead.store.database import Database, marks
from playhead.store.records import TicketRow

Key = tuple[str, str, int]  # run, position, attempt

CALL_MS = 2000
_CALLED_AT_ONCE = 500
_IS = "run = ? AND position = ? AND attempt = ?"
# It is not deleted, as it may be all that would wake a parked tree.
_LET_GO = "UPDATE tickets SET state = 'absent', owner = NULL WHERE"


class News(Struct):
    """What one process has to tell of one limit. It may be told twice."""

    wanted: dict[Key, TicketRow] = {}
    sent: list[Key] = []
    done: list[Key] = []
    returned: list[Key] = []  # unused, by a process whose step may still want it
    pause: int = 0  # milliseconds


class Line(Struct):
    """Where an attempt stands in its line."""

    run: str
    position: str
    attempt: int
    ahead: int
    paused_for: int  # milliseconds


class Tickets:
    def __init__(self, database: Database, has_workers: Callable[[], bool]) -> None:
        self._db, self._has_workers = database, has_workers

    def settle(self, name: str, owner: str, news: News, wants: Callable[[Key], bool]) -> list[Key]:
        """Inside a transaction, in the order of names. Gives all the tickets that the owner has taken."""
        db = self._db
        db.lock(f"limit {name}")
        [(now,)] = db.query(f"SELECT {db.now}")
        for key in news.sent:
            self._mark(f"{_IS} AND owner = ?", (*key, owner), now)
        db.execute_many(
            f"DELETE FROM tickets WHERE {_IS} AND coalesce(owner, ?) = ?",
            [(*key, owner, owner) for key in news.done],
        )
        db.execute_many(
            f"{_LET_GO} {_IS} AND coalesce(owner, ?) = ?", [(*key, owner, owner) for key in news.returned]
        )
        self._enter(name, news.wanted.values())
        found = db.query("SELECT paused_until FROM limits WHERE name = ?", (name,))
        paused_until = max(found[0][0] if found else 0, now + news.pause if news.pause else 0)
        db.execute("DELETE FROM limit_marks WHERE name = ? AND until <= ?", (name, now))
        if paused_until <= now:
            self._take(name, owner, wants)
        self._pass_over(name, now, paused_until > now)
        if paused_until <= now:
            self._call(name, now)
            self._take(name, owner, wants)
        self._note_due(name, now, paused_until)
        sql = (
            "SELECT run, position, attempt FROM tickets WHERE name = ? AND state IN ('taken', 'sent') AND "
            "owner = ?"
        )
        return [tuple(key) for key in db.query(f"{sql} ORDER BY turn, number", (name, owner))]

    def _mark(self, test: str, parameters: tuple[object, ...], now: int) -> None:
        self._db.execute(
            f"INSERT INTO limit_marks SELECT name, ? + per FROM tickets WHERE {test} AND state = 'taken' "
            "AND rate IS NOT NULL",
            (now, *parameters),
        )
        self._db.execute(f"UPDATE tickets SET state = 'sent' WHERE {test} AND state = 'taken'", parameters)

    def _enter(self, name: str, wanted: Iterable[TicketRow]) -> None:
        """Trees take turns, so that one with a thousand attempts keeps no other waiting for all of them."""
        db, turns, rows = self._db, dict[str | None, int](), []
        for row in wanted:
            if row.tree not in turns:
                sql = "SELECT (SELECT min(turn) FROM tickets WHERE name = ? AND state = 'waiting'), "
                sql += "(SELECT max(turn) FROM tickets WHERE tree = ? AND name = ?)"
                [(first, own)] = db.query(sql, (name, row.tree, name))
                turns[row.tree] = max(first or 0, 0 if own is None else own + 1)
            rows.append((*structs.astuple(row), turns[row.tree]))
            turns[row.tree] += 1
        db.execute_many(
            f"INSERT INTO tickets ({', '.join(TicketRow.__struct_fields__)}, turn, state, at) "
            f"VALUES ({marks(TicketRow.__struct_fields__)}, ?, 'waiting', 0) "
            "ON CONFLICT (run, position, attempt) DO UPDATE SET tree = excluded.tree, "
            # One in another line is that of a deleted run with the same id.
            "name = excluded.name, rate = excluded.rate, per = excluded.per, at_once = excluded.at_once, "
            "state = CASE WHEN tickets.state = 'absent' OR tickets.name <> excluded.name THEN 'waiting' "
            "ELSE tickets.state END",
            rows,
        )

    def _take(self, name: str, owner: str, wants: Callable[[Key], bool]) -> None:
        sql = "SELECT run, position, attempt FROM tickets WHERE name = ? AND state = 'called'"
        keys = [key for key in map(tuple, self._db.query(sql, (name,))) if wants(key)]
        sql = f"UPDATE tickets SET state = 'taken', owner = ? WHERE {_IS}"
        self._db.execute_many(sql, [(owner, *key) for key in keys])

    def _pass_over(self, name: str, now: int, is_paused: bool) -> None:
        db, called = self._db, "name = ? AND state = 'called'"
        if is_paused:
            db.execute(f"UPDATE tickets SET state = 'waiting' WHERE {called}", (name,))
        for (tree,) in db.query(
            f"SELECT DISTINCT tree FROM tickets WHERE {called} AND at <= ?", (name, now - CALL_MS)
        ):
            self._set_absent(name, tree)
        db.execute(f"DELETE FROM tickets WHERE {called} AND tree IS NULL AND at <= ?", (name, now - CALL_MS))

    def _set_absent(self, name: str, tree: str | None) -> None:
        sql = (
            "UPDATE tickets SET state = 'absent' WHERE tree = ? AND name = ? AND state IN ('waiting', "
            "'called')"
        )
        self._db.execute(sql, (tree, name))

    def _call(self, name: str, now: int) -> None:
        db = self._db
        sql = "SELECT state, count(*) FROM tickets WHERE name = ? AND state IN ('called', 'taken', 'sent')"
        counts = dict(db.query(f"{sql} GROUP BY state", (name,)))
        flying = sum(counts.values())
        counted = (
            flying
            - counts.get("sent", 0)
            + db.query("SELECT count(*) FROM limit_marks WHERE name = ?", (name,))[0][0]
        )
        first = (
            "SELECT number, tree, rate, at_once, trees.id, trees.owner FROM tickets LEFT JOIN trees ON "
            "trees.id = tree "
            "WHERE name = ? AND state = 'waiting' ORDER BY turn, number LIMIT 1"
        )
        for _ in range(_CALLED_AT_ONCE):
            if not (rows := db.query(first, (name,))):
                return
            [(number, tree, rate, at_once, found, owner)] = rows
            if tree and not found:  # its figures may be those that an upgrade has just raised
                db.execute("DELETE FROM tickets WHERE number = ?", (number,))
            elif (rate and counted >= rate) or (at_once and flying >= at_once):
                return
            elif tree and not owner and not self._has_workers():
                self._set_absent(name, tree)
            else:
                db.execute("UPDATE tickets SET state = 'called', at = ? WHERE number = ?", (now, number))
                counted, flying = counted + 1, flying + 1
        db.execute("INSERT INTO limit_marks VALUES (?, ?)", (name, now))  # so that it is due again at once

    def _note_due(self, name: str, now: int, paused_until: int) -> None:
        """When time alone may next make room, or else when it can be forgotten."""
        db = self._db
        [(soonest, last, called, waiting)] = db.query(
            "SELECT (SELECT min(until) FROM limit_marks WHERE name = ?), (SELECT max(until) FROM "
            "limit_marks WHERE name = ?), "
            "(SELECT min(at) FROM tickets WHERE name = ? AND state = 'called'), "
            "(SELECT min(turn) FROM tickets WHERE name = ? AND state = 'waiting')",
            (name,) * 4,
        )
        dues = [paused_until] if paused_until > now else [last if waiting is None else soonest]
        dues.append(None if called is None else called + CALL_MS)
        db.execute("DELETE FROM limits WHERE name = ?", (name,))
        if (due := min((due for due in dues if due is not None), default=None)) is not None:
            db.execute("INSERT INTO limits VALUES (?, ?, ?)", (name, paused_until, due))

    def any(self) -> bool:
        return bool(self._db.query("SELECT 1 FROM tickets UNION ALL SELECT 1 FROM limits LIMIT 1"))

    def due(self) -> list[str]:
        return [
            name
            for (name,) in self._db.query(f"SELECT name FROM limits WHERE due_at <= {self._db.now} LIMIT 100")
        ]

    def next_call(self) -> int | None:
        """In how many milliseconds time may make room for one that waits, or a call runs out."""
        has_line = (
            "EXISTS (SELECT 1 FROM tickets WHERE name = limits.name AND state IN ('waiting', 'called'))"
        )
        rows = self._db.query(
            f"SELECT due_at - {self._db.now} FROM limits WHERE {has_line} ORDER BY due_at LIMIT 1"
        )
        return rows[0][0] if rows else None

    def called(self) -> list[Key]:
        sql = "SELECT run, position, attempt FROM tickets WHERE state <> 'waiting' AND state = 'called'"
        return [tuple(key) for key in self._db.query(sql)]

    def in_line(self, name: str) -> set[Key]:
        sql = "SELECT run, position, attempt FROM tickets WHERE name = ? AND state IN ('waiting', 'called')"
        return {tuple(key) for key in self._db.query(sql, (name,))}

    def held_by_others(self, name: str, owner: str) -> set[Key]:
        sql = (
            "SELECT run, position, attempt FROM tickets WHERE name = ? AND state IN ('taken', 'sent') AND "
            "owner <> ?"
        )
        return {tuple(key) for key in self._db.query(sql, (name, owner))}

    def owners(self) -> list[str]:
        sql = "SELECT DISTINCT owner FROM tickets WHERE state <> 'waiting' AND owner IS NOT NULL"
        return [owner for (owner,) in self._db.query(sql)]

    def take_from(self, dead: str) -> None:
        """What it had taken may have been sent."""
        db, theirs = self._db, "state <> 'waiting' AND owner = ?"
        with db.writing():
            names = sorted(
                name for (name,) in db.query(f"SELECT DISTINCT name FROM tickets WHERE {theirs}", (dead,))
            )
            for name in names:
                db.lock(f"limit {name}")
                [(now,)] = db.query(f"SELECT {db.now}")
                self._mark("name = ? AND owner = ?", (name, dead), now)
                db.execute(f"{_LET_GO} name = ? AND owner = ?", (name, dead))
                db.execute(
                    "INSERT INTO limits VALUES (?, 0, 0) ON CONFLICT (name) DO UPDATE SET due_at = 0", (name,)
                )

    def of_tree(self, tree: str) -> list[tuple[Key, str]]:
        """Those that nobody has taken, each with its limit."""
        sql = "SELECT run, position, attempt, name FROM tickets WHERE tree = ? AND owner IS NULL"
        return [
            ((run, position, attempt), name) for run, position, attempt, name in self._db.query(sql, (tree,))
        ]

    def drop_orphans(self) -> None:
        orphans = (
            "FROM tickets WHERE state <> 'waiting' AND state = 'absent' "
            "AND coalesce(tree, '') NOT IN (SELECT id FROM trees)"
        )
        if self._db.query(f"SELECT 1 {orphans} LIMIT 1"):
            with self._db.writing():
                self._db.execute(
                    f"DELETE FROM tickets WHERE number IN (SELECT number {orphans}{self._db.skip_locked})"
                )

    def wake_trees(self, now: int) -> None:
        """Those that are parked, and were called. `now` is by a host's clock."""
        db = self._db
        parked = (
            "SELECT id FROM trees WHERE id IN (SELECT tree FROM tickets WHERE state <> 'waiting' AND "
            "owner IS NULL) "
            "AND owner IS NULL AND refusal IS NULL AND (wake_at IS NULL OR wake_at > ?)"
        )
        if db.query(f"{parked} LIMIT 1", (now,)):
            with db.writing():
                db.execute(f"UPDATE trees SET wake_at = ? WHERE id IN ({parked}{db.skip_locked})", (now, now))
                db.hint("")

    def lines(self, trees: Collection[str], most: int) -> list[Line]:
        """Of the first so many that wait in those trees."""
        db = self._db
        rows = db.query(
            "SELECT run, position, attempt, (SELECT count(*) FROM tickets AS other WHERE other.name = "
            "own.name "
            "AND other.state = 'waiting' AND (other.turn, other.number) < (own.turn, own.number)), "
            f"coalesce((SELECT paused_until - {db.now} FROM limits WHERE name = own.name), 0) FROM "
            "(SELECT * FROM tickets "
            f"WHERE tree IN ({marks(trees)}) AND owner IS NULL ORDER BY turn, number LIMIT ?) AS own "
            "ORDER BY turn, number",
            (*trees, most),
        )
        return [
            Line(run, position, attempt, ahead, max(paused, 0))
            for run, position, attempt, ahead, paused in rows
        ]
