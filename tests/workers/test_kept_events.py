"""A published event is kept for the waits that begin later, and the store decides what "later" means."""

import io
from concurrent.futures import ThreadPoolExecutor

import pytest
from workers.fleet import Blocking

import playhead
from playhead.runtime.workers import publishing
from playhead.values import limits

PAID = "{id: %s, wait_for: paid, match: {order: 7}%s}"


def park(fleet, *waits, id="r"):
    """A run that begins these waits once it is sent `go`."""
    steps = ", ".join(["{id: gate, wait_for: go}", *waits])
    return fleet.operator.run(fleet.write(f"steps: [{steps}]"), id=id, park=True)


def go(fleet, id="r"):
    fleet.operator.signal(id, "go")
    return fleet.operator.resume(id, park=True)


def taken(fleet, id="r"):
    return [event["payload"].get("n") for event in fleet.events("wait_ended", id) if event["name"] == "paid"]


def test_each_run_takes_once_and_in_order_what_was_published_since_it_began(fleet):
    fleet.operator.publish("paid", {"order": 7, "n": "too early"})
    for id in "rs":
        park(fleet, *(PAID % (name, "") for name in "abc"), id=id)
    for payload in [{"order": 7, "n": 1}, {"order": 8}, {"order": 7.0, "n": 2}]:
        assert fleet.operator.publish("paid", payload).waits == 0
    assert [go(fleet, id).status for id in "rs"] == ["waiting"] * 2
    assert taken(fleet) == taken(fleet, "s") == [1, 2]


@pytest.mark.parametrize(
    "wait",
    [
        "{id: a, wait_for: paid}",
        PAID % ("a", ", since: '${{ now }}'"),
        PAID % ("a", ", schema: {required: [sum]}"),
    ],
)
def test_no_match_or_a_since_or_a_schema_rules_a_kept_event_out(fleet, wait):
    park(fleet, wait)
    fleet.operator.publish("paid", {"order": 7})
    assert go(fleet).status == "waiting"


def test_it_is_kept_for_seven_days(fleet):
    park(fleet, PAID % ("a", ""))
    engine = fleet.operator.engine
    clock = engine._clock
    engine._execution.publisher._clock = lambda: clock() - limits.KEPT_EVENT_MS - 1
    fleet.operator.publish("paid", {"order": 7})
    engine._execution.publisher._clock = clock
    assert go(fleet).status == "waiting"
    fleet.operator.prune("30d")
    assert not fleet.store.database.query("SELECT 1 FROM events UNION SELECT 1 FROM event_traits")


def test_a_fork_takes_what_its_source_did_not(fleet):
    park(fleet, PAID % ("a", ""), PAID % ("b", ""), PAID % ("c", ""))
    fleet.operator.publish("paid", {"order": 7, "n": 1})
    go(fleet)
    fleet.operator.publish("paid", {"order": 7, "n": 2})  # it is on its way when the run is cancelled
    fleet.operator.cancel("r")
    fleet.operator.publish("paid", {"order": 7, "n": 3})
    assert (fleet.operator.fork("r", id="f").status, taken(fleet, "f")) == ("completed", [1, 2, 3])


@pytest.mark.parametrize("call", ["c", "renamed"])
def test_a_child_in_a_fork_takes_nothing_that_it_had_under_another_name(fleet, call):
    fleet.write(f"steps: [{PAID % ('a', '')}, {PAID % ('b', '')}]", "child")
    main = "steps: [{id: %s, call: ./child.yaml, retry: {attempts: 2, delay: 0}}]"
    fleet.operator.run(fleet.write(main % "c"), id="r", park=True)
    if call == "c":  # its second visit has the event
        fleet.operator.cancel("r/c@1")
        fleet.operator.resume("r", park=True)
    fleet.operator.publish("paid", {"order": 7, "n": 1})
    fleet.operator.resume("r", park=True)
    fleet.operator.cancel("r")
    fleet.operator.publish("paid", {"order": 7, "n": 2})
    rename = {} if call == "c" else {"c": call}
    fleet.operator.fork("r", id="f", file=fleet.write(main % call), rename=rename, park=True)
    assert taken(fleet, f"f/{call}@1") == [1, 2]


def test_no_event_is_lost_between_a_publisher_and_a_wait_that_begins_at_that_instant(fleet):
    ids = [f"r{n}" for n in range(25)]
    for id in ids:
        park(fleet, "{id: a, wait_for: paid, match: {id: '${{ run.id }}'}}", id=id)
    publisher = Blocking(fleet, fleet.location)
    with ThreadPoolExecutor(1) as pool:
        for id in ids:
            publishing = pool.submit(publisher.publish, "paid", {"id": id})
            go(fleet, id), publishing.result()
    fleet.work_until_idle()
    assert {fleet.status(id) for id in ids} == {"completed"}


@pytest.mark.parametrize("send", ["emit", "publish", "signal"])
def test_a_wait_that_is_stored_hears_a_sender_whose_clock_is_behind(fleet, send):
    fleet.operator.run(
        fleet.write("steps: [{id: a, wait_for: paid, since: '${{ now }}'}]"), id="r", park=True
    )
    late = Blocking(fleet, fleet.location)
    clock = late.engine._clock
    late.engine._clock = lambda: clock() - 60_000
    if send == "emit":
        late.run(fleet.write("steps: [{id: reply, emit: paid}]", "replier"))
    else:
        late.publish("paid") if send == "publish" else late.signal("r", "paid")
    assert fleet.operator.resume("r", park=True).status == "completed"


def test_a_large_payload_is_stored_once_and_handed_on_in_slices(fleet, monkeypatch, tmp_path):
    monkeypatch.setattr(publishing, "WAITS_AT_ONCE", 3)
    ids, payload = [f"r{n}" for n in range(10)], {"text": "x" * 100_000}
    for id in ids:
        fleet.operator.run(fleet.write("steps: [{id: a, wait_for: paid}]"), id=id, park=True)
    assert fleet.operator.publish("paid", payload).waits == 10
    assert fleet.operator.messages("r0")[0]["payload"] == payload
    elsewhere = Blocking(fleet, tmp_path / "elsewhere.db")
    elsewhere.import_(io.BytesIO(fleet.export("r0")))
    fleet.work_until_idle()
    fleet.operator.prune("30d")
    assert fleet.operator.get("r9").output == elsewhere.resume("r0").output == payload
    sizes = (
        f"SELECT coalesce(sum(length(data)), 0) FROM {t}"
        for t in ("large_values", "shared_values", "batches", "inbox")
    )
    assert sum(fleet.store.database.query(sql)[0][0] for sql in sizes) < 150_000
    assert playhead.replay(io.BytesIO(fleet.export("r9"))).output == payload


def test_a_run_takes_an_event_once_though_two_waits_begin_while_it_is_on_its_way(fleet):
    both = "{id: both, parallel: {x: [%s], y: [%s]}}"
    park(fleet, "{id: tell, emit: paid, with: {order: 7, n: 1}}", both % (PAID % ("a", ""), PAID % ("b", "")))
    assert (go(fleet).status, taken(fleet)) == ("waiting", [1])


@pytest.mark.parametrize("payload", [1, None, "a"])
def test_an_event_that_is_large_for_its_name_alone_is_taken(fleet, payload):
    name = "x" * 3000
    fleet.operator.run(fleet.write(f"steps: [{{id: w, wait_for: {name}}}]"), id="r", park=True)
    fleet.operator.publish(name, payload)
    run = fleet.operator.resume("r", park=True)
    assert (run.status, run.output) == ("completed", payload)
