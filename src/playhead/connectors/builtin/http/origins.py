"""Whether a workfile itself says where a request goes, which it must before credentials go along."""

import re
from collections.abc import Callable, Iterable

from playhead.connectors import secrets
from playhead.definition.workflow import Constant, Value

# Any other header may be a credential.
HARMLESS_HEADERS = ("accept", "accept-language", "content-type", "range", "user-agent")

_DATA = "{"  # stands for an expression, and also begins a place that `path` fills
_SITE = re.compile(r"(?:[^/?#{]*://)?+[^/?#{]*[^/?#{:](?=[/?#]|\Z)")


def has_credentials(settings: Iterable[str], headers: Iterable[str]) -> bool:
    """By the keys of a config, and those of its `headers`."""
    return "auth" in settings or any(name.lower() not in HARMLESS_HEADERS for name in headers)


def written_site(arguments: Value, secret: Callable[[str], str]) -> str | None:
    """A step's `url` up to its path, unless data has a say in that. `secret` gives one's value by name."""
    given = secrets.as_written(arguments)
    url = given.get("url") if isinstance(given, dict) else None
    if not isinstance(url, str):
        return None
    if not isinstance(arguments, Constant):
        url = "".join(_DATA if piece is None else piece for piece in secrets.pieces(url, secret))
    site = _SITE.match(url.strip())
    return site[0] if site else None
