"""A tree's children: those that it executes itself, and remote ones, which other workers do.

A child here is told and heard in the commit that causes it. A remote one gets and sends letters, which are
committed with their causes too.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec import structs

from playhead.definition.pinned import Workfile
from playhead.history.events import CancelRequested, ChildEnded, Refused, RunStarted
from playhead.machine.commands import CancelChild, RejoinChild, StartChild
from playhead.machine.steps.call import CallFrame
from playhead.runtime.catalog import Catalog
from playhead.runtime.settings import DESCENDANTS, Settings
from playhead.runtime.tree.live_run import LiveRun
from playhead.runtime.tree.messages import Cancel, ChildReport
from playhead.values import limits
from playhead.values.errors import DamagedHistory
from playhead.values.positions import call_of, last_name

if TYPE_CHECKING:
    from playhead.runtime.tree.tree import Tree

# Gives a parent's child at a position, by id, from the store. Of one that heads a tree of its own it gives
# just the status, and of one that was never started, None.
FindChild = Callable[[LiveRun, str, str], LiveRun | str | None]
MayHandOut = Callable[["Tree", Workfile], bool]  # whether a child of that callee is to be remote

_USUAL_MOST = Settings().descendants


def as_parent_sees(status: str | None) -> str:
    """A child that is queued, or whose end is still on its way, counts as running."""
    return status if status in ("waiting", "held") else "running"


class Children:
    def __init__(
        self, tree: Tree, catalog: Catalog, find: FindChild, may_hand_out: MayHandOut | None
    ) -> None:
        self._tree: Tree = weakref.proxy(tree)  # so that a tree is freed as it ends, not by the collector
        self._catalog, self._find, self.may_hand_out = catalog, find, may_hand_out
        self.most = _USUAL_MOST
        self.beyond = 0  # the top-level run's unfinished descendants that are in other trees
        self._runaway: Refused | None = None
        self.remote: dict[str, str] = {}  # a child's id to its status, as its parent sees it

    def refusal(self, parent: LiveRun, call: CallFrame) -> Refused | None:
        """Once a limit has been reached, no workfile calls itself again, or each handler would climb back."""
        if parent.machine.started.depth >= limits.CALL_DEPTH:
            message = f"calls are nested over the limit of {limits.CALL_DEPTH}"
            self._runaway = Refused(0, "", "too_large", message, "depth")
        elif (
            len(self._tree.runs)
            + len(self._tree.resting or ())
            + self.beyond
            + len(self._tree.batch.contacts.remote)
            > self.most
        ):
            message = (
                f"the run has reached the limit of {self.most:,} unfinished descendants; lower a "
                f"`concurrency`, or raise {DESCENDANTS}"
            )
            self._runaway = Refused(0, "", "too_large", message, "descendants")
        elif not (self._runaway and _recurs(parent, parent.machine.workfile.callee(call.step.id))):
            return None
        return structs.replace(self._runaway, step=call.position)

    def start(self, parent: LiveRun, command: StartChild) -> None:
        if command.may_exist and self._rejoin(parent, command.position, command.child):
            return
        tree, machine, id = self._tree, parent.machine, command.child
        ours, callee = machine.started, machine.workfile.callee(last_name(command.position))
        seen = machine.names["run"]["id"] + id.removeprefix(parent.id)  # an upgrade changes no id or key
        started = RunStarted(
            machine.now, "", ours.resolution, command.input, ours.folder, machine.derive(seen)
        )
        started.alias, started.passes = None if seen == id else (seen, machine.now), ours.passes
        started.workfile, started.parent, started.depth = callee.path, parent.id, ours.depth + 1
        started.ledger, started.chain, started.commits = machine.root.ledger, ours.chain, ours.commits
        child = self._catalog.machine(id, started, callee)
        if self.may_hand_out is None or not self.may_hand_out(tree, callee):
            tree.begin(LiveRun(child, parent, command.position))
            return
        started.queued = True
        child.begin()
        tree.batch.runs[LiveRun(child)] = None
        self._tree.batch.contacts.remote.append(id)
        self._note(parent, id, "running")

    def rejoin(self, parent: LiveRun, command: RejoinChild) -> None:
        if not self._rejoin(parent, command.position, command.child):
            raise DamagedHistory(
                f'Run "{parent.id}" started "{command.child}", which the store does not have.'
            )

    def cancel(self, parent: LiveRun, command: CancelChild) -> None:
        if self._tree.resting:
            self._tree.resting.wake(command.child)
        if child := self._tree.runs.get(command.child):
            self._tree.relay(child, CancelRequested(0, "", command.reason))
        elif command.child in self.remote:
            self._tree.batch.contacts.letters.append(
                (command.child, Cancel(command.reason == "force", command.reason))
            )

    def report_end(self, child: LiveRun) -> None:
        root, parent = child.machine.root, child.machine.started.parent
        if parent is None:
            return
        ended = ChildEnded(0, child.position, child.id, root.verdict, root.output, root.error)
        ended.unsettled, ended.waited = root.unsettled or None, root.waited
        ended.undo_failures, ended.outdates = root.undo_failures or None, root.outdates
        if child.parent is not None:
            self._tree.relay(child.parent, ended)
        else:
            ended.step = call_of(child.id)
            self._tree.batch.contacts.letters.append((parent, ChildReport(child.id, ended=ended)))

    def hear(self, parent: LiveRun, report: ChildReport) -> None:
        if report.child in self.remote:
            self._note(parent, report.child, None if report.ended else report.status)
        if report.ended is not None:
            self._tree.relay(parent, report.ended)

    def _rejoin(self, parent: LiveRun, position: str, id: str) -> bool:
        if self._tree.resting and id in self._tree.resting:
            self._tree.resting.leave(parent, id)
            return True
        found = self._find(parent, position, id)
        if isinstance(found, LiveRun):
            self._tree.rejoin(found)
        elif found is not None:
            self._note(parent, id, as_parent_sees(found))
        return found is not None

    def _note(self, parent: LiveRun, child: str, status: str | None) -> None:
        parent.count_child(self.remote.pop(child, ""), status or "")
        if status is not None:
            self.remote[child] = status
        self._tree.batch.runs[parent] = None


def _recurs(run: LiveRun | None, callee: Workfile) -> bool:
    return run is not None and (run.machine.workfile is callee or _recurs(run.parent, callee))
