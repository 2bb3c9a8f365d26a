"""The connectors and filters that a resolution pins, as this machine has them."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from playhead.connectors import loading
from playhead.connectors.attempt import DispatchFailure
from playhead.connectors.discovery import BoundAction
from playhead.connectors.modules import LoadError, installed_module, installed_version
from playhead.connectors.neighbours import Neighbours
from playhead.definition.pinned import Pinned, Workfile
from playhead.definition.resolution import CodePin

_ACCEPT = "playhead resume RUN --accept-versions"
_HASH_CHARACTERS = len("sha256:") + 12

_local_filters: dict[tuple[str, ...], loading.FilterPackage] = {}  # by folder, path and hashes


class InstalledPin:
    """Code that a run has no copy of: a package behind an entry point, or a module."""

    def __init__(self, group: str, pin: CodePin) -> None:
        self.group = group
        self.name = pin.use
        self.key = f"{group.removeprefix('playhead.')}/{pin.use}"  # as in `versions_accepted`
        self._pinned = pin.version
        self._origin = pin.origin

    def found(self) -> str:
        """The version that would run here. Raises LoadError."""
        return installed_version(self.group, self.name, self._origin)

    def wanted(self, accepted: Mapping[str, str]) -> str:
        return accepted.get(self.key, self._pinned)

    def require(self, accepted: Mapping[str, str]) -> None:
        """Imports the package, but only at the wanted version: an import cannot be taken back."""
        wanted = self.wanted(accepted)
        try:
            found = self.found()
            if found != wanted and self._origin == "module":
                raise DispatchFailure(
                    f'The module "{self.name}" has changed to {_short(found)}, and the run pinned '
                    f"{_short(wanted)}. Resume with the old code, or go on with the new: {_ACCEPT}"
                )
            if found != wanted:
                raise DispatchFailure(
                    f'The package behind "{self.name}" is at version {found}, but the run pinned {wanted}. '
                    f"Install {wanted} and resume, or go on with {found}: {_ACCEPT}"
                )
            installed_module(self.group, self.name, self._origin)
        except LoadError as error:
            raise DispatchFailure(
                f'The run needs "{self.name}" at version {_short(wanted)}, but '
                f"{error.message.rstrip('.')}. "
                f"Then resume; with another version: {_ACCEPT}"
            ) from error


def _short(version: str) -> str:
    return version[:_HASH_CHARACTERS] if version.startswith("sha256:") else version


def installed_pins(group: str, pins: Mapping[str, CodePin]) -> list[InstalledPin]:
    return [InstalledPin(group, pin) for pin in pins.values() if pin.is_installed]


def moved_versions(pinned: Pinned, accepted: Mapping[str, str]) -> dict[str, str]:
    """The version that is installed now, of each package for which that is not the one wanted."""
    moved = {}
    for pins in pinned.all_pins():
        connectors = installed_pins(loading.CONNECTOR_GROUP, pins.connectors)
        for pin in connectors + installed_pins(loading.FILTER_GROUP, pins.filters):
            with suppress(LoadError):  # a missing package has no version to accept
                if (found := pin.found()) != pin.wanted(accepted):
                    moved[pin.key] = found
    return moved


def pinned_connector(workfile: Workfile, name: str, folder: str) -> loading.Connector:
    pin = workfile.pins.connectors[name]
    if pin.origin == "local":
        return loading.local_connector(
            workfile.pinned.read(pin.version), pin.use, folder, _neighbours(workfile, pin)
        )
    if pin.origin != "builtin":
        return loading.installed_connector(pin.use, pin.origin)
    connector = loading.builtin_connector(pin.use)
    if connector.version != pin.version:
        raise LoadError(f"the run needs its contract {pin.version}, and this release has {connector.version}")
    if pin.document and pin.actions:
        perform = loading.builtin_module(pin.use).perform
        specs = workfile.actions(name)
        return replace(connector, actions={name: BoundAction(perform, spec) for name, spec in specs.items()})
    return connector


def pinned_filter(workfile: Workfile, package: str, name: str, folder: str = "") -> Callable[..., Any]:
    """Raises LoadError. `folder`, the workfile's, is where local code finds its data files."""
    pin = workfile.pins.filters[package]
    loaded = _filters(workfile, pin, folder)
    if name not in loaded.filters:
        raise LoadError(f'version {loaded.version} of "{pin.use}" has no filter "{name}"')
    return loaded.filters[name]


def missing_filters(workfile: Workfile, folder: str) -> str | None:
    """Why this process cannot evaluate the workfile's expressions, or None if it can."""
    for pin in workfile.pins.filters.values():
        try:
            if pin.is_installed:
                InstalledPin(loading.FILTER_GROUP, pin).require({})
            elif pin.origin == "local":
                _filters(workfile, pin, folder)
        except (LoadError, DispatchFailure) as error:
            return f'The filters "{pin.use}" cannot be loaded: {str(error).rstrip(".")}.'
    return None


def _filters(workfile: Workfile, pin: CodePin, folder: str) -> loading.FilterPackage:
    if pin.is_installed:
        return loading.installed_filters(pin.use, pin.origin)
    if (key := (folder, pin.use, *pin.hashes())) not in _local_filters:
        source = workfile.pinned.read(pin.version)
        _local_filters[key] = loading.local_filters(source, pin.use, folder, _neighbours(workfile, pin))
    return _local_filters[key]


def _neighbours(workfile: Workfile, pin: CodePin) -> Neighbours:
    read = workfile.pinned.read
    return {name: {path: read(hash) for path, hash in files.items()} for name, files in pin.imports.items()}
