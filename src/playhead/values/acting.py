"""Who is asking, and why: it is recorded with whatever starts or steers a run."""

import getpass
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import Context, ContextVar, copy_context
from functools import cache

from playhead.values.errors import InvalidInput

_LONGEST = 1000
_NOBODY = None, None

_acting: ContextVar[tuple[str | None, str | None]] = ContextVar("acting", default=_NOBODY)


@contextmanager
def acting(actor: str | None = None, reason: str | None = None) -> Iterator[None]:
    """What the engine is asked within this is recorded as that actor's, and not as the system user's."""
    for noun, text in (("actor", actor), ("reason", reason)):
        if text is not None and not (isinstance(text, str) and len(text) <= _LONGEST and _is_text(text)):
            raise InvalidInput(f"The {noun} must be text of at most {_LONGEST:,} characters.")
    outer = _acting.get()
    token = _acting.set((actor or outer[0], reason or outer[1]))
    try:
        yield
    finally:
        _acting.reset(token)


def context_without_actor() -> Context:
    """A copy of the caller's variables, for what it sets off that is a run's work and not its own."""
    context = copy_context()
    if _acting in context:
        context.run(_acting.set, _NOBODY)
    return context


def who() -> tuple[str, str | None]:
    """The actor and the reason."""
    actor, reason = _acting.get()
    return actor or _system_user(), reason


def _is_text(text: str) -> bool:
    return not any(character == "\0" or "\ud800" <= character <= "\udfff" for character in text)


@cache
def _system_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"uid {os.getuid()}"
