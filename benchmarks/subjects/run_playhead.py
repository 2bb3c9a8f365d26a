"""Playhead as it ships: a deployed workfile, with every step validated, recorded and synced."""

import asyncio
import json
import subprocess
import sys
import time
from contextlib import contextmanager

from common import AT_ONCE, Stopwatch, blocking, limited, main
from deployed import WORKFILES, deployed, store_in

import playhead


async def timed_run(name, input, expected, folder, url):
    async with deployed(name, folder, url) as (engine, deployment):
        with database_costs(url) as costs, Stopwatch() as figures:
            run = await engine.run(deployment, input, id="timed")
        assert run.output == expected, run.error
        [(commits,)] = engine._store.database.query("SELECT count(*) FROM batches")
    return figures | costs | {"commits": commits}


async def chain(n, folder, url):
    return await timed_run("chain", {"n": n}, n, folder, url)


async def chain_def(n, folder, url):
    return await timed_run("chain_def", {"n": n}, n, folder, url)


async def chain_written_out(n, folder, url):
    """Each step is one of its own in the file, so each expression is compiled for a single use."""
    before = ["0", *(f"steps.s{x}.output" for x in range(n - 1))]
    steps = [
        {"id": f"s{x}", "action": "work.inc", "with": {"x": f"${{{{ {e} }}}}"}} for x, e in enumerate(before)
    ]
    workfile = {"workfile": 1, "name": "long", "connectors": {"work": "./work.py"}, "steps": steps}
    (folder / "long.yaml").write_text(json.dumps(workfile))
    (folder / "work.py").write_text((WORKFILES / "work.py").read_text())
    return await timed_run(folder / "long", {}, n, folder, url)


async def fanout(n, folder, url):
    return await timed_run("fanout", {"n": n}, list(range(1, n + 1)), folder, url)


async def fanout_def(n, folder, url):
    return await timed_run("fanout_def", {"n": n}, list(range(1, n + 1)), folder, url)


async def chain_http(n, folder, url, at_once=1):
    from adding_server import adding_server  # not at the top, where "process start" would pay for aiohttp

    import playhead.connectors.builtin.http.client  # noqa: F401  (the first attempt would)

    with adding_server() as address:
        input = {"n": n, "url": address, "at_once": at_once}
        return await timed_run("http", input, list(range(1, n + 1)), folder, url)


async def fanout_http(n, folder, url):
    return await chain_http(n, folder, url, AT_ONCE)


async def runs(n, folder, url):
    async with deployed("three", folder, url) as (engine, deployment):
        with database_costs(url) as costs, Stopwatch() as figures:
            results = await limited(lambda x: engine.run(deployment, {"x": x}), n)
    assert [run.output for run in results] == list(range(3, n + 3))
    return figures | costs


async def replay(n, folder, url):
    await chain(n, folder, url)
    playhead.replay  # noqa: B018  (imports it)
    with Stopwatch() as figures:
        assert playhead.replay("timed", store=store_in(folder, url)).output == n
    return figures


async def start(n, folder, url):
    async with deployed("three", folder, url) as (engine, deployment):
        with Stopwatch() as figures:
            assert (await engine.run(deployment, {"x": 0})).output == 3
    return figures


async def wake(n, folder, url):
    """From `start` and from `signal` to the next attempt, on an idle worker in another process."""
    import statistics  # not at the top, where "process start" would pay for it

    async with deployed("wake", folder, url) as (engine, deployment):
        command = [sys.executable, "-m", "playhead", "--store", store_in(folder, url), "worker"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as worker:
            try:
                delays = [await one_wake(engine, deployment) for _ in range(n + 1)][1:]
            finally:
                worker.terminate()
    started, signalled = map(statistics.median, zip(*delays, strict=True))
    return {"after_start": started, "after_signal": signalled}


async def one_wake(engine, deployment):
    async def reached(status):
        while (current := await engine.get(run.id)).status != status:
            await asyncio.sleep(0.03)
        return current

    started_at = time.time()
    run = await engine.start(deployment)
    await reached("waiting")
    signalled_at = time.time()
    await engine.signal(run.id, "go")
    started, signalled = (await reached("completed")).output
    return started - started_at, signalled - signalled_at


@contextmanager
def database_costs(url):
    """On PostgreSQL: the CPU time of the processes that serve the engine, and the bytes of log and tables."""
    costs = {}
    if url is None:
        yield costs
        return
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        before = _spent(connection)
        yield costs
        costs.update({name: spent - before[name] for name, spent in _spent(connection).items()})


def _spent(connection):
    pids = connection.execute("SELECT pid FROM pg_stat_activity WHERE application_name = 'playhead'")
    nanoseconds = 0
    for (pid,) in pids.fetchall():
        with open(f"/proc/{pid}/schedstat") as statistics_file:
            nanoseconds += int(statistics_file.read().split()[0])
    log, tables = connection.execute(
        "SELECT pg_current_wal_lsn() - '0/0', sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
    ).fetchone()
    return {"server_seconds": nanoseconds / 1e9, "log_bytes": int(log), "table_bytes": int(tables)}


WORKLOADS = chain, chain_def, chain_written_out, chain_http, fanout, fanout_def, fanout_http
main(blocking(*WORKLOADS, runs, replay, start, wake))
