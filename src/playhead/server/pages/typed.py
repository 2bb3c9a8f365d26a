"""Reads what was typed into fields. A value is taken as it was shown, or else its field is refused."""

from collections.abc import Callable, Mapping
from contextlib import suppress

from msgspec import UNSET

from playhead.definition.inputs import InputMisfits, Inputs
from playhead.definition.workflow import Workflow
from playhead.documents.json_syntax import json_value
from playhead.resolve.inputs import as_if_kept, read_text
from playhead.resolve.shapes import kind_of
from playhead.server.pages.fields import Field, input_fields, json_field, schema_fields, written
from playhead.server.uploads import Received, as_input
from playhead.values.errors import InvalidFile, InvalidInput
from playhead.values.json import Json, decode, identical
from playhead.values.plain import plain
from playhead.values.schema import Misfit, Schema

Form = Mapping[str, str]

_BRACKETS = {"[": "array", "{": "object"}
_QUOTES = 'Text needs double quotes: "like this".'


class FieldErrors(InvalidInput):
    def __init__(self, reasons: dict[str, str]) -> None:
        """By the name of each field. The reason under "" is about no one field."""
        super().__init__("\n".join(reasons.values()))
        self.reasons = reasons


def as_typed(sent: Mapping[str, object]) -> dict[str, str]:
    """A browser sends every line end as CRLF, whatever was typed."""
    return {name: text.replace("\r\n", "\n") for name, text in sent.items() if isinstance(text, str)}


def subject_number(form: Form, name: str, noun: str) -> int:
    """That of the attempt or the version which the form showed."""
    if not ((text := form.get(name, "")).isdecimal() and len(text) < 10):
        raise InvalidInput(f"This form does not say which {noun} it is about. Reload its page.")
    return int(text)


def typed_input(workflow: Workflow, form: Form, uploads: Mapping[str, list[Received]]) -> Json:
    fields, files = input_fields(workflow), dict[str, Json]()
    for field in fields:
        if field.key is not None and field.name in uploads:
            try:
                files[field.key] = as_input(workflow, field.key, uploads[field.name])
            except ValueError as error:
                raise FieldErrors({field.name: _sentence(field.label, str(error))}) from None
            field.first = as_if_kept(files)[field.key]

    def misfits(given: Json) -> list[Misfit]:
        try:
            Inputs(workflow).accept(given)
        except InputMisfits as error:
            return error.misfits
        return []

    return _value(fields, form, misfits, {}) | files


def typed_payload(schema: Json, form: Form) -> Json:
    """`match` holds, as JSON, the keys that the wait fixes and that therefore have no fields."""
    fixed = _value([json_field("match", blank={})], form, Schema({"type": "object"}).misfits, {})
    fields = [] if "payload" in form else schema_fields("payload", schema, fixed)
    misfits = Schema(True if schema is None else schema).misfits
    return _value(fields or [json_field("payload", blank=None)], form, misfits, fixed)


def typed_result(schema: Json, form: Form) -> Json:
    fields = [] if "result" in form else schema_fields("result", schema)
    return _value(fields or [json_field("result")], form, Schema(schema).misfits, {})


def result_fields(schema: Json, suggestion: Json) -> list[Field]:
    """A suggestion that fields cannot hold exactly is given as JSON."""
    fields = schema_fields("result", schema)
    for field in fields:
        field.is_required &= field.blank is UNSET  # a program may well have printed nothing
        if suggestion is not None and field.key is None:
            field.first = suggestion
        elif isinstance(suggestion, dict) and field.key in suggestion:
            field.first = suggestion[field.key]
    held = {field.key: field.first for field in fields if field.first is not UNSET}
    keyed = dict(sorted(suggestion.items())) if isinstance(suggestion, dict) else None
    is_held = None in held or identical(dict(sorted(held.items())), keyed)
    if fields and (suggestion is None or (is_held and Schema(schema).accepts(suggestion))):
        return fields
    return [json_field("result", UNSET if suggestion is None else suggestion)]


def _value(fields: list[Field], form: Form, misfits: Callable[[Json], list[Misfit]], fixed: Json) -> Json:
    values, reasons = dict[str | None, Json](), dict[str, str]()
    for field in fields:
        try:
            if (value := _read(field, form)) is not UNSET:
                values[field.key] = value
            elif field.is_required or field.key is None:
                raise ValueError("it is required")
        except ValueError as error:
            reasons[field.name] = _sentence(field.label, _reason(error))
    value = values[None] if None in values else values | fixed
    by_key, is_readable = {field.key: field for field in fields}, not reasons
    for misfit in misfits(value) if is_readable or None not in by_key else ():
        if owner := by_key.get(None):
            reasons.setdefault(owner.name, _sentence(owner.label, str(misfit)))
        elif misfit.path and (owner := by_key.get(str(misfit.path[0]))):
            reasons.setdefault(
                owner.name, _sentence(owner.label, str(Misfit(misfit.path[1:], misfit.message)))
            )
        elif is_readable:
            reasons.setdefault("", _sentence("These do not fit together", str(misfit)))
    if reasons:
        raise FieldErrors(reasons)
    return value


def _read(field: Field, form: Form) -> Json:
    """Raises ValueError."""
    text = form.get(field.name)
    if field.is_upload:
        if text:
            raise ValueError("it takes a file, and text was sent")
        return field.first
    if field.offers_null and f"null.{field.name}" in form:
        return None
    if text is None:
        return field.blank if field.control == "json" else field.first
    if not (text if field.control == "text" else text.strip()):
        return field.blank
    if field.first is not UNSET and text == field.text.replace("\r\n", "\n").replace("\r", "\n"):
        return field.first  # a browser does not keep line ends as they were
    if field.control == "json":
        try:
            return json_value(text.encode())
        except ValueError as error:
            raise ValueError(f"this is not JSON: {error}. {_QUOTES}") from None
    if field.control == "choice":
        for choice in field.choices:
            if written(choice) == text:
                return choice
        raise ValueError(f"{text[:80]} is not one of its choices")
    return plain(text) if field.control == "text" else _data(field, plain(text))


def _data(field: Field, text: str) -> Json:
    shape, opening = field.shape, text.lstrip()[0]
    if opening == '"' and shape.allows("string"):
        with suppress(ValueError):
            return plain(decode(text))
    value = read_text(text, shape)
    if value == text and opening in _BRACKETS and shape.allows(_BRACKETS[opening]):
        raise ValueError(f"it begins with {opening} but is not JSON or YAML. {_QUOTES}")
    if not shape.allows(kind_of(value)):
        example = ", such as [a, b]" if shape.allows("array") else ""
        raise ValueError(f"it must be {shape}{example}")
    return value


def _reason(error: ValueError) -> str:
    if isinstance(error, InvalidFile):
        return f"{error.problems[0].message} {error.problems[0].suggestion or ''}"
    return str(error)


def _sentence(subject: str, reason: str) -> str:
    reason = reason.strip()
    return f"{subject}: {reason}" + ("" if reason.endswith((".", "?")) else ".")
