"""What `launched` and `failure_origin` decide."""

from pathlib import Path

import pytest
from simulator.formats import as_format_2

from playhead.store.histories import HistoryTables


def test_crash_during_recovery_still_seeds_child_event_ids(project):
    child = (
        "steps: [{SEND(first)}, {id: pause, wait_for: go}, {SEND(second), idempotent: true}, {SEND(third)}]"
    )
    project.flow(child, "child")
    project.flow("steps: [{id: sub, call: ./child.yaml}]")
    project.start()
    project.rewrite_checkpoints(as_format_2)
    project.call("signal", "r", "go")

    project.crash_in("second", "resume r")
    project.crash_at_commit("after", 1, "resume r")
    assert project.formats() == {"r": 2, "r/sub@1": 2}

    assert project.resume().output == "third"
    assert project.sent() == ["first", "second", "second", "third"]
    assert [event["child"] for event in project.events("child_started")] == ["r/sub@1"]
    project.assert_sound()


@pytest.mark.parametrize("markerless", [False, True])
def test_a_child_is_looked_for_only_if_launched_is_unknown(project, monkeypatch, markerless):
    project.flow("steps: [{SEND(a)}]", "child")
    project.flow("steps: [{id: sub, call: ./child.yaml}]")
    project.start(hooks={"before_dispatch": refuse("sub")})
    if markerless:
        state = {"sub": {"status": "failed", "failure_origin": "dispatch"}}
        project.rewrite_checkpoints(lambda document: document | {"states": state})
    sought, find = [], HistoryTables.stored
    monkeypatch.setattr(HistoryTables, "stored", lambda table, ids: sought.extend(ids) or find(table, ids))
    assert project.resume().output == "a"
    assert ("r/sub@1" in sought) == markerless


@pytest.mark.parametrize("checkpoints", ["format 3", "format 2", "discarded"])
def test_a_parent_of_50_calls_reads_one_childs_history(project, histories_read, checkpoints):
    project.flow("inputs: {n: integer}\nsteps: [{id: pause, when: inputs.n == 25, wait_for: go}]", "child")
    calls = ", ".join(f"{{id: c{n}, call: ./child.yaml, with: {{n: {n}}}}}" for n in range(50))
    project.flow(f"steps: [{calls}]")
    project.start()
    if checkpoints == "format 2":
        project.rewrite_checkpoints(as_format_2)
    project.call("signal", "r", "go")
    histories_read.clear()
    assert project.resume(discard_checkpoint=checkpoints == "discarded").status == "completed"
    assert histories_read == {"r", "r/c25@1"}
    assert len(project.events("child_ended")) == 50


def refuse(step):
    def before_dispatch(run_id, position):
        if position == step:
            raise OSError("the audit log is down")

    return before_dispatch


def hold_a_child(project):
    project.flow("steps: [{SEND(a), on_error: [{SEND(handler)}], undo: [{SEND(back)}]}]", "child")
    project.flow("steps: [{id: sub, call: ./child.yaml}]")
    assert project.start(hooks={"before_dispatch": refuse("a")}).status == "held"


def test_a_child_with_a_dispatch_failure_executes_on_resume(project):
    hold_a_child(project)
    state = project.checkpoints()["r/sub@1"]["states"]["a"]
    assert state == {"status": "failed", "launched": False, "failure_origin": "dispatch"}
    assert project.sent() == []
    assert project.resume().output == "a"
    assert project.sent() == ["a"]
    assert [event["attempt"] for event in project.events("attempt_started")] == [1]
    project.assert_sound()


def test_a_handler_failure_is_refused(project):
    project.flow("steps: [{SEND(a)}]", "child")
    project.flow("steps: [{id: sub, call: ./child.yaml}]")
    Path("a.fails").touch()
    assert project.start().status == "failed"
    assert project.checkpoints()["r/sub@1"]["states"]["a"]["failure_origin"] == "handler"
    for id in ("r", "r/sub@1"):
        with pytest.raises(RuntimeError, match=r"playhead fork r$"):
            project.resume(id)
    assert project.sent() == ["a"]


def test_a_failure_of_unknown_origin_is_refused_until_the_history_tells(project):
    hold_a_child(project)
    project.rewrite_checkpoints(as_format_2)
    before = project.export()
    with pytest.raises(RuntimeError, match=r"fork.*--discard-checkpoint"):
        project.resume()
    assert (project.export(), project.sent()) == (before, [])
    assert project.resume(discard_checkpoint=True).output == "a"
