"""What an expression or a template uses, and the mistakes that show without evaluating it.

The compiler takes its trees from here, so it meets only syntax that the language has.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from playhead.expressions.failures import PastLimit
from playhead.expressions.filters import BUILTIN_FILTERS, TESTS
from playhead.expressions.filters.registry import Builtin
from playhead.expressions.jinja import nodes
from playhead.expressions.operators import NUMBERS, finite
from playhead.expressions.parsing import Mistake, parse_expression, parse_template
from playhead.expressions.trees import Applied, constant, keywords, path_parts
from playhead.values.suggest import did_you_mean

_CACHED_EXPRESSIONS = 16384
_CACHED_TEMPLATES = 128
_TEST_POSITIONS = {"select": 0, "reject": 0, "selectattr": 1, "rejectattr": 1}
_UNSUPPORTED: dict[type[nodes.Node], str] = {
    nodes.Pow: "there is no ** operator.",
    nodes.NSRef: "set takes a plain name. To total a list, use the sum filter.",
    nodes.Slice: "a slice stands alone in its brackets.",
}


class Read(NamedTuple):
    path: tuple[str | int | None, ...]  # from a top-level name; None stands for a computed key
    guarded: bool  # it feeds `default`, `is defined` or `is undefined`


class Usage(Struct):
    """Shared between callers: never change one."""

    reads: list[Read] = []
    sole_read: Read | None = None  # if the whole expression is this path
    filters: list[str] = []  # a package's as "geo.distance"
    templates: list[str] = []  # as written; in a template, relative to it
    zones: list[str | None] = []  # the zone arguments of date filters; None for a computed one
    has_links: bool = False

    @property
    def secret(self) -> str | None:
        """NAME, if the whole expression is `secrets.NAME`."""
        match self.sole_read:
            case (("secrets", str(name)), _):
                return name
        return None


def analyse(source: str) -> Usage:
    """Raises ExpressionError. An unknown filter is left for the caller to report."""
    return checked_expression(source)[1]


def analyse_template(text: str) -> Usage:
    """Raises ExpressionError. `reads` leaves out the names that the template sets itself."""
    return checked_template(text)[1]


@lru_cache(_CACHED_EXPRESSIONS)
def checked_expression(source: str) -> tuple[nodes.Expr, Usage]:
    survey = _Survey()
    try:
        tree = parse_expression(source)
        survey.expression(tree)
    except Mistake as mistake:
        raise mistake.in_expression(source) from None
    if isinstance(path_parts(tree)[0], nodes.Name):
        survey.usage.sole_read = survey.usage.reads[0]
    return tree, survey.usage


@lru_cache(_CACHED_TEMPLATES)
def checked_template(text: str) -> tuple[nodes.Template, Usage]:
    survey = _Survey()
    try:
        tree = parse_template(text)
        survey.statements(tree.body)
    except Mistake as mistake:
        raise mistake.in_template(text) from None
    return tree, survey.usage


class _Survey:
    def __init__(self) -> None:
        self.usage = Usage()
        self._bound: set[str] = set()

    def expression(self, node: nodes.Node, guarded: bool = False) -> None:
        match node:
            case nodes.Name() | nodes.Getattr() | nodes.Getitem():
                self._path(node, guarded)
            case nodes.Const() if type(node.value) in NUMBERS:
                try:
                    finite(node.value)
                except PastLimit as error:
                    raise Mistake(str(error), node.lineno) from None
            case nodes.CondExpr(expr2=None):
                raise Mistake('this "if" needs an "else".', node.lineno)
            case nodes.CondExpr(expr2=nodes.Expr() as otherwise):
                self.expression(node.expr1, guarded)
                self.expression(node.test)
                self.expression(otherwise, guarded)
            case nodes.Filter():
                self._operands(node, node.name == "default", guarded and node.name == "default")
                self._filter(node.name, node.args, node)
            case nodes.Test():
                self._operands(node, node.name in ("defined", "undefined"))
                _bind(_test(node.name, node), node.args, node)
            case nodes.Call():
                self._call(node)
            case _ if type(node) in _UNSUPPORTED:
                raise Mistake(_UNSUPPORTED[type(node)], node.lineno)
            case _:
                self._expressions(node.iter_child_nodes())

    def statements(self, body: Iterable[nodes.Node]) -> None:
        for node in body:
            match node:
                case nodes.Output():
                    for part in node.nodes:
                        if isinstance(part, nodes.CondExpr) and part.expr2 is None:
                            part.expr2 = nodes.Const("", lineno=part.lineno)  # as in {{ 's' if n > 1 }}
                        self.expression(part)
                case nodes.If():
                    self.expression(node.test)
                    self.statements([*node.body, *node.elif_, *node.else_])
                case nodes.For():
                    self._for(node)
                case nodes.Assign():
                    self.expression(node.node)
                    self._bound |= _assigned(node.target)
                case nodes.AssignBlock(filter=None):
                    self._nested(node.body, set())
                    self._bound |= _assigned(node.target)
                case nodes.Include(ignore_missing=False):
                    self.usage.templates.append(_literal(node.template, "the path of an include"))
                case nodes.Include():
                    raise Mistake('an included file must exist: leave out "ignore missing".', node.lineno)
                case _:
                    raise Mistake(
                        "a set block takes no filter: apply it where the name is used.", node.lineno
                    )

    def _for(self, node: nodes.For) -> None:
        if node.recursive:
            raise Mistake("a loop cannot be recursive. A template can include itself.", node.lineno)
        self.expression(node.iter)
        names = _assigned(node.target)
        if node.test:
            self._nested([nodes.Output([node.test])], names)
        self._nested(node.body, names | {"loop"})
        self._nested(node.else_, set())

    def _nested(self, body: list[nodes.Node], names: set[str]) -> None:
        outer, self._bound = self._bound, self._bound | names
        self.statements(body)
        self._bound = outer

    def _expressions(self, children: Iterable[nodes.Node], guarded: bool = False) -> None:
        for child in children:
            self.expression(child, guarded)

    def _path(self, node: nodes.Expr, guarded: bool) -> None:
        base, keys = path_parts(node)
        if isinstance(base, nodes.Name):
            if base.name not in self._bound:
                path = (key if type(key) in (str, int) else None for key in map(constant, keys))
                self.usage.reads.append(Read((base.name, *path), guarded))
        elif isinstance(base, nodes.Getitem):  # a slice
            self.expression(base.node, guarded)
            self._expressions(base.arg.iter_child_nodes())
        else:
            self.expression(base, guarded)
        self._expressions(keys)

    def _operands(self, node: nodes.Filter | nodes.Test, guarded: bool, guard_rest: bool = False) -> None:
        assert node.node is not None  # only the filter of a set block has none
        self.expression(node.node, guarded)
        self._arguments(node, guard_rest)

    def _arguments(self, node: Applied, guard_first: bool = False) -> None:
        if node.dyn_args or node.dyn_kwargs:
            raise Mistake("arguments cannot be spread with * or **.", node.lineno)
        if len(keywords(node)) < len(node.kwargs):
            raise Mistake("an argument is named twice.", node.lineno)
        self._expressions(node.args[:1], guard_first)
        self._expressions([*node.args[1:], *node.kwargs])

    def _filter(self, name: str, args: list[nodes.Expr], node: nodes.Filter) -> None:
        self.usage.filters.append(name)
        if name not in BUILTIN_FILTERS:
            return
        if name == "map" and args:
            self._filter(_literal(args[0], "the name of the filter that map applies"), args[1:], node)
            return
        if name == "map":
            if keywords(node).keys() - {"default"} != {"attribute"}:
                raise Mistake("map takes a filter's name, or attribute= and perhaps default=.", node.lineno)
            return
        given = _bind(BUILTIN_FILTERS[name], args, node)
        if name == "shift" and given.keys() <= {"zone"}:
            raise Mistake("shift takes a duration, or years=, months=, weeks= or days=.", node.lineno)
        if "zone" in given and "zone" in BUILTIN_FILTERS[name].parameters:
            zone = constant(given["zone"])
            self.usage.zones.append(zone if type(zone) is str else None)
        if name in _TEST_POSITIONS and (rest := args[_TEST_POSITIONS[name] :]):
            _bind(_test(_literal(rest[0], "the name of a test"), rest[0]), rest[1:], node)

    def _call(self, node: nodes.Call) -> None:
        callee = node.node
        if isinstance(callee, nodes.Getattr):
            advice = _filter_advice(callee.attr) or "Use a filter, as in x | length."
            raise Mistake(f"values have no methods, such as .{callee.attr}(). {advice}", callee.lineno)
        if not isinstance(callee, nodes.Name):
            raise Mistake("only the functions link, range and template can be called.", node.lineno)
        self._arguments(node)
        if callee.name == "template":
            if len(node.args) != 1:
                raise Mistake("template takes a path, then name=value pairs.", callee.lineno)
            self.usage.templates.append(_literal(node.args[0], "the path of a template"))
        elif callee.name == "link":
            if len(node.args) != 1 or not {"to"} <= keywords(node).keys() <= {"to", "expires", "payload"}:
                raise Mistake(
                    "link takes an event's name, to=, and perhaps expires= and payload=.", callee.lineno
                )
            self.usage.has_links = True
        elif callee.name == "range":
            if node.kwargs or not 1 <= len(node.args) <= 3:
                raise Mistake("range takes a stop; or a start, a stop and perhaps a step.", callee.lineno)
        else:
            advice = (
                _filter_advice(callee.name)
                or did_you_mean(callee.name, ("link", "range", "template"))
                or "The functions are link, range and template."
            )
            raise Mistake(f'there is no function "{callee.name}". {advice}', callee.lineno)


def _filter_advice(name: str) -> str | None:
    return f"Use the filter: x | {name}." if name in BUILTIN_FILTERS else None


def _test(name: str, node: nodes.Node) -> Builtin:
    if name not in TESTS:
        raise Mistake(f'there is no test "{name}". {did_you_mean(name, TESTS) or ""}'.rstrip(), node.lineno)
    return TESTS[name]


def _bind(builtin: Builtin, args: list[nodes.Expr], node: Applied) -> dict[str, nodes.Expr]:
    try:
        return builtin.bind(args, keywords(node))
    except TypeError as error:
        raise Mistake(str(error), node.lineno) from None


def _literal(node: nodes.Expr, what: str) -> str:
    value = constant(node)
    if type(value) is not str:
        raise Mistake(f"{what} must be written out, in quotes.", node.lineno)
    return value


def _assigned(target: nodes.Node) -> set[str]:
    if isinstance(target, nodes.Name):
        return {target.name}
    if isinstance(target, nodes.Tuple):
        return set().union(*map(_assigned, target.items))
    raise Mistake(_UNSUPPORTED[nodes.NSRef], target.lineno)
