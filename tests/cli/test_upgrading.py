"""Deployments' histories, and how upgraded runs and their successors are shown."""

import asyncio
import json
import threading
from pathlib import Path

import pytest

from playhead.cli.live import draw_live
from playhead.engine.backend import Backend

MONTHS = """
    steps:
      - {id: first, set: 1}
      - id: months
        repeat: 9
        steps:
          - {id: price, set: 900}
          - {id: due, wait_for: due}
"""


def deploy(shell, old, new):
    path = Path("flow.yaml")
    path.write_text(path.read_text().replace(old, new))
    return shell("deploy flow.yaml")


def upgrade(shell, old="900", new="1200"):
    deploy(shell, old, new)
    return shell.json("upgrade r")["successor"]


def go_on(shell, months=1):
    for _ in range(months):
        shell("signal r due")
    return shell("resume r --park", exit=3)


@pytest.fixture
def parked(shell):
    """In its third month."""
    shell.flow(MONTHS)
    shell("deploy flow.yaml")
    shell("run flow.yaml --id r --park", exit=3)
    go_on(shell, 2)
    return shell


def test_deploy_prints_the_pipeline_for_outdated_runs(parked):
    assert "outdated" not in parked("deploy flow.yaml").stderr
    assert parked("list --outdated --ids").stdout == ""
    assert deploy(parked, "900", "1200").stderr.splitlines() == [
        "1 unfinished run of flow is outdated. To move it over:",
        "  playhead list --workflow flow --outdated --ids | playhead upgrade -",
    ]
    assert parked("list --outdated --ids").stdout == "r\n"


def test_versions_are_listed_rolled_back_and_undeployed(parked):
    assert "no earlier version" in parked.refusal("rollback flow")
    deploy(parked, "900", "1200")
    Path("flow.yaml").unlink()
    rows = [line.split() for line in parked("deployments").stdout.splitlines() if line.startswith("flow")]
    assert [(row[1], *row[4:]) for row in rows] == [("1", "1"), ("2", "0", "current")]
    assert f"version {rows[0][2]}. What changed" in parked("rollback flow").stdout
    assert "is outdated" in parked("rollback flow --to 2").stderr
    assert "playhead rollback flow" in parked("undeploy flow").stderr
    assert "is deployed" in parked.refusal("start flow")
    assert not any(version["is_current"] for version in parked.json("deployments flow --json"))
    assert parked.json("rollback flow --json")["version"] == rows[1][2]
    assert "Did you mean" in parked.refusal("deployments flw")


def test_an_upgraded_run_waits_for_nothing_and_leads_to_its_latest_successor(parked):
    second, third = upgrade(parked), upgrade(parked, "1200", "1300")
    shown = parked("show r").stdout
    assert "→ due  wait_for" in shown and "handed over" in shown and "waits for" not in shown
    assert f"Upgraded to  {second}" in shown and shown.endswith(f"playhead show {third}\n")
    report = parked.json("show r --json")
    assert (report["waiting_for"], report["successor"], report["latest_successor"]) == ([], second, third)
    assert parked("list --ids").stdout == f"{third}\n"


def test_a_successor_counts_the_iterations_before_it(parked):
    successor = upgrade(parked)
    shown = parked(f"show {successor}").stdout
    assert "Upgraded from  r" in shown and "2/9" in shown and "… 2 iterations" in shown
    assert "✓ first  set  before the upgrade" in shown
    go_on(parked)
    assert "3/9" in parked(f"show {successor}").stdout
    assert "frames" not in parked(f"history {successor}").stdout


def test_a_loop_between_two_iterations_keeps_its_count(shell):
    shell.flow("steps: [{id: months, repeat: forever, every: 30d, steps: [{id: price, set: 900}]}]")
    shell("run flow.yaml --id r --park", exit=3)
    assert "repeat  1 iteration" in shell(f"show {upgrade(shell)}").stdout


def test_what_is_being_undone_is_shown_as_having_ended(shell):
    shell.flow("""
        steps:
          - id: rows
            for_each: [900]
            steps: [{id: book, set: 1, undo: [{id: ask, wait_for: due}]}]
          - {id: stop, fail: no good}
    """)
    shell("run flow.yaml --id r --park", exit=3)
    successor = upgrade(shell)
    shell("signal r due")
    shell("resume r", exit=1)
    shown = shell(f"show {successor}").stdout
    assert "✓ rows" in shown and "undone" in shown and "cancelled" not in shown


