"""CSV as spreadsheets save and open it. What cannot be read in just one way raises ValueError."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, pairwise
from typing import NamedTuple

from playhead.connectors.builtin.file import sizes
from playhead.connectors.text import each_line
from playhead.values import limits
from playhead.values.json import Json, as_text, describe, preview

HEADER_BYTES = limits.MIB
SAMPLE_ROWS = 20

_DELIMITERS = ",;\t"
_DELIMITER_HINT = re.compile(r'"?sep=(.)"?(?:\r\n?|\n)')  # a first line that Excel understands
_FIRST_LINE = re.compile(r"[^\r\n]+")
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_FIGURE = re.compile(r"[\W_]*+\d[\W\d_]*+")  # a number, an amount, a date or a time
_REMARK = re.compile(r"# |[^:]+: ")  # as no column is called
_NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:[.,][0-9]+)*\.?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")


class Row(NamedTuple):
    line: int
    number: int  # in a spreadsheet, where a cell with several lines is still one row
    cells: list[str]


class Table(NamedTuple):
    text: str  # from its header on
    delimiter: str
    lines_before: int
    rows_before: int

    def rows(self, *, strict: bool = True) -> Iterator[Row]:
        spaced = is_spaced(self.text, self.delimiter)
        rows = rows_in(each_line(self.text), self.delimiter, self.lines_before, spaced=spaced, strict=strict)
        folded = self.lines_before - self.rows_before
        return (row._replace(number=row.number - folded) for row in rows) if folded else rows

    def sample(self, rows: int) -> list[Row]:
        """Its first rows, read leniently, as the delimiter is only a guess."""
        return list(islice(self.rows(strict=False), rows))

    def starting_at(self, header: Row) -> "Table":
        start = sum(map(len, islice(each_line(self.text), header.line - 1 - self.lines_before)))
        return Table(self.text[start:], self.delimiter, header.line - 1, header.number - 1)

    def tried(self) -> "Table":
        """Raises ValueError if its first rows cannot be read."""
        _records(islice(self.rows(), SAMPLE_ROWS))
        return self


class _Fit(NamedTuple):
    """How well a delimiter explains the first rows. The greater is the better."""

    divides_header: bool
    share_like_header: float  # of the rows, in width
    usual_width: int


def parse(
    text: str, delimiter: str | None, skipped: int, row_key: str | None = None
) -> list[dict[str, Json]]:
    """One mapping for each row. `skipped` lines of the file came before `text`."""
    table = found_in(text, delimiter, skipped)
    sizes.refuse_large_table(text, (row.cells for row in table.rows()))
    return _records(table.rows(), row_key)


def found_in(text: str, delimiter: str | None, skipped: int) -> Table:
    if not (hint := _DELIMITER_HINT.match(text)):
        return _table(text, delimiter, skipped)
    table = _table(text[hint.end() :], delimiter or hint[1], skipped + 1)
    return table._replace(rows_before=table.rows_before - 1)  # Excel does not show the hint as a row


def from_part(rows: Iterator[Row], row_key: str | None, has_index: bool) -> list[dict[str, Json]]:
    """As `parse`, where the first row is known to be the header."""
    records = _records(rows, row_key, is_headed=True)
    return [{"": ""} | record for record in records] if has_index else records


def candidates(text: str, delimiter: str | None, skipped: int) -> list[Table]:
    """The text as each delimiter that it may have would divide it."""
    lines = skipped
    if hint := _DELIMITER_HINT.match(text):
        text, delimiter, lines = text[hint.end() :], delimiter or hint[1], skipped + 1
    return [Table(text, one, lines, skipped) for one in (checked(delimiter) if delimiter else _DELIMITERS)]


def from_grid(rows: list[Row], row_key: str | None) -> list[dict[str, Json]]:
    """As `parse`, for the rows of a sheet."""
    sample = rows[: 2 * SAMPLE_ROWS]
    try:
        _records(iter(sample[:SAMPLE_ROWS]))
    except ValueError:
        lower = [
            index
            for index, header in enumerate(sample[:SAMPLE_ROWS])
            if index and _is_header(header, sample[:index], sample[index + 1 :], "\t")
        ]
        rows = rows[lower[0] :] if len(lower) == 1 else rows
    return _records(iter(rows), row_key)


def render(rows: list[Json], delimiter: str | None, raw: bool) -> str:
    """Mappings go under a header of all their keys; lists are rows as they are."""
    if _are_mappings(rows):
        names = list(dict.fromkeys(name for row in rows for name in row))
        rows = [names, *([row.get(name) for name in names] for row in rows)] if names else []
    return _written(rows, delimiter or ",", raw)


def continuation(rows: list[Json], start: str, delimiter: str | None, raw: bool) -> str:
    """More rows for a file that begins with `start`, in its columns and with its delimiter."""
    table = _table(start, delimiter, 0)
    delimiter, header = table.delimiter, next(table.rows(), None)
    if header is None:
        return render(rows, delimiter, raw)
    if _are_mappings(rows):
        names = _names(header)
        aligned = []
        for row in rows:
            # A name in the header may have been guarded when it was written.
            cells = {key.strip() if key.strip() in names else _cell(key, raw): row[key] for key in row}
            if unknown := [key for key in cells if key not in names]:
                raise ValueError(f'its header has no column "{unknown[0]}", only {preview(names)}')
            aligned.append([cells.get(name) for name in names])
        rows = aligned
    return _written(rows, delimiter, raw)


def _records(
    rows: Iterator[Row], row_key: str | None = None, is_headed: bool = False
) -> list[dict[str, Json]]:
    if not (sample := list(islice(rows, SAMPLE_ROWS))):
        return []
    if not is_headed:
        refuse_title(sample)
    header, names = sample[0], _names(sample[0])
    if row_key in names:
        raise ValueError(f'it has a column "{row_key}" already. Give another `row_key`.')
    records: list[dict[str, Json]] = []
    body: list[Row] = []  # kept only if it is needed again
    for row in chain(sample[1:], rows):
        line, number, cells = row
        if len(cells) > len(names) and any(cell.strip() for cell in cells[len(names) :]):
            raise ValueError(
                f"the row on line {line} has {len(cells)} cells, but the header has {len(names)}: "
                f"{preview(cells)}. Quote any cell that holds the delimiter, or give `skip` if the header "
                f"is below line {header.line}."
            )
        cells += [""] * (len(names) - len(cells))
        records.append(dict(zip(names, cells, strict=False)))
        if row_key is not None:
            records[-1][row_key] = number
        if "" in names:
            body.append(row)
    if body:
        _drop_unnamed_columns(records, header, body)
    return records


def _table(text: str, delimiter: str | None, skipped: int) -> Table:
    """It starts at the first row if it can, and otherwise at the only lower row that can be its header."""
    delimiters = checked(delimiter) if delimiter else _DELIMITERS

    def from_the_top() -> Table:
        return Table(text, delimiters if delimiter else _header_delimiter(text, skipped), skipped, skipped)

    with suppress(ValueError):
        return from_the_top().tried()
    lower = [table for one in delimiters for table in _below_notes(text, one, skipped)]
    return lower[0] if len(lower) == 1 else from_the_top()  # whose reading names the fault


def _below_notes(text: str, delimiter: str, skipped: int) -> Iterator[Table]:
    whole = Table(text, delimiter, skipped, skipped)
    sample = whole.sample(2 * SAMPLE_ROWS)
    for index, header in enumerate(sample[:SAMPLE_ROWS]):
        if index and _is_header(header, sample[:index], sample[index + 1 :], delimiter):
            with suppress(ValueError):
                yield whole.starting_at(header).tried()


def _is_header(row: Row, notes: list[Row], body: list[Row], delimiter: str) -> bool:
    """Notes above a table look much like one column whose cells hold the delimiter. Something must tell."""
    names = _filled(row)
    if any(len(_filled(note)) >= len(names) for note in notes) or _FIGURE.fullmatch(names[0]):
        return False
    if any(_is_cells(note) and _is_cells(below) for note, below in pairwise(notes)):
        return False  # they may be a table of their own
    if row.number > notes[-1].number + 1 and (not body or body[0].number == row.number + 1):
        return True  # an empty row sets the notes apart
    if not body or any(map(_FIGURE.fullmatch, names)):
        return False
    # Without that, a short first row may also be a header that lacks a name.
    if not all(_is_title(len(_filled(note)), len(names)) and note.cells[0].strip() for note in notes):
        return False
    columns = [[*filter(str.strip, cells)] for cells in zip(*(other.cells for other in body), strict=False)]
    has_figures = any(column and all(map(_FIGURE.fullmatch, column)) for column in columns)
    is_remark = all(_REMARK.match(note.cells[0]) for note in notes)
    is_padded = all(len(note.cells) == len(row.cells) for note in notes)  # as a spreadsheet saves a title
    is_grid = len(names) > 2 and all(
        _is_cells(other) and len(other.cells) == len(row.cells) for other in body
    )
    return has_figures or is_remark or is_padded or is_grid or delimiter == "\t"


def _is_cells(row: Row) -> bool:
    """As opposed to a sentence with a comma, or a label and its value."""
    filled = _filled(row)
    is_prose = any(cell.startswith(" ") for cell in row.cells[1:])
    return len(filled) > 1 and not is_prose and not filled[0].endswith(":")


def _filled(row: Row) -> list[str]:
    return [text for cell in row.cells if (text := cell.strip())]


def _is_title(filled: int, widest: int) -> bool:
    return filled * 2 <= widest and filled <= 2


def checked(delimiter: str) -> str:
    if delimiter == r"\t":  # as YAML leaves it outside double quotes
        return "\t"
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise ValueError(
            f"the delimiter is one character, not a quote or a newline, but it is {preview(delimiter)}"
        )
    return delimiter


def is_spaced(text: str, delimiter: str) -> bool:
    """Typed as `id, name`, the space belongs to the delimiter. Otherwise it is data."""
    header = _FIRST_LINE.search(text)
    return header is not None and 0 < header[0].count(delimiter) == header[0].count(delimiter + " ")


def rows_in(
    lines: Iterable[str], delimiter: str, skipped: int, *, spaced: bool, strict: bool = True
) -> Iterator[Row]:
    """The rows that have anything in them."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.VALUE_BYTES))
    reader = csv.reader(lines, delimiter=delimiter, strict=strict, skipinitialspace=spaced)
    line = skipped + 1
    try:
        for number, cells in enumerate(reader, skipped + 1):
            if any(map(str.strip, cells)):
                yield Row(line, number, cells)
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"the row on line {line} has a stray quote ({error}). Close each quoted cell just before "
            'the delimiter, and write a quote inside it as "".'
        ) from error


