"""Playhead: durable workflows from one YAML file. The names here are its whole public interface."""

from importlib import import_module
from typing import TYPE_CHECKING

from playhead.values.collector import Importing
from playhead.values.release import VERSION as __version__  # noqa: F401

if TYPE_CHECKING:
    from playhead.connectors.api import ActionError, AmbiguousOutcome, Context, PossibleEffect, action, filter
    from playhead.engine.blocking import replay, run
    from playhead.engine.engine import Engine
    from playhead.engine.results import Deployment, Run
    from playhead.values.acting import acting
    from playhead.values.errors import (
        AlreadyDecided,
        DamagedHistory,
        InvalidFile,
        InvalidInput,
        PlayheadError,
        RunStateError,
        StoreError,
        UnknownRun,
        UnsupportedFormat,
    )
    from playhead.values.files import File
    from playhead.views.snapshot import Job, make_snapshot

__all__ = [
    "ActionError",
    "AlreadyDecided",
    "AmbiguousOutcome",
    "Context",
    "DamagedHistory",
    "Deployment",
    "Engine",
    "File",
    "InvalidFile",
    "InvalidInput",
    "Job",
    "PlayheadError",
    "PossibleEffect",
    "Run",
    "RunStateError",
    "StoreError",
    "UnknownRun",
    "UnsupportedFormat",
    "acting",
    "action",
    "filter",
    "make_snapshot",
    "replay",
    "run",
]

# Each is imported when it is first used, so that a command loads only what it needs.
_HOMES = {
    "connectors.api": ("ActionError", "AmbiguousOutcome", "Context", "PossibleEffect", "action", "filter"),
    "engine.blocking": ("replay", "run"),
    "engine.engine": ("Engine",),
    "engine.results": ("Deployment", "Run"),
    "views.snapshot": ("Job", "make_snapshot"),
    "values.files": ("File",),
    "values.acting": ("acting",),
    "values.errors": __all__,
}


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            with Importing():
                value = globals()[name] = getattr(import_module(f"playhead.{module}"), name)
            return value
    raise AttributeError(f"module 'playhead' has no attribute {name!r}")
