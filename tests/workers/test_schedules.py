"""Schedules, on a clock that the test moves."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from workers.waiting import until

from playhead.runtime.catalog import Catalog
from playhead.runtime.workers.schedules import Scheduler
from playhead.runtime.workers.triggers import Triggers
from playhead.store.store import Store
from playhead.values.times import format_instant, parse_instant

MINUTE = 60_000
SPRING, AUTUMN = "2026-03-08T04:00Z", "2026-11-01T03:00Z"  # three hours before New York's clocks change


class Calendar:
    def __init__(self, fleet):
        self.fleet, self.now = fleet, 0
        fleet.operator.engine._clock = self.clock

    def clock(self):
        return self.now

    def deploy(self, at, cron, missed="latest", zone="America/New_York"):
        self.now = parse_instant(at)
        self.fleet.deploy(f"""
            timezone: {zone}
            inputs: {{seen: object}}
            triggers:
              tick: {{schedule: "{cron}", missed: {missed}, input: {{seen: "${{{{ trigger }}}}"}}}}
            steps: [{{id: show, set: "${{{{ run.trigger }}}}"}}]
        """)

    def scheduler(self, store=None):
        store = store or self.fleet.store
        return Scheduler(
            store, catalog := Catalog(store.contents.read), self.clock, Triggers(store, catalog, self.clock)
        )

    def come_back(self, at):
        """Gives the instant of the next occurrence."""
        self.now, scheduler = parse_instant(at), self.scheduler()
        return format_instant(until(lambda: (due := scheduler.fire_due()) > self.now and due))

    def fired(self):
        """Month, day and time of each run's occurrence, oldest first."""
        operator = self.fleet.operator
        return [operator.get(run.id).input["seen"]["at"][5:16] for run in operator.list()][::-1]


@pytest.fixture
def calendar(fleet):
    return Calendar(fleet)


@pytest.mark.parametrize(
    "start, cron, expected",
    [
        (SPRING, "30 2 * * *", ["03-08T07:00", "03-09T06:30"]),
        (SPRING, "0,30 2,3 * * 0", ["03-08T07:00", "03-08T07:30"]),
        (AUTUMN, "30 1 * * *", ["11-01T05:30", "11-02T06:30"]),
        (AUTUMN, "30 0-2 1 * *", ["11-01T04:30", "11-01T05:30", "11-01T07:30"]),
    ],
)
def test_two_schedulers_restarted_across_a_change_of_clocks_start_each_occurrence_once(
    calendar, fleet, start, cron, expected
):
    calendar.deploy(start, cron, "all")
    dice, stores = random.Random(cron), [fleet.enter_context(Store.open(fleet.location)) for _ in range(2)]
    schedulers = [calendar.scheduler(store) for store in stores]
    with ThreadPoolExecutor(2) as pool:
        for minutes in [10] * 30 + [60] * 24:
            calendar.now += minutes * MINUTE
            if dice.random() < 0.5:
                which = dice.randrange(2)
                schedulers[which] = calendar.scheduler(stores[which])
            list(pool.map(Scheduler.fire_due, schedulers))
    assert calendar.fired() == expected


@pytest.mark.parametrize("missed", ["latest", "skip"])
def test_a_repeated_time_does_not_fire_in_its_second_pass(calendar, missed):
    calendar.deploy(AUTUMN, "30 1 * * *", missed)
    for at in ("05:30:10", "06:10", "06:30", "06:30:10", "07:00"):
        assert calendar.come_back(f"2026-11-01T{at}Z") == "2026-11-02T06:30:00.000Z"
    assert calendar.fired() == ["11-01T05:30"]


def test_a_skipped_time_fires_even_if_missed_ones_are_skipped(calendar):
    calendar.deploy(SPRING, "30 2 * * *", "skip")
    calendar.come_back("2026-03-08T07:00:01Z")
    assert calendar.fired() == ["03-08T07:00"]


def test_an_hourly_schedule_keeps_its_pace_when_the_clocks_go_back(calendar):
    calendar.deploy(AUTUMN, "30 * * * *", "all")
    calendar.come_back("2026-11-01T08:00Z")
    assert calendar.fired() == [f"11-01T0{hour}:30" for hour in range(3, 8)]


