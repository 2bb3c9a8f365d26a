"""An upgrade changes what has not begun, and nothing else."""

import asyncio
import io
import json
from pathlib import Path

import pytest
from lineage.test_redoing import flow, holds, step

import playhead
from playhead.engine.backend import Backend
from playhead.machine.frames import fields_by_kind

ASK = {"id": "ask", "wait_for": "go"}


def parked(lab, text, **trouble):
    lab.trouble(**trouble)
    assert lab.run(lab.flow(text), id="r", park=True).status in ("waiting", "held")
    return lab.effects()


def upgraded(lab, text, **how):
    result = lab.upgrade("r", file=lab.flow(text), **how)
    assert result.verdict == "upgraded", result.reason
    return result.successor


def go(lab):
    lab.signal("r", "go")
    run = lab.resume("r", park=True)
    for member in lab.engine._store.lineages.members(lab.engine._store.runs.get("r")):
        lab.replay(member.id, verify=True)
    return run


def months(*steps, **keys):
    return flow({"id": "months", "repeat": 3, "steps": [*steps]}, **keys)


def sending(name, value, **keys):
    return step(name, **keys) | {"with": {"name": name, "value": value}}


def test_a_step_added_behind_the_run_is_skipped_once(lab):
    parked(lab, months(step("pay"), ASK))
    upgraded(lab, months(step("note"), step("pay"), ASK, step("mail")))
    go(lab)
    assert lab.effects() == ["mail", "note", "pay"]


def test_results_stand_under_new_ids_and_so_does_the_run_s_own_id(lab):
    parked(lab, flow(sending("pay", "old"), ASK))
    seen = sending("seen", "${{ [steps.charge.output, run.id] }}")
    upgraded(lab, flow(sending("charge", "new"), ASK, seen), rename={"pay": "charge"})
    assert go(lab).output == ["old", "r"]


def test_an_id_that_went_to_another_step_does_not_bring_its_key(lab):
    lab.run(lab.flow(flow(step("pay"), ASK)), id="r", park=True)
    upgraded(lab, flow(step("deposit"), ASK, step("pay")), rename={"pay": "deposit"})
    go(lab)
    assert len(set(lab.effects("key"))) == 2


def test_a_hold_moves_with_its_key_and_a_settlement_on_its_way(lab):
    lab.trouble(pay="lost")
    lab.run(lab.flow(flow(step("pay"))), id="r")
    lab.settle("r", "pay", "retry")
    successor = upgraded(lab, flow(sending("charge", "other"), step("mail")), rename={"pay": "charge"})
    assert (lab.get(successor).status, holds(lab, successor)) == ("held", ["charge"])
    assert lab.resume("r").status == "completed"
    first, second, _ = map(json.loads, (lab.folder / "effects").read_text().splitlines())
    assert first == second


def test_an_undo_that_is_added_runs_for_what_every_predecessor_did(lab):
    def text(undo=False, label="a"):
        back = {"undo": [sending("back", "${{ steps.pay.output }}")]} if undo else {}
        return months(sending("pay", "${{ loop.index }}", **back), ASK, label=label)

    parked(lab, text())
    go(lab)
    upgraded(lab, text(label="b"))
    go(lab)
    upgraded(lab, text(undo=True))
    lab.effects()
    assert (lab.cancel("r").status, lab.effects("value")) == ("cancelled", [2, 1, 0])


UNDONE = step("book", undo=[step("back")])


@pytest.mark.parametrize(
    "first", [UNDONE, {"id": "g", "steps": [UNDONE]}, {"id": "each", "for_each": [1], "steps": [UNDONE]}]
)
def test_steps_keep_their_endings_through_an_upgrade_during_an_undo(lab, first):
    def endings(id):
        nodes = lab.snapshot(id)["nodeStates"].items()
        return [(position, node["status"], node.get("output"), node.get("error")) for position, node in nodes]

    lab.trouble(book="crashed", back="lost")
    lab.run(lab.flow(flow(first)), id="r")
    before = endings("r")
    assert endings(upgraded(lab, flow(first, step("new")))) == before


