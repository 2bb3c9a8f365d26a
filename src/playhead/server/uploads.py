"""Reads a multipart form as it arrives, with its files going to disk."""

import asyncio
import hashlib
import tempfile
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from typing import Any, BinaryIO

from litestar.exceptions import ClientException
from multipart import MultipartError, MultipartSegment, PushMultipartParser

from playhead.definition.workflow import Workflow
from playhead.engine.webhook_bodies import BodyTooLarge
from playhead.resolve.inputs import takes_file, takes_files
from playhead.resolve.shapes import from_schema
from playhead.server.callers import AnyRequest
from playhead.values import limits
from playhead.values.errors import InvalidInput
from playhead.values.files import UNKNOWN_TYPE, File


class Received(File):
    """Its bytes are in a temporary file with no name, of which not even a crash leaves anything."""

    def __init__(self, part: MultipartSegment, spool: BinaryIO) -> None:
        super().__init__(b"", part.filename, None if part.content_type == UNKNOWN_TYPE else part.content_type)
        self._spool, self._size, self.digest = spool, 0, hashlib.sha256()

    def add(self, data: bytes) -> None:
        self._size += self._spool.write(data)
        self.digest.update(data)

    @property
    def size(self) -> int:
        return self._size

    def open(self) -> BinaryIO:
        self._spool.seek(0)
        return self._spool


class Parts:
    def __init__(self, spools: ExitStack) -> None:
        self.texts: dict[str, str] = {}
        self.files: dict[str, list[Received]] = {}
        self._spools, self._file_count, self._text_bytes = spools, 0, 0
        self._name, self._text = "", bytearray()
        self._file: Received | None = None
        self._is_unnamed = False

    def take(self, parser: PushMultipartParser, data: bytes) -> None:
        for event in parser.parse(data):
            if isinstance(event, MultipartSegment):
                self._begin(event)
            elif event is None:
                self._end()
            elif self._file is not None:
                self._file.add(event)
            else:
                self._count(len(event))
                self._text += event

    def _begin(self, part: MultipartSegment) -> None:
        self._name, self._text, self._file = part.name or "", bytearray(), None
        self._count(len(self._name) + limits.KIB)
        if part.filename is not None:
            if (count := self._file_count + 1) > limits.UPLOADED_FILES:
                raise BodyTooLarge(f"The body is over the limit of {count - 1:,} files (too_large).")
            self._file = Received(part, self._spools.enter_context(tempfile.TemporaryFile()))  # noqa: SIM115
            self._file_count, self._is_unnamed = count, not part.filename

    def _end(self) -> None:
        if self._file is None:
            if self._name in self.texts:
                raise InvalidInput(f"The part {self._name!r} is given twice.")
            self.texts[self._name] = self._text.decode()
        elif self._file.size or not self._is_unnamed:  # a browser sends a field in which nothing was chosen
            self.files.setdefault(self._name, []).append(self._file)

    def _count(self, size: int) -> None:
        self._text_bytes += size
        _check(self._text_bytes, limits.VALUE_BYTES, "The body's text")


def is_multipart(request: AnyRequest) -> bool:
    return request.content_type[0] == "multipart/form-data"


@asynccontextmanager
async def received(request: AnyRequest) -> AsyncIterator[Parts]:
    """The route's own limit is for bodies that are held in memory, and does not count here."""
    _check(request.content_length or 0, limits.UPLOAD_BYTES, "The body")
    with ExitStack() as spools:
        parts, size, more = Parts(spools), 0, True
        try:
            with PushMultipartParser(request.content_type[1].get("boundary", "")) as parser:
                while more:
                    message: Any = await request.receive()
                    if message["type"] != "http.request":
                        raise ClientException("The connection closed before the body's end.")
                    more, data = message.get("more_body", False), message.get("body", b"")
                    _check(size := size + len(data), limits.UPLOAD_BYTES, "The body")
                    if data:
                        await asyncio.to_thread(parts.take, parser, data)
        except (MultipartError, UnicodeDecodeError) as error:
            raise ClientException(f"The body is not a multipart form in UTF-8: {error}.") from None
        yield parts


def as_input(workflow: Workflow, name: str, files: list[Received]) -> File | list[Received]:
    """Raises ValueError."""
    if name not in workflow.inputs:
        raise ValueError("the workflow has no such input")
    if takes_files(shape := from_schema(workflow.inputs[name])):
        return files
    if not takes_file(shape):
        raise ValueError("it takes no file")
    if files[1:]:
        raise ValueError("it takes one file")
    return files[0]


def _check(size: int, limit: int, noun: str) -> None:
    if size > limit:
        raise BodyTooLarge(f"{noun} is over the limit of {limit // limits.MIB:,} MiB (too_large).")
