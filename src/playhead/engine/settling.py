"""Checks an operator's decision on held attempts against the run, and sends it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from playhead.engine.lookups import unfinished_in
from playhead.engine.overtaking import cancels
from playhead.history.effects import keeps
from playhead.history.events import AttemptEnded, Decision, Held, Settled, StepEnded
from playhead.lineage.ledger import Ledger, Work, place_in
from playhead.machine.steps.effect import EffectFrame
from playhead.runtime.catalog import Catalog
from playhead.runtime.host.loader import Loader
from playhead.runtime.reader import HistoryReader
from playhead.runtime.tree.messages import Answered, Cancel, Keep, Message, Settle, decode_message, signed
from playhead.store.records import Letter, RunRow
from playhead.store.store import Store
from playhead.values.errors import AlreadyDecided, InvalidInput, RunStateError, UnknownRun
from playhead.values.json import Json, encode
from playhead.values.positions import located, matches, place_of, root_of
from playhead.values.schema import Schema
from playhead.values.times import format_instant

_ANSWERED = "the action has answered after all"


class _Hold(NamedTuple):
    row: RunRow
    frame: EffectFrame

    @property
    def place(self) -> str:
        return place_of(self.row.id, self.frame.position)


def settle(
    store: Store,
    catalog: Catalog,
    clock: Callable[[], int],
    run_id: str,
    place: str,
    decision: Decision,
    result: Json,
    attempt: int | None = None,
) -> list[RunRow]:
    """Gives the runs that were told.

    It is decided under the lock that the owner commits under, so a decision that is sent takes effect.
    """
    with store.database.writing():
        holds = _matching(store, catalog, run_id, place, attempt)
        for _, frame in holds if decision == "succeeded" else ():
            if complaint := Schema(frame.machine.workfile.output_schema(frame.step)).complaint(result):
                raise InvalidInput(f"That is not a result that {frame.action} can give here: {complaint}.")
        for row, frame in holds:
            if frame.state == "running":
                store.ownership.fence(row.home)
            store.inbox.send(
                row, encode(signed(Settle(frame.position, frame.attempt, decision, result))), clock
            )
    return [hold.row for hold in holds]


def keep(
    store: Store,
    catalog: Catalog,
    clock: Callable[[], int],
    run_id: str,
    place: str,
    attempt: int | None = None,
) -> RunRow:
    """Without `attempt` it is also for the holds that are yet to come."""
    root, pattern = root_of(run_id), place_of(run_id, place)
    with store.database.writing():
        row, is_pattern = store.runs.get(root), "*" in pattern
        try:
            holds = _matching(store, catalog, run_id, place, attempt)
        except (RunStateError, UnknownRun) as refusal:
            if attempt is not None or (isinstance(refusal, AlreadyDecided) and not is_pattern):
                raise
            holds = []
        is_ahead = attempt is None and (is_pattern or not holds)
        if not any(hold.frame.former for hold in holds) and not (
            is_ahead and _has_old_result(store, catalog, row, pattern)
        ):
            raise RunStateError(
                f'Run "{root}" has no result of an earlier run to keep at "{pattern}". '
                f"See what it waits for: playhead show {root}"
            )
        store.inbox.send(row, encode(signed(Keep(pattern))), clock)
    return row


def _has_old_result(store: Store, catalog: Catalog, row: RunRow, pattern: str) -> bool:
    reader = HistoryReader(store, row.id)
    hash = Loader(reader, catalog).load(row.id).machine.root.ledger
    return any(
        isinstance(work, Work) and work.state in ("certain", "doubtful") and matches(pattern, place_in(key))
        for key, work in (Ledger(reader.packer, hash).entries() if hash else ())
    )


def _matching(store: Store, catalog: Catalog, run_id: str, place: str, attempt: int | None) -> list[_Hold]:
    root, pattern = root_of(run_id), place_of(run_id, place)
    run_id, position = located(run_id, place)
    if is_pattern := "*" in pattern:
        run_id, position = root, pattern
    rows = unfinished_in(store, store.runs.get(root)) if is_pattern else [store.runs.get(run_id)]
    store.inbox.lock_all(row.home for row in rows)
    holds = list(_holds(store, catalog, rows))
    named = [
        hold
        for hold in holds
        if (matches(pattern, hold.place) if is_pattern else hold.frame.position == position)
    ]
    sent = _decisions_sent(store, rows)
    if found := [hold for hold in named if attempt in (None, hold.frame.attempt) and not _first(hold, sent)]:
        return found
    if earlier := next(filter(None, (_first(hold, sent) for hold in named)), None) or (
        None if is_pattern else _decision_taken(store, rows[0], position, attempt)
    ):
        raise AlreadyDecided(
            f'"{position}" has been settled already: {earlier}. See the run: playhead show {root}'
        )
    if named:
        raise RunStateError(
            f'"{position}" is held at attempt {named[0].frame.attempt}, not at attempt {attempt}.'
        )
    others = ", ".join(place_of(hold.row.id, hold.frame.position, run_id) for hold in holds)
    advice = f"It has: {others}." if holds else f"See what it waits for: playhead show {run_id}"
    raise RunStateError(f'Run "{run_id}" has no ambiguous attempt to settle at "{position}". {advice}')


def _decisions_sent(store: Store, rows: list[RunRow]) -> list[tuple[Letter, Message]]:
    letters = (letter for tree in {row.home for row in rows} for letter in store.inbox.letters(tree))
    messages = ((letter, decode_message(letter.data)) for letter in letters)
    return [pair for pair in messages if isinstance(pair[1], Settle | Keep | Answered | Cancel)]


def _first(hold: _Hold, sent: list[tuple[Letter, Message]]) -> str | None:
    """What has decided it, and is still on its way to the run."""
    subject = hold.row.id, hold.frame.position, hold.frame.attempt
    for letter, message in sent:
        if isinstance(message, Settle) and (letter.run, message.position, message.attempt) == subject:
            return _words(message.decision, letter.at, message.actor)
        if (
            isinstance(message, Keep)
            and hold.frame.former
            and keeps(message.pattern, hold.place, hold.frame.error["code"])
        ):
            return _words("keep", letter.at, message.actor)
        if (
            isinstance(message, Answered)
            and (letter.run, message.ended.step, message.ended.attempt) == subject
        ):
            return _ANSWERED
        if (
            isinstance(message, Cancel)
            and message.reason not in ("sibling", "timeout")  # a hold outlasts those
            and cancels(message, letter.run, hold.frame.machine.workfile.pinned.root, *subject[:2])
        ):
            return _cancelled(letter.at)
    return None


def _decision_taken(store: Store, row: RunRow, position: str, attempt: int | None) -> str | None:
    """What ended the hold of that attempt, or else the step's latest hold."""
    words, is_held = None, False
    for event in HistoryReader(store, row.root).events(row.id):
        if event.step != position:
            continue
        if isinstance(event, Held):
            is_held = attempt in (None, event.attempt)
        elif is_held and isinstance(event, Settled):
            words, is_held = _words(event.decision, event.at, event.actor), False
        elif is_held and isinstance(event, AttemptEnded | StepEnded):
            words, is_held = _ANSWERED if isinstance(event, AttemptEnded) else _cancelled(event.at), False
    return words


def _cancelled(at: int) -> str:
    return f"the run was cancelled, at {format_instant(at)}"


def _words(decision: str, at: int, actor: str | None) -> str:
    return (
        f'the decision "{decision}" came first, {f"from {actor}, " if actor else ""}at {format_instant(at)}'
    )


def _holds(store: Store, catalog: Catalog, rows: list[RunRow]) -> Iterator[_Hold]:
    """An attempt that a dead owner left in flight is as good as held."""
    for row in rows:
        machine = Loader(HistoryReader(store, row.root), catalog).load(row.id).machine
        abandoned = not store.ownership.is_owned(row.home)
        for envelope in machine.active.values():
            if isinstance(frame := envelope.body, EffectFrame) and (
                frame.state == "held" or (abandoned and frame.state == "running" and frame.holds_if_ambiguous)
            ):
                yield _Hold(row, frame)
