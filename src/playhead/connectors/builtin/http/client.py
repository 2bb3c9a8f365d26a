"""Carries an `http` action through authentication and redirects."""

from msgspec.structs import replace
from yarl import URL

from playhead.connectors.api import ActionError, AmbiguousOutcome, PossibleEffect
from playhead.connectors.builtin.http.auth import Authority
from playhead.connectors.builtin.http.contract import Response
from playhead.connectors.builtin.http.origins import HARMLESS_HEADERS
from playhead.connectors.builtin.http.request import Request, header_lines, parse_url
from playhead.connectors.builtin.http.response import Answer, Reading
from playhead.connectors.builtin.http.transport import Transport
from playhead.connectors.builtin.network import NOT_IDEMPOTENT
from playhead.connectors.bulk import digested
from playhead.connectors.invocation import Invocation
from playhead.values.json import Json

MAX_REDIRECTS = 10

_REDIRECTS = (301, 302, 303, 307, 308)
_GONE = (404, 410)
_RETRIED_CODES = ("unavailable", "rate_limited", "error")

Origin = tuple[str, str | None, int | None]


class Client:
    def __init__(self) -> None:
        self._transport = Transport()
        self._authority = Authority(self._transport)

    async def perform(self, first: Request, reading: Reading, context: Invocation) -> Response:
        request, acted = first, False
        if context.files.expected:
            await context.files.fill()
        try:
            for _ in range(MAX_REDIRECTS + 1):
                config = context.config if context.config and _is_at_home(request, first, context) else {}
                if config.get("auth"):
                    answer = await self._send_authorized(request, reading, context, config)
                else:
                    whole = _completed(request, context, config, None)
                    answer = await self._transport.send(whole, reading, context)
                if reading.succeeds(answer.status):
                    body = answer.file or await digested(answer.data, answer.body)
                    return {"status": answer.status, "headers": answer.headers, "body": body}
                if first.method == "DELETE" and answer.status in _GONE and context.took_effect:
                    return {"status": answer.status, "headers": answer.headers, "body": answer.shown_body()}
                if answer.status not in _REDIRECTS or "location" not in answer.headers:
                    raise answer.failure()
                # The service may have acted before it pointed to a page about that.
                context.sent = acted = _method_after(answer) != first.method
                request = _redirected(request, answer)
            message = f"{first} was redirected more than {MAX_REDIRECTS} times"
            raise ActionError("error", message, details=answer.details())
        except ActionError as error:
            if not acted:
                raise
            message = f"{first} was answered with a redirect, and then {error.message}"
            if first.method in NOT_IDEMPOTENT and error.code in _RETRIED_CODES:
                raise AmbiguousOutcome("connection_lost", message, details=error.details) from error
            raise PossibleEffect(
                error.code, message, details=error.details, retry_after=error.retry_after
            ) from error

    async def close(self) -> None:
        await self._transport.close()

    async def _send_authorized(
        self, request: Request, reading: Reading, context: Invocation, config: Json
    ) -> Answer:
        auth, authority, send = config["auth"], self._authority, self._transport.send
        may_be_revoked = authority.has_token(auth)
        authorization = await authority.header(auth, context)
        sent_before = context.sent
        answer = await send(_completed(request, context, config, authorization), reading, context)
        if answer.status == 401 and may_be_revoked:
            context.sent = sent_before  # it was refused, so sending it with a new token repeats nothing
            authorization = await authority.header(auth, context, refused=authorization)
            answer = await send(_completed(request, context, config, authorization), reading, context)
        return answer


def _is_at_home(request: Request, first: Request, context: Invocation) -> bool:
    base_url = context.config.get("base_url")
    return origin_of(request.url) == origin_of(parse_url(base_url.strip()) if base_url else first.url)


def _completed(request: Request, context: Invocation, config: Json, authorization: str | None) -> Request:
    """With all its headers, as they are sent."""
    content, automatic = request.content, {}
    if content:
        automatic["Content-Type"] = content.type
    if request.method in NOT_IDEMPOTENT:
        automatic["Idempotency-Key"] = context.key
    if authorization is not None:
        automatic["Authorization"] = authorization
    if not (automatic or config or request.headers):
        return request
    headers = header_lines(automatic, config.get("headers", {}), request.headers)
    for name, value in headers.items():
        if content and name.lower() == "content-type":
            content, headers[name] = content.labelled(value), content.label(value)
    return Request(request.method, request.url, headers, content)


def _redirected(request: Request, answer: Answer) -> Request:
    url = parse_url(answer.headers["location"], base=str(request.url))
    if origin_of(url) != origin_of(request.url):
        kept = {name: value for name, value in request.headers.items() if name.lower() in HARMLESS_HEADERS}
        request = replace(request, headers=kept)
    if _method_after(answer) != request.method:
        return Request("GET", url, {**request.headers, "content-type": None}, None)
    return replace(request, url=url)


def _method_after(redirect: Answer) -> str:
    method, status = redirect.request.method, redirect.status
    return "GET" if (status == 303 and method != "HEAD") or (status < 303 and method == "POST") else method


def origin_of(url: URL) -> Origin:
    return url.scheme, url.raw_host, url.port
