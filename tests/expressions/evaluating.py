"""Evaluates expressions with a library that lives in memory."""

from functools import cache
from importlib.resources import files
from zoneinfo import ZoneInfo

import pytest

from playhead.expressions.library import Library
from playhead.expressions.values import compile_value
from playhead.values.errors import Fault

ZONES = ("America/New_York", "Asia/Kolkata", "Europe/Berlin")

NAMES = {
    "n": 3,
    "nothing": None,
    "order": {"id": 7, "items": ["a", "b"], "note": None, "price": "25", "paid": "false", "2026": 1},
    "rows": [
        {"name": "b", "cents": 250, "paid": True, "city": {"zip": 2}},
        {"name": "C", "cents": 100, "paid": False, "city": {"zip": 1}, "tag": "x"},
        {"name": "a", "cents": 100, "paid": True, "city": {"zip": 3}},
    ],
    "at": "2026-03-01T09:05:07.250Z",
}


@cache
def pinned_zone(name):
    if name not in ZONES:
        raise KeyError(name)
    with files("tzdata.zoneinfo").joinpath(name).open("rb") as file:
        return ZoneInfo.from_file(file)


def library(timezone="UTC", zone=pinned_zone, templates=None, filters=None):
    contents = {key: text.encode() if type(text) is str else text for key, text in (templates or {}).items()}
    return Library(timezone, zone, contents.__getitem__, lambda *name: (filters or {})[".".join(name)])


def value(expression, names=NAMES, **options):
    return compile_value("${{ " + expression + " }}", library(**options))(names)


def fault(expression, names=NAMES, **options):
    """The message of the fault, which must name the expression."""
    with pytest.raises(Fault) as caught:
        value(expression, names, **options)
    assert caught.value.expression == expression
    return caught.value.message
