"""All the routes for programs, and health and metrics."""

import asyncio
from functools import cache
from typing import Any

from litestar import Response, Router, get, head
from litestar.di import Provide
from litestar.exceptions import ServiceUnavailableException

from playhead.engine.backend import Backend
from playhead.engine.scope import scope
from playhead.engine.signatures import bearer_of, same
from playhead.server.admission import OPEN, READ
from playhead.server.api import history, hooks, runs, schedules, starting, steering, workflows
from playhead.server.api.description import document
from playhead.server.api.parameters import TheMetrics
from playhead.server.api.paths import decoding
from playhead.server.api.scoped_metrics import ScopedMetrics
from playhead.server.callers import AnyRequest
from playhead.values import limits

_PROMETHEUS = "text/plain; version=0.0.4"


def router(engine: Backend, token: str) -> Router:
    metrics = engine.metrics()

    def require_health(request: AnyRequest) -> None:
        if trouble := engine.worker_problem():
            may_know = same(bearer_of(request.headers.get("authorization")) or "", token)
            raise ServiceUnavailableException(trouble if may_know else "The worker is not doing its work.")

    @get("/healthz", opt=OPEN)
    async def check_health(request: AnyRequest) -> dict[str, str]:
        """503 unless the worker is doing its work. With the main token, the answer says why."""
        require_health(request)
        return {"status": "ok"}

    @head("/healthz", opt=OPEN, include_in_schema=False)
    async def probe_health(request: AnyRequest) -> None:
        require_health(request)

    @get("/metrics", opt=READ, media_type="text/plain")
    async def get_metrics(metrics: TheMetrics) -> Response[str]:
        """For Prometheus."""
        if scope() is not None:
            return Response(ScopedMetrics(engine, metrics).text(), media_type=_PROMETHEUS)
        return Response(metrics.text(engine.worker_problem() is None), media_type=_PROMETHEUS)

    @get("/openapi.json", opt=READ)
    async def describe_api() -> dict[str, Any]:
        """This document."""
        return await asyncio.to_thread(description)

    def whole() -> Router:
        parts = (workflows, starting, schedules, runs, history, steering)
        handlers = [*(handler for part in parts for handler in part.ROUTES), describe_api]
        api = Router("/api", route_handlers=handlers, middleware=[decoding])
        return Router(
            "/",
            route_handlers=[
                check_health,
                probe_health,
                Router("/", route_handlers=[hooks.deliver_webhook], opt=OPEN, middleware=[decoding]),
                Router("/", route_handlers=[api, get_metrics], security=[{"token": []}]),
            ],
            dependencies={
                "engine": Provide(lambda: engine, sync_to_thread=False),
                "metrics": Provide(lambda: metrics, sync_to_thread=False),
            },
            request_max_body_size=limits.VALUE_BYTES,
        )

    description = cache(lambda: document(whole()))
    return whole()
