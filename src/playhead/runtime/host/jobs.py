"""An attempt as it goes to a queue's worker, and ending those of dead workers."""

from typing import cast

from msgspec import Struct

from playhead.history.events import AttemptEnded, AttemptStarted
from playhead.runtime.host.tickets import ticket_for
from playhead.runtime.tree.batch import Contacts
from playhead.runtime.tree.messages import Answered
from playhead.runtime.tree.outcomes import interrupted, never_sent
from playhead.runtime.tree.tree import Tree
from playhead.store.records import Extras, JobRow, TicketRow
from playhead.store.store import Store
from playhead.values.json import encode


class Job(Struct):
    """A stored format."""

    workfile: str | None
    folder: str
    started: AttemptStarted
    took_effect: bool
    since: int | None
    expires: int | None
    accepted: dict[str, str]  # versions of packages
    ticket: TicketRow | None


def answer(ended: AttemptEnded) -> bytes:
    return encode(Answered(ended))


def record_jobs(tree: Tree, contacts: Contacts, extras: Extras) -> None:
    extras.finished_jobs = contacts.finished_jobs
    extras.withdrawn_jobs = [
        (run_id, position, answer(never_sent(position, attempt)))
        for run_id, position, attempt in contacts.withdrawn_jobs
    ]
    rows = extras.jobs = []
    for (run, position), perform in contacts.jobs.items():
        ours, number = run.machine.started, perform.started.attempt
        ticket = ticket_for(run, perform.step, position, number, None)
        job = Job(
            ours.workfile,
            ours.folder,
            perform.started,
            perform.took_effect,
            perform.since,
            perform.expires,
            tree.top.machine.root.accepted,
            ticket,
        )
        queue = cast(str, perform.step.queue)
        rows.append(
            JobRow(
                extras.root,
                run.id,
                position,
                number,
                queue,
                ours.resolution,
                ticket.name if ticket else None,
                encode(job),
            )
        )


def reap_jobs(store: Store, reaper: str, now: int) -> None:
    """What a dead worker had not sent goes back to its queue. Of the rest, the outcome is unknown."""
    for worker in store.jobs.workers():
        if worker == reaper or store.ownership.is_alive(worker):
            continue
        for lost in store.jobs.of_worker(worker):
            with store.database.writing():
                job, tree = store.jobs.lock(lost.number) or (None, "")
                if job is None or job.worker != worker or job.state == "done":
                    continue
                if job.state == "reserved":
                    store.jobs.put_back(job.number, worker)
                else:
                    store.jobs.end(job, tree, now, answer(interrupted(job.position, job.attempt)))
