"""A connector's `limit`."""

import re

from playhead.definition.workflow import Limit
from playhead.documents.nodes import Node
from playhead.resolve import grammar
from playhead.resolve.findings import Findings
from playhead.resolve.scope import Scope
from playhead.resolve.shapes import ANY, Shape
from playhead.resolve.values import Checks, Reading
from playhead.values.times import parse_duration

_UNITS = {"sec": "s", "second": "s", "min": "m", "minute": "m", "hour": "h", "day": "d"}
_RATE = re.compile(r"([0-9]{1,9}) */ *([0-9.]*) *([a-z]+?)(?:(?<=[a-z]{3})s)?")


def read_limit(node: Node, inputs: Shape, checks: Checks) -> Limit:
    findings, limit = checks.findings, Limit()
    fields = findings.fields(node, "a limit", grammar.LIMIT)
    if not fields.keys() & {"rate", "at_once"}:
        findings.error(node, "this limits nothing.", "Write {rate: 5/s}, {at_once: 3}, or both.")
    if "rate" in fields:
        _read_rate(fields["rate"], limit, findings)
    if "at_once" in fields:
        limit.at_once = findings.count(fields["at_once"], "at_once")
    limit.name = findings.literal(fields.get("name"), "a limit's name")
    if "key" in fields:
        reading = Reading(checks, Scope({"inputs": inputs}, limit="The key of a limit may read only inputs."))
        limit.key, _ = reading.expression(fields["key"], "key", ANY)
    return limit


def _read_rate(node: Node, limit: Limit, findings: Findings) -> None:
    if (text := findings.literal(node, "a rate")) is None:
        return
    try:
        count, number, unit = _RATE.fullmatch(text.strip().lower()).groups()  # type: ignore[union-attr]
        limit.rate, limit.per = int(count), parse_duration((number or "1") + _UNITS.get(unit, unit))
    except (AttributeError, ValueError):
        limit.rate = None
    if not limit.rate or limit.per < 0.001:
        findings.wrong(node, "a rate", "a whole number for a time, such as 5/s, 100/m or 1/2s")
