"""Loads and pins a connector or a package of filters: built in, local, installed or a module."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from playhead.connectors import loading
from playhead.connectors.loading import Connector, FilterPackage, LoadError
from playhead.connectors.modules import origin_of
from playhead.connectors.neighbours import Neighbours
from playhead.definition.resolution import CodePin, Origin
from playhead.documents.nodes import Mapping, Node
from playhead.resolve.discovery import FINDERS, Specs
from playhead.resolve.files import Folder
from playhead.resolve.findings import Findings
from playhead.values.suggest import did_you_mean

Package = TypeVar("Package", Connector, FilterPackage)


class Sort(Struct, Generic[Package], frozen=True):
    """What differs between connectors and filter packages."""

    noun: str
    local: Callable[[bytes, str, str, Neighbours], Package]
    installed: Callable[[str, Origin], Package]
    group: str  # of its entry points
    builtins: tuple[str, ...] = ()


CONNECTOR = Sort(
    "connector",
    loading.local_connector,
    loading.installed_connector,
    loading.CONNECTOR_GROUP,
    loading.BUILTIN_CONNECTORS,
)
FILTERS = Sort("filter package", loading.local_filters, loading.installed_filters, loading.FILTER_GROUP)


def load_package(
    sort: Sort[Package], name: str | None, use: Node, fields: dict[str, Node], folder: Folder
) -> tuple[CodePin, Package] | None:
    findings = folder.findings
    version, config = fields.get("version"), fields.get("config")
    if name is None:
        return None
    if name.endswith(".py") or "/" in name:
        if version:
            findings.error(
                version, "a local file has no version: it is pinned by its hash.", 'Remove "version".'
            )
        return _load_local(sort, name, use, folder)
    origin: Origin = "builtin" if name in sort.builtins else origin_of(sort.group, name)
    try:
        package: Any = (
            loading.builtin_connector(name) if origin == "builtin" else sort.installed(name, origin)
        )
    except LoadError as error:
        message = f'cannot load the {sort.noun} "{name}": {error.message}'
        findings.error(use, message, did_you_mean(name, sort.builtins))
        return None
    if version and package.version.startswith("sha256:"):
        advice = 'Remove "version", or give the module a PLAYHEAD_VERSION.'
        findings.error(version, f"{name} has no version: it is pinned by its hash.", advice)
    elif version:
        _check_version(name, package.version, version, findings)
    pin = CodePin(package.version, origin, name)
    if origin == "builtin":
        package = _configured(pin, package, use, config, folder)
    return (pin, package) if package else None


def _configured(
    pin: CodePin, connector: Connector, use: Node, config: Node | None, folder: Folder
) -> Connector | None:
    """A built-in connector as its config makes it."""
    findings, find = folder.findings, FINDERS.get(pin.use)
    # An `agent` step has its own words for a model without a config.
    if config is None and (find or connector.config_schema.get("required")) and pin.use != "model":
        settings = ", ".join(connector.config_schema["properties"])
        advice = f'Declare it under "connectors", with "use: {pin.use}" and a "config" of {settings}.'
        findings.error(use, f"the {pin.use} connector needs a config.", advice)
        return None
    if config is None or find is None:
        return connector
    if not isinstance(config, Mapping):
        findings.wrong(config, f"the config of an {pin.use} connector", "a mapping")
        return None
    found = find(config, folder)
    if found is None:
        return None
    catalogue, place = found
    pin.document = folder.contents.keep(catalogue.document)
    return replace(connector, actions={}, discovered=Specs(catalogue, place, findings))


def _load_local(sort: Sort[Package], path: str, use: Node, folder: Folder) -> tuple[CodePin, Package] | None:
    source = folder.read(path, sort.noun, use)
    if source is None:
        return None
    try:
        neighbours = loading.read_neighbours(source.data, path, folder.path)
        package = sort.local(source.data, path, folder.path, neighbours)
    except LoadError as error:
        place = Node(source, error.line, 1) if error.line else use
        folder.findings.error(place, f"cannot load the {sort.noun} {path}: {error.message}")
        return None
    keep = folder.contents.keep
    imports = {name: {file: keep(data) for file, data in files.items()} for name, files in neighbours.items()}
    return CodePin(keep(source.data), "local", path, imports=imports), package


def _check_version(name: str, found: str, node: Node, findings: Findings) -> None:
    from packaging.specifiers import InvalidSpecifier, SpecifierSet
    from packaging.version import InvalidVersion

    wanted = findings.text(node, "version") or ""
    try:
        accepted = SpecifierSet(f"=={wanted}" if wanted[:1].isdigit() else wanted)
        fits = accepted.contains(found, prereleases=True)
    except InvalidSpecifier:
        findings.error(node, f'"{wanted}" is not a range of versions.', 'Write one such as ">=2,<3".')
        return
    except InvalidVersion:
        fits = False
    if not fits:
        message = f"{name} is at version {found}, which is not in {accepted}."
        findings.error(node, message, "Install a version that is, or change the range.")
