"""The framing of an export: JSON Lines from a `header` to an `end` that holds a digest.

The digest is of each line's value, not its bytes, so line ends and spacing do not matter. It leaves out the
checkpoints, which are derived, so that they can be migrated or dropped.
"""

import hashlib
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice, takewhile
from typing import BinaryIO

import msgspec

from playhead.values import limits
from playhead.values.errors import DamagedHistory, InvalidInput, UnsupportedFormat
from playhead.values.json import Json, decode, depth, encode, preview
from playhead.values.release import VERSION

FORMAT = 1

Line = dict[str, Json]

# Short lines of events are read many at a time, and given unparsed, as the `lines` of one line of this kind.
STRETCH = "events"
_STRETCH_LINES = 125  # more would not stay in the processor's cache
_EVENT_START = b'{"kind":"event",'
_SHALLOW_BYTES = 2 * limits.EXPORT_DEPTH  # no shorter line can be nested too deeply
_decode_lines, _encode_lines = msgspec.json.Decoder().decode_lines, msgspec.json.Encoder().encode_lines


def write_export(file: BinaryIO, run_id: str, lines: Iterable[Line]) -> None:
    header = encode({"kind": "header", "format": FORMAT, "playhead": VERSION, "run": run_id})
    digest = hashlib.sha256(header)
    file.write(header + b"\n")
    for line in lines:
        data = encode(line)
        if line["kind"] != "checkpoint":
            digest.update(data)
        file.write(data + b"\n")
    file.write(encode({"kind": "end", "digest": f"sha256:{digest.hexdigest()}"}) + b"\n")


def read_export(file: BinaryIO) -> Iterator[tuple[int, Line]]:
    """Each line but `end`, with its number. Trust none of them until the last has been given."""
    digest, lines = hashlib.sha256(), _lines(file)
    # Events are mostly as they were written, so their bytes will do, if the file can be read again otherwise.
    start = file.tell() if file.seekable() else None
    for count, (number, line) in enumerate(lines):
        kind = line["kind"]
        if (kind == "header") != (count == 0):
            raise damaged(f"line {number} is {preview(kind)}, and an export has one header, at its start")
        if kind == "header" and line.get("format") != FORMAT:
            raise UnsupportedFormat(
                f"The export has format {preview(line.get('format'))}, and this release reads {FORMAT}. "
                "Upgrade Playhead."
            )
        if kind == "end":
            extra, wanted = next(lines, None), line.get("digest")
            if wanted != f"sha256:{digest.hexdigest()}" and not _matches_by_value(file, start, wanted):
                raise damaged("its digest does not match, so a line was changed, removed or moved")
            if extra:
                raise damaged(f"line {extra[0]} comes after its end")
            return
        if kind == STRETCH and start is not None:
            digest.update(b"".join(line["lines"]).replace(b"\n", b""))
        else:
            digest.update(_digested(line))
        yield number, line
    raise damaged("it has no end line, so it was cut short")


def _matches_by_value(file: BinaryIO, start: int | None, wanted: Json) -> bool:
    if start is None:
        return False
    file.seek(start)
    digest = hashlib.sha256()
    for _, line in takewhile(lambda numbered: numbered[1]["kind"] != "end", _lines(file)):
        digest.update(_digested(line))
    return bool(wanted == f"sha256:{digest.hexdigest()}")


def _digested(line: Line) -> bytes:
    if line["kind"] == STRETCH:
        with suppress(ValueError, msgspec.DecodeError):  # whoever takes the lines says which is at fault
            return _encode_lines(_decode_lines(b"".join(line["lines"]))).replace(b"\n", b"")
        return b""
    return b"" if line["kind"] == "checkpoint" else encode(line)


def damaged(reason: str) -> DamagedHistory:
    return DamagedHistory(f"The export is damaged: {reason}. Export the run again.")


def too_large(reason: str) -> InvalidInput:
    return InvalidInput(f"The export is refused (too_large): {reason}.")


def too_deep(what: str) -> InvalidInput:
    return too_large(f"{what} is nested over the limit of {limits.EXPORT_DEPTH} levels")


def _lines(file: BinaryIO) -> Iterator[tuple[int, Line]]:
    reader, number = iter(partial(file.readline, limits.EXPORT_LINE_BYTES + 1), b""), 1
    while True:
        stretch, other = [], b""
        for data in islice(reader, _STRETCH_LINES):
            if len(data) >= _SHALLOW_BYTES or not data.startswith(_EVENT_START):
                other = data
                break
            stretch.append(data)
        if not (stretch or other):
            return
        if stretch:
            yield number, {"kind": STRETCH, "lines": stretch}
        number += len(stretch)
        if other and (len(other) > limits.EXPORT_LINE_BYTES or not other.isspace()):
            yield number, parsed(number, other)
        number += bool(other)


def parsed(number: int, data: bytes) -> Line:
    if len(data) > limits.EXPORT_LINE_BYTES:
        raise too_large(f"line {number} is over the limit of {limits.EXPORT_LINE_BYTES // limits.MIB} MiB")
    if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise damaged("it was saved as UTF-16, as PowerShell's `>` does, and an export is UTF-8")
    try:
        line = decode(data.removeprefix(BOM_UTF8))
    except (ValueError, msgspec.DecodeError) as error:
        raise damaged(f"line {number} is not JSON ({error})") from None
    except RecursionError:
        raise too_deep(f"line {number}") from None
    if data.count(b"[") + data.count(b"{") > limits.EXPORT_DEPTH and depth(line) > limits.EXPORT_DEPTH:
        raise too_deep(f"line {number}")
    if not isinstance(line, dict) or not isinstance(line.get("kind"), str) or line["kind"] == STRETCH:
        raise damaged(f'line {number} has no "kind"')
    return line
