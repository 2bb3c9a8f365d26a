"""Renders Jinja files with the evaluator that expressions use."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

from playhead.expressions import bounds
from playhead.expressions.access import MARKUP_NOTE
from playhead.expressions.analysis import checked_template
from playhead.expressions.compiler import Compiler
from playhead.expressions.evaluation import Evaluation, Evaluator, Scope
from playhead.expressions.failures import NoValue, PastLimit
from playhead.expressions.filters.encoding import escape
from playhead.expressions.jinja import nodes
from playhead.expressions.library import template_key
from playhead.expressions.sizes import check_size, shown, text_bytes
from playhead.expressions.splitting import ExpressionError
from playhead.expressions.trees import constant, label
from playhead.values.json import Json

_CACHED_TEMPLATES = 128
_MARKUP_SUFFIXES = (".html", ".xml", ".html.j2", ".xml.j2")
_ITERATION_UNITS = 6
_LOOP_VARIABLE_UNITS = 6
_INCLUDE_UNITS = 40


class _Located(NoValue):
    """A failure that already names its file and line."""


class _Page:
    """The text so far."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self.size = 0

    def write(self, text: str) -> None:
        self.size += text_bytes(text)
        check_size(self.size)
        self.pieces.append(text)


Statement = Callable[[Scope, Evaluation, _Page], None]


def render(path: str, names: Scope, evaluation: Evaluation, including: str | None = None) -> str:
    return _captured(partial(_write_file, template_key(path, including), False), names, evaluation)


def _captured(statement: Statement, scope: Scope, evaluation: Evaluation) -> str:
    page = _Page()
    statement(scope, evaluation, page)
    evaluation.scan(page.size)
    return "".join(page.pieces)


def _write_file(key: str, in_markup: bool, scope: Scope, evaluation: Evaluation, page: _Page) -> None:
    if evaluation.open_templates >= bounds.INCLUDE_DEPTH:
        raise PastLimit(
            f"templates include each other deeper than the limit of {bounds.INCLUDE_DEPTH} levels."
        )
    try:
        content = evaluation.library.template(key)
    except KeyError:
        raise NoValue(f'there is no template "{key}".') from None
    evaluation.spend(_INCLUDE_UNITS + len(scope))
    evaluation.open_templates += 1
    _compiled(key, content, in_markup)(dict(scope), evaluation, page)
    evaluation.open_templates -= 1


