"""Counts over runs and waits, and the filters of deliveries, in both dialects."""

from store.changes import commit, creation, row

from playhead.store.records import DeliveryRow, NewWait, WaitRow
from playhead.store.runs import RunFilter
from playhead.store.tallies import Tallies


def test_runs_are_counted_by_status_and_period(store):
    late = 1_800_000_000_000
    runs = {
        "a": ("failed", 5),
        "b": ("failed", late + 9),
        "c": ("waiting", late + 10),
        "d": ("waiting", late),
    }
    commit(store, *(creation(id, row(id, status=s, started_at=at)) for id, (s, at) in runs.items()))
    tallies = Tallies(store.database)
    assert sorted(tallies.by_status(RunFilter())) == [("failed", 2, 5), ("waiting", 2, late)]
    assert tallies.by_status(RunFilter("flow", since=6, until=late + 9)) == [("waiting", 1, late)]
    periods = [(0, "failed", 1), (0, "waiting", 1), (1, "waiting", 1)]
    assert sorted(tallies.by_period(RunFilter(), late, 10)) == periods
    assert tallies.oldest(["waiting"], tallies.resolutions(["waiting"]), 5) == ["d", "c"]


def test_waits_are_counted_by_their_top_level_runs(store):
    first, second = creation("a", runs=[row("a"), row("a/c@1")]), creation("b")
    first.extras.waits = [
        NewWait(WaitRow(run, "ask", "a", "go", "[]", "", b"", run)) for run in ("a", "a/c@1")
    ]
    second.extras.waits = [
        NewWait(WaitRow("b", name, "b", name, "[]", "", b"", "b")) for name in ("go", "stop")
    ]
    commit(store, first, second)
    awaited = Tallies(store.database).awaited(5)
    assert [found[:2] for found in awaited] == [("flow", 2), ("flow", 1)] and awaited[1][2] == "b stop"


def test_deliveries_are_filtered_by_their_runs_status(store):
    commit(store, creation("a", row("a", status="failed")), creation("b"))
    for at, run in enumerate(("a", "b", None, "a")):
        store.triggers.record(DeliveryRow("flow", "push", at, "started", run))
    newest, oldest = store.triggers.newest("flow", 9, status="failed")
    assert (newest.at, oldest.at, oldest.status) == (3, 0, "failed")
    assert [found.at for found in store.triggers.newest("flow", 2, before=newest.number)] == [2, 1]
