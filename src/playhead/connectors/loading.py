"""Finds the actions of a connector and the filters of a package: built in, local, installed or a module."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from msgspec import Struct

from playhead.connectors.actions import Action
from playhead.connectors.api import ACTION_MARK, FILTER_MARK
from playhead.connectors.discovery import BoundAction
from playhead.connectors.modules import LoadError as LoadError
from playhead.connectors.modules import installed_module, local_module
from playhead.connectors.modules import installed_names as installed_names
from playhead.connectors.neighbours import Neighbours, neighbours_of
from playhead.connectors.type_schemas import schema_of
from playhead.definition.resolution import ActionSpec, Origin
from playhead.values.json import Json, content_hash

CONNECTOR_GROUP = "playhead.connectors"
FILTER_GROUP = "playhead.filters"

BUILTIN_CONNECTORS = ("email", "file", "http", "mcp", "model", "openapi", "sql", "state")
RUNS = "runs"  # built in too, for `call` with `detach`


class Connector(Struct, frozen=True):
    version: str
    config_schema: Json  # None: any config will do
    actions: Mapping[str, Action | BoundAction]
    discovered: dict[str, ActionSpec] | None = None  # while resolving, those that its config decides

    @property
    def specs(self) -> dict[str, ActionSpec]:
        if self.discovered is not None:
            return self.discovered
        return {name: action.spec for name, action in self.actions.items()}


class FilterPackage(Struct, frozen=True):
    version: str
    filters: dict[str, Callable[..., Any]]


def builtin_module(name: str) -> ModuleType:
    if name not in (*BUILTIN_CONNECTORS, RUNS):
        raise LoadError(f'this release of Playhead has no built-in connector "{name}"')
    return import_module(f"playhead.connectors.builtin.{name}.actions")


@cache
def builtin_connector(name: str) -> Connector:
    """One whose config decides its actions has only `*`, which describes them."""
    module = builtin_module(name)
    config_schema = schema_of(module.Config)
    if not hasattr(module, "perform"):
        return Connector(module.CONTRACT_VERSION, config_schema, _actions(module))
    summary = ActionSpec({}, {}, description=inspect.getdoc(module.perform) or "")
    return Connector(module.CONTRACT_VERSION, config_schema, {"*": BoundAction(module.perform, summary)})


def read_neighbours(source: bytes, path: str, folder: str) -> Neighbours:
    try:
        return neighbours_of(source, path, folder)
    except OSError as error:
        raise LoadError(f"it imports {error.filename}, which cannot be read: {error.strerror}") from error


def local_connector(
    source: bytes, path: str, folder: str = "", pinned: Neighbours | None = None
) -> Connector:
    """`path` starts from `folder`, the workfile's. It is never read: it places messages and imports."""
    return Connector(content_hash(source), None, _actions(_local(source, path, folder, pinned)))


def installed_connector(name: str, origin: Origin = "installed") -> Connector:
    module, version = installed_module(CONNECTOR_GROUP, name, origin)
    return Connector(version, None, _actions(module))


def local_filters(
    source: bytes, path: str, folder: str = "", pinned: Neighbours | None = None
) -> FilterPackage:
    return FilterPackage(content_hash(source), _filters(_local(source, path, folder, pinned)))


def installed_filters(name: str, origin: Origin) -> FilterPackage:
    module, version = installed_module(FILTER_GROUP, name, origin)
    return FilterPackage(version, _filters(module))


def _local(source: bytes, path: str, folder: str, pinned: Neighbours | None) -> ModuleType:
    """Where no neighbour was pinned, as in a resolution of the first release, they come from disk."""
    return local_module(source, path, folder, pinned or read_neighbours(source, path, folder))


@cache
def _actions(module: object) -> dict[str, Action]:
    actions = {}
    for name, function in _marked(module, ACTION_MARK, "action").items():
        options = getattr(function, ACTION_MARK)
        try:
            actions[options.name or name] = Action(function, options)
        except Exception as error:  # evaluating an annotation runs the author's code
            message = f'the signature of "{name}" cannot be used: {error}'
            raise LoadError(message, _line(function, module)) from error
    return actions


@cache
def _filters(module: object) -> dict[str, Callable[..., Any]]:
    filters = _marked(module, FILTER_MARK, "filter")
    for name, function in filters.items():
        if inspect.iscoroutinefunction(function):
            message = f'the filter "{name}" is async, and an expression cannot wait. Make it an action.'
            raise LoadError(message, _line(function, module))
    return filters


def _marked(module: object, mark: str, decorator: str) -> dict[str, Callable[..., Any]]:
    members = vars(module).items()
    # Looked up statically, because a client object may answer to any attribute.
    found = {name: member for name, member in members if inspect.getattr_static(member, mark, None)}
    if not found:
        raise LoadError(f"it has no {decorator}s. Put @playhead.{decorator} above a top-level function.")
    return found


def _line(function: Callable[..., Any], module: object) -> int | None:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return code.co_firstlineno if code and code.co_filename == getattr(module, "__file__", None) else None
