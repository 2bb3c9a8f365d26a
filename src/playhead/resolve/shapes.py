"""What is known of a value before a run: from a JSON Schema, from a literal, or nothing.

A shape may allow more than can really occur, but never less. So what it rules out is a certain mistake.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property

from msgspec import Struct

from playhead.values.json import Json

KIND_NAMES = {
    "object": "a mapping",
    "array": "a list",
    "string": "text",
    "number": "a number",
    "integer": "an integer",
    "boolean": "a boolean",
    "null": "null",
}
_KINDS = {dict: "object", list: "array", str: "string", float: "number", int: "integer", bool: "boolean"}
_MOST_FORMS = 200  # beyond this many alternatives, knowing is not worth its cost


def kind_of(value: Json) -> str:
    return _KINDS.get(type(value), "null")


class Form(Struct, eq=False):
    """One of the things that a value may be."""

    kind: str
    fields: dict[str, Shape] = {}
    rest: Shape | None = None  # a list's items, or the values of a mapping's other keys; None if it has none
    required: tuple[str, ...] = ()


class Shape:
    def __init__(self, forms: Callable[[], list[Form]]) -> None:
        self._forms = forms  # worked out on demand, because a schema may refer to itself

    @cached_property
    def forms(self) -> list[Form]:
        return self._forms()

    @cached_property
    def kinds(self) -> frozenset[str]:
        return frozenset(form.kind for form in self.forms)

    def allows(self, kind: str) -> bool:
        return kind in self.kinds or (kind == "integer" and "number" in self.kinds)

    def overlaps(self, other: Shape) -> bool:
        return any(map(self.allows, other.kinds)) or any(map(other.allows, self.kinds))

    def of_kind(self, kind: str) -> list[Form]:
        return [form for form in self.forms if form.kind == kind]

    def key(self, name: str) -> Shape | None:
        """The shape under a key, or None if there can be no such key."""
        found = [shape for form in self.of_kind("object") if (shape := form.fields.get(name, form.rest))]
        return either(found) if found else None

    def known_keys(self) -> list[str]:
        return list(dict.fromkeys(name for form in self.forms for name in form.fields))

    def item(self) -> Shape:
        return either(form.rest or ANY for form in self.of_kind("array"))

    def __str__(self) -> str:
        kinds = self.kinds - {"null"} or self.kinds
        return " or ".join(name for kind, name in KIND_NAMES.items() if kind in kinds)


ANY: Shape = Shape(lambda: [Form(kind, rest=ANY) for kind in KIND_NAMES])
OF_KIND = {form.kind: Shape([form].copy) for form in ANY.forms}
TEXT, INTEGER, BOOLEAN, NULL = (OF_KIND[kind] for kind in ("string", "integer", "boolean", "null"))


def mapping_of(fields: dict[str, Shape], required: Iterable[str] = ()) -> Shape:
    """A mapping with no keys but these."""
    return Shape(lambda: [Form("object", fields, required=tuple(required))])


def list_of(item: Shape) -> Shape:
    return Shape(lambda: [Form("array", rest=item)])


def either(shapes: Iterable[Shape]) -> Shape:
    distinct = list(dict.fromkeys(shapes))
    if len(distinct) == 1:
        return distinct[0]
    forms = list(dict.fromkeys(form for shape in distinct for form in shape.forms))
    return ANY if ANY in distinct or not 0 < len(forms) <= _MOST_FORMS else Shape(lambda: forms)


def from_schema(schema: Json, root: Json = None) -> Shape:
    """`schema` is a valid JSON Schema, or a part of `root` if that is given."""
    if not isinstance(schema, dict) or not schema:
        return ANY
    return Shape(lambda: _forms(schema, root or schema, ()) or ANY.forms)


def referred(reference: Json, root: Json) -> Json:
    """What a `$ref` points to within `root`; None if it is anything but a plain pointer."""
    if not isinstance(reference, str) or reference.partition("/")[0] != "#":
        return None
    for key in reference.split("/")[1:]:
        root = root.get(key.replace("~1", "/").replace("~0", "~")) if isinstance(root, dict) else None
    return root


def _forms(schema: Json, root: Json, followed: tuple[str, ...]) -> list[Form]:
    """A value must meet all of a schema's keywords, so it is safe to heed only the most telling."""
    if not isinstance(schema, dict) or ("$id" in schema and schema is not root):
        return ANY.forms
    if "properties" not in schema:
        if (reference := schema.get("$ref")) and reference not in followed:
            return _forms(referred(reference, root), root, (*followed, reference))
        if "type" not in schema:
            options = schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf", [])[:1]
            if options:
                return [form for option in options for form in _forms(option, root, followed)]
    return [_form(kind, schema, root) for kind in _allowed_kinds(schema)]


def _allowed_kinds(schema: Json) -> Iterable[str]:
    if kinds := schema.get("type"):
        return [kinds] if isinstance(kinds, str) else list(kinds)
    values = [schema["const"]] if "const" in schema else schema.get("enum")
    return dict.fromkeys(map(kind_of, values)) if values else KIND_NAMES


def _form(kind: str, schema: Json, root: Json) -> Form:
    if kind == "array":
        return Form(kind, rest=ANY if "prefixItems" in schema else from_schema(schema.get("items"), root))
    if kind != "object":
        return OF_KIND[kind].forms[0]
    fields = {name: from_schema(inner, root) for name, inner in schema.get("properties", {}).items()}
    others = True if "patternProperties" in schema else schema.get("additionalProperties")
    rest = None if others is False else from_schema(others, root)
    return Form(kind, fields, rest, tuple(schema.get("required", ())))
