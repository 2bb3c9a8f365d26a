import asyncio
import errno
import os
import threading
import time
from pkgutil import resolve_name

import pytest
from msgspec.structs import replace

from playhead.connectors.loading import builtin_connector


@pytest.fixture
def file(bench):
    return lambda action, path, **arguments: bench.action(f"file.{action}", {"path": path, **arguments})


def content_of(bench, name):
    return (bench.folder / name).read_bytes().decode()


def test_only_append_and_move_are_not_idempotent():
    specs = builtin_connector("file").specs
    assert {name for name, spec in specs.items() if not spec.idempotent} == {"append", "move"}


@pytest.mark.parametrize(
    ("name", "content", "options", "written"),
    [
        ("new/folder/a.txt", "é\n", {}, "é\n"),
        ("a.txt", ["a", 1], {"format": "lines"}, "a\n1\n"),
        ("a.JSON", {"a": [1]}, {}, '{\n  "a": [\n    1\n  ]\n}\n'),
        ("a.json", "[1]", {}, "[1]"),
        ("a.json", "[1]", {"format": "json"}, '"[1]"\n'),
        ("a.jsonl", [{"a": "\n"}, 2], {}, '{"a":"\\n"}\n2\n'),
        ("a.csv", [{"a": "x,y", "b": None}, {"c": True, "a": [1]}], {}, 'a,b,c\r\n"x,y",,\r\n[1],,true\r\n'),
        ("a.tsv", [["a", "b"], [1, 2]], {}, "a\tb\r\n1\t2\r\n"),
        ("a.csv", [{"=a": "=1+1"}], {"raw": True}, "=a\r\n=1+1\r\n"),
    ],
)
def test_write(bench, file, name, content, options, written):
    assert file("write", name, content=content, **options).result == {"path": name}
    assert content_of(bench, name) == written


def test_yaml_comes_back_as_it_was_written(file):
    value = {
        "breaks": "a\x85b\u2028c",
        "z": ["no", "1e3", "0o17", "007", "12:30", "", "null", "a\nb", "é"],
        "1": 1e20,
        "<<": None,
    }
    file("write", "a.yaml", content=value)
    assert file("read", "a.yaml").result == value


@pytest.mark.parametrize("action", ["write", "append"])
def test_what_would_be_a_formula_stays_text(file, action):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t1", "\r1"]
    harmless = ["-5", "+1.5e3", "-1,5", "a=b"]
    for cells in formulas, harmless:
        file(action, "a.csv", content=[{"=name": cell, "n": -1} for cell in cells])
        rows = file("read", "a.csv").result[-len(cells) :]
        assert rows == [{"'=name": "'" * (cells is formulas) + cell, "n": "-1"} for cell in cells]


def test_write_replaces_at_once_and_keeps_mode_and_links(bench, file):
    target = bench.write("out/a.txt", b"old")
    target.chmod(0o600)
    (bench.folder / "link").symlink_to(target)
    with target.open() as reader:
        file("write", "link", content="new")
        assert reader.read() == "old"
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o600)
    assert list(target.parent.iterdir()) == [target]


@pytest.mark.parametrize(
    ("action", "name", "arguments", "cause"),
    [
        ("write", "a.txt", {"content": None}, "null"),
        ("write", "a.txt", {"content": "😀", "encoding": "cp1252"}, "can't encode"),
        ("write", "a.csv", {"content": {"a": 1}}, "takes a list"),
        ("write", "a.csv", {"content": [{"a": 1}, 2]}, "row 2"),
        ("append", "a.csv", {"content": {"other": 1}}, 'no column "other"'),
        ("append", "a.json", {"content": [1]}, "jsonl"),
    ],
)
def test_refused_content_leaves_the_file_as_it_was(bench, file, action, name, arguments, cause):
    bench.write(name, b"old\n")
    ended = file(action, name, **arguments)
    assert (ended.code, content_of(bench, name)) == ("invalid_input", "old\n")
    assert cause in ended.message


@pytest.mark.parametrize(
    ("name", "before", "content", "added"),
    [
        ("a.txt", "a", "b", "b"),
        ("a.jsonl", "1", {"a": 1}, '\n{"a":1}\n'),
        ("a.jsonl", "1\n", [2, 3], "2\n3\n"),
        ("a.csv", "\ufeffa;b;c\r\n1;2;3", {"b": "x,y", "a": 4}, "\n4;x,y;\r\n"),
        ("a.csv", "", {"a": 1}, "a\r\n1\r\n"),
    ],
)
def test_append(bench, file, name, before, content, added):
    bench.write(name, before.encode())
    assert file("append", name, content=content).result == {"path": name}
    assert content_of(bench, name) == before + added


def test_appends_at_once_write_one_header_and_one_byte_order_mark(bench):
    arguments = {"path": "new/a.csv", "content": {"n": 1}, "encoding": "utf-8-sig"}
    attempt = bench.attempt({"action": "file.append", "with": arguments})

    async def many():
        await asyncio.gather(*(bench.performer.perform(attempt) for _ in range(8)))

    bench.wait(many())
    assert content_of(bench, "new/a.csv") == "\ufeffn\r\n" + "1\r\n" * 8


def test_list_is_sorted(bench):
    for name in "in/b.csv", "in/sub/c.csv", "in/a.csv", "in/d.txt":
        bench.write(name, b"")
    assert bench.action("file.list", {"glob": "in/**/*.csv"}).result == [
        "in/a.csv",
        "in/b.csv",
        "in/sub/c.csv",
    ]


