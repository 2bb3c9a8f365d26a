"""What others ask of a run through its inbox. A stored format: add fields only with defaults."""

from typing import TypeVar

import msgspec
from msgspec import Struct

from playhead.history.events import AttemptEnded, ChildEnded, Decision, Reason
from playhead.history.packing import Packer
from playhead.values.acting import who
from playhead.values.errors import DamagedHistory
from playhead.values.json import Json


class Asked(Struct, kw_only=True):
    """By a person, or a service."""

    actor: str | None = None
    note: str | None = None


class Signal(Asked, tag="signal"):
    name: str
    payload: Json = None
    by_link: str | None = None  # the id of the link that sent it


class Cancel(Asked, tag="cancel"):
    force: bool = False
    reason: Reason | None = None  # a parent's, where it is not an operator's


class Settle(Asked, tag="settle"):
    position: str
    attempt: int
    decision: Decision
    result: Json = None


class Keep(Asked, tag="keep"):
    """Old results stand at the places that match, where a fork holds now or would later."""

    pattern: str


class Delivered(Asked, tag="delivered"):
    """An event for one wait."""

    position: str
    name: str
    payload: Json = None
    link: str | None = None  # the hash of the payload, if it is among the run's large values instead
    kept: bool = False  # if that wait has ended, a later one of the run that has a `match` may take it
    early: bool = False  # that wait may have yet to begin
    carried: bool = False  # into a fork, where that wait takes it if it still fits
    by_link: str | None = None


class Answered(Struct, tag="answered"):
    """From a thread that went on after its attempt was given up."""

    ended: AttemptEnded
    key: str | None = None  # the attempt's, as its run may have been deleted, and the id given to another


class Admit(Struct, tag="admit"):
    """There is room in the run's lane."""


class ChildReport(Struct, tag="child"):
    """From a child that heads a tree of its own."""

    child: str
    status: str = "running"  # or "waiting" or "held"
    ended: ChildEnded | None = None


class Upgrade(Asked, tag="upgrade"):
    """It stays in the inbox until it has been carried out or refused, by whoever has the tree then."""

    resolution: str
    folder: str
    rename: dict[str, str] = {}
    drop: list[str] = []


Message = Upgrade | Signal | Cancel | Settle | Keep | Delivered | Answered | Admit | ChildReport

A = TypeVar("A", bound=Asked)

_decoder: msgspec.json.Decoder[Message] = msgspec.json.Decoder(Message)


def signed(message: A) -> A:
    message.actor, message.note = who()
    return message


def decode_message(data: bytes) -> Message:
    try:
        return _decoder.decode(data)
    except msgspec.DecodeError as error:
        raise DamagedHistory(f"A message to the run cannot be read: {error}.") from error


def opened(data: bytes, packer: Packer) -> Message:
    """With its payload, wherever that is kept."""
    if isinstance(message := decode_message(data), Delivered) and message.link:
        message.payload, message.link = packer.load(message.link), None
    return message
