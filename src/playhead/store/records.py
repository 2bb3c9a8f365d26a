"""What goes into a store and comes out of it. Instants are milliseconds since 1970."""

from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct
from msgspec.structs import astuple


class RunRow(Struct):
    id: str
    root: str  # the top-level run that it descends from; itself, if it is one
    parent: str | None
    workflow: str
    resolution: str
    status: str
    started_at: int
    ended_at: int | None = None
    error_code: str | None = None
    forked_from: str | None = None
    imported: int = 0
    tree: str | None = None
    lineage: str | None = None  # shared with its forks and its source, if it has any
    origin: str | None = None  # of a fork: the hash that tells its first run in any store
    upgraded_from: str | None = None
    actor: str | None = None
    note: str | None = None
    input_marks: str | None = None

    @property
    def home(self) -> str:
        """The head of the tree that it is owned with."""
        return self.tree or self.root


class StoredRun(Struct):
    """All that is needed to take up a run that has not begun, or that has a checkpoint at its end."""

    row: RunRow
    first: list[tuple[int, bytes]]  # its first batch, with the seq of that one's last event
    length: int
    checkpoint: bytes | None


class Letter(Struct):
    """A message in a tree's inbox. Numbers rise in the order in which letters were committed."""

    number: int
    run: str
    at: int
    data: bytes


class LogLine(Struct):
    run: str
    position: str
    attempt: int
    stream: str
    data: bytes


class DeploymentRow(Struct):
    name: str
    resolution: str
    folder: str
    deployed_at: int


class WaitRow(Struct):
    run: str
    position: str
    tree: str
    name: str
    keys: str
    match: str
    data: bytes
    hearer: str
    stored_after: int = 0
    horizon: int = 0


class NewWait(Struct):
    row: WaitRow
    traits: list[str] = []  # of its `match`


class EventRow(Struct):
    number: int
    data: bytes
    stage: int
    at: int | None
    waits: int
    runs: str | None
    value: str | None


class DeliveryRow(Struct):
    workflow: str
    name: str  # the trigger's
    at: int
    outcome: str
    run: str | None = None
    message: str | None = None
    key: str | None = None
    cycle: str | None = None


class StoredDelivery(DeliveryRow):
    number: int = 0
    status: str | None = None  # of its run


class LinkRow(Struct):
    id: str
    root: str
    run: str
    name: str  # the event's
    position: str | None  # of its wait; None for any that matches
    actor: str
    payload: bytes
    expires_at: int
    closed: str | None = None  # "used", "unwanted", "cut" or "revoked"


class AuditRow(Struct):
    at: int
    actor: str
    action: str
    workflow: str | None = None
    run: str | None = None
    note: str | None = None


class TokenRow(Struct):
    name: str
    hash: str
    role: str
    workflows: str | None  # as JSON; None for all
    created_at: int
    expires_at: int | None = None
    revoked_at: int | None = None


class TicketRow(Struct, frozen=True):
    run: str
    position: str
    attempt: int
    name: str  # the limit's
    tree: str | None
    rate: int | None
    per: int
    at_once: int | None

    @property
    def key(self) -> tuple[str, str, int]:
        return self.run, self.position, self.attempt


class JobRow(Struct):
    root: str
    run: str
    position: str
    attempt: int
    queue: str
    resolution: str
    limit_name: str | None
    data: bytes


class Duties(Struct, omit_defaults=True):
    """What a worker serves. A stored format."""

    takes_runs: bool = True
    queues: list[str] = []
    slots: int = 0
    own_runs_only: bool = False
    since: int = 0
    version: str = ""


class Lane(Struct):
    """A queue from which `width` runs are let in at a time."""

    name: str
    width: int
    admission: bytes  # the letter that a run gets when it is


Contents = Callable[[], Iterable[tuple[str, bytes]]]


class Extras(Struct):
    """The part of a change that a plain run's steps, start and end have none of."""

    tree: str
    root: str
    readdress: Callable[[], None] | None = None  # changes what the store has for the tree already
    rests: list[tuple[int | None, str]] = []  # until when, and the child; None if it no longer does
    values: dict[str, bytes] | None = None
    obsolete_checkpoints: list[str] = []
    taken: Sequence[int] = ()  # letters
    logs: Sequence[LogLine] = ()
    hearers: list[str] = []  # new runs that may take a kept event
    clock: int = 0  # when a wait began, if one did
    waits: Sequence[NewWait] = ()
    ended_waits: Sequence[tuple[str, str]] = ()  # run, position
    links: list[LinkRow] = []
    closed_links: list[tuple[str, str, str, str]] = []  # why, run, event, position
    revoked_links: Sequence[str] = ()
    finished_jobs: Sequence[tuple[str, str]] = ()  # run, position
    jobs: Sequence[JobRow] = ()
    # Run, position, and the letter if it was never sent.
    withdrawn_jobs: Sequence[tuple[str, str, bytes]] = ()
    publications: Sequence[bytes] = ()
    remote: Sequence[str] = ()  # new runs that head trees of their own, for any worker to take
    letters: Sequence[tuple[str, bytes]] = ()  # to runs of other trees
    lane: Lane | None = None  # of a tree that is new, or has ended
    progressed: bool = False  # its takeovers no longer count

    def __bool__(self) -> bool:
        return any(astuple(self)[2:])


class Change(Struct):
    """All that an owner adds to one tree in one commit."""

    tree: str
    epoch: int  # 0 creates the tree
    seen: int  # the number of the latest letter that the owner has read
    at: int = 0
    root: str = ""
    ended: bool = False
    batches: list[tuple[str, int, bytes]] = []  # run, last seq, events
    checkpoints: list[tuple[str, bytes]] = []
    release: bool = False  # unless there are letters that the owner has not seen
    wake_at: int | None = None
    runs: list[RunRow] = []  # new ones, parents first
    statuses: list[tuple[str, int | None, str | None, str]] = []  # status, ended_at, error_code, run
    contents: Contents | None = None  # of a new tree's resolution, asked for if the store lacks them
    upload: tuple[str, list[str]] | None = None  # the holder and hashes of a new tree's files
    any_extras: Extras | None = None

    @property
    def extras(self) -> Extras:
        if self.any_extras is None:
            self.any_extras = Extras(self.tree, self.root)
        return self.any_extras

    def releases(self, receipt: "Receipt") -> bool:
        return self.release and receipt.mail == self.seen and not receipt.behind

    @property
    def is_more_than_events(self) -> bool:
        return bool(self.release or self.ended or self.runs or self.statuses or self.any_extras)


class Receipt(Struct):
    epoch: int
    mail: int  # the number of the latest letter
    takeovers: int = 0  # with a claim
    behind: bool = False  # a kept event may be for one of its new waits
