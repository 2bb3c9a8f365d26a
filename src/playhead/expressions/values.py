"""Compiles a JSON value whose strings hold `${{ }}` into a function of the names in sight."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from playhead.expressions import bounds
from playhead.expressions.analysis import analyse, checked_expression
from playhead.expressions.compiler import Compiler, Use
from playhead.expressions.evaluation import Evaluation, Scope
from playhead.expressions.failures import NoValue
from playhead.expressions.library import Library
from playhead.expressions.links import Links
from playhead.expressions.sizes import check_size, measure
from playhead.expressions.splitting import Expression, sole_expression, split
from playhead.expressions.templates import render
from playhead.values import limits
from playhead.values.errors import Fault
from playhead.values.json import Json
from playhead.values.secrets import MASK, SecretSlot


class _Tally(Struct):
    """What has gone into the value so far."""

    links: Links | None = None
    size: int = 0
    slots: list[SecretSlot] = []


_Path = list[str | int]
_Builder = Callable[[Scope, _Tally], Json]

_SIZED = frozenset((str, list, dict))  # there are no more numbers in a value than expressions in its source

_compiler = Compiler(render)


def compile_value(source: Json, library: Library, text_keys: tuple[str, ...] = ()) -> Callable[[Scope], Json]:
    """Raises ExpressionError; the function that it returns raises only Fault.

    Under the top-level keys in `text_keys`, a string gives text even if it is one expression.
    """
    build = _ValueCompiler(library, text_keys, takes_secrets=False).part(source, [])
    return lambda scope: build(scope, _Tally())


def compile_arguments(
    source: Json, library: Library, text_keys: tuple[str, ...] = (), has_links: bool = False
) -> Callable[[Scope], tuple[Json, list[SecretSlot]]]:
    """As `compile_value`, but each `${{ secrets.NAME }}` gives a mask, and a slot that says where it is."""
    build = _ValueCompiler(library, text_keys, takes_secrets=True).part(source, [])

    def evaluate(scope: Scope) -> tuple[Json, list[SecretSlot]]:
        tally = _Tally(Links() if has_links else None)
        value = build(scope, tally)
        return tally.links.placed(value, tally.slots) if tally.links else (value, tally.slots)

    return evaluate


class _ValueCompiler:
    def __init__(self, library: Library, text_keys: tuple[str, ...], takes_secrets: bool) -> None:
        self._library = library
        self._text_keys = text_keys
        self._takes_secrets = takes_secrets

    def part(self, source: Json, path: _Path) -> _Builder:
        if not _has_wrapper(source):
            return lambda scope, tally: source
        if type(source) is list:
            items = [self.part(item, [*path, index]) for index, item in enumerate(source)]
            return lambda scope, tally: [item(scope, tally) for item in items]
        if type(source) is dict:
            entries = [
                (key, self.part(item, [*path, key])) for key, item in source.items() if _has_wrapper(item)
            ]
            return _mapping(source, entries)
        parts = split(source)
        if sole := sole_expression(parts):
            if not self._secret(sole):
                return self._expression(sole.source, path, as_text=bool(path) and path[0] in self._text_keys)
            parts = [sole]
        return self._text(parts, path)

    def _text(self, parts: Sequence[str | Expression], path: _Path) -> _Builder:
        pieces = [(self._secret(part), self._piece(part, path)) for part in parts]

        def build(scope: Scope, tally: _Tally) -> Json:
            texts = []
            length = 0
            for secret, piece in pieces:
                if secret:
                    tally.slots.append(SecretSlot(path, length, secret))
                texts.append(piece(scope, tally))
                length += len(texts[-1])
            return "".join(texts)

        return build

    def _piece(self, part: str | Expression, path: _Path) -> _Builder:
        if isinstance(part, str) or self._secret(part):
            text = part if isinstance(part, str) else MASK
            return lambda scope, tally: text
        return self._expression(part.source, path, as_text=True)

    def _secret(self, part: str | Expression) -> str | None:
        return analyse(part.source).secret if self._takes_secrets and isinstance(part, Expression) else None

    def _expression(self, source: str, path: _Path, as_text: bool) -> _Builder:
        library, levels = self._library, limits.VALUE_DEPTH - len(path)
        # What goes into a new value counts towards its size, even if it was only passed along.
        is_part = as_text or bool(path)
        tree, _ = checked_expression(source)
        use = Use.OPERAND if is_part else Use.RESULT
        evaluate = _compiler.text(tree) if as_text else _compiler.compile(tree, use)

        def build(scope: Scope, tally: _Tally) -> Json:
            try:
                value = evaluate(scope, Evaluation(library, tally.links, bounds.WORK))
                if is_part and type(value) in _SIZED:
                    tally.size += measure(value, levels=levels)[0]
                    check_size(tally.size)
            except NoValue as error:
                raise Fault(source, str(error)) from None
            except RecursionError:  # each bound on nesting holds alone, but they can be met all at once
                raise Fault(source, "its templates and values together are nested too deeply.") from None
            except MemoryError:
                raise Fault(source, "there is not enough memory to compute it.") from None
            return value

        return build


def _mapping(source: dict[str, Json], computed: list[tuple[str, _Builder]]) -> _Builder:
    def build(scope: Scope, tally: _Tally) -> Json:
        mapping = source.copy()
        for key, item in computed:
            mapping[key] = item(scope, tally)
        return mapping

    return build


def _has_wrapper(source: Json) -> bool:
    if type(source) is str:
        return "${{" in source
    if type(source) is dict:
        return any(map(_has_wrapper, source.values()))
    return type(source) is list and any(map(_has_wrapper, source))
