"""One attempt's files: local copies of those that it is given, and keeping those that it gives.

Actions and programs deal only with this machine's disk. Nothing here holds a whole file in memory.
"""

import asyncio
import os
from contextlib import suppress
from functools import cache, partial

from msgspec import Struct

from playhead.connectors.api import ActionError, PossibleEffect
from playhead.connectors.bulk import to_its_end
from playhead.connectors.deadlines import is_cancelling
from playhead.connectors.services import Services
from playhead.connectors.threads import pool
from playhead.values.errors import PlayheadError, StoreError, UnknownFile
from playhead.values.files import File, plain_name
from playhead.values.json import Json
from playhead.values.plain import NotJson, plain, unkept_files

# An answer has come, so a store that is down is waited for, as it is with a commit.
_PATIENCE_SECONDS = 600
_PAUSE_SECONDS = 1
_PREFIX = "playhead-files-"

_threads = partial(pool, "files", 4)


class AttemptFiles(Struct, eq=False):
    _services: Services
    _run_id: str
    _folder: tuple[str, int] | None = None
    _count: int = 0
    expected: dict[File, str] = {}
    outlived_by: asyncio.Future[Json] | None = None  # a thread that still reads them
    begun_at: int | None = None  # of that thread's attempt, whose run may be deleted before it ends

    def scratch(self, name: str) -> str:
        """A new path with that name, which lasts until the attempt has ended."""
        self._folder = self._folder or _new_folder()
        self._count += 1
        os.mkdir(folder := os.path.join(self._folder[0], str(self._count)))
        return os.path.join(folder, plain_name(name))

    def expect(self, value: Json) -> File:
        """One that `fill` has yet to give its bytes."""
        file = File(self.scratch(value["name"]), value["name"], value["media_type"])
        self.expected[file] = value["hash"]
        return file

    async def fill(self) -> None:
        """Raises ActionError."""
        while self.expected:
            file, hash = self.expected.popitem()
            await asyncio.get_running_loop().run_in_executor(_threads(), self._copy, hash, file)

    async def fetch(self, value: Json) -> File:
        """A read-only copy."""
        file = self.expect(value)
        await self.fill()
        return file

    def fetch_blocking(self, value: Json) -> File:
        """As `fetch`, for an action on a thread. The pool bounds the connections to the store."""
        file = self.expect(value)
        _threads().submit(self._copy, self.expected.pop(file), file).result()
        return file

    def _copy(self, hash: str, file: File) -> None:
        try:
            with open(str(file.path), "wb", opener=lambda path, flags: os.open(path, flags, 0o400)) as target:
                self._services.copy_file(self._run_id, hash, target)
        except UnknownFile:
            message = f'the file "{file.name}" is not one that this run was given or has made'
            raise ActionError("not_found", message) from None
        except (PlayheadError, OSError) as error:
            raise ActionError("unavailable", f'the file "{file.name}" cannot be fetched: {error}') from None

    async def kept(self, returned: object) -> Json:
        """It, with a value for each `File` in it, once those are durable. Raises ActionError."""
        try:
            values = {file: await self._keep(file) for file in unkept_files(returned)}
            return plain(returned, files=values.__getitem__)
        except NotJson as error:
            raise ActionError("invalid_output", f"the result cannot be recorded: {error}") from error

    async def _keep(self, file: File) -> Json:
        def keep() -> Json:
            with file.open() as source:
                return file.value(*self._services.keep_file(self._run_id, source, self.begun_at))

        loop = asyncio.get_running_loop()
        until = loop.time() + _PATIENCE_SECONDS
        while True:
            try:
                return await to_its_end(_threads(), keep)
            except OSError as error:
                message = f'the file "{file.name}" cannot be read: {error.strerror}'
                raise ActionError("invalid_output", message) from None
            except PlayheadError as error:
                if not isinstance(error, StoreError) or loop.time() > until or is_cancelling():
                    raise PossibleEffect("unavailable", f'"{file.name}" was not kept. {error}') from None
            with suppress(asyncio.CancelledError):
                await asyncio.sleep(_PAUSE_SECONDS)

    def close(self) -> None:
        if self.outlived_by is not None and not self.outlived_by.done():
            self.outlived_by.add_done_callback(lambda _: self.close())
        elif self._folder is not None:
            _threads().submit(_remove, *self._folder)
            self._folder = None


def _new_folder() -> tuple[str, int]:
    """With a descriptor that locks it for as long as its process lives."""
    import fcntl
    import tempfile

    _remove_abandoned(tempfile.gettempdir())
    path = tempfile.mkdtemp(prefix=_PREFIX)
    fcntl.flock(lock := os.open(path, os.O_RDONLY), fcntl.LOCK_EX)
    return path, lock


@cache
def _remove_abandoned(parent: str) -> None:
    """What killed processes have left. One that is empty may be about to be locked."""
    import fcntl
    import shutil

    for entry in os.scandir(parent):
        if entry.name.startswith(_PREFIX):
            with suppress(OSError):
                lock = os.open(entry.path, os.O_RDONLY | os.O_NOFOLLOW)
                try:
                    if os.listdir(lock):
                        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        _threads().submit(partial(shutil.rmtree, entry.path, ignore_errors=True))
                finally:
                    os.close(lock)


def _remove(path: str, lock: int) -> None:
    import shutil

    shutil.rmtree(path, ignore_errors=True)
    os.close(lock)
