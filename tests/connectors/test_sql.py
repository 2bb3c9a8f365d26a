import asyncio
import socket
import sqlite3
import sys
import threading
from contextlib import closing, suppress

import psycopg
import pytest
from msgspec.structs import replace

from playhead.connectors.attempt import DispatchFailure
from playhead.connectors.builtin.sql.placeholders import numbered
from playhead.definition.pinned import Pinned
from playhead.values import limits
from playhead.values.errors import InvalidFile
from playhead.values.json import content_hash, encode, identical

INSERT = "INSERT INTO people VALUES (:id, :name)"
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "


class Database:
    def __init__(self, bench, url):
        self.bench = bench
        self.url = url

    def attempt(self, action, sql, params=None, **keys):
        step = {"action": f"db.{action}", "with": {"sql": sql, "params": "${{ inputs.params }}"}, **keys}
        connectors = {"db": {"use": "sql", "config": {"url": self.url}}}
        return self.bench.attempt(step, inputs={"params": params}, connectors=connectors)

    def __call__(self, action, sql, params=None, **keys):
        return self.bench.perform(self.attempt(action, sql, params, **keys))

    def rows(self, sql="SELECT * FROM people ORDER BY id", params=None):
        result = self("query", sql, params)
        assert result.outcome == "succeeded", result.message
        return result.result


def with_people(bench, url):
    database = Database(bench, url)
    created = database("execute", "CREATE TABLE people (id integer PRIMARY KEY, name text NOT NULL);")
    assert created.result == {"rows": 0, "returned": []}, created.message
    return database


@pytest.fixture
def lite(bench):
    return with_people(bench, "data/my #1?.db")


@pytest.fixture
def pg(bench, postgres_url):
    return with_people(bench, postgres_url)


@pytest.fixture(params=["lite", "pg"])
def db(request):
    return request.getfixturevalue(request.param)


def ending(result):
    return result.outcome, result.code


def test_values_stay_values_and_rows_are_counted(db):
    name = "O'Hara; DROP TABLE people -- :id 100% é"
    assert db("execute", INSERT, {"id": 1, "name": name, "unused": [{}]}).result == {
        "rows": 1,
        "returned": [],
    }
    assert db("execute", INSERT, [{"id": n, "name": "x"} for n in (2, 3)]).result == {
        "rows": 2,
        "returned": [],
    }
    assert db("execute", INSERT, []).result == {"rows": 0, "returned": []}
    update = "WITH one AS (SELECT 1) UPDATE people SET name = 'y' WHERE id > :id RETURNING id"
    assert db("execute", update, {"id": 1}).result == {"rows": 2, "returned": [{"id": 2}, {"id": 3}]}
    found = db.rows("SELECT name, ':id' AS t FROM people WHERE name LIKE '%Hara%' AND id = :id", {"id": 1})
    assert found == [{"name": name, "t": ":id"}]
    assert db.rows("SELECT * FROM people WHERE id > 9") == []


def test_the_rows_of_returning_are_given_in_the_order_of_the_params(db):
    result = db(
        "execute", INSERT + " RETURNING id, upper(name) AS up", [{"id": n, "name": "x"} for n in (7, 2)]
    )
    assert result.result == {"rows": 2, "returned": [{"id": 7, "up": "X"}, {"id": 2, "up": "X"}]}


def test_returned_rows_that_are_too_large_undo_the_statement(db, monkeypatch):
    monkeypatch.setattr(limits, "VALUE_BYTES", 1000)
    assert db("execute", INSERT + " RETURNING name", {"id": 1, "name": "x" * 2000}).code == "too_large"
    assert db.rows() == []


def test_a_run_that_pinned_a_result_without_returned_gets_that(lite):
    attempt = lite.attempt("execute", INSERT, {"id": 1, "name": "x"})
    pinned, specs = attempt.workfile.pinned, attempt.workfile.actions("db")
    del specs["execute"].output["properties"]["returned"]
    pin = replace(pinned.resolution.connectors["db"], actions=content_hash(encode(specs)))
    contents = dict(pinned.contents()) | {pin.actions: encode(specs)}
    old = Pinned.of(replace(pinned.resolution, connectors={"db": pin}), contents)
    assert lite.bench.perform(replace(attempt, workfile=old.root)).result == {"rows": 1}


