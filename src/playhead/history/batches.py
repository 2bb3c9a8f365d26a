"""The stored form of the events that one run adds in one commit: `[events, links]`, as JSON in zlib."""

import struct
import zlib
from functools import cache, reduce
from operator import or_
from typing import Any

import msgspec

from playhead.history.events import TYPES, Event
from playhead.history.packing import LARGE_BYTES, MAY_BE_LARGE, Packer, is_plainly_small
from playhead.values.errors import DamagedHistory
from playhead.values.json import encode

EventLink = tuple[str, int, str]  # a value's hash, the event's index and its field

_FEW = 12
# Compressing less than this saves a few hundred bytes, and takes a third as long as the step's turns.
_STORED_BYTES = 1024
_WIDE_BYTES = 16 * 1024  # from here on, a small window costs more in sliding than it saves
_STORED = struct.Struct("<3sHH")


def encode_batch(events: list[Event], packer: Packer) -> bytes:
    links: list[EventLink] = []
    # Encoding is the quickest way to learn that a few events are small, unless a large value is about.
    if len(events) <= _FEW and not packer.knows_any and len(text := encode([events, links])) < LARGE_BYTES:
        return _compressed(text)
    stored, small = events.copy(), None  # a step's output is mostly the result that came just before
    for index, event in enumerate(events):
        for field in event.values:
            if type(value := getattr(event, field)) in MAY_BE_LARGE and value is not small:
                if is_plainly_small(value) or not (hash := packer.link_to(value)):
                    small = value
                else:
                    links.append((hash, index, field))
                    stored[index] = msgspec.structs.replace(stored[index], **{field: None})
    return encode_linked(stored, links)


def encode_linked(events: list[Event], links: list[EventLink], is_lasting: bool = True) -> bytes:
    text = encode([events, links])
    return _compressed(text) if is_lasting else zlib.compress(text, 0)


def _compressed(text: bytes) -> bytes:
    if len(text) < _STORED_BYTES:  # zlib's own form for text that it leaves as it is
        return (
            _STORED.pack(b"\x78\x01\x01", len(text), ~len(text) & 0xFFFF)
            + text
            + zlib.adler32(text).to_bytes(4)
        )
    # With zlib's usual window and tables, setting up takes many times as long as a small batch does.
    # So does reading a code table of the batch's own.
    strategy = zlib.Z_FIXED if len(text) < LARGE_BYTES else zlib.Z_DEFAULT_STRATEGY
    window, memory = (12, 4) if len(text) < _WIDE_BYTES else (14, 7)
    compressor = zlib.compressobj(level=1, wbits=window, memLevel=memory, strategy=strategy)
    return compressor.compress(text) + compressor.flush()


def decode_linked(batch: bytes) -> tuple[list[Event], list[EventLink]]:
    """The events, with null in place of each large value."""
    try:
        return _decoder().decode(zlib.decompress(batch))  # type: ignore[no-any-return]
    except (zlib.error, msgspec.DecodeError, RecursionError) as error:
        raise DamagedHistory(f"The history cannot be read: {error}.") from error


@cache
def _decoder() -> msgspec.json.Decoder[Any]:
    any_event: Any = reduce(or_, TYPES.values())
    return msgspec.json.Decoder(tuple[list[any_event], list[EventLink]])
