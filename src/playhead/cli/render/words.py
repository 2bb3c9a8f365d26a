"""Small pieces of prose and layout."""

from collections.abc import Iterable, Sequence

from playhead.cli.terminal import paint, unstyled

_STATUSES = {
    "upgraded": ("→", "dim"),
    "pending": ("·", "dim"),
    "running": ("▸", "cyan"),
    "waiting": ("◷", "yellow"),
    "held": ("!", "magenta"),
    "completed": ("✓", "green"),
    "failed": ("✗", "red"),
    "skipped": ("-", "dim"),
    "cancelled": ("⊘", "yellow"),
}
_NAMED = 10


def mark(status: str) -> str:
    return paint(*_STATUSES[status])


def status_word(status: str) -> str:
    return paint(status, _STATUSES[status][1])


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(names: Sequence[str], limit: int | None = _NAMED) -> str:
    """The first of them, and how many more there are."""
    named = names[:limit]
    return ", ".join(named) + (f" and {len(names) - len(named):,} more" if len(names) > len(named) else "")


def shortened(text: str, characters: int) -> str:
    """The start of its first line."""
    line = text.strip().partition("\n")[0][: characters - 1]
    return line if line == text.strip() else line + "…"


def table(rows: Sequence[Sequence[str]], indent: str = "") -> list[str]:
    """Painted cells, in columns."""
    widths = [max(len(unstyled(cell)) for cell in column) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = (cell + " " * (width - len(unstyled(cell))) for cell, width in zip(row, widths, strict=True))
        lines.append((indent + "  ".join(cells)).rstrip())
    return lines


def titled_table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    return table([[paint(title, "dim") for title in titles], *rows])


def to_the_second(instant: str) -> str:
    return f"{instant[:19]}Z"