@pytest.mark.parametrize(
    ("column", "values", "read"),
    [
        ("jsonb", [[], [1, "a", None], {}, [[1]], 5, 0.1, True, None], None),
        ("jsonb", [5, 6], None),
        ("jsonb", ['{"a": 1}'], [{"a": 1}]),
        ("document", [[], ["a"]], None),
        ("numeric", [1234567890123.456, 0.1, 10**25], ["1234567890123.456", "0.1", str(10**25)]),
        ("float8", [0.30000000000000004, 1e300], None),
        ("bigint", [1, 2**62, None], None),
        ("integer", [3.0], [3]),
        ("text", [7, "x", ["a"], True], ["7", "x", '["a"]', "true"]),
        ("text[]", [[], ['a"\\,{}', "NULL", "", None]], None),
        ("int[]", [[1, 2], [[1, 2], [3, None]]], None),
        ("numeric[]", [[1234567890123.456]], [["1234567890123.456"]]),
        ("jsonb[]", [[{"a": 1}, [1, 2]]], None),
        ("mood[]", [["glad"]], ["{glad}"]),
    ],
)
def test_the_column_decides_the_type(pg, column, values, read):
    pg("execute", "CREATE DOMAIN document AS jsonb")
    pg("execute", "CREATE TYPE mood AS ENUM ('glad')")
    pg("execute", f"CREATE TABLE things (v {column})")
    result = pg("execute", "INSERT INTO things VALUES (:v) RETURNING v", [{"v": v} for v in values])
    assert result.outcome == "succeeded", result.message
    assert identical([row["v"] for row in result.result["returned"]], read or values)


@pytest.mark.parametrize(
    ("expression", "a", "b", "value"),
    [
        (":a * :b", 200, 200, 40_000),
        (":a * :b", 2_000_000_000, 3, 6_000_000_000),
        (":a * :b", 1.5, 3, 4.5),
        ("3 * :a + :b", 0.5, 1, 2.5),
        ("ARRAY[:a, :b]", 1.5, 2.5, [1.5, 2.5]),
        ("0.2 + :a + :b", 0.1, 1234567890123.456, "1234567890123.756"),
        ("real '0.1' = :a AND 2 > :b", 0.1, 1.5, True),
        ("date '2026-03-01' - :a + :b", 1, 3, "2026-03-03"),
        ("substr('abcd', :a) || :b * 2", 3.0, 2_000_000_000, "cd4000000000"),
        ("jsonb '[7, 8]' -> :a = :b", 1, 8, True),
        ("'7'::text = :a AND :b * :b = 40000", 7, 200, True),
        ("jsonb_build_array(:a, :b)", 0.5, True, [0.5, True]),
        ("jsonb '[1]' @> :a AND 1 <> ALL(:b)", [], [], True),
    ],
)
def test_the_place_in_an_expression_decides_the_type(bench, postgres, expression, a, b, value):
    [row] = Database(bench, postgres.url("postgres")).rows(f"SELECT {expression} AS v", {"a": a, "b": b})
    assert identical(row["v"], value)


def test_a_fraction_keeps_its_digits_on_any_way_into_a_table(pg):
    pg("execute", "CREATE TABLE sums (v numeric)")
    pg("execute", "INSERT INTO sums SELECT * FROM (VALUES (:v)) AS given", {"v": 1234567890123.456})
    assert pg.rows("SELECT v FROM sums WHERE v = :v", {"v": 1234567890123.456}) == [
        {"v": "1234567890123.456"}
    ]


def test_a_list_of_params_is_one_transaction(db):
    assert ending(db("execute", INSERT, [{"id": n, "name": "x"} for n in (1, 2, 1)])) == (
        "failed",
        "conflict",
    )
    result = db("execute", INSERT, [{"id": 1, "name": "x"}, {"id": 2}])
    assert result.message == "the statement has :name, but params[1] has no value for it"
    assert db.rows() == []


