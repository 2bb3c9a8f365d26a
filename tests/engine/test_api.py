"""The Python interface."""

import asyncio
import gc
import logging
from functools import partial

import pytest

import playhead

DOUBLE = """
    inputs: {n: integer}
    steps: [{id: double, set: "${{ inputs.n * 2 }}"}]
"""
WAIT = "steps: [{id: go, wait_for: go}]"
LIST = "steps: [{id: files, action: file.list, with: {glob: '*.yaml'}}]"


def test_every_public_name_exists():
    assert [getattr(playhead, name).__name__ for name in playhead.__all__] == playhead.__all__


def test_run_and_replay_need_no_event_loop(bench):
    run = playhead.run(bench.flow(DOUBLE), {"n": 3}, store=bench.store)
    assert (run.status, run.input, run.output, run.error) == ("completed", {"n": 3}, 6, None)
    assert bench.call("get", run.id) == run
    assert playhead.replay(run.id, store=bench.store).output == 6


@pytest.mark.parametrize(("given", "after"), [(700, 50_000), (900, 900)])
def test_the_collectors_threshold_is_raised_unless_the_program_has_set_it(bench, request, given, after):
    request.addfinalizer(partial(gc.set_threshold, *gc.get_threshold()))
    gc.set_threshold(given)
    playhead.run(bench.flow(DOUBLE), {"n": 3}, store=bench.store)
    assert gc.get_threshold()[0] == after


def test_a_failed_run_is_returned_and_never_resumed(bench):
    run = bench.run("steps: [{id: no, fail: Out of tea}]")
    assert (run.status, run.output) == ("failed", None)
    assert run.error == {"code": "error", "message": "Out of tea", "step": "no", "details": None}
    with pytest.raises(RuntimeError, match="playhead fork r"):
        bench.call("resume", "r")


