"""What an expression can see from one place in a workfile."""

from __future__ import annotations

from collections import ChainMap

from msgspec import Struct, field
from msgspec.structs import replace

from playhead.definition.workflow import Computed, Value
from playhead.resolve.shapes import ANY, INTEGER, TEXT, Shape, list_of, mapping_of

RESERVED_NAMES = (
    "inputs",
    "steps",
    "run",
    "now",
    "loop",
    "error",
    "secrets",
    "trigger",
    "vars",
    "state",
    "env",
)

ERROR = mapping_of({"code": TEXT, "message": TEXT, "step": TEXT, "details": ANY, "child": ANY})
_RUN = {"id": TEXT, "workflow": TEXT, "started_at": TEXT, "trigger": ANY}
_ENDED_RUN = _RUN | {"status": TEXT, "undo_failures": list_of(ANY)}

Records = dict[str, Shape]  # a step's id to the shape of `steps.ID`


def step_record(output: Shape, *, has_failures: bool, has_actor: bool = False) -> Shape:
    fields = {"status": TEXT, "output": output, "error": ERROR} | ({"actor": ANY} if has_actor else {})
    if has_failures:
        fields["failures"] = list_of(mapping_of({"index": INTEGER, "item": ANY, "error": ERROR}))
    return mapping_of(fields)


class Scope(Struct, frozen=True):
    names: dict[str, Shape]
    steps: ChainMap[str, Shape] = field(default_factory=ChainMap)
    unsure: frozenset[str] = frozenset()  # steps being undone that may have no output
    limit: str | None = None  # outside the steps: says what little can be read here

    @classmethod
    def of_run(cls, inputs: Shape) -> Scope:
        return cls({"inputs": inputs, "steps": ANY, "run": mapping_of(_RUN), "now": TEXT})

    def naming(self, names: dict[str, Shape]) -> Scope:
        return replace(self, names=self.names | names)

    def seeing(self, records: Records) -> Scope:
        """Steps that are added to `records` later are seen too."""
        return replace(self, steps=self.steps.new_child(records))

    def in_loop(self, *, concurrent: bool = False) -> Scope:
        loop = {"index": INTEGER} if concurrent else {"index": INTEGER, "previous": ANY}
        return self.naming({"loop": mapping_of(loop)})

    def in_finally(self) -> Scope:
        return self.naming({"run": mapping_of(_ENDED_RUN), "error": ERROR})

    def unsure_of(self, step_id: str) -> Scope:
        return replace(self, unsure=self.unsure | {step_id})

    def guarded_by(self, condition: Value | None) -> Scope:
        """Under a condition that looks at a step, trust that it looks for the step's output."""
        if self.unsure and isinstance(condition, Computed):
            return replace(self, unsure=self.unsure.difference(condition.steps))
        return self
