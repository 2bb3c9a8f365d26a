"""What a fork must still know of handlers, given outputs, unknown outcomes and retried children."""

import pytest
from lineage.test_redoing import RELEASE, flow, holds, step

from playhead import InvalidInput

ASK = {"id": "ask", "wait_for": "go"}


def handled(*steps):
    """A group that fails after these steps, and whose handler stands in for it."""
    return {"id": "group", "steps": [*steps, step("main")], "on_error": [step("backup")]}


def test_a_commit_in_a_step_whose_handler_stood_in_still_keeps_what_came_before(lab):
    before = step("check", "put", undo=[step("back")])
    effects = lab.failed(
        flow(before, handled(step("ship", commit=True)), step("last")), main="error", last="error error"
    )
    assert effects == ["check", "ship", "main", "backup", "last"]
    assert (lab.fork("old").status, lab.effects()) == ("failed", ["last"])


def undone_by_a_fork_that_did_not_enter(lab, first, **trouble):
    """The source is cancelled by force, so it undoes nothing."""
    lab.trouble(**trouble)
    lab.run(lab.flow(flow(first, ASK, step("last"))), id="old", park=True)
    lab.cancel("old", force=True)
    lab.effects()
    lab.fork("old", id="new", park=True)
    assert (lab.cancel("new").status, lab.effects()) == ("cancelled", ["refund"])


def test_what_was_undone_around_a_handler_that_stood_in_is_not_reused(lab):
    outer = {"id": "outer", "steps": [handled(step("pay"))], "undo": [step("refund")]}
    undone_by_a_fork_that_did_not_enter(lab, outer, main="error")
    assert (lab.fork("old", park=True).status, lab.effects()) == ("waiting", ["pay", "main"])


def test_a_step_whose_handler_stood_in_is_not_undone_twice(lab):
    pay = step("pay", on_ambiguous="fail", on_error=[{"id": "note", "set": 1}], undo=[step("refund")])
    undone_by_a_fork_that_did_not_enter(lab, pay, pay="lost")
    assert lab.fork("old", id="next").status == "held"
    assert (lab.cancel("next").status, lab.effects()) == ("cancelled", [])


def test_a_handler_that_stood_in_still_does_after_a_fork_has_failed_in_it(lab):
    def version(*added):
        return flow(step("card", on_error=[step("invoice"), *added, step("mail")]), step("last"))

    lab.failed(version(), card="error", last="error")
    assert lab.fork("old", file=lab.flow(version({"id": "slip", "fail": "no"}))).status == "failed"
    assert (lab.fork("old", file=lab.flow(version())).status, lab.effects()) == ("completed", ["last"])


def test_a_step_renamed_within_one_whose_handler_stood_in_keeps_its_output(lab):
    text = flow(handled({"id": "ref", "set": 7}), step("last"), output="${{ steps.ref.output }}")
    lab.failed(text, main="error", last="error")
    run = lab.fork("old", file=lab.flow(text.replace("ref", "code")), rename={"ref": "code"})
    assert (run.output, lab.effects()) == (7, ["last"])


def test_what_followed_a_given_output_that_was_undone_is_out_of_date(lab):
    lab.trouble(last="error")
    lab.run(lab.flow(flow(RELEASE, step("check", "put"), step("last"))), id="old", inject={"release": 1})
    assert lab.effects() == ["check", "last", "back"]
    assert (lab.fork("old").status, lab.effects()) == ("completed", ["release", "check", "last"])


def test_a_given_output_with_no_counterpart_is_named_if_its_step_could_repeat_an_effect(lab):
    lab.trouble(last="error")
    given = {"charge": 1, "look": 2, "note": 3}
    steps = step("charge"), step("look", "put"), {"id": "note", "set": 0}, step("last")
    lab.run(lab.flow(flow(*steps)), id="old", inject=given)
    with pytest.raises(InvalidInput, match='no counterpart of "charge", which'):
        lab.fork("old", file=lab.flow(flow(step("pay"), step("last"))))


def test_keeping_old_results_does_not_settle_an_unknown_outcome(lab):
    lab.failed(flow(step("book"), step("pay", on_ambiguous="fail")), pay="lost")
    lab.fork("old", id="new", file=lab.edit('{"name": "book"}', '{"name": "book", "value": 2}'))
    lab.settle("new", "*", "keep")
    assert (lab.resume("new").status, holds(lab, "new"), lab.effects()) == ("held", ["book", "pay"], [])


