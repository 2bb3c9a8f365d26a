"""The `http` connector's actions. `sending` does the work, and is imported only then."""

from collections.abc import Awaitable, Callable
from functools import cache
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


@cache
def _sender() -> Callable[..., Awaitable[Response]]:
    from playhead.connectors.builtin.http.sending import send

    return send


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
        return await _sender()(
            context, method, url, path, query, headers, json, form, body, multipart, accept, encoding, parse
        )

    request.__doc__ = f"Send a {method} request."
    return action(idempotent=idempotent, timeout=60)(request)


get = _request("GET", idempotent=True)
head = _request("HEAD", idempotent=True)
put = _request("PUT", idempotent=True)
delete = _request("DELETE", idempotent=True)
post = _request("POST", idempotent=False)
patch = _request("PATCH", idempotent=False)
