"""What a built-in connector asks of the machine before an attempt."""

from importlib.util import find_spec
from typing import NamedTuple

from playhead.values.json import Json


class Needs(NamedTuple):
    folder: bool = False  # the workfile's
    extra: tuple[str, str] | None = None  # an optional extra, and a module that it installs


def is_absolute(source: Json) -> bool:
    """Whether a path is absolute, whatever the expressions in it may give."""
    return isinstance(source, str) and source.startswith("/")


def missing_extra(extra: str, module: str) -> str | None:
    """What to do, if `module` of that extra is not installed."""
    if find_spec(module):
        return None
    return (
        f'it needs the package {module}, which comes with the extra "{extra}". '
        f'In a checkout of Playhead, run pip install ".[{extra}]"'
    )
