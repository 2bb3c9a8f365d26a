"""`set`, `fail`, `sleep`, `sleep_until`, `wait_for` and `emit`."""

import re

from playhead.definition.workflow import (
    Constant,
    EmitStep,
    FailStep,
    SetStep,
    SleepStep,
    SleepUntilStep,
    WaitStep,
)
from playhead.documents.nodes import Scalar
from playhead.resolve import grammar
from playhead.resolve.draft import Draft, ReadStep
from playhead.resolve.findings import is_absent
from playhead.resolve.schemas import read_schema
from playhead.resolve.shapes import ANY, NULL, TEXT, from_schema

_AN_ERROR = re.compile(r"\$\{\{\s*(steps\.\w+\.)?error\s*\}\}\s*")


def read_set(draft: Draft) -> ReadStep:
    node, reading = draft.fields["set"], draft.reading()
    return ReadStep(SetStep(reading.whole(node), id=draft.id), reading.shape(node))


def read_fail(draft: Draft) -> ReadStep:
    node, reading = draft.fields["fail"], draft.reading()
    if isinstance(node, Scalar) and _AN_ERROR.fullmatch(node.text):
        return ReadStep(FailStep(draft.value(node), id=draft.id), NULL)
    given = draft.findings.fields_or("message", node, "fail", grammar.FAILURE)
    error = {"code": "error", "message": f"{draft.id} failed"}
    for key, child in given.items():
        if key == "details":
            error[key] = reading.read(child)
        elif draft.findings.text(child, f"a failure's {key}") is not None:
            error[key] = reading.read(child, TEXT)
    return ReadStep(FailStep(reading.value(error, ("code", "message")), id=draft.id), NULL)


def read_sleep(draft: Draft) -> ReadStep:
    return ReadStep(SleepStep(draft.duration(draft.fields["sleep"]) or Constant(0), id=draft.id), NULL)


def read_sleep_until(draft: Draft) -> ReadStep:
    return ReadStep(SleepUntilStep(draft.instant(draft.fields["sleep_until"]), id=draft.id), NULL)


def read_wait(draft: Draft) -> ReadStep:
    fields, findings = draft.fields, draft.findings
    step = WaitStep(draft.reading().text(fields["wait_for"], "an event's name"), id=draft.id)
    if (match := fields.get("match")) and not is_absent(match):
        step.match = draft.value(match)
        if not (isinstance(match, Scalar) and not isinstance(step.match, Constant)):
            findings.mapping(match, "match")
    if "since" in fields:
        step.since = draft.instant(fields["since"])
    if "schema" in fields:
        step.schema = read_schema(fields["schema"], "the event's schema", findings)
    return ReadStep(step, from_schema(step.schema) if step.schema else ANY)


def read_emit(draft: Draft) -> ReadStep:
    payload = draft.value(draft.fields["with"]) if "with" in draft.fields else Constant(None)
    name = draft.reading().text(draft.fields["emit"], "an event's name")
    return ReadStep(EmitStep(name, payload, id=draft.id), NULL)
