"""Snapshots follow a run, and nothing that goes wrong with one harms it."""

import asyncio
import json
import sys
import threading

import pytest

import playhead

FLOW = """
workfile: 1
name: flow
inputs: {n: {type: integer, default: 2}}
steps:
  - {id: double, set: "${{ inputs.n * 2 }}"}
  - {id: nap, sleep: 30ms}
  - {id: ask, wait_for: go}
output: ${{ steps.double.output }}
"""


@pytest.fixture
def play(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "flow.yaml").write_text(FLOW)

    def play(story, **hooks):
        async def with_engine():
            async with playhead.Engine("store.db", **hooks) as engine:
                return await story(engine)

        return asyncio.run(with_engine())

    return play


async def whole_run(engine, **options):
    run = await engine.run("flow.yaml", id="r", inject={"ask": None}, **options)
    assert (run.status, run.output) == ("completed", 4)
    assert (await engine.replay("r")).output == 4


def warnings(caplog):
    return [r.getMessage() for r in caplog.records if (r.name, r.levelname) == ("playhead", "WARNING")]


def test_a_consumer_gets_the_last_state(play, caplog):
    snapshots = []
    play(whole_run, on_snapshot=snapshots.append)
    assert snapshots[-1] == play(lambda engine: engine.snapshot("r"))
    assert (snapshots[-1]["status"], snapshots[-1]["initialInput"]) == ("completed", {"n": 2})
    assert warnings(caplog) == []


def test_the_file_has_each_rest_and_the_end(play, tmp_path):
    def statuses():
        snapshot = json.loads((tmp_path / "now.json").read_text())
        return snapshot["status"], snapshot["nodeStates"]["ask"]["status"]

    play(
        lambda engine: engine.run(
            "flow.yaml", id="r", park=True, inject={"nap": None}, snapshot_file="now.json"
        )
    )
    assert statuses() == ("waiting", "waiting")
    play(lambda engine: engine.signal("r", "go"))
    play(lambda engine: engine.resume("r", snapshot_file="now.json"))
    assert statuses() == ("completed", "completed")
    assert list(tmp_path.glob(".playhead-*")) == []


def test_a_snapshot_file_stays_private_and_linked(play, tmp_path):
    private, link = tmp_path / "private.json", tmp_path / "now.json"
    private.touch(0o600)
    link.symlink_to(private)
    play(lambda engine: engine.run("flow.yaml", id="r", park=True, inject={"nap": None}, snapshot_file=link))
    assert link.is_symlink() and private.stat().st_mode & 0o777 == 0o600
    assert json.loads(private.read_text())["executionId"] == "r"


def test_a_run_with_no_workfile(play):
    play(lambda engine: engine.do("file.list", {"glob": "*.yaml"}, id="r"))
    snapshot = play(lambda engine: engine.snapshot("r", "paused"))
    assert (snapshot["workflowId"], snapshot["workflowVersion"]) == ("unknown", "")
    assert (snapshot["status"], list(snapshot["nodeStates"])) == ("paused", ["do"])


def test_no_state_gives_a_warning_and_no_snapshot(play, caplog):
    assert play(lambda engine: engine.snapshot("nobody")) is None
    [warning] = warnings(caplog)
    assert 'No snapshot of "nobody"' in warning


@pytest.mark.parametrize(
    "broken", ["playhead.engine.snapshots.snapshot_of", "playhead.views.snapshot._node_state"]
)
def test_a_snapshot_that_cannot_be_built(play, caplog, monkeypatch, broken):
    monkeypatch.setattr(broken, lambda *_: 1 / 0)
    snapshots = []
    play(whole_run, on_snapshot=snapshots.append)
    assert snapshots == []
    assert "division by zero" in warnings(caplog)[0]


@pytest.mark.parametrize(
    ("consumer", "cause"), [(lambda _: 1 / 0, "ZeroDivision"), (lambda _: sys.exit(), "SystemExit")]
)
def test_a_consumer_that_raises(play, caplog, consumer, cause):
    play(whole_run, on_snapshot=consumer)
    [warning] = warnings(caplog)
    assert "was not delivered" in warning and cause in warning


def test_a_consumer_that_changes_its_snapshot(play):
    inputs = []
    play(whole_run, on_snapshot=lambda snapshot: inputs.append(snapshot["initialInput"].pop("n")))
    assert set(inputs) == {2}


def test_a_slow_consumer_is_not_waited_for(play, caplog, monkeypatch):
    monkeypatch.setattr("playhead.engine.snapshots._SLOW_SECONDS", 0.1)
    run_has_ended, statuses = threading.Event(), []

    def consume(snapshot):
        statuses.append(snapshot["status"] if run_has_ended.wait(30) else "the run waited")

    async def story(engine):
        await whole_run(engine)
        run_has_ended.set()

    play(story, on_snapshot=consume)
    assert statuses[-1] == "completed" and "the run waited" not in statuses
    [warning] = warnings(caplog)
    assert "slowly" in warning


def test_a_file_that_cannot_be_written_starves_no_other_consumer(play, caplog):
    snapshots = []
    play(lambda engine: whole_run(engine, snapshot_file="missing/now.json"), on_snapshot=snapshots.append)
    assert snapshots[-1]["status"] == "completed"
    [warning] = warnings(caplog)
    assert "missing/now.json cannot be written" in warning