def test_a_successor_s_snapshot_does_not_give_what_was_undone_before_it_began(lab):
    parked(lab, flow(UNDONE, step("pay"), finally_=[ASK]), pay="error")
    successor = upgraded(lab, flow(UNDONE, step("pay"), step("new"), finally_=[ASK]))
    assert [*lab.snapshot(successor)["nodeStates"]] == ["pay", "ask"]


def test_runs_that_are_upgraded_together_keep_their_order_in_a_new_lane(lab):
    lab.engine = Backend(lab.folder / "store.db")
    for id in "abc":
        lab.run(lab.flow(flow(ASK, concurrency=1)), id=id, park=True)
    keyed = lab.flow(flow(ASK, concurrency={"limit": 1, "key": "'all'"}))
    ids = [verdict.successor for verdict in lab.upgrade_each("cba", file=keyed)]
    assert [lab.resume(id, park=True).status for id in ids] == ["pending", "pending", "waiting"]


READS = sending("last", "${{ steps.extra.output }}")
REFUSALS = {
    "is under way, and the new workfile has no counterpart": flow(UNDONE, step("last")),
    "as `wait_for`, and is now `sleep`": flow(UNDONE, {"id": "ask", "sleep": 1}),
    "has moved to another block": flow(UNDONE, {"id": "group", "steps": [ASK]}),
    'no counterpart of "book"': flow(ASK, step("last")),
    '"book" has ended, and now comes after': flow(ASK, UNDONE),
    '"last" has yet to run, and now comes before': flow(UNDONE, step("last"), ASK),
    '"last" reads "extra"': flow(UNDONE, step("extra"), ASK, READS),
    '"output" reads "extra"': flow(UNDONE, step("extra"), ASK, output="${{ steps.extra.output }}"),
    "input no longer fits": flow(UNDONE, ASK, inputs={"n": "integer"}),
}


@pytest.mark.parametrize("reason", REFUSALS)
def test_a_refusal_names_its_cause_and_changes_nothing(lab, reason):
    parked(lab, flow(UNDONE, ASK, step("last")))
    before, file = lab.events("r"), lab.flow(REFUSALS[reason])
    dry, real = lab.upgrade("r", file=file, dry_run=True), lab.upgrade("r", file=file)
    assert (dry, real.verdict, lab.events("r")) == (real, "refused", before)
    assert reason in real.reason
    assert (go(lab).status, lab.effects()) == ("completed", ["last"])


def test_drop_lets_a_new_step_be_read_as_skipped(lab):
    parked(lab, flow(ASK))
    upgraded(lab, flow(step("extra"), ASK, output="${{ steps.extra.status }}"), drop="extra")
    assert go(lab).output == "skipped"


def test_a_signal_s_key_still_drops_its_repeat(lab):
    parked(lab, months(ASK))
    assert lab.signal("r", "go", key="k")
    upgraded(lab, months(ASK, step("mail")))
    assert not lab.signal("r", "go", key="k")


def test_a_child_keeps_its_address_whether_it_began_before_or_after(lab):
    lab.flow(flow(ASK, output="${{ run.id }}"), "child")
    text = flow(
        {"id": "each", "repeat": 2, "collect": True, "steps": [{"id": "sub", "call": "./child.yaml"}]}
    )
    parked(lab, text)
    upgraded(lab, text + "label: new")
    for child in (children := ["r/each.0.sub@1", "r/each.1.sub@1"]):
        lab.signal(child, "go")
        run = lab.resume("r", park=True)
    assert run.output == children


def test_a_fork_repeats_nothing_from_before_an_upgrade_and_adds_nothing_to_it(lab):
    parked(lab, months(ASK, sending("pay", "typo")))
    go(lab)
    upgraded(lab, months(ASK, sending("charge", "mended"), step("mail")), rename={"pay": "charge"})
    lab.trouble(mail="error")
    assert (go(lab).status, lab.effects()) == ("failed", ["pay", "charge", "mail"])
    fork = lab.fork("r", park=True)
    assert (fork.status, lab.effects()) == ("waiting", ["mail"])
    lab.signal(fork.id, "go")
    assert (lab.resume(fork.id).status, lab.effects()) == ("completed", ["charge", "mail"])
    lab.replay(fork.id, verify=True)


