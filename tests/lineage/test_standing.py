"""A fork reopens nothing that its lineage has settled: an undo, a commit, an alternative, an answer."""

import pytest
from lineage.test_redoing import flow, step

from playhead import InvalidInput

GATE = step("gate")
ASK = {"id": "ask", "wait_for": "go"}
TYPO = {"id": "typo", "fail": "no"}


def call(id="kid", **keys):
    return {"id": id, "call": "./child.yaml", **keys}


def replays(lab, id):
    lab.replay(id, verify=True)
    assert [verdict.verdict for verdict in lab.backtest("flow.yaml", [id])] == ["same"]


@pytest.mark.parametrize("in_child", [False, True])
@pytest.mark.parametrize("trouble", [{"gate": "error", "tell": "error"}, {"pay": "lost"}])
def test_cancelling_a_held_fork_does_not_undo_again(lab, trouble, in_child):
    undo = [step("refund"), step("tell")]
    lab.flow(flow(step("pay")), "child")
    lab.trouble(**trouble)
    first = call(undo=undo) if in_child else step("pay", undo=undo)
    if lab.run(lab.flow(flow(first, GATE)), id="old").status == "held":
        lab.cancel("old")
    assert "refund" in lab.effects()
    for id in "fg":
        assert lab.fork("old", id=id).status == "held"
        lab.cancel(id)
        assert lab.effects() == []
        replays(lab, id)


def test_what_a_held_fork_was_told_to_do_again_is_undone(lab):
    lab.failed(flow(step("pay", undo=[step("refund"), step("tell")]), GATE), gate="error", tell="error")
    lab.fork("old", id="f")
    lab.trouble(pay="lost")
    lab.settle("f", "pay", "retry")
    lab.resume("f")
    lab.cancel("f")
    assert lab.effects() == ["pay", "refund", "tell"]


def test_cancelling_a_hold_for_another_items_effect_does_not_undo_this_one(lab):
    def paying(item):
        pay = step("pay", undo=[step("refund")]) | {"with": {"name": "pay", "value": "${{ item }}"}}
        return flow({"id": "each", "for_each": [item], "steps": [pay]})

    lab.run(lab.flow(paying("a")), id="old")
    lab.effects()
    assert lab.fork("old", id="f", file=lab.flow(paying("b"))).status == "held"
    lab.cancel("f")
    assert lab.effects() == []


@pytest.mark.parametrize(
    "seat",
    [
        step("seat", undo=[step("release")]),
        call(undo=[step("release")]),
        {"id": "group", "steps": [step("seat")], "undo": [step("release")]},
        {"id": "each", "for_each": [1, 2], "concurrency": 2, "steps": [step("seat", undo=[step("release")])]},
    ],
)
def test_a_fork_that_fails_before_its_lineages_commit_undoes_nothing_before_that(lab, seat):
    lab.flow(flow(step("seat")), "child")
    rest = step("pay", commit=True), step("pack", undo=[step("unpack")]), GATE
    lab.failed(flow(seat, *rest), gate="error")
    for id in "fg":
        assert lab.fork("old", id=id, file=lab.flow(flow(seat, TYPO, *rest))).status == "failed"
        assert lab.effects() == []
        replays(lab, id)
    lab.fork("old", file=lab.flow(flow(seat, *rest, TYPO)))
    assert lab.effects() == ["pack", "gate", "unpack"]


def test_a_commit_in_one_branch_spares_no_other_in_a_fork(lab):
    def both(*more):
        one = [step("seat", undo=[step("release")]), *more, step("pay", commit=True)]
        return flow({"id": "both", "parallel": {"other": [step("car", undo=[step("back")])], "one": one}})

    lab.run(lab.flow(both()), id="old")
    lab.effects()
    lab.fork("old", file=lab.flow(both(TYPO)))
    assert lab.effects() == ["back"]


def test_a_step_that_is_asked_for_again_is_not_covered_by_the_old_commit(lab):
    seat, pay = step("seat", undo=[step("release")]), step("pay", commit=True)
    lab.run(lab.flow(flow(seat, pay)), id="old")
    lab.effects()
    lab.fork("old", from_="seat", file=lab.flow(flow(seat, TYPO, pay)))
    assert lab.effects() == ["seat", "release"]


def providers(loop=None, **keys):
    pay = {"id": "pay", "action": "w.send", "with": {"name": "${{ item }}"}, **keys}
    return {"id": "each", "for_each": ["card", "invoice"], "steps": [pay], **(loop or {})}


