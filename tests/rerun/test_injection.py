import pytest

from playhead import InvalidInput

FLOW = """
inputs: {n: {type: integer, default: 1}}
steps:
  - id: rows
    for_each: [x, y]
    steps:
      - {id: a, action: w.send, with: {name: "${{ item }}"}}
  - {id: maybe, when: inputs.n > 1, action: w.send, with: {name: maybe}}
  - {id: ask, wait_for: go}
output: ["${{ steps.rows.output }}", "${{ steps.ask.output }}"]
"""


@pytest.fixture
def snapshot(lab):
    lab.run(lab.flow(FLOW), id="old", park=True)
    lab.effects()
    return lab.snapshot("old")


def test_an_injected_step_does_not_execute(lab):
    run = lab.run(lab.flow(FLOW), inject={"rows.1.a": "given", "ask": "yes"})
    assert (run.output, lab.effects()) == ([["x", "given"], "yes"], ["x"])
    assert lab.injected(run.id) == ["rows.1.a", "ask"]


@pytest.mark.parametrize(
    ("position", "advice"), [("aks", 'Did you mean "ask"'), ("rows.a", "an index after")]
)
def test_a_position_that_cannot_exist_is_refused(lab, position, advice):
    with pytest.raises(InvalidInput, match=advice):
        lab.run(lab.flow(FLOW), inject={position: 1})
    assert lab.list() == []


def test_a_snapshot_gives_what_completed_and_the_rest_is_decided_afresh(lab, snapshot):
    run = lab.run("flow.yaml", {"n": 2}, from_snapshot=snapshot, inject={"ask": "yes"})
    assert (run.output, lab.effects()) == ([["x", "y"], "yes"], ["maybe"])


def sends(name, more=""):
    return f"{{id: {name}, action: w.send, with: {{name: {name}}}{more}}}"


@pytest.mark.parametrize(
    "inner", [sends("book", f", undo: [{sends('back')}]"), sends("pay", ", commit: true")]
)
@pytest.mark.parametrize(
    "holder",
    [
        "steps: [%s]",
        "parallel: {a: [%s]}",
        "for_each: [1, 2], steps: [%s]",
        "for_each: [1, 2], concurrency: 2, steps: [%s]",
        "repeat: 2, steps: [%s]",
        "repeat: 2, steps: [{id: f, fail: x, on_error: [%s]}]",
        "for_each: [1], steps: [%s, {id: not, when: run.id == 'new', action: w.send, with: {name: not}}]",
        "repeat: 2, every: \"${{ 0 if run.id == 'old' else '1d' }}\", steps: [%s]",
        "choose: [{when: run.id == 'old', steps: [{id: l, repeat: 1, steps: [%s]}]}]",
        "states: {s: {steps: [%s]}}",
    ],
)
def test_a_run_from_a_snapshot_undoes_what_the_old_one_would(lab, holder, inner):
    seat = sends("seat", f", undo: [{sends('release')}]")
    lab.run(
        lab.flow(f"steps: [{seat}, {{id: c, {holder % inner}}}, {{id: w, wait_for: go}}]"),
        id="old",
        park=True,
    )
    lab.effects()
    lab.run("flow.yaml", id="new", from_snapshot=lab.snapshot("old"), park=True)
    lab.cancel("new")
    ours = lab.effects()
    lab.cancel("old")
    assert ours == lab.effects()
    lab.replay("new", verify=True)
    lab.fork("new", park=True)
    ours = lab.effects()
    lab.fork("old", park=True)
    assert ours == lab.effects()


BOOK = "{id: book, action: w.send, with: {name: book}, undo: [{id: back, action: w.send, with: {name: %s}}]}"


def from_parked(lab, holder):
    lab.run(lab.flow(f"steps: [{{id: c, {holder}}}, {{id: w, wait_for: go}}]"), id="old", park=True)
    lab.effects()
    return lab.run("flow.yaml", id="new", from_snapshot=lab.snapshot("old"), park=True)


def test_what_is_undone_is_the_item_that_the_old_run_had(lab):
    from_parked(lab, 'for_each: "[run.id]", steps: [%s]' % (BOOK % '"${{ item }}"'))
    lab.cancel("new")
    assert lab.effects() == ["old"]


def test_a_race_in_a_loop_keeps_its_winner(lab):
    late = "[{id: nap, when: run.id == 'old', sleep: 1h}]"
    race = f"{{id: race, first: true, parallel: {{late: {late}, work: [{BOOK % 'back'}]}}}}"
    from_parked(lab, f"repeat: 1, steps: [{race}]")
    assert (lab.snapshot("new")["nodeStates"]["c"]["output"], lab.effects()) == ({"work": "book"}, [])
    lab.cancel("new")
    assert lab.effects() == ["back"]


def test_a_snapshot_that_would_lose_an_undo_is_refused(lab):
    work = f"[{{id: l, repeat: 2, steps: [{BOOK % 'back'}]}}]"
    with pytest.raises(InvalidInput, match=r'to undo "c\.l\.0\.book"'):
        from_parked(lab, f"first: true, parallel: {{late: [{{id: nap, sleep: 1h}}], work: {work}}}")


def test_a_fork_decides_a_retraced_loop_again_once_that_is_undone(lab):
    from_parked(lab, f"for_each: [1], steps: [{BOOK % 'back'}]")
    lab.cancel("new")
    lab.effects()
    lab.fork("new", file=lab.edit("[1]", "[1, 2]"), park=True)
    assert lab.effects() == ["book", "book"]


