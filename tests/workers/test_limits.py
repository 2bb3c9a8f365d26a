"""A connector's `limit`, over runs and processes."""

import asyncio
import time
from itertools import pairwise
from pathlib import Path

import aiohttp
import pytest
from support import virtual
from support.service import Reply, Service
from workers.fleet import effects, send, sent, shut
from workers.waiting import until

import playhead
from playhead.engine.lines import in_line

CLOCKED = """
import asyncio, playhead

@playhead.action
async def tick(context: playhead.Context, seconds: float = 0, pause: float | None = None) -> None:
    context.resources["times"].append((round(asyncio.get_running_loop().time(), 1), context.run_id))
    await asyncio.sleep(seconds)
    if pause and context.attempt == 1:
        raise playhead.ActionError("rate_limited", "slow down", retry_after=pause)
"""


def ticks(count, name="flow", limit="", **arguments):
    Path("clocked.py").write_text(CLOCKED)
    step = f"{{id: a, action: api.tick, with: {arguments}, timeout: 3s, retry: {{attempts: 2, delay: 0}}}}"
    Path(f"{name}.yaml").write_text(
        f"workfile: 1\nname: {name}\ninputs: {{who: {{default: x}}}}\n"
        f"connectors: {{api: {{use: ./clocked.py, limit: {{{limit}}}}}}}\n"
        f"steps: [{{id: each, for_each: range({count}), concurrency: 99, steps: [{step}]}}]"
    )
    return f"{name}.yaml"


class _Now:
    def __format__(self, _):
        return str(virtual.START + round(asyncio.get_running_loop().time() * 1000))


@pytest.fixture
def together(tmp_path, monkeypatch):
    """Runs workfiles at once on a virtual clock, and gives when each attempt began, with its run."""
    monkeypatch.chdir(tmp_path)

    def run(**runs):
        async def main():
            async with virtual.engine("store.db", resources={"times": (times := [])}) as engine:
                engine._store.database.now = _Now()
                ended = await asyncio.gather(
                    *(engine.run(*arguments, id=id) for id, arguments in runs.items())
                )
                assert {run.status for run in ended} == {"completed"}
                return times

        return virtual.run(main())

    return run


def test_runs_share_a_rate_in_turns_and_waiting_uses_no_timeout(together):
    flow = ticks(3, limit="rate: 2/5s")
    assert together(a=[flow], b=[flow]) == [(at, run) for at in (0, 5, 10) for run in "ab"]


def test_a_key_or_another_workflow_has_its_own_limit_unless_a_name_shares_it(together):
    keyed = ticks(1, limit="rate: 1/m, key: inputs.who")
    assert [
        at for at, _ in together(a=[keyed], b=[keyed, {"who": "y"}], c=[ticks(1, "other", "rate: 1/m")])
    ] == [0] * 3
    named = [[ticks(1, name, "rate: 1/minute, name: crm")] for name in ("one", "two")]
    assert [at for at, _ in together(d=named[0], e=named[1])] == [0, 60]


def test_at_once_counts_attempts_until_they_end(together):
    assert [at for at, _ in together(a=[ticks(5, limit="at_once: 2", seconds=2)])] == [0, 0, 2, 2, 4]


def test_a_retry_after_pauses_all_who_share_the_limit(together):
    first, other = (
        ticks(1, name, "at_once: 1, name: crm", pause=pause) for name, pause in (("p", 30), ("q", 0))
    )
    assert [at for at, _ in together(a=[first], b=[other])] == [0, 30, 30]


@pytest.mark.parametrize(
    ("limit", "complaint"),
    [
        ("", "limits nothing"),
        ("rate: 5", "5/s"),
        ("rate: 0.5/s", "1/2s"),
        ("rate: 1/0s", "5/s"),
        ("at_once: 0", "from 1"),
        ("rate: 1/s, key: steps.a", "only inputs"),
        ("rate: 1/s, key: '${{ secrets.K }}'", "secret"),
    ],
)
def test_check_refuses_a_limit_that_cannot_be_meant(together, limit, complaint):
    with pytest.raises(playhead.InvalidFile, match=complaint):
        together(a=[ticks(1, limit=limit)])


def limited(fleet, limit, steps):
    path = Path(fleet.write(f"steps: [{steps}]"))
    path.write_text(path.read_text().replace("./outside.py", f"{{use: ./outside.py, limit: {{{limit}}}}}"))
    return path


