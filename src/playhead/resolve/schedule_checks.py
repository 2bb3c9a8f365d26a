"""Tries a schedule's expressions out. All that they can read is known before it fires, but for the time."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any
from zoneinfo import ZoneInfo

from playhead.definition.workflow import Computed, Trigger
from playhead.documents.nodes import Mapping, Node
from playhead.expressions.library import Library
from playhead.expressions.values import compile_value
from playhead.resolve.arguments import Signature
from playhead.resolve.findings import Findings
from playhead.resolve.shapes import KIND_NAMES, kind_of
from playhead.values.errors import Fault
from playhead.values.json import Json, describe
from playhead.values.times import format_instant, from_datetime

_KEYS = "when", "key", "id", "input"
_TIMES = 12
_APART = timedelta(days=31, hours=5, minutes=7)  # so that the month, the day and the hour all vary


def rehearse(
    name: str, trigger: Trigger, fields: dict[str, Node], inputs: Signature, timezone: str, findings: Findings
) -> None:
    """Reports what faults at every time that is tried. Only a wrong type is sure to fault at all others."""
    computed = {key: value for key in _KEYS if isinstance(value := getattr(trigger, key), Computed)}
    if not computed:
        return
    try:
        times = list(islice(_times(trigger.source, ZoneInfo(timezone)), _TIMES))
    except (KeyError, ValueError, OSError):  # an unknown zone, which has been reported
        return
    scopes = [{"trigger": {"name": name, "kind": "schedule", "at": at}} for at in times]
    for key, value in computed.items():
        outcomes = _outcomes(value, scopes, timezone)
        if key == "when":
            scopes = [scope for scope, outcome in zip(scopes, outcomes, strict=False) if outcome is True]
        if not outcomes or (key == "input" and _report_types(outcomes, fields[key], inputs, findings)):
            continue
        faults = [_fault(key, outcome, inputs) for outcome in outcomes]
        if all(faults):
            message = f"this faulted at each of the times that were tried, so no run would start: {faults[0]}"
            findings.warn(fields[key], message)


def _times(expression: str, zone: ZoneInfo) -> Iterator[str]:
    from cronsim import CronSim

    moment: datetime | None = datetime.now(zone)
    while moment and (moment := next(CronSim(expression, moment), None)):
        yield format_instant(from_datetime(moment.astimezone(UTC)))
        moment += _APART


def _outcomes(value: Computed, scopes: list[Json], timezone: str) -> list[Json | Fault]:
    """There are none for a value that needs a template or a package's filter: `check` runs neither."""
    needed: list[object] = []

    def withheld(*key: str) -> Any:
        needed.append(key)
        raise KeyError(key)

    compute: Callable[[Json], Json] = compile_value(
        value.source, Library(timezone, ZoneInfo, withheld, withheld)
    )
    outcomes: list[Json | Fault] = []
    for scope in scopes:
        try:
            outcomes.append(compute(scope))
        except Fault as fault:
            outcomes.append(fault)
    return [] if needed else outcomes


def _report_types(outcomes: list[Json], node: Node, inputs: Signature, findings: Findings) -> bool:
    reported = False
    if isinstance(node, Mapping) and all(isinstance(outcome, dict) for outcome in outcomes):
        for name, place in node.entries.items():
            kinds = {kind_of(outcome[name]) for outcome in outcomes}
            wanted = inputs.shape.key(name)
            refused = all(inputs.misfits({name: outcome[name]}) for outcome in outcomes)
            if wanted and refused and len(kinds) == 1 and not wanted.allows(kind := kinds.pop()):
                findings.error(place, f"this workflow takes {wanted} here, but this is {KIND_NAMES[kind]}.")
                reported = True
    return reported


def _fault(key: str, outcome: Json | Fault, inputs: Signature) -> str | None:
    if isinstance(outcome, Fault):
        return str(outcome)
    if key == "when" and not isinstance(outcome, bool):
        return f"it gives {describe(outcome)}, not a boolean."
    if key == "input":
        if not isinstance(outcome, dict):
            return f"it gives {describe(outcome)}, not a mapping."
        return next((f"input {misfit}" for misfit in inputs.misfits(outcome)), None)
    return None
