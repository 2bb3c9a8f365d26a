"""Files on their way into a run."""

from __future__ import annotations

from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from functools import partial
from typing import TYPE_CHECKING

from playhead.engine.lookups import aside
from playhead.store.files import PART_BYTES, new_upload
from playhead.store.store import Store
from playhead.values.errors import InvalidInput, StoreError
from playhead.values.files import File
from playhead.values.json import Json
from playhead.values.plain import NotJson, plain, unkept_files

if TYPE_CHECKING:
    from playhead.engine.engine import Engine


def uploaded(engine: Engine, given: Json) -> AbstractAsyncContextManager[tuple[Json, str | None]]:
    """`given`, with a value for each `File` in it, and their holder if there is any.

    What no run has taken over from the holder by the end is freed.
    """
    if type(given) is not dict and isinstance(given, Mapping):
        given = dict(given)
    try:
        files = unkept_files(given)
    except NotJson:  # whoever takes the value says what is wrong with it
        files = []
    return _held(engine, given, files) if files else nullcontext((given, None))


@asynccontextmanager
async def _held(engine: Engine, given: Json, files: list[File]) -> AsyncIterator[tuple[Json, str]]:
    upload = new_upload()
    try:
        values = await aside(engine, lambda store: {file: _keep(store, upload, file) for file in files})
        yield plain(given, files=values.__getitem__), upload
    finally:
        with suppress(StoreError):  # `prune` frees it then
            await aside(engine, lambda store: store.files.end_upload(upload))


def _keep(store: Store, upload: str, file: File) -> Json:
    try:
        with file.open() as source:
            return file.value(*store.files.keep(upload, iter(partial(source.read, PART_BYTES), b"")))
    except OSError as error:
        raise InvalidInput(f"The file {file.path} cannot be read: {error.strerror}.") from None
