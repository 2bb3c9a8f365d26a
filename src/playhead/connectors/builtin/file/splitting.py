"""Cuts a table or a file of lines into parts, a line at a time. What does not fit raises ValueError."""

import io
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain, islice
from typing import TextIO

from msgspec.structs import replace

from playhead.connectors.api import ActionError
from playhead.connectors.builtin.file import reading, tables
from playhead.connectors.builtin.file.columns import Columns, Witnesses
from playhead.connectors.builtin.file.formats import Layout, not_text
from playhead.connectors.builtin.file.parts import Part
from playhead.connectors.text import each_line
from playhead.values import limits
from playhead.values.files import File

_SAMPLE_CHARACTERS = 2 * limits.MIB  # in which the header and the delimiter are sought


class Cutter:
    """Each line goes to the current part as it is read, so a part has its rows just as they were written."""

    def __init__(self, name: str, rows: int, scratch: Callable[[str], str]) -> None:
        self._stem, self._suffix = os.path.splitext(name)
        self._rows, self._scratch = rows, scratch
        self._target: TextIO = io.StringIO(newline="")  # takes the header
        self._header = ""
        self._parts: list[tuple[str, int]] = []  # each path, with the number of the row before its first
        self._count = 0

    def copying(self, lines: Iterable[str]) -> Iterator[str]:
        for line in lines:
            if len(line) > limits.VALUE_BYTES:
                raise ActionError(
                    "too_large", f"it has a line of over {limits.VALUE_BYTES // limits.MIB} MiB"
                )
            self._target.write(line)
            yield line

    def begin(self, after_row: int) -> None:
        """All that has been read so far is the header."""
        assert isinstance(self._target, io.StringIO)
        self._header = self._target.getvalue()
        self._open(after_row)

    def count(self, row: int) -> None:
        if self._count == self._rows * limits.SPLIT_PARTS:
            raise ActionError(
                "too_large", f"it would be over {limits.SPLIT_PARTS:,} parts. Give more `rows`."
            )
        self._count += 1
        if self._count % self._rows == 0:
            self._open(row)

    def close(self) -> None:
        self._target.close()

    def files(self, part: Part) -> list[File]:
        filled = self._parts if self._count % self._rows else self._parts[:-1]
        return [File(path, None, replace(part, above=row - 1).media_type()) for path, row in filled]

    def _open(self, after_row: int) -> None:
        self._target.close()
        path = self._scratch(f"{self._stem}-{len(self._parts) + 1:04}{self._suffix}")
        self._parts.append((path, after_row))
        self._target = open(path, "w", encoding="utf-8", newline="")  # noqa: SIM115  (until the next part)
        self._target.write(self._header)


def split(source: str, layout: Layout, skip: int, wanted: Columns | None, cutter: Cutter) -> list[File]:
    if layout.format not in ("csv", "jsonl", "lines"):
        raise ValueError("only csv, jsonl and lines can be split. Save it as one of those, or give `format`.")
    reading.require_csv(layout, wanted)
    try:
        with open(source, encoding=layout.encoding, newline="") as text, closing(cutter):
            lines = iter(partial(text.readline, limits.VALUE_BYTES + 1), "")
            first = next(lines, "").removeprefix("\ufeff")
            rest = islice(chain([first] if first else [], lines), skip, None)
            if layout.format == "csv":
                part = _table(rest, layout.delimiter, skip, wanted, cutter)
            else:
                part = Part(layout.format)
                cutter.begin(1)
                for line in cutter.copying(rest):
                    if layout.format == "lines" or line.strip():
                        cutter.count(1)
    except UnicodeDecodeError as error:
        raise not_text("it", layout.encoding, error) from error
    return cutter.files(replace(part, skip=skip))


def _table(
    lines: Iterator[str], delimiter: str | None, skip: int, wanted: Columns | None, cutter: Cutter
) -> Part:
    sample = io.StringIO(newline="")
    for line in lines:
        sample.write(line)
        if sample.tell() > _SAMPLE_CHARACTERS:
            break
    if wanted:
        table, header = reading.typed_table(sample.getvalue(), delimiter, skip, wanted)
    else:
        table = tables.found_in(sample.getvalue(), delimiter, skip)
        if not (first := list(islice(table.rows(), tables.SAMPLE_ROWS))):
            return Part("csv")
        tables.refuse_title(first)
        header = first[0]
    spaced, table = tables.is_spaced(table.text, table.delimiter), table.starting_at(header)
    copied = cutter.copying(chain(each_line(table.text), lines))
    rows = tables.rows_in(copied, table.delimiter, table.lines_before, spaced=spaced)
    shift = header.number - next(rows).number
    cutter.begin(header.number)

    witnesses = Witnesses(header, wanted) if wanted else None
    has_index, may_have_index = False, not header.cells[0].strip()
    for row in rows:
        if witnesses:
            witnesses.hear(row._replace(number=row.number + shift))
        if may_have_index and row.cells[0].strip():
            has_index = True
        cutter.count(row.number + shift)
    part = Part("csv", delimiter=table.delimiter, spaced=spaced, has_index=has_index)
    if wanted and witnesses:
        part.decimal_mark, part.date_order = wanted.decimal_mark, wanted.date_order
        part.ways = witnesses.ways()
    return part