def test_an_unknown_outcome_gets_a_new_key_once_a_step_before_it_is_done_again(lab):
    lab.trouble(check="lost")
    lab.run(lab.flow(flow(step("set", "put"), step("check", "put"))), id="old")
    assert lab.fork("old", file=lab.edit('{"name": "set"}', '{"name": "set", "value": 2}')).output == "check"
    _, unknown, _, again = lab.effects("key")
    assert again != unknown


def test_a_snapshot_holds_a_step_that_failed_with_a_possible_effect(lab):
    lab.trouble(pay="crashed")
    lab.run(lab.flow(flow(step("pay", on_error="continue"), ASK)), id="old", park=True)
    run = lab.run("flow.yaml", from_snapshot=lab.snapshot("old"), park=True)
    assert (run.status, lab.effects()) == ("held", ["pay"])


def test_another_config_holds_a_step_that_is_not_idempotent(lab):
    lab.trouble(last="error")
    lab.flow(flow(step("pay"), step("last")))
    lab.run(lab.edit("./world.py", "{use: ./world.py, config: {account: one}}"), id="old")
    lab.effects()
    lab.fork("old", id="new", file=lab.edit("account: one", "account: two"))
    assert (holds(lab, "new"), lab.effects()) == (["pay"], [])


def test_a_child_that_a_fork_retries_asks_before_it_repeats_an_effect(lab):
    lab.flow(flow(step("first"), step("second")), "child")
    lab.failed(flow({"id": "sub", "call": "./child.yaml"}), second="error error")
    edited = lab.flow(flow({"id": "sub", "call": "./child.yaml", "retry": {"attempts": 2, "delay": 0}}))
    assert (lab.fork("old", id="new", file=edited).status, lab.effects()) == ("held", ["second"])
    lab.settle("new", "sub@2/first", "retry")
    assert (lab.resume("new").status, lab.effects()) == ("completed", ["first", "second"])


def refunded_by_the_first_try(lab, child):
    """`old` has paid and is stopped by force. Its fork's child fails, which refunds, and is retried."""
    lab.flow(flow(child, ASK, step("ship")), "child")
    call = {"id": "sub", "call": "./child.yaml", "retry": {"attempts": 2, "delay": 0}}
    lab.run(lab.flow(flow(call)), id="old", park=True)
    lab.cancel("old", force=True)
    assert lab.effects() == ["pay"]
    lab.trouble(ship="error")
    lab.fork("old", id="new", park=True)
    lab.signal("new", "go")


@pytest.mark.parametrize(
    "child",
    [step("pay", undo=[step("refund")]), {"id": "g", "steps": [step("pay")], "undo": [step("refund")]}],
)
def test_a_retried_child_does_not_keep_a_result_that_its_first_try_undid(lab, child):
    refunded_by_the_first_try(lab, child)
    lab.settle("new", "sub/*" if "action" in child else "sub/g.*", "keep")
    assert (lab.resume("new", park=True).status, lab.effects()) == ("held", ["ship", "refund"])


def test_cancelling_a_retried_child_does_not_undo_what_its_first_try_undid(lab):
    refunded_by_the_first_try(lab, step("pay", undo=[step("refund")]))
    assert (lab.resume("new", park=True).status, lab.effects()) == ("held", ["ship", "refund"])
    assert (lab.cancel("new").status, lab.effects()) == ("cancelled", [])
    assert (lab.fork("new", park=True).status, lab.effects()) == ("waiting", ["pay"])


def test_a_fork_that_fails_cleans_up_though_its_source_completed_and_did(lab):
    lab.run(lab.flow(flow(step("pay"), finally_=[step("tidy")])), id="old")
    lab.effects()
    edited = lab.flow(flow(step("pay"), {"id": "stop", "fail": "no"}, finally_=[step("tidy")]))
    assert (lab.fork("old", file=edited).status, lab.effects()) == ("failed", ["tidy"])


def test_an_item_that_moved_to_the_index_of_one_that_was_removed_is_held_with_its_own_result(lab):
    def rows(*names):
        pay = step("pay") | {"with": {"name": "${{ item.name }}"}}
        items = [{"name": name, "of": len(names)} for name in names]
        return flow({"id": "rows", "for_each": items, "steps": [pay]})

    lab.failed(rows("a", "b", "c"), c="error")
    assert lab.fork("old", id="new", file=lab.flow(rows("b", "c"))).status == "held"
    lab.settle("new", "rows.0.pay", "keep")
    lab.resume("new")
    assert (lab.snapshot("new")["nodeStates"]["rows.0.pay"]["output"], lab.effects()) == ("b", [])


