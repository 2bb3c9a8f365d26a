"""A checked workfile, with defaults filled in. Stored as JSON: this is the *plan* that a run reads.

A run never parses YAML again, so a later release's stricter checks cannot block it. These structs are
therefore a stored format: add fields with defaults, and never rename one or change a default.
"""

from collections.abc import Iterator
from typing import Literal, TypeAlias

from msgspec import Struct

from playhead.values.json import Json, as_text


class Part(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True, eq=False):
    pass


class Constant(Part, tag="constant"):
    """A value with no expression in it. A constant duration is already in seconds."""

    value: Json


class Computed(Part, tag="computed"):
    """A value whose strings hold `${{ }}`; a bare expression has been wrapped."""

    source: Json
    names: tuple[str, ...] = ()  # the top-level names that it reads, `secrets` aside
    steps: tuple[str, ...] = ()  # the ids that it may read under `steps`
    text_keys: tuple[str, ...] = ()  # keys of `source` under which every string gives text
    actors: tuple[str, ...] = ()  # the ids whose `actor` it reads
    has_links: bool = False


Value = Constant | Computed
# The only annotation that is text: msgspec compiles each such one anew for every kind of step.
Block: TypeAlias = list["AnyStep"]


DEFAULT_QUEUE = "default"  # stands for the work of an ordinary worker
DEFAULT_DELAY = Constant(1.0)
DEFAULT_MAX_DELAY = Constant(300.0)


class Retry(Part):
    attempts: int = 1
    delay: Value | None = None
    backoff: float = 2
    max_delay: Value | None = None
    jitter: float = 0.2
    on: list[str] | None = None
    when: Value | None = None  # sees `error`


class Step(Part, kw_only=True, tag_field="kind"):
    id: str
    line: int = 0
    label: str | None = None
    when: Value | None = None
    timeout: Value | None = None  # on an action, its connector's default has been filled in
    on_error: Block | Literal["continue"] | None = None
    stop_after: Value | None = None
    undo: Block | None = None
    commit: bool = False

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    def blocks(self) -> list[Block]:
        """The blocks that this kind runs; `on_error` and `undo` are not among them."""
        return []

    def lookups(self) -> Block:
        """The steps of its `confirm`."""
        return []

    def all_blocks(self) -> list[Block]:
        return [*self.blocks(), self.lookups(), self.handler(), self.undo or []]

    def handler(self) -> Block:
        return self.on_error if isinstance(self.on_error, list) else []


class SetStep(Step, tag="set"):
    value: Value


class FailStep(Step, tag="fail"):
    error: Value  # a mapping with `code`, `message` and perhaps `details`


class Retried(Step):
    """A step that makes attempts."""

    arguments: Value  # a mapping
    retry: Retry | None = None


class Confirm(Part):
    """How to find out whether an attempt took effect. Without `done`, the action has a function for that."""

    after: float = 30.0  # seconds
    attempts: int = 5  # in all, where each is found to have had no effect
    steps: Block = []
    done: Value | None = None
    output: Value | None = None  # None: that of the steps


class Effect(Retried):
    """A step whose attempts reach the world."""

    idempotent: bool = False  # from the connector, the overlays and the step together
    on_ambiguous: Literal["hold", "fail"] = "hold"
    keyed_for: float | None = None  # the seconds for which a repeat under the same key does no harm
    confirm: Confirm | None = None
    queue: str | None = None  # whose workers make its attempts

    def lookups(self) -> Block:
        return self.confirm.steps if self.confirm else []


class ActionStep(Effect, kw_only=True, tag="action"):
    connector: str
    action: str


class RunStep(Effect, tag="run"):
    """`arguments` has whichever of `command` (a list), `with`, `env` and `cwd` the step gives."""

    script: str | None = None
    file: str | None = None  # a key of the resolution's `scripts`
    lang: Literal["bash", "sh", "python"] = "bash"
    parse: Literal["text", "lines", "json", "file"] = "text"


class CallStep(Retried, tag="call"):
    """Its callee is in the resolution's `calls`."""


class GroupStep(Step, tag="steps"):
    steps: Block

    def blocks(self) -> list[Block]:
        return [self.steps]


class RouteStep(Step, tag="route"):
    subject: Value
    cases: dict[str, Block]
    default: Block | None = None

    def blocks(self) -> list[Block]:
        return [*self.cases.values(), self.default or []]


class Arm(Part):
    when: Value
    steps: Block


class ChooseStep(Step, tag="choose"):
    arms: list[Arm]
    default: Block | None = None

    def blocks(self) -> list[Block]:
        return [*(arm.steps for arm in self.arms), self.default or []]


class ParallelStep(Step, tag="parallel"):
    branches: dict[str, Block]
    concurrency: Value | None = None  # None: all at once
    first: bool = False
    quorum: int = 1  # of a race
    needs: dict[str, list[str]] = {}  # by branch, those that must have completed before it begins

    def blocks(self) -> list[Block]:
        return list(self.branches.values())

    def before(self, branch: str) -> set[str]:
        """All that it needs, directly or not."""
        found, pending = set[str](), [branch]
        while pending:
            new = set(self.needs.get(pending.pop(), ())) - found
            found |= new
            pending += new
        return found


