"""Tells from what a Python action raised whether its request may have arrived.

Libraries' errors are known by their names, so that none has to be installed or imported.
"""

from asyncio import CancelledError
from collections.abc import Iterator
from traceback import walk_tb
from typing import Literal

from playhead.connectors.api import ActionError, AmbiguousOutcome, PossibleEffect, Unsuccessful

_Sign = Literal["timeout", "connection_lost", "possible_effect", "unsent", "either"]

# By package and class. Of an error's classes, the most specific that is here decides.
_CLASSES: dict[_Sign, dict[str, str]] = {
    "timeout": {
        "builtins": "TimeoutError",
        "subprocess": "TimeoutExpired",
        "requests": "Timeout",
        "urllib3": "ReadTimeoutError",
        "httpx": "TimeoutException",
        "aiohttp": "ServerTimeoutError",
    },
    "connection_lost": {
        "builtins": "ConnectionError",
        "asyncio": "IncompleteReadError",
        "http": "BadStatusLine IncompleteRead",
        "smtplib": "SMTPServerDisconnected",
        "ssl": "SSLEOFError",
        "requests": "ChunkedEncodingError",
        "urllib3": "ProtocolError",
        "httpx": "NetworkError RemoteProtocolError",
        "aiohttp": "ClientConnectionError ClientPayloadError",
    },
    "unsent": {
        "builtins": "ConnectionRefusedError",
        "requests": "ConnectTimeout ProxyError",
        "urllib3": "ConnectTimeoutError",
        "httpx": "ConnectError ConnectTimeout PoolTimeout",
        "aiohttp": "ClientConnectorError ConnectionTimeoutError ServerFingerprintMismatch",
        "psycopg": "ConnectionTimeout",
        "psycopg_pool": "PoolTimeout PoolClosed TooManyRequests",
    },
    "either": {"requests": "ConnectionError"},  # lost or never made: the error behind it says which
}
_SIGNS = {
    (package, name): sign
    for sign, packages in _CLASSES.items()
    for package, names in packages.items()
    for name in names.split()
}
_STATUS_ERRORS = {
    ("urllib", "HTTPError"),
    ("requests", "HTTPError"),
    ("httpx", "HTTPStatusError"),
    ("aiohttp", "ClientResponseError"),
}
# These raise the same errors before and after they have connected, so the place has to tell.
_CONNECTING = {(package, "connect") for package in ("http", "smtplib", "urllib3", "psycopg")} | {
    ("socket", "create_connection")
}
_SESSION_ENDED = ("08", "40003", "57P01", "57P02")  # SQLSTATEs


def judged(failure: ActionError, raised: BaseException) -> Unsuccessful:
    """`failure`, which reports `raised`, as no more certain than the errors behind that allow."""
    signs = list(_signs(raised, set(), unsent=False))
    if "either" in signs and "unsent" not in signs:
        signs.append("connection_lost")
    if code := next((sign for sign in signs if sign in ("timeout", "connection_lost")), None):
        return AmbiguousOutcome(
            code, failure.message, retry_after=failure.retry_after, details=failure.details
        )
    if "possible_effect" in signs:
        return PossibleEffect(
            failure.code, failure.message, retry_after=failure.retry_after, details=failure.details
        )
    return failure


def _signs(error: BaseException, seen: set[int], *, unsent: bool) -> Iterator[_Sign]:
    """Behind a library's word that it sent nothing, a plain TimeoutError is only how it found out."""
    seen.add(id(error))
    sign = _sign(error)
    if sign and not (unsent and type(error) is TimeoutError):
        yield sign
    if not unsent and _has_stopped_a_task(error):
        yield "possible_effect"
    # urllib hands the socket's own error on, and that has its own place.
    unsent = unsent or (sign == "unsent" and _package(type(error).__module__) != "builtins")
    for other in _behind(error):
        if isinstance(other, BaseException) and id(other) not in seen:
            yield from _signs(other, seen, unsent=unsent)


def _has_stopped_a_task(error: BaseException) -> bool:
    """Midway, for all that is known. A TaskGroup cancels its other tasks, and its error omits them."""
    return isinstance(error, CancelledError) or (
        isinstance(error, BaseExceptionGroup) and "TaskGroup" in error.message
    )


def _behind(error: BaseException) -> Iterator[object]:
    yield error.__cause__
    # `raise ActionError(…) from None` is the author's word. Elsewhere, `from None` only tidies a traceback.
    if not (isinstance(error, ActionError) and error.__suppress_context__):
        yield error.__context__
    yield from error.exceptions if isinstance(error, BaseExceptionGroup) else error.args


def _sign(error: BaseException) -> _Sign | None:
    if isinstance(error, AmbiguousOutcome):
        return "timeout" if error.code == "timeout" else "connection_lost"
    if isinstance(error, PossibleEffect):
        return "possible_effect"
    for frame, _ in walk_tb(error.__traceback__):
        if (_package(frame.f_globals.get("__name__", "")), frame.f_code.co_name) in _CONNECTING:
            return "unsent"
    for kind in type(error).__mro__:
        name = _package(kind.__module__), kind.__name__
        if name in _SIGNS:
            return _SIGNS[name]
        if name in _STATUS_ERRORS:
            return _status_sign(error)
        if name == ("psycopg", "OperationalError"):
            state = getattr(error, "sqlstate", None)
            return "connection_lost" if not state or state.startswith(_SESSION_ENDED) else None
    return None


def _status_sign(error: BaseException) -> _Sign | None:
    """As the `http` connector reads a status."""
    status = getattr(error, "status", None) or getattr(getattr(error, "response", None), "status_code", None)
    if status in (502, 504):
        return "connection_lost"
    return "possible_effect" if isinstance(status, int) and status >= 500 and status != 503 else None


def _package(module: str) -> str:
    package = module.partition(".")[0]
    return "httpx" if package == "httpx2" else package  # its successor, with the same errors
