"""Questions about a parse tree that both analysis and compilation ask."""

from playhead.expressions.access import MISSING, key_text
from playhead.expressions.jinja import nodes
from playhead.values.json import Json

Applied = nodes.Filter | nodes.Test | nodes.Call


def path_parts(node: nodes.Expr) -> tuple[nodes.Expr, list[nodes.Expr]]:
    """`a.b[i]` as `a` and its keys. A slice makes a new value, so it is a base and not a key."""
    keys: list[nodes.Expr] = []
    while isinstance(node, nodes.Getattr | nodes.Getitem):
        key = nodes.Const(node.attr) if isinstance(node, nodes.Getattr) else node.arg
        if isinstance(key, nodes.Slice):
            break
        keys.append(key)
        node = node.node
    return node, keys[::-1]


def constant(node: nodes.Node) -> Json:
    """The value of a scalar literal, or MISSING."""
    match node:
        case nodes.Const():
            return node.value
        case nodes.Neg(node=nodes.Const(value=number)) if type(number) in (int, float):
            return -number
    return MISSING


def keywords(node: Applied) -> dict[str, nodes.Expr]:
    return {str(keyword.key): keyword.value for keyword in node.kwargs}


def label(node: nodes.Node | None) -> str:
    """How a message refers to what a node gives: `rows | first`. Empty unless that starts from a name."""
    if not isinstance(node, nodes.Expr):
        return ""
    if isinstance(node, nodes.Filter):
        subject = label(node.node)
        return subject and f"{subject} | {node.name}"
    base, keys = path_parts(node)
    if isinstance(base, nodes.Name):
        start = base.name
    elif keys and (inner := label(base)):
        start = f"({inner})"
    else:
        return ""
    return start + "".join(map(_key_label, keys))


def _key_label(key: nodes.Expr) -> str:
    value = constant(key)
    return f"[{label(key) or '…'}]" if value is MISSING else key_text(value)
