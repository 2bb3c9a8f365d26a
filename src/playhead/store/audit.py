"""Who did what. A start, a fork and an upgrade are read from the run's own row, so they cost nothing."""

from msgspec.structs import astuple

from playhead.store.database import Database
from playhead.store.records import AuditRow
from playhead.values.positions import root_of

STARTS = """
SELECT started_at AS at, actor, CASE
    WHEN upgraded_from IS NOT NULL THEN 'upgrade' WHEN forked_from IS NOT NULL THEN 'fork' ELSE 'start'
END AS action, workflow, id AS run, note, 0 AS kind, number
FROM runs WHERE parent IS NULL AND actor IS NOT NULL
"""
_OTHERS = "SELECT at, actor, action, workflow, run, note, 1 AS kind, number FROM audit WHERE 1 = 1"


class Audit:
    def __init__(self, database: Database) -> None:
        self._db = database

    def add(self, row: AuditRow) -> None:
        sql = "INSERT INTO audit (at, actor, action, workflow, run, note, root) VALUES (?, ?, ?, ?, ?, ?, ?)"
        self._db.send(sql, (*astuple(row), row.run and root_of(row.run)))

    def newest(self, since: int, actor: str | None, most: int) -> list[AuditRow]:
        by, values = (" AND actor = ?", [since, actor, most]) if actor else ("", [since, most])
        found = [
            row
            for sql, at in ((STARTS, "started_at"), (_OTHERS, "at"))
            for row in self._db.query(
                f"{sql} AND {at} >= ?{by} ORDER BY {at} DESC, number DESC LIMIT ?", values
            )
        ]
        found.sort(key=lambda row: (row[0], *row[6:]), reverse=True)
        return [AuditRow(*row[:6]) for row in found[:most]]
