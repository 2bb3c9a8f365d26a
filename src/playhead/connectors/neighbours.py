"""Finds the modules that local Python imports from beside it, so that they can be pinned with it."""

import ast
import os
import sys
from collections.abc import Iterator
from functools import lru_cache
from importlib.util import find_spec, resolve_name
from pathlib import Path

# By the name that is imported: the file of a module or all those of a package, from the workfile's folder.
Neighbours = dict[str, dict[str, bytes]]


def neighbours_of(source: bytes, path: str, folder: str) -> Neighbours:
    """Those of the file at `path`, then theirs, and so on. Raises OSError."""
    places = os.path.dirname(os.path.normpath(path)), ""
    found: Neighbours = {}
    names = list(imported_names(source))
    for name in names:
        paths = next(filter(None, (local_files(name, place, folder) for place in places)), [])
        if paths:
            found[name] = {path: Path(folder, path).read_bytes() for path in paths}
            names += {other for data in found[name].values() for other in imported_names(data)} - {*names}
    return dict(sorted(found.items()))


def imported_names(source: bytes) -> list[str]:
    """The top-level names in its absolute imports."""
    return list(dict.fromkeys(name.partition(".")[0] for name in imports_in(source, "")))


@lru_cache(1024)
def imports_in(source: bytes, package: str) -> list[str]:
    """All that may be a module, wherever the statement stands. Relative names start from `package`."""
    names: list[str] = []
    for node in ast.walk(parsed(source)):
        if isinstance(node, ast.Import):
            names += (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= (package.count(".") + 1 if package else 0):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names += (f"{base}.{alias.name}" for alias in node.names)
    return names


def parsed(source: bytes) -> ast.Module:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])  # importing reports it


def local_files(name: str, place: str, folder: str) -> list[str]:
    """The files of the module or package `name` in the subfolder `place`, unless it is an installed one."""
    if name in sys.stdlib_module_names or name == "playhead":
        return []
    path = os.path.join(place, name)
    full = os.path.join(folder, path)
    if os.path.isfile(os.path.join(full, "__init__.py")):
        own = os.path.join(full, "__init__.py")
    elif os.path.isfile(full + ".py"):
        return [] if _is_installed(name, full + ".py") else [path + ".py"]
    elif os.path.isdir(full):
        own = full
    else:
        return []
    return [] if _is_installed(name, own) else sorted(_package_files(full, path))


def _is_installed(name: str, own: str) -> bool:
    """Whether Python finds something else than `own` by that name, which a local file must not hide."""
    try:
        spec = find_spec(name)
    except ValueError:  # it is running, as __main__ is
        return True
    if spec is None:
        return False
    # A folder without __init__.py gives way to any real module.
    places = [spec.origin] if spec.origin else spec.submodule_search_locations if os.path.isdir(own) else []
    return any(os.path.realpath(place) != os.path.realpath(own) for place in places or ())


def _package_files(full: str, path: str) -> Iterator[str]:
    for entry in os.scandir(full):
        if entry.is_dir() and entry.name.isidentifier():
            yield from _package_files(entry.path, os.path.join(path, entry.name))
        elif entry.is_file() and entry.name.endswith(".py") and not entry.name.startswith("."):
            yield os.path.join(path, entry.name)
