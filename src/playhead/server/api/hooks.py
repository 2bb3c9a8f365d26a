"""Webhooks. Anyone can reach them, so no answer tells of the store or of what else is deployed."""

import logging
from typing import Annotated, Any

from litestar import Response, post
from litestar.params import PathParameter
from msgspec import Struct

from playhead.engine.webhook_bodies import BODY_BYTES
from playhead.engine.webhooks import Challenge, NotAuthentic, Posted
from playhead.server.api.bodies import with_body
from playhead.server.api.description import taking
from playhead.server.api.parameters import TheEngine, TheMetrics, WorkflowName
from playhead.server.callers import AnyRequest
from playhead.values.errors import DamagedHistory, InvalidInput, StoreError, UnsupportedFormat
from playhead.values.plain import FELT_BYTES

_log = logging.getLogger("playhead")


class Started(Struct):
    id: str


@post(
    "/hooks/{workflow:str}/{trigger:str}",
    status_code=202,
    request_max_body_size=BODY_BYTES,
    operation_class=taking(
        Any,
        _200={"description": "For `slack`: the challenge, or nothing.", "content": {"text/plain": {}}},
        _204={"description": "The trigger's `when` rejected it.", "content": {}},
    ),
)
async def deliver_webhook(
    engine: TheEngine,
    metrics: TheMetrics,
    request: AnyRequest,
    workflow: WorkflowName,
    trigger: Annotated[str, PathParameter(description="The name of one of its webhook triggers.")],
) -> Response[Started]:
    """Fire a trigger. The request is signed as the trigger's scheme says, and needs no token."""
    headers = {name: ", ".join(request.headers.getall(name)) for name in request.headers}
    query = request.scope["query_string"]
    try:
        if request.content_length is None or request.content_length > FELT_BYTES:
            engine.webhook(workflow, trigger)  # so that no large body is read for nothing
        fired, delivery = await with_body(
            engine,
            request,
            lambda engine, body: engine.deliver(workflow, trigger, Posted(headers, query, body)),
        )
    except Challenge as challenge:
        return _for_slack(str(challenge))
    except NotAuthentic:
        metrics.deliveries[workflow, trigger, "unauthorized"] += 1
        raise
    except (StoreError, DamagedHistory, UnsupportedFormat) as error:
        _log.warning("A webhook's delivery was turned away. %s", error)
        raise StoreError("The delivery cannot be stored. Send it again later.") from None
    metrics.deliveries[workflow, trigger, delivery.outcome] += 1
    if delivery.outcome == "faulted":
        verb = "started" if fired.signal is None else "signalled"
        raise InvalidInput(f"The delivery {verb} no run: {delivery.message}")
    if fired.source == "slack":
        return _for_slack("")
    return Response(Started(delivery.run)) if delivery.run else Response(None, status_code=204)  # type: ignore[arg-type]


def _for_slack(text: str) -> Response[Any]:
    """Slack's buttons and commands want exactly 200, and a body would be shown to the person."""
    return Response(text, status_code=200, media_type="text/plain")
