"""Snapshots: a run's jobs as one JSON document, for people and other programs."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from typing import Protocol

from msgspec import Struct

from playhead.definition.reads import reads_of
from playhead.values.json import Json
from playhead.values.release import VERSION
from playhead.views.progress import Progress

_log = logging.getLogger("playhead")

_CARRIED_OVER = ("idle", "pending", "running", "waiting", "held", "completed", "failed", "skipped")


class Job(Struct):
    """One step's execution at one position, which is its `node`."""

    id: str
    node: str
    status: str
    output: Json = None
    error: Json = None  # a message, an exception, or a mapping with a `message`
    injected: bool = False
    order: int = 0  # from 1; by default, its place among the jobs given
    undone: bool = False
    possible_effect: bool | None = None  # of one that has not completed, where that is known


class Versioned(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def version(self) -> str: ...


def make_snapshot(
    execution_id: str,
    status: str,
    jobs: Iterable[Job] | None,
    *,
    workflow: Versioned | Mapping[str, str] | None = None,
    initial_input: Json = None,
) -> dict[str, Json] | None:
    """`workflow` has a `name` and a `version`, as attributes or keys.

    With no `jobs`, or on any error, this logs a warning and gives None.
    """
    if jobs is None:
        _log.warning('No snapshot of "%s": there is no state to read.', execution_id)
        return None
    try:
        name, version = _identity(workflow)
        return {
            "workflowId": name,
            "workflowVersion": version,
            "executionId": execution_id,
            "status": status,
            "initialInput": initial_input,
            "metadata": {"engine": "playhead", "engineVersion": VERSION, "runId": execution_id},
            "nodeStates": {job.node: _node_state(job, place) for place, job in enumerate(jobs, 1)},
        }
    except Exception as error:
        _log.warning('No snapshot of "%s": %r', execution_id, error)
        return None


def snapshot_of(progress: Progress, status: str) -> dict[str, Json] | None:
    """`progress` must be `whole`, or the jobs of forgotten iterations are missing."""
    started = progress.started
    snapshot = make_snapshot(
        progress.run_id,
        status,
        _jobs(progress) if started else None,
        workflow=progress.workfile.pins.workflow,
        initial_input=started.input if started else None,
    )
    if snapshot is None or started is None:
        return None
    has_kin = started.ledger or started.forked_from or started.upgraded_from
    if (has_kin or progress.status == "upgraded") and progress.status != "completed":
        snapshot["metadata"]["hasPast"] = True  # other runs may have done what this one has not reached
    # A run that starts from it must compute as this one would.
    reads = reads_of(progress.workfile)
    if started.trigger and reads.run:
        snapshot["metadata"]["trigger"] = started.trigger
    for node in (node for node in progress.jobs() if not node.is_lookup):
        actor = node.actor or (node.injected and (started.actors or {}).get(node.position))
        if actor and node.name in reads.actors:
            snapshot["nodeStates"][node.position]["actor"] = actor
        if node.items is not None and node.status == "completed":
            snapshot["nodeStates"][node.position]["items"] = node.items
    return snapshot


def _jobs(progress: Progress) -> Iterator[Job]:
    for node in progress.jobs():
        if node.is_lookup:
            continue  # its answer was about one attempt, and no other run may reuse it
        id = f"{progress.run_id}#{node.position}"
        undone = node.undone and node.undo in (None, "running", "completed")  # or else its effect may stand
        job = Job(id, node.position, node.status, node.output, node.error, node.injected, node.order, undone)
        if node.may_have_taken_effect or (node.status == "held" and not node.live):
            job.possible_effect = node.may_have_taken_effect
        yield job


def _identity(workflow: Versioned | Mapping[str, str] | None) -> tuple[str, str]:
    if workflow is None:
        return "unknown", ""
    if isinstance(workflow, Mapping):
        return workflow["name"], workflow["version"]
    return workflow.name, workflow.version


def _node_state(job: Job, place: int) -> dict[str, Json]:
    status = job.status if job.status in _CARRIED_OVER else "skipped" if job.status == "cancelled" else "idle"
    state: dict[str, Json] = {"status": status}
    if status == "completed":
        state["output"] = job.output
    elif status == "failed":
        state["error"] = job.error["message"] if isinstance(job.error, Mapping) else str(job.error or "")
    state["injected"], state["executionOrder"], state["jobId"] = job.injected, job.order or place, job.id
    if job.undone:
        state["undone"] = True
    if job.possible_effect is not None:
        state["possibleEffect"] = job.possible_effect
    return state
