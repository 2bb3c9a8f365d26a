"""A resolution together with the bytes that it names: the only way that a run reads a file."""

from __future__ import annotations

import base64
import io
import posixpath
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Literal, TypeVar

import msgspec

from playhead.definition.resolution import PLAN_FORMAT, ActionSpec, Resolution, WorkfilePins
from playhead.definition.workflow import (
    ActionStep,
    AgentStep,
    AnyStep,
    Block,
    CallStep,
    Computed,
    Limit,
    Loop,
    RunStep,
    WaitStep,
    Workflow,
    walk,
)
from playhead.values.errors import UnknownPlan
from playhead.values.files import FILE_SCHEMA
from playhead.values.json import Json, content_hash, decode, encode, preview
from playhead.values.positions import names_in, parted

if TYPE_CHECKING:
    from zoneinfo import ZoneInfo

T = TypeVar("T")
Role = Literal["body", "handler", "undo", "finally", "confirm"]

_PRINTED: dict[str, Json] = {
    "text": {"type": "string"},
    "lines": {"type": "array", "items": {"type": "string"}},
    "json": True,
    "file": FILE_SCHEMA,
}


class _Stamped(msgspec.Struct):
    format: Json = None


class Pinned:
    def __init__(self, id: str, read: Callable[[str], bytes], is_in_memory: bool = False) -> None:
        """`read` gives the bytes that have a hash; the resolution itself has the hash `id`.

        Raises UnknownPlan; so does a workfile, when its plan is first read.
        """
        self.id = id
        self.read, self.is_in_memory = read, is_in_memory
        if (found := self.decoded(id, _Stamped).format) != PLAN_FORMAT:
            raise UnknownPlan(id, f"it has format {preview(found)}, not {PLAN_FORMAT}")
        self.resolution = self.decoded(id, Resolution)
        self.root = Workfile(self, self.resolution)
        self._workfiles = {self.root.path: self.root}
        self._zones: dict[str, ZoneInfo] = {}

    @classmethod
    def of(cls, resolution: Resolution, contents: dict[str, bytes]) -> Pinned:
        """Pin a fresh resolution, given the bytes for each of its hashes."""
        document = encode(resolution)
        id = content_hash(document)
        return cls(id, (contents | {id: document}).__getitem__, is_in_memory=True)

    def rooted_at(self, callee: Workfile) -> Pinned:
        """The resolution of a top-level run of that workfile. Paths still start from the same folder."""
        reach = {inner.path: inner for outer in callee.reachable() for inner in outer.callees()}
        own = {name: getattr(callee.pins, name) for name in WorkfilePins.__struct_fields__}
        whole = self.resolution
        workfiles = {path: whole.workfiles[path] for path in sorted(reach)}
        document = encode(Resolution(**own, workfiles=workfiles, tzdata=whole.tzdata, zones=whole.zones))
        id = content_hash(document)
        return Pinned(id, lambda hash: document if hash == id else self.read(hash))

    def decoded(self, hash: str, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(self.read(hash), type=kind)
        except msgspec.ValidationError as error:
            raise UnknownPlan(self.id, str(error)) from None

    def contents(self) -> Iterator[tuple[str, bytes]]:
        for hash in dict.fromkeys((self.id, *self.resolution.hashes())):
            yield hash, self.read(hash)

    def document(self) -> dict[str, Json]:
        """The resolution as it is shown."""
        return {**decode(self.read(self.id)), "id": self.id}

    def workfile(self, path: str | None) -> Workfile:
        """The workfile with that key; None is the one that was resolved."""
        if path is None:
            return self.root
        if path not in self._workfiles:
            self._workfiles[path] = Workfile(self, self.resolution.workfiles[path])
        return self._workfiles[path]

    def all_pins(self) -> list[WorkfilePins]:
        callees = (pins for path, pins in self.resolution.workfiles.items() if path != self.root.path)
        return [self.resolution, *callees]

    @cached_property
    def has_installed_filters(self) -> bool:
        return any(pin.is_installed for pins in self.all_pins() for pin in pins.filters.values())

    @cached_property
    def secrets(self) -> list[str]:
        return sorted({name for pins in self.all_pins() for name in pins.secrets})

    def zone(self, name: str) -> ZoneInfo:
        """Raises KeyError if no zone of that name is pinned."""
        if name not in self._zones:
            from zoneinfo import ZoneInfo

            data = decode(self.read(self.resolution.zones))[name]
            self._zones[name] = ZoneInfo.from_file(io.BytesIO(base64.b64decode(data)), key=name)
        return self._zones[name]


class Workfile:
    """One workfile of a resolution."""

    def __init__(self, pinned: Pinned, pins: WorkfilePins) -> None:
        self.pinned = pinned
        self.pins = pins
        self.path = pins.workflow.path
        self._actions: dict[str, dict[str, ActionSpec]] = {}

    @cached_property
    def workflow(self) -> Workflow:
        return self.pinned.decoded(self.pins.workflow.plan, Workflow)

    @cached_property
    def steps(self) -> dict[str, AnyStep]:
        """By id. The parts of an agent are among them, under ids that no user can write."""
        steps = list(walk(self.workflow.steps + self.workflow.finally_steps))
        steps += [part for step in steps if isinstance(step, AgentStep) for part in step.parts()]
        return {step.id: step for step in steps}

    @cached_property
    def following(self) -> dict[str, AnyStep]:
        """Each step's id to the next step of its block, if there is one."""
        blocks = [self.workflow.steps, self.workflow.finally_steps]
        for step in self.steps.values():
            blocks += step.all_blocks()
        return {step.id: after for block in blocks for step, after in pairwise(block)}

    @cached_property
    def holders(self) -> dict[str, tuple[AnyStep | None, Role]]:
        """Each step's id to the step that it is written in, and which of that one's blocks has it."""
        found: dict[str, tuple[AnyStep | None, Role]] = {
            step.id: (None, "body") for step in self.workflow.steps
        }
        found |= {step.id: (None, "finally") for step in self.workflow.finally_steps}
        for step in self.steps.values():
            found |= {nested.id: (step, "body") for block in step.blocks() for nested in block}
            found |= {nested.id: (step, "handler") for nested in step.handler()}
            found |= {nested.id: (step, "confirm") for nested in step.lookups()}
            found |= {nested.id: (step, "undo") for nested in step.undo or []}
        return found

    def block_of(self, step: AnyStep) -> Block:
        """The one that it is written in."""
        holder, workflow = self.holders[step.id][0], self.workflow
        blocks = [workflow.steps, workflow.finally_steps]
        blocks += holder.all_blocks() if holder else ()
        return next(block for block in blocks if step in block)

    @cached_property
    def makes_links(self) -> bool:
        values = [
            *self.workflow.configs.values(),
            *(getattr(s, "arguments", None) for s in self.steps.values()),
        ]
        return any(isinstance(value, Computed) and value.has_links for value in values)

    @cached_property
    def takes_kept_events(self) -> bool:
        return any(isinstance(step, WaitStep) and step.match is not None for step in self.steps.values())

    @cached_property
    def meets_limits(self) -> bool:
        """Whether it or a descendant has a connector with a limit."""
        return any(workfile.workflow.limits for workfile in self.reachable(detached=False))

    @cached_property
    def meets_queues(self) -> bool:
        return any(getattr(step, "queue", None) for step in self.reachable_steps())

    def limit_of(self, step: object) -> Limit | None:
        return self.workflow.limits.get(step.connector) if isinstance(step, ActionStep) else None

    def step_at(self, position: str) -> AnyStep:
        """For an agent's turn or tool call, the agent."""
        above, name = parted(position)
        return self.step_at(above) if name.isdigit() else self.steps[name]

    def effect_at(self, position: str, action: str) -> ActionStep | RunStep:
        """The step that made an attempt. An agent's position does not say which of its tools that was."""
        step = self.step_at(position)
        if isinstance(step, AgentStep):
            return next(part for part in step.parts() if f"{part.connector}.{part.action}" == action)
        assert isinstance(step, ActionStep | RunStep)
        return step

    def has_position(self, position: str) -> bool:
        """Whether a step can stand at this position."""
        steps: Block = self.workflow.steps + self.workflow.finally_steps
        step: AnyStep | None = None
        for name in names_in(position):
            if isinstance(step, AgentStep) and name.isascii() and name.isdigit():
                continue
            if step and (isinstance(step, Loop) or step.lookups()) and name.isascii() and name.isdigit():
                blocks, step = [*step.blocks(), step.lookups()], None
            elif step := next((step for step in steps if step.id == name), None):
                blocks = [*([] if isinstance(step, Loop) else step.blocks()), step.handler(), step.undo or []]
            else:
                return False
            steps = [nested for block in blocks for nested in block]
        return step is not None

    def callee(self, step_id: str) -> Workfile:
        return self.pinned.workfile(self.pins.calls[step_id])

    def callees(self) -> list[Workfile]:
        return [self.callee(step_id) for step_id in self.pins.calls]

    def reachable(self, *, detached: bool = True) -> list[Workfile]:
        """Itself, and every workfile that it can come to call."""
        found = [self]
        for caller in found:
            ids = (id for id in caller.pins.calls if detached or isinstance(caller.steps[id], CallStep))
            found += {caller.callee(id) for id in ids}.difference(found)
        return found

    def reachable_steps(self) -> Iterator[AnyStep]:
        """Its own, and those of its descendants."""
        return (step for workfile in self.reachable(detached=False) for step in workfile.steps.values())

    def folder(self, root_folder: str) -> str:
        """This workfile's folder, given that of the workfile that was resolved."""
        return posixpath.normpath(posixpath.join(root_folder, posixpath.dirname(self.path)))

    def actions(self, connector: str) -> dict[str, ActionSpec]:
        if connector not in self._actions:
            hash = self.pins.connectors[connector].actions
            self._actions[connector] = self.pinned.decoded(hash, dict[str, ActionSpec]) if hash else {}
        return self._actions[connector]

    def output_schema(self, step: AnyStep | None) -> Json:
        """What a result of the step's attempts must fit."""
        if isinstance(step, ActionStep):
            return self.actions(step.connector)[step.action].result_schema
        return _PRINTED[step.parse] if isinstance(step, RunStep) else True
