"""JSON values. Once made, a value is never changed, so it can be shared and recognised by identity."""

import hashlib
import re
from collections.abc import Iterator
from typing import Any, TypeAlias

import msgspec

from playhead.values.collector import Uncollected

# Null, bool, int, finite float, str, list, or dict with text keys. A recursive alias would need a cast
# at every use, so the rule is kept where values enter: see `values.plain`.
Json: TypeAlias = Any

encode = msgspec.json.Encoder().encode
decode = msgspec.json.Decoder().decode

_BULK_BYTES = 2**20
_PREVIEW_CHARACTERS = 80
_HOLDERS = frozenset((dict, list))
_FEW_ITEMS = 8
_COPIED_REPEATS = 250_000  # items
_KINDS: dict[type, str] = {str: "text", list: "list", dict: "mapping"}
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
_HALF_PAIR = re.compile(
    rb"\\ud(?:[89ab][0-9a-f]{2}(?!\\ud[c-f])|[c-f][0-9a-f]{2}(?<!\\ud[89ab]..\\u....))", re.IGNORECASE
)


def decode_bulk(data: bytes) -> Json:
    """For what may be large. No other thread runs meanwhile, and the collector would double that time."""
    if len(data) < _BULK_BYTES:
        return decode(data)
    with Uncollected():
        return decode(data)


def mended(document: bytes) -> bytes:
    """JSON from elsewhere, with U+FFFD for each half of a surrogate pair that stands alone.

    Languages that count text in UTF-16 leave one when they cut it to a length.
    """
    if not _SURROGATE.search(document):
        return document
    # With escaped backslashes spelled another way, each backslash that is left begins an escape.
    return _HALF_PAIR.sub(rb"\\ufffd", document.replace(rb"\\", rb"\u005c"))


def content_hash(data: bytes) -> str:
    return "sha256:" + hashlib.sha256(data).hexdigest()


def as_text(value: Json) -> str:
    """Text as it is, anything else as compact JSON."""
    return value if isinstance(value, str) else encode(value).decode()


def preview(value: Json, characters: int = _PREVIEW_CHARACTERS) -> str:
    """A value as JSON, cut short enough for a message. The rest is never written out, as it may be vast."""
    text = ""
    for piece in _pieces(value, characters):
        text += piece
        if len(text) > characters:
            return text[: characters - 1] + "…"
    return text


def _pieces(value: Json, characters: int) -> Iterator[str]:
    if not value or not isinstance(value, dict | list):
        yield encode(value[:characters] if isinstance(value, str) else value).decode()
        return
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    for index, item in enumerate(value):
        yield "," if index else opening
        yield from _pieces(item, characters)
        if isinstance(value, dict):
            yield ":"
            yield from _pieces(value[item], characters)
    yield closing


def copied(value: Json) -> Json:
    """Its texts are shared with the original, as a loop's output may hold a large one many times.

    A few shared parts can stand for more than memory holds, so past a bound their repeats share one copy.
    """
    return _copied(value, {}, [_COPIED_REPEATS]) if type(value) in _HOLDERS else value


def _copied(holder: Json, copies: dict[int, Json], room: list[int]) -> Json:
    if id(holder) in copies:
        room[0] -= len(holder)
        if room[0] < 0:
            return copies[id(holder)]
    copy, is_costly = holder.copy(), len(holder) > _FEW_ITEMS
    for key, item in holder.items() if type(holder) is dict else enumerate(holder):
        if type(item) in _HOLDERS:
            copy[key], is_costly = _copied(item, copies, room), True
    if is_costly:
        copies[id(holder)] = copy
    return copy


def depth(value: Json) -> int:
    """Its levels of lists and mappings. A part that is shared is walked each time that it appears."""
    levels, level = 0, [value]
    while holders := [item for item in level if type(item) is dict or type(item) is list]:
        levels += 1
        level = [item for held in holders for item in (held.values() if type(held) is dict else held)]
    return levels


def describe(value: Json) -> str:
    """A value with its kind, for a message: `the text "false"`."""
    if value is None or isinstance(value, bool):
        return preview(value)
    return f"the {_KINDS.get(type(value), 'number')} {preview(value)}"


def identical(left: Json, right: Json) -> bool:
    """Whether two values encode to the same bytes: 1, 1.0 and true all differ, and key order counts."""
    if left is right:
        return True
    if type(left) is not type(right):
        return False
    return _identical(left, right, set()) if type(left) in _HOLDERS else bool(left == right)


def _identical(left: Json, right: Json, seen: set[tuple[int, int]]) -> bool:
    """Of two lists or two mappings. Parts that are shared are compared once, however often they appear."""
    if seen and (id(left), id(right)) in seen:
        return True
    is_mapping, is_costly = type(left) is dict, len(left) > _FEW_ITEMS
    if [*left] != [*right] if is_mapping else len(left) != len(right):
        return False
    for key, ours in left.items() if is_mapping else enumerate(left):
        if ours is (theirs := right[key]):
            continue
        if type(ours) is not type(theirs):
            return False
        if type(ours) in _HOLDERS:
            is_costly = True
            if not _identical(ours, theirs, seen):
                return False
        elif ours != theirs:
            return False
    if is_costly:
        seen.add((id(left), id(right)))
    return True


def comparable(value: Json) -> object:
    """A hashable stand-in, equal for equal values: 1 is 1.0 but not true, and key order is ignored."""
    if isinstance(value, dict):
        return frozenset((key, comparable(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(map(comparable, value))
    return (bool, value) if isinstance(value, bool) else value


def fingerprint(value: Json) -> str:
    """Short text that is equal for values that `comparable` takes for equal."""
    return hashlib.sha256(canonical(value)).hexdigest()[:32]


def canonical(value: Json) -> bytes:
    return msgspec.json.encode(_whole_numbers(value), order="sorted")


def _whole_numbers(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _whole_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_whole_numbers, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value
