"""Checks arguments against a schema, as far as they are known before the run."""

from functools import cached_property

from playhead.connectors.actions import literal_arguments
from playhead.connectors.secrets import as_written
from playhead.definition.workflow import Constant, Value
from playhead.documents.nodes import Mapping, Node, Scalar, Sequence
from playhead.resolve.findings import is_absent, nearest
from playhead.resolve.shapes import ANY, Shape, from_schema
from playhead.resolve.values import Reading
from playhead.values.json import Json, encode
from playhead.values.schema import Misfit, Schema
from playhead.values.suggest import did_you_mean

_MOST_MISFITS = 20


class Signature:
    """What an action, a callee or a connector's config takes."""

    def __init__(self, noun: str, schema: Json) -> None:
        self.noun = noun  # what its keys are called: argument, input or setting
        self.shape = from_schema(schema)
        self._schema = schema or {}
        self.written_out = literal_arguments(schema)

    @cached_property
    def _validator(self) -> Schema:
        return Schema(self._schema)

    @cached_property
    def is_conditional(self) -> bool:
        """Whether one value's rules may depend on another value."""
        return b'"if":' in encode(self._schema)

    def misfits(self, value: Json) -> list[Misfit]:
        return [] if self._validator.accepts(value) else self._validator.misfits(value)[:_MOST_MISFITS]


class CalleeSignature(Signature):
    """Each input is a schema of its own, so that its `$ref`s start from itself."""

    def __init__(self, inputs: dict[str, Json], shape: Shape) -> None:
        super().__init__("input", inputs)
        self.shape = shape

    @cached_property
    def _validators(self) -> dict[str, Schema]:
        return {name: Schema(schema) for name, schema in self._schema.items()}

    def misfits(self, value: Json) -> list[Misfit]:
        return [
            Misfit([name, *misfit.path], misfit.message)
            for name, validator in self._validators.items()
            if name in value
            for misfit in validator.misfits(value[name])[:_MOST_MISFITS]
        ]


class Arguments:
    """The arguments that one place gives to `owner`."""

    def __init__(
        self,
        owner: str,
        signature: Signature,
        reading: Reading,
        *,
        partial: bool = False,
        strict: bool = False,
    ) -> None:
        """If they are `partial`, others join them later, so only each by itself can be judged.

        With `strict`, an expression of the wrong type is an error too: no run would be there to show it.
        """
        self._strict = strict
        self._partial = partial
        self._owner = owner
        self._signature = signature
        self._reading = reading
        self._findings = reading.findings
        self._explained: set[Node] = set()  # nodes with a better message than the validator's

    def read(self, node: Node | None, place: Node, *, secrets: bool) -> Value:
        """`place` is where to report missing arguments if none are given."""
        if node is None or is_absent(node):
            node = Mapping(place.source, place.line, place.column)
        value = self._reading.whole(node, self._signature.shape, secrets=secrets)
        if isinstance(node, Mapping):
            self._check_structure(node, self._signature.shape, self._signature.noun, whole=not self._partial)
            if (isinstance(value, Constant) and not self._partial) or not self._signature.is_conditional:
                self._check_literals(node, as_written(value))
        elif not (isinstance(node, Scalar) and node in self._reading.computed):
            self._findings.wrong(node, f"the {self._signature.noun}s of {self._owner}", "a mapping")
        self._check_written_out(node)
        return value

    def _check_written_out(self, node: Node) -> None:
        """An argument that is code must not be built from data."""
        for name, advice in self._signature.written_out.items():
            place = node.entries.get(name) if isinstance(node, Mapping) else node
            if place and not self._reading.is_literal(place):
                self._findings.error(place, f"{name} cannot hold an expression.", advice)

    def _check_literals(self, node: Mapping, value: Json) -> None:
        for misfit in self._signature.misfits(value):
            if self._partial and not misfit.path:
                continue
            place = node.at(misfit.path)
            if self._reading.is_literal(place) and self._explained.isdisjoint(_descendants(place)):
                self._findings.error(place, f"{self._owner} does not take this: {misfit}.")

    def _check_structure(self, node: Node, wanted: Shape, noun: str = "key", *, whole: bool = True) -> None:
        """Keys and kinds, which are known even where the values are computed."""
        if wanted is ANY:
            return
        if isinstance(node, Mapping) and wanted.allows("object"):
            self._check_keys(node, wanted, noun, whole)
        elif isinstance(node, Sequence) and wanted.allows("array"):
            item = wanted.item()
            for child in node.items:
                self._check_structure(child, item)
        elif not self._reading.is_literal(node) and not (given := self._reading.shape(node)).overlaps(wanted):
            report = (
                self._findings.warn if isinstance(node, Scalar) and not self._strict else self._findings.error
            )
            report(node, f"{self._owner} takes {wanted} here, but this is {given}.")

    def _check_keys(self, node: Mapping, wanted: Shape, noun: str, whole: bool) -> None:
        meant = set()
        for name, child in node.entries.items():
            if inner := wanted.key(name):
                self._check_structure(child, inner)
            else:
                suggestion = nearest(name, wanted.known_keys(), f"{noun}s")
                meant.add(suggestion)
                self._explained.add(node)
                self._findings.error(node.keys[name], f'{self._owner} has no {noun} "{name}".', suggestion)
        first, *others = wanted.of_kind("object")
        for name in first.required if whole else ():
            if name not in node.entries and all(name in other.required for other in others):
                self._explained.add(node)
                if did_you_mean(name, [name]) not in meant:
                    self._findings.error(node, f'{self._owner} needs the {noun} "{name}".')


def _descendants(node: Node) -> list[Node]:
    return [node, *(inner for child in node.children() for inner in _descendants(child))]
