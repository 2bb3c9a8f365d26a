"""Reads values that may hold expressions into the plan's constants and computed values."""

from typing import NamedTuple

from playhead.definition.workflow import Computed, Constant, Value
from playhead.documents.nodes import Mapping, Node, Scalar, Sequence
from playhead.expressions.analysis import Usage, analyse
from playhead.expressions.splitting import Expression, ExpressionError, sole_expression, split
from playhead.resolve.findings import Findings
from playhead.resolve.literals import warn_of_literals
from playhead.resolve.reads import Reads
from playhead.resolve.schemas import typed
from playhead.resolve.scope import Scope
from playhead.resolve.shapes import ANY, OF_KIND, TEXT, Shape, either, kind_of, list_of, mapping_of
from playhead.resolve.usages import Usages, word_offset
from playhead.resolve.yaml_mistakes import OPENER, QUOTE_IT, warn_of_bare_paths, warn_of_forgotten_dollar
from playhead.values.json import Json


class Checks(NamedTuple):
    """What all the values of one workfile share."""

    findings: Findings
    reads: Reads
    usages: Usages
    secrets: set[str]


class Reading:
    """Gathers one value of the plan, from one node or several."""

    def __init__(self, checks: Checks, scope: Scope) -> None:
        self.computed: dict[Scalar, Shape] = {}  # the scalars that hold an expression
        self._checks = checks
        self.findings = checks.findings
        self._scope = scope
        self._names: dict[str, None] = {}
        self._steps: dict[str, None] = {}
        self._actors: dict[str, None] = {}
        self._has_links = False

    def read(self, node: Node, wanted: Shape = ANY, *, secrets: bool = False) -> Json:
        """The node as JSON, with its expressions checked and left in place."""
        self._scan(node, secrets)
        return typed(node, wanted, self.findings)

    def whole(self, node: Node, wanted: Shape = ANY, *, secrets: bool = False) -> Value:
        """The value that this one node makes."""
        return self.value(self.read(node, wanted, secrets=secrets))

    def text(self, node: Node, what: str, *, secrets: bool = False) -> Value:
        """As `whole`, of text that cannot be empty."""
        self.findings.filled(node, what)
        return self.whole(node, TEXT, secrets=secrets)

    def expression(self, node: Node, what: str, wanted: Shape) -> tuple[Value, Shape]:
        """The value of a key where text is an expression even without its wrapper."""
        value = self.value(self._read_bare(node))
        shape = self.shape(node)
        if not isinstance(node, Scalar | Sequence) or (isinstance(node, Scalar) and node.is_null):
            self.findings.wrong(node, what, "an expression")
        elif not shape.overlaps(wanted):
            joined = isinstance(node, Scalar) and OPENER in node.text
            advice = (
                "Put the whole expression inside one ${{ }}." if joined and shape.allows("string") else None
            )
            self.findings.warn(node, f"{what} needs {wanted}, and this is {shape}, so it will fault.", advice)
        elif isinstance(node, Sequence):
            warn_of_bare_paths(node, self.findings)
        return value, shape

    def _read_bare(self, node: Node) -> Json:
        if not isinstance(node, Scalar) or not node.is_text or OPENER in node.text:
            return self.read(node)
        self.computed[node] = ANY
        if node.text.lstrip().startswith("{{"):
            advice = "Leave the braces out, or write ${{ … }}."
            self.findings.error(node, "{{ has no $, so it does not start an expression.", advice)
        elif node.comment() and (error := _left_open(node.text)):
            self._unclosed(node, error)
        else:
            self.computed[node] = self._expression(node, node.text, 0, secrets=False)
        return _wrapped(node.text)

    def value(self, source: Json, text_keys: tuple[str, ...] = ()) -> Value:
        if self.computed:
            return Computed(
                source,
                names=tuple(self._names),
                steps=tuple(self._steps),
                text_keys=text_keys,
                actors=tuple(self._actors),
                has_links=self._has_links,
            )
        return Constant(_unescaped(source))

    def shape(self, node: Node) -> Shape:
        """The shape of a node that has been read."""
        if isinstance(node, Mapping):
            return mapping_of({key: self.shape(child) for key, child in node.entries.items()})
        if isinstance(node, Sequence):
            return list_of(either(map(self.shape, node.items)))
        assert isinstance(node, Scalar)
        return self.computed.get(node) or OF_KIND[kind_of(self.findings.value(node))]

    def is_literal(self, node: Node) -> bool:
        return not self.computed or not any(scalar in self.computed for scalar in node.scalars())

    def _scan(self, node: Node, secrets: bool) -> None:
        if isinstance(node, Scalar):
            if "{{" in node.text:
                self._scan_text(node, secrets)
            return
        for key in node.keys.values() if isinstance(node, Mapping) else ():
            if OPENER in key.text:
                advice = "To compute keys, build the mapping in an expression, or use to_mapping."
                self.findings.warn(key, "a key is plain text, so this expression is not evaluated.", advice)
        for child in node.children():
            self._scan(child, secrets)

    def _scan_text(self, node: Scalar, secrets: bool) -> None:
        try:
            parts = split(node.text)
        except ExpressionError as error:
            self.computed[node] = ANY
            self._unclosed(node, error)
            return
        for part in parts:
            if isinstance(part, Expression):
                shape = self._expression(node, part.source, part.offset, secrets)
                self.computed[node] = shape if sole_expression(parts) else TEXT
            else:
                warn_of_forgotten_dollar(node, part, self.findings)

    def _expression(self, node: Scalar, source: str, offset: int, secrets: bool) -> Shape:
        def locate(word: str) -> Node:
            return node.within(offset + word_offset(word, source))

        try:
            usage = analyse(source)
        except ExpressionError as error:
            self.findings.error(node.within(offset + error.offset), error.message)
            return ANY
        for name, *keys in (read.path for read in usage.reads):
            if name == "secrets":
                self._secret(usage, locate("secrets"), secrets)
                continue
            self._names[str(name)] = None
            if name == "steps":
                named = keys and isinstance(keys[0], str)
                self._steps.update(dict.fromkeys([str(keys[0])] if named else self._scope.steps))
                if keys[1:2] == ["actor"]:
                    self._actors.update(dict.fromkeys([str(keys[0])] if named else self._scope.steps))
        if self._checks.usages.add(usage, locate):
            self._has_links = True
            if not secrets:
                advice = (
                    'It may stand in "env" and in the "with" of an action or a run, and in their templates.'
                )
                self.findings.error(
                    locate("link"), "a link cannot be used here, as it would be recorded.", advice
                )
        warn_of_literals(source, usage, locate, self.findings)
        return self._checks.reads.check(usage, self._scope, locate)

    def _secret(self, usage: Usage, place: Node, allowed: bool) -> None:
        if not allowed:
            advice = (
                'It may stand in a connector\'s "config", in "env", in the "with" of an action, a tool '
                'or a run, and in a webhook\'s "secret". It cannot go into "state".'
            )
            self.findings.error(place, "a secret cannot be used here.", advice)
        elif usage.secret is not None:
            self._checks.secrets.add(usage.secret)
        else:
            advice = "Write ${{ secrets.NAME }}, and put any other text outside the braces."
            self.findings.error(place, "a secret must stand alone in its ${{ }}.", advice)

    def _unclosed(self, node: Scalar, error: ExpressionError) -> None:
        if comment := node.comment():
            message = '" #" starts a YAML comment, which cuts this expression off.'
            self.findings.error(comment, message, QUOTE_IT)
        else:
            self.findings.error(node.within(error.offset), error.message)


def _wrapped(expression: str) -> str:
    return f"{OPENER} {expression.strip()} }}}}"


def _left_open(expression: str) -> ExpressionError | None:
    """The mistake, if a quote or a bracket is not closed."""
    try:
        split(_wrapped(expression))
    except ExpressionError as error:
        return error
    return None


def _unescaped(value: Json) -> Json:
    if isinstance(value, str):
        return "".join(map(str, split(value))) if OPENER in value else value
    if isinstance(value, list):
        return [_unescaped(item) for item in value]
    if isinstance(value, dict):
        return {key: _unescaped(item) for key, item in value.items()}
    return value
