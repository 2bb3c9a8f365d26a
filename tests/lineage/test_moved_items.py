"""What was addressed to an item of a loop stays with that item, whichever index it has in a fork."""

import pytest
import yaml
from lineage.test_people import ASK, LINK, served, tokens
from lineage.test_redoing import flow, holds, step
from lineage.test_upgrading import sending
from support.lab import lab

__all__ = ["lab", "served"]

GATE = {"id": "gate", "wait_for": "open"}
CALL = {"id": "c", "call": "./child.yaml"}


def each(items, *steps, id="each"):
    return {"id": id, "for_each": list(items), "concurrency": 9, "steps": list(steps)}


def forked(lab, *steps, id="f", **how):
    return lab.fork("r", id=id, file=lab.flow(flow(*steps)), **({"park": True} | how))


def answered(lab, run="f"):
    ends = (event for event in lab.events(run) if event["type"] in ("wait_ended", "child_ended"))
    return {e["step"]: e.get("payload") or e.get("output") for e in ends if e["step"] != "gate"}


@pytest.mark.parametrize("in_child", [False, True])
@pytest.mark.parametrize("used", ["in the source", "while the fork is queued", "in the fork"])
def test_a_link_answers_for_the_item_that_it_was_sent_for(lab, used, in_child):
    steps = sending("mail", LINK), ASK
    if in_child:
        lab.flow(flow(*steps), "child")
        steps = (CALL,)
    lab.run(lab.flow(flow(each("ab", *steps))), id="r", park=True)
    of_a, of_b = tokens(lab)
    if used == "in the source":
        lab.engine.use_link(of_a, {"ok": True})
    lab.cancel("r")
    forked(lab, each("xa", *steps), queue=used != "in the fork")
    if used != "in the source":
        lab.engine.use_link(of_a, {"ok": True})
    lab.engine.use_link(of_b, {"ok": False})
    lab.resume("f", park=True)
    assert answered(lab) == {f"each.1.{steps[-1]['id']}": {"ok": True}}
    lab.replay("f", verify=True)


def test_a_signal_follows_its_child_through_nested_loops_and_a_fork_that_never_came_to_them(lab):
    def loops(outer, inner):
        return each(outer, each(inner, CALL, id="inner"))

    lab.flow(flow(GATE, {"id": "ask", "wait_for": "go"}), "child")
    lab.run(lab.flow(flow(loops("ab", "pq"))), id="r", park=True)
    lab.signal("r/each.0.inner.1.c@1", "go", "for aq")
    lab.cancel("r")
    assert forked(lab, {"id": "typo", "fail": "no"}, loops("b", "p"), id="e").status == "failed"
    forked(lab, loops("ba", "pq"), id="g")
    lab.cancel("g")
    forked(lab, loops("xba", "qp"))
    for _ in range(6):
        lab.signal("f", "open")
    lab.resume("f", park=True)
    assert answered(lab) == {"each.2.inner.0.c": "for aq"}


def test_a_child_that_has_moved_takes_no_kept_event_again_and_misses_none(lab):
    waits = ({"id": id, "wait_for": "paid", "match": {"of": "${{ inputs.of }}"}} for id in "uv")
    lab.flow(flow(*waits, inputs={"of": "string"}), "child")
    call = CALL | {"with": {"of": "${{ item }}"}}
    lab.run(lab.flow(flow(each("ab", call))), id="r", park=True)
    lab.publish("paid", {"of": "a", "n": 1})
    lab.resume("r", park=True)
    lab.cancel("r")
    lab.publish("paid", {"of": "a", "n": 2})
    forked(lab, each("bxa", call))
    assert answered(lab) == {"each.2.c": {"of": "a", "n": 2}}


def paying(items, *first):
    pay = {**step("pay"), "with": {"name": "pay ${{ item }}"}}
    group = {"id": "group", "steps": [pay]}
    loop = {
        "id": "each",
        "for_each": list(items),
        "steps": [*first, group, {"id": "paid", "set": "${{ steps.pay.output }}"}],
    }
    return flow(loop, step("last"), output="${{ steps.each.output }}")


@pytest.mark.parametrize("given", [["each.0.group.pay"], ["each.0.group", "each.0.group.pay"]])
def test_a_given_output_stays_with_its_item(lab, given):
    lab.trouble(last="error error")
    lab.run(lab.flow(paying("ab")), id="r", inject=dict.fromkeys(given, "by hand"))
    assert lab.effects() == ["pay b", "last"]
    plans = []
    lab.fork("r", id="e", file=lab.flow(paying("bax")), on_plan=plans.append)
    assert (lab.effects(), plans[0].outputs) == (["pay x", "last"], [given[0].replace("0", "1")])
    run = lab.fork("r", id="f", file=lab.flow(paying("xbay")))
    assert (lab.effects(), run.output[2], run.output.count("by hand")) == (["pay y", "last"], "by hand", 1)
    lab.replay("f", verify=True)


@pytest.mark.parametrize("given", ["each.0.group.pay", "each.0.group"])
def test_an_item_in_the_place_of_one_with_a_given_output_is_held(lab, given):
    lab.trouble(last="error")
    lab.run(lab.flow(paying("ab")), id="r", inject={given: "by hand"})
    lab.effects()
    assert lab.fork("r", id="f", file=lab.flow(paying("Ab"))).status == "held"
    assert (lab.effects(), holds(lab, "f")) == ([], ["each.0.group.pay"])


def test_an_output_for_an_index_that_the_loop_lacked_goes_to_no_item(lab):
    typo = {"id": "typo", "fail": "no"}
    lab.run(lab.flow(paying("ab", typo)), id="r", inject={"each.2.group.pay": "by hand"})
    lab.fork("r", id="e", file=lab.flow(paying("ac", typo)))
    run = lab.fork("r", id="f", file=lab.flow(paying("ab")))
    assert (lab.effects(), run.output.count("by hand")) == (["pay a", "pay b", "last"], 0)


def test_a_fork_with_an_output_for_an_item_is_backtested_and_makes_a_test(lab):
    lab.trouble(last="error")
    lab.run(lab.flow(paying("ab")), id="r", inject={"each.0.group.pay": "by hand"})
    lab.fork("r", id="f", file=(file := lab.flow(paying("ba"))))
    assert [verdict.verdict for verdict in lab.backtest(file, ["f"])] == ["same"]
    [case] = yaml.safe_load(lab.test_from("f"))["tests"].values()
    assert (case["inject"], case["expect"]["status"]) == ({"each.1.group.pay": "by hand"}, "completed")


def test_a_hold_in_the_place_of_a_given_child_names_the_run_before(lab):
    lab.flow(flow(step("pay")), "child")
    lab.trouble(last="error")
    lab.run(lab.flow(flow(each("a", CALL), step("last"))), id="r", inject={"each.0.c": "by hand"})
    forked(lab, each("A", CALL), step("last"))
    [held] = (event for event in lab.events("f/each.0.c@1") if event["type"] == "held")
    assert held["code"] == "given" and 'of run "r"' in held["message"]
