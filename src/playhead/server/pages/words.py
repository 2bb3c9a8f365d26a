"""Values and events as text for people."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from playhead.history import events
from playhead.history.effects import NOT_DONE, UNCONFIRMED
from playhead.history.events import Event
from playhead.server.pages.times import span
from playhead.values.json import Json, as_text, encode
from playhead.values.times import format_duration

_EXCERPT_CHARACTERS = 2000
_EXCERPT_LINES = 40
_FLAT_ITEMS = 8
_FLAT_CHARACTERS = 28
_TERMINAL_CODE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])")
_SENTENCE_END = re.compile(r"(?<=[.?]) (?=[A-Z`])")
_COMMAND = re.compile(r"[`(]playhead [a-z]|: playhead [a-z]")
_VERDICTS = {True: "took effect, as confirm found", False: "had no effect, as confirm found"}

Token = tuple[str, str]  # its kind, for colouring, and its text


class Excerpt(NamedTuple):
    tokens: list[Token]
    is_whole: bool


def excerpt(value: Json) -> Excerpt:
    """Text as it is and anything else as indented JSON, at a cost that does not grow with the value."""
    tokens: list[Token] = []
    room, lines = _EXCERPT_CHARACTERS, _EXCERPT_LINES
    for kind, text in [("plain", value)] if value and isinstance(value, str) else _tokens(value, "\n"):
        kept = "\n".join(text[:room].split("\n")[: lines + 1])
        tokens.append((kind, kept))
        if kept != text:
            return Excerpt(tokens, False)
        room, lines = room - len(kept), lines - kept.count("\n")
    return Excerpt(tokens, True)


def _tokens(value: Json, newline: str) -> Iterator[Token]:
    if not isinstance(value, dict | list):
        yield "string" if isinstance(value, str) else "literal", _scalar(value)
        return
    is_mapping, inner = isinstance(value, dict), newline + "  "
    is_flat = not value or (not is_mapping and _is_short(value))
    yield "plain", "{" if is_mapping else "["
    for place, key in enumerate(value):
        yield "plain", (", " if is_flat else "," + inner) if place else "" if is_flat else inner
        if is_mapping:
            yield from (("key", _scalar(key)), ("plain", ": "))
        yield from _tokens(value[key if is_mapping else place], inner)
    yield "plain", ("" if is_flat else newline) + ("}" if is_mapping else "]")


def _is_short(items: Json) -> bool:
    head = list(islice(items, _FLAT_ITEMS + 1))
    if len(head) > _FLAT_ITEMS or any(isinstance(item, dict | list) for item in head):
        return False
    return sum(len(_scalar(item)) for item in head) <= _FLAT_CHARACTERS


def _scalar(value: Json) -> str:
    return encode(value[:_EXCERPT_CHARACTERS] if isinstance(value, str) else value).decode()


def uncoloured(text: str) -> str:
    """Less the codes that a program sends to a terminal."""
    return _TERMINAL_CODE.sub("", text)


def without_commands(refusal: str) -> str:
    """Less its advice for the command line, which follows the cause."""
    cause, *advice = _SENTENCE_END.split(refusal)
    return " ".join([cause, *(sentence for sentence in advice if not _COMMAND.search(sentence))])


def caption(event: Event) -> str:
    """What happened, to follow the position or "The run"."""
    if isinstance(event, events.StepEnded | events.RunEnded):
        verb = event.status if event.status in ("completed", "failed") else f"was {event.status}"
        return f"{verb}: {event.error['code']}" if event.error else verb
    if isinstance(event, events.AttemptStarted) and event.confirm:
        return f"asked {event.action} to confirm whether it took effect"
    if isinstance(event, events.AttemptEnded):
        if event.confirmed or event.code == NOT_DONE:
            return _VERDICTS[bool(event.confirmed)]
        if event.code == UNCONFIRMED:
            return "heard that confirm cannot tell"
    return _CAPTIONS[event.type](event) if event.type in _CAPTIONS else event.type


_CAPTIONS: dict[str, Callable[[Any], str]] = {
    "run_started": lambda e: (
        f"took over from {e.upgraded_from}" if e.upgraded_from else "was queued" if e.queued else "started"
    ),
    "continued": lambda e: "went on from there: the events so far restate where it stood",
    "passed_over": lambda e: "was passed over: an upgrade added it too late" if e.value else "began",
    "committed": lambda e: "is covered by an earlier run's commit" if e.value else "may yet be undone",
    "resumed": lambda e: "was taken up",
    "guard": lambda e: f"found its {e.guard} condition {as_text(e.value)}",
    "branch": lambda e: "took no branch" if e.taken is None else f"took the branch {e.taken}",
    "evaluated": lambda e: f"evaluated {e.key}",
    "fault": lambda e: f"had a fault: {e.message}",
    "refused": lambda e: f"could not start its child: {e.message}",
    "attempt_started": lambda e: f"began attempt {e.attempt} of {e.action}",
    "attempt_ended": lambda e: f"ended attempt {e.attempt}: {e.outcome}" + (f", {e.code}" if e.code else ""),
    "injected": lambda e: "was given a recorded outcome",
    "retry": lambda e: f"will make attempt {e.attempt} in {format_duration(e.delay)}",
    "held": lambda e: f"was held: {e.message}",
    "settled": lambda e: f"was settled: {e.decision}",
    "confirming": lambda e: "began the look-up of its confirm",
    "confirmed": lambda e: _VERDICTS[e.done],
    "abandoned": lambda e: "lost its race, and was left unsettled",
    "dispatch_failed": lambda e: f"could not start: {e.message}",
    "released": lambda e: "was released",
    "iteration": lambda e: f"began iteration {e.index:,}",
    "state": lambda e: f"entered the state {e.name}",
    "timer_set": lambda e: f"set a timer of {span(e.at, e.due)} ({e.purpose})",
    "timer_fired": lambda e: f"reached its timer ({e.purpose})",
    "wait_started": lambda e: f"began to wait for {e.name}",
    "wait_ended": lambda e: f"{'received' if e.outcome == 'event' else 'gave up waiting for'} {e.name}",
    "emitted": lambda e: f"published {e.name}",
    "stop_after": lambda e: f"decided to {e.decision}",
    "child_started": lambda e: "started a child run",
    "child_ended": lambda e: f"saw its child end: {e.status}",
    "cancel_requested": lambda e: "was asked to cancel",
    "versions_accepted": lambda e: "accepted other versions of its packages",
    "keep_requested": lambda e: f"was asked to keep the earlier results at {e.pattern}",
    "fallback": lambda e: (
        "began" if e.error is None else f"kept its failure from an earlier run: {e.error['code']}"
    ),
    "caught": lambda e: "failed, and its on_error block took over",
    "undone": lambda e: f"ended its undo block: {e.status}",
}
