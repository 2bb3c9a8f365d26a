"""Events as people and other programs see them: named fields, and instants as text."""

from functools import cache

import msgspec

from playhead.history.events import TYPES, AttemptEnded, Event, Injected, Settled, StepEnded, WaitEnded
from playhead.values.json import Json
from playhead.values.secrets import SecretSlot
from playhead.values.times import format_instant, parse_instant

INSTANTS = ("at", "due", "deadline", "since")


def shown(run_id: str, seq: int, event: Event) -> dict[str, Json]:
    """`run_started` has its resolution's id here; whoever has the document puts that in its place."""
    return {"run": run_id, "seq": seq, **shown_fields(event)}


def shown_fields(event: Event) -> dict[str, Json]:
    fields: dict[str, Json] = {"at": format_instant(event.at), "type": event.type}
    if event.step:
        fields["step"] = event.step
    always = _always_shown(event)
    for name, default in own_fields(type(event)).items():
        value = getattr(event, name)
        if value is not default or name in always:
            fields[name] = format_instant(value) if name in INSTANTS and value is not None else value
    if slots := fields.get("secrets"):
        fields["secrets"] = [msgspec.structs.asdict(slot) for slot in slots]
    return fields


def from_shown(fields: dict[str, Json]) -> Event:
    """The inverse of `shown_fields`. Raises ValueError, LookupError or TypeError for other fields."""
    kind = TYPES[fields["type"]]
    given: dict[str, Json] = {name: parse_instant(v) if name in INSTANTS else v for name, v in fields.items()}
    if slots := given.get("secrets"):
        given["secrets"] = [[slot[name] for name in SecretSlot.__struct_fields__] for slot in slots]
    row = [fields["type"], given["at"], given.get("step", "")]
    for name, default in own_fields(kind).items():
        row.append(given[name] if default is msgspec.NODEFAULT else given.get(name, default))
    return msgspec.convert(row, kind)


@cache
def own_fields(kind: type[Event]) -> dict[str, object]:
    """Those after `at` and `step`, with their defaults."""
    names, defaults = kind.__struct_fields__[2:], kind.__struct_defaults__
    return dict(zip(names, (*[msgspec.NODEFAULT] * (len(names) - len(defaults)), *defaults), strict=True))


def _always_shown(event: Event) -> tuple[str, ...]:
    """Where null or false is an answer, not an absence."""
    if isinstance(event, AttemptEnded | Injected):
        return ("result",) if event.outcome == "succeeded" else ()
    if isinstance(event, Settled):
        return ("result",) if event.decision == "succeeded" else ()
    if isinstance(event, WaitEnded):
        return ("payload",)
    output = ("output",) if getattr(event, "status", None) == "completed" else ()
    return (*output, "injected") if isinstance(event, StepEnded) else output
