"""PostgreSQL goes away under workers that stay."""

import asyncio
import signal
from contextlib import closing
from pathlib import Path

import pytest
from store.places import on_postgres
from workers.fleet import send, sent, shut
from workers.waiting import PATIENCE_SECONDS, until

from playhead.runtime.workers.lease import ThreadedLease
from playhead.store.commits import Commits
from playhead.store.database import Disconnected
from playhead.store.records import Duties
from playhead.values.errors import StoreError

TWO_STEPS = f"steps: [{send('a')}, {send('b')}]"


@on_postgres
def test_an_outcome_that_came_while_the_database_was_down_is_not_lost(fleet, postgres):
    fleet.deploy(TWO_STEPS)
    release, workers = shut("a"), fleet.threads(2)
    fleet.start()
    until(sent)
    postgres.stop("immediate")
    release()
    until(lambda: any(worker.engine._execution.worker._stranded for worker in workers))
    until(lambda: all(worker.engine.worker_problem() for worker in workers))
    postgres.start()
    assert (fleet.reaches("completed").output, sent()) == ("b", ["a", "b"])
    until(lambda: not any(worker.engine.worker_problem() for worker in workers))
    fleet.assert_all_ended_and_replay()


@pytest.mark.parametrize("written", [False, True], ids=["lost", "written"])
def test_nothing_is_lost_or_repeated_whichever_commit_goes_unanswered(fleet, monkeypatch, written):
    """Every second commit fails, at first the odd ones and then the even ones."""
    fleet.write(TWO_STEPS, "child")
    fleet.deploy(
        f"steps: [{{id: both, parallel: {{x: [{send('c')}], y: [{{id: call, call: ./child.yaml}}]}}}}]"
    )
    commit = Commits.commit

    def unanswered(*arguments):
        if not (failures and failures.pop(0)):
            return commit(*arguments)
        if written:
            commit(*arguments)
        raise Disconnected("No answer.")

    monkeypatch.setattr(Commits, "commit", unanswered)
    for id, pattern in {"odd": [1, 0], "even": [0, 1], "twice": [1, 1, 0]}.items():
        failures = []
        fleet.start(id)
        failures += pattern * 9
        fleet.work_until_idle()
        assert fleet.status(id) == "completed"
    assert sorted(sent()) == list("aaabbbccc")
    fleet.assert_all_ended_and_replay()


@on_postgres
def test_a_worker_whose_lease_comes_back_before_its_main_connection_is_not_taken_for_dead(fleet):
    async def main():
        with closing(ThreadedLease(fleet.location, "returning", 30, Duties(), print)):
            assert fleet.store.ownership.is_alive("returning")

    asyncio.run(main())


def test_an_attempt_that_one_owner_never_sent_is_held_if_another_has_had_the_run_since(fleet, monkeypatch):
    fleet.deploy(TWO_STEPS), fleet.start()

    def lost_while_another_sends_and_dies(*_):
        monkeypatch.setattr(Commits, "commit", commit)
        Path("a.kills").touch()
        assert fleet.spawn("resume r --force").wait(PATIENCE_SECONDS) == -signal.SIGKILL
        Path("a.kills").unlink()
        until(lambda: not fleet.store.ownership.is_owned("r"))
        raise Disconnected("No answer.")

    commit = Commits.commit
    monkeypatch.setattr(Commits, "commit", lost_while_another_sends_and_dies)
    fleet.work_until_idle()
    assert (fleet.status(), sent()) == ("held", ["a"])


@pytest.mark.parametrize("kind", [Disconnected, StoreError])
@pytest.mark.parametrize("written", [False, True], ids=["lost", "written"])
def test_a_start_that_fails_denies_no_run_that_may_be_stored(fleet, monkeypatch, written, kind):
    fleet.deploy(TWO_STEPS)
    commit = Commits.commit

    def failing(*arguments):
        if written:
            commit(*arguments)
        raise kind("No answer.")

    monkeypatch.setattr(Commits, "commit", failing)
    said = (
        "was stored all the same" if written else "playhead show r" if kind is Disconnected else "No run was"
    )
    with pytest.raises(StoreError, match=said):
        fleet.start()
