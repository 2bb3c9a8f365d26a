"""Durations and instants. Inside Playhead an instant is whole milliseconds since 1970, in UTC."""

import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from playhead.values.json import Json, describe

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_NUMBER = r"[0-9]{1,15}(?:\.[0-9]{1,9})?"
_PART = re.compile(rf"({_NUMBER}) ?(ms|s|m|h|d) ?")
_DURATION = re.compile(f"(?:{_PART.pattern})+")
_LONGEST_TEXT = 200
# Keeps every due time within the years that an instant's text can show.
_LONGEST_SECONDS = 1000 * 366 * 86400


def parse_duration(value: Json) -> float:
    """Seconds, from a number of seconds or text such as `1h30m`. Raises ValueError."""
    if isinstance(value, str) and len(value) <= _LONGEST_TEXT and _DURATION.fullmatch(value.strip()):
        seconds = sum(float(number) * _UNIT_SECONDS[unit] for number, unit in _PART.findall(value))
    elif type(value) in (int, float) and value >= 0:
        seconds = value
    else:
        raise ValueError(
            f"{describe(value)} is not a duration: use a number of seconds, "
            "or text such as 250ms, 90s, 1h30m or 3d"
        )
    if seconds > _LONGEST_SECONDS:
        raise ValueError(f"{describe(value)} is longer than the limit of 1,000 years")
    return round(seconds, 6) if seconds % 1 else float(seconds)  # rounding is slow, by way of text


def format_duration(seconds: float) -> str:
    """The two largest units, for people: `1h30m`, `2.5s`, `250ms`."""
    if seconds < 1:
        return f"{round(seconds * 1000)}ms"
    if seconds < 60:
        return f"{seconds:.3g}s"
    large, small = ("d", "h") if seconds >= 86400 else ("h", "m") if seconds >= 3600 else ("m", "s")
    whole, rest = divmod(seconds, _UNIT_SECONDS[large])
    part = int(rest // _UNIT_SECONDS[small])
    return f"{int(whole)}{large}" + (f"{part}{small}" if part else "")


def milliseconds(seconds: float) -> int:
    return round(seconds * 1000)


def to_datetime(instant: int) -> datetime:
    return _EPOCH + instant * _MILLISECOND


def from_datetime(moment: datetime) -> int:
    return (moment - _EPOCH) // _MILLISECOND


@lru_cache(64)
def format_instant(instant: int) -> str:
    second, rest = divmod(instant, 1000)
    return f"{_second_text(second)}.{rest:03}Z"


@lru_cache(64)
def _second_text(second: int) -> str:
    return to_datetime(second * 1000).isoformat().removesuffix("+00:00")


def parse_instant(value: Json) -> int:
    """From ISO 8601 text with `Z` or an offset. Raises ValueError."""
    try:
        moment = datetime.fromisoformat(value)
        if moment.tzinfo is not None:
            return from_datetime(moment.astimezone(UTC))
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError(
        f"{describe(value)} is not an instant: write one with its zone, such as 2026-03-01T09:00:00Z, "
        "or make one with the parse_time filter"
    )
