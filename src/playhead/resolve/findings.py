"""Collects problems, and reads nodes of an expected form. After a mistake, a stand-in lets it go on."""

import re
from collections.abc import Collection, Iterable
from typing import TypeVar

from playhead.documents.nodes import Mapping, Node, Scalar, Sequence
from playhead.resolve.foreign_keys import advice_for
from playhead.resolve.grammar import Spelling
from playhead.values.errors import InvalidFile, Problem
from playhead.values.json import Json, describe, identical
from playhead.values.suggest import did_you_mean

Choice = TypeVar("Choice", bound=str)

_MOST_LISTED = 12
_FORMAT = 1


def nearest(word: str, known: Collection[str], plural: str) -> str | None:
    """The name that was probably meant, or else all of them if they are few."""
    listing = f"The {plural} are: {', '.join(known)}." if 0 < len(known) <= _MOST_LISTED else None
    return did_you_mean(word, known) or listing


def described(node: Node) -> str:
    if not isinstance(node, Scalar):
        return "a list" if isinstance(node, Sequence) else "a mapping"
    return describe(node.text) if node.is_text else node.text or "nothing"


def is_absent(node: Node | None) -> bool:
    return node is None or (isinstance(node, Scalar) and node.is_null)


def listed(node: Node) -> list[Node]:
    """Where one item may stand for a list of it."""
    return node.items if isinstance(node, Sequence) else [node]


class Findings:
    def __init__(self) -> None:
        self.problems: list[Problem] = []

    def error(self, node: Node, message: str, suggestion: str | None = None) -> None:
        self.problems.append(node.problem(message, suggestion))

    def warn(self, node: Node, message: str, suggestion: str | None = None) -> None:
        self.problems.append(node.problem(message, suggestion, warning=True))

    def wrong(self, node: Node, what: str, expected: str, suggestion: str | None = None) -> None:
        self.error(node, f"{what} must be {expected}, not {described(node)}.", suggestion)

    def conclude(self, first: str = "") -> list[Problem]:
        """The warnings, in reading order. Raises InvalidFile, with all problems, if any is an error."""
        files = list(dict.fromkeys([first, *(problem.file for problem in self.problems)]))
        distinct = dict.fromkeys(self.problems)  # an alias repeats its anchor's problems
        problems = sorted(distinct, key=lambda p: (files.index(p.file), p.line, p.column))
        if not all(problem.warning for problem in problems):
            raise InvalidFile(problems)
        return problems

    def value(self, node: Node) -> Json:
        try:
            return node.value()
        except InvalidFile as error:
            self.problems += error.problems
            return 0

    def mapping(self, node: Node | None, what: str) -> dict[Scalar, Node]:
        """Its entries, by the nodes of their keys. A key with nothing after it is an empty mapping."""
        if isinstance(node, Mapping):
            return {node.keys[key]: value for key, value in node.entries.items()}
        if node and not is_absent(node):
            self.wrong(node, what, "a mapping", _colon_advice(node))
        return {}

    def fields(
        self, node: Node, what: str, known: Collection[str], required: Iterable[str] = ()
    ) -> dict[str, Node]:
        """The entries of a mapping that may have only the `known` keys."""
        fields, meant = {}, set()
        for key, value in self.mapping(node, what).items():
            if key.text in known:
                fields[key.text] = value
            else:
                meant.add(self.unknown_key(key, what, known))
        if isinstance(node, Mapping) or is_absent(node):
            for name in required:
                if name not in fields and did_you_mean(name, [name]) not in meant:
                    self.error(node, f'{what} needs the key "{name}".')
        return fields

    def fields_or(
        self, short: str, node: Node, what: str, known: Collection[str], required: Iterable[str] = ()
    ) -> dict[str, Node]:
        """As `fields`, where anything but a mapping is the value of the key `short`."""
        return self.fields(node, what, known, required) if isinstance(node, Mapping) else {short: node}

    def top_level(
        self, document: Node, what: str, known: Collection[str], required: tuple[str, ...]
    ) -> dict[str, Node]:
        """The fields of a file. Its first `required` key gives its format, and `x-` keys are for anchors."""
        anchors = [key.text for key in self.mapping(document, what) if key.text.startswith("x-")]
        fields, key = self.fields(document, what, [*known, *anchors], required), required[0]
        if key in fields and not identical(self.value(fields[key]), _FORMAT):
            self.wrong(fields[key], key, f"{_FORMAT}, the format that this release reads")
        return fields

    def unknown_key(self, key: Scalar, what: str, known: Collection[str]) -> str | None:
        """Gives the suggestion that it made."""
        suggestion = _colon_advice(key) or advice_for(key.text, known) or nearest(key.text, known, "keys")
        self.error(key, f'unknown key "{key.text}" in {what}.', suggestion)
        return suggestion

    def named(self, node: Node, what: str, part: str) -> dict[Scalar, Node]:
        """The entries of a mapping that must have some."""
        if not isinstance(node, Mapping):
            self.wrong(node, what, f"a mapping from each {part}'s name")
            return {}
        if not node.entries:
            self.error(node, f"{what} needs at least one {part}.")
        return self.mapping(node, what)

    def items(self, node: Node | None, what: str, expected: str = "a list") -> list[Node]:
        if isinstance(node, Sequence):
            return node.items
        if node:
            self.wrong(node, what, expected, 'Start each item with "- ", or write [] for none.')
        return []

    def text(self, node: Node | None, what: str) -> str | None:
        """Any scalar but null, as it was written."""
        if isinstance(node, Scalar) and not node.is_null:
            return node.text
        if node:
            self.wrong(node, what, "text")
        return None

    def filled(self, node: Node, what: str) -> None:
        """Requires text that is not empty."""
        if self.text(node, what) == "":
            self.error(node, f"{what} cannot be empty.")

    def literal(self, node: Node | None, what: str) -> str | None:
        """Text that is needed before the run starts."""
        text = self.text(node, what)
        if node and text and "${{" in text:
            self.error(node, f"{what} cannot hold an expression: it is fixed before the run starts.")
            return None
        return text

    def note(self, node: Node | None, what: str) -> str | None:
        return None if is_absent(node) else self.text(node, what)

    def name(self, node: Node | None, what: str, spelling: Spelling) -> str | None:
        text = self.text(node, what)
        if node and text is not None and not re.fullmatch(spelling.pattern, text):
            self.error(node, f'"{text}" cannot be {what}.', f"Use {spelling.rule}.")
        return text

    def flag(self, node: Node | None, what: str, default: bool) -> bool:
        if node is None:
            return default
        value = self.value(node)
        if not isinstance(value, bool):
            self.wrong(node, what, "true or false")
        return value is True

    def count(self, node: Node, what: str, below: float = 2**31) -> int:
        if type(value := self.value(node)) is int and 1 <= value < below:
            return value
        self.wrong(node, what, "a whole number from 1")
        return 1

    def choice(self, node: Node | None, what: str, options: tuple[Choice, ...]) -> Choice:
        """The first option is the default."""
        text = self.text(node, what)
        if node and text is not None and text not in options:
            self.wrong(node, what, f"{', '.join(options[:-1])} or {options[-1]}", did_you_mean(text, options))
        return next((option for option in options if option == text), options[0])


def _colon_advice(node: Node) -> str | None:
    glued = isinstance(node, Scalar) and node.plain and re.match(r"\w+:\S", node.text)
    return "Put a space after the colon." if glued else None
