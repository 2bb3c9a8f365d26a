"""The resolution: the name and hash of everything that a run depends on. A stored format."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from playhead.values.json import Json

# Of the resolution and its plans. A workfile's own `workfile: 1` is another matter, and the resolver's.
PLAN_FORMAT = 1

Origin = Literal["builtin", "local", "installed", "module"]


class Pin(Struct, forbid_unknown_fields=True):
    """A field that this release does not know may change what a run does, so it is never dropped."""


class WorkflowPin(Pin):
    name: str
    version: str  # the structural version
    source: str  # the hash of the workfile; empty for a run without one
    path: str  # from the folder of the workfile that was resolved; its key in `Resolution.workfiles`
    plan: str  # the hash of its `Workflow`, as JSON


class CodePin(Pin, omit_defaults=True):
    """A connector or a package of filters."""

    version: str  # of local Python, its hash; of a module, usually a hash too, whose bytes are not kept
    origin: Origin
    use: str  # the built-in's, entry point's or module's name, or the path as written
    actions: str | None = None  # the hash of its `ActionSpec`s by name, after overlays, as JSON
    document: str | None = None  # the hash of what they were made from: an OpenAPI document, a list of tools
    imports: dict[str, dict[str, str]] = {}  # the local modules and packages that it imports: path to hash

    @property
    def is_installed(self) -> bool:
        """Whether a run has no copy of its code."""
        return self.origin in ("installed", "module")

    def hashes(self) -> Iterator[str]:
        if self.origin == "local":
            yield self.version
        yield from filter(None, (self.actions, self.document))
        for files in self.imports.values():
            yield from files.values()


class ActionSpec(Pin, omit_defaults=True):
    input: Json
    output: Json
    idempotent: bool = False
    timeout: float | None = None  # seconds, where the step names none
    description: str = ""
    binding: Json = None  # all that the connector needs to carry out an action that its config decides
    demanded: Json = None  # what a result must fit, where `output` only describes what to expect
    confirms_after: float | None = None  # seconds, if it can tell whether an attempt took effect
    confirms_with: str | None = None  # the key of its config that must be true for that

    @property
    def result_schema(self) -> Json:
        return self.output if self.demanded is None else self.demanded


class WorkfilePins(Pin, kw_only=True):
    """What one workfile depends on. Paths are as written, less any `./`, from that workfile's folder."""

    format: int
    workflow: WorkflowPin
    connectors: dict[str, CodePin]
    filters: dict[str, CodePin]
    triggers: dict[str, Json]
    overlays: dict[str, str]
    templates: dict[str, str]
    scripts: dict[str, str]
    calls: dict[str, str]  # a `call` step's id to its callee's key in `Resolution.workfiles`
    secrets: list[str]

    def hashes(self) -> Iterator[str]:
        yield from filter(None, (self.workflow.source, self.workflow.plan))
        for paths in (self.overlays, self.templates, self.scripts):
            yield from paths.values()
        for pin in (*self.connectors.values(), *self.filters.values()):
            yield from pin.hashes()


class Resolution(WorkfilePins, kw_only=True):
    """The resolved workfile's own pins, and those of all that it can reach. Its hash is its id."""

    workfiles: dict[str, WorkfilePins]  # every callee; the resolved workfile too, if something calls it
    tzdata: str
    zones: str  # the hash of a JSON mapping: each zone that the run may use, to its TZif data in base64

    def hashes(self) -> Iterator[str]:
        yield from WorkfilePins.hashes(self)
        yield self.zones
        for pins in self.workfiles.values():
            yield from pins.hashes()
