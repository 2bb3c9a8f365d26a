"""The one place where running and replaying differ.

A frame never computes a value by itself: it hands the computation to the journal. A live journal runs it
and appends the event. A playback takes the next recorded event instead, and checks that it fits.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

from msgspec import structs

from playhead.history.events import Event, Faulted, Refused
from playhead.history.shown import shown_fields
from playhead.values.errors import DamagedHistory, Fault
from playhead.values.json import Json, identical, preview

E = TypeVar("E", bound=Event)

_FAILED = (Faulted, Refused)


class Failure(Exception):
    """Fails the frame in which it is raised."""

    def __init__(self, code: str, message: str, details: Json = None) -> None:
        self.code = code
        self.message = message
        self.details = details


class Journal:
    def __init__(self, seq: int = 0) -> None:
        self.seq = seq
        self.events: list[Event] = []  # not yet taken by the host

    def write(self, event: E) -> E:
        """Record an event that follows from the machine's state alone."""
        self.seq += 1
        self.events.append(event)
        return event

    def record(self, kind: type[E], at: int, step: str, compute: Callable[[], E], decision: bool) -> E:
        """Record an event that needs an evaluation. Raises Failure if that has no value."""
        try:
            event: Event = compute()
        except Fault as fault:
            event = Faulted(at, step, fault.expression, fault.message)
        except Failure as failure:
            event = Refused(at, step, failure.code, failure.message)
        if type(event := self.write(event)) is not kind:
            raise _failure(event)
        return event


class Playback(Journal):
    def __init__(self, run_id: str, seq: int, recorded: Iterator[Event], verify: bool = False) -> None:
        super().__init__(seq)
        self._run_id = run_id
        self._recorded = recorded
        self._verify = verify
        self.upcoming = next(recorded, None)

    def write(self, event: E) -> E:
        recorded: Any = self.upcoming
        if recorded is not event and (event.values or event != recorded) and not _agree(event, recorded):
            raise self.mismatch(_difference(event, recorded))
        self.upcoming = next(self._recorded, None)
        self.seq += 1
        return recorded  # type: ignore[no-any-return]

    def record(self, kind: type[E], at: int, step: str, compute: Callable[[], E], decision: bool) -> E:
        event = self.upcoming
        has_value = type(event) is kind
        if event is None or event.at != at or event.step != step or not (has_value or type(event) in _FAILED):
            raise self.mismatch(f'the workflow gives {kind.__struct_config__.tag} at "{step}" here')
        if self._verify and not (decision or getattr(event, "reused", False)):
            return super().record(kind, at, step, compute, decision)
        self.upcoming = next(self._recorded, None)
        self.seq += 1
        if not has_value:
            raise _failure(event)
        return event  # type: ignore[return-value]

    def mismatch(self, difference: str) -> DamagedHistory:
        event = self.upcoming
        if event is None:
            found = f"its history ends before event {self.seq + 1}"
        else:
            found = f"event {self.seq + 1} is {event.type}" + (f' at "{event.step}"' if event.step else "")
        return DamagedHistory(f'Run "{self._run_id}" does not replay: {found}, but {difference}.')


def _failure(event: Event) -> Failure:
    if isinstance(event, Faulted):
        return Failure("fault", str(Fault(event.expression, event.message)), {"expression": event.expression})
    refused = cast(Refused, event)
    return Failure(refused.code, refused.message)


def _agree(made: Event, recorded: Event | None) -> bool:
    if made != recorded and (recorded is None or _unworded(made) != _unworded(recorded)):
        return False
    # Python takes 1, 1.0 and true for equal; a history does not.
    for field in made.values:
        ours, theirs = getattr(made, field), getattr(recorded, field)
        if ours is not theirs and field != "error" and not identical(ours, theirs):
            return False
    return True


def _unworded(event: Event) -> Event:
    """A later release may word a message better. The recorded words then stand."""
    if isinstance(event, Faulted | Refused):
        return structs.replace(event, message="")
    error = getattr(event, "error", None)
    return structs.replace(event, error=error | {"message": ""}) if isinstance(error, dict) else event


def _difference(made: Event, recorded: Event | None) -> str:
    if recorded is None or (made.type, made.step) != (recorded.type, recorded.step):
        return f'the workflow gives {made.type} at "{made.step}" here'
    ours, theirs = shown_fields(made), shown_fields(recorded)
    return "; ".join(
        f"its {name} is {preview(theirs.get(name), 200)} where replay gives {preview(ours.get(name), 200)}"
        for name in theirs | ours
        if not identical(ours.get(name), theirs.get(name))
    )