def test_a_fork_redoes_what_was_done_before_an_upgrade_and_undone_after_it(lab):
    parked(lab, flow(step("book"), ASK, step("last")), last="error")
    upgraded(lab, flow(UNDONE, ASK, step("last")))
    assert (go(lab).status, lab.effects()) == ("failed", ["last", "back"])
    assert (lab.fork("r", park=True).status, lab.effects()) == ("waiting", ["book"])


def test_an_upgraded_fork_still_knows_what_lies_ahead_of_it(lab):
    lab.failed(flow(step("pay"), step("last")), last="error")
    lab.fork("old", id="r", park=True, file=lab.flow(flow(ASK, step("pay"), step("last"))))
    upgraded(lab, flow(ASK, step("pay") | {"id": "charge"}, step("last")), rename={"pay": "charge"})
    assert (go(lab).status, lab.effects()) == ("completed", ["last"])


def test_a_successor_resumes_from_its_export_and_forks_only_with_its_predecessor(lab, tmp_path):
    parked(lab, flow(step("pay"), ASK, step("last")), last="error")
    successor = upgraded(lab, flow(step("pay"), ASK, step("last"), label="new"))
    exports = {id: io.BytesIO() for id in (successor, "r")}
    for id, file in exports.items():
        lab.export(id, file)
        file.seek(0)
    lab.close()
    lab.engine = playhead.Engine(tmp_path / "other.db")
    lab.import_(exports[successor])
    lab.signal(successor, "go")
    assert lab.resume(successor).status == "failed"
    with pytest.raises(playhead.InvalidInput, match="import that run too"):
        lab.fork(successor)
    lab.import_(exports["r"])
    assert (lab.fork("r").status, lab.effects()) == ("completed", ["last", "last"])


def test_whoever_executes_the_run_lets_its_attempt_end_and_goes_on(lab):
    slow = step("slow") | {"with": {"name": "slow", "seconds": 0.2}}

    async def both():
        running = asyncio.create_task(lab.engine.run(lab.flow(flow(slow, sending("last", "old"))), id="r"))
        while not (lab.folder / "effects").exists():
            await asyncio.sleep(0.01)
        return await lab.engine.upgrade("r", file=lab.flow(flow(slow, sending("last", "new")))), await running

    result, run = lab.complete(both())
    assert (run.id, run.output, lab.effects()) == (result.successor, "new", ["slow", "last"])


def test_the_frames_of_successors_keep_their_fields():
    """Stored runs begin with them. Add a new field to the file; never change or remove one."""
    stored = json.loads(Path(__file__).with_name("frame_fields.json").read_text())
    assert {kind: json.loads(json.dumps(dict(fields))) for kind, fields in fields_by_kind().items()} == stored


def group(*steps, **keys):
    return {"id": "group", "steps": [*steps], **keys}


def branches(**blocks):
    return {"id": "both", "parallel": blocks}


def choice(first, other):
    return {"id": "which", "choose": [{"when": "true", "steps": first}], "default": other}


PAY, LAST, PRICE = step("pay"), step("last"), {"id": "price", "set": 5}
PRICED = sending("pay", "${{ steps.price.output }}")
CROSSINGS = {
    "into a group": ([group(ASK), PAY], [group(PAY, ASK)]),
    "into a new branch": ([branches(a=[ASK, PAY])], [branches(a=[ASK], b=[PAY])]),
    "into a handler": ([PAY, group(ASK)], [group(ASK, on_error=[PAY])]),
    "out of a loop": (
        [{"id": "all", "repeat": 2, "steps": [PRICE, ASK, PRICED]}],
        [PRICE, {"id": "all", "repeat": 2, "steps": [ASK, PRICED]}],
    ),
    "into another arm": ([choice([ASK], [PAY])], [choice([LAST], [ASK, PAY])]),
    "under another name": ([branches(a=[PAY], b=[ASK])], [branches(c=[PAY], b=[ASK])]),
}


@pytest.mark.parametrize("move", CROSSINGS)
def test_a_move_that_would_lose_repeat_or_confuse_is_refused(lab, move):
    before, after = CROSSINGS[move]
    parked(lab, flow(*before))
    assert lab.upgrade("r", file=lab.flow(flow(*after))).verdict == "refused"


