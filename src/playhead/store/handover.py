"""Moves what the store keeps beside a tree's history to its successor. Use it inside one transaction."""

from collections.abc import Mapping

from playhead.store.records import Contents, Lane, WaitRow
from playhead.store.store import Store


def lane_held(store: Store, tree: str) -> tuple[str, bool] | None:
    """Its lane, and whether it has been let in."""
    rows = store.database.query("SELECT lane, admitted FROM lanes WHERE tree = ?", (tree,))
    return (rows[0][0], bool(rows[0][1])) if rows else None


def move_lane(store: Store, tree: str, successor: str, lane: Lane | None, has_begun: bool, at: int) -> None:
    """It keeps its place if its lane is the same. In another, one that has begun counts as let in."""
    db, held = store.database, lane_held(store, tree)
    if held and lane and held[0] == lane.name:
        db.execute("UPDATE lanes SET tree = ?, width = ? WHERE tree = ?", (successor, lane.width, tree))
    else:
        store.lanes.leave(tree)
        if lane:
            store.lanes.enter(successor, lane)
            db.execute("UPDATE lanes SET admitted = ? WHERE tree = ?", (int(has_begun), successor))
    for name in sorted({*([held[0]] if held else ()), *([lane.name] if lane else ())}):
        list(store.lanes.admit(name, at))


def wait_data(store: Store, run: str, position: str) -> bytes | None:
    """None if an event is on its way to the wait."""
    rows = store.database.query("SELECT data FROM waits WHERE run = ? AND position = ?", (run, position))
    return rows[0][0] if rows else None


def move_wait(store: Store, run: str, position: str, to: WaitRow) -> None:
    """It keeps its place among the waits and the events."""
    store.database.execute(
        "UPDATE waits SET run = ?, position = ?, tree = ?, data = ?, hearer = ? "
        "WHERE run = ? AND position = ?",
        (to.run, to.position, to.tree, to.data, to.hearer, run, position),
    )


def hearers(store: Store, lineage: str) -> list[str]:
    return [
        name for (name,) in store.database.query("SELECT name FROM hearers WHERE lineage = ?", (lineage,))
    ]


def move_hearers(store: Store, names: Mapping[str, str]) -> None:
    """A child that goes on under a new name takes no kept event again, and loses none."""
    db, moved = store.database, [(old,) for old, new in names.items() if old != new]
    begun = db.query_together(
        "DELETE FROM hearers WHERE name IN ({}) RETURNING horizon, name, lineage", moved
    )
    heard = db.query_together("DELETE FROM heard WHERE hearer IN ({}) RETURNING event, hearer", moved)
    rows = [(names[name], lineage, horizon) for horizon, name, lineage in sorted(begun)]
    db.execute_together("INSERT INTO hearers VALUES {} ON CONFLICT DO NOTHING", rows)
    db.execute_together(
        "INSERT INTO heard VALUES {} ON CONFLICT DO NOTHING", [(e, names[h]) for e, h in heard]
    )


def set_clock(store: Store, tree: str, clock: int) -> None:
    store.database.execute("UPDATE trees SET clock = ? WHERE id = ?", (clock, tree))


def keep_target(store: Store, tree: str, resolution: str, contents: Contents) -> None:
    """For an upgrade that the tree's owner is to carry out. This locks the tree."""
    store.contents.keep(resolution, contents)
    store.database.execute("UPDATE trees SET target = ? WHERE id = ?", (resolution, tree))
