"""Turns the part of a batch that is to be persisted into one change for the store."""

import logging

from playhead.history.batches import encode_batch
from playhead.history.events import FINAL, Event
from playhead.history.packing import Packer
from playhead.machine import checkpoint
from playhead.machine.commands import SetTimer
from playhead.machine.machine import Machine
from playhead.runtime.host.alarms import alarm, hold_error
from playhead.runtime.host.jobs import record_jobs
from playhead.runtime.host.links import record_links
from playhead.runtime.host.publication import ALARMS, RESTED_MS, Publication, chain_through, new_wait
from playhead.runtime.tree.batch import Batch, Contacts
from playhead.runtime.tree.children import as_parent_sees
from playhead.runtime.tree.live_run import LiveRun
from playhead.runtime.tree.messages import Admit, ChildReport
from playhead.runtime.tree.resting import FOR_EVER
from playhead.runtime.tree.tree import Tree
from playhead.store.records import Change, Lane, RunRow
from playhead.values import limits
from playhead.values.files import hashes_in
from playhead.values.json import encode
from playhead.values.marks import input_marks

EVENTS_BETWEEN_CHECKPOINTS = 1000
# That interval again for each so many steps under way, which keeps checkpoints to a few per cent of the time.
_LIVE_STEPS = 10
# A larger checkpoint waits until the history has grown by as much, which keeps the bytes written linear.
SMALL_CHECKPOINT_BYTES = 64 * limits.KIB
_LEAST_BYTES_PER_STEP = 150  # under way. A new owner need not make a checkpoint to learn that it is large.
# While it runs, a large state is saved less often still: making it costs more than replaying as many bytes.
_RUNNING_PATIENCE = 2
FEWEST_RESTING = 16  # a tree with no more runs than this is loaded whole

_log = logging.getLogger("playhead")

# A run's id, the seq of the first of these events, and the events.
Written = tuple[str, int, list[Event]]


def record(tree: Tree, batch: Batch, packer: Packer, change: Change) -> list[Written]:
    written, runs, leaving = [], batch.runs, change.release
    if not change.epoch or change.ended:
        top = tree.top.machine
        if lane := lane_of(top):
            change.extras.lane = lane
        if not change.epoch:
            change.contents = top.workfile.pinned.contents
            change.upload = (tree.upload, hashes_in(top.started.input)) if tree.upload else None
    if leaving:
        runs = runs | {run: None for run in tree.runs.values() if not run.rests}
    for run in runs:
        journal = run.machine.journal
        if events := journal.events:
            journal.events = []
            if run.rests:
                _rouse(run, change)
            data = encode_batch(events, packer)
            change.batches.append((run.id, journal.seq, data))
            run.bytes_since_checkpoint += len(data)
            if run.machine.workfile.makes_links:
                record_links(run.machine, events, change.extras)
            written.append((run.id, journal.seq - len(events) + 1, events))
        status = "pending" if leaving and tree.draining and run.status == "running" else run.status
        if status != run.stored_status:
            if run is tree.top:
                _tell_others(tree, batch, status, change)
            _record_status(tree, run, status, change)
        if status in ("completed", "cancelled", "upgraded"):
            if run.checkpoint_bytes:
                change.extras.obsolete_checkpoints.append(run.id)
        elif _wants_checkpoint(run, status):
            _checkpoint(run, packer, change)
    if leaving and len(tree.runs) + len(tree.resting or ()) > FEWEST_RESTING:
        _put_to_rest(tree, change)
    if packer.unsaved:
        change.extras.values, packer.unsaved = packer.unsaved, {}
    if batch.any_contacts:
        _record_contacts(tree, batch.contacts, change)
    return written


def _rouse(run: LiveRun | None, change: Change) -> None:
    while run is not None and run.rests:
        change.extras.rests.append((None, run.id))
        run.rests, run = False, run.parent


def _put_to_rest(tree: Tree, change: Change) -> None:
    """Only where timers and letters are all that can concern a child."""
    top = tree.top
    is_plain = not (
        tree.answers or tree.throttle or tree.children.remote or top.machine.workfile.meets_queues
    )
    if is_plain and not (tree.draining or tree.halted) and top.id == change.root:
        for run in tree.runs.values():
            if run is not top and not run.rests and run.status == "waiting":
                timers = (
                    command.due for command in run.machine.outstanding() if isinstance(command, SetTimer)
                )
                change.extras.rests.append((min(timers, default=FOR_EVER), run.id))
                run.rests = True


