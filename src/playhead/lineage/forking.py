"""Makes a fork: the next run of a lineage, with all that it needs to know of the others."""

from collections.abc import Collection, Mapping

from msgspec import Struct, structs

from playhead.definition.pinned import Pinned
from playhead.history.events import RunStarted
from playhead.history.packing import Packer
from playhead.lineage.aiming import NOWHERE, aim, aimed, outlived
from playhead.lineage.ledger import Sealed, Spared
from playhead.lineage.past import past_of
from playhead.lineage.relocating import Relocation
from playhead.runtime.catalog import Catalog
from playhead.runtime.host.new_run import opening, queue_run, run_exists, source_mark
from playhead.runtime.reader import HistoryReader
from playhead.runtime.tree.messages import Delivered, Message, Signal, opened
from playhead.store import handover
from playhead.store.database import retrying
from playhead.store.records import Letter, RunRow
from playhead.store.store import Store
from playhead.values.errors import InvalidInput, RunStateError
from playhead.values.json import encode
from playhead.values.positions import calls_to, first_visit, place_of, positions_in, without_visits


class Mending(Struct):
    """How a fork differs from the run that it goes on from."""

    pinned: Pinned | None = None
    folder: str = ""
    redo_from: str | None = None
    rename: Mapping[str, str] = {}
    drop: Collection[str] = ()


class Fork(Struct):
    """One that is not stored yet."""

    id: str
    source: RunRow
    started: RunStarted
    packer: Packer  # has its ledger
    signals: list[Letter]  # that its source did not take
    relocation: Relocation
    links: list[tuple[str, str, str | None]]  # that go on working: the id, and the run and position to answer
    revoked_links: set[str]


def prepare(store: Store, catalog: Catalog, run_id: str, id: str, how: Mending, now: int) -> Fork:
    """Raises RunStateError if the lineage leaves nothing to do, and InvalidInput."""
    with store.database.reading():
        row = store.runs.get(run_id)
        if row.parent is not None:
            raise InvalidInput(f'"{run_id}" is a child. Fork its top-level run: playhead fork {row.root}')
        source = _latest(store, row)
        old = HistoryReader(store, source.id).started(source.id)
        pinned, folder = (
            (how.pinned, how.folder) if how.pinned else (catalog.pinned(old.resolution), old.folder)
        )
        if (
            source.status == "completed"
            and how.redo_from is None
            and (pinned.id, folder) == (old.resolution, old.folder)
        ):
            raise RunStateError(
                f"{_subject(row, source)} has completed, so nothing is left to do. "
                f"To do part of it again: playhead fork {source.id} --from POSITION"
            )
        relocation = Relocation(catalog.workfile(old), pinned.root, how.rename, how.drop)
        past = past_of(store, catalog, source, how.redo_from)
        origin = origin_of(store, source, old)
        old_values = HistoryReader(store, source.id).packer
        letters = [(letter, opened(letter.data, old_values)) for letter in store.inbox.letters(source.id)]
        links = store.links.of_use(source.id)
    if pinned.id != old.resolution:
        past.entries = relocation.entries(past.entries)
    answered = filter(None, (getattr(message, "by_link", None) for _, message in letters))
    revoked = outlived({*(link.id for link in links), *answered}, past.entries, pinned.root)
    # Never before its source's end, whatever this machine's clock says.
    started = opening(catalog, pinned, folder, old.input, max(now, source.ended_at or 0))
    given, has_more_given = past.given_outputs()
    started.queued, started.trigger, started.inject = True, old.trigger, given or None
    started.actors = old.actors and relocation.keyed(old.actors)
    started.forked_from, started.redo_from, started.origin = source.id, how.redo_from, origin
    packer = Packer(store.contents.read)
    started.ledger = past.store(packer, pinned.root)
    started.passes, started.commits = has_more_given or past.has(Sealed), past.has(Spared)
    signals = [
        Letter(number, _addressee(id, letter.run, relocation), letter.at, encode(carried))
        for number, (letter, message) in enumerate(letters, 1)
        if getattr(message, "by_link", None) not in revoked
        and (carried := _carried(message, letter.run, relocation))
    ]
    moved = [
        (link.id, _addressee(id, link.run, relocation), position)
        for link in links
        if link.id not in revoked and (position := aim(relocation, link, now)) != NOWHERE
    ]
    return Fork(id, source, started, packer, signals, relocation, moved, revoked)


def create(store: Store, catalog: Catalog, fork: Fork, owner: str | None = None) -> None:
    """Store it, for `owner` or else for the workers. Of two forks at one instant, one is refused."""

    def transaction() -> None:
        with store.database.writing():
            lineage = store.lineages.hold(fork.source)
            if (latest := _latest(store, store.runs.get(fork.source.id))).id != fork.source.id:
                raise RunStateError(f'"{fork.source.id}" has just been forked, as "{latest.id}".')
            if not queue_run(store, catalog, fork.id, fork.started, fork.packer, owner, lineage):
                raise run_exists(fork.id)
            hearers = handover.hearers(store, lineage)
            handover.move_hearers(store, {h: _addressee(lineage, h, fork.relocation) for h in hearers})
            for letter in fork.signals:
                store.inbox.post(fork.id, letter.run, letter.at, letter.data)
            for link in fork.links:
                store.links.move(*link)
            store.links.revoke(fork.revoked_links)
            store.links.reopen(fork.id)

    retrying(transaction)


def origin_of(store: Store, row: RunRow, started: RunStarted) -> list[str]:
    first = store.lineages.members(row)[0].id
    return started.origin or [first, source_mark(HistoryReader(store, first).started(first))]


def _carried(message: Message, run: str, relocation: Relocation) -> Message | None:
    """Orders end with their run. An event that was on its way to a wait is left for that."""
    if isinstance(message, Delivered) and message.early:
        return aimed(relocation, run, message)
    if isinstance(message, Delivered):
        position = message.position and _moved(run, message.position, relocation)
        return structs.replace(message, position=position, carried=True)
    return message if isinstance(message, Signal) else None


def _moved(run: str, position: str, relocation: Relocation) -> str:
    place = relocation.place(without_visits(place_of(run, position)))
    return positions_in(place)[-1] if place else position


def _latest(store: Store, row: RunRow) -> RunRow:
    members = store.lineages.members(row)
    if live := next((member for member in members if member.ended_at is None), None):
        cancel = f"playhead cancel {live.id}" + " --force" * live.imported
        raise RunStateError(
            f"{_subject(row, live)} is still {live.status}, and a fork beside it would do the rest twice. "
            f"Go on with it (playhead resume {live.id}), move it to a mended workfile (playhead upgrade "
            f"{live.id}), or cancel it first ({cancel})."
        )
    if members[-1].status == "upgraded":
        raise RunStateError(f"{_subject(row, members[-1])} was upgraded, and this store lacks its successor.")
    return members[-1]


def _subject(named: RunRow, latest: RunRow) -> str:
    return f'Run "{named.id}"' + ("" if latest.id == named.id else f' goes on as "{latest.id}", which')


def _addressee(fork: str, run: str, relocation: Relocation) -> str:
    """A signal for a child is for that child's first visit."""
    calls = calls_to(run)
    return first_visit(fork, relocation.place(calls) or calls)
