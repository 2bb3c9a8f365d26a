"""All that a tree's turns give to the outside."""

from msgspec import Struct

from playhead.machine.commands import Perform, Publish
from playhead.runtime.tree.live_run import LiveRun
from playhead.runtime.tree.mailbox import Wait
from playhead.runtime.tree.messages import Message
from playhead.runtime.tree.renumbering import Renumbering


class Contacts(Struct):
    """What most batches have none of."""

    taken: list[int] = []  # letters
    renumberings: list[Renumbering] = []
    revoked_links: list[str] = []
    letters: list[tuple[str, Message]] = []  # to runs of other trees
    emitted: list[tuple[LiveRun, Publish]] = []
    remote: list[str] = []  # new children that head trees of their own
    jobs: dict[tuple[LiveRun, str], Perform] = {}  # attempts for a queue
    withdrawn_jobs: list[tuple[str, str, int]] = []  # run, position, attempt
    finished_jobs: list[tuple[str, str]] = []
    waits: dict[Wait, None] = {}  # that publishers must find
    ended_waits: list[tuple[str, str]] = []  # run, position
    clock: int = 0  # when the latest wait began
    aborts: list[tuple[LiveRun, str]] = []


class Batch(Struct):
    """Persist, then act: no attempt may be performed or aborted until all the rest is durable."""

    runs: dict[LiveRun, None] = {}  # that may have new events in their journals, or a new status
    performs: dict[tuple[LiveRun, str], Perform] = {}
    any_contacts: Contacts | None = None

    @property
    def contacts(self) -> Contacts:
        if self.any_contacts is None:
            self.any_contacts = Contacts()
        return self.any_contacts

    def update_statuses(self) -> None:
        """Adds the ancestors whose status has changed too. A new child comes after its parent."""
        for run in [*self.runs]:
            while run.update_status() and run.parent is not None:
                run = run.parent
                self.runs[run] = None
