import json
import time
from pathlib import Path

import pytest

from playhead.cli import terminal
from playhead.engine.following import Follower

COUNTED = """
    inputs: {n: {type: integer, default: 1}}
    steps:
      - {id: once, run: echo ran >> log; echo first}
      - {id: pause, wait_for: go}
    output: ${{ [inputs.n, steps.once.output, steps.pause.output] }}
"""


def test_the_output_goes_to_standard_output_and_all_else_to_standard_error(shell):
    shell.write("noisy.py", "import playhead\n@playhead.action\ndef talk() -> int:\n print('hi')\n return 7")
    shell.flow("connectors: {noisy: ./noisy.py}\nsteps: [{id: a, action: noisy.talk}]")
    done = shell("run flow.yaml --id r")
    assert (done.stdout, done.stderr) == ("7\n", "Run r is under way.\nhi\nRun r completed.\n")


def test_the_starter_project_runs(shell):
    shell("init")
    greetings = shell.json("run hello.yaml -i 'names=[Ada, Kim]'")["greetings"]
    assert [text.partition(", from")[0] for text in greetings] == ["Hello, Ada", "Hello, Kim"]


def test_a_failed_run_says_where_and_what_to_do(shell):
    shell.flow("steps: [{id: a, fail: {code: closed, message: the shop is shut, details: {until: 9}}}]")
    done = shell("run flow.yaml --id r", exit=1)
    assert done.stdout == ""
    assert done.stderr.splitlines()[1:] == [
        "Run r failed.",
        "Failed at a: closed",
        "  the shop is shut",
        '  Details: {"until":9}',
        "See its steps: playhead show r",
        "Redo what is left: playhead fork r",
    ]
    assert "playhead fork r" in shell.refusal("resume r")


def test_a_fault_suggests_a_fork_with_a_mended_file(shell):
    flow = "steps: [{id: a, run: echo 0, parse: json}, {id: b, set: '${{ 1 / steps.a.output }}'}]"
    shell.flow(flow)
    command = shell("run flow.yaml --id r", exit=1).stderr.splitlines()[-1].partition(": ")[2]
    assert command == "playhead fork r --file FILE"
    shell.flow(flow.replace("/", "+"))
    assert shell.json(command.replace("FILE", "flow.yaml")) == 1


def test_a_failed_run_names_what_was_undone(shell):
    shell.flow("steps: [{id: push, set: 1, undo: [{id: back, set: 0}]}, {id: b, fail: down}]", "child")
    shell.flow("""
        steps:
          - {id: each, repeat: 12, steps: [{id: a, set: 1, undo: [{id: back, set: 0}]}]}
          - {id: stuck, set: 1, undo: [{id: jam, fail: jammed}]}
          - {id: sub, call: ./child.yaml}
    """)
    report = shell("run flow.yaml", exit=1).stderr
    iterations = ", ".join(f"each.{n}.a" for n in range(11, 2, -1))
    assert f"\nUndone: sub@1/push, {iterations} and 3 more\nAn undo failed at stuck.jam" in report


def test_a_cancelled_run_names_what_was_undone(shell):
    shell.flow("steps: [{id: a, set: 1, undo: [{id: back, set: 0}]}, {id: pause, wait_for: go}]")
    shell("run flow.yaml --id r --park", exit=3)
    assert shell("cancel r").stderr == "Run r was cancelled.\nUndone: a\n"


def test_a_run_goes_on_while_its_history_is_read_for_display(shell, monkeypatch):
    shell.flow("steps: [{id: a, run: 'until [ -e reading ]; do sleep 0.01; done'}, {id: b, run: touch on}]")
    catch_up, went_on = Follower.catch_up, []

    def slowly(follower):
        Path("reading").touch()
        went_on.append(any(Path("on").exists() or time.sleep(0.01) for _ in range(1000)))
        return catch_up(follower)

    monkeypatch.setattr(Follower, "catch_up", slowly)
    monkeypatch.setattr(terminal, "is_terminal", lambda stream: True)
    shell("run flow.yaml")
    assert went_on and all(went_on)


