"""Every event that a history can hold.

Events are stored as arrays, so these structs are a stored format: add a field only at the end and with a
default, and never reorder or rename. `run` and `seq` are not stored with an event: they are its place.

Two fields appear only in forks. `reused`: the value is the one that an earlier run had, or was computed with
that run's `now` and `run`. `outdates`: the work is done again, so the results in the ledger that followed
it, up to the entry with this number, no longer hold.

`actor` is whoever asked for what the event records, and `note` the reason that they gave.
"""

from typing import ClassVar, Literal

from msgspec import Struct

from playhead.values.json import Json
from playhead.values.secrets import SecretSlot

Outcome = Literal["succeeded", "failed", "ambiguous"]
Purpose = Literal["sleep", "retry", "every", "timeout", "confirm"]
GuardKind = Literal["when", "arm", "until", "next", "retry"]
FinalStatus = Literal["completed", "failed", "cancelled"]
RunStatus = FinalStatus | Literal["upgraded"]
StepStatus = Literal["completed", "failed", "skipped", "cancelled"]
# Why something is cancelled, weakest first.
Reason = Literal["sibling", "timeout", "operator", "force"]
Decision = Literal["succeeded", "failed", "retry"]

UNFINISHED = ("pending", "running", "waiting", "held")
FINAL = ("completed", "failed", "cancelled", "upgraded")


class Event(Struct, array_like=True):
    at: int
    step: str  # a position; empty for an event about the whole run

    # The fields that hold values of any size, which a large one leaves for a link.
    values: ClassVar[tuple[str, ...]] = ()

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)


class RunStarted(Event, tag="run_started"):
    resolution: str  # its id; shown as the whole document
    input: Json
    folder: str  # of the workfile that was resolved
    seed: str  # the random value behind idempotency keys and jitter
    queued: bool = False  # nothing begins until the run is taken up
    workfile: str | None = None  # a child's key in the resolution
    parent: str | None = None
    depth: int = 0
    trigger: Json = None
    forked_from: str | None = None
    redo_from: str | None = None  # a fork's `--from`
    inject: Json = None  # position to the output that the step is given
    lane: str | None = None  # a hash of its workflow and `concurrency` key: it begins once it is let in
    ledger: str | None = None  # the hash of the value that holds what its lineage did before it
    origin: list[str] | None = None  # a fork's first run: its id and a hash of its seed, which is unique
    chain: Json = None  # of a run that an event of another run started: `origin`, `depth` and `workflows`
    passes: bool = False  # its ledger has steps from before an upgrade, or outputs given for items
    alias: tuple[str, int] | None = None  # after an upgrade: what expressions see as its id and its start
    upgraded_from: str | None = None
    rename: dict[str, str] | None = None  # what the upgrade was told
    drop: list[str] | None = None
    frames: Json = None  # the state that it goes on from: see `machine.frames`
    actor: str | None = None
    note: str | None = None
    commits: bool = False  # its ledger has steps that a `commit` keeps from being undone
    actors: dict[str, str] | None = None  # by position, who answered a wait whose output is in `inject`
    values = ("input", "trigger", "inject", "frames")


class Continued(Event, tag="continued"):
    """The events between `run_started` and this one restate where the run was when it was upgraded."""


class PassedOver(Event, tag="passed_over"):
    """In a fork that `passes`, a step begins. If `value` holds, it had no part in the past."""

    value: bool
    past: Json = None  # what it had come to before an upgrade (see `lineage.sealing`), or the outputs `given`
    values = ("past",)


class Resumed(Event, tag="resumed"):
    """An owner took the run up."""

    ledger: str | None = None  # for a fork that began without one


class Guard(Event, tag="guard"):
    guard: GuardKind
    value: bool
    reused: bool = False


class Branch(Event, tag="branch"):
    taken: str | int | None
    subject: Json = None  # of a `route` that matched no case
    reused: bool = False
    values = ("subject",)


class Evaluated(Event, tag="evaluated"):
    key: str  # the workfile's key: `set`, `for_each`, `output`…
    value: Json
    reused: bool = False
    values = ("value",)


class Faulted(Event, tag="fault"):
    expression: str
    message: str


class Refused(Event, tag="refused"):
    """A child could not start: its input does not fit, or there would be too many children."""

    code: str
    message: str
    limit: str | None = None  # the name of the one that was reached


class AttemptStarted(Event, tag="attempt_started"):
    action: str
    attempt: int
    arguments: Json
    key: str
    deadline: int | None = None
    secrets: list[SecretSlot] | None = None  # paths start at `arguments` or `config`
    config: Json = None  # the connector's, where it is computed
    outdates: int = 0
    # The action is asked whether an earlier attempt took effect: before it acts, or in place of that.
    confirm: Literal["first", "only"] | None = None
    values = ("arguments", "config")


class AttemptEnded(Event, tag="attempt_ended"):
    attempt: int
    outcome: Outcome
    result: Json = None
    code: str | None = None
    message: str | None = None
    details: Json = None
    retry_after: float | None = None
    stderr: str | None = None  # the end of what a program that succeeded wrote there
    possible_effect: bool = False  # it failed in a way that does not say whether its work was done
    late: bool = False  # it follows an `ambiguous` end of the same attempt
    confirmed: bool | None = None  # whether an earlier attempt took effect, if the action said
    unsent: bool = False  # it never left, and does not count: the step asks to be dispatched again
    values = ("result", "details")


