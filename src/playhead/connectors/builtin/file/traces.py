"""What `append` and `move` note in a file's extended attributes, and what they can tell from it later.

The content alone proves nothing, as an equal line or file may be someone else's. Noting is never required:
where it fails, a change has no note, and that makes the answer "cannot tell".
"""

import hashlib
import os
import stat
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from struct import Struct
from typing import NamedTuple

from playhead.connectors.api import ActionError

_APPENDS, _MOVE = "user.playhead.appends", "user.playhead.move"
_HEAD, _ENTRY = Struct("<8sq"), Struct("<8sqqII")
_MOST_ENTRIES = 64  # ext4 has 4 KiB for all of a file's attributes
_SLACK_MS = 2000  # a file system's clock is coarse, and may be another machine's
_LOCK_TRIES = 100


class _Entry(NamedTuple):
    key: bytes
    since: int
    offset: int
    length: int
    checksum: int


class Appends:
    """The latest appends to a file. Whoever reads or notes them holds its lock."""

    def __init__(self, path: str, descriptor: int) -> None:
        self._path, self._descriptor = path, descriptor
        self._entries: list[_Entry] = []
        # The entries have all that was appended for steps that began after this instant.
        state, self._complete_after = b"", 0
        noted = _read(descriptor, _APPENDS)
        if len(noted) % _ENTRY.size == _HEAD.size:
            state, self._complete_after = _HEAD.unpack_from(noted)
            self._entries = [_Entry(*fields) for fields in _ENTRY.iter_unpack(noted[_HEAD.size :])]
        self._size = os.fstat(descriptor).st_size
        if state != self._state():  # a change that has no entry
            changed = _changed_by(path)
            changed = changed if self._size else min(changed, time.time_ns() // 10**6 + 1)
            self._complete_after = max(self._complete_after, changed)

    @contextmanager
    def noting(self, key: str, since: int, data: bytes) -> Iterator[None]:
        """The note is made ready first, as a crash between the writing and the note leaves no answer."""
        entries = [*self._entries, _Entry(_digest(key), since, self._size, len(data), zlib.crc32(data))]
        after = max([self._complete_after, *(entry.since for entry in entries[:-_MOST_ENTRIES])])
        packed = b"".join(_ENTRY.pack(*entry) for entry in entries[-_MOST_ENTRIES:])
        yield
        _write(self._descriptor, _APPENDS, _HEAD.pack(self._state(), after) + packed)

    def has(self, key: str, since: int) -> bool:
        """Raises ActionError if that is not certain."""
        for entry in reversed(self._entries):
            if entry.key == _digest(key):
                data = os.pread(self._descriptor, entry.length, entry.offset)
                if (len(data), zlib.crc32(data)) != (entry.length, entry.checksum):
                    raise ActionError("conflict", "what was appended is no longer in its place")
                return True
        if max(self._complete_after, _relinked_by(self._path)) >= since:
            raise ActionError("conflict", "it has changed, and nothing shows whether by this step")
        return False

    def _state(self) -> bytes:
        now = os.fstat(self._descriptor)
        return _digest(f"{os.path.normpath(self._path)} {now.st_ino} {now.st_size} {now.st_mtime_ns}")


@contextmanager
def moving(source: str, key: str) -> Iterator[None]:
    """Marks what is about to be moved. Of two steps that want it, only the one that gets it has marked it."""
    with locked(source) as descriptor:
        with suppress(OSError):
            if descriptor is not None and os.path.samestat(os.fstat(descriptor), os.lstat(source)):
                _write(descriptor, _MOVE, _digest(key))
        yield


@contextmanager
def locked(path: str) -> Iterator[int | None]:
    """Gives a descriptor that has its lock. Or soon None, as another program's lock must not stop a move."""
    import fcntl

    with ExitStack() as stack:
        holder = None
        with suppress(OSError):
            if stat.S_IFMT(os.lstat(path).st_mode) in (stat.S_IFREG, stat.S_IFDIR):
                descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
                stack.callback(os.close, descriptor)
                for _ in range(_LOCK_TRIES):
                    with suppress(BlockingIOError):
                        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        holder = descriptor
                        break
                    time.sleep(0.01)
        yield holder


def is_marked(path: str, key: str) -> bool:
    return not os.path.islink(path) and _read(path, _MOVE) == _digest(key)


def is_untouched(path: str, since: int) -> bool:
    """Whether what is there, or that nothing is, has been so since before that instant."""
    nearest = next(str(each) for each in (Path(path), *Path(path).parents) if os.path.lexists(each))
    return max(_changed_by(nearest), _relinked_by(path)) < since


def _changed_by(path: str) -> int:
    """Unlike the time of modification, this one cannot be set back, and a rename moves it."""
    status = os.stat(path) if os.path.exists(path) else os.lstat(path)
    return status.st_ctime_ns // 10**6 + _SLACK_MS


def _relinked_by(path: str) -> int:
    """Before this instant, the path may have led somewhere else."""
    links = (each for each in (Path(path), *Path(path).parents) if each.is_symlink())
    return max((link.lstat().st_ctime_ns // 10**6 + _SLACK_MS for link in links), default=0)


def _digest(text: str) -> bytes:
    return hashlib.blake2b(os.fsencode(text), digest_size=8).digest()


def _read(file: int | str, name: str) -> bytes:
    with suppress(OSError, AttributeError):  # only Linux has the function
        return os.getxattr(file, name)
    return b""


def _write(descriptor: int, name: str, value: bytes) -> None:
    with suppress(OSError, AttributeError):
        os.setxattr(descriptor, name, value)
