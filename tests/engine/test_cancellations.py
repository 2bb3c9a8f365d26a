"""Cancellations that are not the engine's, and that must not pass for an interruption."""

import asyncio
import textwrap
from pathlib import Path

import pytest
from support import virtual

ACTIONS = """
import asyncio
import contextlib

import playhead

async def failing_group():
    async def child():
        await asyncio.sleep(0.1)
        raise playhead.ActionError("not_found", "no such row")

    async with asyncio.TaskGroup() as group:
        group.create_task(child())

@playhead.action(idempotent={idempotent}, timeout=5)
async def act():
{body}
"""
DEAF = "with contextlib.suppress(asyncio.CancelledError):\n    await asyncio.sleep(9)\n"
HANDLED = "with contextlib.suppress(ExceptionGroup):\n    await failing_group()\n"


@pytest.fixture
def flow(tmp_path, monkeypatch):
    def write(body, idempotent=True):
        code = ACTIONS.format(idempotent=idempotent, body=textwrap.indent(body, "    "))
        Path("mine.py").write_text(code)
        Path("flow.yaml").write_text(
            "workfile: 1\nname: flow\nconnectors: {my: ./mine.py}\nsteps: [{id: a, action: my.act}]"
        )

    monkeypatch.chdir(tmp_path)
    return write


def run_and_endings(**hooks):
    async def main():
        async with virtual.engine("store.db", **hooks) as engine:
            run = await asyncio.wait_for(engine.run("flow.yaml", id="r"), 20)
            events = [event async for event in engine.history("r")]
            return run.status, [event.get("code") for event in events if event["type"] == "attempt_ended"]

    return virtual.run(main())


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("await failing_group()", "not_found"),
        (HANDLED + "raise ValueError('other')", "error"),
        (HANDLED + "await asyncio.sleep(9)", "timeout"),
        (HANDLED + "async with asyncio.timeout(1):\n    await asyncio.sleep(2)", "timeout"),
        (
            "try:\n    await asyncio.sleep(9)\nfinally:\n    raise playhead.ActionError('error', '')",
            "timeout",
        ),
        (
            DEAF + "await asyncio.Future()",
            "timeout",
        ),
    ],
)
def test_an_action_ends_once_and_with_its_own_cause_whatever_cancellations_it_has_met(flow, body, code):
    flow(body)
    assert run_and_endings() == ("failed", [code])


@pytest.mark.parametrize(
    ("idempotent", "ending"),
    [(True, ("failed", ["interrupted", "cancelled"])), (False, ("held", ["interrupted"]))],
)
def test_an_action_that_always_cancels_its_own_task_is_not_repeated_for_ever(flow, idempotent, ending):
    flow("asyncio.current_task().cancel()\nawait asyncio.sleep(1)", idempotent)
    assert run_and_endings() == ending


@pytest.mark.parametrize(
    "then", ["raise ValueError", "raise playhead.ActionError('', '')", "await asyncio.Future()"]
)
def test_an_action_that_goes_on_after_it_was_stopped_has_an_unknown_outcome(flow, then):
    flow(
        DEAF + then,
        False,
    )

    async def main():
        async with virtual.engine("store.db") as engine:
            asyncio.get_running_loop().call_later(1, engine.drain, 0)
            return await asyncio.wait_for(engine.run("flow.yaml"), 14)

    assert virtual.run(main()).status == "held"


@pytest.mark.parametrize(("hook", "status"), [("on_event", "completed"), ("before_dispatch", "held")])
def test_a_hook_that_meets_a_cancelled_future_is_as_one_that_raises_anything_else(flow, hook, status):
    def raising(*_):
        raise asyncio.CancelledError

    flow("return 1")
    assert run_and_endings(**{hook: raising})[0] == status