def test_a_dead_workers_slot_comes_back_to_a_parked_run(fleet):
    fleet.operator.deploy(limited(fleet, "at_once: 1", send("pay")))
    open_gate, [first] = shut("pay"), fleet.processes()
    fleet.start("a")
    until(sent)
    fleet.start("b")
    until(lambda: fleet.status("b") == "waiting" and not fleet.operator.is_executing("b"))
    assert [line.text for line in in_line(fleet.store, fleet.store.runs.get("b"))] == [
        "waits for its connector's limit."
    ]
    assert fleet.events("attempt_started", "b") == []
    first.kill()
    open_gate()
    fleet.threads()
    fleet.reaches("completed", "b")
    assert ([effect.run for effect in effects()], fleet.status("a")) == (["a", "b"], "held")


def test_an_upgrade_that_raises_a_limit_leaves_nothing_of_the_old_in_line(fleet):
    fleet.operator.deploy(limited(fleet, "rate: 1/h", f"{send('a')}, {send('b')}"))
    fleet.threads()
    fleet.start("r")
    until(lambda: sent() and fleet.status("r") == "waiting" and not fleet.operator.is_executing("r"))
    upgraded = fleet.operator.upgrade("r", file=limited(fleet, "rate: 2/h", f"{send('a')}, {send('b')}"))
    fleet.reaches("completed", upgraded.successor)


def test_a_parked_run_that_nobody_executes_holds_no_other_up(fleet):
    path = limited(fleet, "rate: 1/300ms", send("pay"))
    statuses = [
        fleet.operator.run(path, id=id, park=park).status
        for id, park in zip("abc", [True, True, False], strict=True)
    ]
    assert statuses[::2] == ["completed", "completed"]
    fleet.operator.resume("b")
    assert sorted(effect.run for effect in effects()) == ["a", "b", "c"]


def test_no_window_at_the_service_has_more_than_the_rate(fleet):
    times, service = [], fleet.enter_context(Service())
    service.answer = lambda request: times.append(time.monotonic()) or Reply(200, {})
    Path("flow.yaml").write_text(f"""
workfile: 1
name: flow
connectors: {{api: {{use: http, config: {{base_url: "{service.url}"}}, limit: {{rate: 4/300ms}}}}}}
steps:
- {{id: each, for_each: range(4), concurrency: 4, steps: [{{id: a, action: api.get, with: {{url: /}}}}]}}
""")
    fleet.operator.deploy("flow.yaml")
    fleet.threads(2, most_runs=1)
    fleet.reaches("completed", *map(fleet.start, "abcd"))
    assert min(late - early for early, late in pairwise(sorted(times)[::4])) >= 0.299
    until(lambda: not fleet.store.tickets.any())
    fleet.assert_all_ended_and_replay()


def test_a_request_that_is_slow_to_connect_counts_from_when_it_leaves(tmp_path, monkeypatch):
    times, delays, connect = [], [0.7], aiohttp.TCPConnector.connect

    async def slowly(*arguments, **keywords):
        await asyncio.sleep(delays.pop() if delays else 0)
        return await connect(*arguments, **keywords)

    monkeypatch.setattr(aiohttp.TCPConnector, "connect", slowly)
    with Service() as service:
        service.answer = lambda request: times.append(time.monotonic()) or Reply(200, {})
        (flow := tmp_path / "flow.yaml").write_text(f"""
workfile: 1
name: flow
connectors: {{api: {{use: http, config: {{base_url: "{service.url}"}}, limit: {{rate: 1/400ms}}}}}}
steps:
- {{id: each, for_each: range(2), concurrency: 2, steps: [{{id: a, action: api.get, with: {{url: /}}}}]}}
""")
        assert playhead.run(flow, store=tmp_path / "store.db").status == "completed"
    assert times[1] - times[0] >= 0.399


def test_a_run_that_drains_takes_no_ticket(fleet):
    slow = "{id: slow, run: 'until [ -e done ]; do sleep 0.02; done'}"
    path = limited(
        fleet, "rate: 1/300ms", f"{{id: both, parallel: {{a: [{slow}], b: [{send('x')}, {send('y')}]}}}}"
    )
    draining = fleet.aside("run", path, id="a")
    until(lambda: fleet.store.runs.find("a") and in_line(fleet.store, fleet.store.runs.get("a")) and sent())
    draining._loop.call_soon_threadsafe(draining.engine.drain, 100)
    assert fleet.operator.run(limited(fleet, "rate: 1/300ms", send("z"))).status == "completed"
    Path("done").touch()
