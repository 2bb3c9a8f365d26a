"""What the engine gives back. Instants are UTC text, and every value is the caller's own copy."""

from typing import Literal, get_args

from msgspec import Struct
from msgspec.structs import astuple

from playhead.history.events import FINAL, UNFINISHED, Decision, RunEnded, RunStarted
from playhead.machine.machine import Machine
from playhead.store.records import DeliveryRow, RunRow, StoredDelivery
from playhead.values.errors import Problem
from playhead.values.json import Json, copied
from playhead.values.times import format_instant

STATUSES = (*UNFINISHED, *FINAL)
LISTED_STATUSES = tuple(status for status in STATUSES if status != "upgraded")  # a successor stands for it
DeliveryOutcome = Literal["started", "signalled", "repeated", "rejected", "skipped", "replacing", "faulted"]
OUTCOMES: tuple[str, ...] = get_args(DeliveryOutcome)
Settlement = Literal[Decision, "keep"]


class Hold(Struct):
    """One thing that keeps a run held."""

    step: str  # in a child it reads `call@1/step`; empty for the run itself
    code: str
    message: str
    attempt: int | None = None  # whose outcome is unknown; None if something could not start
    can_ask_again: bool = False  # `resume` has its `confirm` look once more


class RunSummary(Struct):
    id: str
    workflow: str
    status: str  # pending, running, waiting, held, completed, failed, cancelled or upgraded
    started_at: str
    ended_at: str | None
    error_code: str | None
    forked_from: str | None
    latest: str | None = None  # the newest run of its lineage, if that is another
    latest_status: str | None = None
    upgraded_from: str | None = None
    step: str | None = None  # from `list`: where it failed or is held, with `error_code` as the cause
    holds: list[Hold] = []


class Run(Struct):
    id: str
    workflow: str
    status: str  # pending, running, waiting, held, completed, failed, cancelled or upgraded
    input: Json
    output: Json
    error: Json  # code, message, step and details
    started_at: str
    ended_at: str | None
    parent: str | None
    forked_from: str | None
    resolution: str  # its id
    undo_failures: list[Json]
    unsettled: list[str]
    upgraded_from: str | None
    successor: str | None
    actor: str | None  # who started, forked or upgraded it
    reason: str | None


class Replay(Run):
    """A run as its replay gave it."""

    runs: int  # with its descendants
    events: int


class Deployment(Struct):
    name: str
    version: str  # the structural version
    resolution: str  # its id
    folder: str
    deployed_at: str
    previous: str | None = None  # the resolution that it replaced
    changes: list[str] = []  # from that one
    warnings: list[Problem] = []
    outdated: int = 0  # unfinished runs of other versions, when it was deployed


class Version(Struct):
    """One entry in the history of a workflow's deployments."""

    number: int  # from 1
    deployment: Deployment  # with its changes from the one before
    is_current: bool
    runs: int  # unfinished ones


class Upgraded(Struct):
    id: str
    verdict: str  # upgraded, current or refused
    successor: str | None  # the run that carries on; none in a dry run
    reason: str | None  # of a refusal


class TriggerState(Struct):
    name: str
    kind: str  # schedule, webhook or event
    source: str  # its cron expression, signature scheme or event name
    next_at: str | None  # of a schedule that is not paused
    paused: bool = False


class Occurrence(Struct):
    trigger: str
    at: str
    outcome: str  # a delivery's; in a dry run, `due` or `rejected`
    run: str | None = None
    message: str | None = None  # of a fault


class Backfill(Struct):
    occurrences: list[Occurrence]  # those that had no run, oldest first
    had_runs: int  # how many others there are
    until: str  # the end of the range, or the present if that is earlier


class Delivery(Struct):
    trigger: str
    at: str
    outcome: str  # one of OUTCOMES
    run: str | None
    message: str | None  # of a fault, or of an overlap


class PastDelivery(Delivery):
    number: int  # later ones have higher numbers
    status: str | None  # of its run, now


class LogEntry(Struct):
    run: str
    position: str
    attempt: int
    stream: str  # "stdout" or "stderr"
    text: str  # a piece, which may end in the middle of a line


def summary(row: RunRow, latest: RunRow | None = None) -> RunSummary:
    ended_at = None if row.ended_at is None else format_instant(row.ended_at)
    started_at = format_instant(row.started_at)
    run = RunSummary(row.id, row.workflow, row.status, started_at, ended_at, row.error_code, row.forked_from)
    run.upgraded_from = row.upgraded_from
    if latest is not None and latest.id != row.id:
        run.latest, run.latest_status = latest.id, latest.status
    return run


def delivery_of(row: DeliveryRow) -> Delivery:
    return Delivery(row.name, format_instant(row.at), row.outcome, row.run, row.message)


def past_delivery_of(row: StoredDelivery) -> PastDelivery:
    return PastDelivery(*astuple(delivery_of(row)), row.number, row.status)  # type: ignore[call-arg]


def run_of(id: str, workflow: str, status: str, started: RunStarted, ended: RunEnded | None) -> Run:
    endings = (ended.output, ended.error, ended.undo_failures, ended.unsettled) if ended else (None,) * 4
    input, output, error, undo_failures, unsettled = map(copied, (started.input, *endings))
    return Run(
        id,
        workflow,
        ended.status if ended else status,
        input,
        output,
        error,
        format_instant(started.at),
        format_instant(ended.at) if ended else None,
        started.parent,
        started.forked_from,
        started.resolution,
        undo_failures or [],
        unsettled or [],
        started.upgraded_from,
        ended.successor if ended else None,
        started.actor,
        started.note,
    )


def run_of_machine(machine: Machine, status: str) -> Run:
    ended = machine.root.ending() if machine.root.status else None
    return run_of(machine.run_id, machine.workfile.pins.workflow.name, status, machine.started, ended)