def test_a_parked_run_is_signalled_and_resumed(shell):
    shell.flow(COUNTED)
    assert "playhead resume r" in shell("run flow.yaml --id r -i n=5 --park", exit=3).stderr
    shell("signal --key k -- r go -1")
    assert "Dropped" in shell("signal r go 2 --key k").stderr
    assert shell.json("resume r") == shell.json("resume r") == [5, "first", -1]


def test_a_payload_from_standard_input(shell):
    shell.flow(COUNTED)
    shell("run flow.yaml --id r --park", exit=3)
    shell("signal r go -", input='\ufeff{"a": "é"}\r\n'.encode())
    assert shell.json("resume r")[2] == {"a": "é"}


def test_a_foreground_run_mentions_what_it_waits_for(shell):
    shell.flow("steps: [{id: pause, wait_for: go, timeout: 800ms, on_error: continue}]")
    assert 'pause waits for the event "go", and times out' in shell("run flow.yaml").stderr


def test_a_cancelled_run(shell):
    shell.flow(COUNTED)
    shell("run flow.yaml --id r --park", exit=3)
    assert shell("cancel r").stderr == "Run r was cancelled.\n"
    assert shell("resume r", exit=4).stdout == ""


def test_resume_all_reports_each_run_and_exits_as_the_most_urgent(shell):
    shell.flow(COUNTED)
    for id in "ab":
        shell(f"run flow.yaml --id {id} --park", exit=3)
    shell("signal a go")
    lines = map(json.loads, shell("resume --all --park", exit=3).stdout.splitlines())
    assert [(run["id"], run["status"]) for run in lines] == [("a", "completed"), ("b", "waiting")]


def test_injected_steps_do_not_execute(shell):
    shell.flow(COUNTED)
    assert shell.json("""run flow.yaml --inject 'once="a=b"' --inject pause=2""") == [1, "a=b", 2]
    assert not Path("log").exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_run_goes_on_from_a_snapshot(shell, encoding):
    shell.flow(COUNTED)
    shell("run flow.yaml --id r -i n=5 --park --snapshot-file s.json", exit=3)
    assert json.loads(Path("s.json").read_text()) == shell.json("snapshot r")
    Path("s.json").write_text(shell("snapshot r --status paused").stdout, encoding=encoding)
    assert shell.json("run flow.yaml --from-snapshot s.json --inject pause=2") == [5, "first", 2]
    assert Path("log").read_text() == "ran\n"


def test_an_unwritable_snapshot_file_is_a_warning(shell):
    shell.flow("steps: [{id: a, set: 1}]")
    assert "Warning: A snapshot of" in shell("run flow.yaml --snapshot-file gone/s.json").stderr


def test_do(shell):
    shell.write("note.txt", "hello")
    assert shell.json("do file.read -w path=note.txt") == "hello"


def test_deploy_shows_what_changed_and_start_queues_a_run(shell):
    shell.flow("inputs: {n: integer}\nsteps: [{id: a, set: '${{ inputs.n }}'}]")
    shell("deploy flow.yaml")
    assert shell("deploy flow.yaml").stdout.endswith("Nothing changed.\n")
    shell.flow("inputs: {n: integer}\nsteps: [{id: a, set: 0}, {id: b, set: '${{ inputs.n + 1 }}'}]")
    assert "  step b added\n" in shell("deploy flow.yaml").stdout
    id = shell("start flow -i n=2").stdout.strip()
    assert shell.json(f"show {id} --json")["status"] == "pending"
    assert shell.json(f"resume {id}") == 3


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("run gone.yaml", "No such file"),
        ("run flow.yaml -i n=many", "input n"),
        ("run flow.yaml --input-file .", "Is a directory"),
        ("run flow.yaml --id 'a b'", "not a run id"),
        ("run flow.yaml --inject once", "POSITION=JSON"),
        ("run flow.yaml --inject once=text", "double quotes"),
        ("run flow.yaml --inject once=NaN", "finite"),
        ("run flow.yaml --inject once=1 --inject once=2", "twice"),
        ("run flow.yaml --inject onse=1", '"once"'),
        ("run flow.yaml --from-snapshot gone.json", "gone.json: No such file"),
        ("run flow.yaml --from-snapshot flow.yaml", "is not JSON"),
        ("run flow.yaml --from-snapshot s.json -i n=1", "its own input"),
        ("run flow.yaml --drain soon", "not a duration"),
        ("run flow.yaml --store ''", "empty"),
        ("run flow.yaml --store flow.yaml", "flow.yaml"),
        ("run flow.yaml --id \udcff", "not UTF-8"),
        ("do file.raed", '"read"'),
        ("start flow", "playhead deploy"),
        ("resume", "--all"),
        ("resume r --all", "--all"),
        ("settle r once", "--retry"),
        ("settle r once --failed --retry", "--retry"),
        ("prune --older-than 30", "30d"),
        ("prune --older-than 1.5", "1.5d"),
        ("list --since soon", "not a time"),
        ("rnu flow.yaml", '"run"'),
        *(
            (f"{name} gone", "playhead list")
            for name in (
                "resume",
                "replay",
                "show",
                "history",
                "logs",
                "snapshot",
                "cancel",
                "fork",
                "export",
            )
        ),
    ],
)
def test_a_refusal_names_its_cause_and_starts_nothing(shell, line, words):
    shell.flow(COUNTED)
    assert words in shell.refusal(line)
    assert shell.json("list --json") == []


