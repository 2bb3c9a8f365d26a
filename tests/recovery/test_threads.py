"""A plain `def` cannot be stopped, and what it does after its timeout still counts."""

import asyncio
import threading
from pathlib import Path

import pytest

import playhead

CONNECTOR = """
import pathlib, time
import playhead

@playhead.action
def work(context: playhead.Context) -> int:
    folder = pathlib.Path(context.folder)
    print("begin", file=open(folder / "log", "a"), flush=True)
    while not (folder / "open").exists():
        time.sleep(0.005)
    print("end", file=open(folder / "log", "a"), flush=True)
    if (folder / "open").read_text() and context.attempt == 1:
        raise playhead.ActionError("unavailable", "it was refused")
    return context.attempt

@playhead.action
def release(context: playhead.Context) -> None:
    print("released", file=open(pathlib.Path(context.folder) / "log", "a"), flush=True)
"""


def run(folder, keys, answer="", opens_at="attempt_ended"):
    """The thread goes on once the run has recorded `opens_at`."""
    (folder / "slow.py").write_text(CONNECTOR)
    step = f"{{id: a, action: slow.work, timeout: 300ms, retry: {{attempts: 2, delay: 0}}, {keys}}}"
    (flow := folder / "flow.yaml").write_text(
        f"workfile: 1\nname: f\nconnectors: {{slow: ./slow.py}}\nsteps: [{step}]"
    )

    def open_gate():
        (folder / "opening").write_text(answer)
        (folder / "opening").rename(folder / "open")

    def on_event(event):
        if event["type"] == opens_at and not (folder / "open").exists():
            threading.Timer(0.1, open_gate).start()

    async def main():
        async with playhead.Engine(folder / "store.db", on_event=on_event) as engine:
            ended = await engine.run(flow, id="r")
            assert (await engine.replay("r", verify=True)).status == ended.status
            return ended.output, Path(folder, "log").read_text().split()

    return asyncio.run(main())


def test_a_retry_waits_for_the_thread(tmp_path):
    assert run(tmp_path, "idempotent: true") == (2, ["begin", "end"] * 2)


@pytest.mark.parametrize(("answer", "attempts"), [("", 1), ("refused", 2)])
def test_a_late_answer_settles_the_held_step(tmp_path, answer, attempts):
    assert run(tmp_path, "idempotent: false", answer, "held") == (attempts, ["begin", "end"] * attempts)


def undone(folder, steps, opens_after):
    """Gives the run's statuses, and the order of effects. A held run is resumed once the thread has ended."""
    (folder / "slow.py").write_text(CONNECTOR)
    head = "workfile: 1\nname: f\nconnectors: {slow: ./slow.py}\nsteps: "
    (folder / "flow.yaml").write_text(head + steps)
    (folder / "child.yaml").write_text(head + f"[{{{SLOW}}}]")

    async def main():
        async with playhead.Engine(folder / "store.db") as engine:
            asyncio.get_running_loop().call_later(opens_after, (folder / "open").touch)
            statuses = [(await engine.run(folder / "flow.yaml", id="r")).status]
            (folder / "open").touch()
            while "end" not in (folder / "log").read_text():
                await asyncio.sleep(0.01)
            statuses += [(await engine.resume("r")).status] if statuses == ["held"] else []
            await engine.replay("r", verify=True)
            return statuses, (folder / "log").read_text().split()

    return asyncio.run(main())


SLOW = "id: a, action: slow.work, idempotent: true, timeout: 200ms"
FAIL = "{id: f, fail: stop}"
UNDO = "undo: [{id: back, action: slow.release}]"


@pytest.mark.parametrize(
    "steps",
    [
        f"[{{{SLOW}, {UNDO}}}]",
        f"[{{id: g, timeout: 200ms, steps: [{{id: a, action: slow.work, idempotent: true, {UNDO}}}]}}]",
        f"[{{id: g, steps: [{{{SLOW}, on_error: continue}}], {UNDO}}}, {FAIL}]",
        f"[{{id: c, steps: [{{id: d, call: ./child.yaml, on_error: continue}}], {UNDO}}}, {FAIL}]",
    ],
    ids=["itself", "cancelled", "within", "in a child"],
)
def test_an_undo_waits_for_the_thread_whose_work_it_reverses(tmp_path, steps):
    assert undone(tmp_path, steps, 0.7) == (["failed"], ["begin", "end", "released"])


def test_an_undo_is_held_while_the_thread_does_not_end(tmp_path, monkeypatch):
    monkeypatch.setattr("playhead.runtime.host.overruns._PATIENCE_SECONDS", (0.1, 0.1))
    assert undone(tmp_path, f"[{{{SLOW}, {UNDO}}}]", 60) == (["held", "failed"], ["begin", "end", "released"])
