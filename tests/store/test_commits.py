"""A commit is whole or absent, and only a tree's owner can make one."""

import pytest
from store.changes import FILE, addition, commit, creation, ending, filled_tables, row, send

from playhead.store.records import LogLine, Receipt
from playhead.values.errors import DamagedHistory, StoreError
from playhead.values.json import content_hash

EVERY_BYTE = bytes(range(256))


def test_all_of_a_change_is_read_back_through_another_connection(store, connect):
    hash, line = content_hash(EVERY_BYTE), LogLine("a/c@1", "step", 1, "stdout", EVERY_BYTE)
    assert commit(store, creation("a")) == {"a": Receipt(1, 0)}
    change = addition("a", runs=[row("a/c@1")], statuses=[("waiting", None, None, "a")], logs=[line])
    change.batches, change.extras.values = [("a", 4, EVERY_BYTE)], {hash: EVERY_BYTE}
    change.checkpoints = [("a", EVERY_BYTE)]
    commit(store, change)

    other = connect()
    assert other.runs.get("a") == row("a", status="waiting")
    assert other.runs.descendants(row("a")) == [row("a/c@1")]
    assert list(other.histories.batches("a")) == [(1, b"first"), (4, EVERY_BYTE)]
    assert other.histories.length("a") == 4
    assert other.histories.value("a", hash) == other.histories.checkpoint("a") == EVERY_BYTE
    assert [logged for _, logged in other.histories.logs("a")] == [line]
    assert other.contents.read(content_hash(FILE)) == FILE


def test_a_checkpoint_replaces_the_one_before_until_it_is_obsolete(store):
    commit(store, creation("a", checkpoints=[("a", b"old")]))
    commit(store, addition("a", checkpoints=[("a", b"new")]))
    assert store.histories.checkpoint("a") == b"new"
    commit(store, ending("a", obsolete_checkpoints=["a"]))
    assert store.histories.checkpoint("a") is None


def test_a_failed_commit_leaves_nothing_and_the_connection_usable(store):
    commit(store, creation("a"))
    with pytest.raises(StoreError):
        commit(store, creation("b"), addition("a", batches=[("a", 2, b"new"), ("a", 1, b"again")]))
    assert (store.runs.find("b"), store.histories.length("a")) == (None, 1)
    assert commit(store, creation("b")) == {"b": Receipt(1, 0)}


def test_a_checkpoint_that_is_refused_does_not_cost_the_events_beside_it(store, caplog):
    commit(store, creation("a", checkpoints=[("a", None)]))
    assert (store.histories.length("a"), store.histories.checkpoint("a")) == (1, None)
    assert "A checkpoint was not written" in caplog.text


@pytest.mark.parametrize("loss", ["claimed", "dismissed"])
def test_a_fenced_tree_writes_nothing_and_does_not_fail_its_batch(store, connect, loss):
    commit(store, creation("lost"), owner="before")
    commit(store, creation("kept"))
    if loss == "claimed":
        connect().ownership.claim("lost", "other", force=True)
    else:
        connect().ownership.dismiss("before")

    late = ending("lost", batches=[("lost", 2, b"late")], checkpoints=[("lost", b"late")])
    late.runs = [row("lost/c@1")]
    late.extras.publications, late.extras.letters = [b"late"], [("kept", b"late")]
    receipts = commit(store, late, addition("kept", batches=[("kept", 2, b"next")]), creation("new"))

    assert receipts == {"kept": Receipt(1, 0), "new": Receipt(1, 0)}
    assert [store.histories.length(id) for id in ("lost", "kept", "new")] == [1, 2, 1]
    assert (store.runs.get("lost").status, store.runs.find("lost/c@1")) == ("running", None)
    assert filled_tables(store, ["checkpoints", "events", "inbox"]) == []
    assert commit(store, addition("lost", batches=[("lost", 2, b"alone")])) == {}
    assert store.histories.length("lost") == 1


def test_events_that_are_committed_alone_are_written_once_and_bring_news_of_mail(store, connect):
    commit(store, creation("r"))
    assert commit(store, addition("r", batches=[("r", 2, EVERY_BYTE)])) == {"r": Receipt(1, 0)}
    send(connect(), "r")
    assert commit(store, addition("r", batches=[("r", 3, b"third")])) == {"r": Receipt(1, 1)}
    with pytest.raises(StoreError):
        commit(store, addition("r", seen=1, batches=[("r", 3, b"again")]))
    assert list(connect().histories.batches("r", 1)) == [(2, EVERY_BYTE), (3, b"third")]


def test_an_id_that_is_taken_harms_neither_its_run_nor_the_batch(store):
    commit(store, creation("a"))
    commit(store, ending("a"))
    assert set(commit(store, creation("a", batches=[("a", 2, b"other")]), creation("b"))) == {"b"}
    assert (store.runs.get("a").status, store.histories.length("a")) == ("completed", 1)


def test_of_those_who_create_one_id_at_once_one_succeeds(together):
    def create(store):
        return [id for n in range(30) for id in commit(store, creation(f"r{n}"))]

    created = [id for ids in together(*[create] * 4) for id in ids]
    assert sorted(created) == sorted(f"r{n}" for n in range(30))


def test_an_ended_tree_leaves_nothing_to_be_owned_and_keeps_its_mail_for_a_fork(store):
    commit(store, creation("a"))
    send(store, "a", key="k")
    commit(store, ending("a"))
    assert (filled_tables(store), len(store.inbox.letters("a")), store.inbox.keys("a")) == ([], 1, ["k"])
    assert store.ownership.claim("a", "other") is None


def test_owners_whose_letters_cross_both_get_through(store, together):
    commit(store, creation("a"), creation("b"))

    def write(tree, to):
        return lambda own: [commit(own, addition(tree, letters=[(to, b"%d" % n)])) for n in range(2)]

    together(write("a", "b"), write("b", "a"))
    for tree in "ab":
        assert [(letter.number, letter.data) for letter in store.inbox.letters(tree)] == [
            (1, b"0"),
            (2, b"1"),
        ]


def test_a_read_sees_one_moment(store, connect):
    commit(store, creation("a"))
    with store.database.reading():
        assert store.histories.length("a") == 1
        commit(connect(), addition("a", batches=[("a", 2, b"next")]))
        assert store.histories.length("a") == 1
    assert store.histories.length("a") == 2


def test_content_that_has_changed_or_gone_is_reported(store):
    commit(store, creation("a"))
    store.database.execute("UPDATE contents SET data = ?", (b"altered",))
    with pytest.raises(DamagedHistory, match="damaged"):
        store.contents.read(content_hash(FILE))
    with pytest.raises(DamagedHistory, match="missing"):
        store.histories.value("a", content_hash(b"absent"))
