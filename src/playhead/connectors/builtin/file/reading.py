"""Reads workbooks, and tables with `columns`. What does not fit raises ValueError."""

import os
from collections.abc import Iterator
from datetime import tzinfo
from typing import Literal

from msgspec.structs import replace

from playhead.connectors.builtin.file import columns, formats, sizes, tables
from playhead.connectors.builtin.file.columns import HEADER_ROWS, Columns
from playhead.connectors.builtin.file.parts import Part
from playhead.connectors.builtin.file.tables import Row
from playhead.connectors.invocation import Invocation
from playhead.connectors.text import each_line
from playhead.values.json import Json, preview

Workbook = Literal["xlsx", "ods"]

_SUFFIXES = (".xlsx", ".xlsm", ".ods")
_NO_DELIMITER = "\x1f"


def is_workbook(path: str, context: Invocation) -> bool:
    """A run whose pinned `read` has no `sheet` takes these suffixes for text, as it always has."""
    return (
        os.path.splitext(path)[1].lower() in _SUFFIXES
        and "sheet" in context.workfile.actions(context.connector)["read"].input["properties"]
    )


def zone_named(name: str | None) -> tzinfo | None:
    from zoneinfo import ZoneInfo

    try:
        return None if name is None else ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f'"{name}" is not a time zone. Use an IANA name, such as Europe/Berlin.') from None


def workbook(
    data: bytes, sheet: str | int | None, skip: int, row_key: str | None, wanted: Columns | None
) -> Json:
    from playhead.connectors.builtin.file.workbooks import sheets

    found = {name: [row for row in rows if row.number > skip] for name, rows in sheets(data, sheet).items()}
    fitting = [
        name
        for name, rows in found.items()
        if (columns.find_header(rows[:HEADER_ROWS], wanted.kinds) if wanted else rows)
    ]
    if len(fitting) > 1:
        raise ValueError(f"the table could be on any of the sheets {preview(fitting)}. Give `sheet`.")
    rows = found[fitting[0]] if fitting else []
    if wanted is None:
        records = tables.from_grid(rows, row_key)
        return [{str(name): _plain(cell) for name, cell in record.items()} for record in records]
    if not (header := columns.find_header(rows[:HEADER_ROWS], wanted.kinds)):
        raise columns.no_header([row for rows in found.values() for row in rows[:HEADER_ROWS]], wanted.kinds)
    return columns.typed(header, [row for row in rows if row.number > header.number], wanted, row_key)


def require_csv(layout: formats.Layout, wanted: Columns | None) -> None:
    if wanted and layout.format != "csv":
        raise ValueError(f"`columns` is for tables, and this is read as {layout.format}. Give `format: csv`.")


def typed_csv(data: bytes, layout: formats.Layout, skip: int, row_key: str | None, wanted: Columns) -> Json:
    require_csv(layout, wanted)
    text = formats.parse(data, formats.Layout("text", None, layout.encoding), skip)
    table, header = typed_table(text, layout.delimiter, skip, wanted)
    sizes.refuse_large_table(text, (row.cells for row in table.rows()), wanted.kinds)
    _, *body = table.rows()
    return columns.typed(header, body, wanted, row_key)


def csv_part(data: bytes, part: Part, row_key: str | None, wanted: Columns | None) -> Json:
    """Nothing is guessed again, as a few rows may suggest what all of them do not."""
    text = formats.parse(data, formats.Layout("text", None, "utf-8"), 0)

    def rows() -> Iterator[Row]:
        found = tables.rows_in(each_line(text), part.delimiter, 0, spaced=part.spaced)
        return (row._replace(number=row.number + part.above) for row in found)

    sizes.refuse_large_table(text, (row.cells for row in rows()), wanted.kinds if wanted else ())
    if not wanted:
        return tables.from_part(rows(), row_key, part.has_index)
    header, *body = rows()
    if not columns.find_header([header], wanted.kinds):
        raise ValueError(
            f"its header is {preview(header.cells)}, which lacks a name in `columns`. "
            "If the header is lower, give `columns` to file.split too."
        )
    wanted = replace(
        wanted,
        decimal_mark=wanted.decimal_mark or part.decimal_mark,
        date_order=wanted.date_order or part.date_order,
        ways=part.ways,
    )
    return columns.typed(_trimmed(header), body, wanted, row_key)


def typed_table(text: str, delimiter: str | None, skip: int, wanted: Columns) -> tuple[tables.Table, Row]:
    """The table that starts with the wanted columns, and its header."""
    seen: list[Row] = []
    found: list[tuple[Row, tables.Table]] = []
    for table in tables.candidates(text, delimiter, skip):
        sample = table.sample(HEADER_ROWS)
        seen += sample
        if header := columns.find_header(sample, wanted.kinds):
            found.append((header, table))
    if not found:
        raise columns.no_header(seen, wanted.kinds)
    header, table = max(found, key=lambda pair: len(pair[0].cells))
    if len(header.cells) == 1 and len(found) > 1:  # one column, in which a comma is a cell's own
        table = table._replace(delimiter=_NO_DELIMITER)
    return table.starting_at(header), _trimmed(header)


def _trimmed(header: Row) -> Row:
    while not header.cells[-1].strip():  # what lands in such a column has slipped there
        header.cells.pop()
    return header


def _plain(cell: Json) -> Json:
    return str(cell) if isinstance(cell, str) else cell
