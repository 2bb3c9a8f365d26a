"""A gzipped body. aiohttp would unpack it too, but takes one that stops short for the whole."""

import zlib

import aiohttp

from playhead.values import limits

_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


class Inflating:
    """Reads as the body's own stream does."""

    def __init__(self, packed: aiohttp.StreamReader) -> None:
        self._packed = packed
        self._member: zlib._Decompress | None = None  # one that has begun and not ended
        self._rest = b""

    async def readany(self) -> bytes:
        """Empty only at the end."""
        while (data := self._rest or await self._packed.readany()) or self._member:
            member = self._member or zlib.decompressobj(_GZIP_OR_ZLIB)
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
        return b""


Body = aiohttp.StreamReader | Inflating