def test_messages_name_the_successor(parked):
    successor = upgrade(parked)
    said = parked("signal r due").stderr
    assert f'Sent "due" to {successor}.' in said and f"playhead resume {successor}" in said
    assert f"Run {successor} was cancelled" in parked("cancel r").stderr


def test_followed_logs_go_on_in_the_successor(shell):
    shell.flow("steps: [{id: a, run: echo one}, {id: due, wait_for: due}, {id: b, run: echo 900}]")
    shell("run flow.yaml --id r --park", exit=3)
    upgrade(shell)
    shell("signal r due")
    shell("resume r")
    assert shell("logs r --follow").stdout == "a | one\nb | 1200\n"
    assert shell("logs r").stdout == "a | one\n"


def test_the_live_view_goes_on_with_the_successor(parked, capsys):
    successor, over, engine = upgrade(parked), threading.Event(), Backend()
    over.set()
    draw_live(engine, "r", over)
    engine._store.close()
    assert successor in capsys.readouterr().err


def test_snapshots_say_that_there_is_a_past(parked):
    successor = upgrade(parked)
    assert parked.json(f"snapshot {successor}")["metadata"]["hasPast"]
    Path("old.json").write_text(json.dumps(parked.json("snapshot r")))
    assert "goes on as its successor" in parked.refusal("run flow.yaml --from-snapshot old.json")


@pytest.mark.parametrize(
    ("old", "new", "verdict", "step"),
    [
        ("first", "first", "same", None),
        ("set: 1}", "set: 1, when: 'false'}", "changed", "first"),
        ("wait_for: due", "wait_for: other", "unanswered", "due"),
        ("{id: first, set: 1}", "{id: first, set: 1}\n  - {id: new, wait_for: go}", "unanswered", "new"),
    ],
)
def test_a_waiting_run_is_backtested_as_far_as_it_got(shell, old, new, verdict, step):
    shell.flow("steps:\n  - {id: first, set: 1}\n  - {id: due, wait_for: due}\n")
    shell("run flow.yaml --id r --park", exit=3)
    deploy(shell, old, new)
    [found] = shell.json("backtest flow.yaml --json", exit=verdict != "same")
    assert (found["verdict"], found["step"]) == (verdict, step)


def test_only_the_part_before_an_upgrade_is_backtested(parked):
    successor = upgrade(parked)
    assert [(v["id"], v["verdict"]) for v in parked.json("backtest flow.yaml --json")] == [("r", "same")]
    assert 'backtest "r" for what came before' in parked(f"backtest flow.yaml {successor}", exit=1).stdout
    parked("cancel r")
    parked("fork r --id f --park", exit=3)
    assert "after an upgrade" in parked("backtest flow.yaml f", exit=1).stdout
    for id in ("r", successor, "f"):
        assert "never upgraded" in parked.refusal(f"test --from {id}")


def test_a_run_that_was_upgraded_in_the_middle_of_its_work_gets_no_verdict(shell):
    shell.flow("steps: [{id: bill, run: echo 900}]")
    shell("deploy flow.yaml")
    shell("start flow --id r")

    async def stop_before_the_attempt():
        async with Backend() as engine:
            engine.drain()
            await engine.resume("r")

    asyncio.run(stop_before_the_attempt())
    upgrade(shell)
    assert shell.json("backtest flow.yaml --json") == []
    assert "in the middle of its work" in shell("backtest flow.yaml r", exit=1).stdout


def test_what_was_undone_is_named_in_its_order_after_an_upgrade(shell):
    shell.flow("""
        steps:
          - {id: first, set: 1, undo: [{id: unfirst, set: 0}]}
          - {id: each, repeat: 3, steps: [{id: a, set: 900, undo: [{id: back, set: 0}]}]}
          - {id: last, set: 1, undo: [{id: unlast, set: 0}]}
          - {id: due, wait_for: due}
    """)
    shell("run flow.yaml --id r --park", exit=3)
    upgrade(shell)
    assert "\nUndone: last, each.2.a, each.1.a, each.0.a, first\n" in shell("cancel r").stderr


def test_a_verdict_is_printed_as_all_other_json_is(shell):
    printed = shell("upgrade a\x9bb", exit=2).stdout
    assert "\x9b" not in printed and json.loads(printed)["id"] == "a\x9bb"
