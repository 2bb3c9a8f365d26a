"""Starting a run."""

import asyncio
from typing import Annotated, Any

from litestar import Response, post
from litestar.params import QueryParameter

from playhead.definition.workflow import Workflow
from playhead.engine import arguments
from playhead.engine.backend import Backend
from playhead.engine.json_text import parsed
from playhead.engine.results import Deployment, Run
from playhead.server.admission import STEER
from playhead.server.api.bodies import Reasoned, options, with_body
from playhead.server.api.description import taking
from playhead.server.api.parameters import TheEngine, WorkflowName
from playhead.server.api.paths import run_path
from playhead.server.callers import AnyRequest
from playhead.server.uploads import Parts, as_input, is_multipart, received
from playhead.values.acting import acting
from playhead.values.errors import InvalidInput, UnknownRun

_LONGEST_WAIT_SECONDS = 300
_TEXT = {"type": "string"}
_PARTS = {
    "type": "object",
    "properties": {
        "input": _TEXT | {"description": "The other inputs, as JSON."},
        "id": _TEXT,
        "reason": _TEXT,
    },
    "additionalProperties": _TEXT | {"format": "binary", "description": "A file, under its input's name."},
}


class Start(Reasoned):
    input: dict[str, Any] | None = None
    id: str | None = None


@post(
    "/workflows/{name:str}/runs",
    opt=STEER,
    operation_class=taking(Start, parts=_PARTS, _200={"description": "The id was taken."}),
)
async def start_run(
    engine: TheEngine,
    request: AnyRequest,
    name: WorkflowName,
    wait: Annotated[
        str | None, QueryParameter(description="Up to this long, such as 10s, for it to end or be held.")
    ] = None,
) -> Response[Run]:
    """Queue a run. If the id is taken, nothing starts and the answer is that run."""
    seconds = None if wait is None else _seconds(wait)
    if is_multipart(request):
        deployment = await engine.deployment(name)  # so that no body is read for nothing
        workflow = engine.workflow_of(deployment)
        async with received(request) as parts:
            run, status = await engine.apart(lambda other: _start(other, deployment, _given(workflow, parts)))
    else:
        run, status = await with_body(
            engine, request, lambda engine, body: _start(engine, name, options(body, Start))
        )
    if seconds is not None:
        run = await engine.wait(run.id, timeout=seconds)
    return Response(run, status_code=status, headers={"location": run_path(run.id)})


async def _start(engine: Backend, workflow: str | Deployment, given: Start) -> tuple[Run, int]:
    try:
        with acting(reason=given.reason):
            return await engine.start(workflow, given.input, id=given.id), 201
    except InvalidInput as refusal:  # the id is taken, or a repeated input no longer fits
        await asyncio.sleep(0)  # the other run's commit may be the loop's next task
        try:
            return await engine.get(given.id or ""), 200
        except UnknownRun:
            raise refusal from None


def _given(workflow: Workflow, parts: Parts) -> Start:
    texts = parts.texts
    if stray := next((name for name in texts if name not in _PARTS["properties"]), None):
        raise InvalidInput(
            f"The part {stray!r} is not a file. Send a file with its filename (curl -F NAME=@PATH), "
            "and the other inputs as JSON in the part `input`."
        )
    input = parsed(texts.get("input", "{}").encode(), "The part `input`")
    if not isinstance(input, dict):
        raise InvalidInput("The part `input` must be a JSON object.")
    for name, files in parts.files.items():
        try:
            if name in input:
                raise ValueError("it is in the part `input` too")
            input[name] = as_input(workflow, name, files)
        except ValueError as error:
            raise InvalidInput(f"The file for {name!r} is refused: {error}.") from None
    return Start(input, texts.get("id"), reason=texts.get("reason"))


def _seconds(wait: str) -> float:
    seconds = arguments.seconds("wait", f"{wait}s" if wait.isdecimal() else wait)
    if seconds > _LONGEST_WAIT_SECONDS:
        raise InvalidInput(
            f"wait: the limit is {_LONGEST_WAIT_SECONDS}s. To wait longer, follow the history."
        )
    return seconds


ROUTES = [start_run]
