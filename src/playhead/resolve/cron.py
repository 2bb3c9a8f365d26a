"""Checks a schedule's cron expression."""

import re
from datetime import datetime

from playhead.documents.nodes import Node
from playhead.resolve.findings import Findings, nearest

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_FIELDS = 5
_FORM = 'Write minute, hour, day of month, month and day of week, such as "30 2 * * MON-FRI".'
_ANY_START = datetime(2000, 1, 1)  # the calendar repeats within the years that cronsim searches
_DAYS = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"]
_DAY = f"({'|'.join(_DAYS)}|[0-7])"
_DAY_RANGE = re.compile(rf"(?<![^,]){_DAY}-{_DAY}(?:/([1-9]))?(?![^,])", re.IGNORECASE)
_WEEKS_OF_MONTH = {"1-7": 1, "8-14": 2, "15-21": 3, "22-28": 4}
_CYCLES = (
    (60, "minutes start again each hour"),
    (24, "hours start again each day"),
    (31, "days start again each month"),
    (12, "months start again each year"),
    (7, "days start again each week"),
)


def read_cron(node: Node, findings: Findings) -> str:
    """Its five fields, with a space between each two."""
    from cronsim import CronSim, CronSimError

    text = findings.literal(node, "a schedule")
    if text is None:
        return ""
    fields = _NICKNAMES.get(text.strip().lower(), text).split()
    if len(fields) == _FIELDS:
        fields[-1] = _DAY_RANGE.sub(_past_the_weekend, fields[-1])
    expression = " ".join(fields)
    if expression.startswith("@"):
        findings.error(node, f'unknown schedule "{text}".', nearest(expression, _NICKNAMES, "named ones"))
    elif len(fields) != _FIELDS:
        findings.error(node, f"a schedule has {_FIELDS} fields, and this has {len(fields)}.", _FORM)
    else:
        try:
            next(CronSim(expression, _ANY_START))
        except CronSimError as error:
            advice = 'Write * in place of "?".' if "?" in fields else _FORM
            findings.error(node, f'the schedule "{expression}" has a {str(error).lower()}.', advice)
        except StopIteration:
            findings.error(node, f'the schedule "{expression}" names no day that exists.')
        else:
            _check_steps(fields, node, findings)
            _check_days(fields, node, findings)
    return expression


def _past_the_weekend(days: re.Match[str]) -> str:
    """cronsim takes only a range that rises, and its week starts on Sunday."""
    first, last = (int(day) if day.isdigit() else _DAYS.index(day.upper()) for day in days.group(1, 2))
    if first <= last:
        return days[0]
    return ",".join(_DAYS[day % 7] for day in range(first, last + 8, int(days[3] or 1)))


def _check_steps(fields: list[str], node: Node, findings: Findings) -> None:
    for field, (length, cycle) in zip(fields, _CYCLES, strict=True):
        for step in map(int, re.findall(r"/([0-9]+)", field)):
            if step > length:
                advice = 'List the times, in several triggers if need be, or thin them out with "when".'
                findings.error(node, f"a schedule cannot have a step of {step} here, as its {cycle}.", advice)


def _check_days(fields: list[str], node: Node, findings: Findings) -> None:
    minute, hour, days, month, weekdays = fields
    if {days, weekdays} & {"*", "*/1"}:
        return
    if days.startswith("*") or weekdays.startswith("*"):
        either = f"{minute} {hour} {days.replace('*', '1-31')} {month} {weekdays.replace('*', '0-7')}"
        findings.warn(
            node,
            f"this fires only on days that match both {days} and {weekdays}, as a day field starts with *.",
            f'If either is enough, write "{either}". If not, write * for one, and test it in "when".',
        )
        return
    # Whoever picks a week with # or L does not take the days of the month for a way to do that.
    if re.search("[#Ll]", weekdays):
        return
    if days in _WEEKS_OF_MONTH and re.fullmatch(_DAY, weekdays.upper()):
        advice = (
            f'For the day that is both, write "{minute} {hour} * {month} {weekdays}#{_WEEKS_OF_MONTH[days]}".'
        )
    else:
        advice = 'For the days that are both, write * for one, and test it in "when".'
    noun = "day" if days.isdigit() else "days"
    findings.warn(node, f"this fires on {noun} {days} and also on every {weekdays}.", advice)