def race(*card, **keys):
    branches = {"a": card or [step("card")], "b": [step("invoice", **keys)]}
    return {"id": "race", "first": True, "concurrency": 1, "parallel": branches}


@pytest.mark.parametrize(
    "choice",
    [
        [providers(on_error="continue", stop_after="steps.pay.status == 'completed'")],
        [providers({"tolerate": 1}, stop_after="true")],
        [providers(on_error="continue", when="loop.index == 0 or loop.previous is none")],
        [{"id": "g", "steps": [step("card", stop_after="true")], "on_error": "continue"}, step("invoice")],
        [race()],
        [race(step("card", retry={"attempts": 2, "delay": 0, "on": ["error"]}))],
        [race(call())],
    ],
)
def test_an_alternative_that_failed_is_not_tried_again_once_another_has_taken_effect(lab, choice):
    lab.flow(flow(step("card")), "child")
    lab.failed(flow(*choice, GATE), card="error error", gate="error")
    lab.trouble(gate="error")
    assert (lab.fork("old").status, lab.effects()) == ("failed", ["gate"])
    assert (lab.fork("old", id="g").status, lab.effects()) == ("completed", ["gate"])
    replays(lab, "g")


def test_a_step_that_did_better_in_a_retried_child_is_not_what_lost_its_race(lab):
    lab.flow(flow(step("card"), {"id": "nap", "sleep": "1h"}), "child")
    tries = {"id": "tries", "timeout": 0.5, "steps": [call(retry={"attempts": 2, "delay": 0})]}
    lab.failed(flow(race(tries), GATE), card="error", gate="error")
    assert (lab.fork("old").status, lab.effects()) == ("completed", ["gate"])


def test_a_possible_effect_whose_undo_has_failed_stays_in_doubt_as_a_certain_one_does(lab):
    group = {
        "id": "g",
        "steps": [step("card")],
        "on_error": [step("invoice", "put")],
        "undo": [step("void", "put")],
    }
    lab.failed(flow(group, GATE), card="crashed", void="error", gate="error")
    lab.trouble(gate="error")
    assert (lab.fork("old").status, lab.effects()[-2:]) == ("failed", ["gate", "void"])
    assert (lab.fork("old").status, lab.effects()) == ("held", [])


def test_a_race_is_open_again_once_its_winner_is_undone(lab):
    lab.failed(flow(race(undo=[step("void")]), GATE), card="error", gate="error")
    assert (lab.fork("old").status, lab.effects()) == ("completed", ["card", "gate"])


@pytest.mark.parametrize(("winner", "tried"), [("put", ["card"]), ("send", [])])
def test_a_race_after_a_step_that_is_done_again_is_open_unless_its_winner_stands(lab, winner, tried):
    lab.failed(
        flow(step("seat", undo=[step("release")]), race(action=winner), GATE), card="error", gate="error"
    )
    lab.fork("old")
    assert [name for name in lab.effects() if name == "card"] == tried


@pytest.mark.parametrize(
    "send",
    [
        lambda lab: lab.signal("old", "go", 1, to="ask"),
        lambda lab: lab.publish("go", 1),
        lambda lab: lab.publish("go", {"n": 1}),
    ],
)
def test_an_event_that_was_on_its_way_to_a_wait_gets_there_in_the_fork(lab, send):
    lab.run(lab.flow(flow(ASK)), id="old", park=True)
    send(lab)
    lab.cancel("old")
    edited = flow(
        {"id": "race", "first": True, "parallel": {"a": [ASK | {"id": "new"}], "b": [ASK | {"id": "hear"}]}}
    )
    fork = lab.fork("old", file=lab.flow(edited), rename={"ask": "hear"}, park=True)
    assert list(fork.output) == ["b"]


def test_an_event_on_its_way_must_still_fit_the_wait(lab):
    lab.run(lab.flow(flow(ASK | {"match": {"n": 1}})), id="old", park=True)
    lab.signal("old", "go", {"n": 1}, to="ask")
    lab.cancel("old")
    assert lab.fork("old", file=lab.flow(flow(ASK | {"match": {"n": 2}})), park=True).status == "waiting"


def test_a_refusal_names_the_call_that_has_another_id(lab):
    lab.flow(flow(step("pay")), "child")
    lab.failed(flow(call(), GATE), gate="error")
    with pytest.raises(InvalidInput, match="--rename kid=NEW"):
        lab.fork("old", file=lab.flow(flow(call("other"), GATE)))