@lru_cache(_CACHED_TEMPLATES)
def _compiled(key: str, content: bytes, in_markup: bool) -> Statement:
    try:
        tree, _ = checked_template(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise _Located(f"{key} is not UTF-8 text. Save it as UTF-8.") from None
    except ExpressionError as error:
        raise _Located(f"{key}, line {error.line}: {error.message}") from None
    return _TemplateCompiler(key, in_markup or key.lower().endswith(_MARKUP_SUFFIXES)).block(tree.body)


class _TemplateCompiler:
    def __init__(self, key: str, escapes: bool) -> None:
        self._key = key
        self._escapes = escapes
        self._expressions = Compiler(partial(render, including=key))

    def block(self, body: Sequence[nodes.Node]) -> Statement:
        parts = [part for node in body for part in (node.nodes if isinstance(node, nodes.Output) else [node])]
        statements = [(part.lineno, self._statement(part)) for part in parts]
        units = sum(map(_units, parts))

        def run(scope: Scope, evaluation: Evaluation, page: _Page) -> None:
            evaluation.spend(units)
            for line, statement in statements:
                try:
                    statement(scope, evaluation, page)
                except NoValue as error:
                    raise self._located(error, line) from None

        return run

    def _located(self, error: NoValue, line: int) -> NoValue:
        return error if isinstance(error, _Located) else _Located(f"{self._key}, line {line}: {error}")

    def _statement(self, node: nodes.Node) -> Statement:
        match node:
            case nodes.TemplateData(data=text):
                return lambda scope, evaluation, page: page.write(text)
            case nodes.If():
                return self._if(node)
            case nodes.For():
                return self._for(node)
            case nodes.Assign():
                return self._set(node.target, self._expressions.compile(node.node), _is_escaped(node.node))
            case nodes.AssignBlock():
                body = self.block(node.body)
                return self._set(node.target, lambda scope, run: _captured(body, dict(scope), run), True)
            case nodes.Include():
                write = partial(_write_file, template_key(constant(node.template), self._key), self._escapes)
                return write if node.with_context else lambda _, evaluation, page: write({}, evaluation, page)
        assert isinstance(node, nodes.Expr), "analysis lets nothing else through"
        return self._insert(node)

    def _insert(self, node: nodes.Expr) -> Statement:
        text_of = self._expressions.text(node)
        if not self._escapes or _is_escaped(node):
            return lambda scope, evaluation, page: page.write(text_of(scope, evaluation))
        marker = _markup_marker(node)

        def insert(scope: Scope, evaluation: Evaluation, page: _Page) -> None:
            text = text_of(scope, evaluation)
            page.write(text if scope.get(marker) == text else escape(evaluation, text))

        return insert

    def _set(self, target: nodes.Node, value_of: Evaluator, is_markup: bool) -> Statement:
        marker = _markup_marker(target) if is_markup and self._escapes else ""

        def assign(scope: Scope, evaluation: Evaluation, page: _Page) -> None:
            value = value_of(scope, evaluation)
            _assign(scope, target, value)
            if marker:
                scope[marker] = value

        return assign

    def _if(self, node: nodes.If) -> Statement:
        arms = [(arm.lineno, self._condition(arm.test), self.block(arm.body)) for arm in (node, *node.elif_)]
        otherwise = self.block(node.else_)

        def choose(scope: Scope, evaluation: Evaluation, page: _Page) -> None:
            for line, test, body in arms:
                try:
                    holds = test(scope, evaluation)
                except NoValue as error:
                    raise self._located(error, line) from None
                if holds:
                    return body(scope, evaluation, page)
            return otherwise(scope, evaluation, page)

        return choose

    def _for(self, node: nodes.For) -> Statement:
        items_of, target = self._expressions.compile(node.iter), node.target
        keeps = self._condition(node.test) if node.test else None
        body, otherwise = self.block(node.body), self.block(node.else_)
        sees_loop = bool(node.find(nodes.Include)) or any(n.name == "loop" for n in node.find_all(nodes.Name))
        units = _ITERATION_UNITS + _units(target) + _LOOP_VARIABLE_UNITS * sees_loop
        units += _units(node.test) if node.test else 0

        def repeat(scope: Scope, evaluation: Evaluation, page: _Page) -> None:
            items = items_of(scope, evaluation)
            if type(items) not in (list, dict):
                subject = label(node.iter) or "this"
                raise NoValue(f"for needs a list or a mapping, but {subject} is {shown(items)}.")
            evaluation.spend(len(items) * (units + len(scope) // 8))
            items = [
                item for item in items if not keeps or keeps(_assign({**scope}, target, item), evaluation)
            ]
            for index, item in enumerate(items):
                inner = {**scope, "loop": _loop_variable(items, index)} if sees_loop else {**scope}
                body(_assign(inner, target, item), evaluation, page)
            if not items:
                otherwise({**scope}, evaluation, page)

        return repeat

    def _condition(self, node: nodes.Node) -> Evaluator:
        assert isinstance(node, nodes.Expr)
        return self._expressions.condition(node)


def _assign(scope: Scope, target: nodes.Node, value: Json) -> Scope:
    if isinstance(target, nodes.Name):
        scope[target.name] = value
        return scope
    targets = list(target.iter_child_nodes())
    if type(value) is not list or len(value) != len(targets):
        raise NoValue(f"{len(targets)} names cannot take {shown(value)}. For a mapping's pairs, use | items.")
    for part, item in zip(targets, value, strict=True):
        _assign(scope, part, item)
    return scope


def _loop_variable(items: list[Json], index: int) -> Json:
    left = len(items) - index
    loop = {
        "index": index + 1,
        "index0": index,
        "revindex": left,
        "revindex0": left - 1,
        "first": index == 0,
        "last": left == 1,
        "length": len(items),
    }
    if index:
        loop["previtem"] = items[index - 1]
    if left > 1:
        loop["nextitem"] = items[index + 1]
    return loop


def _units(node: nodes.Node) -> int:
    """The work of running a node once. The blocks in it pay for themselves, when they run."""
    return 2 + sum(map(_units, node.iter_child_nodes(exclude=("body", "else_"))))


def _is_escaped(node: nodes.Node) -> bool:
    return isinstance(node, nodes.Filter) and node.name == "escape"


def _markup_marker(node: nodes.Node) -> str:
    """Where the scope notes that a name was set to text that is escaped already. No name has this form."""
    return f"{node.name}{MARKUP_NOTE}" if isinstance(node, nodes.Name) else ""
