"""The children of a large tree that only wait. Each stays in the store until something concerns it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from playhead.machine.commands import RejoinChild
from playhead.runtime.tree.live_run import LiveRun
from playhead.runtime.tree.mailbox import Mail
from playhead.values.json import Json
from playhead.values.positions import call_of, is_within, parent_of

if TYPE_CHECKING:
    from playhead.runtime.tree.tree import Tree

FOR_EVER = 2**62
WAKE: Any = "wake"  # the purpose of a timer that no machine has set

# The children's stored waits for an event with that name and payload, by run and position, oldest first.
FindWaiters = Callable[[str, Json], Iterable[tuple[str, str]]]


class Resting:
    def __init__(self, tree: Tree, until: dict[str, int], find_waiters: FindWaiters) -> None:
        self._tree, self._until, self._find_waiters = tree, until, find_waiters
        self._parents: dict[str, LiveRun] = {}
        for id, due in until.items():
            if due != FOR_EVER:
                tree.timers.set(tree.top, id, WAKE, due)

    def __len__(self) -> int:
        return len(self._until)

    def __contains__(self, id: str) -> bool:
        return id in self._until

    def leave(self, parent: LiveRun, id: str) -> None:
        self._parents[id] = parent
        parent.count_child("", "waiting")

    def wake(self, id: str) -> None:
        """With its ancestors."""
        if id not in self._until:
            return
        self.wake(parent_of(id))
        tree, parent = self._tree, self._parents.pop(id)
        del self._until[id]
        tree.timers.clear(tree.top, id, WAKE)
        parent.count_child("waiting", "")
        contacts = tree.batch.contacts
        stored, contacts.waits = (contacts.waits, contacts.clock), {}  # the store has its waits
        tree.children.rejoin(parent, RejoinChild(call_of(id), id))
        contacts.waits, contacts.clock = stored
        tree.runs[id].rests = True
        tree.mailbox.is_out_of_order = True

    def wake_for(self, mail: Mail) -> None:
        """Until the oldest wait that would take it is here."""
        tree = self._tree
        self.wake(mail.run)
        for id, position in self._find_waiters(mail.name, mail.payload) if mail.position is None else ():
            if is_within(id, mail.run):
                self.wake(id)
                if (wait := tree.mailbox.wait_at(tree.runs.get(id), position)) and tree.mailbox.takes(
                    wait, mail
                ):
                    break
