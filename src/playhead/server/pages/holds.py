"""Held runs by step and cause, and one decision for a selection of them.

A selection names each hold with the attempt that was shown, and nothing else is decided.
"""

from collections import defaultdict
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

import msgspec

from playhead.engine.backend import Backend
from playhead.engine.json_text import parsed
from playhead.engine.results import Hold, RunSummary
from playhead.history.effects import KEEPABLE
from playhead.history.events import Decision
from playhead.server import launching
from playhead.server.callers import AnyRequest
from playhead.server.pages.acting import refuse_if_renamed, standing_hold
from playhead.server.pages.site import Page, Site
from playhead.server.pages.typed import Form
from playhead.server.pages.words import without_commands
from playhead.values.errors import InvalidInput, PlayheadError, StoreError
from playhead.values.json import Json
from playhead.values.positions import any_index, without_visits

_MOST_RUNS = 2000  # that one page looks into
_MOST_SHOWN = 500  # of one group
_FIELD = "hold."
_DECISIONS: dict[str, Decision] = {"succeeded": "succeeded", "failed": "failed", "retry": "retry"}
# The button, and what comes of pressing it.
_VERBS = {
    "ask": ("Ask again", "Each run is resumed, and confirm looks once more."),
    "resume": ("Resume", "Each run is taken up again."),
    "keep": ("Keep the old result", "Nothing is sent, and each step's old result stands."),
    "succeeded": ("It succeeded", "Each step completes with this same result."),
    "failed": ("It had no effect", "Each step fails, with no retry or undo."),
    "retry": ("Try again", "Each attempt is made again. If it took effect, that happens twice."),
    "cancel": ("Cancel", "Each run's undo and finally blocks run. A cancelled run cannot be resumed."),
}


class Chosen(NamedTuple):
    run: str
    step: str
    attempt: int | None


class Group(NamedTuple):
    workflow: str
    step: str  # with `*` for each index
    code: str
    runs: int
    holds: list[tuple[Chosen, str]]  # each with its message
    has_more: bool
    verbs: list[str]


async def groups(site: Site, request: AnyRequest) -> Page:
    runs = await site.engine.apart(lambda other: other.list(status="held", limit=_MOST_RUNS + 1))
    found = _grouped(runs[:_MOST_RUNS])
    return site.show(request, "held.html", groups=found, verbs=_VERBS, is_cut=len(runs) > _MOST_RUNS)


async def review(site: Site, request: AnyRequest) -> Page:
    """Changes nothing: it says how many would be decided."""
    return _shown(site, request, await site.form(request), None)


async def decide(site: Site, request: AnyRequest) -> Page:
    form = await site.form(request)
    refusals = await site.submissions.once("/held/decide", form, lambda _: _decide(site, form))
    return _shown(site, request, form, refusals)


def _grouped(runs: list[RunSummary]) -> list[Group]:
    """The largest first."""
    members: dict[tuple[str, str, str], list[tuple[str, Hold]]] = defaultdict(list)
    for run in runs:
        for hold in run.holds:
            members[run.workflow, any_index(without_visits(hold.step)), hold.code].append((run.id, hold))
    found = []
    for key, all_held in members.items():
        held = all_held[:_MOST_SHOWN]
        shown = [(Chosen(id, hold.step, hold.attempt), hold.message) for id, hold in held]
        runs_held, verbs = len({id for id, _ in all_held}), _verbs([hold for _, hold in held])
        found.append(Group(*key, runs_held, shown, len(held) < len(all_held), verbs))
    return sorted(found, key=lambda group: -group.runs)


def _verbs(holds: list[Hold]) -> list[str]:
    if all(hold.attempt is None for hold in holds):
        return ["resume", "cancel"]
    first = ["ask"] * any(hold.can_ask_again for hold in holds) + ["keep"] * (holds[0].code in KEEPABLE)
    return [*first, *_DECISIONS, "cancel"]


def _read(form: Form) -> tuple[str, list[Chosen], Json]:
    if (verb := form.get("decision", "")) not in _VERBS:
        raise InvalidInput("This form names no decision. Reload its page.")
    try:
        ticked = (text for name, text in form.items() if name.startswith(_FIELD))
        chosen = [msgspec.json.decode(text, type=Chosen) for text in ticked]
        chosen += msgspec.json.decode(form.get("holds", "[]"), type=list[Chosen])
    except msgspec.DecodeError:
        raise InvalidInput("This form's selection is damaged. Reload its page.") from None
    if not chosen:
        raise InvalidInput("No run is selected. Go back, and tick at least one.")
    if any("*" in one.step or (one.attempt is None and verb not in ("resume", "cancel")) for one in chosen):
        raise InvalidInput("This form does not say which attempts it is about. Reload its page.")
    advice = "Go back and give one, or null."
    result = parsed(form.get("result", "").encode(), "The result", advice) if verb == "succeeded" else None
    return verb, list(dict.fromkeys(chosen)), result


def _shown(site: Site, request: AnyRequest, form: Form, refusals: dict[Chosen, str] | None) -> Page:
    verb, chosen, result = _read(form)
    return site.show(
        request,
        "held-decision.html",
        decision=verb,
        words=_VERBS[verb],
        chosen=chosen,
        holds=[list(one) for one in chosen],
        result=result,
        typed=form.get("result", ""),
        refusals=refusals,
    )


async def _decide(site: Site, form: Form) -> dict[Chosen, str]:
    """Gives the reason for each that was refused."""
    verb, chosen, result = _read(form)
    refusals: dict[Chosen, str] = {}

    async def attempt(engine: Backend, one: Chosen, work: Callable[[], Awaitable[object]]) -> None:
        try:
            engine.require_in_scope(one.run)
            await work()
        except StoreError:
            raise
        except PlayheadError as error:
            refusals[one] = without_commands(str(error))

    async def settle(engine: Backend, one: Chosen) -> None:
        refuse_if_renamed(engine, one.run, one.step)
        await engine.settle(one.run, one.step, _DECISIONS.get(verb) or "keep", result, attempt=one.attempt)

    async def settle_all(engine: Backend) -> None:
        for one in chosen:
            await attempt(engine, one, partial(settle, engine, one))

    if verb in _DECISIONS or verb == "keep":
        await site.engine.apart(settle_all)
        return refusals
    acted: set[str] = set()  # these verbs are for a whole run, however many of its holds are selected

    async def steer(one: Chosen) -> None:
        if one.run not in acted:
            await standing_hold(site, *one, to_ask=verb == "ask")
            await (launching.cancel if verb == "cancel" else launching.resume)(site.engine, one.run)
            acted.add(one.run)

    for one in chosen:
        await attempt(site.engine, one, partial(steer, one))
    return refusals
