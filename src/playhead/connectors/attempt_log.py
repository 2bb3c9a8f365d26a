"""What an action says while it works: `context.log`, `context.progress` and its `logging` records."""

import asyncio
import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from msgspec import Struct

from playhead.connectors.secrets import Hidden
from playhead.values import limits
from playhead.values.json import Json, encode

T = TypeVar("T")

# Each report is a row and a commit, so those of a long attempt grow rarer.
_LEAST_PAUSE_SECONDS, _MOST_PAUSE_SECONDS, _PAUSE_GROWTH = 0.25, 5.0, 1.01
CUT = f"\n[The log is cut here: an attempt keeps {limits.LOG_BYTES_PER_ATTEMPT // limits.MIB} MiB.]\n"

current: ContextVar["AttemptLog | None"] = ContextVar("log", default=None)

_lock = threading.RLock()  # one for all, so that an attempt which says nothing makes none


class AttemptLog(Struct, eq=False):
    """Any thread may write to it. It is made and closed on the event loop, and passes all on from there."""

    _log: Callable[[str, str], None]
    _hidden: Hidden
    _loop: asyncio.AbstractEventLoop
    _is_open: bool = True
    _is_due: bool = False  # the loop has been asked to pass on what there is
    _room: int = limits.LOG_BYTES_PER_ATTEMPT  # negative once the log has been cut
    _lines: list[str] | None = None
    _progress: Json = None  # the latest, until it is passed on
    _pause: asyncio.TimerHandle | None = None
    _pause_seconds: float = _LEAST_PAUSE_SECONDS

    @property
    def has_room(self) -> bool:
        return self._is_open and self._room >= 0

    def write(self, text: str) -> None:
        if not self.has_room:
            return
        masked = self._hidden.in_messages.message(text) if self._hidden.texts else text
        data = masked.removesuffix("\n").encode(errors="backslashreplace") + b"\n"
        with _lock:
            if self.has_room:
                kept, self._room = data[: self._room].decode(errors="ignore"), self._room - len(data)
                self._lines = self._lines or []
                self._lines.append(kept + CUT if self._room < 0 else kept)
                self._ask_loop()

    def report(self, progress: Json) -> None:
        with _lock:
            if self._is_open:
                self._progress = progress
                if self._pause is None:
                    self._ask_loop()

    def around(self, function: Callable[[], T]) -> T:
        """Calls it on a thread."""
        current.set(self)
        return function()

    def close(self) -> None:
        """What comes later is dropped: the run may have another owner by then."""
        with _lock:
            self._is_open = False
        if self._pause is not None:
            self._pause.cancel()
        if self._is_due or self._pause is not None:
            self._pass_on(after_pause=True)

    def _ask_loop(self) -> None:
        if not self._is_due:
            self._is_due = True
            with suppress(RuntimeError):  # the loop has closed under a thread
                self._loop.call_soon_threadsafe(self._pass_on)

    def _pass_on(self, after_pause: bool = False) -> None:
        with _lock:
            lines, self._lines, self._is_due, progress = self._lines, None, False, None
            if after_pause or self._pause is None:
                progress, self._progress, self._pause = self._progress, None, None
            if progress and self._is_open:
                self._pause = self._loop.call_later(self._pause_seconds, self._pass_on, True)
                self._pause_seconds = min(self._pause_seconds * _PAUSE_GROWTH, _MOST_PAUSE_SECONDS)
        if lines:
            self._log("stderr", "".join(lines))
        if progress:
            self._log("progress", encode(progress).decode())


def listen_to(names: dict[str, Any]) -> None:
    """Has records reach the attempt that makes them. `names` are the globals of an action's module."""
    _copy_records()
    own = [member for member in list(names.values()) if type(member) is logging.Logger]
    if names.get("logging") is logging:
        own.append(logging.getLogger(names["__name__"]))
    for logger in own:
        _admit_info(logger)


@cache
def _copy_records() -> None:
    """Not with a handler: one on the root would silence `lastResort`, and make `basicConfig` do nothing."""
    make = logging.getLogRecordFactory()

    def make_and_copy(*arguments: Any, **keywords: Any) -> logging.LogRecord:
        record = make(*arguments, **keywords)
        if (
            (log := current.get())
            and log.has_room
            and record.name
            and record.name.split(".")[0] != "playhead"
        ):
            with suppress(Exception):  # a message that cannot be formatted is for the handlers to report
                log.write(_text(record))
        return record

    logging.setLogRecordFactory(make_and_copy)


@cache
def _admit_info(logger: logging.Logger) -> None:
    """In an attempt, one with no level of its own makes INFO records too. Its handlers get no more."""
    is_enabled, handle = logger.isEnabledFor, logger.handle

    def is_extra(level: int) -> bool:
        is_wanted = level >= logging.INFO and level > logger.manager.disable and current.get() is not None
        return is_wanted and not (logger.level or logger.disabled or is_enabled(level))

    vars(logger).update(
        isEnabledFor=lambda level: is_enabled(level) or is_extra(level),
        handle=lambda record: None if is_extra(record.levelno) else handle(record),
    )


def _text(record: logging.LogRecord) -> str:
    """A Formatter would leave its own rendering in the record, for the application's handlers to find."""
    text = f"{record.levelname}: {record.getMessage()}"
    if record.exc_info and record.exc_info[0]:
        text += "\n" + logging.Formatter().formatException(record.exc_info)
    return text
