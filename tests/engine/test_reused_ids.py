"""Nothing of a deleted or pruned run reaches the next one with its id."""

import asyncio
import io
import threading
from pathlib import Path

import pytest
from support import virtual

import playhead
from playhead.engine.history_browser import HistoryBrowser
from playhead.store.pruning import prune

ACTIONS = """
import playhead

@playhead.action
async def pay(context: playhead.Context) -> None:
    context.resources["paid"].append(context.step)

@playhead.action(idempotent=True, timeout=0.05)
def scan(context: playhead.Context) -> playhead.File:
    context.resources["gate"].wait(20)
    return playhead.File(b"a passport", "scan.txt")
"""


@pytest.fixture
def flow(tmp_path, monkeypatch):
    def write(steps, name="flow", more=""):
        head = f"workfile: 1\nname: {name}\n{more or 'connectors: {my: ./mine.py}'}"
        Path(f"{name}.yaml").write_text(f"{head}\nsteps: {steps}")
        return f"{name}.yaml"

    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(ACTIONS)
    return write


async def erase(engine, id):
    await engine.cancel(id)
    await engine.resume(id)
    await engine.delete([id])


def test_an_owner_of_the_old_run_has_no_hold_on_the_new_one(flow):
    waiting = flow("[{id: a, wait_for: go}]")

    async def main():
        async with playhead.Engine("store.db") as engine:
            ownership = engine._store.ownership
            await engine.run(waiting, id="r", park=True)
            frozen = ownership.claim("r", "frozen")
            await erase(engine, "r")
            await engine.run(waiting, id="r", park=True)
            ownership.claim("r", "other")
            ownership.give_up("r", frozen.epoch)
            return [*ownership.owned("other")]

    assert asyncio.run(main()) == ["r"]


def test_a_tree_that_is_kept_in_memory_is_not_taken_for_its_later_import(flow, monkeypatch):
    monkeypatch.setattr("playhead.runtime.host.parked.FEWEST_STEPS", 1)
    paying, paid = flow("[{id: a, wait_for: go}, {id: b, action: my.pay}, {id: c, wait_for: end}]"), []

    async def main():
        async with (
            playhead.Engine("store.db", resources={"paid": paid}) as engine,
            playhead.Engine("store.db", resources={"paid": paid}) as other,
        ):
            await engine.run(paying, id="r", park=True)
            await other.signal("r", "go")
            await other.resume("r", park=True)
            await other.export("r", export := io.BytesIO())
            await erase(other, "r")
            await other.import_(io.BytesIO(export.getvalue()))
            await engine.signal("r", "go")
            return await engine.resume("r", park=True)

    assert (asyncio.run(main()).status, paid) == ("waiting", ["b"])


@pytest.mark.parametrize("is_reused", [False, True])
def test_the_file_of_a_thread_that_outlives_its_erased_run_is_not_kept(flow, is_reused):
    gate, scanning, other = (
        threading.Event(),
        flow("[{id: a, action: my.scan}]"),
        flow("[{id: a, set: 1}]", "other"),
    )

    async def main():
        async with playhead.Engine("store.db", resources={"gate": gate}) as engine:
            await engine.run(scanning, id="r")
            await engine.delete(["r"])
            if is_reused:
                await engine.run(other, id="r")
            gate.set()
            await asyncio.wait(asyncio.all_tasks() - {asyncio.current_task()})
            return engine._store.database.query("SELECT * FROM file_holders")

    assert asyncio.run(main()) == []


@pytest.mark.parametrize("is_pruned_first", [False, True])
def test_an_event_outlasts_its_emitter_while_a_run_can_take_it(flow, is_pruned_first):
    order = flow("[{id: a, wait_for: packed}, {id: b, wait_for: paid, match: {order: 7}}]")

    async def main():
        async with playhead.Engine("store.db") as engine:
            await engine.run(order, id="order", park=True)
            await engine.run(flow("[{id: a, emit: paid, with: {order: 7}}]", "pay"), id="job")
            if is_pruned_first:
                await asyncio.sleep(0.01)
                await engine.prune(0)
                assert engine._store.database.query("SELECT root FROM events") == [(None,)]
            else:
                await engine.delete(["job"])
            await engine.signal("order", "packed")
            return await engine.resume("order")

    assert asyncio.run(asyncio.wait_for(main(), 10)).status == "completed"


@pytest.mark.parametrize("way", ["wait", "history", "logs"])
def test_whoever_follows_the_old_run_is_not_given_the_new_one(flow, way):
    waiting, other = flow("[{id: a, wait_for: go}]"), flow("[{id: a, set: 1}]", "other")

    async def follow(engine):
        return (
            await engine.wait("r")
            if way == "wait"
            else [one async for one in getattr(engine, way)("r", follow=True)]
        )

    async def main():
        async with virtual.engine("store.db") as engine:
            await engine.run(waiting, id="r", park=True)
            following = asyncio.create_task(follow(engine))
            await asyncio.sleep(1.001)
            await engine.cancel("r")
            await engine.resume("r")
            prune(engine._store.database, 2**62)
            await engine.run(other, id="r")
            await following

    with pytest.raises(playhead.UnknownRun):
        virtual.run(main())


def test_a_ticket_that_was_left_in_another_line_is_moved(flow):
    more = "inputs: {who: string}\nconnectors: {f: {use: file, limit: {rate: 1/h, key: '${{ inputs.who }}'}}}"
    listing = flow("[{id: a, action: f.list, with: {glob: x}}]", more=more)

    async def main():
        async with playhead.Engine("store.db") as engine:
            await engine.run(listing, {"who": "alice"})
            await engine.run(listing, {"who": "alice"}, id="r", park=True)
            await engine.upgrade("r", file=flow("[{id: a, action: f.list, with: {glob: y}}]", more=more))
            await engine.cancel("r")
            await engine.resume((await engine.get("r")).successor)
            await engine.delete(["r"])
            return await engine.run(listing, {"who": "bob"}, id="r")

    assert asyncio.run(asyncio.wait_for(main(), 10)).status == "completed"


def test_the_pages_do_not_take_an_import_for_the_run_that_it_was_exported_from(flow):
    waiting = flow("[{id: a, wait_for: go}, {id: b, wait_for: end}]")

    async def main():
        async with playhead.Engine("store.db") as engine:
            browser, lengths = HistoryBrowser(engine), []

            def look():
                with browser.opened(engine._store, engine._catalog, "r") as tape:
                    lengths.append((tape.index.length, engine._store.histories.length("r")))

            await engine.run(waiting, id="r", park=True)
            await engine.export("r", export := io.BytesIO())
            for _ in range(2):
                await engine.signal("r", "go")
                await engine.resume("r", park=True)
                look()
                await erase(engine, "r")
                await engine.import_(io.BytesIO(export.getvalue()))
                look()
            return lengths

    assert all(known == stored for known, stored in asyncio.run(main()))
