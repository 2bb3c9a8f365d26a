"""Pausing and backfilling schedules."""

from litestar import post
from msgspec import field

from playhead.engine.results import Backfill, TriggerState
from playhead.server.admission import STEER
from playhead.server.api.bodies import Reasoned, options_in
from playhead.server.api.description import taking
from playhead.server.api.parameters import TheEngine, WorkflowName
from playhead.server.callers import AnyRequest


class Schedules(Reasoned):
    trigger: str | None = None


class Range(Reasoned):
    from_: str = field(name="from")
    until: str
    trigger: str | None = None
    dry_run: bool = False


@post("/workflows/{name:str}/pause", opt=STEER, status_code=200, operation_class=taking(Schedules))
async def pause(engine: TheEngine, request: AnyRequest, name: WorkflowName) -> list[TriggerState]:
    """Keep the schedule `trigger` from firing, or else all of them."""
    return await engine.pause(name, (await options_in(engine, request, Schedules)).trigger)


@post("/workflows/{name:str}/unpause", opt=STEER, status_code=200, operation_class=taking(Schedules))
async def unpause(engine: TheEngine, request: AnyRequest, name: WorkflowName) -> list[TriggerState]:
    """Let the schedule `trigger` fire again, or else all of them."""
    return await engine.unpause(name, (await options_in(engine, request, Schedules)).trigger)


@post(
    "/workflows/{name:str}/backfill", opt=STEER, status_code=200, operation_class=taking(Range, required=True)
)
async def backfill(engine: TheEngine, request: AnyRequest, name: WorkflowName) -> Backfill:
    """Queue the past occurrences that have had no run. `until` is left out."""
    await engine.deployment(name)
    given = await options_in(engine, request, Range)
    return await engine.backfill(
        name, given.trigger, from_=given.from_, until=given.until, dry_run=given.dry_run
    )


ROUTES = [pause, unpause, backfill]
