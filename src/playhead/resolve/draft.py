"""A step while it is being read: its keys, its scope, and ways to read each sort of value."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, Protocol

from msgspec import Struct

from playhead.connectors.secrets import as_written
from playhead.definition.workflow import AnyStep, Block, Constant, Value
from playhead.documents.nodes import Node, Scalar
from playhead.resolve.arguments import Signature
from playhead.resolve.connectors import Connectors
from playhead.resolve.files import Folder
from playhead.resolve.findings import Findings
from playhead.resolve.scope import Records, Scope
from playhead.resolve.shapes import ANY, BOOLEAN, Shape
from playhead.resolve.values import Checks, Reading
from playhead.resolve.yaml_mistakes import BARE_PATH
from playhead.values.json import Json, describe
from playhead.values.suggest import did_you_mean
from playhead.values.times import parse_duration, parse_instant


class Callee(NamedTuple):
    key: str
    signature: Signature
    output: Shape


class Context(Struct):
    """What the steps of one workfile draw on, and add to."""

    folder: Folder
    checks: Checks
    connectors: Connectors
    find_callee: Callable[[str, Node], Callee | None]
    may_stop_early: bool  # whether a `stop_after` could leave any step as the last of its block
    scripts: dict[str, str] = {}
    calls: dict[str, str] = {}
    signatures: dict[str, tuple[Signature, Shape]] = {}  # by action


class ReadBlock(NamedTuple):
    steps: Block
    output: Shape
    records: Records  # of its steps and those nested in them, except inside loops


class BlockReader(Protocol):
    def __call__(self, node: Node | None, what: str, scope: Scope, loop: str | None) -> ReadBlock: ...


class ReadStep(NamedTuple):
    step: AnyStep
    output: Shape


class Draft(Struct):
    id: str
    node: Node
    fields: dict[str, Node]
    scope: Scope
    loop: str | None  # the outermost loop around it
    context: Context
    read_block: BlockReader
    nested: Records = {}

    @property
    def findings(self) -> Findings:
        return self.context.checks.findings

    def reading(self, scope: Scope | None = None) -> Reading:
        return Reading(self.context.checks, scope or self.scope)

    def block(self, node: Node | None, what: str, scope: Scope | None = None) -> ReadBlock:
        """A block whose steps can be seen after this step."""
        block = self.read_block(node, what, scope or self.scope, self.loop)
        self.nested |= block.records
        return block

    def body(self, node: Node | None, scope: Scope) -> ReadBlock:
        """A block that this step repeats."""
        return self.read_block(node, "steps", scope, self.loop or self.id)

    def flag(self, key: str, default: bool = False) -> bool:
        return self.findings.flag(self.fields.get(key), key, default)

    def value(self, node: Node, wanted: Shape = ANY) -> Value:
        return self.reading().whole(node, wanted)

    def condition(self, fields: dict[str, Node], key: str, scope: Scope | None = None) -> Value | None:
        return self.reading(scope).expression(fields[key], key, BOOLEAN)[0] if key in fields else None

    def duration(self, node: Node | None) -> Value | None:
        return self.checked(node, parse_duration) if node else None

    def instant(self, node: Node) -> Value:
        return self.checked(node, lambda value: (parse_instant(value), value)[1])

    def count(self, key: str, least: int, word: str | None = None) -> Value | None:
        """A whole number, or else `word`."""

        def check(value: Json) -> Json:
            if (type(value) is int and value >= least) or (word and value == word):
                return value
            alternative = f', "{word}"' if word else ""
            near = did_you_mean(value, [word]) if word and isinstance(value, str) else None
            expected = f"a whole number from {least}{alternative} or ${{{{ … }}}}"
            raise ValueError(f"{key} must be {expected}, not {describe(value)}", near)

        return self.checked(self.fields[key], check) if key in self.fields else None

    def checked(self, node: Node, convert: Callable[[Json], Json]) -> Value:
        """A literal, which `convert` refuses with ValueError(message[, advice]), or else an expression."""
        value = self.value(node)
        if isinstance(node, Scalar) and not isinstance(value, Constant):
            return value
        try:
            return Constant(convert(as_written(value)))
        except ValueError as error:
            message, advice = (*error.args, None)[:2]
            if isinstance(node, Scalar) and BARE_PATH.match(node.text):
                advice = f"Write ${{{{ {node.text} }}}} to evaluate it."
            self.findings.error(node, f"{message}.", advice)
            return value
