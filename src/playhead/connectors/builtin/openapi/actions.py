"""The `openapi` connector's contract. `document` makes its actions, and the `http` client sends them."""

from typing import Annotated, Required

from msgspec import Meta

from playhead.connectors.builtin.http import contract as http
from playhead.connectors.invocation import Invocation
from playhead.values.json import Json

CONTRACT_VERSION = "1"


class Config(http.Config, total=False):
    spec: Required[Annotated[str, Meta(description="The path of an OpenAPI 3 document, in JSON or YAML.")]]


async def perform(context: Invocation, binding: Json, arguments: dict[str, Json]) -> http.Response:
    """One action for each operation of the OpenAPI document that the config names."""
    context.sent = False
    from playhead.connectors.builtin.http.client import Client
    from playhead.connectors.builtin.openapi.request import prepare

    request, reading = prepare(binding, arguments, context.config, context.files)
    return await context.shared.get(Client).perform(request, reading, context)
