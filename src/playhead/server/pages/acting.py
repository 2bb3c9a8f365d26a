"""What the forms on a run's page do. Each gives a sentence that says so, or the run to go on to.

A form names the wait, attempt or run that it showed, and the engine decides that or nothing. `key` is the
same for each repeat of one submission.
"""

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import cast

import msgspec

from playhead.definition.workflow import WaitStep
from playhead.engine.backend import Backend
from playhead.engine.causes import holds_at_present
from playhead.engine.history_browser import StoredTape
from playhead.engine.reports import Wait, name_complaint, schema_complaint
from playhead.engine.results import Hold, Run, Settlement
from playhead.history.events import DispatchFailed, Held
from playhead.machine.steps.agent import APPROVAL
from playhead.server import launching
from playhead.server.pages.site import Site
from playhead.server.pages.submissions import new_run
from playhead.server.pages.typed import FieldErrors, Form, subject_number, typed_payload, typed_result
from playhead.server.pages.waits import result_schema
from playhead.server.pages.words import without_commands
from playhead.values.errors import AlreadyDecided, InvalidInput, RunStateError
from playhead.values.json import Json
from playhead.values.positions import any_index, located, place_of, root_of

_UNNAMED = "This form does not say which attempt it is about. Reload its page."


def refuse_if_renamed(engine: Backend, run_id: str, *places: str) -> None:
    """A form for a run that has been upgraded reaches its successor, where a step's id may mean another."""
    renamed = engine.renamed_since(root_of(run_id))
    for place in places:
        if renamed.intersection(re.split("[./@]", place_of(run_id, place))):
            raise RunStateError(
                f"Nothing was done: the run was upgraded after this form was shown, and a step in "
                f'"{place}" was renamed. It goes on as "{engine.current(root_of(run_id)).id}".'
            )


async def _signal(site: Site, run_id: str, form: Form, key: str) -> str:
    """A wait's own form names its `step`. The one at the top is for any wait, also a later one."""
    position = form.get("step") or None
    name = form.get("event", "") if position else form.get("event", "").strip()

    def checked_payload(tape: StoredTape) -> Json:
        workfile = tape.workfile
        if position is not None:
            step = workfile.step_at(position) if workfile.has_position(position) else None
            return typed_payload(step.schema if isinstance(step, WaitStep) else None, form)
        if complaint := name_complaint(workfile, run_id, name):
            raise FieldErrors({"event": f"Name: {complaint}"})
        if complaint := schema_complaint(workfile, name, typed := typed_payload(None, form)):
            raise FieldErrors({"payload": f'Payload: no wait for "{name}" would take it: {complaint}.'})
        return typed

    if position is None:
        run_id = site.engine.current(run_id).id
    else:
        refuse_if_renamed(site.engine, run_id, position)
    payload = await site.tapes.read(run_id, checked_payload)
    await site.engine.apart(lambda other: other.signal(run_id, name, payload, key=key, to=position))
    return f'The event "{name}" was sent{f" to {position}" if position else ""}.'


async def _approval(site: Site, run_id: str, form: Form, key: str) -> str:
    position, verdict = form.get("step", ""), form.get("verdict")
    if verdict not in ("approved", "rejected"):
        raise InvalidInput('The verdict must be "approved" or "rejected".')
    refuse_if_renamed(site.engine, run_id, position)
    payload: dict[str, Json] = {"step": position, "approved": verdict == "approved"}
    if reason := form.get("reason", "").strip():
        payload["reason"] = reason
    await site.engine.apart(lambda other: other.signal(run_id, APPROVAL, payload, key=key, to=position))
    return f"The tool call was {verdict}."


async def _settle(site: Site, run_id: str, form: Form, key: str) -> str:
    place, chosen = form.get("step", ""), form.get("decision")
    attempt = subject_number(form, "attempt", "attempt")
    if "*" in place:
        raise InvalidInput(_UNNAMED)
    refuse_if_renamed(site.engine, run_id, place)
    owner, position = located(run_id, place)
    decision = cast(Settlement, "keep" if chosen == "keep all" else chosen)
    pattern = any_index(place_of(run_id, place))

    def schema(tape: StoredTape) -> Json:
        return result_schema(tape.workfile, tape.moment(chosen=position).nodes.get(position))

    async def settle(engine: Backend) -> None:
        await engine.settle(run_id, place, decision, result, attempt=attempt)
        if chosen == "keep all":
            with suppress(RunStateError):  # that was the last one, and the run has ended
                await engine.settle(root_of(run_id), pattern, "keep")

    result = typed_result(await site.tapes.read(owner, schema), form) if decision == "succeeded" else None
    await site.engine.apart(settle)
    return f"The old results stand at {pattern}." if chosen == "keep all" else f"{place} was settled."


