"""Carries an `http` action through authentication and redirects."""

import os
from collections.abc import Iterator
from contextlib import suppress

from yarl import URL

from playhead.connectors.api import ActionError, AmbiguousOutcome, PossibleEffect
from playhead.connectors.builtin.http.auth import Authority
from playhead.connectors.builtin.http.contract import Response
from playhead.connectors.builtin.http.origins import HARMLESS_HEADERS, has_credentials, written_site
from playhead.connectors.builtin.http.request import Request, header_lines, parse_url
from playhead.connectors.builtin.http.response import Answer, Reading
from playhead.connectors.builtin.http.transport import Transport
from playhead.connectors.builtin.network import NOT_IDEMPOTENT
from playhead.connectors.bulk import digested
from playhead.connectors.invocation import Invocation
from playhead.definition.workflow import ActionStep

MAX_REDIRECTS = 10

_REDIRECTS = (301, 302, 303, 307, 308)
_GONE = (404, 410)
_RETRIED_CODES = ("unavailable", "rate_limited", "error")

_Origin = tuple[str, str | None, int | None]


class Client:
    def __init__(self) -> None:
        self._transport = Transport()
        self._authority = Authority(self._transport)

    async def perform(self, first: Request, reading: Reading, context: Invocation) -> Response:
        base_url = context.config.get("base_url")
        home = _origin(parse_url(base_url.strip()) if base_url else first.url)
        request, acted = first, False
        if context.files.expected:
            await context.files.fill()
        try:
            for _ in range(MAX_REDIRECTS + 1):
                answer = await self._send(request, reading, context, at_home=_origin(request.url) == home)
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

    async def _send(
        self, request: Request, reading: Reading, context: Invocation, *, at_home: bool
    ) -> Answer:
        config = context.config if at_home else {}
        automatic = {
            "Content-Type": request.content and request.content.type,
            "Idempotency-Key": context.key if request.method in NOT_IDEMPOTENT else None,
        }

        async def send(authorization: str | None) -> Answer:
            layers = automatic, {"Authorization": authorization}, config.get("headers", {}), request.headers
            headers, content = header_lines(*layers), request.content
            for name, value in headers.items():
                if content and name.lower() == "content-type":
                    content, headers[name] = content.labelled(value), content.label(value)
            sent = request._replace(headers=headers, content=content)
            return await self._transport.send(sent, reading, context)

        auth = config.get("auth")
        if not auth:
            return await send(None)
        may_be_revoked = self._authority.has_token(auth)
        authorization = await self._authority.header(auth, context)
        sent_before = context.sent
        answer = await send(authorization)
        if answer.status == 401 and may_be_revoked:
            context.sent = sent_before  # it was refused, so sending it with a new token repeats nothing
            answer = await send(await self._authority.header(auth, context, refused=authorization))
        return answer


def require_written_origin(request: Request, context: Invocation) -> None:
    """`check` refuses what it can see of this, but it does not see a computed config or a stored plan."""
    config = context.config
    if config.get("base_url") or not has_credentials(config, config.get("headers", ())):
        return
    if _origin(request.url) not in _written_origins(context):
        raise ActionError(
            "invalid_input",
            f"{request} was not sent: the connector {context.connector} has credentials, and the workfile "
            "does not give that origin for them. Give the connector a base_url.",
        )


def _written_origins(context: Invocation) -> Iterator[_Origin]:
    for step in context.workfile.steps.values():
        if isinstance(step, ActionStep) and step.connector == context.connector:
            site = written_site(step.arguments, lambda name: os.environ.get(name, ""))
            with suppress(ActionError):  # it is no URL
                yield _origin(parse_url(site or ""))


def _redirected(request: Request, answer: Answer) -> Request:
    url = parse_url(answer.headers["location"], base=str(request.url))
    if _origin(url) != _origin(request.url):
        kept = {name: value for name, value in request.headers.items() if name.lower() in HARMLESS_HEADERS}
        request = request._replace(headers=kept)
    if _method_after(answer) != request.method:
        return Request("GET", url, {**request.headers, "content-type": None}, None)
    return request._replace(url=url)


def _method_after(redirect: Answer) -> str:
    method, status = redirect.request.method, redirect.status
    return "GET" if (status == 303 and method != "HEAD") or (status < 303 and method == "POST") else method


def _origin(url: URL) -> _Origin:
    return url.scheme, url.raw_host, url.port
