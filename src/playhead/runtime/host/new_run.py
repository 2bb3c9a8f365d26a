"""A new top-level run: its first event, and storing it before it begins."""

import os

from playhead.definition.pinned import Pinned
from playhead.definition.workflow import Computed, Constant
from playhead.history.events import RunStarted
from playhead.history.packing import Packer
from playhead.runtime.catalog import Catalog
from playhead.runtime.host.recorder import record
from playhead.runtime.tree.live_run import LiveRun
from playhead.runtime.tree.tree import Tree
from playhead.store.records import Change
from playhead.store.store import Store
from playhead.values.acting import who
from playhead.values.errors import Fault, InvalidInput
from playhead.values.json import Json, fingerprint


def opening(catalog: Catalog, pinned: Pinned, folder: str, input: dict[str, Json], at: int) -> RunStarted:
    """Raises InvalidInput."""
    evaluator = catalog.evaluator(pinned.root, folder)
    started = RunStarted(at, "", pinned.id, evaluator.inputs.accept(input), folder, os.urandom(16).hex())
    started.actor, started.note = who()
    if (concurrency := pinned.root.workflow.concurrency) is not None:
        key = concurrency.key or Constant(None)
        try:
            value = (
                key.value if isinstance(key, Constant) else evaluator.value(key, {"inputs": started.input})
            )
        except Fault as fault:
            raise InvalidInput(f"The concurrency key faults: {fault}") from None
        started.lane = fingerprint([pinned.root.workflow.name, value])
    for connector, limit in pinned.root.workflow.limits.items():
        try:
            if isinstance(limit.key, Computed):
                evaluator.value(limit.key, {"inputs": started.input})
        except Fault as fault:
            raise InvalidInput(f"The key of the limit of {connector} faults: {fault}") from None
    return started


def queue_run(
    store: Store,
    catalog: Catalog,
    id: str,
    started: RunStarted,
    packer: Packer,
    owner: str | None = None,
    lineage: str | None = None,
) -> bool:
    """Store a run that has not begun, for `owner` or else for the workers. False if the id is taken."""
    tree = Tree(LiveRun(catalog.machine(id, started)), catalog)
    tree.lineage = lineage or id
    tree.begin(tree.top)
    change = Change(id, 0, 0, started.at, id, release=owner is None)
    record(tree, tree.take_batch(), packer, change)
    change.wake_at = None if change.extras.lane else started.at
    return bool(store.commits.write(owner, [change]))


def source_mark(started: RunStarted) -> str:
    """Tells a run from any other with its id."""
    return fingerprint(started.seed)


class RunExists(InvalidInput):
    """A new run's id is taken."""


def run_exists(id: str) -> RunExists:
    return RunExists(
        f'A run "{id}" exists already. Choose another id, or go on with it: playhead resume {id}'
    )
