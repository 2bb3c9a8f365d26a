"""What an action sees of the context variables of its caller, and of other actions."""

import asyncio
from contextvars import ContextVar
from pathlib import Path

import pytest
from support import virtual

import playhead

ACTIONS = """
import asyncio

import playhead

@playhead.action(idempotent=True)
async def swap(name: str, context: playhead.Context) -> str:
    tenant = context.resources["tenant"]
    found = tenant.get()
    tenant.set(name)
    await asyncio.sleep(1)
    return found

@playhead.action(idempotent=True)
def swap_on_thread(name: str, context: playhead.Context) -> str:
    tenant = context.resources["tenant"]
    found = tenant.get()
    tenant.set(name)
    return found
"""
FLOW = """
workfile: 1
name: flow
connectors: {my: ./actions.py}
steps:
  - {id: a, action: my.swap, with: {name: set by a}}
  - {id: b, action: my.swap, with: {name: set by b}}
output: ${{ [steps.a.output, steps.b.output] }}
"""

tenant = ContextVar("tenant", default="nobody")


@pytest.fixture(autouse=True)
def flow(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("actions.py").write_text(ACTIONS)
    Path("flow.yaml").write_text(FLOW)


def test_each_attempt_begins_with_those_of_its_own_runs_caller():
    async def run_as(engine, name):
        tenant.set(name)
        return (await engine.run("flow.yaml")).output

    async def main():
        async with virtual.engine("store.db", resources={"tenant": tenant}) as engine:
            return await asyncio.gather(run_as(engine, "acme"), run_as(engine, "globex"))

    assert virtual.run(main()) == [["acme", "acme"], ["globex", "globex"]]


def test_a_workers_attempts_and_hooks_see_nothing_that_an_action_has_set():
    heard = set()

    async def main():
        hooks = {"resources": {"tenant": tenant}, "on_event": lambda event: heard.add(tenant.get())}
        async with virtual.engine("store.db", **hooks) as engine:
            await engine.start(await engine.deploy("flow.yaml"), id="r")
            await engine.work(until_idle=True)
            return (await engine.get("r")).output

    assert virtual.run(main()) == ["nobody", "nobody"]
    assert heard == {"nobody"}


def test_hooks_see_those_of_the_caller_of_the_run_that_they_are_about():
    heard = set()

    async def run_as(engine, name):
        tenant.set(name)
        await engine.run("flow.yaml", id=name, on_start=hear)

    def hear(id, *_):
        heard.add((id, tenant.get()))

    async def main():
        hooks = {"before_dispatch": hear, "on_event": lambda event: hear(event["run"])}
        async with virtual.engine("store.db", resources={"tenant": tenant}, **hooks) as engine:
            await asyncio.gather(run_as(engine, "acme"), run_as(engine, "globex"))

    virtual.run(main())
    assert heard == {("acme", "acme"), ("globex", "globex")}


def test_a_thread_keeps_nothing_from_the_action_that_it_ran_before():
    Path("flow.yaml").write_text(FLOW.replace("my.swap", "my.swap_on_thread"))

    async def main():
        async with playhead.Engine("store.db", resources={"tenant": tenant}) as engine:
            # More attempts than there can be idle threads.
            return {found for _ in range(40) for found in (await engine.run("flow.yaml")).output}

    assert asyncio.run(main()) == {"nobody"}
