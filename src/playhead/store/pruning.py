"""Deletes old trees, and the content that nothing refers to any more."""

from msgspec import Struct

from playhead.store.contents import PRUNING
from playhead.store.database import Database, marks
from playhead.store.files import Files
from playhead.store.published import Published

# Each transaction deletes this many trees, so that running work never waits long.
_TREES_AT_ONCE = 200

# A lineage goes whole, once its last run is old enough.
_OLD = """
SELECT id, lineage FROM runs AS old WHERE parent IS NULL AND ended_at <= ? AND NOT EXISTS (
    SELECT 1 FROM runs AS kin WHERE kin.lineage = old.lineage AND (kin.ended_at IS NULL OR kin.ended_at > ?)
) LIMIT ?
"""


class Pruned(Struct):
    runs: int  # top-level ones
    contents: int


def prune(db: Database, ended_by: int) -> Pruned:
    trees = 0
    while deleted := _delete_trees(db, ended_by):
        trees += deleted
    Published(db).drop_unused_values()
    Files(db).free()
    with db.writing():
        db.execute(
            "DELETE FROM deliveries WHERE at <= ? "
            "AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.id = deliveries.run)",
            (ended_by,),
        )
        db.execute("DELETE FROM audit WHERE action = 'publish' AND at <= ?", (ended_by,))
        return Pruned(trees, delete_unused_contents(db))


def delete_unused_contents(db: Database) -> int:
    db.lock(PRUNING)
    db.execute(
        "DELETE FROM pins WHERE resolution NOT IN "
        "(SELECT resolution FROM runs UNION SELECT resolution FROM versions "
        "UNION SELECT target FROM trees WHERE target IS NOT NULL)"
    )
    return db.execute("DELETE FROM contents WHERE hash NOT IN (SELECT hash FROM pins)")


def _delete_trees(db: Database, ended_by: int) -> int:
    with db.writing():
        db.lock(PRUNING)
        old = dict(db.query(_OLD, (ended_by, ended_by, _TREES_AT_ONCE)))
        if lineages := [*{*old.values()} - {None}]:
            old |= db.query(f"SELECT id, lineage FROM runs WHERE lineage IN ({marks(lineages)})", lineages)
        if roots := list(old):
            db.execute(f"DELETE FROM audit WHERE root IN ({marks(roots)})", roots)
            delete_runs(db, roots)
    return len(roots)


def delete_runs(db: Database, roots: list[str]) -> None:
    """Inside a transaction that holds PRUNING."""
    among = f"IN ({marks(roots)})"
    children = f"FROM runs WHERE root {among} AND parent IS NOT NULL"
    for table in ("batches", "checkpoints"):
        db.execute(f"DELETE FROM {table} WHERE run IN (SELECT id {children})", roots)
        db.execute(f"DELETE FROM {table} WHERE run {among}", roots)
    for table in ("large_values", "logs", "links", "receipts", "jobs"):
        db.execute(f"DELETE FROM {table} WHERE root {among}", roots)
    for table in ("inbox", "message_keys"):
        db.execute(f"DELETE FROM {table} WHERE tree {among}", roots)
    db.execute(f"UPDATE events SET root = NULL WHERE root {among}", roots)  # the ids may be used again
    Files(db).let_go(roots)
    db.execute(f"DELETE FROM hearers WHERE lineage {among}", roots)
    db.execute(f"DELETE {children}", roots)
    db.execute(f"DELETE FROM runs WHERE id {among}", roots)
