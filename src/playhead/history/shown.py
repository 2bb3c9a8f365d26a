"""Events as people and other programs see them: named fields, and instants as text."""

from collections.abc import Callable
from functools import cache, lru_cache
from operator import itemgetter

import msgspec

from playhead.history.events import TYPES, AttemptEnded, Event, Injected, Settled, StepEnded, WaitEnded
from playhead.values.json import Json
from playhead.values.secrets import SecretSlot
from playhead.values.times import format_instant, parse_instant

_INSTANTS = ("at", "due", "deadline", "since")
_PARTICULAR = frozenset(("links", "secrets", "ledger", "resolution"))
_PLACE = {"kind", "run", "seq"}  # what an export has beside an event's own fields

# What picks a row from an event's fields, the defaults that it needs too, and where its instants are.
_Form = tuple[Callable[[dict[str, Json]], Json], dict[str, Json], list[int]]


def shown(run_id: str, seq: int, event: Event) -> dict[str, Json]:
    """`run_started` has its resolution's id here; whoever has the document puts that in its place."""
    return {"run": run_id, "seq": seq, **shown_fields(event)}


def shown_fields(event: Event) -> dict[str, Json]:
    fields: dict[str, Json] = {"at": format_instant(event.at), "type": event.type}
    if event.step:
        fields["step"] = event.step
    always = _always_shown(event)
    for name, default in _defaults(type(event)).items():
        value = getattr(event, name)
        if value is not default or name in always:
            fields[name] = format_instant(value) if name in _INSTANTS and value is not None else value
    if slots := fields.get("secrets"):
        fields["secrets"] = [msgspec.structs.asdict(slot) for slot in slots]
    return fields


def from_shown(fields: dict[str, Json]) -> Event:
    """The inverse of `shown_fields`. Raises ValueError, LookupError or TypeError for other fields."""
    kind = TYPES[fields["type"]]
    given: dict[str, Json] = {
        name: parse_instant(v) if name in _INSTANTS else v for name, v in fields.items()
    }
    if slots := given.get("secrets"):
        given["secrets"] = [[slot[name] for name in SecretSlot.__struct_fields__] for slot in slots]
    row = [fields["type"], given["at"], given.get("step", "")]
    for name, default in _defaults(kind).items():
        row.append(given[name] if default is msgspec.NODEFAULT else given.get(name, default))
    return msgspec.convert(row, kind)


def stored_rows(events: list[dict[str, Json]]) -> list[Json]:
    """As `from_shown`, but in the stored form, and unchecked. None for one that needs more than that."""
    rows: list[Json] = []
    forms: dict[tuple[str, int], _Form] = {}  # the same number of fields mostly means the same fields
    for fields in events:
        try:
            if (form := forms.get(shape := (fields["type"], len(fields)))) is None:
                form = forms[shape] = _form(fields["type"], *fields)
            pick, skipped, instants = form
            row = [*pick(skipped | fields if skipped else fields)]
            for index in instants:
                row[index] = _instant(row[index])
            rows.append(row)
        except (LookupError, TypeError, ValueError):
            rows.append(None)
    return rows


@lru_cache(1024)
def _form(type: str, *names: str) -> _Form:
    """Raises ValueError unless the row takes all these fields, so that it fits no event with others."""
    stored = {"type": None, "at": msgspec.NODEFAULT, "step": ""} | _defaults(TYPES[type])
    if _PARTICULAR.intersection(names) or {*names} - stored.keys() != _PLACE:
        raise ValueError(names)
    order = [*stored]
    while order[-1] not in (*names, "step") and stored[order[-1]] is not msgspec.NODEFAULT:
        order.pop()
    skipped = {name: stored[name] for name in order if name not in names}
    if any(value is msgspec.NODEFAULT for value in skipped.values()):
        raise ValueError(names)
    return itemgetter(*order), skipped, [order.index(name) for name in _INSTANTS if name in names]


_instant = lru_cache(16)(parse_instant)


@cache
def _defaults(kind: type[Event]) -> dict[str, object]:
    """The fields after `at` and `step`."""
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
