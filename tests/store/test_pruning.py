"""Deleting old trees, importing foreign ones, and taking remote children back."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from store.changes import LIVE_TABLES, addition, commit, contents, creation, ending, filled_tables, row, send
from store.places import on_postgres
from workers.waiting import until

from playhead.store.importing import Importer
from playhead.store.pruning import Pruned, prune
from playhead.store.records import DeliveryRow, DeploymentRow, Letter, LogLine
from playhead.store.remote_children import gather, remote_children
from playhead.values.errors import InvalidInput
from playhead.values.json import content_hash

TABLES = (*LIVE_TABLES, "runs", "batches", "checkpoints", "large_values", "logs", "pins", "contents")


def test_pruning_leaves_nothing_of_a_tree(store):
    whole = creation("a", runs=[row("a"), row("a/c@1")], values={"hash": b"large"})
    whole.batches += [("a/c@1", 1, b"first")]
    whole.checkpoints, whole.extras.logs = (
        [("a", b"1"), ("a/c@1", b"2")],
        [LogLine("a", "s", 1, "stdout", b"")],
    )
    commit(store, whole)
    commit(store, ending("a", at=10))
    assert prune(store.database, 9) == Pruned(0, 0)
    assert prune(store.database, 10) == Pruned(1, 1)
    assert filled_tables(store, TABLES) == []


def test_pruning_goes_on_past_one_transaction(store):
    ids = [f"r{n}" for n in range(450)]
    commit(store, *map(creation, ids))
    commit(store, *map(ending, ids))
    assert prune(store.database, 0).runs == 450


def test_pruning_keeps_what_an_unfinished_fork_a_run_or_a_deployment_needs(store):
    def with_files(id, *files, **fields):
        return creation(id, row(id, resolution=id, **fields), contents=contents(*files))

    store.contents.deploy(DeploymentRow("flow", "deployed", "/", 0), contents(b"deployed"))
    commit(
        store,
        with_files("old", b"own", b"shared", b"deployed"),
        with_files("source", b"source", lineage="source"),
    )
    commit(
        store,
        with_files("fork", b"shared", forked_from="source", lineage="source"),
        ending("old"),
        ending("source"),
    )
    assert prune(store.database, 0) == Pruned(1, 1)
    for data in (b"shared", b"deployed", b"source"):
        assert store.contents.read(content_hash(data)) == data
    commit(store, ending("fork"))
    assert prune(store.database, 0) == Pruned(2, 2)


def test_a_delivery_is_kept_for_as_long_as_its_run(store):
    commit(store, creation("a"))
    for at, run in [(1, "a"), (2, None), (9, None)]:
        store.triggers.record(DeliveryRow("flow", "push", at, "started", run))
    prune(store.database, 5)
    assert [delivery.at for delivery in store.triggers.newest("flow", 9)] == [9, 1]


def test_pruning_never_takes_the_content_of_a_run_that_is_starting(together):
    def start(own):
        for id in map(str, range(40)):
            commit(own, creation(id, contents=contents(b"file")))
            assert own.contents.read(content_hash(b"file")) == b"file"
            commit(own, ending(id))

    together(start, lambda own: [prune(own.database, 0) for _ in range(40)])


def import_unfinished(store, letters):
    with store.database.writing():
        importer = Importer(store.database, "a")
        importer.run(row("a", imported=1))
        importer.batch("a", 3, b"events")
        importer.checkpoint("a", b"state")
        importer.message_key("k")
        for data in letters:
            importer.letter("a", 5, data)
        importer.unfinished()


def test_an_imported_tree_keeps_its_mail_and_is_never_due(store):
    import_unfinished(store, [b"kept"])
    assert (send(store, "a", key="k"), send(store, "a", b"new", at=6)) == (False, True)
    assert store.inbox.letters("a") == [Letter(1, "a", 5, b"kept"), Letter(2, "a", 6, b"new")]
    assert (store.ownership.next_due(), store.ownership.claim_due("worker", 99, 9)) == (None, {})
    assert store.ownership.claim("a", "me").mail == 2
    with pytest.raises(InvalidInput, match="already"):
        Importer(store.database, "a")


def test_a_new_run_does_not_inherit_the_keys_of_a_pruned_one_with_its_id(store):
    import_unfinished(store, [])
    commit(store, ending("a", store.ownership.claim("a", "me").epoch))
    prune(store.database, 0)
    commit(store, creation("a"))
    assert send(store, "a", key="k")


def fan_out(store, parent, *children, epoch=1):
    rows = [row(child, tree=child) for child in children]
    commit(store, addition(parent, epoch, runs=rows, remote=list(children)))


def test_gathering_takes_the_children_that_nobody_executes_with_their_mail(store, connect):
    connect().database.announce("worker")
    commit(store, creation("a"))
    fan_out(store, "a", "a/idle@1", "a/busy@1")
    fan_out(store, "a/idle@1", "a/idle@1/deep@1", epoch=store.ownership.claim("a/idle@1", "dead").epoch)
    fan_out(store, "a/busy@1", "a/busy@1/deep@1", epoch=store.ownership.claim("a/busy@1", "worker").epoch)
    send(store, "a/idle@1/deep@1", at=4, key="k")

    gather(store, "a")
    assert remote_children(store, "a") == [("a/busy@1", "a"), ("a/busy@1/deep@1", "a/busy@1")]
    assert store.runs.get("a/idle@1/deep@1").home == "a"
    assert store.inbox.letters("a") == [Letter(1, "a/idle@1/deep@1", 4, b"letter")]
    assert not send(store, "a/idle@1/deep@1", key="k")
    assert commit(store, addition("a/idle@1", 2, batches=[("a/idle@1", 9, b"late")])) == {}


@on_postgres
@pytest.mark.parametrize("other", ["gathering", "cancelling"])
def test_a_child_that_reports_and_its_parent_lock_their_trees_in_one_order(store, connect, other):
    commit(store, creation("a"))
    fan_out(store, "a", "a/c@1")
    report = ending("a/c@1", store.ownership.claim("a/c@1", "worker").epoch, letters=[("a", b"ended")])
    cancel = addition("a", letters=[("a/c@1", b"cancel")])
    with ThreadPoolExecutor() as pool, store.database.writing():
        store.inbox.lock("a")
        reported = pool.submit(connect().commits.write, "worker", [report])
        until(lambda: store.database.query("SELECT 1 FROM pg_locks WHERE NOT granted"))
        gather(store, "a") if other == "gathering" else store.commits.write("me", [cancel])
    assert list(reported.result()) == ([] if other == "gathering" else ["a/c@1"])
