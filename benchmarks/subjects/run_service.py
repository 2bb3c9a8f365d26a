"""`playhead worker` and `playhead serve`, each in a process of its own."""

import asyncio
import os
import secrets
import shutil
import statistics
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import contextmanager
from datetime import datetime

import aiohttp
from common import Stopwatch, blocking, limited, main
from deployed import deployed, store_in

SENDING_SECONDS = 10
ANSWERS = 200


def command(folder, url, *arguments):
    return [sys.executable, "-m", "playhead", "--store", store_in(folder, url), *arguments]


async def draining(n, folder, url, count):
    """From the first attempt to the end of the last run, so that starting the workers is not counted."""
    async with deployed("queued", folder, url) as (engine, deployment):
        await limited(lambda x: engine.start(deployment, {"x": x}, id=f"r{x}"), n)
        workers = [subprocess.Popen(command(folder, url, "worker", "--until-idle")) for _ in range(count)]
        assert [worker.wait() for worker in workers] == [0] * count
        runs = [await engine.get(f"r{x}") for x in range(n)]
    began, processes, results = zip(*(run.output for run in runs), strict=True)
    assert results == tuple(range(1, n + 1))
    ended = max(datetime.fromisoformat(run.ended_at) for run in runs)
    return {"seconds": ended.timestamp() - min(began), "busiest": max(Counter(processes).values()) / n}


async def one_worker(n, folder, url):
    return await draining(n, folder, url, 1)


async def two_workers(n, folder, url):
    return await draining(n, folder, url, 2)


async def answered(n, folder, url):
    """On two workers, from a signal for one of n waiting children until that child has ended."""

    async def reached(id, status):
        while (await engine.get(id)).status != status:
            await asyncio.sleep(0.001)

    async with deployed("children", folder, url) as (engine, deployment):
        workers = [
            subprocess.Popen(command(folder, url, "worker"), stderr=subprocess.DEVNULL) for _ in range(2)
        ]
        try:
            while len(await engine.workers()) < len(workers):
                await asyncio.sleep(0.05)
            await engine.start(deployment, {"n": n}, id="r")
            await reached("r", "waiting")
            with Stopwatch() as figures:
                for x in range(ANSWERS):
                    await engine.signal(child := f"r/each.{x * n // ANSWERS}.child@1", "go")
                    await reached(child, "completed")
        finally:
            for worker in workers:
                worker.terminate()
                worker.wait()
    return {"seconds": figures["seconds"] / ANSWERS}


@contextmanager
def serving(folder, url, secret):
    """Gives the server's address."""
    environment = os.environ | {"PLAYHEAD_TOKEN": secrets.token_hex(), "HOOK_SECRET": secret}
    arguments = command(folder, url, "serve", "--port=0")
    with subprocess.Popen(arguments, env=environment, stderr=subprocess.PIPE, text=True) as server:
        passing_on = threading.Thread(target=shutil.copyfileobj, args=(server.stderr, sys.stderr))
        try:
            greeting = server.stderr.readline()
            passing_on.start()
            assert greeting.startswith("Listening on "), greeting
            yield greeting.split()[-1]
        finally:
            server.terminate()
            passing_on.join()


async def webhooks(rate, folder, url):
    """Each is sent at its time whether or not those before it were answered, and timed from then."""
    secret = secrets.token_hex()

    async def deliver(x):
        async with session.post("/hooks/queued/hook", json={"x": x}) as answer:
            return (await answer.json())["id"]

    async def first_attempt(run_id, x):
        async with asyncio.timeout(120):
            while (run := await engine.get(run_id)).ended_at is None:
                await asyncio.sleep(0.05)
        assert run.output[-1] == x + 1, run.error
        return run.output[0]

    async with deployed("queued", folder, url) as (engine, _):
        with serving(folder, url, secret) as address:
            async with aiohttp.ClientSession(
                address,
                headers={"Authorization": f"Bearer {secret}"},
                connector=aiohttp.TCPConnector(limit=0),
                raise_for_status=True,
            ) as session:
                await first_attempt(await deliver(-1), -1)  # so that imports are not what is measured
                began, sent = time.time(), []
                for x in range(rate * SENDING_SECONDS):
                    await asyncio.sleep(began + x / rate - time.time())
                    sent.append(asyncio.create_task(deliver(x)))
                ids = await asyncio.gather(*sent)
            await first_attempt(ids[-1], len(ids) - 1)  # reading the others now would compete with the server
            delays = [await first_attempt(id, x) - (began + x / rate) for x, id in enumerate(ids)]
    percentiles = statistics.quantiles(delays, n=100, method="inclusive")
    return {"median": percentiles[49], "p99": percentiles[98]}


main(blocking(one_worker, two_workers, answered, webhooks))
