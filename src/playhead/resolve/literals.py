"""Warns of literals in an expression that cannot do what was meant, which may show only after months."""

from collections.abc import Iterator
from contextlib import suppress
from typing import get_args

from playhead.expressions.analysis import Usage, checked_expression
from playhead.expressions.filters.local_calendar import FIRST_DAYS
from playhead.expressions.jinja import nodes
from playhead.expressions.trees import constant, label, path_parts
from playhead.history.events import StepStatus
from playhead.resolve.findings import Findings
from playhead.resolve.usages import Locate
from playhead.values.times import parse_duration

_STATUSES = get_args(StepStatus)


def warn_of_literals(source: str, usage: Usage, locate: Locate, findings: Findings) -> None:
    has_dates = "shift" in usage.filters or "start_of" in usage.filters
    if has_dates or any(read.path[-1] in ("status", "now") for read in usage.reads):
        for node in nodes.Output([checked_expression(source)[0]]).find_all(nodes.Expr):
            for literal, message, advice in _doubts(node):
                findings.warn(locate(literal), message, advice)


def _doubts(node: nodes.Expr) -> Iterator[tuple[str, str, str]]:
    match node:
        case nodes.Compare(ops=[nodes.Operand(op="eq" | "ne" | "in" | "notin", expr=other)]):
            for subject, value in ((node.expr, other), (other, node.expr)):
                for text in _texts(value) if _is_status(subject) else ():
                    if text not in _STATUSES:
                        advice = f"A step's statuses are: {', '.join(_STATUSES)}."
                        yield text, f'{label(subject)} is never "{text}".', advice
        case nodes.Filter(name="shift", args=[nodes.Const(value=str(text))]) if not _is_duration(text):
            advice = "Its units are ms, s, m, h and d; for the calendar, write shift(months=1)."
            yield text, f'"{text}" is not a duration, so shift will fault.', advice
        case nodes.Filter(name="start_of", args=[nodes.Const(value=str(text)), *_]) if text not in FIRST_DAYS:
            advice = f"Its units are: {', '.join(FIRST_DAYS)}."
            yield text, f'"{text}" is not a unit, so start_of will fault.', advice
        case nodes.Add(left=nodes.Name(name="now"), right=nodes.Const(value=str(text))) if _is_duration(text):
            yield text, f'now is text, so + only appends "{text}" to it.', f"Write now | shift('{text}')."


def _is_status(node: nodes.Expr) -> bool:
    base, keys = path_parts(node)
    return label(base) == "steps" and len(keys) == 2 and constant(keys[1]) == "status"


def _texts(node: nodes.Expr) -> list[str]:
    values = map(constant, node.items if isinstance(node, nodes.List | nodes.Tuple) else [node])
    return [value for value in values if isinstance(value, str)]


def _is_duration(text: str) -> bool:
    with suppress(ValueError):
        parse_duration(text.lstrip().removeprefix("-"))
        return True
    return False
