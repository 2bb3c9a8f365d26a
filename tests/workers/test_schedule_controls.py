"""Pauses, backfills and `overlap`, on a clock that the test moves."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from workers.fleet import Blocking, send, sent, shut
from workers.test_schedules import Calendar
from workers.waiting import until

import playhead
from playhead.engine import backfilling
from playhead.runtime.workers.triggers import Triggers
from playhead.store.store import Store
from playhead.values.times import parse_instant

WAITS = "steps: [{id: pause, wait_for: go}]"
TOCK = "tock: {schedule: '@daily', input: {seen: {}}}"
on_sqlite = pytest.mark.parametrize("location", ["sqlite"], indirect=True)


class Day(Calendar):
    """The first of January 2026, with a schedule for each hour."""

    def deploy(self, keys="", steps=WAITS, at="00:30", cron="@hourly", name="tick", more=""):
        self.now = parse_instant(f"2026-01-01T{at}Z")
        trigger = f"{{schedule: '{cron}', input: {{seen: '${{{{ trigger }}}}'}}, {keys}}}"
        self.fleet.deploy(f"inputs: {{seen: object}}\ntriggers: {{{name}: {trigger}, {more}}}\n{steps}")

    def at(self, when):
        """Has a scheduler that has just started do all that it can."""
        self.now, scheduler = parse_instant(f"2026-01-01T{when}Z"), self.scheduler()
        until(lambda: scheduler.fire_due() != self.now)

    def backfill(self, start=0, end=23, operator=None, **options):
        times = {"from_": f"2026-01-01T{start:02}:00", "until": f"2026-01-01T{end:02}:00"}
        return (operator or self.fleet.operator).backfill("flow", **times, **options)

    def another_operator(self):
        (operator := Blocking(self.fleet, self.fleet.location)).engine._clock = self.clock
        return operator

    def hours(self):
        return [int(when[6:8]) for when in self.fired()]

    def outcomes(self):
        return [delivery.outcome for delivery in self.fleet.operator.deliveries("flow")][::-1]

    def acts(self):
        return [deed.action for deed in self.fleet.operator.audit() if deed.action not in ("deploy", "start")]

    def latest(self):
        return self.fleet.operator.list()[0].id

    def as_if_by_the_first_release(self):
        self.fleet.store.database.execute("DELETE FROM occurrences")
        self.fleet.store.database.execute("UPDATE runs SET actor = NULL")


@pytest.fixture
def day(fleet):
    return Day(fleet)


@on_sqlite
@pytest.mark.parametrize(("missed", "hours"), [("latest", [3]), ("all", [1, 2, 3]), ("skip", [])])
def test_a_pause_outlasts_a_deployment_and_missed_decides_afterwards(day, fleet, missed, hours):
    day.deploy(f"missed: {missed}")
    for _ in range(2):
        [state] = fleet.operator.pause("flow")
    assert (state.paused, state.next_at) == (True, None)
    day.deploy(f"missed: {missed}, label: Anew", at="00:45")
    day.at("03:00")
    assert day.hours() == []
    for _ in range(2):
        fleet.operator.unpause("flow", "tick")
    day.at("03:20")
    assert (day.hours(), day.acts()) == (hours, ["unpause tick", "pause schedules"])


@on_sqlite
def test_one_schedule_can_leave_a_pause_of_all(day, fleet):
    day.deploy(more="tock: {schedule: '@daily', input: {seen: {}}}, rung: {event: ring, input: {seen: {}}}")
    fleet.operator.pause("flow")
    assert [state.paused for state in fleet.operator.unpause("flow", "tock")] == [True, False, False]
    with pytest.raises(playhead.InvalidInput, match="not a schedule"):
        fleet.operator.pause("flow", "rung")
    with pytest.raises(playhead.UnknownRun, match="Did you mean"):
        fleet.operator.pause("flow", "tickk")


@on_sqlite
@pytest.mark.parametrize("cron", ["@hourly", "15 * * * *"])
@pytest.mark.parametrize("is_undeployed", [False, True])
def test_a_pause_follows_a_schedule_that_is_renamed(day, fleet, cron, is_undeployed):
    operator = fleet.operator
    day.deploy(more=TOCK)
    operator.pause("flow", "tick")
    if is_undeployed:
        operator.undeploy("flow")
    day.deploy(name="renamed", cron=cron, more=TOCK.replace("tock", "daily"))
    assert [state.paused for state in operator.triggers("flow")] == [True, False]
    day.at("02:20")
    assert day.hours() == [] and "pause renamed" in day.acts()
    operator.unpause("flow", "renamed")
    operator.rollback("flow")
    assert [state.paused for state in operator.triggers("flow")] == [False, False]


def test_a_pause_that_comes_as_a_schedule_fires_stops_it(day, fleet, monkeypatch):
    day.deploy()
    readable = Triggers.readable
    monkeypatch.setattr(
        Triggers, "readable", lambda *given: fleet.operator.pause("flow") and readable(*given)
    )
    day.at("01:00")
    assert day.hours() == []


def test_backfills_and_schedulers_that_meet_give_each_occurrence_one_run(day, fleet, monkeypatch):
    monkeypatch.setattr(backfilling, "_AT_ONCE", 3)
    day.deploy("missed: all")
    day.now, gate = parse_instant("2026-01-01T22:30Z"), threading.Barrier(4)
    fire = Triggers.fire
    monkeypatch.setattr(Triggers, "fire", lambda *a, **k: time.sleep(0.005) or fire(*a, **k))

    def catch_up():
        with Store.open(fleet.location) as store:
            gate.wait()
            time.sleep(0.05)
            day.scheduler(store).fire_due()

    def backfill(operator):
        gate.wait()
        day.backfill(operator=operator)

    with ThreadPoolExecutor(4) as pool:
        jobs = [pool.submit(backfill, day.another_operator()) for _ in range(2)]
        for job in [*jobs, pool.submit(catch_up), pool.submit(catch_up)]:
            job.result()
    assert sorted(day.hours()) == [*range(23)]


@on_sqlite
def test_a_backfill_that_was_cut_short_goes_on_and_leaves_out_the_future(day, fleet, monkeypatch):
    day.deploy("when: \"'T02' not in trigger.at\"", at="05:30")
    listed = day.backfill(dry_run=True)
    assert [one.outcome for one in listed.occurrences] == ["due", "due", "rejected", "due", "due", "due"]
    assert (listed.until, day.outcomes(), day.acts()) == ("2026-01-01T05:30:00.000Z", [], [])
    fire, breath = Triggers.fire, iter(range(3))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(backfilling, "_AT_ONCE", 2)
        patch.setattr(Triggers, "fire", lambda *a, **k: (fire(*a, **k), 1 / (next(breath, -1) + 1))[0])
        day.backfill()
    with playhead.acting("kim", "the outage"):
        assert day.backfill(operator=day.another_operator()).had_runs == 2
    assert day.hours() == [0, 1, 3, 4, 5]
    assert (run := fleet.operator.get(day.latest())).actor == "kim" and run.reason == "the outage"
    day.at("06:00")
    assert day.hours()[5:] == [6]


@pytest.mark.parametrize("removal", [None, "prune", "delete"])
def test_a_backfill_knows_what_the_first_release_fired(day, fleet, removal):
    day.deploy(steps="steps: [{id: a, set: 1}]")
    day.at("02:10")
    fleet.operator.resume(id := day.latest())
    day.as_if_by_the_first_release()
    if removal:
        getattr(fleet.operator, removal)(0 if removal == "prune" else [id])
    assert [one.at[11:13] for one in day.backfill().occurrences] == ["00", "01"]


@on_sqlite
def test_a_backfill_repeats_nothing_after_a_schedule_has_changed(day):
    day.deploy()
    day.at("01:00")
    day.deploy(at="01:10", name="renamed")
    assert [one.at[11:13] for one in day.backfill(dry_run=True).occurrences] == ["00"]
    day.deploy(at="03:30", cron="15 * * * *")
    with pytest.raises(playhead.InvalidInput, match="another rule"):
        day.backfill()
    day.backfill(2)
    assert day.hours() == [1, 2, 3]


@on_sqlite
@pytest.mark.parametrize("has_a_gap", [False, True])
def test_a_backfill_repeats_nothing_after_a_schedule_is_both_renamed_and_retimed(day, fleet, has_a_gap):
    day.deploy(more=TOCK)
    day.at("01:00")
    if has_a_gap:
        fleet.deploy("steps: []")
    day.deploy(at="03:30", name="later", cron="15 * * * *", more=TOCK)
    with pytest.raises(playhead.InvalidInput, match='"later" may be the former "tick"'):
        day.backfill()
    assert len(day.backfill(trigger="tock", dry_run=True).occurrences) == 1  # it stood beside the old name
    day.backfill(2)
    assert day.hours() == [1, 2, 3]


@on_sqlite
def test_a_backfills_days_are_the_workflows_and_its_range_is_bounded(fleet):
    calendar = Calendar(fleet)
    calendar.deploy("2026-12-01T00:00Z", "30 0-2 * * *")

    def times(start, end):
        done = fleet.operator.backfill("flow", from_=start, until=end, dry_run=True)
        return [one.at[11:16] for one in done.occurrences]

    assert times("2026-03-08", "2026-03-09") == ["05:30", "06:30", "07:00"]
    assert times("2026-11-01", "2026-11-02") == ["04:30", "05:30", "07:30"]
    assert times("2026-11-01T04:30Z", "2026-11-01T05:30Z") == ["04:30"]
    for start, end, words in [
        ("1970-01-01", "9000-01-01", "10,000"),
        ("2026-01-01", "2026-01-01", "empty"),
        ("2027-01-01", "2028-01-01", "yet to come"),
        ("0001-01-01", "2026-01-01", "not a date"),
    ]:
        with pytest.raises(playhead.InvalidInput, match=words):
            times(start, end)


def test_skip_gives_way_to_a_run_its_successor_and_its_fork(day, fleet):
    operator = fleet.operator
    day.deploy("overlap: skip")
    day.at("01:00")
    day.as_if_by_the_first_release()
    operator.resume(first := day.latest(), park=True)
    day.at("02:00")
    day.deploy("overlap: skip", WAITS + "\noutput: 1", at="02:30")
    successor = operator.upgrade(first).successor
    day.at("03:00")
    operator.cancel(successor)
    fork = operator.fork(first, park=True).id
    day.at("04:00")
    operator.cancel(fork)
    day.at("05:00")
    assert day.outcomes() == ["started", "skipped", "skipped", "skipped", "started"]
    assert [delivery.run for delivery in operator.deliveries("flow")[1:4]] == [fork, successor, first]


@on_sqlite
@pytest.mark.parametrize("overlap", ["skip", "replace"])
def test_a_backfill_is_outside_overlap(day, fleet, overlap):
    day.deploy(f"overlap: {overlap}", at="02:30")
    day.backfill(0, 2)
    day.at("03:00")
    day.backfill()
    assert day.hours() == [0, 1, 3, 2] and "cancel" not in day.acts()


def test_a_replacement_starts_once_after_the_old_runs_undo_however_long_that_takes(day, fleet):
    steps = f"steps: [{send('book', undo=[json.loads(send('unbook'))])}, {{id: w, wait_for: go}}]"
    day.deploy("overlap: replace, missed: skip", steps)
    day.at("01:00")
    fleet.operator.resume(old := day.latest(), park=True)
    let_go = shut("unbook")
    day.at("02:00")
    winding = fleet.aside("resume", old)
    until(lambda: "unbook" in sent())
    day.at("02:20")
    assert day.backfill(2, 3).occurrences == [] and day.hours() == [1]
    let_go()
    assert winding.result().status == "cancelled"
    stores = [fleet.enter_context(Store.open(fleet.location)) for _ in range(2)]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda store: day.scheduler(store).fire_due(), stores))
    assert (day.hours(), day.outcomes()) == ([1, 2], ["started", "replacing", "started"])
    assert day.acts() == ["cancel"]


@pytest.mark.parametrize(("is_rolled_back", "then"), [(False, "03:15"), (True, "03:00")])
def test_a_replacement_outlasts_a_change_of_its_schedule(day, fleet, is_rolled_back, then):
    day.deploy("overlap: replace, missed: all")
    day.at("01:00")
    day.at("02:00")
    day.deploy("overlap: replace, missed: all", at="02:20", cron="15 * * * *")
    if is_rolled_back:
        fleet.operator.rollback("flow")
    day.at("02:30")
    assert day.hours() == [1]
    assert fleet.operator.resume(day.latest()).status == "cancelled"
    day.at("02:40")
    assert day.fired() == ["01-01T01:00", "01-01T02:00"]
    assert day.outcomes() == ["started", "replacing", "started"]  # the new rule does not reach back to 02:15
    day.at("03:20")
    assert then in fleet.operator.deliveries("flow")[0].message


@on_sqlite
def test_nothing_is_cancelled_for_an_occurrence_that_would_not_start(day):
    day.deploy('overlap: replace, when: "\'T02\' not in trigger.at", id: "r${{ trigger.at[:10] }}"')
    for hour in (1, 2, 3):
        day.at(f"0{hour}:00")
    assert (day.outcomes(), day.acts()) == (["started", "rejected", "repeated"], [])
