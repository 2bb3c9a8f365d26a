"""The expressions of a plan, and what they read."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from msgspec import structs

from playhead.definition.pinned import Workfile
from playhead.definition.workflow import Computed, Constant, Part, Step


class Reads(NamedTuple):
    actors: frozenset[str]  # the steps whose `actor` is read
    run: bool


def values_of(part: object) -> Iterator[Computed]:
    """Without those of the steps nested in it."""
    if isinstance(part, Computed):
        yield part
    elif isinstance(part, Part | list | dict) and not isinstance(part, Constant):
        inner = (
            structs.astuple(part)
            if isinstance(part, Part)
            else part.values()
            if isinstance(part, dict)
            else part
        )
        yield from (value for item in inner if not isinstance(item, Step) for value in values_of(item))


@lru_cache(256)
def reads_of(workfile: Workfile) -> Reads:
    values = [value for part in (workfile.workflow, *workfile.steps.values()) for value in values_of(part)]
    return Reads(
        frozenset(id for value in values for id in value.actors),
        any("run" in value.names for value in values),
    )