def test_a_step_that_one_upgrade_left_out_cannot_be_read_after_the_next(lab):
    parked(lab, flow(ASK, PAY))
    upgraded(lab, flow(PRICE, ASK, PAY))
    assert "never ran" in lab.upgrade("r", file=lab.flow(flow(PRICE, ASK, PRICED))).reason


def test_a_drop_leaves_the_undo_of_a_child_s_step_of_that_id(lab):
    lab.flow(flow(UNDONE, ASK), "child")
    parked(lab, flow(step("book"), call := {"id": "sub", "call": "./child.yaml"}))
    upgraded(lab, flow(call), drop="book")
    assert (lab.cancel("r").status, lab.effects()) == ("cancelled", ["back"])


def test_a_loop_follows_a_new_count_and_a_new_name_for_its_item(lab):
    def text(count, name):
        pay = step("pay", undo=[sending("back", f"${{{{ {name} }}}}")])
        each = {"id": "each", "for_each": ["x"], "as": name, "steps": [pay]}
        return flow({"id": "all", "repeat": count, "steps": [each, ASK]}, {"id": "no", "fail": "at last"})

    parked(lab, text(5, "item"))
    upgraded(lab, text(1, "order"))
    assert (go(lab).status, lab.effects("value")) == ("failed", ["x"])


def test_a_retry_keeps_its_secret_hidden_though_the_new_file_has_none(lab, monkeypatch):
    monkeypatch.setenv("WORD", "sesame-sesame")
    parked(lab, flow(sending("pay", "say ${{ secrets.WORD }}")), pay="lost")
    upgraded(lab, flow(PAY))
    lab.settle("r", "pay", "retry")
    assert lab.resume("r").output == "say ***"


DECISIONS = {
    "route": lambda n: {"id": "it", "route": str(n), "cases": {"1": [PAY], "2": [step("other")]}},
    "choose": lambda n: {"id": "it", "choose": [{"when": f"{n} == 2", "steps": [PAY]}]},
    "items": lambda n: {"id": "it", "for_each": ["a", "b"][-n:], "steps": [PAY]},
    "count": lambda n: {"id": "it", "repeat": n, "steps": [PAY]},
    "until": lambda n: {"id": "it", "repeat": 5, "until": f"loop.index == {n}", "steps": [PAY]},
    "stop": lambda n: {"id": "it", "repeat": 3, "steps": [step("pay", stop_after=f"{n} == 1")]},
    "states": lambda n: {
        "id": "it",
        "states": {"a": {"steps": [PAY], "next": f"s{n}"}, "s1": {}, "s2": {"steps": [step("other")]}},
    },
    "value": lambda n: group(PRICE | {"set": n}, PRICED),
    "sleep": lambda n: {"id": "it", "sleep": f"{n - 1}d"},
    "added": lambda n: group(PAY, *[step("other")] * (n - 1)),
}


@pytest.mark.parametrize("kind", DECISIONS)
def test_a_fork_decides_nothing_again_that_was_decided_before_an_upgrade(lab, kind):
    parked(lab, flow(DECISIONS[kind](1), ASK, LAST), last="error")
    upgraded(lab, flow(DECISIONS[kind](2), ASK, LAST))
    assert (go(lab).status, lab.effects()) == ("failed", ["last"])
    fork = lab.fork("r", park=True)
    assert (fork.status, lab.effects()) == ("completed", ["last"])
    lab.replay(fork.id, verify=True)


def test_a_successor_is_forked_though_the_step_that_failed_a_handler_has_another_id(lab):
    card = step("card", on_error=[step("alert"), {"id": "give_up", "fail": "no"}, step("mail")])
    text = flow({"id": "g", "steps": [card], "on_error": [ASK]}, step("last"))
    assert parked(lab, text, card="error", last="error") == ["card", "alert"]
    upgraded(lab, text.replace("give_up", "stop"), rename={"give_up": "stop"})
    assert (go(lab).status, lab.effects()) == ("failed", ["last"])
    assert (lab.fork("r").status, lab.effects()) == ("completed", ["last"])
