"""The `http` connector's actions. `client` does the work, and is imported only then."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from msgspec import UNSET, Meta

from playhead.connectors.api import action
from playhead.connectors.builtin.http.contract import (
    Accept,
    Encoding,
    Fields,
    Headers,
    Parse,
    Response,
    Scalar,
)
from playhead.connectors.builtin.http.contract import Config as Config
from playhead.connectors.invocation import Invocation
from playhead.values.files import FileValue

CONTRACT_VERSION = "1"


def _request(method: str, *, idempotent: bool) -> Callable[..., Awaitable[Response]]:
    async def request(
        context: Invocation,
        url: Annotated[str, Meta(description="A whole URL, or what follows the connector's base_url.")],
        path: Annotated[dict[str, Scalar] | None, Meta(description="Fills each {name} in the URL.")] = None,
        query: Annotated[Fields | None, Meta(description="Added to the URL; a null is left out.")] = None,
        headers: Annotated[Headers | None, Meta(description="A null is left out.")] = None,
        json: Annotated[Any, Meta(description="A value to send as JSON.")] = UNSET,
        form: Annotated[Fields | None, Meta(description="Fields to send as a form.")] = None,
        body: Annotated[str | FileValue | None, Meta(description="Text or a file to send as it is.")] = None,
        multipart: Annotated[
            dict[str, Any] | None, Meta(description="Fields and files to send as a multipart form.")
        ] = None,
        accept: Accept = None,
        encoding: Encoding = None,
        parse: Parse = None,
    ) -> Response:
        context.sent = False
        from playhead.connectors.builtin.http.client import Client, require_written_origin
        from playhead.connectors.builtin.http.request import Request, address, content
        from playhead.connectors.builtin.http.response import Reading

        uploaded = []
        if multipart is not None or isinstance(body, dict):
            from playhead.connectors.builtin.http import uploads

            if multipart is not None:
                uploaded.append(uploads.multipart_content(uploads.form_parts(multipart, context.files)))
            if isinstance(body, dict):
                uploaded.append(uploads.file_content(body, context.files))
                body = None
        prepared = Request(
            method,
            address(context.config.get("base_url"), url, path, query),
            headers or {},
            content(json, form, body, *uploaded),
        )
        require_written_origin(prepared, context)
        pinned = context.workfile.actions(context.connector)[method.lower()].input
        reading = Reading(accept, encoding, parse, knows_files="multipart" in pinned["properties"])
        return await context.shared.get(Client).perform(prepared, reading, context)

    request.__doc__ = f"Send a {method} request."
    return action(idempotent=idempotent, timeout=60)(request)


get = _request("GET", idempotent=True)
head = _request("HEAD", idempotent=True)
put = _request("PUT", idempotent=True)
delete = _request("DELETE", idempotent=True)
post = _request("POST", idempotent=False)
patch = _request("PATCH", idempotent=False)
