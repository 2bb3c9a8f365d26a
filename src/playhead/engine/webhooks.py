"""Turns an HTTP request into a firing of a webhook trigger."""

import logging
import os
from contextlib import suppress
from urllib.parse import unquote_plus

from msgspec import Struct

from playhead.connectors import secrets
from playhead.definition.pinned import Pinned
from playhead.definition.workflow import Computed, Trigger
from playhead.engine.signatures import Headers, UnusableSecret, is_authentic
from playhead.engine.webhook_bodies import body_of, facts_in, form
from playhead.values.errors import PlayheadError
from playhead.values.files import File
from playhead.values.json import Json
from playhead.values.secrets import MASK

_CREDENTIALS = {
    "authorization",
    "cookie",
    "proxy-authorization",
    "stripe-signature",
    "svix-signature",
    "webhook-signature",
    "x-api-key",
    "x-gitlab-token",
    "x-hub-signature",
    "x-hub-signature-256",
    "x-slack-signature",
}
_REASON_CHARACTERS = 500

_log = logging.getLogger("playhead")


class NotAuthentic(PlayheadError):
    """Whoever sent a delivery has not shown that they know its secret."""


class Challenge(Exception):
    """The sender is trying the address out. Nothing fires, and the message is the answer that it wants."""


class Posted(Struct):
    """A request, as it arrived."""

    headers: Headers
    query: bytes
    body: bytes


def authenticate(place: str, trigger: Trigger, posted: Posted, now: int) -> None:
    """The sender is not told whether the fault is on this side. Raises Challenge too."""
    try:
        if is_authentic(trigger, _secret_of(trigger), posted.headers, posted.body, now):
            if trigger.source == "slack":
                _heed_challenge(posted)
            return
    except UnusableSecret:
        _log.warning("The webhook %s refuses every delivery: %s.", place, secret_problem(trigger))
    raise NotAuthentic("The signature is missing, wrong or out of date.")


def _heed_challenge(posted: Posted) -> None:
    with suppress(ValueError):  # it is recorded as a fault when the trigger fires
        match body_of(posted.headers, posted.body, "slack"):
            case {"type": "url_verification", "challenge": str(challenge)}:
                raise Challenge(challenge)
            case {"ssl_check": "1"}:
                raise Challenge("")


def secret_problem(trigger: Trigger) -> str | None:
    """Why no delivery can be authentic in this process."""
    try:
        is_authentic(trigger, _secret_of(trigger), {}, b"", 0)
    except UnusableSecret as error:
        return f"its secret ({', '.join(secrets.named_in(trigger.secret)) or 'in the workfile'}) {error}"
    return None


def facts_of(pinned: Pinned, trigger: Trigger, posted: Posted, files: list[File]) -> dict[str, Json]:
    """What `trigger` holds of the request. Adds to `files`. Raises ValueError if it cannot be read."""
    hidden = secrets.Hidden.named(pinned.secrets).including((_secret_of(trigger),))
    # As it reads in a query or a form, if the sender has not escaped it.
    hidden = hidden.including(
        tuple(unquote_plus(text) for text in hidden.texts if "+" in text or "%" in text)
    )

    def masked(value: Json) -> Json:
        """A secret that is too short to be searched for can still be a whole value."""
        if isinstance(value, dict):
            return {name: masked(item) for name, item in value.items()}
        return (
            list(map(masked, value)) if isinstance(value, list) else MASK if value in hidden.texts else value
        )

    left_out = _CREDENTIALS | {trigger.header}
    headers = {name: value for name, value in posted.headers.items() if name not in left_out}
    try:
        facts = {
            "headers": masked(headers),
            "query": masked(form(posted.query)),
            **facts_in(posted.headers, posted.body, trigger.source, files),
        }
    except ValueError as error:
        # It may quote the body's keys, and it is stored.
        reason = hidden.in_messages.text(str(error))[:_REASON_CHARACTERS]
        raise ValueError("".join(c if c.isprintable() else "?" for c in reason)) from None
    if trigger.source == "slack" and isinstance(body := facts["body"], dict) and "token" in body:
        facts["body"] = body | {"token": MASK}  # Slack's older proof, which other receivers may still trust
    return {name: hidden.in_results.value(value) for name, value in facts.items()}


def _secret_of(trigger: Trigger) -> str:
    """Empty if any part of it is."""
    secret = trigger.secret
    if isinstance(secret, Computed):
        is_set = all(os.environ.get(name, "").strip() for name in secrets.named_in(secret))
        return (is_set and secrets.settled(secret.source)) or ""
    return secret.value if secret else ""
