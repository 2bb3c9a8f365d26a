"""A compressed body. aiohttp would unpack it too, but takes a gzipped one that stops short for the whole."""

import zlib

import aiohttp

from playhead.connectors.api import ActionError
from playhead.values import limits

CODINGS = frozenset(("gzip", "x-gzip", "deflate", "br", "zstd"))

_PADDING = b"\0\r\n"
_ZLIB_METHOD = 8


class Inflating:
    """Reads as the body's own stream does."""

    def __init__(self, response: aiohttp.ClientResponse, coding: str) -> None:
        self._packed, self._coding, self._has_begun = response.content, coding, False
        is_framed = "Content-Length" in response.headers or "Transfer-Encoding" in response.headers
        self._may_be_empty = is_framed or response.method == "HEAD" or response.status in (204, 205, 304)
        self._member: zlib._Decompress | None = None  # one that has begun and not ended
        self._rest = b""

    async def readany(self) -> bytes:
        """Empty only at the end."""
        while (data := self._rest or await self._packed.readany()) or self._member:
            if self._has_begun and not self._member and not (data := data.lstrip(_PADDING)):
                self._rest = b""
                continue
            member, self._has_begun = self._member or self._decompressor(data[0]), True
            try:
                chunk = member.decompress(data, limits.MIB)
            except zlib.error as error:
                raise aiohttp.ClientPayloadError(f"its body cannot be unpacked: {error}") from error
            self._member, self._rest = (
                (None, member.unused_data) if member.eof else (member, member.unconsumed_tail)
            )
            if chunk:
                return chunk
            if not (data or member.eof):
                raise aiohttp.ClientPayloadError("its compressed body stops short")
        if not (self._has_begun or self._may_be_empty):
            raise aiohttp.ClientPayloadError("its compressed body is missing")
        return b""

    def _decompressor(self, first_byte: int) -> "zlib._Decompress":
        if self._coding in ("br", "zstd"):
            raise ActionError(
                "invalid_output", f"the answer is compressed with {self._coding}: accept only gzip"
            )
        is_bare = self._coding == "deflate" and first_byte & 15 != _ZLIB_METHOD  # as some servers mean it
        return zlib.decompressobj(-zlib.MAX_WBITS if is_bare else 32 + zlib.MAX_WBITS)


Body = aiohttp.StreamReader | Inflating
