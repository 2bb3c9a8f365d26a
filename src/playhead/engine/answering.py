"""Sends an event to one particular wait, once."""

from collections.abc import Callable

from playhead.engine.overtaking import cancels, passed_deadline, wins_against
from playhead.history.events import StepEnded, WaitEnded
from playhead.machine.commands import Listen
from playhead.runtime.catalog import Catalog
from playhead.runtime.host.loader import Loader
from playhead.runtime.reader import HistoryReader
from playhead.runtime.tree.mailbox import mail_of
from playhead.runtime.tree.matching import objection
from playhead.runtime.tree.messages import Cancel, Delivered, Signal, opened, signed
from playhead.runtime.tree.tree import Tree
from playhead.store.records import RunRow
from playhead.store.store import Store
from playhead.values.errors import AlreadyDecided, InvalidInput, RunStateError
from playhead.values.json import Json, encode, preview
from playhead.values.positions import located
from playhead.values.times import format_instant


def answer(
    store: Store,
    catalog: Catalog,
    clock: Callable[[], int],
    run_id: str,
    place: str,
    signal: Signal,
    key: str | None,
) -> bool:
    """False if the key has been used.

    It is decided under the lock that the owner commits under, and with the letters that it has yet to read.
    """
    run_id, position = located(run_id, place)
    with store.database.writing():
        home, _ = store.inbox.lock_tree_of(store.runs.get(run_id).id)
        row = store.runs.get(run_id)  # it may have moved to another tree before the lock was had
        if key is not None and store.inbox.has_key(home, key):
            return False
        listen = open_wait(store, catalog, row, position, now := clock())
        if listen.name != signal.name:
            raise InvalidInput(f'"{position}" waits for "{listen.name}", not for "{signal.name}".')
        if reason := objection(listen, max(now, listen.at), signal.payload):
            raise InvalidInput(f'"{position}" does not take that event: {reason}.')
        store.inbox.send(row, encode(signed(Delivered(position, signal.name, signal.payload))), clock, key)
        store.waits.take(run_id, position)  # so that no published event is sent after it
    return True


def open_wait(store: Store, catalog: Catalog, row: RunRow, position: str, now: int) -> Listen:
    head, reader = store.runs.get(row.home), HistoryReader(store, row.root)
    wait = run = None
    if head.ended_at is None:
        loader = Loader(reader, catalog)
        tree = Tree(loader.load(head.id), catalog, lambda *_: None, loader.find_child)
        loader.rejoin(tree)
        if tree.resting:
            tree.resting.wake(row.id)
        wait = tree.mailbox.wait_at(run := tree.runs.get(row.id), position)
    if wait is None or run is None:
        raise _closed(reader, row, position)
    top = catalog.pinned(row.resolution).root
    for letter in store.inbox.letters(head.id):
        message = opened(letter.data, reader.packer)
        if isinstance(message, Cancel) and cancels(message, letter.run, top, row.id, position):
            raise _decided(position, "the run was cancelled", letter.at)
        if isinstance(message, Signal | Delivered):
            mail = mail_of(letter.number, letter.run, letter.at, message)
            if (taker := tree.route(mail)) is None:
                continue
            if taker is wait or wins_against(taker, wait):
                raise _decided(position, _event(mail.name, mail.payload, mail.actor), letter.at)
            tree.mailbox.stop_listening(taker.run, taker.listen.position)
    if (deadline := passed_deadline(run, position, now)) is not None:
        raise _decided(position, "it timed out", deadline)
    return wait.listen


def _closed(reader: HistoryReader, row: RunRow, position: str) -> RunStateError:
    for event in reader.events(row.id):
        if isinstance(event, WaitEnded) and event.step == position:
            first = (
                _event(event.name, event.payload, event.actor) if event.outcome == "event" else "it timed out"
            )
            return _decided(position, first, event.at)
        if isinstance(event, StepEnded) and event.step == position and event.status == "cancelled":
            return _decided(position, "it was cancelled", event.at)
    return RunStateError(
        f'Run "{row.id}" has no wait at "{position}". See what it waits for: playhead show {row.root}'
    )


def _event(name: str, payload: Json, actor: str | None) -> str:
    return f'the event "{name}" with {preview(payload, 200)} came first' + (
        f", from {actor}" if actor else ""
    )


def _decided(position: str, first: str, at: int) -> AlreadyDecided:
    return AlreadyDecided(f'"{position}" has been decided already: {first}, at {format_instant(at)}.')
