"""The filters that one workfile can use."""

from collections.abc import Callable

from playhead.definition.resolution import CodePin
from playhead.documents.nodes import Node
from playhead.expressions.filters import BUILTIN_FILTERS, VERSION
from playhead.resolve import grammar
from playhead.resolve.files import Folder
from playhead.resolve.packages import FILTERS, load_package
from playhead.values.suggest import did_you_mean

BUILTIN = "builtin"  # the name under which the built-in filters are pinned


class Filters:
    def __init__(self, folder: Folder) -> None:
        self.pins = {BUILTIN: CodePin(VERSION, "builtin", BUILTIN)}
        self._folder = folder
        self._findings = folder.findings
        self._names = set(BUILTIN_FILTERS)
        self._broken: set[str] = set()

    def declare(self, name: Node, declaration: Node) -> None:
        alias = self._findings.name(name, "a package's name", grammar.IDENTIFIER) or ""
        if alias == BUILTIN:
            self._findings.error(name, f'"{BUILTIN}" names the built-in filters.', "Choose another name.")
        fields = self._findings.fields_or(
            "use", declaration, f"the filter package {alias}", grammar.FILTER_PACKAGE
        )
        use = fields.get("use", name)
        package_name = self._findings.literal(use, "a filter package")
        if found := load_package(FILTERS, package_name, use, fields, self._folder):
            self.pins[alias], package = found
            self._names.update(f"{alias}.{filter}" for filter in package.filters)
        else:
            self._broken.add(alias)

    def check(self, name: str, place: Callable[[str], Node]) -> None:
        """`place` finds a word in the expression that uses the filter."""
        if name in self._names or name.partition(".")[0] in self._broken:
            return
        qualified = sorted(known for known in self._names if known.endswith(f".{name}"))
        suggestion = did_you_mean(qualified[0] if qualified else name, self._names)
        if "." in name and name.partition(".")[0] not in self.pins:
            suggestion = suggestion or 'Declare its package under "filters".'
        self._findings.error(place(name), f'unknown filter "{name}".', suggestion)