def _header_delimiter(text: str, skipped: int) -> str:
    samples = {
        delimiter: sample
        for delimiter in _DELIMITERS
        if (sample := Table(text, delimiter, skipped, skipped).sample(SAMPLE_ROWS))
    }
    if len(samples) < len(_DELIMITERS):  # nothing but one kind of delimiter: every row is empty
        return next(delimiter for delimiter in _DELIMITERS if delimiter not in samples)

    def fit(delimiter: str) -> _Fit:
        widths = [len(row.cells) for row in samples[delimiter]]
        width = Counter(widths).most_common(1)[0][0]
        return _Fit(widths[0] > 1, widths.count(widths[0]) / len(widths), width)

    best, second = sorted(samples, key=fit, reverse=True)[:2]
    if fit(best).divides_header and fit(best) == fit(second):
        raise ValueError(
            f"its cells could be divided by {preview(best)} or by {preview(second)}. Give `delimiter`."
        )
    if not fit(best).divides_header or fit(best).share_like_header < 1:
        # A title's own punctuation says nothing about the table below it.
        for delimiter, sample in samples.items():
            if fit(delimiter).usual_width > 1:
                refuse_title(sample)
    return best if fit(best).divides_header else ","


def refuse_title(rows: list[Row]) -> None:
    """A first row that fills far fewer cells than the table below it is not that table's header."""
    filled = [len(_filled(row)) for row in rows[:SAMPLE_ROWS]]
    widest = max(filled)
    if _is_title(filled[0], widest):
        below = rows[filled.index(widest)]
        raise ValueError(
            f"line {rows[0].line} looks like a title, not a header: it names {filled[0]} of the {widest} "
            f"cells that line {below.line} has, {preview(below.cells)}. If that is the header, give "
            f"`skip: {below.line - 1}`. If it is a row, name every column, "
            "quote the cell or give `delimiter`."
        )