class Injected(Event, tag="injected"):
    """An attempt that was answered from somewhere else than the world."""

    action: str
    attempt: int
    arguments: Json
    outcome: Outcome
    result: Json = None
    code: str | None = None
    message: str | None = None
    details: Json = None
    config: Json = None
    hold: bool = False  # executing it could repeat an effect, so an operator must decide
    key: str | None = None  # of the attempt that may have taken effect; a further one repeats it exactly
    secrets: list[SecretSlot] | None = None
    outdates: int = 0
    since: int | None = None  # when the first attempt with that key began
    undoable: bool = True  # if not, cancelling its hold undoes nothing: that was done, or is another item's
    lost: bool = False  # it failed in a race that another branch won, and is not retried
    values = ("arguments", "result", "details", "config")


class Retrying(Event, tag="retry"):
    attempt: int
    delay: float


class Held(Event, tag="held"):
    """An attempt's outcome is unknown, and its step waits to be settled."""

    attempt: int
    code: str
    message: str


class Settled(Event, tag="settled"):
    attempt: int
    decision: Decision
    result: Json = None
    actor: str | None = None
    note: str | None = None
    values = ("result",)


class Confirming(Event, tag="confirming"):
    """The steps of `confirm` begin, under this index."""

    index: int


class Confirmed(Event, tag="confirmed"):
    """What they found out about an attempt."""

    attempt: int
    done: bool
    result: Json = None
    values = ("result",)


class Abandoned(Event, tag="abandoned"):
    """A held step has lost a race and has no `undo`, so nothing waits for it to be settled."""


class DispatchFailed(Event, tag="dispatch_failed"):
    message: str


class Released(Event, tag="released"):
    pass


class Iteration(Event, tag="iteration"):
    index: int
    total: int | None = None  # with the first iteration, where it is known


class StateEntered(Event, tag="state"):
    name: str
    index: int


class TimerSet(Event, tag="timer_set"):
    due: int
    purpose: Purpose
    reused: bool = False


class TimerFired(Event, tag="timer_fired"):
    due: int
    purpose: Purpose
    injected: bool = False


class WaitStarted(Event, tag="wait_started"):
    name: str
    match: Json = None
    since: int | None = None
    call: Json = None  # of an approval: the tool call's `action` and `arguments`
    reused: bool = False
    values = ("match", "call")


class WaitEnded(Event, tag="wait_ended"):
    outcome: Literal["event", "timeout"]
    name: str
    payload: Json = None
    injected: bool = False
    actor: str | None = None
    note: str | None = None
    values = ("payload",)


class Emitted(Event, tag="emitted"):
    name: str
    payload: Json
    outdates: int = 0
    values = ("payload",)


class StopAfter(Event, tag="stop_after"):
    value: bool
    decision: Literal["stop", "continue"]
    reused: bool = False


class ChildStarted(Event, tag="child_started"):
    child: str
    input: Json
    reused: bool = False
    values = ("input",)


class ChildEnded(Event, tag="child_ended"):
    child: str
    status: FinalStatus
    output: Json = None
    error: Json = None
    unsettled: list[str] | None = None
    waited: bool = False  # it took an event, or a timer of its fired
    undo_failures: Json = None
    outdates: int = 0
    values = ("output", "error", "undo_failures")


class CancelRequested(Event, tag="cancel_requested"):
    reason: Reason
    actor: str | None = None
    note: str | None = None


class KeepRequested(Event, tag="keep_requested"):
    """Where a fork would hold a step that has an old result, that result stands."""

    pattern: str  # of places
    actor: str | None = None
    note: str | None = None


class VersionsAccepted(Event, tag="versions_accepted"):
    versions: dict[str, str]  # "connectors/NAME" or "filters/NAME", by entry point, to the new version


class Fallback(Event, tag="fallback"):
    """In a fork, a step or an iteration that may fail begins. With an `error`, an earlier failure stands."""

    error: Json = None
    results: Json = None  # by id, of the steps that were nested in it
    failures: Json = None  # of a `for_each`
    commit: bool = False  # one of them had committed
    stop: bool = False  # or had stopped what is around it
    values = ("error", "results", "failures")


class Committed(Event, tag="committed"):
    """In a fork, a step with `undo` ends. If `value` holds, a `commit` of an earlier run covers it."""

    value: bool


class Caught(Event, tag="caught"):
    """The step failed, and its `on_error` block takes over."""

    error: Json
    values = ("error",)


class StepEnded(Event, tag="step_ended"):
    status: StepStatus
    output: Json = None
    error: Json = None  # {code, message, step, details}; of a failed child, also `child`
    injected: bool = False
    values = ("output", "error")


class Undone(Event, tag="undone"):
    """The step's `undo` has run."""

    status: FinalStatus


class RunEnded(Event, tag="run_ended"):
    status: RunStatus
    output: Json = None
    error: Json = None
    undo_failures: Json = None  # a list of errors
    unsettled: list[str] | None = None  # positions; a child's follow `{position}@{visit}/`
    successor: str | None = None  # of one that was upgraded
    values = ("output", "error", "undo_failures")


TYPES: dict[str, type[Event]] = {str(kind.__struct_config__.tag): kind for kind in Event.__subclasses__()}
