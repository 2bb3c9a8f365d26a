"""Imports users' Python: a local file from its pinned bytes, an entry point, or a module by its name."""

from __future__ import annotations

import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from playhead.connectors.neighbours import Neighbours
from playhead.connectors.pinned_imports import PREFIX, builtins_for, homes_of
from playhead.definition.resolution import Origin
from playhead.values.json import content_hash
from playhead.values.suggest import did_you_mean

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

    from playhead.connectors.importable import Importable

_importing = threading.RLock()
_installed: dict[tuple[str, str], tuple[object, str]] = {}
_named: dict[str, tuple[object, Importable]] = {}


class LoadError(Exception):
    """A connector or a package of filters cannot be loaded. `line` is in its own file."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.line = line


def local_module(source: bytes, path: str, folder: str, neighbours: Neighbours) -> ModuleType:
    """Execute `source`, once in a process. Named by its hash and place, versions live side by side."""
    file = os.path.abspath(os.path.join(folder, path))
    with _importing:
        homes = homes_of(neighbours, os.path.dirname(file), folder)
        name = PREFIX + content_hash(source + repr((file, sorted(homes.values()))).encode()).partition(":")[2]
        if name not in sys.modules:
            # Dataclasses and annotations look a module up by name while it is still being executed.
            module = sys.modules[name] = ModuleType(name)
            vars(module).update(__file__=file, __builtins__=builtins_for(homes))
            try:
                with _as_load_error(file):
                    exec(compile(source, file, "exec", dont_inherit=True), vars(module))
            except BaseException:
                del sys.modules[name]
                raise
        return sys.modules[name]


def installed_module(group: str, name: str, origin: Origin) -> tuple[object, str]:
    """What `import` gives or an entry point names, and its version."""
    with _importing:
        if origin == "module":
            return _named_module(name)
        if (group, name) not in _installed:
            entry, version = _entry_point(group, name)
            with _as_load_error(None):
                _installed[group, name] = entry.load(), version
        return _installed[group, name]


def _named_module(name: str) -> tuple[object, str]:
    from playhead.connectors import importable

    if name not in _named:
        found = importable.Importable(name)
        importable.reach(name)
        with _as_load_error(None):
            _named[name] = import_module(name), found
        found.check_unimported()
    return _named[name][0], _named[name][1].version


def installed_version(group: str, name: str, origin: Origin) -> str:
    """The version that would run in this process: once imported, a package stays as it was.

    It imports nothing, not even the packages around a module.
    """
    if origin != "module":
        return (_installed.get((group, name)) or _entry_point(group, name))[1]
    from playhead.connectors.importable import Importable

    with _importing:
        if name not in _named:
            return Importable(name).version
        _named[name][1].check_unimported()
        return _named[name][1].version


def origin_of(group: str, name: str) -> Origin:
    """Whether a workfile means an entry point or a module by that name. An entry point goes first."""
    from playhead.connectors.importable import exists

    may_be_module = (group, name) not in _installed and ("." in name or exists(name))
    return "module" if may_be_module and name not in installed_names(group) else "installed"


def installed_names(group: str) -> list[str]:
    from importlib.metadata import entry_points

    return sorted(entry_points(group=group).names)


def _entry_point(group: str, name: str) -> tuple[EntryPoint, str]:
    from importlib.metadata import entry_points

    found = {
        entry.dist.name: (entry, entry.dist.version)
        for entry in entry_points(group=group, name=name)
        if entry.dist
    }
    if not found:
        advice = did_you_mean(name, installed_names(group)) or "Install the package that provides it."
        raise LoadError(f'no installed package has "{name}" among its {group} entry points. {advice}')
    if len(found) > 1:
        raise LoadError(f'{" and ".join(sorted(found))} both provide "{name}". Uninstall one of them.')
    return found.popitem()[1]


@contextmanager
def _as_load_error(file: str | None) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        if isinstance(error, SyntaxError) and error.filename == file:
            raise LoadError(f"{type(error).__name__}: {error.msg}", error.lineno or None) from error
        raise LoadError(f"importing it raised {exception_text(error)}", line_in(file, error)) from error


def line_in(file: str | None, error: BaseException) -> int | None:
    """The last line of `file` that an exception passed through."""
    from traceback import walk_tb

    lines = [line for frame, line in walk_tb(error.__traceback__) if frame.f_code.co_filename == file]
    return lines[-1] if lines else None


def exception_text(error: BaseException) -> str:
    """`KeyError: 'id'`, even of an exception whose `__str__` fails."""
    from traceback import TracebackException

    text = str(TracebackException(type(error), error, None, lookup_lines=False, compact=True))
    text = re.sub(PREFIX + r"\w+\.", "", text)  # a neighbour, as its author knows it
    return f"{type(error).__name__}: {text}" if text else type(error).__name__
