"""The children of a large fan-out are handed to other workers, and stay their parent's."""

import io
import json
import threading
from pathlib import Path

import pytest
from workers.fleet import Fleet, effects, send, sent, shut
from workers.waiting import until

from playhead.runtime.host.runner import Runner
from playhead.runtime.workers.worker import LOCAL_CHILDREN
from playhead.store.remote_children import remote_children

COUNT = LOCAL_CHILDREN + 6
NAMES = [f"c{n}" for n in range(COUNT)]
LAST = f"r/each.{COUNT - 1}.call@1"
WORK = "id: work, action: outside.send, with: {name: '${{ inputs.name }}', gate: work}"
PARENT = f"""
    steps:
      - id: each
        for_each: range({COUNT})
        concurrency: {COUNT}
        steps: [{{id: call, call: ./child.yaml, with: {{name: "c${{{{ item }}}}"}}}}]
"""


@pytest.fixture(autouse=True)
def brief_lingering(monkeypatch):
    monkeypatch.setattr("playhead.runtime.host.owned_tree._LINGER_MS", 50)


def deploy(fleet, child=f"steps: [{{{WORK}}}]"):
    fleet.write("inputs: {name: string}\n" + child, "child")
    fleet.deploy(PARENT)


def spread(fleet):
    """Starts the run on two workers, neither of which has room for all its trees, and gives them."""
    workers = fleet.threads(2, most_runs=4)
    fleet.start()
    return workers


def leave_children_to_nobody(fleet):
    """The workers stop while every child is in the middle of its attempt."""
    deploy(fleet, f"steps: [{{{WORK}, idempotent: true}}]")
    release, workers = shut("work"), spread(fleet)
    until(lambda: set(sent()) == set(NAMES))
    for worker in workers:
        worker.stop()
    assert len(remote_children(fleet.store, "r")) == COUNT - LOCAL_CHILDREN
    release()


def test_one_worker_takes_a_burst_of_signals_for_a_large_run(fleet, monkeypatch):
    monkeypatch.setattr("playhead.runtime.host.owned_tree._LINGER_MS", 600_000)
    monkeypatch.setattr("playhead.runtime.host.parked.FEWEST_STEPS", 1)
    deploy(fleet, "steps: [{id: wait, wait_for: go}]")
    fleet.threads(2)
    fleet.reaches("waiting", fleet.start())
    claims = set()
    for number in range(COUNT):
        claims |= {*fleet.store.database.query("SELECT epoch FROM trees")}
        fleet.operator.signal(child := f"r/each.{number}.call@1", "go")
        fleet.reaches("completed", child)
    assert len(claims) == 1
    fleet.assert_all_ended_and_replay()


def test_children_run_on_several_workers_and_report_in_order(fleet):
    deploy(fleet)
    release, _ = shut("work"), spread(fleet)
    until(lambda: len(sent()) == COUNT)
    assert len(fleet.store.database.query("SELECT DISTINCT owner FROM trees WHERE owner IS NOT NULL")) == 2
    release()
    assert (fleet.reaches("completed").output, sorted(sent())) == (NAMES, sorted(NAMES))
    fleet.assert_all_ended_and_replay()
    assert fleet.operator.prune(0).runs == 1
    assert fleet.store.database.query("SELECT run FROM batches") == []


@pytest.mark.parametrize("workers, wait", [(1, "sleep: 0"), (2, "wait_for: go")], ids=["alone", "waiting"])
def test_children_stay_at_home_without_peers_or_if_they_take_events(fleet, workers, wait):
    deploy(fleet, f"steps: [{{id: wait, {wait}}}, {{{WORK}}}]")
    fleet.start()
    for _ in NAMES:
        fleet.operator.signal("r", "go")
    fleet.threads(workers)
    assert fleet.reaches("completed").output == NAMES
    assert {row.home for row in fleet.store.runs.descendants(fleet.store.runs.get("r"))} == {"r"}


def test_the_children_of_a_fork_stay_at_home_and_repeat_no_effect(fleet):
    deploy(fleet)
    flow = fleet.write(PARENT + "      - {id: gate, fail: no, when: run.id == 'r'}")
    assert fleet.operator.run(flow, id="r").status == "failed"
    fleet.threads(2)
    fleet.operator.fork("r", id="f", queue=True)
    fleet.reaches("completed", "f")
    assert sorted(sent()) == sorted(NAMES)
    assert {row.home for row in fleet.store.runs.descendants(fleet.store.runs.get("f"))} == {"f"}


@pytest.mark.parametrize("force", [False, True])
def test_cancelling_reaches_the_children_elsewhere(fleet, force):
    deploy(fleet, f"steps: [{{{WORK}, idempotent: true}}]\nfinally: [{send('tidy')}]")
    shut("work"), spread(fleet)
    until(lambda: len(sent()) == COUNT)
    fleet.operator.cancel("r", force=force)
    fleet.reaches("cancelled")
    assert [event["status"] for event in fleet.events("run_ended")] == ["cancelled"] * (COUNT + 1)
    assert sent().count("tidy") == (0 if force else COUNT)
    fleet.assert_all_ended_and_replay()


def test_a_child_cancelled_elsewhere_fails_its_parent_which_cancels_the_rest(fleet):
    deploy(fleet, "steps: [{id: nap, sleep: 1h}]")
    spread(fleet)
    fleet.reaches("waiting", LAST)
    fleet.operator.cancel(LAST)
    assert fleet.reaches("failed").error["code"] == "cancelled"
    fleet.assert_all_ended_and_replay()


