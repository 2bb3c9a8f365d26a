"""Where and why runs are held or have failed. The store has no cause of a hold, so held runs are loaded."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from playhead.engine.lookups import unfinished_in
from playhead.engine.results import Hold, RunSummary
from playhead.history.events import DispatchFailed
from playhead.runtime.host.loader import Loader
from playhead.runtime.reader import HistoryReader
from playhead.runtime.tree.messages import Settle, decode_message
from playhead.store.records import RunRow
from playhead.values.errors import DamagedHistory, UnsupportedFormat
from playhead.values.positions import is_within, matches, names_in, place_of, positions_in

if TYPE_CHECKING:
    from playhead.engine.engine import Engine

DISPATCH_FAILED = "dispatch_failed"
WORKER_REFUSED = "worker_refused"
UNREADABLE = "unreadable"


def explained(engine: Engine, row: RunRow, run: RunSummary, code: str | None, step: str | None) -> bool:
    """Fills in the run's step and cause. False if it has none with that code at that step."""
    if row.status == "held":
        run.holds = holds_of(engine, row)
        causes = [(hold.step, hold.code) for hold in run.holds]
    elif row.error_code is not None and code in (None, row.error_code):
        causes = [(place, row.error_code) for place in _failed_places(engine, row)] or [("", row.error_code)]
    else:
        causes = []
    for place, cause in causes:
        if code in (None, cause) and (step is None or _names(step, place)):
            run.step, run.error_code = place or None, cause
            return True
    return code is None and step is None


def holds_of(engine: Engine, top: RunRow) -> list[Hold]:
    """In its children too. One that cannot be read must not keep the others from being listed."""
    store = engine._store
    try:
        with store.database.reading():
            holds = [hold for row in unfinished_in(store, top) for hold in _own_holds(engine, row)]
    except (DamagedHistory, UnsupportedFormat) as error:
        return [Hold("", UNREADABLE, str(error))]
    refusal = store.ownership.refusal(top.id)
    return [*holds, Hold("", WORKER_REFUSED, refusal)] if refusal else holds


def holds_at_present(engine: Engine, run_id: str) -> list[Hold]:
    """Less those for which a decision is on its way to the run."""
    row = engine._store.runs.get(run_id)
    letters = ((letter.run, decode_message(letter.data)) for letter in engine._store.inbox.letters(row.home))
    decided = {
        (place_of(id, sent.position), sent.attempt) for id, sent in letters if isinstance(sent, Settle)
    }
    return [hold for hold in holds_of(engine, row) if (hold.step, hold.attempt) not in decided]


def is_imported(engine: Engine, run_id: str) -> bool:
    return bool(engine._store.runs.get(run_id).imported)


def _own_holds(engine: Engine, row: RunRow) -> Iterator[Hold]:
    reader = HistoryReader(engine._store, row.root)
    machine = Loader(reader, engine._catalog).load(row.id).machine
    if machine.root.blocked:
        failures = [e for e in reader.events(row.id) if isinstance(e, DispatchFailed) and not e.step]
        yield from (Hold("", DISPATCH_FAILED, failure.message) for failure in failures[-1:])
    for position, frame in machine.holds.items():
        hold = Hold(place_of(row.id, position), frame.error["code"], frame.error["message"])
        if frame.state == "held":
            hold.attempt, hold.can_ask_again = frame.attempt, getattr(frame, "can_ask_again", False)
        yield hold


def _failed_places(engine: Engine, row: RunRow) -> list[str]:
    """The step that failed, and if that is a call, the one that failed in its child."""
    reader, id, places = HistoryReader(engine._store, row.root), row.id, []
    with suppress(DamagedHistory):
        while id and (ended := reader.ended(id)) and ended.error:
            places.append(place_of(id, ended.error["step"]) if ended.error["step"] else "")
            id = child if (child := ended.error.get("child", "")) != id and is_within(child, id) else ""
    return places


def _names(step: str, place: str) -> bool:
    """By its position, or by its id: that of an agent stands for its turns and tool calls."""
    names = [name for position in positions_in(place)[-1:] for name in names_in(position)]
    return bool(place) and (matches(step, place) or [n for n in names if not n.isdigit()][-1:] == [step])
