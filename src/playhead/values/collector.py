"""Python's collector of cycles, which is set off by how many objects are made and not by garbage."""

import gc
from collections.abc import Callable
from typing import TypeVar

A = TypeVar("A")
T = TypeVar("T")


def uncollected(work: Callable[[A], T], argument: A) -> T:
    """For brief work that makes many objects, which the collector would walk again and again."""
    if not gc.isenabled():
        return work(argument)
    gc.disable()
    try:
        return work(argument)
    finally:
        gc.enable()
