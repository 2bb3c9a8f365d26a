"""Jinja's lexer, parser and nodes. `import jinja2` would bring its compiler too, and take twice as long."""

from importlib.util import find_spec
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jinja2 import exceptions, lexer, nodes, parser
else:
    __path__ = find_spec("jinja2").submodule_search_locations  # its files become modules of this one
    from playhead.expressions.jinja import exceptions, lexer, nodes, parser

__all__ = ["SYNTAX", "exceptions", "lexer", "nodes", "parser"]

# What the lexer and the parser ask of an `Environment`.
SYNTAX: Any = SimpleNamespace(
    block_start_string="{%",
    block_end_string="%}",
    variable_start_string="{{",
    variable_end_string="}}",
    comment_start_string="{#",
    comment_end_string="#}",
    line_statement_prefix=None,
    line_comment_prefix=None,
    trim_blocks=False,
    lstrip_blocks=False,
    newline_sequence="\n",
    keep_trailing_newline=True,
    iter_extensions=tuple,
    _tokenize=lambda *_: None,
)
