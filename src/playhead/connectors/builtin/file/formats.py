"""Files' bytes as values, and values as bytes. What does not fit its format raises ValueError."""

import codecs
import os
from itertools import islice
from typing import BinaryIO, Literal

import msgspec
from msgspec import Struct

from playhead.connectors.api import ActionError
from playhead.connectors.builtin.file import tables
from playhead.connectors.text import each_line, lines_of, parse_json
from playhead.values import limits
from playhead.values.errors import InvalidFile
from playhead.values.json import Json, as_text, describe, encode

Format = Literal["text", "lines", "json", "jsonl", "yaml", "csv"]

_SUFFIXES: dict[str, Format] = {
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".yaml": "yaml",
    ".yml": "yaml",
    ".csv": "csv",
    ".tsv": "csv",
}
_BYTE_ORDER_MARK = "\ufeff"


class Layout(Struct, frozen=True):
    format: Format
    delimiter: str | None
    encoding: str
    raw: bool = False


def by_suffix(path: str) -> Format:
    return _SUFFIXES.get(os.path.splitext(path)[1].lower(), "text")


def for_writing(
    path: str, content: Json, format: Format | None, delimiter: str | None, encoding: str, raw: bool
) -> Layout:
    # Text, from a template say, is already what the file should hold.
    format = format or ("text" if isinstance(content, str) else by_suffix(path))
    if delimiter is None and path.lower().endswith(".tsv"):
        delimiter = "\t"
    return Layout(format, delimiter, encoding, raw)


def parse(data: bytes, layout: Layout, skip: int, row_key: str | None = None) -> Json:
    if row_key is not None and layout.format != "csv":
        raise ValueError(f"`row_key` is for CSV, and this is read as {layout.format}. Give `format: csv`.")
    text = _decoded(data, layout.encoding)
    lengths = [len(line) for line in islice(each_line(text), min(skip, len(text)))]
    text, skipped = text[sum(lengths) :], len(lengths)
    if layout.format == "text":
        return text
    if layout.format == "lines":
        return lines_of(text)
    if layout.format == "csv":
        return tables.parse(text, layout.delimiter, skipped, row_key)
    if layout.format == "jsonl":
        numbered = enumerate(lines_of(text), skipped + 1)
        return [parse_json(line, number) for number, line in numbered if line.strip()]
    if layout.format == "json":
        return parse_json(text, skipped + 1)
    return _parse_yaml("\n" * skipped + text)


def render(content: Json, layout: Layout) -> bytes:
    return _text(content, layout).encode(layout.encoding)


def addition(content: Json, layout: Layout, file: BinaryIO | None) -> bytes:
    """The bytes that add `content` to what an open file holds."""
    if layout.format in ("json", "yaml"):
        raise ValueError(
            f"a {layout.format.upper()} file is one value, so nothing can be appended to it. "
            "Use the format jsonl, or file.write."
        )
    if layout.format != "text" and not isinstance(content, list):
        content = [content]
    if file is None or not (size := file.seek(0, os.SEEK_END)):
        return render(content, layout)

    encoder = codecs.getincrementalencoder(layout.encoding)()
    encoder.encode("")  # a byte order mark belongs only at the start of a file
    if layout.format == "csv":
        file.seek(0)
        decoder = codecs.getincrementaldecoder(layout.encoding)()
        start = decoder.decode(file.read(tables.HEADER_BYTES)).removeprefix(_BYTE_ORDER_MARK)
        text = tables.continuation(content, start, layout.delimiter, layout.raw)
    else:
        text = _text(content, layout)
    newline = encoder.encode("\n")
    file.seek(max(0, size - len(newline)))
    open_line = layout.format != "text" and text and file.read() != newline
    return (newline if open_line else b"") + encoder.encode(text)


def _decoded(data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding).removeprefix(_BYTE_ORDER_MARK)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise not_text(f"line {line}", encoding, error) from error


def not_text(subject: str, encoding: str, error: UnicodeDecodeError) -> ValueError:
    return ValueError(
        f"{subject} is not {encoding} text (byte 0x{error.object[error.start]:02x}). "
        "Save the file as UTF-8, or give its `encoding`, such as cp1252 or utf-16."
    )


def _parse_yaml(text: str) -> Json:
    from playhead.documents.loader import load
    from playhead.documents.tree import TooLargeFile

    try:
        return load(
            text.encode(), "", max_bytes=limits.VALUE_BYTES, max_nodes=limits.VALUE_BYTES // 8
        ).value()
    except InvalidFile as error:
        problem = error.problems[0]
        advice = f" {problem.suggestion}" if problem.suggestion else ""
        code = "too_large" if isinstance(error, TooLargeFile) else "invalid_input"
        place = f"line {problem.line}, column {problem.column}"
        raise ActionError(code, f"{place}: {problem.message}{advice}") from error


def _text(content: Json, layout: Layout) -> str:
    if layout.format == "text":
        if content is None:
            raise ValueError("the content is null, which is not text. Use '' for an empty file.")
        return as_text(content)
    if layout.format == "json":
        return msgspec.json.format(encode(content), indent=2).decode() + "\n"
    if layout.format == "yaml":
        from playhead.connectors.builtin.file.yaml_writer import to_yaml

        return to_yaml(content)
    if not isinstance(content, list):
        raise ValueError(f"the format {layout.format} takes a list, but the content is {describe(content)}")
    if layout.format == "csv":
        return tables.render(content, layout.delimiter, layout.raw)
    if layout.format == "jsonl":
        return "".join(encode(item).decode() + "\n" for item in content)
    return "".join(as_text(item) + "\n" for item in content)
