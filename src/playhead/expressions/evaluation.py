"""One evaluation of one expression, and the work that it has left."""

from collections.abc import Callable, Iterable

from msgspec import Struct

from playhead.expressions import bounds
from playhead.expressions.failures import NoValue, PastLimit, Unfit
from playhead.expressions.library import Library
from playhead.expressions.links import Links
from playhead.expressions.sizes import check_size, measure, text_bytes
from playhead.values import limits
from playhead.values.json import Json, as_text

Scope = dict[str, Json]


class Evaluation(Struct, eq=False):
    library: Library
    links: Links | None
    work_left: int
    open_templates: int = 0
    patterns: set[str] | None = None  # the regular expressions whose compiling is paid for
    rereading: float = 0.0  # seconds; see bounds.REREADING_SECONDS

    def link(self, name: Json, options: Scope) -> str:
        if self.links is None:
            raise NoValue("a link can only go into an attempt's arguments.")
        return self.links.add(name, **options)

    def spend(self, units: int) -> None:
        self.work_left -= units
        if self.work_left < 0:
            raise PastLimit(
                f"the expression needs more work than the limit of {bounds.WORK:,} operations. "
                "Divide it among steps, or use a program."
            )

    def scan(self, characters: int) -> None:
        """Pay for reading that much text."""
        self.spend(characters // bounds.CHARACTERS_PER_UNIT)

    def reserve(self, size: int) -> None:
        """Call this before building something of at least `size` bytes."""
        check_size(size)
        self.scan(size)

    def weigh(self, value: Json, most: int = limits.VALUE_BYTES) -> None:
        """Call this before visiting every part of a value."""
        size, _, items = measure(value, most)
        self.spend(items + size // bounds.CHARACTERS_PER_UNIT)

    def text(self, value: Json) -> str:
        """A value as it is joined into text."""
        kind = type(value)
        if kind is str:
            return value  # type: ignore[no-any-return]
        if value is None:
            raise Unfit("null cannot become text. Give it a value with default(...), or use to_json.")
        if kind is list or kind is dict:
            self.weigh(value)
        elif kind is int:
            self.spend(value.bit_length() // 8)
        return as_text(value)

    def join(self, values: Iterable[Json], separator: str = "") -> str:
        texts = []
        gap = text_bytes(separator)
        size = -gap
        for value in values:
            text = value if type(value) is str else self.text(value)
            size += gap + text_bytes(text)
            check_size(size)
            texts.append(text)
        self.scan(max(size, 0))
        return separator.join(texts)


Evaluator = Callable[[Scope, Evaluation], Json]
