"""A run with its children: what it waits for, why it has not taken an event, and what it undid."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from playhead.definition.pinned import Workfile
from playhead.definition.workflow import AgentStep, WaitStep, is_race
from playhead.engine.lines import InLine
from playhead.engine.results import Run
from playhead.history.events import ChildStarted, WaitStarted
from playhead.machine.commands import Listen
from playhead.machine.steps.agent import APPROVAL, APPROVAL_SCHEMA
from playhead.runtime.tree.matching import is_addressed, matched_values, objection
from playhead.values.json import Json, encode
from playhead.values.positions import place_of
from playhead.values.schema import compiled
from playhead.values.suggest import did_you_mean
from playhead.values.times import parse_instant

if TYPE_CHECKING:
    from playhead.engine.following import Follower
    from playhead.views.nodes import Node


class Report(Run):
    forks: list[str]
    waiting_for: list[dict[str, Json]]  # the events that began its waits and holds
    ahead: list[str]  # the runs before it in its `concurrency` queue
    in_line: list[InLine]  # its first attempts that wait for a limit, or are in a queue
    refusal: str | None  # why a worker has held it
    latest_successor: str | None  # of one that was upgraded


class Wait(NamedTuple):
    run_id: str
    node: Node

    @property
    def place(self) -> str:
        """From the top of the tree: a step in a child reads `call@1/step`."""
        return place_of(self.run_id, self.node.position) or "The run"

    def failed_rivals(self) -> Iterator[Json]:
        """The errors of the branches that have dropped out of a race around it."""
        node = self.node
        while (parent := node.parent) is not None:
            if is_race(parent.step):
                for rival in parent.children.values():
                    if rival.outcome == "failed" and rival.step and rival.step.on_error != "continue":
                        yield rival.error
            node = parent


def waits_of(follower: Follower) -> list[Wait]:
    """Holds first."""
    return sorted(_waits(follower), key=lambda wait: wait.node.status != "held")


def _waits(follower: Follower) -> Iterator[Wait]:
    progress = follower.catch_up()
    for node in progress.root.waits():
        if isinstance(node.waits_for, ChildStarted):
            yield from _waits(follower.child(node.waits_for.child))
        else:
            yield Wait(progress.run_id, node)


def _awaited(workfile: Workfile) -> Iterator[tuple[str | None, Json]]:
    """The written name and the schema of each event that the workfile and its callees can wait for."""
    for step in workfile.reachable_steps():
        if isinstance(step, WaitStep):
            yield step.written_name, step.schema
        elif isinstance(step, AgentStep) and step.needs_approval:
            yield APPROVAL, APPROVAL_SCHEMA


def name_complaint(workfile: Workfile, run_id: str, name: str) -> str | None:
    """Why no wait can take an event of that name, with advice."""
    written = {one for one, _ in _awaited(workfile)}
    if None in written or name in written:
        return None
    names = sorted(map(str, written))
    awaited = ", ".join(f'"{known}"' for known in names) or "no event"
    advice = did_you_mean(name, names) or f"They wait for {awaited}."
    return f'No step of {run_id} or its callees waits for "{name}". {advice}'


def schema_complaint(workfile: Workfile, name: str, payload: Json) -> str | None:
    """What is wrong with a payload, if the schema of every wait that may have its name refuses it."""
    schemas = [schema for written, schema in _awaited(workfile) if written in (None, name)]
    complaints = [None if one is None else compiled(encode(one)).complaint(payload) for one in schemas]
    return complaints[0] if complaints and all(complaints) else None


def undone_places(follower: Follower) -> Iterator[str]:
    """The steps whose `undo` completed, in that order, its children's first. It must be a whole follower."""
    if any(step.undo for step in follower.progress.workfile.reachable_steps()):  # else no history is read
        progress = follower.catch_up()
        for node in reversed(progress.nodes.values()):
            for child in reversed(node.child_runs):
                yield from undone_places(follower.child(child))
        yield from (place_of(progress.run_id, position) for position in progress.undone)


def possible_effects(follower: Follower) -> Iterator[str]:
    """The steps that are not idempotent, and ended with no result though they may have taken effect."""
    progress = follower.catch_up()
    for node in progress.jobs():
        if not node.may_have_taken_effect:
            continue
        if node.child_runs:
            yield from possible_effects(follower.child(node.child_runs[-1]))
        elif (
            node.action == "emit"
            or not progress.workfile.effect_at(node.position, node.action or "").idempotent
        ):
            yield Wait(progress.run_id, node).place


_Listener = tuple[Wait, Listen]


class Listeners:
    """The waits for events that are under way, indexed as the mailbox has them."""

    def __init__(self, waits: Iterable[Wait]) -> None:
        self._by_name: dict[str, dict[tuple[str, ...], dict[object, list[_Listener]]]] = {}
        for wait in waits:
            step, started = wait.node.step, wait.node.waits_for
            if isinstance(started, WaitStarted):
                schema, direct = (
                    (step.schema, False) if isinstance(step, WaitStep) else (APPROVAL_SCHEMA, True)
                )
                listen = Listen(started.step, started.name, started.match, started.since, schema, 0, direct)
                keys = tuple(sorted(listen.match or ()))
                by_values = self._by_name.setdefault(listen.name, {}).setdefault(keys, {})
                by_values.setdefault(matched_values(listen.match, keys), []).append((wait, listen))

    def objections(self, signal: Json) -> Iterator[tuple[Wait, str]]:
        """Why each wait of its name leaves one of `Engine.messages`; nothing, if one of them will take it.

        Where some waits match its payload, the others are left out.
        """
        indexes = self._by_name.get(signal["name"], {})
        matching = [
            listener
            for keys, by_values in indexes.items()
            for listener in by_values.get(matched_values(signal["payload"], keys), ())
        ]
        if all(_objection(*listener, signal) for listener in matching):
            named = (one for by_values in indexes.values() for group in by_values.values() for one in group)
            for wait, listen in matching or named:
                if reason := _objection(wait, listen, signal):
                    yield wait, reason


def _objection(wait: Wait, listen: Listen, signal: Json) -> str | None:
    if not is_addressed(listen, wait.run_id, signal["run"]):
        return f"it was not sent to {wait.run_id}"
    return objection(listen, parse_instant(signal["at"]), signal["payload"])
