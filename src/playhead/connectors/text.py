"""Bytes as text, and text as lines and as JSON."""

import io
import re
from collections.abc import Iterator

import msgspec

from playhead.values.json import Json, decode_bulk, mended

_PIECE_CHARACTERS = 2**16
_BYTE_OFFSET = re.compile(r" \(byte (\d+)\)")
# Too short to give a secret away, and long enough to show NaN, a comment or a stray quote.
# What other languages print in place of JSON. No other excerpt is shown, as it could be part of a secret.
_WORD = re.compile(rb"NaN|Infinity|None|True|False|undefined|'")
# Registered charsets that Python knows only by another name.
_CODECS = {"windows-31j": "cp932", "windows-874": "cp874", "iso-8859-8-i": "iso-8859-8"}


def decoded(data: bytes, charset: str | None) -> str:
    """Strictly, and by default as UTF-8. Raises ValueError."""
    charset = charset or "UTF-8"
    try:
        return data.decode(_CODECS.get(charset.lower(), charset)).removeprefix("\ufeff")
    except LookupError:
        raise ValueError(f'the charset "{charset}" is unknown') from None
    except UnicodeError:
        raise ValueError(f"it is not text in the charset {charset}") from None


def encoded(text: str, charset: str) -> bytes:
    """Raises ValueError, which does not quote the text."""
    try:
        return text.encode(_CODECS.get(charset.lower(), charset))
    except LookupError:
        raise ValueError(f'the charset "{charset}" is unknown') from None
    except UnicodeError:
        raise ValueError(f"it has a character that the charset {charset} lacks") from None


def decoded_json(data: bytes, charset: str | None) -> str:
    """JSON is UTF-8 (RFC 8259), and servers label it carelessly, so `charset` counts only if it is not."""
    if b"\0" not in data:  # UTF-16 can pass for UTF-8, but no JSON holds a NUL
        try:
            return decoded(data, None)
        except ValueError:
            pass
    return decoded(data, charset)


def lines_of(text: str) -> list[str]:
    """Unlike `splitlines`, this keeps form feeds and Unicode separators, which are data."""
    return [line.removesuffix("\n") for line in each_line(text, newline=None)]


def each_line(text: str, newline: str | None = "") -> Iterator[str]:
    """As a file gives them. A piece at a time, as a StringIO takes four bytes for each character."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + _PIECE_CHARACTERS) + 1 or len(text)
        yield from io.StringIO(text[start:end], newline=newline)
        start = end


def parse_json(text: str, first_line: int = 1) -> Json:
    """Raises ValueError, with the line where it can be told."""
    data = mended(text.encode())
    try:
        return decode_bulk(data)
    except RecursionError as error:
        raise ValueError("the JSON is nested too deeply") from error
    except msgspec.DecodeError as error:
        if not text.strip():
            raise ValueError("it is empty, and so not JSON") from error
        offset = _BYTE_OFFSET.search(str(error))
        line = first_line + data.count(b"\n", 0, int(offset[1]) if offset else len(data.rstrip()))
        reason = _BYTE_OFFSET.sub("", str(error)).removeprefix("JSON is malformed: ")
        if not offset:
            reason = reason.replace("Input data was truncated", "it ends in the middle of a value")
        elif word := _WORD.match(data, int(offset[1])):
            reason += f" at {word[0].decode()}"
        raise ValueError(f"line {line} is not JSON: {reason}") from error
