"""Puts secrets into an attempt, and keeps them out of how it ended."""

import os
from collections.abc import Callable, Iterator
from operator import attrgetter

from playhead.connectors.api import ActionError
from playhead.connectors.attempt import Attempt
from playhead.connectors.redaction import SHORTEST_IN_MESSAGES, SHORTEST_IN_RESULTS, Redactor, redactor
from playhead.definition.pinned import Pinned
from playhead.definition.workflow import Computed, Value
from playhead.values.json import Json
from playhead.values.secrets import MASK, SecretSlot


class Hidden:
    """The texts that nothing recorded about an attempt may hold."""

    def __init__(self, texts: tuple[str, ...], given: tuple[str, ...] = ()) -> None:
        self.texts = texts
        self._given = given  # those among them that are in the step's own `env` or `with`

    @classmethod
    def named(cls, names: list[str]) -> "Hidden":
        return cls(_values(names)) if names else _NOTHING

    @classmethod
    def of(cls, attempt: Attempt, variables: list[str]) -> "Hidden":
        """`variables` are the run's `masked_variables`."""
        if not (variables or attempt.secrets or attempt.links):
            return _NOTHING
        # A retry after an upgrade has the secrets of its first attempt, which the file may no longer name.
        names = sorted({*variables, *(slot.name for slot in attempt.secrets or ())})
        given = {slot.name for slot in attempt.secrets or () if slot.path[0] == "arguments"}
        links = tuple(text for url in attempt.links.values() for text in (url, url.rpartition("/")[2]))
        return cls(_values(names) + links, _values(sorted(given)) + links)

    def including(self, texts: tuple[str, ...]) -> "Hidden":
        return Hidden(self.texts + texts, self._given) if texts else self

    @property
    def in_results(self) -> Redactor:
        return redactor(self.texts, SHORTEST_IN_RESULTS, self._given)

    @property
    def in_messages(self) -> Redactor:
        return redactor(self.texts, SHORTEST_IN_MESSAGES)


_NOTHING = Hidden(())


def masked_variables(pinned: Pinned) -> list[str]:
    """A run's secrets, and the providers' keys if a model of it may use one that no workfile names."""
    for pins in pinned.all_pins():
        for name, pin in pins.connectors.items():
            if (pin.origin, pin.use) == ("builtin", "model"):
                config = pinned.workfile(pins.workflow.path).workflow.configs.get(name)
                if config and not _surely_names_key_or_server(as_written(config)):
                    from playhead.connectors import model_keys

                    return [*pinned.secrets, *model_keys.VARIABLES]
    return pinned.secrets


def _surely_names_key_or_server(config: Json) -> bool:
    """An input or a secret may leave either empty, and the model then falls back on the environment."""
    given = (config.get(key) for key in ("api_key", "base_url")) if isinstance(config, dict) else ()
    return any(isinstance(text, str) and settled(text) for text in given)


def _values(names: list[str]) -> tuple[str, ...]:
    return tuple(filter(None, map(os.environ.get, names)))


def as_written(value: Value) -> Json:
    """With its expressions, and so the names of its secrets, in place."""
    return value.source if isinstance(value, Computed) else value.value


def named_in(value: Value | None) -> Iterator[str]:
    if isinstance(value, Computed):
        yield from named_in_source(value.source)


def filled(attempt: Attempt) -> tuple[Json, Json]:
    """The attempt's arguments and config, with each slot holding its environment variable."""
    if not attempt.secrets:
        return attempt.arguments, attempt.config
    values = {"arguments": attempt.arguments, "config": attempt.config}
    # From the right, so that the offsets of the slots still to be filled stay true.
    for slot in sorted(attempt.secrets, key=attrgetter("offset"), reverse=True):
        if (secret := attempt.links.get(slot.name) or os.environ.get(slot.name)) is None:
            raise ActionError("error", f"the secret {slot.name} is no longer set in the environment")
        values = _with_secret(values, slot, secret, 0)
    return values["arguments"], values["config"]


def _with_secret(value: Json, slot: SecretSlot, secret: str, depth: int) -> Json:
    if depth == len(slot.path):
        return value[: slot.offset] + secret + value[slot.offset + len(MASK) :]
    copy = value.copy()
    copy[slot.path[depth]] = _with_secret(value[slot.path[depth]], slot, secret, depth + 1)
    return copy


def named_in_source(source: Json) -> Iterator[str]:
    from playhead.expressions.analysis import analyse
    from playhead.expressions.splitting import expressions_in

    return filter(None, (analyse(expression).secret for expression in expressions_in(source)))


def settled(text: str) -> str | None:
    """Text as a workfile has it, with its secrets filled in. None if one is unset, or it needs a run."""
    if "${{" not in text:
        return text
    found = pieces(text, os.environ.get)
    return None if None in found else "".join(filter(None, found))


def pieces(text: str, secret: Callable[[str], str | None]) -> list[str | None]:
    """A text's literal parts, what `secret` gives for each secret's name, and None for other expressions."""
    from playhead.expressions.analysis import analyse
    from playhead.expressions.splitting import split

    def value(expression: str) -> str | None:
        return secret(name) if (name := analyse(expression).secret) else None

    return [part if isinstance(part, str) else value(part.source) for part in split(text)]
