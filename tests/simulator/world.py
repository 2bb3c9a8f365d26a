"""The outside world, in the place of `Performer`. It remembers what it was sent and what it answered."""

import asyncio
from itertools import pairwise

from playhead.connectors.attempt import DispatchFailure, Result
from playhead.definition.workflow import RunStep
from playhead.lineage.sites import sites_of
from playhead.runtime.host.attempts import GRACE_SECONDS
from playhead.values.positions import is_at_or_under, place_of, root_of, without_visits

_OUTCOMES = {"succeeded": 14, "failed": 4, "ambiguous": 2}


class World:
    unhindered = ()  # any dispatch can fail here

    def __init__(self, scene):
        self._scene = scene
        self._threads = {}  # that go on, to their top-level run and their place

    def check(self, workfile, step, folder, accepted):
        if self._scene.strikes("dispatch failure"):
            raise DispatchFailure("a secret is not set")

    async def perform(self, attempt):
        scene, dice = self._scene, self._scene.dice
        with scene.loop.checking():
            scene.ledger.note_sent(attempt)
            self._check_undo(attempt)
        is_program = isinstance(attempt.step, RunStep)
        result, seconds = self._result(attempt.step), self._latency()
        if attempt.timeout is not None and seconds > attempt.timeout:
            if not is_program and dice.chance(0.4):
                attempt.on_overrun(thread := asyncio.create_task(self._answer_late(attempt, result, seconds)))
                self._threads[thread] = _root_and_place(attempt)
                thread.add_done_callback(self._threads.pop)
            seconds, result = (
                attempt.timeout,
                Result("failed" if is_program else "ambiguous", None, "timeout", possible_effect=is_program),
            )
        if is_program and dice.chance(0.2):
            attempt.log("stderr", "working\n")
        try:
            if seconds:
                await asyncio.sleep(seconds)
        except asyncio.CancelledError:
            if not (is_program and dice.chance(0.3)):
                raise
            await asyncio.sleep(dice.seconds())  # a program may outlast SIGTERM, and even succeed
            scene.note("late result", attempt.run_id, attempt.position)
        scene.ledger.note_answer(attempt, result)
        return result

    def _check_undo(self, attempt):
        """A queue's worker only makes the attempts that the run's owner has begun."""
        root, place = _root_and_place(attempt)
        for thread, (its_root, its_place) in self._threads.items():
            if its_root == root and not (thread.done() or attempt.step.queue):
                workfile = attempt.workfile.pinned.root
                undone = _undone_by(workfile, place) - _undone_by(workfile, its_place)
                assert not any(is_at_or_under(its_place, outer) for outer in undone), (
                    f"undo: {place} was sent before the thread of {its_place} had ended"
                )

    async def _answer_late(self, attempt, result, seconds):
        """As a thread does, which no timeout stops."""
        await asyncio.sleep(seconds)
        self._scene.note("late answer", attempt.run_id, attempt.position)
        self._scene.ledger.note_answer(attempt, result)
        return result

    async def close(self):
        pass

    def _latency(self):
        scene = self._scene
        if scene.strikes("slow attempt"):
            return GRACE_SECONDS + 0.1
        if (due := scene.witness.next_due()) is not None and scene.dice.chance(0.5):
            return max(due - scene.loop.clock(), 0) / 1000
        return scene.dice.seconds()

    def _result(self, step):
        dice = self._scene.dice
        outcome = dice.weighted(_OUTCOMES)
        if outcome == "succeeded":
            return Result(outcome, success(step, dice.datum()))
        if outcome == "failed" and dice.chance(0.3):
            unusable = Result(outcome, None, "invalid_output", "not JSON")
            return dice.one(unusable, Result(outcome, None, "error", "it broke down", possible_effect=True))
        if isinstance(step, RunStep):
            return Result("failed", None, "exit_status", "it exited with 1", {"exit_code": 1})
        if outcome == "ambiguous":
            return Result(outcome, None, "connection_lost", "no answer")
        code = dice.one("unavailable", "error", "rate_limited", "not_found")
        return Result(outcome, None, code, "refused", dice.datum(), 0.02 if code == "rate_limited" else None)


def _undone_by(workfile, place):
    return {outer.place for outer, site in pairwise(sites_of(workfile, place)) if site.role == "undo"}


def _root_and_place(attempt):
    return root_of(attempt.run_id), without_visits(place_of(attempt.run_id, attempt.position))


def success(step, datum):
    return datum if isinstance(step, RunStep) else {"status": 200, "headers": {}, "body": datum}
