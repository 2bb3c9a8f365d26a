"""Waits where other engines lose them: at the end of a block, and while a run is being taken up."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from playhead.runtime.host.loader import Loader

WAIT = "[{id: go, wait_for: go}]"


@pytest.mark.parametrize(
    ("kind", "output"),
    [
        (f"route: 1, cases: {{1: {WAIT}}}", 7),
        (f"choose: [{{when: true, steps: {WAIT}}}]", 7),
        (f"parallel: {{a: [{{id: one, set: 1}}], b: {WAIT}}}", {"a": 1, "b": 7}),
        (f"for_each: [1], steps: {WAIT}", [7]),
        (f"repeat: 1, steps: {WAIT}", 7),
        (f"states: {{only: {{steps: {WAIT}}}}}", 7),
        (f"fail: flop, on_error: {WAIT}", 7),
        ("call: ./kid.yaml", 7),
    ],
)
def test_a_wait_that_is_last_still_blocks_after_a_restart(bench, kind, output):
    bench.flow(f"steps: {WAIT}", "kid")
    assert bench.run(f"steps: [{{id: last, {kind}}}]", park=True).status == "waiting"
    assert bench.call("resume", "r", park=True, discard_checkpoint=True).status == "waiting"
    bench.call("signal", "r", "go", 7)
    assert bench.call("resume", "r").output == output


@pytest.mark.parametrize("loading", ["r", "r/kid@1"])
def test_an_event_that_arrives_while_a_run_is_rebuilt_is_taken_once(bench, monkeypatch, loading):
    bench.flow("steps: [{id: each, repeat: 2, steps: [{id: go, wait_for: go}], collect: true}]", "kid")
    bench.run("steps: [{id: kid, call: ./kid.yaml}]", park=True)
    build = Loader.build

    def interrupted(loader, *arguments):
        run = build(loader, *arguments)
        if run.id == loading:
            with ThreadPoolExecutor() as elsewhere:
                elsewhere.submit(bench.call, "signal", "r", "go", "first").result()
        return run

    with monkeypatch.context() as patch:
        patch.setattr(Loader, "build", interrupted)
        assert bench.call("resume", "r", park=True).status == "waiting"
    assert bench.types("r/kid@1").count("wait_ended") == 1
    bench.call("signal", "r", "go", "second")
    assert bench.call("resume", "r").output == ["first", "second"]
