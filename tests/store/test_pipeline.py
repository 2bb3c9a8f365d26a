"""On PostgreSQL, statements whose result nobody needs leave with the next one that has a result."""

from contextlib import contextmanager, suppress

import psycopg
import pytest
from store.changes import addition, commit, creation, ending
from store.places import on_postgres

from playhead.store.database import Busy, Disconnected
from playhead.store.postgres import Postgres
from playhead.values.errors import InvalidInput, StoreError

pytestmark = on_postgres

ADD = "INSERT INTO message_keys VALUES ('tree', ?)"


@pytest.fixture
def trips(monkeypatch):
    made, exchange = [], Postgres._exchange
    monkeypatch.setattr(Postgres, "_exchange", lambda db, *given: made.append(given) or exchange(db, *given))
    return made


def test_a_commit_takes_two_round_trips_however_many_trees_it_has(store, trips):
    ids = [f"r{number}" for number in range(50)]
    for make in (creation, lambda id: addition(id, batches=[(id, 2, b"next")]), ending):
        trips.clear()
        assert len(commit(store, *map(make, ids))) == len(ids)
        assert len(trips) == 2


def test_a_query_sees_what_was_sent_before_it(store):
    with store.database.writing():
        store.database.send(ADD, ("a",))
        assert store.inbox.keys("tree") == ["a"]


@pytest.mark.parametrize("bad", ["a", "nul \0"], ids=["refused by the server", "refused by the client"])
def test_a_failure_that_is_taken_for_a_later_statements_still_fails_the_commit(store, bad, caplog):
    with pytest.raises((StoreError, InvalidInput)), store.database.writing():
        store.database.execute_many(ADD, [("a",), (bad,), ("b",)])
        with suppress(StoreError, InvalidInput):
            store.inbox.keys("tree")
    assert (store.inbox.keys("tree"), caplog.text) == ([], "")
    store.database.execute_many(ADD, [("a",), ("b",)])
    assert store.inbox.keys("tree") == ["a", "b"]


def test_a_transaction_begins_anew_on_a_connection_that_broke_before_it(store, postgres):
    postgres.restart("immediate")
    with store.database.writing():
        store.database.send(ADD, ("a",))
    assert store.inbox.keys("tree") == ["a"]


def test_a_transaction_that_has_read_anything_is_not_begun_anew(store, postgres):
    with pytest.raises(Disconnected), store.database.writing():
        store.inbox.keys("tree")
        postgres.restart("immediate")
        store.database.send(ADD, ("a",))
    assert store.inbox.keys("tree") == []


def test_the_wait_for_a_lock_stays_brief_after_a_rollback(store, connect):
    other = connect().database
    with other.writing(), store.database.impatient():
        other.lock("taken")
        for _ in range(2):
            with pytest.raises(Busy), store.database.writing():
                store.database.lock("taken")


def test_a_connection_that_is_left_in_a_pipeline_counts_as_broken(store, monkeypatch):
    """So psycopg leaves one that is ended while it reads the answers."""

    @contextmanager
    def unfinished(connection):
        yield
        connection.pgconn.enter_pipeline_mode()
        raise psycopg.OperationalError("cannot exit pipeline mode while busy")

    with pytest.raises(Disconnected), monkeypatch.context() as patch, store.database.writing():
        store.inbox.keys("tree")
        patch.setattr(psycopg.Connection, "pipeline", unfinished)
        store.database.send(ADD, ("a",))
    assert store.inbox.keys("tree") == ["a"]
