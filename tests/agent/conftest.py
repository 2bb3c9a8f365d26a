import asyncio
import json
import textwrap

import pytest
from support.models import Model

import playhead

SHOP = """
    import asyncio
    from pathlib import Path
    import playhead

    meeting = asyncio.Barrier(2)

    def note(context, *words):
        with open(Path(context.folder, "effects"), "a") as effects:
            print(*words, file=effects)

    @playhead.action(idempotent=True)
    async def look_up(order: int, context: playhead.Context, customer: str = "") -> dict:
        "Finds an order."
        note(context, "look_up", order, customer)
        if order < 0:
            raise playhead.ActionError("not_found", "no such order")
        return {"order": order, "customer": customer}

    @playhead.action
    async def refund(order: int, context: playhead.Context) -> str:
        note(context, "refund", order)
        if order == 0:
            raise playhead.ActionError("unavailable", "try later")
        if order < 0:
            raise playhead.AmbiguousOutcome("connection_lost", "no answer")
        return "refunded"

    @playhead.action
    async def meet(name: str) -> str:
        "Ends only if two calls are in flight together; a ends last."
        await asyncio.wait_for(meeting.wait(), 20)
        await asyncio.sleep(0.02 if name == "a" else 0)
        return name

    @playhead.action(idempotent=True)
    async def hang(context: playhead.Context) -> None:
        note(context, "hang")
        await asyncio.Event().wait()

    @playhead.action(idempotent=True)
    async def echo(token: str, context: playhead.Context, fail: bool = False) -> str:
        note(context, "echo", token)
        if fail:
            raise ValueError(f"bad token {token}")
        return f"used {token}"
"""


class Desk:
    """A workfile whose step `help` is an agent, and an engine that runs it as `r`."""

    def __init__(self, folder, model, wait):
        self.folder, self.model, self.wait = folder, model, wait
        self.store = folder / "store.db"
        self.file = folder / "flow.json"
        self.engine = playhead.Engine(self.store)
        (folder / "shop.py").write_text(textwrap.dedent(SHOP))

    def write(self, *, then=(), config=None, **agent):
        step = {"id": "help", "agent": "llm", "prompt": "Help.", "tools": ["shop.*"], **agent}
        llm = {"use": "model", "config": self.model.config | (config or {})}
        inputs = {"customer": {"type": "string", "default": "kim"}}
        top = {
            "workfile": 1,
            "name": "flow",
            "inputs": inputs,
            "connectors": {"shop": "./shop.py", "llm": llm},
        }
        self.file.write_text(json.dumps({**top, "steps": [step, *then]}))
        return self.file

    def run(self, **agent):
        """Until it ends, or waits for someone."""
        return self.wait(self.engine.run(self.write(**agent), id="r", park="approve" in agent))

    def resume(self, id="r"):
        """In a new engine, which has nothing but the store."""
        self.wait(self.engine.close())
        self.engine = playhead.Engine(self.store)
        return self.wait(self.engine.resume(id, park=True))

    def approve(self, position, approved=True, id="r", **more):
        self.wait(self.engine.signal(id, "approval", {"step": position, "approved": approved, **more}))
        return self.resume(id)

    def events(self, type, id="r"):
        async def read():
            return [event async for event in self.engine.history(id) if event["type"] == type]

        return self.wait(read())

    def attempts(self, id="r"):
        return [(event["step"], event["action"]) for event in self.events("attempt_started", id)]

    def results(self, index=-1):
        """What a request told the model of its calls."""
        return [message[2] for message in self.model.heard(index) if message[0] == "result"]

    @property
    def effects(self):
        path = self.folder / "effects"
        return [line.strip() for line in path.read_text().splitlines()] if path.exists() else []

    def require_replays(self):
        before = len(self.model.requests), self.effects
        for run in self.wait(self.engine.list()):
            live = self.wait(self.engine.get(run.id))
            for verify in (False, True):
                replayed = self.wait(self.engine.replay(run.id, verify=verify))
                assert (replayed.output, replayed.error) == (live.output, live.error)
        assert (len(self.model.requests), self.effects) == before


@pytest.fixture
def model(request):
    with Model(getattr(request, "param", "openai-chat")) as model:
        yield model


@pytest.fixture
def desk(tmp_path, model):
    """Afterwards, every run that a test made must replay without reaching the model or a tool."""
    with asyncio.Runner() as runner:
        desk = Desk(tmp_path, model, runner.run)
        yield desk
        try:
            desk.require_replays()
        finally:
            runner.run(desk.engine.close())