async def standing_hold(site: Site, run_id: str, place: str, attempt: int | None, *, to_ask: bool) -> None:
    """Refuses unless the top-level run is still held as it was shown."""
    refuse_if_renamed(site.engine, run_id, place)

    async def read(engine: Backend) -> list[Hold]:
        return holds_at_present(engine, engine.current(run_id).id)

    same = [hold for hold in await site.engine.apart(read) if (hold.step, hold.attempt) == (place, attempt)]
    if not same:
        raise AlreadyDecided(f"Nothing was done: {place or 'the run'} is no longer held as it was shown.")
    if to_ask and not same[0].can_ask_again:
        raise RunStateError(f"Nothing was done: {place} has no confirm that could be asked.")


async def _ask(site: Site, run_id: str, form: Form, key: str) -> str:
    place, attempt = place_of(run_id, form.get("step", "")), subject_number(form, "attempt", "attempt")
    await standing_hold(site, root_of(run_id), place, attempt, to_ask=True)
    await launching.resume(site.engine, root_of(run_id))
    return f"Confirm asks about {place} again."


async def _resume(site: Site, run_id: str, form: Form, key: str) -> str:
    options = {option: option in form for option in ("accept_versions", "discard_checkpoint")}
    if "retry_ambiguous" in form:
        return await _retry(site, run_id, form["retry_ambiguous"], options)
    run_id = site.engine.current(run_id).id
    before = await site.tapes.read(run_id, _holds)
    run = await launching.resume(site.engine, run_id, **options)
    if run.ended_at:
        return f"The run has ended: {run.status}."
    after = await site.tapes.read(run_id, _holds)
    if after and after == before:
        raise RunStateError(f"The run is held as before. {after[0]}")
    return f"The run was resumed, and is held. {after[0]}" if after else "The run was resumed."


async def _retry(site: Site, run_id: str, shown: str, options: dict[str, bool]) -> str:
    """`shown` lists places and attempts. The engine's own `retry_ambiguous` would take any that is held."""
    try:
        attempts = msgspec.json.decode(shown, type=list[tuple[str, int]])
    except msgspec.DecodeError:
        attempts = []
    if not attempts or any("*" in place for place, _ in attempts):
        raise InvalidInput(_UNNAMED)
    refuse_if_renamed(site.engine, run_id, *(place for place, _ in attempts))
    refusals: list[str] = []

    async def settle(engine: Backend) -> None:
        for place, attempt in attempts:
            try:
                await engine.settle(run_id, place, "retry", attempt=attempt)
            except RunStateError as refusal:
                refusals.append(without_commands(str(refusal)))

    await site.engine.apart(settle)
    if not (retried := len(attempts) - len(refusals)):
        raise AlreadyDecided(f"Nothing was done. {refusals[0]}")
    said = f"{retried:,} held {'attempt is' if retried == 1 else 'attempts are'} tried again."
    try:
        await launching.resume(site.engine, run_id, **options)
    except RunStateError as refusal:  # as a rule, a worker has been quicker to take the run up
        if any(options.values()):
            raise RunStateError(f"{said} Nothing else was done. {refusal}") from None
    if refusals:
        raise AlreadyDecided(f"{said} Not so the other {len(refusals):,}. {refusals[0]}")
    return said


def _holds(tape: StoredTape) -> list[str]:
    holds = []
    for moment, node in tape.moment().waits():
        place = Wait(moment.tape.run_id, node).place
        if isinstance(event := node.waits_for, DispatchFailed):
            holds.append(f"{place} cannot start: {event.message}")
        elif isinstance(event, Held):
            holds.append(f"Attempt {event.attempt} of {place} is not settled: {event.message}")
    return sorted(holds)


async def _cancel(site: Site, run_id: str, form: Form, key: str) -> str:
    run = await launching.cancel(site.engine, run_id, "force" in form)
    return f"The run has ended: {run.status}." if run.ended_at else "The run was asked to cancel."


async def _fork(site: Site, run_id: str, form: Form, key: str) -> Run:
    position = form.get("step", "").strip() or None

    def fork(id: str) -> Awaitable[Run]:
        return site.engine.apart(lambda other: other.fork_of(run_id, position, id))

    return await site.engine.get(await new_run(site.engine, form, key, fork))


async def _replay(site: Site, run_id: str, form: Form, key: str) -> str:
    replay = await site.engine.replay_stored(run_id)
    return f"The replay matches all {replay.events:,} events."


ACTS: dict[str, Callable[[Site, str, Form, str], Awaitable[str | Run]]] = {
    "signal": _signal,
    "approval": _approval,
    "settle": _settle,
    "ask": _ask,
    "resume": _resume,
    "cancel": _cancel,
    "fork": _fork,
    "replay": _replay,
}