def test_the_store_is_named_before_or_after_the_command_or_by_the_environment(shell, monkeypatch):
    shell.flow("steps: [{id: a, set: 1}]")
    monkeypatch.setenv("PLAYHEAD_STORE", "other.db")
    shell("--store s.db run flow.yaml --id a")
    shell("run flow.yaml --id b --store s.db")
    shell("run flow.yaml --id c")
    assert shell("list --ids --store s.db").stdout == "b\na\n"
    assert shell("list --ids --store other.db").stdout == "c\n"


def test_a_branch_that_drops_out_of_a_race_is_named(shell):
    shell.flow("""
        steps:
          - id: decide
            first: true
            parallel:
              answered: [{id: answer, wait_for: answer, schema: {type: boolean}}]
              silent: [{id: days, repeat: 3, steps: [{id: remind, fail: no mail today}]}]
        """)
    for text in (shell("run flow.yaml --id r --park", exit=3).stderr, shell("show r").stdout):
        assert "without another branch, as decide.days.0.remind failed (error): no mail today" in text
        assert "playhead signal r answer PAYLOAD_AS_JSON --to " in text
    shell.write("flow.test.yaml", "workfile: flow.yaml\ntests: {one: {expect: {status: completed}}}")
    assert "it is at decide.answer, and decide.days.0.remind failed" in shell("test", exit=1).output


def test_a_failure_says_what_may_have_taken_effect(shell):
    shell.flow("steps: [{id: said, run: exit 1, on_error: continue}, {id: pay, run: echo x y, parse: json}]")
    assert "May have taken effect: pay. A fork holds there." in shell("run flow.yaml", exit=1).stderr


def test_an_undo_whose_steps_were_skipped_is_not_called_undone(shell):
    shell.flow(
        "steps: [{id: pay, run: 'true', undo: [{id: back, when: false, run: 'true'}]}, {id: b, fail: no}]"
    )
    assert "Undone" not in shell("run flow.yaml --id r", exit=1).stderr
    assert "not undone: its undo was skipped" in shell("show r").stdout
    assert "undone" not in shell.json("snapshot r")["nodeStates"]["pay"]


def test_a_run_that_is_left_in_its_queue_says_what_is_ahead(shell):
    shell.flow("concurrency: 1\nsteps: [{id: wait, wait_for: go}]")
    shell("run flow.yaml --id a --park", exit=3)
    assert "behind a." in shell("run flow.yaml --id b --park", exit=3).stderr


def test_a_file_is_not_a_deployments_name(shell):
    assert "give the `name` in it" in shell.refusal("start flow.yaml")


def test_a_deployments_name_is_not_a_file(shell):
    assert "playhead start" in shell.refusal("run flow")


def test_an_input_that_is_written_as_an_option(shell):
    assert "-i cents=VALUE" in shell("run flow.yaml --cents=5", exit=2).stderr
    assert "-i cents" not in shell("list --cents 5", exit=2).stderr


def test_resume_all_refuses_a_status_that_is_final(shell):
    assert "has ended" in shell.refusal("resume --all --status failed")
