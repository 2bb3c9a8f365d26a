"""The connectors of one workfile, and their actions."""

from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from playhead.connectors import loading
from playhead.connectors.builtin.http.origins import has_credentials, written_site
from playhead.definition.resolution import ActionSpec, CodePin
from playhead.definition.workflow import ActionStep
from playhead.documents.nodes import Mapping, Node, Source
from playhead.expressions.splitting import ExpressionError
from playhead.resolve import grammar
from playhead.resolve.files import Folder
from playhead.resolve.findings import nearest
from playhead.resolve.packages import CONNECTOR, load_package
from playhead.values.errors import InvalidInput
from playhead.values.json import Json, encode
from playhead.values.suggest import did_you_mean

DETACHING = "(call)"  # no workfile can declare this name


class _Loaded(NamedTuple):
    pin: CodePin
    specs: dict[str, ActionSpec]
    config_schema: Json


class Config(NamedTuple):
    node: Node
    schema: Json


class Connectors:
    def __init__(self, folder: Folder) -> None:
        self.configs: dict[str, Config] = {}
        self.limits: dict[str, Node] = {}
        self._folder = folder
        self._findings = folder.findings
        self._loaded: dict[str, _Loaded | None] = {}  # None: it failed to load, which has been reported

    def declare(self, name: Node, declaration: Node) -> None:
        alias = self._findings.name(name, "a connector's name", grammar.NAME) or ""
        fields = self._findings.fields_or("use", declaration, f"the connector {alias}", grammar.CONNECTOR)
        use = fields.get("use", name)
        loaded = self.load(alias, self._findings.literal(use, "a connector"), use, fields)
        if "limit" in fields:
            self.limits[alias] = fields["limit"]
        if "config" in fields:
            self.configs[alias] = Config(fields["config"], loaded.config_schema if loaded else None)

    def load(self, alias: str, name: str | None, place: Node, fields: dict[str, Node]) -> _Loaded | None:
        found = load_package(CONNECTOR, name, place, fields, self._folder)
        self._loaded[alias] = _Loaded(found[0], found[1].specs, found[1].config_schema) if found else None
        return self._loaded[alias]

    def action(self, reference: str, place: Node) -> ActionSpec | None:
        """The action `connector.name`, as the overlays so far leave it."""
        alias, _, name = reference.partition(".")
        if not name:
            self._findings.error(
                place, f'"{reference}" is not an action.', "Write connector.name, such as http.get."
            )
            return None
        loaded = self._used(alias, place)
        if loaded and name not in loaded.specs:
            message = f'the connector {alias} has no action "{name}".'
            self._findings.error(place, message, nearest(name, loaded.specs, "actions"))
        return loaded.specs.get(name) if loaded else None

    def detaching(self) -> ActionSpec:
        """The action that a `call` with `detach` comes to."""
        connector = loading.builtin_connector(loading.RUNS)
        pin = CodePin(connector.version, "builtin", loading.RUNS)
        self._loaded[DETACHING] = _Loaded(pin, connector.specs, None)
        return connector.specs["detach"]

    def check_origin(self, step: ActionStep, place: Node) -> None:
        """Data must not choose where an `http` connector's credentials go."""
        if not self.is_builtin(step.connector, "http"):
            return
        config = self.configs.get(step.connector)
        settings = config.node.entries if config and isinstance(config.node, Mapping) else {}
        headers = settings.get("headers")
        # Headers that are computed as a whole may have any name.
        names = headers.entries if isinstance(headers, Mapping) else ["any"] if headers else []
        if "base_url" in settings or not has_credentials(settings, names):
            return
        with suppress(ExpressionError):  # reading the arguments has reported it
            if not written_site(step.arguments, lambda name: name):
                self._findings.error(
                    place,
                    f"{step.connector} has credentials, but the workfile does not give the host for them.",
                    "Give the connector a base_url, or write the url out up to the / after its host.",
                )

    def action_names(self, alias: str, place: Node) -> list[str]:
        loaded = self._used(alias, place)
        return list(loaded.specs) if loaded else []

    def models(self) -> list[str]:
        """The names that the `model` connector has been declared under."""
        return [alias for alias in self._loaded if self.is_builtin(alias, "model")]

    def reading_arguments(self, reference: str) -> set[str]:
        """Those that `openapi` adds to an operation's own, which say how to take the answer."""
        alias, _, name = reference.partition(".")
        loaded = self._loaded.get(alias)
        if not loaded or not self.is_builtin(alias, "openapi"):
            return set()
        return set(loaded.specs[name].binding.get("options", ()))

    def is_builtin(self, alias: str, use: str | None = None) -> bool:
        loaded = self._loaded.get(alias)
        return loaded is not None and loaded.pin.origin == "builtin" and use in (None, loaded.pin.use)

    def takes_secrets(self, reference: str) -> bool:
        """`state` would keep them in the store, for any later run to read and record."""
        return not self.is_builtin(reference.partition(".")[0], "state")

    def failed(self, alias: str) -> bool:
        """Whether it did not load, which has been reported."""
        return alias in self._loaded and self._loaded[alias] is None

    def amend(self, reference: str, spec: ActionSpec) -> None:
        alias, _, name = reference.partition(".")
        if loaded := self._loaded[alias]:
            loaded.specs[name] = spec

    def pins(self) -> dict[str, CodePin]:
        keep = self._folder.contents.keep
        return {
            alias: replace(loaded.pin, actions=keep(encode(loaded.specs)))
            for alias, loaded in sorted(self._loaded.items())
            if loaded
        }

    def _used(self, alias: str, place: Node) -> _Loaded | None:
        if alias not in self._loaded:
            if alias not in loading.BUILTIN_CONNECTORS:
                self._undeclared(alias, place)
                return None
            self.load(alias, alias, place, {})
        return self._loaded[alias]

    def _undeclared(self, alias: str, place: Node) -> None:
        suggestion = did_you_mean(alias, [*self._loaded, *loading.BUILTIN_CONNECTORS])
        advice = suggestion or 'Declare it under "connectors" in the workfile.'
        self._findings.error(place, f'unknown connector "{alias}".', advice)


def find_action(reference: str, folder: Folder) -> tuple[Connectors, ActionSpec]:
    """A built-in or installed action that no workfile declares. Raises InvalidInput."""
    connectors, nowhere = Connectors(folder), Node(Source("", b""), 1, 1)
    alias, dot, _ = reference.partition(".")
    if dot:
        connectors.load(alias, alias, nowhere, {})
    spec = connectors.action(reference, nowhere)
    if spec is None:
        problem = folder.findings.problems[0]
        raise InvalidInput(f"{problem.message} {problem.suggestion or ''}".strip())
    return connectors, spec
