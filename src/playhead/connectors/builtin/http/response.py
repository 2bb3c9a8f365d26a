"""What an HTTP answer means: a result, a failure or an unknown outcome."""

import time
from contextlib import suppress
from datetime import UTC
from email.utils import parsedate_to_datetime

from msgspec import Struct

from playhead.connectors.api import ActionError, AmbiguousOutcome, PossibleEffect, Unsuccessful
from playhead.connectors.builtin.http.request import Request
from playhead.connectors.builtin.network import code_of
from playhead.connectors.text import decoded, decoded_json, parse_json
from playhead.values import limits
from playhead.values.files import File
from playhead.values.json import Json, preview

ERROR_BODY_BYTES = limits.MIB

_QUOTED_CHARACTERS = 200


class Reading(Struct):
    """The arguments that say how to take an answer."""

    accept: list[int] | None = None
    encoding: str | None = None
    parse: str | None = None
    knows_files: bool = True  # a run pinned before there were files still gets text wherever it did

    def __post_init__(self) -> None:
        """A misspelt encoding must show before the request has had its effect."""
        try:
            if self.encoding is not None:
                decoded(b"\0" * 4, self.encoding)  # every charset can read these
        except ValueError as error:
            raise ActionError("invalid_input", f"encoding: {error}") from error

    def succeeds(self, status: int) -> bool:
        return status < 300 or status in (self.accept or ())


class Answer(Struct):
    request: Request
    reading: Reading
    status: int
    headers: dict[str, str]  # by name in lower case
    media_type: str
    charset: str | None
    data: bytes
    file: File | None = None  # in place of `data`

    def body(self) -> Json:
        """Of a success. Raises ActionError."""
        try:
            text = self._text()
        except ValueError as error:
            advice = "Name its charset in `encoding`, or give `parse: file` to keep its bytes."
            raise self._unreadable(f"{error}. {advice}") from error
        try:
            return self._value(text)
        except ValueError as error:
            if self.status >= 300:  # an error page often keeps the media type of what was asked for
                return text
            raise self._unreadable(str(error)) from error

    def shown_body(self) -> Json:
        """As much as can be read, with an escape for each byte that is not text."""
        try:
            text = self._text()
        except ValueError:
            return self.data[:ERROR_BODY_BYTES].decode(errors="backslashreplace")
        try:
            return self._value(text)
        except ValueError:
            return text

    def details(self) -> dict[str, Json]:
        return {"status": self.status, "body": self.shown_body()}

    def failure(self) -> Unsuccessful:
        details = self.details()
        quotation = f": {preview(details['body'], _QUOTED_CHARACTERS)}" if self.data else ""
        message = f"{self.request} answered {self.status}{quotation}"
        is_throttled = self.status == 403 and "retry-after" in self.headers
        code = "rate_limited" if is_throttled else code_of(self.status)
        kind = {"connection_lost": AmbiguousOutcome, "error": PossibleEffect}.get(code, ActionError)
        return kind(code, message, details=details, retry_after=self._retry_after())

    @property
    def _is_json(self) -> bool:
        return self.reading.parse == "json" or self.media_type.endswith(("/json", "+json"))

    def _text(self) -> str:
        if self._is_json and not self.reading.encoding:
            return decoded_json(self.data, self.charset)
        return decoded(self.data, self.reading.encoding or self.charset)

    def _value(self, text: str) -> Json:
        if self.reading.parse == "text":
            return text
        if self._is_json:
            return parse_json(text) if text else None
        return text if text or self.media_type.startswith("text/") else None

    def _unreadable(self, cause: str) -> ActionError:
        message = f"{self.request} answered {self.status} with {self.media_type}, but {cause}"
        return ActionError("invalid_output", message, details=self.details())

    def _retry_after(self) -> float | None:
        """Seconds or a date. Anything else leaves the delay to the step."""
        value = self.headers.get("retry-after", "").strip()
        if value.isascii() and value.replace(".", "", 1).isdigit():
            return min(float(value), 1e9)
        with suppress(ValueError, OverflowError):
            date = parsedate_to_datetime(value)
            return max(0.0, date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time())
        return None
