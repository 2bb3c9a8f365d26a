"""How far each schedule has fired, which triggers listen for an event, and what became of each delivery."""

from collections.abc import Collection

from msgspec.structs import astuple

from playhead.history.events import UNFINISHED
from playhead.store.database import Database, Row, marks
from playhead.store.records import DeliveryRow, StoredDelivery

_COLUMNS = ", ".join(DeliveryRow.__struct_fields__)
# Of its run, or of that one's latest successor.
_STATUS = """(
    SELECT CASE WHEN first.status <> 'upgraded' THEN first.status ELSE (
        SELECT status FROM runs WHERE lineage = first.lineage AND status <> 'upgraded' ORDER BY number LIMIT 1
    ) END FROM runs AS first WHERE first.id = deliveries.run
)"""


class TriggerTables:
    def __init__(self, database: Database) -> None:
        self._db = database

    def set_schedules(self, workflow: str, rules: dict[str, str], now: int) -> None:
        """A schedule whose rule is new, or has changed, counts from `now`. The others go on."""
        db = self._db
        old = dict(db.query("SELECT name, rule FROM schedules WHERE workflow = ?", (workflow,)))
        for name, _ in old.items() - rules.items():
            db.execute("DELETE FROM schedules WHERE workflow = ? AND name = ?", (workflow, name))
        for name, rule in rules.items() - old.items():
            db.execute(
                "INSERT INTO schedules VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
                (workflow, name, rule, now),
            )

    def schedules(self) -> list[tuple[str, str, str, int]]:
        """The workflow, the trigger's name, its rule, and the instant up to which it is done."""
        return self._db.query("SELECT * FROM schedules ORDER BY workflow, name")

    def advance(self, workflow: str, name: str, done_until: int, to: int) -> bool:
        """False if another scheduler, or a new deployment, came first."""
        sql = "UPDATE schedules SET done_until = ? WHERE workflow = ? AND name = ? AND done_until = ?"
        return bool(self._db.execute(sql, (to, workflow, name, done_until)))

    def hold_schedules(self, workflow: str) -> None:
        """Nobody else fires, pauses or backfills them until the transaction ends."""
        self._db.lock(f"schedules {workflow}")

    def pauses(self, workflow: str | None = None) -> set[tuple[str, str]]:
        """Each a workflow and a trigger, or "" for all of its schedules."""
        rows = self._db.query("SELECT workflow, name FROM pauses")
        return {(owner, name) for owner, name in rows if workflow in (None, owner)}

    def set_pauses(self, workflow: str, names: Collection[str]) -> None:
        """Hold its schedules."""
        self._db.execute("DELETE FROM pauses WHERE workflow = ?", (workflow,))
        self._db.execute_many("INSERT INTO pauses VALUES (?, ?)", [(workflow, name) for name in names])

    def note_occurrence(self, workflow: str, name: str, at: int) -> None:
        """In the transaction that gives it a run. Hold its schedules."""
        self._db.execute(
            "INSERT INTO occurrences VALUES (?, ?, ?) ON CONFLICT DO NOTHING", (workflow, name, at)
        )

    def occurrences(self, workflow: str, name: str, since: int, until: int) -> set[int]:
        """Those that have had a run, without `until` itself."""
        sql = "SELECT at FROM occurrences WHERE workflow = ? AND name = ? AND at >= ? AND at < ?"
        return {at for (at,) in self._db.query(sql, (workflow, name, since, until))}

    def all_occurrences(self, workflow: str, since: int, until: int) -> list[tuple[str, int]]:
        """As `occurrences`, under any trigger's name."""
        sql = "SELECT name, at FROM occurrences WHERE workflow = ? AND at >= ? AND at < ?"
        return self._db.query(sql, (workflow, since, until))

    def unnoted_runs(self, workflow: str, since: int) -> list[str]:
        """Those that its triggers started in 0.1.0, which recorded neither actors nor occurrences."""
        return self._unnoted("deliveries.workflow = ? AND at >= ?", (workflow, since))

    def unnoted_runs_ended_by(self, instant: int) -> list[str]:
        return self._unnoted("ended_at <= ?", (instant,))

    def _unnoted(self, test: str, parameters: Row) -> list[str]:
        sql = "SELECT run FROM deliveries JOIN runs ON runs.id = run WHERE outcome = 'started'"
        return [id for (id,) in self._db.query(f"{sql} AND actor IS NULL AND {test}", parameters)]

    def unfinished_runs(self, workflow: str, name: str, actor: str) -> list[str]:
        """Those that the trigger started as that actor, or their forks or successors. Oldest first."""
        rows = self._db.query(
            "SELECT live.id FROM runs AS live "
            "JOIN runs AS first ON first.id = coalesce(live.lineage, live.id) "
            f"WHERE live.parent IS NULL AND live.status IN {UNFINISHED} AND live.imported = 0 "
            "AND live.workflow = ? AND (first.actor = ? OR (first.actor IS NULL AND first.id IN "
            "(SELECT run FROM deliveries WHERE workflow = ? AND name = ? AND outcome = 'started'))) "
            "ORDER BY live.number",
            (workflow, actor, workflow, name),
        )
        return [id for (id,) in rows]

    def has_key(self, workflow: str, name: str, key: str) -> bool:
        sql = "SELECT 1 FROM deliveries WHERE workflow = ? AND name = ? AND key = ?"
        return bool(self._db.query(sql, (workflow, name, key)))

    def set_listeners(self, workflow: str, events: dict[str, str]) -> None:
        """By trigger, a hash of the name of the event that it listens for."""
        db = self._db
        db.execute("DELETE FROM listeners WHERE workflow = ?", (workflow,))
        db.execute("DELETE FROM unlisted WHERE workflow = ?", (workflow,))
        rows = [(event, workflow, name) for name, event in events.items()]
        db.execute_many("INSERT INTO listeners VALUES (?, ?, ?) ON CONFLICT DO NOTHING", rows)

    def unlisted(self) -> list[str]:
        return [workflow for (workflow,) in self._db.query("SELECT workflow FROM unlisted")]

    def listeners(self, event: str) -> list[tuple[str, str]]:
        """Each a workflow and a trigger."""
        return sorted(self._db.query("SELECT workflow, name FROM listeners WHERE event = ?", (event,)))

    def defer(self, event: int, workflow: str, name: str) -> None:
        self._db.execute("INSERT INTO firings VALUES (?, ?, ?)", (event, workflow, name))

    def deferred(self) -> list[tuple[int, str, str]]:
        """The oldest firing of each trigger that has any left to make."""
        return self._db.query("SELECT min(event), workflow, name FROM firings GROUP BY workflow, name")

    def take_deferred(self, event: int, workflow: str, name: str) -> bool:
        sql = "DELETE FROM firings WHERE event = ? AND workflow = ? AND name = ?"
        return bool(self._db.execute(sql, (event, workflow, name)))

    def in_cycle(self, cycle: str) -> int:
        count: int = self._db.query("SELECT count(*) FROM deliveries WHERE cycle = ?", (cycle,))[0][0]
        return count

    def record(self, delivery: DeliveryRow) -> None:
        sql = f"INSERT INTO deliveries ({_COLUMNS}) VALUES ({marks(DeliveryRow.__struct_fields__)})"
        self._db.send(sql, astuple(delivery))

    def with_key(self, workflow: str, name: str, key: str) -> DeliveryRow | None:
        """Holds the key until the transaction ends, so that two deliveries with it cannot both be first."""
        sql = f"SELECT {_COLUMNS} FROM deliveries WHERE workflow = ? AND name = ? AND key = ?"
        self._db.lock_ahead(f"delivery {workflow} {name} {key}")
        rows = self._db.query(sql, (workflow, name, key))
        return DeliveryRow(*rows[0]) if rows else None

    def newest(
        self,
        workflow: str,
        most: int,
        *,
        name: str | None = None,
        outcome: str | None = None,
        status: str | None = None,
        before: int | None = None,
    ) -> list[StoredDelivery]:
        """`status` is that of the run, and `before` a delivery's number."""
        filters = {"name = ?": name, "outcome = ?": outcome, f"{_STATUS} = ?": status, "number < ?": before}
        given = {"workflow = ?": workflow} | {test: v for test, v in filters.items() if v is not None}
        sql = f"SELECT {_COLUMNS}, number, {_STATUS} FROM deliveries WHERE {' AND '.join(given)}"
        rows = self._db.query(f"{sql} ORDER BY number DESC LIMIT ?", (*given.values(), most))
        return [StoredDelivery(*row) for row in rows]