def test_a_retraced_loop_that_stands_keeps_its_output_in_a_fork_with_more_items(lab):
    from_parked(lab, f"for_each: [1], steps: [{sends('pay', ', commit: true')}]")
    lab.cancel("new")
    fork = lab.fork("new", file=lab.edit("[1]", "[1, 2]"), park=True)
    assert lab.snapshot(fork.id)["nodeStates"]["c"]["output"] == ["pay"]


def test_a_snapshot_gives_what_stands_beside_a_step_that_was_undone(lab):
    inner = f"{sends('tell')}, {sends('book', ', undo: [' + sends('back') + ']')}"
    lab.failed(f"steps: [{{id: g, steps: [{inner}]}}, {sends('pay')}]", pay="error")
    lab.run("flow.yaml", from_snapshot=lab.snapshot("old", "paused"))
    assert lab.effects() == ["book", "pay"]


def test_a_handler_stands_in_though_it_had_nothing_to_do(lab):
    handler = sends("mend", ", when: false")
    group = f"{{id: g, steps: [{sends('pay')}], on_error: [{handler}]}}"
    lab.failed(f"steps: [{group}, {sends('last')}]", pay="error", last="error")
    lab.run("flow.yaml", from_snapshot=lab.snapshot("old", "paused"))
    assert lab.effects() == ["last"]


def test_a_run_from_a_snapshot_reads_what_the_old_one_would(lab):
    text = """
    triggers: {t: {event: order}}
    steps:
      - {id: race, first: true, parallel: {a: [{id: slow, sleep: 1d}], b: [{id: ask, wait_for: answer}]}}
      - {id: last, wait_for: go}
    output: ${{ [run.trigger.payload, steps.ask.actor, steps.ask.output] }}
    """
    lab.deploy(lab.flow(text))
    [id] = lab.publish("order", 7).runs
    lab.signal(id, "answer", "yes")
    lab.resume(id, park=True)
    new = lab.run("flow.yaml", from_snapshot=lab.snapshot(id), inject={"last": None})
    lab.signal(id, "go")
    assert new.output == lab.resume(id).output and None not in new.output
    lab.replay(new.id, verify=True)


def test_what_a_snapshot_says_was_undone_executes(lab):
    text = """
    steps:
      - {id: a, action: w.send, with: {name: a}, undo: [{id: back, action: w.send, with: {name: back}}]}
      - {id: b, action: w.send, with: {name: b}}
      - {id: c, action: w.send, with: {name: c}}
    """
    lab.trouble(c="error")
    lab.run(lab.flow(text), id="old")
    lab.effects()
    assert lab.run("flow.yaml", from_snapshot=lab.snapshot("old", "paused")).status == "completed"
    assert lab.effects() == ["a", "c"]


def test_the_steps_within_what_was_undone_execute(lab):
    text = """
    steps:
      - id: group
        steps: [{id: a, action: w.send, with: {name: a}}]
        undo: [{id: back, action: w.send, with: {name: back}}]
      - {id: c, action: w.send, with: {name: c}}
    """
    lab.trouble(c="error")
    lab.run(lab.flow(text), id="old")
    assert lab.effects() == ["a", "c", "back"]
    lab.run("flow.yaml", from_snapshot=lab.snapshot("old", "paused"))
    assert lab.effects() == ["a", "c"]


def from_a_pause(lab, text):
    lab.run(lab.flow(text), id="old", park=True)
    lab.effects()
    lab.run("flow.yaml", id="new", park=True, from_snapshot=lab.snapshot("old"))
    lab.signal("new", "go")
    return lab.resume("new")


def test_a_stop_inside_a_completed_step_still_stops(lab):
    text = """
    steps:
      - id: both
        parallel:
          slow: [{id: pause, wait_for: go}]
          quick: [{id: group, steps: [{id: a, action: w.send, with: {name: a}, stop_after: true}]}]
      - {id: later, action: w.send, with: {name: later}}
    """
    assert (from_a_pause(lab, text).status, lab.effects()) == ("completed", [])


def test_a_failure_inside_a_completed_step_is_decided_afresh(lab):
    text = """
    steps:
      - id: each
        for_each: [1, 2]
        tolerate: all
        steps: [{id: bad, when: item == 1, fail: No}, {id: a, action: w.send, with: {name: a}}]
      - {id: group, steps: [{id: worse, fail: No, on_error: continue}]}
      - {id: pause, wait_for: go}
    output: ${{ [steps.each.failures | length, steps.worse.status] }}
    """
    assert (from_a_pause(lab, text).output, lab.effects()) == ([1, "failed"], [])


def test_a_step_whose_undo_failed_is_not_executed_again(lab):
    text = """
    steps:
      - id: group
        on_error: continue
        steps: [{id: a, action: w.send, with: {name: a}, undo: [{id: back, fail: No}]}, {id: bad, fail: No}]
      - {id: pause, wait_for: go}
    """
    assert (from_a_pause(lab, text).status, lab.effects()) == ("completed", [])


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"status": "completed"}, "which is final"),
        ({"workflowVersion": "0" * 16}, "is of version"),
        ({"nodeStates": {"gone": {"status": "completed", "output": 1}}}, "which the file lacks"),
        ({"nodeStates": []}, "not a snapshot"),
    ],
)
def test_a_snapshot_that_does_not_fit_is_refused(lab, snapshot, change, reason):
    with pytest.raises(InvalidInput, match=reason):
        lab.run("flow.yaml", from_snapshot=snapshot | change)
    assert len(lab.list()) == 1
