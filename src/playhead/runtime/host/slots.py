"""Bounds the attempts that a process has in flight by the files that it may open.

An attempt waits for its slot before it is recorded, so the wait uses none of its timeout, and a crash
meanwhile leaves nothing unknown.
"""

import resource
from collections.abc import Callable
from contextlib import suppress

_WANTED_FILES = 65_536
_RESERVED_FILES = 200  # for the store, the server's clients and idle connections
_FILES_PER_ATTEMPT = 5  # a program's pipes
_FEWEST = 8
# A tree that has attempts in flight leaves one in so many to those that have none.
_SPARED = 5


class Slots:
    def __init__(self, on_free: Callable[[], None]) -> None:
        self.total = max((_raise_file_limit() - _RESERVED_FILES) // _FILES_PER_ATTEMPT, _FEWEST)
        self.used = 0
        self._on_free = on_free

    def room(self, promised: int, has_any: bool) -> int:
        """For one tree, given those that others will start with the same commit."""
        free = self.total - self.used - promised
        room = free - self.total // _SPARED
        return room if room > 0 else int(free > 0 and not has_any)

    def give_back(self) -> None:
        self.used -= 1
        self._on_free()


def _raise_file_limit() -> int:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return _WANTED_FILES
    wanted = _WANTED_FILES if hard == resource.RLIM_INFINITY else min(hard, _WANTED_FILES)
    if soft < wanted:
        with suppress(ValueError, OSError):  # macOS has a cap of its own
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]
