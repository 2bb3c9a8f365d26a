"""Addresses: all splitting and joining of them is here.

A position names a step in its run: `rows.3.send`. A child's id is its parent's, the position of the `call`
and the visit: `order-7/ship@1`. A place names a step from an ancestor: `ship@1/pay`.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

_VISIT = re.compile(r"@[1-9][0-9]*(?=/|$)")
_INDEX = re.compile(r"(?<=\.)[0-9]+(?=\.|$)")


def enclosing(position: str, marks: str = ".") -> Iterator[str]:
    """What precedes each of the `marks` in it, outermost first: `rows`, then `rows.3`."""
    return (position[:end] for end, mark in enumerate(position) if mark in marks)


def inside(position: str, name: str | int) -> str:
    """The position of a step or an iteration in that one, or at the top if that is empty."""
    return f"{position}.{name}" if position else str(name)


def holder_of(position: str) -> str:
    return position.rpartition(".")[0]


def last_name(position: str) -> str:
    """A step's id, or an index."""
    return position.rpartition(".")[2]


def parted(position: str) -> tuple[str, str]:
    outer, _, name = position.rpartition(".")
    return outer, name


def names_in(position: str) -> list[str]:
    return position.split(".")


def name_under(position: str, outer: str) -> str:
    """The id or index that follows `outer` in it. Empty if it is not inside that."""
    return names_in(position[len(outer) + 1 :])[0] if position.startswith(outer + ".") else ""


def position_of(names: Iterable[str]) -> str:
    return ".".join(names)


def child_id(parent: str, position: str, visit: int) -> str:
    return f"{parent}/{position}@{visit}"


def root_of(run_id: str) -> str:
    return run_id.partition("/")[0]


def parent_of(run_id: str) -> str:
    """Empty for a top-level run."""
    return run_id.rpartition("/")[0]


def call_of(child: str) -> str:
    """The position in its parent."""
    return child.rpartition("/")[2].rpartition("@")[0]


def depth_of(run_id: str) -> int:
    return run_id.count("/")


def is_within(run_id: str, ancestor: str) -> bool:
    """Whether it is that run, or descends from it."""
    return run_id == ancestor or run_id.startswith(ancestor + "/")


def under_root(root: str, run_id: str) -> str:
    """The id that the run has in the tree of another top-level run."""
    return root + run_id.removeprefix(root_of(run_id))


def address_of(run_id: str, position: str) -> str:
    return f"{run_id}/{position}"


def address_parts(address: str) -> tuple[str, str]:
    run_id, _, position = address.rpartition("/")
    return run_id, position


def place_of(run_id: str, position: str, seen_from: str | None = None) -> str:
    """As that ancestor sees it, or else the top-level run."""
    return f"{run_id}/{position}"[len(seen_from or root_of(run_id)) + 1 :]


def located(run_id: str, place: str) -> tuple[str, str]:
    """The run that a place is in, and the position there."""
    return address_parts(address_of(run_id, place))


def positions_in(place: str) -> list[str]:
    """Those of the calls on the way to it, and its own."""
    return place.split("/") if place else []


def without_visits(place: str) -> str:
    return _VISIT.sub("", place)


def is_at_or_under(place: str, outer: str) -> bool:
    return place == outer or place.startswith((outer + ".", outer + "/"))


def any_index(place: str) -> str:
    """The pattern that matches it in every iteration."""
    return _INDEX.sub("*", place)


def renumbered(address: str, loop: str, moves: Mapping[int, int]) -> str:
    """If it lies in an iteration of the loop, with the index that this has moved to."""
    found = _INDEX.match(address, len(loop) + 1) if address.startswith(loop + ".") else None
    if found is None or int(found[0]) not in moves:
        return address
    return f"{loop}.{moves[int(found[0])]}{address[found.end() :]}"


def first_visit(root: str, calls: str) -> str:
    """The id of the child that the calls at this place lead to, if none is retried."""
    return root + "".join(f"/{position}@1" for position in positions_in(calls))


def calls_to(run_id: str) -> str:
    """The place of the `call` that started it, without visits. Empty for a top-level run."""
    return without_visits(run_id.partition("/")[2])


def matches(pattern: str, place: str) -> bool:
    """A `*` stands for one index or id. Visits are ignored."""
    return bool(_compiled(pattern).fullmatch(without_visits(place)))


@lru_cache(256)
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile("[^./]+".join(map(re.escape, re.split(r"\*+", without_visits(pattern)))))


def is_retried(run_id: str) -> bool:
    """Whether it is, or descends from, a child that is not the first visit of its `call`."""
    return any(visit != "@1" for visit in _VISIT.findall(run_id))
