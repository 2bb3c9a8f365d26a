"""Checks what a caller hands in, before anything is stored."""

import os
from collections.abc import Mapping
from contextlib import suppress

from playhead.definition.pinned import Pinned, Workfile
from playhead.definition.workflow import RunStep
from playhead.values.errors import InvalidInput
from playhead.values.ids import checked_id, new_id
from playhead.values.json import Json
from playhead.values.models import is_pydantic
from playhead.values.plain import NotJson, TooLarge, plain
from playhead.values.positions import last_name
from playhead.values.suggest import did_you_mean
from playhead.values.times import parse_duration, parse_instant

Path = str | os.PathLike[str]


def json_value(noun: str, value: object) -> Json:
    try:
        return plain(value)
    except NotJson as error:
        fault = "is refused (too_large)" if isinstance(error, TooLarge) else "is not JSON"
        raise InvalidInput(f"{noun} {fault}: {error}.") from None


def event_name(name: object) -> str:
    if not isinstance(name, str) or not json_value("The event's name", name):
        raise InvalidInput("An event needs a name.")
    return name


def json_mapping(noun: str, given: Mapping[str, object] | None) -> dict[str, Json]:
    if given is None:
        return {}
    if type(given) is not dict:
        given = json_value(f"The {noun}", given) if is_pydantic(type(given)) else given
        if not isinstance(given, Mapping):
            kind = type(given).__name__
            raise InvalidInput(f"The {noun}s must be a mapping from name to value, not {kind}.")
    return {str(name): json_value(f'The {noun} "{name}"', value) for name, value in given.items()}


def injections(workfile: Workfile, given: Mapping[str, object] | None) -> dict[str, Json]:
    outputs = json_mapping("injected output", given)
    for position in outputs:
        if not workfile.has_position(position):
            name = last_name(position)
            advice = did_you_mean(name, workfile.steps) if name not in workfile.steps else None
            raise InvalidInput(
                f'Nothing can be injected at "{position}": the workfile has no step there. '
                + (
                    advice
                    or "A position is the ids from the top down, with an index after each loop: rows.3.send."
                )
            )
    return outputs


def new_run_id(given: str | None, now: int) -> str:
    return new_id(now) if given is None else checked_id(given)


def seconds(option: str, duration: Json) -> float:
    try:
        return parse_duration(duration)
    except ValueError as error:
        raise InvalidInput(f"{option}: {error}.") from None


def ago(value: Json, now: int) -> int:
    """An instant, from an instant, a date (in UTC) or a duration before now."""
    with suppress(ValueError):
        return now - round(parse_duration(value) * 1000)
    for text in (value, f"{value}T00:00Z"):
        with suppress(ValueError):
            return parse_instant(text)
    raise InvalidInput(
        f"{value!r} is not a time. Give a duration such as 12h or 30d, a date such as 2026-03-01, "
        "or an instant with its zone such as 2026-03-01T09:00:00Z."
    )


def foreign_code_warning(run_id: str, pinned: Pinned) -> str:
    code: list[str] = []
    for pins in pinned.all_pins():
        code += (f"connector {pin.use}" for pin in pins.connectors.values())
        code += (f"filters {pin.use}" for pin in pins.filters.values() if pin.origin != "builtin")
        steps = pinned.workfile(pins.workflow.path).steps.values()
        code += (f"program {s.file or s.id} in {pins.workflow.path}" for s in steps if isinstance(s, RunStep))
    return (
        f'Run "{run_id}" was imported, and is about to execute here. Stop the original, or both will act.\n'
        f"  Its code: {', '.join(dict.fromkeys(code)) or 'none'}\n"
        f"  The secrets that it reads: {', '.join(pinned.secrets) or 'none'}"
    )
