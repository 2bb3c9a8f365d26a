"""Makes the attempts that wait in a worker's queues, for runs that others own: see `store/jobs.py`."""

import logging
from collections.abc import Callable
from functools import partial

from msgspec import json, structs

from playhead.history.effects import DISPATCH_FAILED
from playhead.history.events import AttemptEnded, RunStarted
from playhead.machine.commands import Perform
from playhead.runtime.catalog import Catalog
from playhead.runtime.host.attempts import Attempts
from playhead.runtime.host.jobs import Job, answer
from playhead.runtime.host.limiter import Ticket
from playhead.runtime.host.runner import Runner
from playhead.runtime.tree.live_run import LiveRun
from playhead.runtime.tree.messages import Answered
from playhead.runtime.tree.outcomes import never_sent, taken_back
from playhead.store.records import Duties, JobRow, LogLine
from playhead.values.errors import PlayheadError, StoreError, UnknownPlan
from playhead.values.positions import root_of

_MOST_WAITING = 1000

_log = logging.getLogger("playhead")


class _Task:
    """A job, from its claim until the store has its end."""

    def __init__(self, number: int, row: JobRow) -> None:
        self.number, self.row = number, row
        self.launch: tuple[LiveRun, Perform] | None = None
        self.ticket: Ticket | None = None
        self.attempts: Attempts | None = None  # once it has been launched
        self.ended: AttemptEnded | None = None
        self.logs: list[LogLine] = []
        self.may_be_stored = False  # a transaction with its end has failed


