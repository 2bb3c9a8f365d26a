"""The fields that a link asks for, and the payload in what is posted to it."""

import re
from collections.abc import Mapping

from litestar.exceptions import ClientException

from playhead.engine.links import Invitation
from playhead.engine.webhook_bodies import BodyTooLarge, body_of, form
from playhead.resolve.shapes import referred
from playhead.server.pages.fields import Field, json_field, schema_fields
from playhead.server.pages.typed import Form, as_typed, typed_payload
from playhead.values import limits
from playhead.values.json import Json

_FORM = "application/x-www-form-urlencoded"
_OF_THE_PAGE = re.compile(rb"(?:^|&)once=[0-9a-z]{16}(?:&|$)")
_LIKE_A_FORM = re.compile(rb'[^\s{\["=]+=')
_FORM_BYTES = limits.MIB  # it is read on the loop
_SAYING_NOTHING = {"type", "title", "description"}


class Question:
    def __init__(self, invitation: Invitation) -> None:
        schema, fixed = invitation.schema, invitation.fixed
        told = schema if isinstance(schema, dict) else {}
        if isinstance(target := referred(told.get("$ref"), schema), dict):
            told = target | told
        self._schema, self.fields = schema, schema_fields("payload", schema, fixed) if told else []
        if fixed:  # their values are not known here, so what ties fields together is left to the engine
            kept = {key: told[key] for key in told.keys() & {"type", "properties", "$defs", "definitions"}}
            self._schema = kept | {"required": [key for key in told.get("required", []) if key not in fixed]}
        if not (self.fields or told.get("properties")) and told.keys() - _SAYING_NOTHING:
            self.fields = [json_field("payload", blank=None)]

    @property
    def verdict(self) -> Field | None:
        """The one question of yes or no, which is asked with two buttons."""
        found = [field for field in self.fields if field.options.keys() == {"true", "false"}]
        found = [field for field in found if field.is_required or len(self.fields) == 1]
        return found[0] if len(found) == 1 else None

    def answer(self, typed: Form) -> Json:
        """Raises FieldErrors."""
        names = {name for field in self.fields for name in (field.name, f"null.{field.name}")}
        return (
            typed_payload(self._schema, {name: typed[name] for name in names & {*typed}}) if names else None
        )


def page_form(headers: Mapping[str, str], body: bytes) -> Form | None:
    """None unless the link's own page sent it."""
    if not (_kind(headers) == _FORM and _LIKE_A_FORM.match(body) and _OF_THE_PAGE.search(body)):
        return None
    if len(body) > _FORM_BYTES:
        raise BodyTooLarge("The answer is too long. Go back and shorten it.")
    try:
        return as_typed(form(body))
    except ValueError as error:
        raise _unreadable(error) from None


def posted(invitation: Invitation, headers: Mapping[str, str], body: bytes) -> Json:
    """JSON whatever it is called, as `curl -d` calls everything a form; or else a service's own form."""
    kind = _kind(headers)
    is_form = kind == "multipart/form-data" or (kind == _FORM and bool(_LIKE_A_FORM.match(body)))
    stated = headers["content-type"] if is_form or kind.endswith("json") else ""
    told = {
        "content-type": stated if is_form else f"application/json;{stated.partition(';')[2]}",
        "content-encoding": headers.get("content-encoding", ""),
    }
    try:
        given = body_of(told, body, "")
    except ValueError as error:
        raise _unreadable(error) from None
    if not is_form or not given or not (question := Question(invitation)).fields:
        return given
    # A form has only text, so the schema says which of it is a number or a boolean.
    keyed = [field for field in question.fields if field.key is not None]
    if not keyed or len(body) > _FORM_BYTES or not all(isinstance(given.get(f.key, ""), str) for f in keyed):
        return given
    return given | question.answer({field.name: given[field.key] for field in keyed if field.key in given})


def _kind(headers: Mapping[str, str]) -> str:
    return headers.get("content-type", "").partition(";")[0].strip().lower()


def _unreadable(error: ValueError) -> ClientException:
    reason = str(error).rstrip(".")
    return ClientException(f"{reason[:1].upper()}{reason[1:]}.")
