import asyncio
import subprocess
import sys
import threading
from itertools import count

import pytest
from support.models import Says, calls
from support.service import HANG, Reply


def stopped(desk, when):
    async def cancel():
        running = asyncio.create_task(desk.engine.run(desk.write(), id="r"))
        async with asyncio.timeout(60):
            while not when():
                await asyncio.sleep(0.005)
            await desk.engine.cancel("r")
            return await running

    return desk.wait(cancel())


def test_cancelling_stops_a_turn(desk, model):
    model.says(HANG)
    run = stopped(desk, lambda: model.requests)
    assert (run.status, run.unsettled, len(model.requests)) == ("cancelled", [], 1)


def test_cancelling_stops_a_call_and_asks_no_more(desk, model):
    model.says(calls("shop_hang"))
    assert (stopped(desk, lambda: desk.effects).status, len(model.requests)) == ("cancelled", 1)


@pytest.mark.parametrize("said", [HANG, calls("shop_hang"), calls("shop_refund", order=1)])
def test_a_timeout_covers_the_whole_step(desk, model, said):
    model.says(said)
    flow = desk.write(timeout="300ms", approve=["shop.refund"])
    run = desk.wait(desk.engine.run(flow, id="r"))
    assert (run.error["code"], run.error["step"]) == ("timeout", "help")
    assert "refund 1" not in desk.effects


def test_after_a_kill_only_the_unanswered_turn_is_asked_again(desk, model):
    second_turn = threading.Event()

    def script(body):
        if len(model.requests) == 1:
            return calls("shop_refund", order=1)
        if len(model.requests) > 2:
            return Says("Done.")
        second_turn.set()
        return HANG

    model.script = script
    command = [sys.executable, "-m", "playhead", "run", desk.write(), "--id", "r", "--store", desk.store]
    with subprocess.Popen(command) as process:
        second_turn.wait(60)
        process.kill()
    assert (desk.resume().output, desk.effects) == ("Done.", ["refund 1"])
    assert [len(body["messages"]) for body in model.bodies] == [1, 3, 3]
    assert model.bodies[1] == model.bodies[2]


def test_the_conversation_is_rebuilt_from_the_history_alone(desk, model):
    model.says(calls("shop_look_up", order=1), calls("shop_refund", order=1), Says("Done."))
    desk.run(approve=["shop.refund"], instructions="Be brief.")
    desk.wait(desk.engine.signal("r", "approval", {"step": "help.1.0", "approved": True}))
    assert desk.wait(desk.engine.resume("r", discard_checkpoint=True)).output == "Done."
    assert (model.heard(2)[:-2], model.tools(2)) == (model.heard(1), model.tools(0))


def test_an_export_replays(desk, model):
    model.says(calls("shop_refund", order=1), Says("Done."))
    desk.run()
    with open(desk.folder / "r.jsonl", "wb") as file:
        desk.wait(desk.engine.export("r", file))
    replayed = desk.wait(desk.engine.replay(desk.folder / "r.jsonl", verify=True))
    assert (replayed.output, len(model.requests)) == ("Done.", 2)


def test_a_fork_goes_on_from_the_turn_that_failed(desk, model):
    model.says(calls("shop_refund", order=1), Reply(401, {}), Says("Done."))
    desk.run(approve=["shop.refund"])
    assert desk.approve("help.0.0").status == "failed"
    fork = desk.wait(desk.engine.fork("r", id="f", park=True))
    assert (fork.output, desk.effects, len(model.requests)) == ("Done.", ["refund 1"], 3)
    assert model.bodies[2] == model.bodies[1]


@pytest.mark.parametrize(
    ("turns", "then", "again"),
    [
        ([calls("shop_refund", order=1)], [], []),
        (
            [],
            [{"id": "tell", "action": "shop.refund", "with": {"order": "${{ steps.help.output | length }}"}}],
            [],
        ),
        ([], [], ["refund 0"] * 2),
    ],
    ids=["the model did it another way", "a later step acted on it", "nothing came of it"],
)
def test_a_fork_lets_a_failed_call_stand_if_something_came_of_that(desk, model, turns, then, again):
    model.says(calls("shop_refund", order=0), *turns, Says("Done."))
    desk.run(then=[*then, {"id": "last", "fail": "no"}])
    before, requests = desk.effects, len(model.requests)
    for _ in range(2):
        assert desk.wait(desk.engine.fork("r")).error["step"] == "last"
    assert (desk.effects, len(model.requests)) == (before + again, requests)


