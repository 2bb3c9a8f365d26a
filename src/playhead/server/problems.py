"""Every failure as an RFC 9457 problem document."""

import logging
from http import HTTPStatus

from litestar import Response
from litestar.exceptions import HTTPException
from msgspec import Struct

from playhead.engine.webhook_bodies import BodyTooLarge
from playhead.engine.webhooks import NotAuthentic
from playhead.runtime.host.new_run import RunExists
from playhead.runtime.workers.triggers import NotHere
from playhead.server.callers import AnyRequest
from playhead.values.errors import (
    DamagedHistory,
    PlayheadError,
    RunStateError,
    StoreError,
    UnknownFile,
    UnknownRun,
    UnsupportedFormat,
)

MEDIA_TYPE = "application/problem+json"
# A refusal of any other kind is a 422.
_STATUSES = {
    NotAuthentic: 401,
    UnknownRun: 404,
    UnknownFile: 404,
    RunExists: 409,
    RunStateError: 409,
    UnsupportedFormat: 409,
    DamagedHistory: 409,
    BodyTooLarge: 413,
    StoreError: 503,
    NotHere: 503,
}

_log = logging.getLogger("playhead")


class Problem(Struct):
    type: str
    title: str
    status: int
    detail: str


def problem(status: int, detail: str, headers: dict[str, str] | None = None) -> Response[Problem]:
    detail = detail.encode(errors="backslashreplace").decode()
    document = Problem("about:blank", HTTPStatus(status).phrase, status, detail)
    if status == HTTPStatus.UNAUTHORIZED:
        headers = {"www-authenticate": "Bearer"}
    return Response(document, status_code=status, media_type=MEDIA_TYPE, headers=headers)


def problem_of(request: AnyRequest, error: Exception) -> Response[Problem]:
    if isinstance(error, PlayheadError):
        status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 422)
        return problem(status, str(error))
    if isinstance(error, HTTPException) and error.status_code != 500:
        reasons = error.extra if isinstance(error.extra, list) else ()
        detail = " ".join(f"{reason.get('key')}: {reason['message']}." for reason in reasons)
        return problem(error.status_code, detail or error.detail, error.headers)
    _log.error("%s %r could not be answered.", request.method, request.scope["path"], exc_info=error)
    return problem(500, "The server has a fault. Its log says more.")