class Loop(Step):
    """A step whose blocks run in numbered iterations."""


class ForEachStep(Loop, tag="for_each"):
    items: Value
    steps: Block
    name: str = "item"
    concurrency: Value | None = None  # None: 1
    tolerate: Value | None = None  # a count or "all"; None: 0
    collect: bool = True

    def blocks(self) -> list[Block]:
        return [self.steps]


class RepeatStep(Loop, tag="repeat"):
    count: Value  # a count or "forever"
    steps: Block
    until: Value | None = None
    every: Value | None = None
    collect: bool = False

    def blocks(self) -> list[Block]:
        return [self.steps]


class Transition(Part):
    to: str
    when: Value | None = None


class State(Part):
    steps: Block = []
    next: list[Transition] | None = None  # None ends the machine
    label: str | None = None


class StatesStep(Loop, tag="states"):
    states: dict[str, State]
    start: str
    max: Value | None = None  # None: 10,000

    def blocks(self) -> list[Block]:
        return [state.steps for state in self.states.values()]


class SleepStep(Step, tag="sleep"):
    duration: Value


class SleepUntilStep(Step, tag="sleep_until"):
    instant: Value


class WaitStep(Step, tag="wait_for"):
    event: Value  # its name
    match: Value | None = None  # a mapping
    since: Value | None = None
    schema: Json = None
    description: str | None = None  # for the page of a link

    @property
    def written_name(self) -> str | None:
        """That of its event, or None if it is computed."""
        return as_text(self.event.value) if isinstance(self.event, Constant) else None


class EmitStep(Step, tag="emit"):
    event: Value  # its name
    payload: Value


class Tool(Part):
    """An action that an agent's model may call."""

    name: str  # as the model knows it
    step: ActionStep  # its id is `AGENT:NAME`; its arguments are the fixed ones, which override the model's
    description: str = ""
    parameters: Json = None  # the action's input schema, less the fixed arguments
    approve: bool = False


class AgentStep(Step, tag="agent"):
    turn: ActionStep  # the model connector's `turn`, with the id `AGENT:`, no arguments, and its retries
    prompt: Value
    instructions: Value | None = None
    tools: list[Tool] = []
    schema: Json = None
    max: Value | None = None  # None: 20

    @property
    def needs_approval(self) -> bool:
        return any(tool.approve for tool in self.tools)

    def parts(self) -> list[ActionStep]:
        return [self.turn, *(tool.step for tool in self.tools)]


AnyStep = (
    SetStep
    | FailStep
    | ActionStep
    | RunStep
    | CallStep
    | GroupStep
    | RouteStep
    | ChooseStep
    | ParallelStep
    | ForEachStep
    | RepeatStep
    | StatesStep
    | SleepStep
    | SleepUntilStep
    | WaitStep
    | EmitStep
    | AgentStep
)


class Trigger(Part):
    """Its values see `trigger` and nothing else."""

    kind: Literal["schedule", "webhook", "event"]
    source: str  # the cron expression with five fields, the signature scheme, or the event's name
    missed: Literal["latest", "all", "skip"] = "latest"
    secret: Value | None = None  # text, with the place of a secret in it
    when: Value | None = None
    key: Value | None = None
    id: Value | None = None
    input: Value | None = None  # a mapping
    label: str | None = None
    signal: Value | None = None  # a mapping with `run`, `name` and perhaps `payload`; it then starts no run
    # The rest are for the scheme `hmac`.
    header: str = ""  # in lower case
    digest: str = "sha256"
    encoding: str = "hex"
    prefix: str = ""
    overlap: Literal["allow", "skip", "replace"] = "allow"  # of a schedule


class Concurrency(Part):
    limit: int
    key: Value | None = None  # sees `inputs`


class Limit(Part):
    """On a connector's attempts, over all runs and workers."""

    rate: int | None = None
    per: float = 0  # seconds
    at_once: int | None = None
    name: str | None = None  # under which other workflows and connectors share it
    key: Value | None = None  # sees `inputs`


class Workflow(Part):
    name: str
    steps: Block
    label: str | None = None
    description: str | None = None
    timezone: str = "UTC"
    inputs: dict[str, Json] = {}  # name to JSON Schema, with shorthands spelled out
    configs: dict[str, Value] = {}  # connector name to its `config`
    finally_steps: Block = []
    output: Value | None = None
    triggers: dict[str, Trigger] = {}
    concurrency: Concurrency | None = None
    limits: dict[str, Limit] = {}  # by connector


def is_race(step: AnyStep | None) -> bool:
    return isinstance(step, ParallelStep) and step.first


def walk(block: Block) -> Iterator[AnyStep]:
    """Every step in a block and under it, in the order written."""
    for step in block:
        yield step
        for nested in step.all_blocks():
            yield from walk(nested)
