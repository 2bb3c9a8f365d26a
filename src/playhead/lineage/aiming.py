"""Which links a fork keeps, and which wait of an edited workfile each is for, as is its early answer."""

from msgspec import structs

from playhead.definition.pinned import Workfile
from playhead.definition.workflow import AnyStep, CallStep, WaitStep
from playhead.lineage.ledger import Entries, Work, place_in
from playhead.lineage.relocating import Relocation
from playhead.lineage.sites import sites_of
from playhead.runtime.host.links import ANY_ROUND, sends_links
from playhead.runtime.tree.messages import Delivered, Signal
from playhead.store.records import LinkRow
from playhead.values.errors import InvalidInput
from playhead.values.positions import calls_to, holder_of, inside, last_name, names_in, position_of

NOWHERE = ""


def outlived(links: set[str], entries: Entries, workfile: Workfile) -> set[str]:
    """Those whose sending does not stand."""
    works = [(key, work) for key, work in entries.items() if isinstance(work, Work)] if links else []
    standing = [(key, work) for key, work in works if work.state != "undone"]
    for key, work in standing:
        sites = sites_of(workfile, place_in(key)) if work.links is None else ()
        if sites and sends_links(sites[-1].workfile, sites[-1].step):
            # Any of them may be this one's.
            return links & {link for _, work in works if work.state == "undone" for link in work.links or ()}
    return links - {link for _, work in standing for link in work.links or ()}


def aim(relocation: Relocation, link: LinkRow, now: int, is_heard: bool = False) -> str | None:
    """Its wait's position, None for any wait for that event, or NOWHERE. Raises InvalidInput.

    `is_heard`: its wait is under way, and keeps the name that it listens for.
    """
    try:
        return _aim(relocation, link.run, link.position, link.name, is_heard)
    except InvalidInput:
        if now >= link.expires_at:
            return NOWHERE
        raise


def _aim(relocation: Relocation, run: str, position: str | None, name: str, is_heard: bool) -> str | None:
    if position is None:
        return None
    old, new = (
        _callee(relocation.old, calls_to(run)),
        _callee(relocation.new, relocation.place(calls_to(run))),
    )
    if old is None or new is None:
        return NOWHERE
    id, names = last_name(position), names_in(position)
    same = position_of(relocation.renamed(part, old, new) for part in names)
    if id == ANY_ROUND:
        return inside(relocation.position(holder_of(position), old, new) or holder_of(same), ANY_ROUND)
    moved = same if new.has_position(same) else relocation.position(position, old, new)
    if moved and (is_heard or _awaits(new.step_at(moved), name)):
        return moved
    waits = [step for step in new.reachable_steps() if _awaits(step, name)]
    if id in relocation.drop or not (waits or (moved and isinstance(new.step_at(moved), WaitStep))):
        return NOWHERE
    if len(waits) == 1 == sum(_awaits(step, name) for step in old.reachable_steps()):
        is_here = new.steps.get(waits[0].id) is waits[0]
        if is_here and (moved := relocation.position(inside(holder_of(position), waits[0].id), old, new)):
            return moved
        if not any(map(str.isdigit, names)):  # or it could answer for another iteration
            return None
    raise InvalidInput(
        f'A link to "{position}" has been sent, and it is not plain which wait of the new workfile that is. '
        f"If it has a new id, give --rename {id}=NEW. If the link is to answer none, give --drop {id}."
    )


def aimed(
    relocation: Relocation, run: str, answer: Delivered, is_heard: bool = False
) -> Delivered | Signal | None:
    """As `aim`."""
    if (position := _aim(relocation, run, answer.position, answer.name, is_heard)) is None:
        return Signal(answer.name, answer.payload, answer.by_link, actor=answer.actor)
    return structs.replace(answer, position=position) if position else None


def _callee(top: Workfile, calls: str | None) -> Workfile | None:
    if calls == "":
        return top
    sites = sites_of(top, calls or "")
    is_call = sites and sites[-1].place == calls and isinstance(sites[-1].step, CallStep)
    return sites[-1].workfile.callee(sites[-1].step.id) if is_call else None


def _awaits(step: AnyStep, name: str) -> bool:
    """Whether it can."""
    return isinstance(step, WaitStep) and step.written_name in (None, name)