def test_a_query_cannot_write(db):
    db("execute", INSERT, {"id": 1, "name": "x"})
    result = db("query", "DELETE FROM people RETURNING id")
    assert (result.code, "use execute" in result.message) == ("invalid_input", True)
    for sql in ("DELETE FROM people", "COMMIT; DELETE FROM people", f"VACUUM INTO '{db.bench.folder}/copy'"):
        assert ending(db("query", sql)) == ("failed", "invalid_input")
    assert (len(db.rows()), (db.bench.folder / "copy").exists()) == (1, False)


def test_mistakes_in_a_statement_are_named(db):
    for action, sql, words in [
        ("query", "SELECT * FROM peple", "peple"),
        ("execute", "DELETE FROM peple WHERE id = :n", "peple"),
        ("query", "SELECT 1 AS a, 2 AS a", '2 columns are called "a"'),
        ("execute", "INSERT INTO people VALUES (1, 'x'); DELETE FROM people", "statement"),
    ]:
        result = db(action, sql, {"n": 1})
        assert (result.code, words in result.message) == ("invalid_input", True), result.message


def test_an_endless_result_is_too_large(db, monkeypatch):
    monkeypatch.setattr(limits, "VALUE_BYTES", 100_000)
    assert db("query", ENDLESS + "SELECT i FROM n").code == "too_large"


def test_a_timeout_before_the_commit_is_a_failure_and_frees_the_table(db):
    slow = f"INSERT INTO people {ENDLESS} SELECT i, 'x' FROM n"
    assert ending(db("execute", slow, timeout="300ms")) == ("failed", "timeout")
    assert db("execute", INSERT, {"id": 1, "name": "y"}, timeout=10).result == {"rows": 1, "returned": []}
    assert db.rows() == [{"id": 1, "name": "y"}]


def test_bytes_are_base64_and_a_mapping_is_json(db):
    params = {"data": "AP8=", "value": {"a": [1, None]}}
    rows = db.rows("SELECT decode(:data, 'base64') AS data, :value AS value", params)
    assert rows == [{"data": "AP8=", "value": '{"a":[1,null]}'}]


def test_many_attempts_at_once_all_land(db):
    attempts = [db.attempt("execute", INSERT, {"id": n, "name": "x"}) for n in range(20)]

    async def together():
        return await asyncio.gather(*map(db.bench.performer.perform, attempts))

    assert [result.result for result in db.bench.wait(together())] == [{"rows": 1, "returned": []}] * 20


def test_an_expression_never_builds_the_statement(lite):
    try:
        refusal = lite("query", "SELECT ${{ inputs.params }}", 1).message
    except InvalidFile as error:
        refusal = str(error)
    assert "sql cannot hold an expression. Write :name in the statement" in refusal


