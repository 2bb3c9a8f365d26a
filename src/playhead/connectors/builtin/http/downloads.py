"""Which answers are files, what they are called, and their way to the disk."""

import asyncio
import codecs
import mimetypes
import re
from email.message import Message
from email.utils import collapse_rfc2231_value
from typing import Literal
from urllib.parse import unquote

import aiohttp

from playhead.connectors.api import PossibleEffect
from playhead.connectors.builtin.http.inflating import Body
from playhead.connectors.builtin.http.request import Request
from playhead.connectors.builtin.http.response import Reading
from playhead.connectors.files import AttemptFiles
from playhead.connectors.text import decoded
from playhead.values import limits
from playhead.values.files import UNKNOWN_TYPE, File, plain_name

Kind = Literal["text", "file", "either"]

_TEXT = re.compile(r"text/.*|.*[/+-](nd)?(json|jsonl|xml|yaml|csv|javascript|form-urlencoded)")
_BINARY = re.compile(
    r"(image|audio|video|font)/(?!.*mpegurl).*|.*\+zip|application/(x-)?"
    r"(pdf|zip.*|gzip|zstd|bzip2|xz|tar|7z.*|wasm|msword|vnd\.(openxmlformats|oasis\.opendocument|apache\.parquet).*)"
)
_PIECE_BYTES = limits.MIB


def kind_of(media_type: str, reading: Reading) -> Kind:
    """Servers give text all manner of types, and none, so under an unknown one its bytes decide."""
    if reading.parse:
        return "file" if reading.parse == "file" else "text"
    if media_type == "application/json" or reading.encoding or _TEXT.fullmatch(media_type):
        return "text"
    return "file" if reading.knows_files and _BINARY.fullmatch(media_type) else "either"


async def received(
    request: Request,
    reading: Reading,
    response: aiohttp.ClientResponse,
    stream: Body,
    kind: Kind,
    files: AttemptFiles,
) -> bytes | File:
    piece = await _piece(stream)
    if not piece and (reading.parse != "file" or request.method == "HEAD"):
        return b""
    is_whole = len(piece) < _PIECE_BYTES
    if is_whole and kind == "either" and _is_text(piece, response.charset):
        return piece
    media_type = None if response.content_type == UNKNOWN_TYPE else response.content_type
    name = _name(request, response, media_type)
    if is_whole:
        return File(piece, name, media_type)
    may_be_text = kind == "either" and (response.charset or _begins_as_utf8(piece))
    file = await _saved(request, response, stream, piece, files, name, media_type)
    if may_be_text and file.size <= limits.VALUE_BYTES:
        data = await asyncio.to_thread(file.read_bytes)
        if await asyncio.to_thread(_is_text, data, response.charset):
            return data
    return file


async def _saved(
    request: Request,
    response: aiohttp.ClientResponse,
    stream: Body,
    piece: bytes,
    files: AttemptFiles,
    name: str,
    media_type: str | None,
) -> File:
    def refusal(cause: str) -> PossibleEffect:
        details = {"status": response.status, "body": None}
        return PossibleEffect("too_large", f"{request} answered with {cause}", details=details)

    def append(piece: bytes) -> None:
        try:
            with open(path, "ab") as target:
                target.write(piece)
        except OSError as error:  # not to be taken for a lost connection
            raise refusal(f"more than the disk takes: {error.strerror}") from None

    path, size = files.scratch(name), 0
    while piece:
        size += len(piece)  # counted after decompression
        if max(size, response.content_length or 0) > limits.STREAMED_BYTES:
            raise refusal(f"more than the limit of {limits.STREAMED_BYTES // limits.MIB:,} MiB for a file")
        await asyncio.to_thread(append, piece)
        piece = await _piece(stream)
    return File(path, name, media_type)


async def _piece(stream: Body) -> bytes:
    """Shorter than _PIECE_BYTES only at the end."""
    piece = bytearray()
    while len(piece) < _PIECE_BYTES and (chunk := await stream.readany()):
        piece += chunk
    return bytes(piece)


def _is_text(data: bytes, charset: str | None) -> bool:
    try:
        decoded(data, charset)
    except ValueError:
        return False
    return True


def _begins_as_utf8(piece: bytes) -> bool:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(piece)
    except UnicodeError:
        return False
    return True


def _name(request: Request, response: aiohttp.ClientResponse, media_type: str | None) -> str:
    """With a suffix if at all possible, as that is how a file's format is told."""
    described = Message()  # aiohttp's own parser refuses a name with a space and no quotes
    described["content-type"] = response.headers.get("Content-Disposition", "")
    names = [value for key, value in described.get_params() or () if key == "filename"]
    given = names and collapse_rfc2231_value(names[-1])  # one with a charset comes last
    name = plain_name(given or unquote(request.url.raw_path.rstrip("/").rpartition("/")[2]))
    return name if "." in name else name + (mimetypes.guess_extension(media_type or "") or "")