@pytest.mark.parametrize(
    "zone, start, end, spellings, expected",
    [
        ("America/New_York", "11-01T04:00", "11-01T09:00", ["*/30 1", "0,30 1"], "05:00 05:30"),
        ("America/New_York", "03-08T05:00", "03-08T09:00", ["*/30 2", "0,30 2"], "07:00"),
        ("America/New_York", "03-08T04:00", "03-08T09:00", ["0 */2", "0 0-23/2"], "05:00 07:00 08:00"),
        ("Europe/Berlin", "10-24T23:00", "10-25T04:00", ["0 */2", "0 0-23/2"], "00:00 03:00"),
        ("America/Santiago", "09-06T00:00", "09-06T16:00", ["0 */12", "0 0,12"], "04:00 15:00"),
        ("Australia/Lord_Howe", "10-03T12:00", "10-04T00:00", ["*/30 9", "0,30 9"], "22:00 22:30"),
        ("Australia/Lord_Howe", "10-03T15:00", "10-03T17:00", ["45 *", "45 0-23"], "15:15 15:45 16:45"),
        ("America/New_York", "03-08T06:00", "03-08T08:00", ["30 *", "30 0-23"], "06:30 07:30"),
        ("America/New_York", "11-01T05:10", "11-01T06:40", ["*/30 *", "0,30 0-23"], "05:30 06:00 06:30"),
    ],
)
@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
def test_spellings_of_the_same_times_fire_alike_when_the_clocks_change(
    calendar, fleet, zone, start, end, spellings, expected
):
    for spelling in spellings:
        calendar.deploy("2027-01-01T00:00Z", f"{spelling} * * *", zone=zone)
        found = fleet.operator.backfill("flow", from_=f"2026-{start}Z", until=f"2026-{end}Z", dry_run=True)
        assert [one.at[11:16] for one in found.occurrences] == expected.split(), spelling


@pytest.mark.parametrize("missed, hours", [("latest", [3, 4]), ("all", [1, 2, 3, 4]), ("skip", [4])])
def test_missed_decides_what_downtime_leaves(calendar, missed, hours):
    calendar.deploy("2026-01-01T00:00Z", "@hourly", missed, "UTC")
    assert calendar.come_back("2026-01-01T03:20Z") == "2026-01-01T04:00:00.000Z"
    calendar.come_back("2026-01-01T04:00:59Z")
    assert calendar.fired() == [f"01-01T0{hour}:00" for hour in hours]


def test_a_long_backlog_is_caught_up_whole_or_jumped_over(calendar):
    calendar.deploy("2026-01-01T00:00Z", "* * * * *", "all")
    calendar.come_back("2026-01-01T02:00Z")
    assert len(set(fired := calendar.fired())) == len(fired) == 120
    calendar.deploy("2026-01-01T02:00Z", "* * * * *", "latest")
    calendar.come_back("2066-05-05T05:05:30Z")
    assert calendar.fired()[120:] == ["05-05T05:05"]


def test_deploying_again_keeps_a_schedules_place_unless_its_rule_changes(calendar):
    calendar.deploy("2026-01-01T00:30Z", "0 * * * *", "all")
    calendar.deploy("2026-01-01T01:30Z", "0 * * * *", "all")
    calendar.come_back("2026-01-01T01:31Z")
    calendar.deploy("2026-01-01T03:30Z", "15 * * * *", "all")
    calendar.come_back("2026-01-01T04:20Z")
    assert calendar.fired() == ["01-01T01:00", "01-01T04:15"]
    calendar.fleet.deploy("steps: [{id: a, set: 1}]")
    assert calendar.scheduler().fire_due() is None


def test_a_worker_fires_a_schedule_and_executes_its_run(calendar, fleet):
    calendar.deploy("2026-01-01T00:00Z", "0 9 * * *", zone="Europe/Berlin")
    assert [state.next_at for state in fleet.operator.triggers("flow")] == ["2026-01-01T08:00:00.000Z"]
    calendar.now = parse_instant("2026-01-01T08:10Z")
    fleet.work_until_idle()
    [delivery] = fleet.operator.deliveries("flow")
    run = fleet.operator.get(delivery.run)
    assert (
        run.output
        == run.input["seen"]
        == {"name": "tick", "kind": "schedule", "at": "2026-01-01T08:00:00.000Z"}
    )
    fleet.assert_all_ended_and_replay()
