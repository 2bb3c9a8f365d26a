"""Finds the `${{ }}` in a string."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from playhead.values.json import Json

_OPENING = re.compile(r"\$?\$\{\{")
_SIGNIFICANT = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|['"()\[\]{}]""", re.DOTALL)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


class ExpressionError(ValueError):
    """A mistake that shows without evaluating, at `offset` and `line` of the text that was given."""

    def __init__(self, message: str, offset: int = 0, line: int = 1) -> None:
        super().__init__(message)
        self.message = message
        self.offset = offset
        self.line = line


class Expression(NamedTuple):
    source: str  # stripped, without the wrapper
    offset: int  # where `source` starts in the string


@lru_cache(256)
def split(text: str) -> Sequence[str | Expression]:
    """The literal parts, none of them empty, and the expressions, in order. Raises ExpressionError."""
    parts: list[str | Expression] = []
    literal = ""
    position = 0
    while opening := _OPENING.search(text, position):
        literal += text[position : opening.start()]
        position = opening.end()
        if opening[0] == "$${{":
            literal += "${{"
            continue
        end = _closing(text, position)
        inside = text[position:end]
        if not inside.strip():
            raise error_at(text, opening.start(), "there is no expression between ${{ and }}.")
        parts += literal, Expression(inside.strip(), end - len(inside.lstrip()))
        literal = ""
        position = end + len("}}")
    parts.append(literal + text[position:])
    return tuple(filter(None, parts))


def expressions_in(source: Json) -> Iterator[str]:
    """Those of a value as a workfile has it, at any depth. Raises ExpressionError."""
    if isinstance(source, str):
        yield from (part.source for part in split(source) if isinstance(part, Expression))
    elif isinstance(source, dict | list):
        for item in source.values() if isinstance(source, dict) else source:
            yield from expressions_in(item)


def sole_expression(parts: Sequence[str | Expression]) -> Expression | None:
    """The expression, if there is one and nothing else but white space."""
    solid = [part for part in parts if isinstance(part, Expression) or part.strip()]
    return solid[0] if len(solid) == 1 and isinstance(solid[0], Expression) else None


def error_at(text: str, offset: int, message: str) -> ExpressionError:
    return ExpressionError(message, offset, text.count("\n", 0, offset) + 1)


def _closing(text: str, start: int) -> int:
    """Where the `}}` is that ends the expression beginning at `start`."""
    opened: list[int] = []
    for found in _SIGNIFICANT.finditer(text, start):
        sign, offset = found[0], found.start()
        if sign in ("'", '"'):
            raise error_at(text, offset, f"the quote {sign} is never closed.")
        if sign in _CLOSERS:
            opened.append(offset)
        elif opened and sign in _CLOSERS.values():
            bracket = text[opened[-1]]
            if sign != _CLOSERS[bracket]:
                raise error_at(text, opened[-1], f'this "{bracket}" has no "{_CLOSERS[bracket]}".')
            opened.pop()
        elif text.startswith("}}", offset):
            return offset
    raise error_at(text, start - len("${{"), "this ${{ has no }}. For a literal ${{, write $${{.")