def _names(header: Row) -> list[str]:
    names = [cell.strip() for cell in header.cells]
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise ValueError(
                f'the header on line {header.line} has the column "{name}" {count} times. Rename one.'
            )
    return names


def _drop_unnamed_columns(records: list[dict[str, Json]], header: Row, body: list[Row]) -> None:
    """Spreadsheets save empty columns. One unnamed column may hold data: a leading index."""
    unnamed = [index for index, name in enumerate(header.cells) if not name.strip()]
    used = [index for index in unnamed if any(row.cells[index].strip() for row in body)]
    if stray := [index for index in used if index > 0]:
        row = next(row for row in body if row.cells[stray[0]].strip())
        raise ValueError(
            f"column {stray[0] + 1} has no name in the header on line {header.line}, but line {row.line} "
            f"has {preview(row.cells[stray[0]])} in it. Name it, or give `skip` if the header is lower."
        )
    for record, row in zip(records, body, strict=True):
        if used:
            record[""] = row.cells[0]
        else:
            del record[""]


def _are_mappings(rows: list[Json]) -> bool:
    kind = list if rows and isinstance(rows[0], list) else dict
    for number, row in enumerate(rows, 1):
        if not isinstance(row, kind):
            raise ValueError(f"a CSV takes all mappings or all lists, but row {number} is {describe(row)}")
    return kind is dict


def _written(rows: list[list[Json]], delimiter: str, raw: bool) -> str:
    stream = io.StringIO(newline="")
    csv.writer(stream, delimiter=checked(delimiter)).writerows(
        [_cell(value, raw) for value in row] for row in rows
    )
    return stream.getvalue()


def _cell(value: Json, raw: bool) -> str:
    text = "" if value is None else as_text(value)
    return "'" + text if not raw and _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
