"""Assembles nodes as a parser meets them: anchors, `<<`, duplicate keys, and the limits."""

from typing import NamedTuple

from msgspec import Struct

from playhead.documents.nodes import Mapping, Node, Scalar, Sequence
from playhead.values import limits
from playhead.values.errors import InvalidFile, Problem


class TooLargeFile(InvalidFile):
    """A file is past a limit on size, nesting or nodes."""


class _Anchored(NamedTuple):
    """A node, and what each alias of it adds to the document."""

    node: Node
    nodes: int
    characters: int
    depth: int


class _Open(Struct):
    """A list or mapping whose end has not been met."""

    node: Sequence | Mapping
    anchor: str | None
    nodes_before: int
    characters_before: int
    depth_below: int = 0
    key: Node | None = None  # one that waits for its value
    merged: set[str] = set()  # keys from `<<`, which the mapping may write again


class Tree:
    def __init__(self, max_nodes: int, max_depth: int) -> None:
        self.documents: list[Node] = []
        self.problems: list[Problem] = []
        self._max_nodes = max_nodes
        self._max_depth = max_depth
        self._open: list[_Open] = []
        self._anchors: dict[str, _Anchored] = {}
        self._nodes = 0
        self._characters = 0

    def scalar(self, node: Scalar, anchor: str | None = None) -> None:
        self._count(node, 1, len(node.text), 0)
        if anchor:
            self._anchors[anchor] = _Anchored(node, 1, len(node.text), 0)
        self._add(node, 0)

    def alias(self, name: Scalar) -> None:
        anchored = self._anchors.get(name.text)
        if anchored is None:
            message = f"*{name.text} is an alias, but no anchor &{name.text} ends before it."
            advice = "If it is text, put the whole value in quotes."
            raise InvalidFile([*self.problems, name.problem(message, advice)])
        self._count(name, anchored.nodes, anchored.characters, anchored.depth)
        self._add(anchored.node, anchored.depth)

    def open(self, node: Sequence | Mapping, anchor: str | None = None) -> None:
        opened = _Open(node, anchor, self._nodes, self._characters)
        self._count(node, 1, 0, 1)
        self._open.append(opened)

    def close(self) -> None:
        closed = self._open.pop()
        depth = closed.depth_below + 1
        if closed.anchor:
            self._anchors[closed.anchor] = _Anchored(
                closed.node,
                self._nodes - closed.nodes_before,
                self._characters - closed.characters_before,
                depth,
            )
        self._add(closed.node, depth)

    def _count(self, place: Node, nodes: int, characters: int, depth: int) -> None:
        self._nodes += nodes
        self._characters += characters
        if len(self._open) + depth > self._max_depth:
            limit = f"{self._max_depth} levels of nesting"
        elif self._nodes > self._max_nodes:
            limit = f"{self._max_nodes:,} nodes, with aliases expanded"
        elif self._characters > limits.VALUE_BYTES:
            limit = f"{limits.VALUE_BYTES // limits.MIB} MiB of text, with aliases expanded"
        else:
            return
        raise TooLargeFile([place.problem(f"the file is over the limit of {limit} (too_large).")])

    def _add(self, node: Node, depth: int) -> None:
        if not self._open:
            self.documents.append(node)
            return
        parent = self._open[-1]
        if depth > parent.depth_below:
            parent.depth_below = depth
        if isinstance(parent.node, Sequence):
            parent.node.items.append(node)
        elif parent.key is None:
            parent.key = node
        else:
            self._put(parent.node, parent.merged, parent.key, node)
            parent.key = None

    def _put(self, mapping: Mapping, merged: set[str], key: Node, value: Node) -> None:
        if not isinstance(key, Scalar):
            self.problems.append(_unusable_key(mapping, key))
        elif key.plain and key.text == "<<":
            self._merge(mapping, merged, value)
        elif key.text in mapping.entries and key.text not in merged:
            message = f'duplicate key "{key.text}": it is also on line {mapping.keys[key.text].line}.'
            self.problems.append(key.problem(message, "Remove or rename one of them."))
        else:
            merged.discard(key.text)
            mapping.keys[key.text] = key
            mapping.entries[key.text] = value

    def _merge(self, mapping: Mapping, merged: set[str], value: Node) -> None:
        for other in value.items if isinstance(value, Sequence) else [value]:
            if not isinstance(other, Mapping):
                self.problems.append(other.problem("<< takes a mapping, or a list of mappings."))
                continue
            for key, node in other.entries.items():
                if key not in mapping.entries:
                    merged.add(key)
                    mapping.keys[key] = other.keys[key]
                    mapping.entries[key] = node


def _unusable_key(mapping: Mapping, key: Node) -> Problem:
    if mapping.source.line(mapping.line).startswith("{{", mapping.column - 1):
        return mapping.problem(
            "YAML reads {{ as a mapping inside a mapping.",
            "Write an expression as ${{ … }}; if this is text, put it in quotes.",
        )
    return key.problem("a key must be text, not a list or a mapping.", "If it is text, put it in quotes.")
