"""The gate through which Python objects become values."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import msgspec

from playhead.values import limits
from playhead.values.files import File
from playhead.values.json import Json, decode_bulk, encode
from playhead.values.models import adapter_of, is_pydantic, written

# Parsing, checking and storing more than this would be felt by the runs on an event loop.
FELT_BYTES = 128 * limits.KIB

_ITEM_BYTES = 16  # an item is about as much work as this much text
_SMALL_INTEGER = 2**63
_ALWAYS_JSON = frozenset((str, int, bool, type(None)))
_SCALARS = frozenset((int, float, bool, type(None)))
_TEXTS = frozenset((str, bytes, bytearray))
_HOLDERS = (dict, list, tuple)
_UNORDERED_OR_BINARY = (bytes, bytearray, memoryview, set, frozenset)


class NotJson(ValueError):
    """An object has no JSON form."""


class TooLarge(NotJson):
    """A value is past the limit on size or nesting."""


class HoldsFile(NotJson):
    """It has a `File` in it, which must be kept before it can be a value."""


def _no_files(file: File) -> Json:
    raise HoldsFile(f"it holds the file {file.name}, and none is taken here")


def unkept_files(value: object) -> list[File]:
    found: dict[File, None] = {}
    if not _is_exact([value], limits.VALUE_DEPTH):
        plain(value, files=found.setdefault)
    return list(found)


def plain(value: object, *, fresh: bool = False, files: Callable[[File], Json] = _no_files) -> Json:
    """A private copy of `value`, exactly as a history would return it.

    Tuples become lists; dataclasses, structs and pydantic models, mappings; dates, UUIDs and decimals, text.
    What msgspec would silently change (NaN, bytes, sets) is refused, and the message says where it is.
    A `fresh` value is one that a parser has just made, with text for keys. It is checked but not copied.
    `files` gives the value for each `File`.
    """
    if value is None or type(value) is bool or (type(value) is int and abs(value) < _SMALL_INTEGER):
        return value
    try:
        is_exact = _is_exact([value], limits.VALUE_DEPTH)
        data = encode(value) if is_exact else _encoded(value, files)
        if len(data) > limits.VALUE_BYTES:
            raise TooLarge(
                f"it is {len(data):,} bytes as JSON, over the limit of {limits.VALUE_BYTES // limits.MIB} MiB"
            )
        return value if fresh and is_exact else decode_bulk(data)
    except NotJson:
        raise
    except UnicodeEncodeError as error:
        raise NotJson("it holds text with a lone surrogate, which is not Unicode") from error
    except (TypeError, ValueError, OverflowError, msgspec.MsgspecError) as error:
        raise NotJson(str(error)) from error


def is_large(value: object) -> bool:
    """Whether the work on bytes, or on what `plain` takes, would be felt. It looks no further than that."""
    if type(value) in _SCALARS:
        return False
    if type(value) is bytes:
        return len(value) > FELT_BYTES
    room = FELT_BYTES
    pending: list[Any] = [(value,)]
    for holder in pending:
        if (room := room - len(holder) * _ITEM_BYTES) < 0:
            return True
        for item in holder.values() if isinstance(holder, dict) else holder:
            if type(item) in _TEXTS:
                room -= len(item)
            elif type(item) not in _SCALARS:
                pending.append(item if isinstance(item, _HOLDERS) else _attributes(item))
    return room < 0


def _attributes(item: object) -> list[object]:
    kind = type(item)
    fields = getattr(kind, "__dataclass_fields__", None) or getattr(kind, "__struct_fields__", ())
    return [getattr(item, name, None) for name in fields or getattr(kind, "__pydantic_fields__", ())]


def path_text(path: Sequence[str | int]) -> str:
    """`["rows", 3, "name"]` as `rows[3].name`."""
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path).removeprefix(".")


def _is_exact(items: Iterable[object], levels: int) -> bool:
    """Whether they have only JSON's own types. Much faster than `_checked`, which says what is wrong."""
    for item in items:
        if type(item) in _ALWAYS_JSON:
            continue
        if type(item) is dict:
            # An action may go on changing what it has returned, while a thread walks it.
            if not levels or (item and not _is_exact(item.copy().values(), levels - 1)):
                return False
        elif type(item) is list:
            if not levels or (item and not _is_exact(item, levels - 1)):
                return False
        elif type(item) is not float or not math.isfinite(item):
            return False
    return True


def _encoded(value: object, files: Callable[[File], Json]) -> bytes:
    def converted(item: object) -> object:
        if isinstance(item, File):
            return files(item)
        kind: type = type(item)
        if is_pydantic(kind):
            return written(item, adapter_of(kind))
        raise TypeError(f"Encoding objects of type {type(item).__name__} is unsupported")

    return msgspec.json.encode(_checked(value, [], converted), enc_hook=converted)


def _checked(value: object, path: list[str | int], converted: Callable[[object], object]) -> object:
    if isinstance(value, float) and not math.isfinite(value):
        raise NotJson(f"{_place(path)} is {value}, and JSON numbers are finite")
    if isinstance(value, _UNORDERED_OR_BINARY):
        raise NotJson(f"{_place(path)} is of type {type(value).__name__}, which JSON does not have")
    if value is None or isinstance(value, str | int | float):
        return value
    if not isinstance(value, dict | list | tuple):
        try:
            binary = (bytes, bytearray, memoryview)
            return _checked(
                msgspec.to_builtins(value, builtin_types=binary, enc_hook=converted), path, converted
            )
        except TypeError as error:
            raise NotJson(f"{_place(path)} has no JSON form: {error}") from error
        except RecursionError as error:
            raise TooLarge(f"it is nested over the limit of {limits.VALUE_DEPTH} levels") from error
    if len(path) >= limits.VALUE_DEPTH:
        raise TooLarge(f"it is nested over the limit of {limits.VALUE_DEPTH} levels")
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if type(item) is not str and type(item) is not int:
            path.append(key)
            _checked(item, path, converted)
            path.pop()
    return value


def _place(path: Sequence[str | int]) -> str:
    return path_text(path) or "it"