def test_a_step_whose_arguments_now_fault_is_held_and_not_reused(lab):
    lab.failed(flow(step("pay"), step("last")), last="error")
    lab.fork("old", id="new", file=lab.edit('{"name": "pay"}', '{"name": "${{ [][0] }}"}'))
    assert (holds(lab, "new"), lab.effects()) == (["pay"], [])


def test_a_step_that_was_undone_needs_no_counterpart(lab):
    lab.failed(flow(RELEASE, step("last")), last="error")
    assert (lab.fork("old", file=lab.flow(flow(step("last")))).status, lab.effects()) == (
        "completed",
        ["last"],
    )


def test_an_edit_loses_neither_an_event_that_was_taken_nor_a_deadline(lab):
    lab.run(lab.flow(flow(ASK, {"id": "nap", "sleep": "1d"})), id="old", park=True)
    lab.signal("old", "go")
    lab.resume("old", park=True)
    lab.cancel("old")
    lab.fork("old", id="new", file=lab.edit("steps:", "output: 1\nsteps:"), park=True)
    old, new = (
        [event["due"] for event in lab.events(id) if event["type"] == "timer_set"] for id in ("old", "new")
    )
    assert (lab.injected("new"), new) == (["ask"], old)


def test_a_pause_that_was_over_is_not_waited_again_though_its_loop_failed(lab):
    pay = step("pay", when="loop.index == 1")
    lab.failed(flow({"id": "poll", "repeat": 2, "every": "20ms", "steps": [pay]}), pay="error")
    lab.fork("old", id="new")
    assert [event.get("injected") for event in lab.events("new") if event["type"] == "timer_fired"] == [True]


def test_a_sleep_that_lost_a_race_starts_afresh_if_the_race_is_run_again(lab):
    branches = {"a": [step("quick", "put", undo=[step("back")])], "b": [{"id": "nap", "sleep": "1h"}]}
    lab.failed(flow({"id": "race", "first": True, "parallel": branches}, step("last")), last="error")
    clock = lab.engine._clock
    lab.engine._clock = lab.engine._execution.runner.host.clock = lambda: clock() + 7_200_000
    lab.effects()
    assert (lab.fork("old").status, lab.effects()) == ("completed", ["quick", "last"])


def test_a_handler_stands_through_a_fork_that_did_not_get_to_it(lab):
    text = flow(step("pay", on_error=[step("backup", "put")]), step("last"))
    lab.failed(text, pay="error", last="error")
    assert lab.fork("old", file=lab.edit("steps: [", "steps: [{id: oops, fail: a typo}, ")).status == "failed"
    assert (lab.fork("old", file=lab.flow(text)).status, lab.effects()) == ("completed", ["last"])


def test_a_decision_by_the_run_stands_through_a_fork_that_did_not_get_to_it(lab):
    text = flow(step("pay", when="run.id != 'old'"), step("last"))
    lab.failed(text, last="error")
    assert lab.fork("old", file=lab.edit("steps: [", "steps: [{id: oops, fail: a typo}, ")).status == "failed"
    assert (lab.fork("old", file=lab.flow(text)).status, lab.effects()) == ("completed", ["last"])


def test_a_step_that_is_redone_on_request_outdates_what_an_earlier_run_did_after_it(lab):
    text = flow(step("set", "put"), step("check", "put"), step("last"))
    lab.failed(text, last="error")
    broken = lab.edit('{"id": "check"', '{id: oops, fail: a typo}, {"id": "check"')
    assert (lab.fork("old", file=broken).status, lab.effects()) == ("failed", [])
    lab.fork("old", file=lab.flow(text), from_="set")
    assert lab.effects() == ["set", "check", "last"]


def test_a_stop_within_a_step_whose_handler_stood_in_still_stops_the_fork(lab):
    group = {"id": "group", "parallel": {"a": [step("first", stop_after=True)], "b": [step("main")]}}
    text = flow(group | {"on_error": [step("backup")]}, step("never"), finally_=[step("tidy")])
    assert lab.failed(text, main="error", tidy="error") == ["first", "main", "backup", "tidy"]
    assert (lab.fork("old").status, lab.effects()) == ("completed", ["tidy"])


def test_a_loop_counts_a_step_whose_condition_faults(lab):
    alerts = [step("alert"), step("gate", when="loop.index == 1")]
    check = step("check", when="1 // (loop.index * 0) > 0", on_error=alerts)
    lab.failed(flow({"id": "poll", "repeat": 3, "until": "loop.index == 2", "steps": [check]}), gate="error")
    assert (lab.fork("old").status, lab.effects()) == ("completed", ["gate", "alert"])
