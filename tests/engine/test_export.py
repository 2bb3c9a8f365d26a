"""Exports: what they hold, the forms in which they come back, and damage."""

import io
import json

import pytest
from engine.bench import Bench

import playhead
from playhead.archive.framing import write_export

TEXT = "Grüße\u2028" * 5000
KID = """
    inputs: {text: string}
    steps: [{id: copy, set: {text: "${{ inputs.text }}"}}, {id: go, wait_for: go}]
    output: ${{ steps.copy.output }}
"""
FLOW = """
    inputs: {text: string}
    steps: [{id: kid, call: ./kid.yaml, with: {text: "${{ inputs.text }}"}}]
"""


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    """Of a run that is parked in a child, with a large value, checkpoints and an event not yet taken."""
    bench = Bench(tmp_path_factory.mktemp("export"))
    bench.flow(KID, "kid")
    bench.run(FLOW, {"text": TEXT}, park=True)
    bench.call("signal", "r", "go", key="once")
    return bench.export()


class Pipe(io.BytesIO):
    def seekable(self):
        return False


def replay(data, source=io.BytesIO):
    return playhead.replay(source(data), verify=True)


def is_checkpoint(line):
    return json.loads(line)["kind"] == "checkpoint"


def test_an_export_holds_the_tree_and_a_large_value_once(export):
    lines = [json.loads(line) for line in export.splitlines()]
    assert (lines[0]["kind"], lines[-1]["kind"]) == ("header", "end")
    assert {line["run"] for line in lines if line["kind"] == "event"} == {"r", "r/kid@1"}
    assert {line["run"] for line in lines if line["kind"] == "checkpoint"} == {"r", "r/kid@1"}
    assert export.count(TEXT.encode()) == 1
    assert replay(export).input == {"text": TEXT}


def test_an_imported_run_goes_on_with_the_event_that_it_had_not_taken(export, bench, caplog):
    assert bench.call("import_", io.BytesIO(export)).status == "waiting"
    assert bench.export() == export
    assert bench.call("deployments") == []
    assert bench.call("resume_all") == {}
    assert not bench.call("signal", "r", "go", key="once")
    with pytest.raises(playhead.PlayheadError, match='"r"'):
        bench.call("import_", io.BytesIO(export))

    assert bench.call("resume", "r").output == {"text": TEXT}
    assert "Stop the original" in caplog.text
    assert replay(bench.export()).output == replay(bench.export("r/kid@1")).output == {"text": TEXT}


def respaced(export):
    return "\n".join(json.dumps(json.loads(line)) for line in export.splitlines()).encode()


@pytest.mark.parametrize(
    "form",
    [
        pytest.param(lambda export: export.replace(b"\n", b"\r\n"), id="CRLF"),
        pytest.param(lambda export: b"\xef\xbb\xbf" + export, id="BOM"),
        pytest.param(lambda export: b"\xef\xbb\xbf" + export.replace(b"\n", b"\r\n") + b"\r\n", id="both"),
        pytest.param(lambda export: export.replace(b"\n", b"\n\n"), id="blank lines"),
        pytest.param(lambda export: export.rstrip(), id="no last newline"),
        pytest.param(respaced, id="spaces and escapes"),
        pytest.param(lambda export: export.replace(b'"seq":', b'"s\\u0065q": '), id="within short events"),
        pytest.param(
            lambda export: b"\n".join(line for line in export.splitlines() if not is_checkpoint(line)),
            id="no checkpoints",
        ),
    ],
)
def test_an_export_replays_however_it_was_saved(export, form):
    assert replay(form(export)) == replay(form(export), Pipe) == replay(export)


def changed(line):
    return json.dumps(json.loads(line) | {"digest": "another"}).encode()


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda before, line, after: [*before, *after], id="removed"),
        pytest.param(lambda before, line, after: [*before, line, line, *after], id="repeated"),
        pytest.param(lambda before, line, after: [*before, changed(line), *after], id="changed"),
        pytest.param(
            lambda before, line, after: [*before, line[:-1] + b',"digest":0}', *after], id="added to"
        ),
        pytest.param(lambda before, line, after: [*before, line[:-9], *after], id="torn"),
        pytest.param(lambda before, line, after: before, id="cut off"),
        pytest.param(
            lambda before, line, after: [*before, after[0], line, *after[1:]] if after else [line, *before],
            id="moved",
        ),
    ],
)
def test_damage_to_any_line_is_detected(export, damage):
    lines = [line for line in export.splitlines() if not is_checkpoint(line)]
    for index, line in enumerate(lines):
        for source in (io.BytesIO, Pipe):
            with pytest.raises(playhead.DamagedHistory, match="The export is damaged"):
                replay(b"\n".join(damage(lines[:index], line, lines[index + 1 :])), source)


def test_a_damaged_export_imports_nothing(export, bench):
    with pytest.raises(playhead.DamagedHistory, match="cut short"):
        bench.call("import_", io.BytesIO(b"\n".join(export.splitlines()[:-1])))
    assert bench.call("list") == []
    assert bench.call("import_", io.BytesIO(export)).id == "r"


@pytest.mark.parametrize(
    ("form", "message"),
    [
        (lambda export: export.decode().encode("utf-16"), "UTF-16"),
        (lambda export: b"workfile: 1\n", "line 1 is not JSON"),
        (lambda export: b"[]\n", 'line 1 has no "kind"'),
        (lambda export: export.replace(b'"format":1,"playhead"', b'"format":9,"playhead"'), "format 9"),
    ],
)
def test_what_is_not_an_export_is_told_why(export, form, message):
    with pytest.raises(playhead.PlayheadError, match=message):
        replay(form(export))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(playhead.InvalidInput, match=r"gone\.jsonl cannot be read"):
        playhead.replay(str(tmp_path / "gone.jsonl"))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda line: line | {"name": "stop"} if line.get("type") == "wait_started" else line, "its name"),
        (lambda line: None if line.get("run") == "r/kid@1" else line, "r/kid@1"),
        (lambda line: None if line["kind"] == "value" else line, "has not been given"),
        (lambda line: None if line["kind"] == "content" else line, "not a proper event"),
        (lambda line: line | {"text": ""} if line["kind"] == "content" else line, "hash does not match"),
        (lambda line: line | {"status": "completed"} if line["kind"] == "run" else line, "has not ended"),
    ],
)
def test_a_right_digest_does_not_excuse_wrong_lines(export, edit, message):
    lines = (edit(json.loads(line)) for line in export.splitlines()[1:-1])
    write_export(file := io.BytesIO(), "r", filter(None, lines))
    with pytest.raises(playhead.DamagedHistory, match=message):
        replay(file.getvalue())
