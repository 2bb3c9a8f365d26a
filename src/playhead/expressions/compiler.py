"""Turns a checked parse tree into closures."""

from collections.abc import Callable, Sequence
from enum import Flag, auto

from playhead.expressions.access import MISSING, follow, sliced, unknown_name, why_missing
from playhead.expressions.evaluation import Evaluation, Evaluator, Scope
from playhead.expressions.failures import Absent, NoValue, Unfit
from playhead.expressions.filters import TESTS
from playhead.expressions.filters.lists import integers
from playhead.expressions.filters.registry import Applicable, find_filter
from playhead.expressions.filters.selecting import is_blank
from playhead.expressions.jinja import nodes
from playhead.expressions.operators import ARITHMETIC, COMPARISONS, condition, mapping_key, signed
from playhead.expressions.sizes import measure
from playhead.expressions.trees import Applied, constant, keywords, label, path_parts
from playhead.values.json import Json

# Renders the template with that path, as written, and those names.
Render = Callable[[str, Scope, Evaluation], str]


class Use(Flag):
    """What becomes of a node's value."""

    OPERAND = 0
    GUARDED = auto()  # it feeds `default` or `is defined`, so it may be MISSING
    RESULT = auto()  # it leaves the expression, so it is held to the limits if it was built here


class Compiler:
    def __init__(self, render: Render) -> None:
        self._render = render

    def compile(self, node: nodes.Node, use: Use = Use.OPERAND) -> Evaluator:
        if (value := constant(node)) is not MISSING:
            return lambda scope, evaluation: value
        match node:
            case nodes.Getitem(arg=nodes.Slice() as limits):
                built = self._slice(node, limits, use & Use.GUARDED)
            case nodes.Name() | nodes.Getattr() | nodes.Getitem():
                return self._path(node, use)
            case nodes.CondExpr():
                return self._choice(node, use)
            case nodes.Filter(name="default"):
                return self._default(node, use)
            case nodes.Filter():
                built = self._apply(find_filter(node.name), node, use & Use.GUARDED)
            case _:
                built = self._operation(node)
        return _measured(built) if Use.RESULT in use else built

    def condition(self, node: nodes.Expr) -> Evaluator:
        return self._unary(node, condition)

    def text(self, node: nodes.Expr) -> Evaluator:
        """The node's value as it is joined into text."""
        operand = self.compile(node)

        def evaluate(scope: Scope, evaluation: Evaluation) -> Json:
            try:
                return evaluation.text(operand(scope, evaluation))
            except Unfit as error:
                raise _blame(error, node) from None

        return evaluate

    def _operation(self, node: nodes.Node) -> Evaluator:
        match node:
            case nodes.And() | nodes.Or():
                left, right = self.condition(node.left), self.condition(node.right)
                if isinstance(node, nodes.And):
                    return lambda scope, evaluation: left(scope, evaluation) and right(scope, evaluation)
                return lambda scope, evaluation: left(scope, evaluation) or right(scope, evaluation)
            case nodes.BinExpr():
                return self._arithmetic(node)
            case nodes.Not():
                return self._unary(node.node, lambda value: not condition(value))
            case nodes.UnaryExpr():
                sign = -1 if isinstance(node, nodes.Neg) else 1
                return self._unary(node.node, lambda value: signed(value, sign))
            case nodes.Compare():
                return self._comparison(node)
            case nodes.Concat():
                parts = [self.text(part) for part in node.nodes]
                return lambda scope, evaluation: evaluation.join(part(scope, evaluation) for part in parts)
            case nodes.List() | nodes.Tuple():
                return self._list(node.items)
            case nodes.Dict():
                pairs = [
                    (self._unary(pair.key, mapping_key), self.compile(pair.value)) for pair in node.items
                ]
                return lambda scope, evaluation: {
                    k(scope, evaluation): v(scope, evaluation) for k, v in pairs
                }
            case nodes.Test():
                return self._apply(TESTS[node.name], node, Use.OPERAND)
        assert isinstance(node, nodes.Call), "analysis lets nothing else through"
        return self._call(node)

    def _path(self, node: nodes.Expr, use: Use) -> Evaluator:
        base, key_nodes = path_parts(node)
        guarded = Use.GUARDED in use
        start = _name(base.name, guarded) if isinstance(base, nodes.Name) else self.compile(base, use)
        if not key_nodes:
            return start
        keys_of = self._list(key_nodes)

        def evaluate(scope: Scope, evaluation: Evaluation) -> Json:
            root, keys = start(scope, evaluation), keys_of(scope, evaluation)
            try:
                value = follow(root, keys)
            except Unfit as error:
                raise _blame(error, node) from None
            if value is MISSING and not guarded:
                raise NoValue(why_missing(label(base) or "the value", root, keys))
            return value

        fixed_keys = [constant(key) for key in key_nodes]
        if isinstance(base, nodes.Name) and all(type(key) is str for key in fixed_keys):
            return _dotted_path((base.name, *fixed_keys), evaluate)
        return evaluate

    def _slice(self, node: nodes.Getitem, limits: nodes.Slice, use: Use) -> Evaluator:
        whole = self.compile(node.node, use)
        limits_of = self._list(
            [part or nodes.Const(None) for part in (limits.start, limits.stop, limits.step)]
        )

        def evaluate(scope: Scope, evaluation: Evaluation) -> Json:
            value = whole(scope, evaluation)
            if use and (value is MISSING or value is None):
                return MISSING
            try:
                return sliced(evaluation, value, *limits_of(scope, evaluation))
            except Unfit as error:
                raise _blame(error, node.node) from None

        return evaluate

    def _choice(self, node: nodes.CondExpr, use: Use) -> Evaluator:
        assert node.expr2 is not None
        test, then, otherwise = (
            self.condition(node.test),
            *(self.compile(n, use) for n in (node.expr1, node.expr2)),
        )
        return lambda scope, evaluation: (then if test(scope, evaluation) else otherwise)(scope, evaluation)

    def _default(self, node: nodes.Filter, use: Use) -> Evaluator:
        """Unlike other filters' arguments, the fallback is evaluated only when it is needed."""
        assert node.node is not None
        given = dict(zip(("default_value", "boolean"), node.args, strict=False)) | keywords(node)
        subject = self.compile(node.node, use | Use.GUARDED)
        fallback = self.compile(given.get("default_value", nodes.Const("")), use)
        empty_too = self.condition(given.get("boolean", nodes.Const(False)))

        def evaluate(scope: Scope, evaluation: Evaluation) -> Json:
            value = subject(scope, evaluation)
            return fallback(scope, evaluation) if is_blank(value, empty_too(scope, evaluation)) else value

        return evaluate

    def _apply(self, applied: Applicable, node: nodes.Filter | nodes.Test, use: Use) -> Evaluator:
        assert node.node is not None
        subject = self.compile(node.node, Use.GUARDED if applied.takes_missing else Use.OPERAND)
        args, kwargs = self._list(node.args), self._keywords(node)

        def evaluate(scope: Scope, evaluation: Evaluation) -> Json:
            value = subject(scope, evaluation)
            try:
                return applied.prepare(evaluation, args(scope, evaluation), kwargs(scope, evaluation))(value)
            except Unfit as error:
                if use and isinstance(error, Absent):
                    return MISSING
                raise _blame(error, node if isinstance(node, nodes.Filter) else node.node) from None

        return evaluate

    def _call(self, node: nodes.Call) -> Evaluator:
        assert isinstance(node.node, nodes.Name)
        if node.node.name == "template":
            path, names, render = constant(node.args[0]), self._keywords(node), self._render
            return lambda scope, evaluation: render(path, names(scope, evaluation), evaluation)
        if node.node.name == "link":
            event, options = self.compile(node.args[0]), self._keywords(node)
            return lambda scope, evaluation: evaluation.link(
                event(scope, evaluation), options(scope, evaluation)
            )
        limits = self._list(node.args)

        def evaluate(scope: Scope, evaluation: Evaluation) -> Json:
            try:
                return integers(evaluation, limits(scope, evaluation))
            except Unfit as error:
                raise _blame(error, *node.args) from None

        return evaluate

    def _arithmetic(self, node: nodes.BinExpr) -> Evaluator:
        left, right, calculate = self.compile(node.left), self.compile(node.right), ARITHMETIC[node.operator]

        def evaluate(scope: Scope, evaluation: Evaluation) -> Json:
            try:
                return calculate(evaluation, left(scope, evaluation), right(scope, evaluation))
            except Unfit as error:
                raise _blame(error, node.left, node.right) from None

        return evaluate

    def _comparison(self, node: nodes.Compare) -> Evaluator:
        first = self.compile(node.expr)
        links = [(COMPARISONS[link.op], self.compile(link.expr)) for link in node.ops]

        def evaluate(scope: Scope, evaluation: Evaluation) -> Json:
            left = first(scope, evaluation)
            try:
                for compare, operand in links:
                    right = operand(scope, evaluation)
                    if not compare(evaluation, left, right):
                        return False
                    left = right
            except Unfit as error:
                raise _blame(error, node.expr, *(link.expr for link in node.ops)) from None
            return True

        return evaluate

    def _unary(self, node: nodes.Expr, operate: Callable[[Json], Json]) -> Evaluator:
        operand = self.compile(node)

        def evaluate(scope: Scope, evaluation: Evaluation) -> Json:
            try:
                return operate(operand(scope, evaluation))
            except Unfit as error:
                raise _blame(error, node) from None

        return evaluate

    def _list(self, item_nodes: Sequence[nodes.Expr]) -> Evaluator:
        values = [constant(node) for node in item_nodes]
        if MISSING not in values:
            return lambda scope, evaluation: values
        items = [self.compile(node) for node in item_nodes]
        return lambda scope, evaluation: [item(scope, evaluation) for item in items]

    def _keywords(self, node: Applied) -> Evaluator:
        named = [(key, self.compile(value)) for key, value in keywords(node).items()]
        return lambda scope, evaluation: {key: value(scope, evaluation) for key, value in named}


def _name(name: str, guarded: bool) -> Evaluator:
    def evaluate(scope: Scope, evaluation: Evaluation) -> Json:
        value = scope.get(name, MISSING)
        if value is MISSING and not guarded:
            raise NoValue(unknown_name(name, scope))
        return value

    return evaluate


def _dotted_path(keys: tuple[str, ...], careful: Evaluator) -> Evaluator:
    """The commonest expression needs no checks, as only a mapping can be subscripted with text."""

    def evaluate(scope: Scope, evaluation: Evaluation) -> Json:
        value: Json = scope
        try:
            for key in keys:
                value = value[key]
        except (KeyError, TypeError):
            return careful(scope, evaluation)
        return value

    return evaluate


def _measured(build: Evaluator) -> Evaluator:
    def evaluate(scope: Scope, evaluation: Evaluation) -> Json:
        value = build(scope, evaluation)
        if type(value) in (str, list, dict):
            measure(value)
        return value

    return evaluate


def _blame(error: Unfit, *operands: nodes.Expr | None) -> NoValue:
    """The error, led by the names that the unfit values came from."""
    names = ", ".join(filter(None, map(label, operands)))
    return NoValue(f"{names}: {error}" if names else str(error))