def test_a_forced_cancellation_reaches_children_that_a_moved_filter_holds_elsewhere(fleet, monkeypatch):
    monkeypatch.setattr(Runner, "_missing_filters", lambda _, top: "moved" if top.id != "r" else None)
    deploy(fleet, f"steps: [{{{WORK}, idempotent: true}}]")
    shut("work"), spread(fleet)
    fleet.reaches("held", LAST, "r")
    fleet.operator.cancel("r", force=True)
    fleet.reaches("cancelled", LAST, "r")


def test_a_child_held_elsewhere_holds_its_parent_until_it_is_settled(fleet):
    deploy(fleet)
    Path(f"{NAMES[-1]}.drops").touch()
    spread(fleet)
    fleet.reaches("held", LAST, "r")
    until(lambda: len(fleet.events("child_ended")) == COUNT - 1)
    assert (fleet.store.runs.get(LAST).home, fleet.status()) == (LAST, "held")
    fleet.operator.settle("r", LAST.removeprefix("r/") + "/work", "succeeded", "settled")
    assert fleet.reaches("completed").output == [*NAMES[:-1], "settled"]
    assert sorted(sent()) == sorted(NAMES)
    fleet.assert_all_ended_and_replay()


def test_the_fan_out_survives_the_death_of_every_worker_that_had_a_part(fleet):
    deploy(fleet, f"steps: [{{{WORK}, idempotent: true}}, {send('once')}]")
    release, doomed = shut("work"), fleet.processes(2, "--max-runs 4")
    fleet.deploy(PARENT.replace("    steps:\n", "    steps:\n      - {id: meet, sleep: 600ms}\n", 1))
    fleet.start()
    until(lambda: len(sent()) == COUNT)
    assert {effect.pid for effect in effects()} == {worker.pid for worker in doomed}
    for worker in doomed:
        worker.kill()
        worker.wait()
    release()
    fleet.threads(2)
    fleet.reaches("completed")
    assert sent().count("once") == len({effect.run for effect in effects() if effect.name == "once"}) == COUNT
    fleet.assert_all_ended_and_replay()


def test_a_foreground_resume_takes_the_children_back(fleet):
    leave_children_to_nobody(fleet)
    assert fleet.operator.resume("r").output == NAMES
    fleet.assert_all_ended_and_replay()


def test_cancel_winds_up_the_children_that_nobody_executes(fleet):
    leave_children_to_nobody(fleet)
    assert fleet.operator.cancel("r").status == "cancelled"
    fleet.assert_all_ended_and_replay()


def test_a_foreground_resume_waits_for_the_children_that_workers_are_executing(fleet):
    deploy(fleet, f"steps: [{{{WORK}, idempotent: true}}]")
    release, _ = shut("work"), spread(fleet)
    until(lambda: len(sent()) == COUNT)
    foreground = fleet.aside("resume", "r", force=True)
    until(lambda: len(sent()) == COUNT + LOCAL_CHILDREN)
    release()
    assert foreground.result().output == NAMES
    fleet.assert_all_ended_and_replay()


def test_an_export_holds_the_children_elsewhere_and_their_unread_reports(fleet):
    leave_children_to_nobody(fleet)
    fleet.store.database.announce("absent")
    receipt = fleet.store.ownership.claim("r", "absent")
    fleet.work_until_idle()
    fleet.store.ownership.give_up("r", receipt.epoch)
    export = fleet.export()
    kinds = [line["kind"] for line in map(json.loads, export.splitlines())]
    assert (kinds.count("run"), kinds.count("message")) == (COUNT + 1, COUNT - LOCAL_CHILDREN)
    with Fleet("copy.db") as copy:
        copy.operator.import_(io.BytesIO(export))
        assert copy.operator.resume("r").output == NAMES
        copy.assert_all_ended_and_replay()


def test_an_export_taken_while_children_are_elsewhere_resumes_in_one_piece(fleet):
    leave_children_to_nobody(fleet)
    with Fleet("copy.db") as copy:
        copy.operator.import_(io.BytesIO(fleet.export()))
        assert copy.operator.resume("r").output == NAMES
        copy.assert_all_ended_and_replay()


def test_a_parent_waits_when_its_children_elsewhere_only_wait(fleet):
    deploy(fleet, "steps: [{id: nap, sleep: 1h}]")
    spread(fleet)
    fleet.reaches("waiting", LAST, "r")
    assert remote_children(fleet.store, "r")


def test_resume_takes_back_the_children_of_workers_that_stop_meanwhile(fleet):
    deploy(
        fleet, f"steps: [{{{WORK}, idempotent: true}}]".replace("gate: work", "gate: '${{ inputs.name }}'")
    )
    releases, workers = [shut(name) for name in NAMES], spread(fleet)
    until(lambda: len(sent()) == COUNT)
    for release in releases[:-1]:
        release()
    until(lambda: len(fleet.events("child_ended")) == COUNT - 1 and not fleet.store.ownership.is_owned("r"))

    def stop_workers():
        for worker in workers:
            worker.stop()
        releases[-1]()

    run = fleet.operator.resume("r", on_start=lambda _: threading.Thread(target=stop_workers).start())
    assert run.output == NAMES
    fleet.assert_all_ended_and_replay()
