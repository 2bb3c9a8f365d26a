"""The token that lets a program or a person in."""

import os
import re
import secrets

from playhead.values.errors import InvalidInput

_SHORTEST = 16


def configured_token() -> str | None:
    """PLAYHEAD_TOKEN, less the line end that a file may have given it."""
    token = os.environ.get("PLAYHEAD_TOKEN")
    if token is not None and not re.fullmatch(rf"[!-~]{{{_SHORTEST},}}", token := token.strip()):
        raise InvalidInput(
            f"PLAYHEAD_TOKEN must be at least {_SHORTEST} ASCII characters, with no space. "
            "Set a longer one, or unset it to have one made."
        )
    return token


def new_token() -> str:
    return secrets.token_urlsafe(32)
