"""Deletes finished lineages so that nothing of them can be read from the store."""

from playhead.store.audit import STARTS
from playhead.store.contents import PRUNING
from playhead.store.database import marks
from playhead.store.pruning import delete_runs, delete_unused_contents
from playhead.store.published import PUBLISHING
from playhead.store.records import AuditRow, RunRow
from playhead.store.store import Store
from playhead.values.errors import RunStateError
from playhead.values.json import encode

# What the lineage emitted or took, but for what an unfinished run can still take.
_EVENTS = """
SELECT number FROM events WHERE stage = 2 AND number NOT IN (SELECT event FROM firings) AND (
    root IN ({roots}) OR number IN (SELECT event FROM heard JOIN hearers ON name = hearer WHERE lineage = ?)
    OR runs LIKE ? ESCAPE '!'
) AND NOT EXISTS (
    SELECT 1 FROM hearers JOIN runs ON runs.id = hearers.lineage OR runs.lineage = hearers.lineage
    WHERE runs.parent IS NULL AND runs.ended_at IS NULL AND horizon < events.number
    AND NOT EXISTS (SELECT 1 FROM heard WHERE event = events.number AND hearer = hearers.name)
)
"""


def members(store: Store, run_id: str) -> list[RunRow]:
    """Raises UnknownRun, and RunStateError if one of them is unfinished."""
    rows = store.lineages.members(store.runs.get(store.runs.get(run_id).root))
    if live := next((row for row in rows if row.ended_at is None), None):
        raise RunStateError(
            f'Run "{live.id}" is still {live.status}. Cancel it first: playhead cancel {live.id}'
        )
    return rows


def erase(store: Store, run_id: str, deed: AuditRow) -> list[RunRow]:
    db = store.database
    with db.writing():
        db.lock(PRUNING)
        db.lock(PUBLISHING)
        rows = members(store, run_id)
        roots = [row.id for row in rows]
        among = f"IN ({marks(roots)})"
        if db.query(
            f"SELECT 1 FROM events WHERE root {among} AND (stage < 2 OR number IN (SELECT event FROM "
            "firings))",
            roots,
        ):
            raise RunStateError(
                f'An event of run "{run_id}" has yet to be handed on. Let a worker do that first.'
            )
        first = encode(rows[0].id).decode().replace("_", "!_")
        events = db.query(
            _EVENTS.format(roots=marks(roots)), (*roots, rows[0].lineage or rows[0].id, f"%{first}%")
        )
        store.published.delete([number for (number,) in events])
        db.execute(
            "INSERT INTO audit (at, actor, action, workflow, run) "
            f"SELECT at, actor, action, workflow, run FROM ({STARTS} AND id {among}) AS starts",
            roots,
        )
        db.execute(f"UPDATE audit SET note = NULL, root = NULL WHERE root {among}", roots)
        db.execute(
            f"DELETE FROM deliveries WHERE run {among} OR run IN (SELECT id FROM runs WHERE root {among})",
            roots * 2,
        )
        delete_runs(db, roots)
        deed.workflow, deed.run = rows[0].workflow, rows[0].id
        store.audit.add(deed)
        db.execute(f"UPDATE audit SET root = NULL WHERE root {among}", roots)  # its id may be used again
    return rows


def scrub(store: Store) -> None:
    """After any number of `erase`."""
    store.published.drop_unused_values()
    store.files.free()
    with store.database.writing():
        delete_unused_contents(store.database)
    store.database.forget_deleted()
