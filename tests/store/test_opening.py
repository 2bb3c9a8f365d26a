"""Creating and migrating a store, and refusing what is not one."""

import re
import shutil
import socket
import sqlite3
import stat
import subprocess
import sys
import traceback
from contextlib import ExitStack, closing
from pathlib import Path

import psycopg
import pytest
from store.changes import commit, creation
from store.places import on_postgres

from playhead.store import database
from playhead.store.store import Store
from playhead.values.errors import StoreError, UnsupportedFormat

# The copies wait for a pipe to close, and so all open the store at the same moment.
NEWCOMERS = """
import os, sys
import playhead.store.postgres
from playhead.store import database
from playhead.store.store import Store

location, database.__file__ = sys.argv[1:]
start, starter = os.pipe()
for number in range(8):
    if not os.fork():
        os.close(starter)
        os.read(start, 1)
        with Store.open(location) as store:
            store.ownership.renew(str(number), 1)
        sys.exit()
os.close(starter)
sys.exit(any([os.wait()[1] for _ in range(8)]))
"""


@pytest.fixture
def next_release(tmp_path):
    """Gives what `database.__file__` would be in a release that has one more migration."""

    def build(script="CREATE TABLE later (n BIGINT); INSERT INTO later VALUES (1);"):
        folder = shutil.copytree(
            Path(database.__file__).with_name("migrations"), tmp_path / "next/migrations"
        )
        for dialect in (folder / "sqlite", folder / "postgres"):
            (dialect / "999.sql").write_text(script)
        return str(folder.with_name("database.py"))

    return build


@pytest.mark.parametrize("existing", [False, True], ids=["new", "upgraded"])
def test_many_processes_at_once_migrate_once(location, connect, next_release, monkeypatch, existing):
    if existing:
        commit(connect(), creation("a"))
    release = next_release()
    subprocess.run([sys.executable, "-c", NEWCOMERS, location, release], check=True, timeout=120)
    monkeypatch.setattr(database, "__file__", release)
    store = connect()
    assert store.database.query("SELECT (SELECT count(*) FROM later), count(*) FROM leases") == [(1, 8)]
    assert bool(store.runs.find("a")) == existing


def test_a_migration_that_fails_changes_nothing(connect, next_release, monkeypatch):
    commit(connect(), creation("a"))
    with monkeypatch.context() as patch, pytest.raises(StoreError, match="absent"):
        patch.setattr(database, "__file__", next_release("DELETE FROM runs; DELETE FROM absent;"))
        connect()
    assert connect().runs.find("a")


def test_a_store_newer_than_the_program_is_refused(connect, next_release, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(database, "__file__", next_release())
        connect()
    with pytest.raises(
        UnsupportedFormat, match=r"has layout \d+, and this release knows up to \d+\. Upgrade"
    ):
        connect()


def test_both_dialects_have_the_same_tables_and_indexes(postgres_url):
    with Store.temporary() as lite, Store.open(postgres_url) as postgres:
        tables = "FROM sqlite_master AS t, pragma_table_info(t.name) AS c WHERE t.type = 'table'"
        tables += " AND t.name <> 'sqlite_sequence'"
        columns = lite.database.query(
            f'SELECT t.name, c.name, c.type, c."notnull" OR c.pk {tables} ORDER BY t.name, c.cid'
        )
        types = {"INTEGER": "bigint", "TEXT": "text", "BLOB": "bytea"}
        assert [(table, name, types[type], bool(needed)) for table, name, type, needed in columns] == (
            postgres.database.query(
                "SELECT table_name::text, column_name::text, data_type::text, is_nullable = 'NO' "
                "FROM information_schema.columns WHERE table_schema = 'playhead' AND table_name <> 'layout' "
                "ORDER BY table_name, ordinal_position"
            )
        )
        indexes = lite.database.query(
            'SELECT t.name, (SELECT group_concat(name) FROM pragma_index_info(i.name)), "unique", partial '
            "FROM sqlite_master AS t, pragma_index_list(t.name) AS i WHERE t.type = 'table'"
        )
        theirs = postgres.database.query(
            "SELECT tablename::text, replace(substring(indexdef FROM '\\((.*)\\)( WHERE|$)'), ' ', ''), "
            "indexdef LIKE 'CREATE UNIQUE%', indexdef LIKE '% WHERE %' FROM pg_indexes "
            "WHERE schemaname = 'playhead'"
        )
    theirs = {(table, names.partition(")")[0].replace('"', ""), *flags) for table, names, *flags in theirs}
    # SQLite needs no index for a row's own number.
    assert set(indexes) == {index for index in theirs if index[1:] != ("number", True, False)}


def test_a_new_file_is_for_its_owner_alone(tmp_path):
    with Store.open(tmp_path / "new/store.db") as store:
        store.database.announce("me")
        paths = [tmp_path / "new", *(tmp_path / "new").rglob("*")]
        assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in paths} == {0}
        assert store.database.query("SELECT * FROM pragma_journal_mode, pragma_synchronous") == [("wal", 2)]


