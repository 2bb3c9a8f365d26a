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


def write(folder, steps):
    (folder / "slow.py").write_text(CONNECTOR)
    head = "workfile: 1\nname: f\nconnectors: {slow: ./slow.py}\nsteps: "
    (folder / "flow.yaml").write_text(head + steps)
    (folder / "child.yaml").write_text(head + f"[{{{SLOW}}}]")


def undone(folder, steps, opens_after):
    """Gives the run's statuses and its effects. A held run is resumed before the thread's end, and after."""
    write(folder, steps)

    async def main():
        async with playhead.Engine(folder / "store.db") as engine:
            asyncio.get_running_loop().call_later(opens_after, (folder / "open").touch)
            statuses = [(await engine.run(folder / "flow.yaml", id="r")).status]
            statuses += [(await engine.resume("r")).status] if statuses[-1] == "held" else []
            (folder / "open").touch()
            await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})
            statuses += [(await engine.resume("r")).status] if statuses[-1] == "held" else []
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
    ending = undone(tmp_path, f"[{{{SLOW}, {UNDO}}}]", 60)
    assert ending == (["held", "held", "failed"], ["begin", "end", "released"])


@pytest.mark.parametrize("how", ["upgrade", "fork", "delete"])
def test_a_thread_belongs_to_its_lineage_and_not_to_an_id(tmp_path, monkeypatch, how):
    monkeypatch.setattr("playhead.runtime.host.overruns._PATIENCE_SECONDS", (0, 0))
    wait = "{id: w, wait_for: go}"
    write(tmp_path, f"[{{id: g, steps: [{{{SLOW}, on_error: continue}}], {UNDO}}}, {wait}]")
    file = tmp_path / "flow.yaml"

    async def main():
        async with playhead.Engine(tmp_path / "store.db") as engine:
            id = (await engine.run(file, id="r", park=True)).id
            file.write_text(file.read_text().replace(wait, f"{wait}, {FAIL}"))
            if how == "upgrade":
                id = (await engine.upgrade("r", file=file)).successor
            else:
                await engine.cancel("r", force=True)
                if how == "delete":
                    await engine.delete(["r"])
                    await engine.run(file, id="r", park=True, inject={"g.a": None})
                else:
                    file.write_text(file.read_text().replace(SLOW, "id: a, set: 1"))
                    id = (await engine.fork("r", file=file, park=True)).id
            status = (await engine.cancel(id)).status
            (tmp_path / "open").touch()
            return status

    assert asyncio.run(main()) == ("cancelled" if how == "delete" else "held")


def test_an_undo_does_not_wait_for_a_thread_of_its_own(tmp_path):
    undo = f"[{{{SLOW}, on_error: continue}}, {{id: back, action: slow.release}}]"
    steps = f"[{{id: s, action: slow.release, undo: {undo}}}, {FAIL}]"
    assert undone(tmp_path, steps, 60) == (["failed"], ["released", "begin", "released", "end"])


@pytest.mark.parametrize(
    "steps",
    [
        f"[{{{SLOW}, queue: far, {UNDO}}}]",
        f"[{{{SLOW}, undo: [{{id: back, action: slow.release, queue: far}}]}}]",
        f"[{{{SLOW}, {UNDO}, on_error: continue}}, {{id: w, wait_for: go}}, {FAIL}]",
    ],
    ids=["queued", "queued undo", "parked"],
)
def test_a_worker_knows_its_threads_whichever_of_its_parts_began_them(tmp_path, steps):
    write(tmp_path, steps)

    async def main():
        async with playhead.Engine(tmp_path / "store.db") as engine:
            await engine.start(await engine.deploy(tmp_path / "flow.yaml"), id="r")
            working = asyncio.create_task(engine.work(queues=["default", "far"]))
            while "wait_for" in steps and (await engine.get("r")).status != "waiting":
                await asyncio.sleep(0.01)
            await engine.signal("r", "go")
            asyncio.get_running_loop().call_later(1, (tmp_path / "open").touch)
            await engine.wait("r", timeout=20)
            engine.drain()
            await working

    asyncio.run(main())
    assert (tmp_path / "log").read_text().split() == ["begin", "end", "released"]


def test_an_undo_that_waits_is_not_begun_after_a_forced_cancellation(tmp_path):
    write(tmp_path, f"[{{{SLOW}, {UNDO}}}]")

    async def main():
        async with playhead.Engine(tmp_path / "store.db") as engine:
            running = asyncio.create_task(engine.run(tmp_path / "flow.yaml", id="r"))
            await asyncio.sleep(0.1)
            while "step_ended" not in [event["type"] async for event in engine.history("r")]:
                await asyncio.sleep(0.01)
            await engine.cancel("r", force=True)
            asyncio.get_running_loop().call_later(0.1, (tmp_path / "open").touch)
            await running
            (tmp_path / "open").touch()
            return [
                event["step"] async for event in engine.history("r") if event["type"] == "attempt_started"
            ]

    assert asyncio.run(main()) == ["a"]
