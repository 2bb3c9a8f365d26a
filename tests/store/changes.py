"""Changes as an owner would make them. To a store, their payloads are just bytes."""

from playhead.store.records import Change, Extras, RunRow
from playhead.values.json import content_hash

FILE = b"workfile: 1"
# What a run may leave rows in while it lasts, and must not once it has ended.
LIVE_TABLES = ("trees", "lanes", "waits")


def contents(*files):
    return lambda: [(content_hash(data), data) for data in files]


def row(id, **fields):
    defaults = {"workflow": "flow", "resolution": "one", "status": "running", "started_at": 0}
    return RunRow(id, id.partition("/")[0], id.rpartition("/")[0] or None, **defaults | fields)


def creation(id, run=None, **fields):
    defaults = {"contents": contents(FILE), "runs": [run or row(id)], "batches": [(id, 1, b"first")]}
    return addition(id, 0, **defaults | fields)


def addition(id, epoch=1, seen=0, **fields):
    change = Change(id, epoch, seen, root=id.partition("/")[0])
    for name, value in fields.items():
        setattr(change.extras if name in Extras.__struct_fields__ else change, name, value)
    return change


def ending(id, epoch=1, at=0, **fields):
    return addition(id, epoch, at=at, statuses=[("completed", at, None, id)], ended=True, **fields)


def commit(store, *changes, owner="me"):
    return store.commits.commit(owner, list(changes))


def send(store, id, data=b"letter", at=0, key=None):
    return store.inbox.send(store.runs.get(id), data, lambda: at, key)


def filled_tables(store, tables=LIVE_TABLES):
    return [table for table in tables if store.database.query(f"SELECT 1 FROM {table} LIMIT 1")]
