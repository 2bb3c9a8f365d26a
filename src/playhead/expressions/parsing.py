"""Jinja's parser, with our literals, our bounds on nesting, and our messages."""

import re
from collections.abc import Iterable, Iterator
from functools import cache

from playhead.expressions import bounds
from playhead.expressions.jinja import SYNTAX, exceptions, lexer, nodes, parser
from playhead.expressions.splitting import ExpressionError, error_at

# A token's place becomes its node's `lineno`: the line in a template, the offset in an expression.
RawToken = tuple[int, str, str]

_LITERAL_NAMES = "true|false|none|True|False|None|null|not"
_PLAIN_PATH = re.compile(rf"(?!(?:{_LITERAL_NAMES})\b)[A-Za-z_]\w*(?:\.[A-Za-z_]\w*){{0,50}}", re.ASCII)
_ESCAPE = re.compile(r"""\\(["'\\nt])""")
_ESCAPED = {"n": "\n", "t": "\t"}
_SURROGATE = re.compile("[\ud800-\udfff]")
_LINE_BREAK = re.compile(r"\r\n?|\n")
_STRAY_CHARACTER = re.compile(r"unexpected char (.+) at (\d+)")
_STRAY_ADVICE = {
    "'&'": 'Write "and".',
    "'!'": 'Write "not".',
    "'?'": 'Write "x if condition else y", or "x | default(y)".',
    "'$'": "Inside an expression, write names without ${{ }}.",
    '"\'"': "The quote is never closed.",
    "'\"'": "The quote is never closed.",
}
_LEFTOVER_ADVICE = {"=": " To compare, write ==.", ",": " For a list, write [a, b]."}
_TAGS = ("if", "for", "set", "include")
_TOO_DEEP = "it is nested deeper than the limit of {} levels. Divide it into simpler parts."


class Mistake(Exception):
    """An ExpressionError that knows only the place of its token or node."""

    def __init__(self, message: str, place: int) -> None:
        super().__init__(message)
        self.message = message
        self.place = place

    def in_expression(self, source: str) -> ExpressionError:
        return error_at(source, self.place, self.message)

    def in_template(self, text: str) -> ExpressionError:
        starts = [0, *(found.end() for found in _LINE_BREAK.finditer(text))]
        return ExpressionError(self.message, starts[min(self.place, len(starts)) - 1], self.place)


def parse_expression(source: str) -> nodes.Expr:
    """Raises Mistake."""
    if _PLAIN_PATH.fullmatch(source):  # most expressions are, and Jinja's lexer is slow
        name, *keys = source.split(".")
        tree: nodes.Expr = nodes.Name(name, "load", lineno=0)
        for key in keys:
            tree = nodes.Getattr(tree, key, "load", lineno=0)
        return tree
    try:
        reader = _Parser(_expression_tokens(source))
        tree = reader.parse_expression()
    except (exceptions.TemplateSyntaxError, RecursionError) as error:
        raise _reworded(error, "expression") from None
    if not reader.stream.eos:
        token = reader.stream.current
        advice = _LEFTOVER_ADVICE.get(str(token), "")
        raise Mistake(f"unexpected {str(token)!r} after the expression.{advice}", token.lineno)
    _check_depth(tree)
    return tree


def parse_template(text: str) -> nodes.Template:
    """Raises Mistake."""
    try:
        tree = nodes.Template(_Parser(_lexer().tokeniter(text, None)).subparse(), lineno=1)
    except (exceptions.TemplateSyntaxError, RecursionError) as error:
        raise _reworded(error, "template") from None
    _check_depth(tree)
    return tree


class _Parser(parser.Parser):
    def __init__(self, tokens: Iterable[RawToken]) -> None:
        super().__init__(SYNTAX, "")
        self.stream = lexer.TokenStream(_lexer().wrap(_with_our_literals(tokens)), None, None)

    def parse_primary(self, *args: bool, **options: bool) -> nodes.Expr:
        node = super().parse_primary(*args, **options)
        is_null = isinstance(node, nodes.Name) and node.name == "null"
        return nodes.Const(None, lineno=node.lineno) if is_null else node

    def parse_statement(self) -> nodes.Node | list[nodes.Node]:
        token = self.stream.current
        if token.value not in _TAGS and not str(token.value).startswith(("end", "el")):
            raise Mistake(f'there is no tag "{token}". The tags are {", ".join(_TAGS)}.', token.lineno)
        return super().parse_statement()


@cache
def _lexer() -> lexer.Lexer:
    return lexer.Lexer(SYNTAX)


def _expression_tokens(source: str) -> Iterator[RawToken]:
    offset = 0
    try:
        # The lexer would turn a carriage return in a literal into a line feed.
        for _, kind, text in _lexer().tokeniter(source.replace("\r", " "), None, state="variable"):
            yield offset, kind, source[offset : offset + len(text)]
            offset += len(text)
    except exceptions.TemplateSyntaxError as error:
        error.lineno = offset
        raise


def _with_our_literals(tokens: Iterable[RawToken]) -> Iterator[RawToken]:
    depth = 0
    for place, kind, text in tokens:
        if kind in ("string", "data") and _SURROGATE.search(text):
            raise Mistake("this text has a lone surrogate, which is not Unicode.", place)
        if kind == "string":
            value = _ESCAPE.sub(lambda found: _ESCAPED.get(found[1], found[1]), text[1:-1])
            text = f"'{value.encode('unicode-escape').decode()}'"  # which Jinja decodes again
        elif kind in ("integer", "float") and (len(text) > bounds.INTEGER_DIGITS or not text.isascii()):
            raise Mistake(f"a number has the digits 0 to 9, at most {bounds.INTEGER_DIGITS:,}.", place)
        elif kind == "operator":
            depth += (text in "([{") - (text in ")]}")
            if depth > bounds.BRACKET_DEPTH:
                raise Mistake(_TOO_DEEP.format(bounds.BRACKET_DEPTH), place)
        yield place, kind, text


def _check_depth(tree: nodes.Node) -> None:
    level = [tree]
    for _ in range(bounds.SYNTAX_DEPTH):
        level = [child for node in level for child in node.iter_child_nodes()]
        if not level:
            return
    raise Mistake(_TOO_DEEP.format(bounds.SYNTAX_DEPTH), tree.lineno)


def _reworded(error: exceptions.TemplateSyntaxError | RecursionError, whole: str) -> Mistake:
    if isinstance(error, RecursionError):
        return Mistake(_TOO_DEEP.format(bounds.SYNTAX_DEPTH), 1)
    message = error.message or "invalid syntax"
    if stray := _STRAY_CHARACTER.fullmatch(message):
        return Mistake(f"unexpected {stray[1]}. {_STRAY_ADVICE.get(stray[1], '')}".rstrip(), error.lineno)
    message = message.replace("'end of template'", "end of template").replace("of template", f"of {whole}")
    if message == "expected token 'name', got '|'":
        message = 'unexpected "||". Write "or"'
    return Mistake(f"{message[0].lower()}{message[1:].removesuffix('.')}.", error.lineno)
