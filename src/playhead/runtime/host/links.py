"""The links that attempts send out: their addresses, and which wait each one answers."""

import os
from collections.abc import Iterator

from playhead.definition.pinned import Workfile
from playhead.definition.workflow import (
    AnyStep,
    Block,
    ChooseStep,
    Loop,
    RouteStep,
    StatesStep,
    WaitStep,
    walk,
)
from playhead.history.events import AttemptStarted, Event, StepEnded
from playhead.machine.machine import Machine
from playhead.store.links import CUT, UNWANTED, Links
from playhead.store.records import Extras, LinkRow
from playhead.values.json import encode, fingerprint
from playhead.values.positions import enclosing, inside, last_name, names_in, position_of, root_of
from playhead.values.times import milliseconds

URL = "PLAYHEAD_URL"
ANY_ROUND = "*"  # ends the position of a link that is for the next such wait in a `states`


def obstacle(links: Links) -> str | None:
    if not os.environ.get(URL, "").strip().startswith(("http://", "https://")):
        return (
            f"It makes a link, and {URL} is not set to the address of `playhead serve`. Set it, then resume."
        )
    links.token("")  # reads the key now, as nothing may fail once the attempt is recorded
    return None


def open_tokens(links: Links, run_id: str) -> dict[str, str]:
    return {link.id: links.token(link.id) for link in links.of_use(root_of(run_id)) if link.run == run_id}


def addresses(links: Links, started: AttemptStarted) -> dict[str, str]:
    base = os.environ.get(URL, "").strip().rstrip("/")
    slots = (slot for slot in started.secrets or () if slot.link)
    return {slot.name: f"{base}/links/{links.token(_id(started, slot.name))}" for slot in slots}


def record_links(machine: Machine, events: list[Event], extras: Extras) -> None:
    workfile, run = machine.workfile, machine.run_id
    for event in events:
        if isinstance(event, AttemptStarted):
            for name, link in {slot.name: slot.link for slot in event.secrets or ()}.items():
                if link is not None:
                    wait, ends = (
                        _wait_for(machine, event.step, link.name),
                        event.at + milliseconds(link.seconds),
                    )
                    row = LinkRow(
                        _id(event, name),
                        extras.root,
                        run,
                        link.name,
                        wait,
                        link.to,
                        encode(link.payload),
                        ends,
                    )
                    extras.links.append(row)
        elif isinstance(event, StepEnded):
            step = workfile.steps.get(last_name(event.step))
            if step and (awaited := _event_name(step)):
                is_cut = event.status == "cancelled" or (event.status == "failed" and step.on_error is None)
                # What a fork only goes through again says nothing of the link for a later round.
                outers = () if event.injected else enclosing(event.step)
                positions = [event.step, *(inside(outer, ANY_ROUND) for outer in outers)]
                extras.closed_links += ((CUT if is_cut else UNWANTED, run, awaited, p) for p in positions)


def link_ids(started: AttemptStarted) -> list[str]:
    return [_id(started, slot.name) for slot in started.secrets or () if slot.link]


def _id(started: AttemptStarted, name: str) -> str:
    return fingerprint([started.key, name])[:20]


def sends_links(workfile: Workfile, step: AnyStep) -> bool:
    """In its arguments, or in its connector's config."""
    config = workfile.workflow.configs.get(getattr(step, "connector", ""))
    return _has_links(step) or getattr(config, "has_links", False)


def _has_links(step: AnyStep) -> bool:
    return bool(getattr(getattr(step, "arguments", None), "has_links", False))


def _event_name(step: AnyStep | None) -> str | None:
    return step.written_name if isinstance(step, WaitStep) else None


def _wait_for(machine: Machine, sender: str, name: str) -> str | None:
    """The nearest wait for that event which has not ended. None, for any that matches, if it is not plain."""
    workfile, envelope = machine.workfile, machine.active.get(sender)
    waits = [step for step in workfile.steps.values() if _event_name(step) == name]
    pending = [step for step in waits if not (envelope and envelope.scope.result(step.id))] or waits
    ours = list(_blocks_around(workfile, workfile.step_at(sender)))
    paths = {step: list(_blocks_around(workfile, step)) for step in pending}
    shared = {
        step: sum(a[1] is b[1] for a, b in zip(ours, path, strict=False)) for step, path in paths.items()
    }
    nearest = [step for step in pending if shared[step] == max(shared.values())]
    if not nearest:
        return None
    wait, names = nearest[0], names_in(sender)
    holders = [holder for holder, _ in paths[wait][1:] if holder]
    depth = max(shared[wait] - 1, 0)
    common, own = holders[:depth], holders[depth:]
    end = names.index(common[-1].id) + 1 if common else 0
    position = position_of(names[: end + names[end].isdigit()])
    if own and isinstance(own[0], StatesStep) and own[0].id in names:
        return inside(inside(position, own[0].id), ANY_ROUND)
    has_rival = any(
        paths[other][-1][1] is not paths[wait][-1][1] or getattr(wait, "match", None) for other in nearest[1:]
    )
    is_uncertain = any(
        isinstance(holder, Loop) or (nearest[1:] and isinstance(holder, RouteStep | ChooseStep))
        for holder in own
    )
    if nearest[1:] and not has_rival:  # waits in a row, with no link sent between them, share the links
        block = paths[wait][-1][1]
        has_rival = not any(map(_has_links, walk(block[block.index(wait) : block.index(nearest[1])])))
    if has_rival or is_uncertain or (nearest[1:] and wait.when):
        return None
    for step in (*own, wait):
        position = inside(position, step.id)
    return position


def _blocks_around(workfile: Workfile, step: AnyStep) -> Iterator[tuple[AnyStep | None, Block]]:
    """Outermost first, each with the step that holds it."""
    if (holder := workfile.holders[step.id][0]) is not None:
        yield from _blocks_around(workfile, holder)
    yield holder, workfile.block_of(step)
