"""Checks and pins what expressions and templates use: filters, zones and further templates."""

import re
from collections.abc import Callable
from functools import partial

from playhead.documents.nodes import Node, Source
from playhead.expressions.analysis import Usage, analyse_template
from playhead.expressions.library import template_key
from playhead.expressions.splitting import ExpressionError
from playhead.resolve.files import Folder
from playhead.resolve.filters import Filters
from playhead.resolve.zones import Zones

Locate = Callable[[str], Node]  # finds where a word of an expression or template was written


def word_offset(word: str, text: str) -> int:
    """Where a word first stands by itself in the text, or 0."""
    found = re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text)
    return found.start() if found else 0


class Usages:
    def __init__(self, folder: Folder, filters: Filters, zones: Zones) -> None:
        self.templates: dict[str, str] = {}
        self._inner: dict[str, Usage] = {}
        self._folder = folder
        self._filters = filters
        self._zones = zones

    def add(self, usage: Usage, locate: Locate) -> bool:
        """Gives whether it makes links, itself or in its templates."""
        first = usage
        pending: list[tuple[Usage, Locate, str | None]] = [(usage, locate, None)]
        while pending:
            usage, locate, including = pending.pop()
            for name in usage.filters:
                self._filters.check(name, locate)
            for zone in usage.zones:
                self._zones.add(zone, locate(zone or ""))
            for path in usage.templates:
                key = template_key(path, including)
                if key not in self.templates and (source := self._folder.read(key, "template", locate(path))):
                    self.templates[key] = self._folder.contents.keep(source.data)
                    if inner := self._analyse(source):
                        self._inner[key] = inner
                        pending.append((inner, partial(_in_template, source), key))
        return self._has_links(first, None, set())

    def _has_links(self, usage: Usage, including: str | None, seen: set[str]) -> bool:
        keys = {template_key(path, including) for path in usage.templates} & self._inner.keys() - seen
        seen |= keys
        return usage.has_links or any(self._has_links(self._inner[key], key, seen) for key in keys)

    def _analyse(self, source: Source) -> Usage | None:
        findings = self._folder.findings
        try:
            return analyse_template(source.data.decode("utf-8-sig"))
        except UnicodeDecodeError as error:
            line = source.data.count(b"\n", 0, error.start) + 1
            findings.error(
                Node(source, line, 1), "the template is not UTF-8 text.", "Save it again as UTF-8."
            )
        except ExpressionError as error:
            findings.error(Node(source, error.line or 1, 1), error.message)
        return None


def _in_template(source: Source, word: str) -> Node:
    before = source.text[: word_offset(word, source.text)]
    return Node(source, before.count("\n") + 1, len(before) - before.rfind("\n"))
