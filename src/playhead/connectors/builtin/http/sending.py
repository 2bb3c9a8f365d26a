"""From the arguments of an `http` action to a request that may be sent."""

import os
from collections.abc import Awaitable, Iterator
from contextlib import suppress

from playhead.connectors.api import ActionError
from playhead.connectors.builtin.http import uploads
from playhead.connectors.builtin.http.client import Client, Origin, origin_of
from playhead.connectors.builtin.http.contract import Response
from playhead.connectors.builtin.http.origins import has_credentials, written_site
from playhead.connectors.builtin.http.request import Request, address, content, parse_url
from playhead.connectors.builtin.http.response import Reading
from playhead.connectors.invocation import Invocation
from playhead.definition.workflow import ActionStep
from playhead.values.json import Json


def send(
    context: Invocation,
    method: str,
    url: str,
    path: Json,
    query: Json,
    headers: Json,
    json: Json,
    form: Json,
    body: Json,
    multipart: Json,
    accept: list[int] | None,
    encoding: str | None,
    parse: str | None,
) -> Awaitable[Response]:
    uploaded, config = [], context.config
    if multipart is not None:
        uploaded.append(uploads.multipart_content(uploads.form_parts(multipart, context.files)))
    if type(body) is dict:
        uploaded.append(uploads.file_content(body, context.files))
        body = None
    target = address(config.get("base_url"), url, path, query)
    request = Request(method, target, headers or {}, content(json, form, body, *uploaded))
    if config:
        _require_written_origin(request, context)
    pinned = context.workfile.actions(context.connector)[method.lower()].input
    reading = Reading(accept, encoding, parse, "multipart" in pinned["properties"])
    return context.shared.get(Client).perform(request, reading, context)


def _require_written_origin(request: Request, context: Invocation) -> None:
    """`check` refuses what it can see of this, but it does not see a computed config or a stored plan."""
    config = context.config
    if config.get("base_url") or not has_credentials(config, config.get("headers", ())):
        return
    if origin_of(request.url) not in _written_origins(context):
        raise ActionError(
            "invalid_input",
            f"{request} was not sent: the connector {context.connector} has credentials, and the workfile "
            "does not give that origin for them. Give the connector a base_url.",
        )


def _written_origins(context: Invocation) -> Iterator[Origin]:
    for step in context.workfile.steps.values():
        if isinstance(step, ActionStep) and step.connector == context.connector:
            site = written_site(step.arguments, lambda name: os.environ.get(name, ""))
            with suppress(ActionError):  # it is no URL
                yield origin_of(parse_url(site or ""))