def test_move_makes_folders_and_never_replaces(bench, file):
    bench.write("a", b"first")
    assert file("move", "a", to="done/").result == {"path": "done/a"}
    assert file("move", "a", to="b").code == "not_found"
    bench.write("a", b"second")
    assert file("move", "a", to="done/a").code == "conflict"
    assert (content_of(bench, "done/a"), content_of(bench, "a")) == ("first", "second")


def test_of_two_moves_to_one_name_at_once_only_one_is_made(bench, monkeypatch):
    rename = os.rename
    monkeypatch.setattr(os, "rename", lambda *paths: time.sleep(0.05) or rename(*paths))
    attempts = []
    for name in "ab":
        bench.write(f"{name}/x", name)
        attempts.append(bench.attempt({"action": "file.move", "with": {"path": f"{name}/x", "to": "done/"}}))

    async def together():
        return await asyncio.gather(*map(bench.performer.perform, attempts))

    assert {ended.code for ended in bench.wait(together())} == {None, "conflict"}
    assert sorted(path.read_text() for path in bench.folder.glob("*/x")) == ["a", "b"]


def test_delete_does_not_mind_a_missing_file(bench, file):
    path = bench.write("a", b"")
    assert file("delete", "a").result == file("delete", "a").result == {"path": "a"}
    assert not path.exists()


@pytest.mark.parametrize(
    ("action", "arguments", "changed"),
    [
        ("append", {"content": "more"}, True),
        ("move", {"to": "b.txt"}, True),
        ("delete", {}, True),
        ("write", {"content": "new"}, False),  # its draft is synced first
    ],
)
def test_a_failure_says_whether_the_file_may_have_changed(
    bench, file, monkeypatch, action, arguments, changed
):
    def broken_disk(descriptor):
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    path = bench.write("a.txt", "old")
    assert not file(action, "a.txt/below", **arguments).possible_effect
    monkeypatch.setattr(os, "fsync", broken_disk)
    ended = file(action, "a.txt", **arguments)
    assert (ended.outcome, ended.code, ended.possible_effect) == ("failed", "error", changed)
    assert (path.exists() and path.read_text() == "old") != changed


def test_a_move_that_copied_but_could_not_remove_may_have_taken_effect(bench, file, monkeypatch):
    def forbidden(*paths):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))

    bench.write("a.txt", "old")
    with monkeypatch.context() as patch:
        patch.setattr(os, "rename", forbidden)
        patch.setattr(os, "unlink", forbidden)
        ended = file("move", "a.txt", to="b.txt")
    assert (ended.code, ended.possible_effect, content_of(bench, "b.txt")) == ("unauthorized", True, "old")


def test_rows_are_appended_to_the_table_below_a_title(bench, file):
    bench.write("a.csv", b"Sales, March\n\nitem;price;tax\nA;1;2\n")
    file("append", "a.csv", content={"price": 3, "item": "B"})
    assert content_of(bench, "a.csv").endswith("A;1;2\nB;3;\r\n")


def given_up(bench, monkeypatch, action, arguments, stalls_in, how):
    """Ends an attempt while its thread is in a function. Gives its result, and what the host was told of."""
    entered, released, told, function = threading.Event(), threading.Event(), [], resolve_name(stalls_in)

    def stall(*given):
        entered.set()
        released.wait(20)
        return function(*given)

    attempt = bench.attempt({"action": f"file.{action}", "with": {"path": "a.txt", **arguments}})
    with monkeypatch.context() as patch:
        patch.setattr(stalls_in, stall)
        ended = getattr(bench, how)(replace(attempt, timeout=60, on_overrun=told.append), entered.is_set)
    released.set()
    bench.outlast_threads()
    return ended and (ended.outcome, ended.code), [answer.result().outcome for answer in told]


FILE = "playhead.connectors.builtin.file"


@pytest.mark.parametrize(("how", "ending"), [("timed_out", ("failed", "timeout")), ("cancelled", None)])
@pytest.mark.parametrize(
    ("action", "arguments", "stalls_in"),
    [
        ("write", {"content": "new"}, "os.fsync"),
        ("write", {"content": "new", "path": "new/a.txt"}, f"{FILE}.formats.render"),
        ("append", {"content": "new"}, "fcntl.flock"),
        ("append", {"content": "new", "path": "b.txt"}, f"{FILE}.formats.addition"),
        ("move", {"to": "b.txt"}, "fcntl.flock"),
        ("move", {"to": "new/"}, f"{FILE}.actions._destination"),
        ("delete", {}, f"{FILE}.actions.located"),
    ],
)
def test_an_attempt_that_was_given_up_changes_nothing_later(
    bench, monkeypatch, action, arguments, stalls_in, how, ending
):
    bench.write("a.txt", "old")
    ended = given_up(bench, monkeypatch, action, arguments, stalls_in, how)
    assert (sorted(os.listdir(bench.folder)), content_of(bench, "a.txt")) == (["a.txt", "flow.json"], "old")
    assert ended == (ending, [])


@pytest.mark.parametrize(
    ("action", "arguments", "stalls_in"),
    [
        ("write", {"content": "new"}, "os.replace"),
        ("append", {"content": "new"}, "os.fsync"),
        ("move", {"to": "b.txt"}, "os.rename"),
        ("delete", {}, "os.unlink"),
    ],
)
def test_a_change_that_has_begun_is_unknown_and_waited_for(bench, monkeypatch, action, arguments, stalls_in):
    bench.write("a.txt", "old")
    ended = given_up(bench, monkeypatch, action, arguments, stalls_in, "timed_out")
    assert ended == (("ambiguous", "timeout"), ["succeeded"])