class QueueWork:
    def __init__(self, runner: Runner, catalog: Catalog, duties: Duties, wake: Callable[[], object]) -> None:
        self._runner, self._catalog, self._duties, self._wake = runner, catalog, duties, wake
        self._host, self._jobs = runner.host, runner.host.store.jobs
        self._tasks: dict[int, _Task] = {}
        self._late: list[tuple[str, Answered]] = []
        self._threads = 0  # that go on after their attempts, and keep their slots
        self._unknown: set[str] = set()  # resolutions that are left to newer workers
        self._is_stopping = False

    @property
    def is_busy(self) -> bool:
        return bool(self._tasks or self._late)

    def stop(self) -> None:
        self._is_stopping = True

    def interrupt(self) -> None:
        for task in self._tasks.values():
            if task.attempts:
                task.attempts.interrupt()

    def round(self) -> None:
        """Raises StoreError, and loses nothing by it."""
        host, duties = self._host, self._duties
        for task in list(self._tasks.values()):
            self._report(task)
        while self._late:
            self._host.post(*self._late.pop(0))
        # One that waits for its limit takes no slot, or it would hold up the whole queue.
        waiting = [task.ticket for task in self._tasks.values() if task.ticket and task.ticket.is_in_line]
        room = duties.slots - len(self._tasks) + len(waiting) - self._threads
        room = min(room, host.slots.room(0, bool(self._tasks)), _MOST_WAITING - len(waiting))
        if room > 0 and not self._is_stopping:
            roots = {root_of(id) for id in host.trees} if duties.own_runs_only else None
            self._jobs.claim(
                host.owner, duties.queues, room, self._unknown, roots, {t.row.name for t in waiting}
            )
        # Also those of a claim that seemed to have failed.
        states = {job.number: job.state for job in self._jobs.of_worker(host.owner)}
        for number in states:
            if number not in self._tasks and (row := self._jobs.row(number)):
                self._prepare(_Task(number, row))
        for task in list(self._tasks.values()):
            if task.ended is None:
                self._go_on(task, states.get(task.number))

    def _prepare(self, task: _Task) -> None:
        row = task.row
        try:
            job = json.decode(row.data, type=Job)
            started = RunStarted(0, "", row.resolution, None, job.folder, "", workfile=job.workfile)
            run = LiveRun(self._catalog.machine(row.run, started))
            step = run.machine.workfile.effect_at(job.started.step, job.started.action)
            hindrance = self._runner.hindrance(run, step, job.accepted)
        except StoreError:
            raise
        except UnknownPlan as error:
            self._unknown.add(row.resolution)
            _log.warning("%s Its attempts are left to other workers.", error)
            return self._jobs.put_back(task.number, self._host.owner)
        except (PlayheadError, ValueError) as error:
            hindrance = str(error)
        self._tasks[task.number] = task
        if hindrance is not None:
            reason = f'On {self._host.owner}, a worker of the queue "{row.queue}": {hindrance}'
            return self._end(task, taken_back(row.position, row.attempt, reason, DISPATCH_FAILED))
        perform = Perform(
            job.started.step,
            job.started,
            step,
            job.started.arguments,
            job.took_effect,
            job.since,
            job.expires,
        )
        task.launch = run, perform
        if job.ticket is not None:
            task.ticket = self._host.limiter.want(job.ticket, lambda _: self._wake())
        return None

    def _go_on(self, task: _Task, state: str | None) -> None:
        """With no state, this worker was taken for dead, or the job was withdrawn before it was sent."""
        assert task.launch is not None
        (run, perform), owner = task.launch, self._host.owner
        if task.attempts is not None:
            if state == "stopping":
                task.attempts.abort(run, perform.position, perform.step)
        elif state == "stopping":
            self._end(task, never_sent(perform.position, task.row.attempt))
        elif state is None or self._is_stopping:
            self._jobs.put_back(task.number, owner)
            self._forget(task)
        elif perform.expires is not None and self._host.clock() >= perform.expires:
            self._end(task, taken_back(perform.position, task.row.attempt, "its key ran out in the queue"))
        elif self._may_send(task):
            host, ticket, task.ticket = self._host, task.ticket, None
            task.attempts = Attempts(
                host.performer,
                host.slots,
                host.overruns,
                host.store.links,
                lambda _, ended: self._end(task, ended),
                partial(self._on_late, task),
                partial(self._on_log, task),
            )
            task.attempts.launch(run, perform, ticket)

    def _may_send(self, task: _Task) -> bool:
        if task.ticket is None:
            return True
        used = self._threads + sum(other.attempts is not None for other in self._tasks.values())
        has_turn = task.ticket.is_granted and used < self._duties.slots
        return has_turn and self._jobs.send(task.number, self._host.owner)

    def _end(self, task: _Task, ended: AttemptEnded) -> None:
        task.ended = ended
        self._threads += bool(task.attempts and task.attempts.overruns)
        self._wake()

    def _on_late(self, task: _Task, run: LiveRun, answered: Answered) -> None:
        self._threads -= task.ended is not None
        if answered.ended.outcome != "ambiguous":
            self._late.append((run.id, answered))
        self._wake()

    def _on_log(self, task: _Task, line: LogLine) -> None:
        task.logs.append(line)

    def _report(self, task: _Task) -> None:
        if not (task.logs or task.ended):
            return
        store, is_retry, task.may_be_stored = self._host.store, task.may_be_stored, task.ended is not None
        with store.database.writing():
            job, tree = self._jobs.lock(task.number) or (None, "")
            is_mine = job is not None and job.worker == self._host.owner
            if job and is_mine and job.state != "done":
                store.histories.add_logs(task.row.root, task.logs)
                if task.ended:
                    letter = answer(structs.replace(task.ended, step=job.position))
                    self._jobs.end(job, tree, self._host.clock(), letter, job.worker)
        task.logs = []
        if task.ended is None:
            return
        was_reaped = not is_mine and (job is not None or not is_retry)
        if was_reaped and task.launch and task.attempts and task.ended.outcome != "ambiguous":
            late = Answered(structs.replace(task.ended, late=True), task.launch[1].started.key)
            self._late.append((task.row.run, late))
        self._forget(task)
        self._host.look_for_mail(tree)

    def _forget(self, task: _Task) -> None:
        del self._tasks[task.number]
        if task.ticket is not None:
            task.ticket.give_back()
