"""What a program prints: its result, the end of its standard error, and its log. Each is bounded."""

import asyncio
import codecs
from collections.abc import Callable

from playhead.connectors.attempt_log import CUT
from playhead.connectors.redaction import Redactor, StreamRedactor
from playhead.values import limits

STDERR_CHARACTERS = 4000
ESCAPED = "backslashreplace"  # how a byte that is not UTF-8 is shown


class Output:
    def __init__(self, log: Callable[[str, str], None], redactor: Redactor) -> None:
        self.stdout = bytearray()
        self.stderr = ""  # only its end, and masked before it was cut
        # With what the output is more than.
        self.overflowed: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._log = log
        self._room = limits.LOG_BYTES_PER_ATTEMPT  # negative once the log has been cut
        self._stdout_text = _masking_decoder(redactor)
        self._stderr_text = _masking_decoder(redactor)

    def take_stdout(self, data: bytes) -> None:
        if len(self.stdout) <= limits.VALUE_BYTES:
            self.stdout += data
        if len(self.stdout) > limits.VALUE_BYTES and not self.overflowed.done():
            self.overflowed.set_result(
                f"the limit of {limits.VALUE_BYTES // limits.MIB} MiB. Give `parse: file`"
            )
        if self._room >= 0:
            self._write_log("stdout", self._stdout_text(data))

    def take_stderr(self, data: bytes) -> None:
        text = self._stderr_text(data)
        self.stderr = (self.stderr + text)[-STDERR_CHARACTERS:]
        if self._room >= 0:
            self._write_log("stderr", text)

    def _write_log(self, stream: str, text: str) -> None:
        data = text.encode()
        if kept := data[: self._room].decode(errors="ignore"):
            self._log(stream, kept)
        self._room -= len(data)
        if self._room < 0:
            self._log("stderr", CUT)


class FileOutput(Output):
    """Standard output goes to a file just as it is, and not to the log."""

    def __init__(self, log: Callable[[str, str], None], redactor: Redactor, path: str) -> None:
        super().__init__(log, redactor)
        self.path = path
        self._size = 0

    def take_stdout(self, data: bytes) -> None:
        if self.overflowed.done():
            return
        self._size += len(data)
        if self._size > limits.STREAMED_BYTES:
            self.overflowed.set_result(f"the limit of {limits.STREAMED_BYTES // limits.MIB:,} MiB for a file")
            return
        try:
            with open(self.path, "ab") as file:
                file.write(data)
        except OSError as error:
            self.overflowed.set_result(f"the disk takes: {error.strerror}")


def _masking_decoder(redactor: Redactor) -> Callable[[bytes], str]:
    """A read may end inside a character or a secret. An empty one ends the stream."""
    decoder = codecs.getincrementaldecoder("utf-8")(errors=ESCAPED)
    stream = StreamRedactor(redactor)
    return lambda data: stream.feed(decoder.decode(data, final=not data), last=not data)
