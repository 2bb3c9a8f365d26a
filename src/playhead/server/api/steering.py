"""Acting on a run."""

from typing import Annotated, Any

from litestar import Response, post
from litestar.params import QueryParameter
from msgspec import UNSET, Struct, field
from msgspec.structs import asdict

from playhead.engine.backend import Backend
from playhead.engine.results import Replay, Run, Settlement, Upgraded
from playhead.server import launching
from playhead.server.admission import STEER, give_reason
from playhead.server.api.bodies import Options, Reasoned, options_in, payload, with_body
from playhead.server.api.description import taking
from playhead.server.api.parameters import EventName, Reason, RunId, TheEngine
from playhead.server.api.paths import run_path
from playhead.server.callers import AnyRequest
from playhead.values.errors import InvalidInput


class Sent(Struct):
    sent: bool  # false if its key had been used


class Cancel(Reasoned):
    force: bool = False


class Resume(Options):
    retry_ambiguous: bool = False
    discard_checkpoint: bool = False
    accept_versions: bool = False
    force: bool = False


class Settle(Reasoned):
    position: str
    decision: Settlement
    result: Any = UNSET
    attempt: int | None = None


class Fork(Reasoned):
    from_: str | None = field(default=None, name="from")
    id: str | None = None


class Upgrade(Reasoned):
    rename: dict[str, str] = {}
    drop: list[str] = []
    dry_run: bool = False


class Verify(Options):
    verify: bool = False


@post("/runs/{id:str}/signals/{name:str}", opt=STEER, status_code=202, operation_class=taking(Any))
async def signal_run(
    engine: TheEngine,
    request: AnyRequest,
    id: RunId,
    name: EventName,
    key: Annotated[str | None, QueryParameter(description="A second event with this key is dropped.")] = None,
    to: Annotated[
        str | None, QueryParameter(description="The position of the one wait that it is for.")
    ] = None,
    reason: Reason = None,
) -> Sent:
    """Send the body, as an event, to a run that is not final."""

    async def send(engine: Backend, body: bytes) -> Sent:
        return Sent(await engine.signal(id, name, payload(body), key=key, to=to))

    give_reason(request, reason)
    return await with_body(engine, request, send)


@post("/runs/{id:str}/cancel", opt=STEER, status_code=202, operation_class=taking(Cancel))
async def cancel_run(engine: TheEngine, request: AnyRequest, id: RunId) -> Run:
    """Ask for cancellation. `force` skips `undo` and `finally`."""
    return await launching.cancel(engine, id, (await options_in(engine, request, Cancel)).force)


@post("/runs/{id:str}/resume", opt=STEER, status_code=202, operation_class=taking(Resume))
async def resume_run(engine: TheEngine, request: AnyRequest, id: RunId) -> Run:
    """Have this server go on with the run. The answer does not wait for its end."""
    return await launching.resume(engine, id, **asdict(await options_in(engine, request, Resume)))


@post("/runs/{id:str}/settle", opt=STEER, status_code=202, operation_class=taking(Settle, required=True))
async def settle_attempt(engine: TheEngine, request: AnyRequest, id: RunId) -> Run:
    """Decide an attempt whose outcome is unknown. `result` goes with `succeeded`."""
    given = await options_in(engine, request, Settle)
    if (given.result is UNSET) == (given.decision == "succeeded"):
        raise InvalidInput('Give a "result" with "succeeded", and none with another decision.')
    result = None if given.result is UNSET else given.result
    await engine.apart(
        lambda other: other.settle(id, given.position, given.decision, result, attempt=given.attempt)
    )
    return await engine.get(engine.current(id).id)


@post("/runs/{id:str}/fork", opt=STEER, operation_class=taking(Fork))
async def fork_run(engine: TheEngine, request: AnyRequest, id: RunId) -> Response[Run]:
    """Queue a run that goes on from the latest of this one's lineage, or redoes it from a position."""
    given = await options_in(engine, request, Fork)
    run = await launching.fork(engine, id, given.from_, given.id)
    return Response(run, headers={"location": run_path(run.id)})


@post("/runs/{id:str}/upgrade", opt=STEER, status_code=200, operation_class=taking(Upgrade))
async def upgrade_run(engine: TheEngine, request: AnyRequest, id: RunId) -> Upgraded:
    """Move the run to its workflow's current deployment. A refusal is a verdict, with its reason."""
    given = await options_in(engine, request, Upgrade)
    return await engine.apart(
        lambda other: other.upgrade(id, rename=given.rename, drop=given.drop, dry_run=given.dry_run)
    )


@post("/runs/{id:str}/replay", opt=STEER, status_code=200, operation_class=taking(Verify))
async def replay_run(engine: TheEngine, request: AnyRequest, id: RunId) -> Replay:
    """Replay the run, contacting nothing. One that does not match gives 409."""
    return await engine.replay_stored(id, verify=(await options_in(engine, request, Verify)).verify)


ROUTES = [signal_run, cancel_run, resume_run, settle_attempt, fork_run, upgrade_run, replay_run]