def test_a_fork_from_a_turn_keeps_those_before(desk, model):
    model.says(calls("shop_refund", order=1), Says("Done."), Says("All done."))
    desk.run()
    fork = desk.wait(desk.engine.fork("r", id="f", from_="help.1"))
    assert (fork.output, desk.effects, len(model.requests)) == ("All done.", ["refund 1"], 3)


def test_a_fork_with_another_prompt_reuses_no_turn_and_no_approval(desk, model):
    model.says(calls("shop_refund", order=1), Says("Done."), calls("shop_refund", order=2))
    desk.run(approve=["shop.refund"])
    desk.approve("help.0.0")
    edited = desk.write(approve=["shop.refund"], prompt="Help more.")
    fork = desk.wait(desk.engine.fork("r", id="f", file=edited, park=True))
    assert (fork.status, desk.effects, len(model.requests)) == ("waiting", ["refund 1"], 3)


def test_a_fork_does_not_repeat_an_approved_effect_with_other_fixed_arguments(desk, model):
    def agent(order):
        return {"tools": [{"action": "shop.refund", "with": {"order": order}}], "approve": ["shop.refund"]}

    model.says(calls("shop_refund"), Says("Done."))
    desk.run(**agent(1))
    desk.approve("help.0.0")
    fork = desk.wait(desk.engine.fork("r", id="f", file=desk.write(**agent(2)), park=True))
    assert (fork.status, desk.effects) == ("waiting", ["refund 1"])  # the old approval was of another call


def test_a_fork_with_another_prompt_asks_for_every_turn_and_repeats_no_effect(desk, model):
    model.says(calls("shop_refund", order=1), Says("Done."))
    desk.run()
    # With the same id for the call, the second turn's new messages are those of the old run.
    model.ids = count(1)
    model.says(calls("shop_refund", order=1), Says("Again."))
    fork = desk.wait(desk.engine.fork("r", id="f", file=desk.write(prompt="Help more.")))
    assert (fork.output, desk.effects) == ("Again.", ["refund 1"])


def test_a_backtest_asks_nothing(desk, model):
    model.says(calls("shop_refund", order=1), Says("Done."))
    desk.run()
    verdicts = [desk.wait(desk.engine.backtest(desk.write(**keys)))[0] for keys in ({}, {"prompt": "Other."})]
    assert ([verdict.verdict for verdict in verdicts], len(model.requests)) == (["same", "unanswered"], 2)


def test_an_upgrade_keeps_the_conversation_and_the_call_that_was_shown(desk, model):
    model.says(calls("shop_look_up", order=1), calls("shop_refund", order=1), Says("Done."))
    desk.run(approve=["shop.refund"])
    other = desk.write(
        tools=["shop.look_up", {"action": "shop.refund", "with": {"order": 2}}], approve=["shop.refund"]
    )
    assert "shown for approval" in desk.wait(desk.engine.upgrade("r", file=other)).reason
    longer = desk.write(approve=["shop.refund"], then=[{"id": "after", "set": "${{ steps.help.output }}!"}])
    assert desk.wait(desk.engine.upgrade("r", file=longer)).verdict == "upgraded"
    assert (desk.approve("help.1.0").output, desk.effects) == ("Done.!", ["look_up 1", "refund 1"])
    assert model.heard(2)[:-2] == model.heard(1)


def test_a_call_whose_answer_is_lost_is_confirmed_by_its_action(desk, model):
    with open(desk.folder / "shop.py", "a") as shop:
        shop.write("\n@refund.confirm(after=0)\ndef _(order):\n    return f'found {order}'\n")
    model.says(calls("shop_refund", order=-1), Says("Done."))
    run = desk.wait(desk.engine.run(desk.write(), id="r"))
    assert (run.output, desk.effects) == ("Done.", ["refund -1"])
    assert "found -1" in str(model.requests[-1])
