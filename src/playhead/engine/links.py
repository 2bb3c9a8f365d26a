"""What a link shows, and using it."""

from collections.abc import Callable

from msgspec import Struct

from playhead.definition.pinned import Workfile
from playhead.definition.workflow import WaitStep
from playhead.engine.answering import open_wait
from playhead.engine.lookups import start_of
from playhead.machine.steps.agent import APPROVAL, APPROVAL_SCHEMA
from playhead.runtime.catalog import Catalog
from playhead.runtime.host.links import ANY_ROUND
from playhead.runtime.tree.messages import Delivered, Signal
from playhead.store.records import AuditRow, LinkRow, RunRow
from playhead.store.store import Store
from playhead.values.errors import AlreadyDecided, InvalidInput, RunStateError, UnknownRun
from playhead.values.json import Json, as_text, decode, encode
from playhead.values.positions import last_name
from playhead.values.schema import compiled


class LinkGone(AlreadyDecided):
    """It is used, expired or no longer wanted. The message says nothing of the run."""


class Invitation(Struct):
    """All that the holder of a link may see."""

    label: str
    description: str | None
    schema: Json
    fixed: list[str]  # the fields that the link fills in
    is_matched: bool = True  # whether the payload says which wait it is for


def invitation(store: Store, catalog: Catalog, token: str, now: int) -> Invitation:
    """Raises UnknownRun for a token that this store never made, and LinkGone."""
    with store.database.reading():
        return _open(store, catalog, token, now)[2]


def use(store: Store, catalog: Catalog, clock: Callable[[], int], token: str, given: Json) -> RunRow:
    """As `invitation`, and raises InvalidInput, which leaves the link as it was."""
    with store.database.writing():
        locked = None
        while (link := _found(store, token)).run != locked:  # an upgrade can move it
            locked = link.run
            store.inbox.lock_tree_of(link.run if store.runs.find(link.run) else link.root)
        link, row, shown = _open(store, catalog, token, clock())
        if (fixed := decode(link.payload)) and not isinstance(given, dict | None):
            raise InvalidInput("The answer must be a JSON object.")
        payload = (given or {}) | fixed if fixed else given
        if shown.schema is not None and (complaint := compiled(encode(shown.schema)).complaint(payload)):
            is_private = any(as_text(value)[:20] in complaint for value in fixed.values())
            raise InvalidInput("The answer does not fit" + ("." if is_private else f": {complaint}."))
        message: Signal | Delivered = Signal(link.name, payload, link.id, actor=link.actor)
        if position := _position(link):
            message = Delivered(position, link.name, payload, early=True, by_link=link.id, actor=link.actor)
            store.waits.take(link.run, position)
        store.inbox.post(row.home, link.run, clock(), encode(message))
        store.links.use(link)
        if not shown.is_matched:
            store.links.close_alternatives(link)
        store.audit.add(AuditRow(clock(), link.actor, "signal", store.runs.get(link.root).workflow, link.run))
    return row


def _found(store: Store, token: str) -> LinkRow:
    if not store.links.is_genuine(token):
        raise UnknownRun("There is no such link.")
    if (link := store.links.find(token)) is None:
        raise LinkGone("This link is no longer needed.")
    return link


def _open(store: Store, catalog: Catalog, token: str, now: int) -> tuple[LinkRow, RunRow, Invitation]:
    link = _found(store, token)
    row = store.runs.find(link.run) or store.runs.get(link.root)  # a fork may yet begin that child
    if link.closed == "used":
        raise LinkGone("This link has been used.")
    if link.closed or row.ended_at is not None or _is_decided(store, catalog, link, row, now):
        raise LinkGone("This link is no longer needed.")
    if now >= link.expires_at:
        raise LinkGone("This link has expired.")
    return link, row, _invitation(catalog.workfile(start_of(store, row)), link)


def _invitation(workfile: Workfile, link: LinkRow) -> Invitation:
    steps = workfile.reachable_steps()
    waits = [step for step in steps if isinstance(step, WaitStep) and step.written_name == link.name]
    waits = [wait for wait in waits if wait.id == last_name(link.position or "")][:1] or waits
    fixed = [*decode(link.payload)]
    if not waits:
        return Invitation(link.name, None, APPROVAL_SCHEMA if link.name == APPROVAL else None, fixed)
    schemas = list({encode(wait.schema): wait.schema for wait in waits}.values())
    schema = None if None in schemas else {"anyOf": schemas} if schemas[1:] else schemas[0]
    is_matched = any(wait.match for wait in waits)
    return Invitation(waits[0].label or link.name, waits[0].description, schema, fixed, is_matched)


def _position(link: LinkRow) -> str | None:
    return None if last_name(link.position or "") == ANY_ROUND else link.position


def _is_decided(store: Store, catalog: Catalog, link: LinkRow, row: RunRow, now: int) -> bool:
    """By a letter or a deadline that the run has yet to take."""
    if row.id != link.run or (position := _position(link)) is None:
        return False
    try:
        open_wait(store, catalog, row, position, now)
    except RunStateError as error:  # or else it has yet to begin
        return isinstance(error, AlreadyDecided)
    return False