def lane_of(machine: Machine) -> Lane | None:
    concurrency, name = machine.workfile.workflow.concurrency, machine.started.lane
    return Lane(name, concurrency.limit, encode(Admit())) if concurrency and name else None


def _record_contacts(tree: Tree, contacts: Contacts, change: Change) -> None:
    extras = change.extras
    extras.taken, extras.remote = contacts.taken, contacts.remote
    extras.revoked_links = contacts.revoked_links
    extras.ended_waits, extras.clock = contacts.ended_waits, contacts.clock
    if contacts.waits:
        extras.waits = [new_wait(change.tree, tree.hearer(wait.run), wait) for wait in contacts.waits]
    if contacts.jobs or contacts.finished_jobs or contacts.withdrawn_jobs:
        record_jobs(tree, contacts, extras)
    if contacts.letters:
        extras.letters = [(run, encode(message)) for run, message in contacts.letters]
    if contacts.emitted:
        top = tree.top.machine
        rested = top.root.waited and tree.now >= top.started.at + RESTED_MS
        chain = chain_through(top.run_id, top.workfile.pinned.root.workflow.name, top.started, rested)
        emitted = (
            Publication(e.name, e.payload, tree.now, run.id, e.seq, chain) for run, e in contacts.emitted
        )
        extras.publications = [*map(encode, emitted), *extras.publications]


def _tell_others(tree: Tree, batch: Batch, status: str, change: Change) -> None:
    top, machine = tree.top, tree.top.machine
    if (parent := machine.started.parent) is not None:
        if status not in FINAL and as_parent_sees(status) != as_parent_sees(top.stored_status):
            batch.contacts.letters.append((parent, ChildReport(top.id, as_parent_sees(status))))
    elif status in ALARMS:
        error = hold_error(tree) if status == "held" else machine.root.error
        change.extras.publications = alarm(
            top.id, machine.workfile.workflow.name, machine.started, status, error, tree.now
        )


def _record_status(tree: Tree, run: LiveRun, status: str, change: Change) -> None:
    machine = run.machine
    ended_at = machine.now if status in FINAL else None
    code = machine.root.error["code"].replace("\0", "") if status == "failed" else None
    if run.stored_status is None:
        started, name = machine.started, machine.workfile.pins.workflow.name
        row = RunRow(run.id, change.root, started.parent, name, started.resolution, status, started.at)
        row.ended_at, row.error_code, row.forked_from = ended_at, code, started.forked_from
        row.upgraded_from, row.actor, row.note = started.upgraded_from, started.actor, started.note
        if (started.forked_from or started.upgraded_from) and started.parent is None:
            row.lineage, row.origin = tree.lineage, started.origin[1] if started.origin else None
        row.input_marks = input_marks(started.input) if started.parent is None else None
        home = change.tree if run.parent is not None or run is tree.top else run.id
        row.tree = None if home == change.root else home
        change.runs.append(row)
        if machine.workfile.takes_kept_events:
            change.extras.hearers.append(tree.hearer(run))
    else:
        change.statuses.append((status, ended_at, code, run.id))
    run.stored_status = status


def _wants_checkpoint(run: LiveRun, status: str) -> bool:
    events = run.machine.journal.seq - run.checkpoint_seq
    if status == "running" and events < EVENTS_BETWEEN_CHECKPOINTS:
        return False
    resting = status != "running" and not run.flying
    steps = len(run.machine.active)
    size = max(run.checkpoint_bytes, steps * _LEAST_BYTES_PER_STEP)
    if status == "failed" or size <= SMALL_CHECKPOINT_BYTES:
        is_due = resting or events >= EVENTS_BETWEEN_CHECKPOINTS * (1 + steps // _LIVE_STEPS)
    else:
        is_due = run.bytes_since_checkpoint >= size * (1 if resting else _RUNNING_PATIENCE)
    return is_due and events > 0 and run.machine.root.phase != "queued"


def _checkpoint(run: LiveRun, packer: Packer, change: Change) -> None:
    try:
        document = encode(checkpoint.save(run.machine, packer))
    except Exception:
        _log.warning('No checkpoint of run "%s" could be made.', run.id, exc_info=True)
        run.checkpoint_seq = run.machine.journal.seq
        return
    run.checkpoint_bytes = len(document)
    if len(document) <= max(SMALL_CHECKPOINT_BYTES, run.bytes_since_checkpoint):
        change.checkpoints.append((run.id, document))
        run.checkpoint_seq, run.bytes_since_checkpoint = run.machine.journal.seq, 0
