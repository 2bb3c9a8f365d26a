"""Deployments, and what starts runs of them."""

from typing import Annotated, Any

from litestar import Response, get, post
from litestar.params import QueryParameter
from msgspec import Struct

from playhead.engine.results import DeliveryOutcome, PastDelivery, TriggerState
from playhead.runtime.workers.publishing import Reach
from playhead.server.admission import MAIN, PUBLISH, READ, give_reason
from playhead.server.api.bodies import Reasoned, options_in, payload, with_body
from playhead.server.api.description import taking
from playhead.server.api.parameters import EventName, Reason, TheEngine, WorkflowName
from playhead.server.api.runs import Limit, Status, next_page
from playhead.server.callers import AnyRequest


class Deployed(Struct):
    name: str
    version: str
    resolution: str
    deployed_at: str
    inputs: dict[str, Any]
    triggers: list[TriggerState]


class DeployedVersion(Struct):
    number: int
    version: str
    resolution: str
    deployed_at: str
    changes: list[str]  # from the one before
    is_current: bool
    runs: int  # unfinished ones


class RolledBack(Struct):
    version: str
    resolution: str
    changes: list[str]
    outdated: int


class Rollback(Reasoned):
    to: int | str | None = None


@get("/workflows", opt=READ)
async def list_workflows(engine: TheEngine) -> list[Deployed]:
    """The current deployments, with the schemas of their inputs."""
    return [
        Deployed(
            deployment.name,
            deployment.version,
            deployment.resolution,
            deployment.deployed_at,
            engine.workflow_of(deployment).inputs,
            await engine.triggers(deployment.name),
        )
        for deployment in await engine.deployments()
    ]


@get("/workflows/{name:str}/versions", opt=READ)
async def list_versions(engine: TheEngine, name: WorkflowName) -> list[DeployedVersion]:
    """Its deployments, oldest first, each with how many unfinished runs are on it."""
    found = await engine.apart(lambda other: other.versions(name))
    return [
        DeployedVersion(v.number, d.version, d.resolution, d.deployed_at, d.changes, v.is_current, v.runs)
        for v, d in ((version, version.deployment) for version in found)
    ]


@post("/workflows/{name:str}/rollback", opt=MAIN, status_code=200, operation_class=taking(Rollback))
async def roll_back(engine: TheEngine, request: AnyRequest, name: WorkflowName) -> RolledBack:
    """Deploy the version `to` again, or else the one before the current. It moves no run."""
    given = await options_in(engine, request, Rollback)
    done = await engine.apart(lambda other: other.rollback(name, given.to))
    return RolledBack(done.version, done.resolution, done.changes, done.outdated)


@post("/workflows/{name:str}/undeploy", opt=MAIN, status_code=204, operation_class=taking(Reasoned))
async def undeploy(engine: TheEngine, request: AnyRequest, name: WorkflowName) -> None:
    """Stop its starts and triggers. Its runs go on, and a rollback deploys it again."""
    await options_in(engine, request, Reasoned)
    await engine.undeploy(name)


@get("/workflows/{name:str}/deliveries", opt=READ)
async def list_deliveries(
    engine: TheEngine,
    request: AnyRequest,
    name: WorkflowName,
    trigger: Annotated[str | None, QueryParameter()] = None,
    outcome: Annotated[DeliveryOutcome | None, QueryParameter()] = None,
    status: Annotated[Status | None, QueryParameter(description="That of the delivery's run.")] = None,
    before: Annotated[
        int | None, QueryParameter(ge=0, le=10**15, description="The last number of the page before.")
    ] = None,
    limit: Limit = 100,
) -> Response[list[PastDelivery]]:
    """The firings of its triggers, newest first. A `Link` header leads to the next page."""
    await engine.deployment(name)
    found = await engine.apart(  # no index has the filters
        lambda other: other.deliveries(
            name, limit + 1, trigger=trigger, outcome=outcome, status=status, before=before
        )
    )
    headers = next_page(request, "before", found[-2].number) if found[limit:] else {}
    return Response(found[:limit], headers=headers)


@post("/events/{name:str}", opt=PUBLISH, status_code=202, operation_class=taking(Any))
async def publish_event(
    engine: TheEngine, request: AnyRequest, name: EventName, reason: Reason = None
) -> Reach:
    """Give the body, as an event, to every wait that matches now and to `event` triggers."""
    give_reason(request, reason)
    return await with_body(engine, request, lambda engine, body: engine.publish(name, payload(body)))


@get("/workers", opt=READ)
async def list_workers(engine: TheEngine) -> list[dict[str, Any]]:
    """Those that are alive, and what they serve."""
    return await engine.workers()


ROUTES = [list_workers, list_workflows, list_versions, roll_back, undeploy, list_deliveries, publish_event]