def test_another_programs_file_is_refused_and_left_as_it_was(tmp_path):
    with closing(sqlite3.connect(tmp_path / "theirs.db")) as theirs:
        theirs.execute("CREATE TABLE runs (id)")
    (tmp_path / "notes.txt").write_text("Not a database, but long enough to have a header. " * 9)
    for name, cause in [("theirs.db", "another program's database"), ("notes.txt", "not a database")]:
        before = (tmp_path / name).read_bytes()
        with pytest.raises(StoreError, match=f"{name}.*{cause}"):
            Store.open(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


def test_another_programs_tables_in_the_database_are_left_alone(postgres_url):
    with psycopg.connect(postgres_url, autocommit=True) as theirs:
        theirs.execute("CREATE TABLE public.runs AS SELECT 'theirs' AS id")
        with Store.open(postgres_url) as store:
            commit(store, creation("a"))
        assert theirs.execute("SELECT id FROM public.runs").fetchall() == [("theirs",)]


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://playhead:hush@127.0.0.1:{port}/absent",
        "postgresql://playhead@127.0.0.1:{port}/absent?password=hush",
        "postgresql://playhead:hush@127.0.0.1:{closed}/postgres",
        "postgresql://playhead:hush%zz@127.0.0.1:{port}/postgres",
        "postgresql://playhead:hush@127.0.0.1:{port}/postgres?unknown=1",
        "postgresql://127.0.0.1:{port}/hush@127.0.0.1/postgres",  # a password with a bare slash reads so
        "postgresql+psycopg://playhead:hush@127.0.0.1:{port}/postgres",
    ],
)
def test_a_refusal_never_shows_the_password(postgres, postgres_url, url):
    with ExitStack() as stack, pytest.raises(StoreError) as refusal:
        unheard = stack.enter_context(socket.socket())
        unheard.bind(("127.0.0.1", 0))
        Store.open(url.format(port=postgres.port, closed=unheard.getsockname()[1]))
    assert "hush" not in "".join(traceback.format_exception(refusal.value))


@on_postgres
def test_a_connection_comes_back_after_a_restart_and_its_messages_show_no_password(location, postgres):
    with Store.open(location.replace("playhead@", "playhead:hush@")) as store:
        store.database.announce("me")
        with pytest.raises(database.Disconnected) as failure, store.database.writing():
            commit(store, creation("lost"))
            postgres.restart("immediate")
        assert "hush" not in f"{failure.value} {store.database.location}"
        assert (store.runs.find("lost"), store.database.is_present("me")) == (None, True)


def test_a_store_in_memory_is_refused():
    with pytest.raises(ValueError, match="must outlast a crash"):
        Store.open(":memory:")


def test_the_squashed_migrations_make_what_the_numbered_ones_do():
    def made(scripts):
        with closing(sqlite3.connect(":memory:")) as connection:
            connection.executescript("".join(scripts))
            lines = (line for line in connection.iterdump() if "sqlite_sequence" not in line)
            return sorted(re.sub(r"--.*|\s|'[0-9A-F]{64}'", "", line) for line in lines)

    numbered = sorted(Path(database.__file__).with_name("migrations").glob("sqlite/*.sql"))
    assert made(database.migrations("sqlite", 0, "")) == made(script.read_text() for script in numbered)
