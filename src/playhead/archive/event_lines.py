"""Turns many short lines of events into their stored rows, in half the time that `from_shown` takes."""

from collections.abc import Callable
from functools import cache, lru_cache, reduce
from operator import or_
from typing import Any

import msgspec
from msgspec.structs import astuple

from playhead.history.events import TYPES, Event
from playhead.history.shown import INSTANTS, own_fields
from playhead.values.json import Json
from playhead.values.times import parse_instant

_PARTICULAR = ("secrets", "ledger", "resolution")

_instant = lru_cache(16)(parse_instant)


def stored_rows(lines: list[bytes], run: str, seq: int) -> list[Json]:
    """Of the run's events after that seq. None for one that needs a closer look, or is out of place.

    Their fields are checked when they are replayed.
    """
    rows: list[Json] = []
    text = at = None  # most events share their instant with the one before
    try:
        for event in _decoder()(b"".join(lines)):
            *row, links, its_run, its_seq = astuple(event)
            if event.at != text:
                at, text = parse_instant(event.at), event.at
            row[0], row[1], seq = event.tag, at, seq + 1
            is_plain = links is None and its_seq == seq and its_run == run
            for index, is_instant in event.unusual:
                if row[index] is not None and is_instant:
                    row[index] = _instant(row[index])
                elif row[index] is not None:
                    is_plain = False
            rows.append(row if is_plain else None)
    except (ValueError, TypeError, RecursionError, msgspec.DecodeError):
        rows = []
    return rows if len(rows) == len(lines) else [None] * len(lines)


@cache
def _decoder() -> Callable[[bytes], list[Any]]:
    return msgspec.json.Decoder(reduce(or_, map(_line_type, TYPES, TYPES.values()))).decode_lines


def _line_type(tag: str, kind: type[Event]) -> Any:
    """Its fields are in the order of the stored row, with `kind` where that has the tag."""
    own = [(name, Any, default) for name, default in own_fields(kind).items()]
    fields: list[Any] = [("kind", Any), ("at", str), ("step", str, ""), *own]
    unusual = [
        (index, name in INSTANTS)
        for index, (name, *_) in enumerate(fields)
        if name in (*INSTANTS, *_PARTICULAR) and name != "at"
    ]
    return msgspec.defstruct(
        tag,
        [*fields, ("links", Any, None), ("run", str), ("seq", int)],
        namespace={"tag": tag, "unusual": unusual},
        tag=tag,
        kw_only=True,
    )
