"""A module that is named by its import path: where it is and what its version is, without importing it.

Its code belongs to a program, and shares that program's pools and classes. So a run cannot have a copy.
It pins a hash of the module, and of all that this imports from its own top-level package.
"""

import ast
import os
import sys
import time
from collections.abc import Iterator
from functools import lru_cache
from importlib.machinery import PathFinder
from importlib.util import find_spec
from typing import NamedTuple

from playhead.connectors.api import marked_at
from playhead.connectors.modules import LoadError
from playhead.connectors.neighbours import imports_in, parsed
from playhead.values.json import content_hash, encode

VERSION_NAME = "PLAYHEAD_VERSION"


class _Source(NamedTuple):
    path: str
    modified: int
    data: bytes


class Importable:
    """As it was on disk when this was made. Raises LoadError."""

    def __init__(self, name: str) -> None:
        self.name = name
        try:
            self._sources = _sources(name)
        except OSError as error:
            raise LoadError(f"{error.filename} cannot be read: {error.strerror}.") from error
        if name not in self._sources:
            raise LoadError(
                f'Python finds no source of a module "{name}". Install its package, or put it on PYTHONPATH.'
            )
        stated = _stated_version(self._sources[name].data)
        hashes = sorted((module, content_hash(source.data)) for module, source in self._sources.items())
        self.version = stated or content_hash(encode(hashes))
        if stated:
            self._sources = {name: self._sources[name]}
        # The program may have imported it long ago, and then the files say nothing about what would run.
        imported = min((marked_at[module] for module in self._sources if module in marked_at), default=None)
        for module, source in self._sources.items():
            if imported and module in sys.modules and imported < source.modified <= time.time_ns():
                raise _changed(source)

    def check_unimported(self) -> None:
        """An `import` inside a function reads its file only when it is reached."""
        for module, source in list(self._sources.items()):
            try:
                if (
                    os.stat(source.path).st_mtime_ns != source.modified
                    and _read(source.path).data != source.data
                ):
                    raise _changed(source)
            except OSError:
                raise _changed(source) from None
            if module in sys.modules:
                del self._sources[module]


def exists(name: str) -> bool:
    parts = name.split(".")
    return (
        all(map(str.isidentifier, parts)) and parts[0] not in sys.stdlib_module_names and any(_top(parts[0]))
    )


def reach(name: str) -> None:
    """Python looks in the current folder for a script there, but not for the `playhead` command."""
    if (top := name.partition(".")[0]) not in sys.modules and find_spec(top) is None and any(_top(top)):
        sys.path.append(os.getcwd())


def _changed(source: _Source) -> LoadError:
    return LoadError(
        f"{source.path} has changed since this process imported its package. Restart the process."
    )


def _top(name: str) -> tuple[str | None, list[str]]:
    """Its file, and the folders of its submodules."""
    try:
        spec = find_spec(name) or PathFinder.find_spec(name, [os.getcwd()])
    except (ValueError, OSError):  # it is running, as __main__ is; or the folder is gone
        spec = None
    if spec is None:
        return None, []
    is_source = spec.origin and spec.origin.endswith(".py")
    return spec.origin if is_source else None, list(spec.submodule_search_locations or ())


def _sources(name: str) -> dict[str, _Source]:
    if not exists(name):
        return {}
    top = name.partition(".")[0]
    own, folders = _top(top)
    found, wanted = {}, list(_with_parents(name))
    for module in wanted:
        stems = [os.path.join(folder, *module.split(".")[1:]) for folder in folders]
        paths = (path for stem in stems for path in (os.path.join(stem, "__init__.py"), stem + ".py"))
        if path := own if module == top else next(filter(os.path.isfile, paths), None):
            found[module] = _read(path)
            package = module if os.path.basename(path) == "__init__.py" else module.rpartition(".")[0]
            imported = {
                one for full in imports_in(found[module].data, package) for one in _with_parents(full)
            }
            wanted += {one for one in imported if one.partition(".")[0] == top}.difference(wanted)
    return found


def _read(path: str) -> _Source:
    with open(path, "rb") as file:
        return _Source(path, os.fstat(file.fileno()).st_mtime_ns, file.read())


def _with_parents(name: str) -> Iterator[str]:
    while name:
        yield name
        name = name.rpartition(".")[0]


@lru_cache(64)
def _stated_version(source: bytes) -> str | None:
    for node in parsed(source).body:
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value) if (
                name == VERSION_NAME
            ):
                if isinstance(value, ast.Constant) and isinstance(value.value, str) and value.value:
                    return value.value
                raise LoadError(f'its {VERSION_NAME} must be text that is written out, such as "2".')
    return None