def test_an_attempt_that_gave_up_on_a_lock_does_not_commit_later(lite):
    with closing(sqlite3.connect(lite.bench.folder / lite.url, isolation_level=None)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        assert ending(lite("execute", INSERT, {"id": 1, "name": "late"}, timeout="50ms")) == (
            "failed",
            "timeout",
        )
    lite.bench.eventually(lambda: not any(map(is_in_sqlite, sys._current_frames().values())))
    assert lite.rows() == []


def is_committing(attempt):
    return lambda: attempt.context is not None and attempt.context.sent


@pytest.mark.parametrize("how", ["timed_out", "cancelled"])
def test_a_commit_that_outlasts_its_attempt_is_made_known_and_answers_a_retry(lite, how):
    told, bench = [], lite.bench
    attempt = replace(lite.attempt("execute", INSERT, {"id": 1, "name": "late"}), on_overrun=told.append)
    attempt.timeout = 60
    with closing(sqlite3.connect(bench.folder / lite.url, isolation_level=None)) as reader:
        reader.executescript("BEGIN; SELECT * FROM people")
        ended = getattr(bench, how)(attempt, is_committing(attempt))
        assert ended is None or ending(ended) == ("ambiguous", "timeout")
        assert [answer.done() for answer in told] == [False]
    retried = bench.perform(replace(attempt, number=2))
    assert retried.result == told[0].result().result == {"rows": 1, "returned": []}


def is_in_sqlite(frame):
    return bool(frame) and ("sql_sqlite" in frame.f_code.co_filename or is_in_sqlite(frame.f_back))


def test_the_ways_to_name_an_sqlite_file(lite, bench):
    for url in (
        f"sqlite:///{lite.url}",
        f"sqlite:///{bench.folder / lite.url}",
        str(bench.folder / lite.url),
    ):
        assert Database(bench, url).rows() == []
    assert Database(bench, "other.db")("query", "SELECT 1").code == "not_found"
    assert not (bench.folder / "other.db").exists()
    for url in ("mysql://ada:hunter2@127.0.0.1/shop", ":memory:", "sqlite://"):
        result = Database(bench, url)("execute", "SELECT 1")
        assert (result.code, "hunter2" in result.message) == ("invalid_input", False)


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("12345678901234567890.10", "12345678901234567890.10"),
        ("9007199254740993", 9007199254740993),
        ("ARRAY[1.5::float8, 'NaN', '-Infinity']", [1.5, "NaN", "-Infinity"]),
        ("ARRAY[date '2026-03-01', 'infinity', NULL]", ["2026-03-01", "infinity", None]),
        ("timestamptz '2026-03-01 10:00+01'", "2026-03-01T09:00:00.000Z"),
        ("timestamp '2026-03-01 10:00:00.000123'", "2026-03-01T10:00:00.000123"),
        ("interval '1 month 90 minutes'", "P1MT1H30M"),
        ("ARRAY[true, 2 = ANY(:ids), date '2026-03-01' = :day]", [True, True, True]),
        (":rows::jsonb", [{"a": 1}]),
        ("jsonb '[19.90, 0.30000000000000004, 1e-30, 1e30]'", [19.9, 0.30000000000000004, 1e-30, 10**30]),
        ("""jsonb '{"a": 12345678901234567.89}'""", {"a": "12345678901234567.89"}),
        (
            "ARRAY[json '[1e999, 1e-999, 0.12345678901234567890]']",
            [["1e999", "1e-999", "0.12345678901234567890"]],
        ),
        ("int4range(1, 5)", "[1,5)"),
    ],
)
def test_the_json_form_of_a_postgres_type(bench, postgres, expression, value):
    params = {"ids": [1, 2], "day": "2026-03-01", "rows": [{"a": 1}]}
    assert Database(bench, postgres.url("postgres")).rows(f"SELECT {expression} AS v", params) == [
        {"v": value}
    ]


def test_only_real_placeholders_are_numbered():
    inert = """x::int, a[1:n], ':a', E'\\':a', ":a", $$:a$$, $t$ $$ :a $t$, /* /* :a */ :a */ -- :a\n"""
    assert numbered(inert + "(:b,:c,:b)") == (inert + "( $1, $2, $1)", ["b", "c"])


def test_the_options_of_the_store_do_not_reach_a_connector(pg, monkeypatch):
    monkeypatch.setenv("PGOPTIONS", "-c search_path=elsewhere")
    assert "elsewhere" not in pg.rows("SHOW search_path")[0]["search_path"]


def test_a_commit_that_is_refused_has_failed(pg):
    pg("execute", "CREATE TABLE tags (name text UNIQUE DEFERRABLE INITIALLY DEFERRED)")
    result = pg("execute", "INSERT INTO tags VALUES ('a'), ('a')")
    assert (*ending(result), result.details) == ("failed", "conflict", {"sqlstate": "23505"})


def test_a_connection_lost_before_the_commit_has_failed(pg):
    result = pg("execute", "INSERT INTO people SELECT 1, pg_terminate_backend(pg_backend_pid())::text")
    assert (ending(result), pg.rows()) == (("failed", "unavailable"), [])


def test_a_connection_lost_during_the_commit_is_ambiguous(pg, postgres):
    def relay(listener):
        """Passes everything on, except the answer to COMMIT."""
        with listener.accept()[0] as client, socket.create_connection(("127.0.0.1", postgres.port)) as server:
            threading.Thread(target=upstream, args=(client, server), daemon=True).start()
            while b"COMMIT" not in (data := server.recv(65536) or b"COMMIT"):
                client.sendall(data)
            client.shutdown(socket.SHUT_RDWR)

    def upstream(client, server):
        with suppress(OSError):
            while data := client.recv(65536):
                server.sendall(data)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, args=(listener,), daemon=True).start()
        url = pg.url.replace(f":{postgres.port}/", f":{listener.getsockname()[1]}/")
        result = Database(pg.bench, url)("execute", INSERT, {"id": 1, "name": "x"}, timeout=10)
    assert ending(result) == ("ambiguous", "connection_lost")
    assert pg.rows() == [{"id": 1, "name": "x"}]