@pytest.mark.parametrize(
    ("input", "complaint"),
    [
        ({}, "n: it is required"),
        ({"n": "3"}, "integer"),
        ({"n": True}, "integer"),
        ({"n": 1, "nn": 2}, "no such input"),
        ({"n": float("nan")}, "not JSON"),
        ({"n": b"3"}, "not JSON"),
        ({"n": "x" * (64 * 2**20)}, "too_large"),
        ([3], "must be a mapping"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_creates_no_run(bench, input, complaint):
    with pytest.raises(playhead.InvalidInput, match=complaint):
        bench.run(DOUBLE, input)
    assert bench.call("list") == []


def test_a_broken_workfile_creates_no_run(bench):
    with pytest.raises(playhead.InvalidFile, match=r'flow\.yaml:3:\d+: .*Did you mean "when"'):
        bench.run("steps: [{id: a, set: 1, whne: true}]")
    assert bench.call("list") == []


@pytest.mark.parametrize("id", ["", "a/b", "a b", "a@1", "é", "x" * 129, "r\n"])
def test_a_malformed_id_is_refused(bench, id):
    with pytest.raises(playhead.InvalidInput, match="128"):
        bench.run(WAIT, id=id, park=True)


def test_an_id_that_is_taken_starts_nothing(bench):
    first = bench.run(DOUBLE, {"n": 1})
    with pytest.raises(playhead.InvalidInput, match="exists already"):
        bench.run("steps: [{id: a, run: touch ran}]")
    assert bench.call("get", "r") == first
    assert not (bench.folder / "ran").exists()


@pytest.mark.parametrize("method", ["get", "resume", "cancel", "history", "replay"])
def test_an_unknown_run_is_named(bench, method):
    with pytest.raises(playhead.UnknownRun, match=r"no run .nope."):
        bench.call(method, "nope")


def test_park_signal_and_resume(bench):
    assert bench.run(WAIT, park=True).status == "waiting"
    assert bench.call("signal", "r", "go", {"by": "kim"}, key="once")
    assert not bench.call("signal", "r", "go", {"by": "ada"}, key="once")
    assert [message["payload"] for message in bench.call("messages", "r")] == [{"by": "kim"}]
    assert bench.call("resume", "r").output == {"by": "kim"}


def test_a_payload_over_the_limit_is_refused_and_the_run_is_unharmed(bench):
    bench.run(WAIT, park=True)
    with pytest.raises(playhead.InvalidInput, match=r"too_large.*64 MiB"):
        bench.call("signal", "r", "go", "x" * 64 * 2**20)
    assert bench.call("messages", "r") == []
    assert bench.call("cancel", "r").status == "cancelled"


def test_a_final_run_never_changes(bench):
    run, history = bench.run(DOUBLE, {"n": 1}), bench.call("history", "r")
    assert bench.call("resume", "r") == bench.call("cancel", "r") == run
    with pytest.raises(playhead.RunStateError, match='"r"'):
        bench.call("signal", "r", "go")
    assert bench.call("history", "r") == history


def test_one_engine_runs_many_at_once_and_hears_another(bench):
    async def main():
        async with playhead.Engine(bench.store) as engine, playhead.Engine(bench.store) as other:
            started, deployment = asyncio.Queue(), await engine.deploy(bench.flow(WAIT))
            runs = asyncio.gather(*(engine.run(deployment, on_start=started.put_nowait) for _ in range(20)))
            for _ in range(20):
                id = await started.get()
                await other.signal(id, "go", id)
            return await runs

    runs = asyncio.run(main())
    assert len({run.id for run in runs}) == 20
    assert all(run.output == run.id for run in runs)


def test_a_caller_cannot_change_a_run_through_the_values_it_holds(bench):
    async def main():
        path = bench.flow(
            'inputs: {a: array}\nsteps: [{id: go, wait_for: go}]\noutput: ["${{ inputs.a }}", [0]]'
        )
        async with playhead.Engine(bench.store) as engine:
            deployment, outputs = await engine.deploy(path), []
            for id in "rs":
                given = [1]
                run = await engine.run(deployment, {"a": given}, id=id, park=True)
                given.append(2)
                run.input["a"].append(3)
                await engine.signal(id, "go")
                output = (await engine.resume(id)).output
                outputs.append(str(output))
                output[1].append(4)
            return outputs

    assert asyncio.run(main()) == ["[[1], [0]]"] * 2


def test_on_event_gets_the_history_and_its_exceptions_are_only_logged(bench, caplog):
    seen = []

    def on_event(event):
        seen.append(event)
        raise KeyError("mine")

    with caplog.at_level(logging.WARNING, "playhead"):
        assert bench.run(LIST, hooks={"on_event": on_event}).status == "completed"
    assert seen == bench.call("history", "r")
    assert [event["seq"] for event in seen] == [1, 2, 3, 4, 5]
    assert caplog.text.count("on_event raised") == 5
    assert bench.call("history", "r", after=3) == seen[3:]


def test_an_exception_in_before_dispatch_holds_the_run_until_it_is_resumed(bench):
    def refuse(run_id, position):
        raise PermissionError(f"not {run_id} {position}")

    assert bench.run(LIST, hooks={"before_dispatch": refuse}).status == "held"
    assert "not r files" in bench.call("history", "r")[-1]["message"]
    assert bench.call("resume", "r").output == ["flow.yaml"]
    assert bench.types()[:5] == ["run_started", "dispatch_failed", "resumed", "released", "attempt_started"]


def test_a_hook_that_is_a_coroutine_is_refused(bench):
    with pytest.raises(playhead.InvalidInput, match="async def"):
        playhead.Engine(bench.store, on_event=asyncio.sleep)


def test_list_filters_top_level_runs_newest_first(bench):
    bench.flow(DOUBLE, "kid")
    bench.run(DOUBLE, {"n": 1}, id="a")
    bench.run("steps: [{id: kid, call: ./kid.yaml, with: {n: 1}}, {id: no, fail: No}]", id="b")
    bench.run(DOUBLE, {"n": 2}, id="c")

    def ids(**filters):
        return "".join(run.id for run in bench.call("list", **filters))

    with pytest.raises(playhead.InvalidInput, match="The limit is -1"):
        ids(limit=-1)
    assert (ids(), ids(limit=2), ids(before="c"), ids(since="1h")) == ("cba", "cb", "ba", "cba")
    assert (ids(status="completed"), ids(error_code="error"), ids(input={"n": 1})) == ("ca", "b", "a")
    assert ids(workflow="kid") == ""


@pytest.mark.parametrize(
    "value", ["float('nan')", "[float('inf')]", "b'x'", "{'a': '\\ud800'}", "{1, 2}", "object()"]
)
def test_a_result_that_is_not_json_fails_its_step_and_nothing_else(bench, value):
    bench.write(
        "odd.py",
        f"""
        import playhead

        @playhead.action
        async def give():
            return {value}
        """,
    )
    run = bench.run("""
        connectors: {odd: ./odd.py}
        steps: [{id: give, action: odd.give, retry: 3, on_error: continue}]
        output: ${{ steps.give.error.code }}
    """)
    assert run.output == "invalid_output"
    assert bench.types().count("attempt_started") == 1
    assert bench.call("replay", "r", verify=True).output == "invalid_output"


def test_a_live_run_sees_a_result_as_its_history_gives_it(bench):
    bench.write(
        "odd.py",
        """
        import playhead

        @playhead.action
        async def give():
            return {"z": (1, 1.0, -0.0, 10**30, 1e300), "a": "\\0\\u2028"}
        """,
    )
    run = bench.run("""
        connectors: {odd: ./odd.py}
        steps: [{id: give, action: odd.give}]
        output: ["${{ steps.give.output }}", "${{ steps.give.output | to_json }}"]
    """)
    assert repr(run.output[0]) == repr({"z": [1, 1.0, -0.0, 10**30, 1e300], "a": "\0\u2028"})
    assert repr(bench.call("replay", "r", verify=True).output) == repr(run.output)


def test_work_apart_is_done_in_the_same_name(tmp_path):
    async def main():
        async with playhead.Engine(str(tmp_path / "store.db")) as engine:
            with playhead.acting("kim", "a typo"):
                await engine.apart(lambda other: other.set_state("flow", "key", 1))
            return await engine.audit()

    assert [(deed.actor, deed.reason) for deed in asyncio.run(main())] == [("kim", "a typo")]
