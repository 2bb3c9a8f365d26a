"""What Playhead's workloads share."""

from contextlib import asynccontextmanager
from importlib import import_module
from pathlib import Path

import playhead

WORKFILES = Path(__file__).parent.parent / "workfiles"


def store_in(folder, url):
    return url or folder / "store.db"


@asynccontextmanager
async def deployed(name, folder, url, **hooks):
    async with playhead.Engine(store_in(folder, url), **hooks) as engine:
        deployment = await engine.deploy(WORKFILES / f"{name}.yaml")
        # A first run would import these. As for the peers, only "process start" counts imports.
        import_module("playhead.expressions.values")
        engine._execution.runner  # noqa: B018
        yield engine, deployment