def test_a_cancelled_statement_stops_on_the_server(pg):
    with psycopg.connect(pg.url, autocommit=True) as watcher:
        sleepers = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
        attempt = pg.attempt("query", "SELECT pg_sleep(600)")
        assert pg.bench.cancelled(attempt, lambda: watcher.execute(sleepers).rowcount) is None
        pg.bench.eventually(lambda: not watcher.execute(sleepers).rowcount)


def test_a_refused_connection_says_why_and_shows_no_password(bench, postgres, monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        home = f"127.0.0.1:{postgres.port}"
        for url, code in [
            (f"playhead:hunter2@{home}/nothing", "not_found"),
            (f"stranger:hunter2@{home}/postgres", "unauthorized"),
            (f"playhead:hunter2@127.0.0.1:{unused.getsockname()[1]}/postgres", "unavailable"),
            (f"playhead:hunter2%zz@{home}/postgres", "invalid_input"),
            (f"playhead:a@hunter2@{home}/postgres", "invalid_input"),
        ]:
            monkeypatch.setenv("DB", f"postgresql://{url}")
            result = Database(bench, "${{ secrets.DB }}")("execute", "SELECT 1")
            assert (*ending(result), "hunter2" in result.message) == ("failed", code, False)


@pytest.mark.parametrize(
    ("variable", "value", "url", "sent"),
    [
        ("PGPASSWORD", "the-store's", "me@{home}/db", b""),
        ("PGPASSFILE", "{folder}/.pgpass", "me@{home}/db", b""),
        ("HOME", "{folder}", "me@{home}/db", b""),
        ("PGSERVICE", "named", "me@{home}/db", b""),
        ("PGPASSWORD", "the-store's", "me@{home}/db?service=bare", b""),
        ("PGPASSWORD", "the-store's", "me:own@{home}/db", b"own"),
        ("PGPASSWORD", "the-store's", "me@{home}/db?passfile={folder}/.pgpass", b"filed"),
        ("PGUSER", "other", "me@{home}/db?service=named", b"served"),
    ],
)
def test_a_server_gets_only_the_password_that_the_url_gives(bench, monkeypatch, variable, value, url, sent):
    bench.write(".pgpass", "*:*:*:*:filed\n").chmod(0o600)
    monkeypatch.setenv("PGSERVICEFILE", str(bench.write("services", "[named]\npassword=served\n[bare]\n")))
    monkeypatch.setenv(variable, value.format(folder=bench.folder))
    got = []

    async def ask_for_a_password(reader, writer):
        await reader.readexactly(int.from_bytes(await reader.readexactly(4)) - 4)
        writer.write(b"R\0\0\0\x08\0\0\0\x03")
        got.append((await reader.read(100))[5:-1])
        writer.close()

    with closing(bench.wait(asyncio.start_server(ask_for_a_password, "127.0.0.1", 0))) as server:
        url = url.format(home=f"127.0.0.1:{server.sockets[0].getsockname()[1]}", folder=bench.folder)
        url += ("&" if "?" in url else "?") + "sslmode=disable&gssencmode=disable"
        result = Database(bench, f"postgresql://{url}")("query", "SELECT 1")
        bench.wait(asyncio.sleep(0.01))
    assert b"".join(got) == sent
    assert result.code == ("unavailable" if sent else "unauthorized")


def test_a_missing_driver_holds_the_run_and_says_what_to_install(bench, postgres, monkeypatch):
    monkeypatch.setenv("DB", postgres.url("postgres"))
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(DispatchFailure, match=r'pip install "\.\[postgres\]"'):
        Database(bench, "${{ secrets.DB }}").rows()


def test_it_must_be_declared(bench):
    with pytest.raises(InvalidFile, match="the sql connector needs a config"):
        bench.action("sql.query")
