"""What a process keeps from one run must not mislead it about a later one."""

import asyncio
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import playhead

ACTIONS = """
import asyncio
import playhead

@playhead.action(timeout=0.1)
def charge(customer: str, context: playhead.Context) -> str:
    if customer == "bob":
        raise playhead.AmbiguousOutcome("connection_lost", "no answer")
    context.resources["gate"].wait(20)
    return customer

@playhead.action
def large() -> str:
    return "x" * 500_000

@playhead.action
async def deaf(context: playhead.Context) -> None:
    context.resources["begun"].append(context.step)
    try:
        await asyncio.sleep(9)
    except asyncio.CancelledError:
        pass
"""


@pytest.fixture
def flow(tmp_path, monkeypatch):
    def write(steps, more=""):
        Path("flow.yaml").write_text(
            f"workfile: 1\nname: flow\nconnectors: {{my: ./mine.py}}\n{more}\nsteps: {steps}"
        )

    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(ACTIONS)
    return write


@pytest.mark.parametrize("queue", ["", "queue: cards,"])
def test_the_thread_of_a_deleted_run_does_not_answer_for_a_new_one_with_its_id(flow, queue):
    flow(
        f"[{{id: a, action: my.charge, {queue} with: {{customer: '${{{{ inputs.name }}}}'}}}}]",
        "inputs: {name: string}",
    )
    gate = threading.Event()

    async def main():
        async with playhead.Engine("store.db", resources={"gate": gate}) as engine:
            await engine.deploy("flow.yaml")
            working = asyncio.create_task(engine.work(queues=["default", "cards"]))
            await engine.start("flow", {"name": "alice"}, id="r")
            assert (await engine.wait("r")).status == "held"
            await engine.cancel("r")
            while (await engine.get("r")).status != "cancelled":
                await asyncio.sleep(0.01)
            await engine.delete(["r"])
            await engine.start("flow", {"name": "bob"}, id="r")
            assert (await engine.wait("r")).status == "held"
            gate.set()
            while engine._store.database.query("SELECT mail FROM trees") == [(int(bool(queue)),)]:
                await asyncio.sleep(0.01)
            while engine._store.inbox.letters("r"):
                await asyncio.sleep(0.01)
            engine.drain()
            await working
            return await engine.get("r")

    assert asyncio.run(asyncio.wait_for(main(), 20)).status == "held"


def test_an_engine_runs_a_workfile_again_whose_stored_copy_has_been_pruned(flow):
    flow("[{id: a, wait_for: go}]")

    async def main():
        async with playhead.Engine("store.db") as first:
            await first.run("flow.yaml", id="old", park=True)
        async with playhead.Engine("store.db") as engine:
            await engine.signal("old", "go")
            await engine.resume("old")
            await asyncio.sleep(0.01)
            await engine.prune(0)
            return await engine.run("flow.yaml", park=True)

    assert asyncio.run(main()).status == "waiting"


def test_equal_filters_in_two_subfolders_each_have_their_own_module(flow):
    outputs = []
    for name in "de", "ch":
        Path(name).mkdir()
        Path(name, "tax.py").write_text(
            "import playhead\n@playhead.filter\ndef home(_):\n    return __file__.split('/')[-2]"
        )
        flow("[{id: a, set: '${{ 1 | tax.home }}'}]", f"filters: {{tax: ./{name}/tax.py}}")
        outputs.append(playhead.run("flow.yaml", store="store.db").output)
    assert outputs == ["de", "ch"]


def test_no_attempt_begins_while_the_loop_ends(flow):
    flow("[{id: a, action: my.deaf}, {id: b, action: my.deaf}]")
    begun = []

    async def main():
        async with playhead.Engine("store.db", resources={"begun": begun}) as engine:
            running = asyncio.create_task(engine.run("flow.yaml"))
            while not begun:
                await asyncio.sleep(0.01)
            # As `asyncio.run` does, in the worse of its orders.
            tasks = [*(task for task in asyncio.all_tasks() if task.get_name() == "a"), running]
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            engine.drain(0)

    asyncio.run(main())
    assert begun == ["a"]


FORKING = """
import os, signal, playhead
playhead.run("flow.yaml", store="store.db")
if not os.fork():
    signal.alarm(10)
    print(playhead.run("flow.yaml", store="store.db").status, flush=True)
    os._exit(0)
os.wait()
"""


def test_a_forked_process_does_not_count_on_its_parents_threads(flow):
    flow("[{id: a, action: my.large}]")
    assert (
        subprocess.run([sys.executable, "-c", FORKING], capture_output=True, text=True).stdout
        == "completed\n"
    )
