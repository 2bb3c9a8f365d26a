"""Annotations that are pydantic's: their schemas, and how an argument is read.

A model may write what it would not read: a computed field, or a field under another name. Its schema as an
argument allows those too, and they are put right before it sees them, so one step's result fits the next.
"""

import sys
import typing
from collections.abc import Iterator
from functools import cache, cached_property, lru_cache
from typing import Any, Literal

import msgspec

from playhead.connectors.foreign_schemas import is_linear, with_parts
from playhead.values.files import File
from playhead.values.json import Json, decode, encode
from playhead.values.models import is_pydantic, written
from playhead.values.plain import path_text
from playhead.values.schema import compiled

Mode = Literal["validation", "serialization"]

# In a model's schema: each key that it only writes, to the key that it reads in its place, or to null.
READ_AS = "x-read-as"
_BY_NAME = "x-by-name"  # it has a field whose alias is a path, which its schema shows under the field's name
OWN_KEYWORDS = (READ_AS, _BY_NAME)

_SHOWN_ERRORS = 5


class ModelType:
    def __init__(self, annotation: Any) -> None:
        from pydantic import TypeAdapter

        self._adapter: TypeAdapter[Any] = TypeAdapter(annotation)

    def schema(self, mode: Mode, prefix: str = "") -> Json:
        """Its references have the `prefix` before each name in `$defs`."""
        template = f"#/$defs/{prefix}{{model}}"
        return self._adapter.json_schema(mode=mode, ref_template=template, schema_generator=_generator())

    def read(self, data: bytes) -> Any:
        """Raises msgspec.ValidationError, as the decoder of any other type does."""
        from pydantic import ValidationError

        schema, options = self._reading
        if schema is not None:
            data = encode(_as_read(decode(data), schema, schema.get("$defs", {})))
        try:
            return self._adapter.validate_json(data, **options)
        except ValidationError as error:
            # Without the values, which pydantic would quote and cut: one may be a secret.
            found = ((path_text(each["loc"]), each["msg"]) for each in error.errors()[:_SHOWN_ERRORS])
            raise msgspec.ValidationError("; ".join(": ".join(filter(None, one)) for one in found)) from None

    def write(self, value: object) -> Json:
        """Raises TypeError."""
        return written(value, self._adapter)

    @cached_property
    def _reading(self) -> tuple[Json, dict[str, Any]]:
        text = encode(schema := self.schema("validation"))
        options = {"by_name": True} if _BY_NAME.encode() in text else {}
        return schema if READ_AS.encode() in text else None, options


def model_type(annotation: object) -> ModelType | None:
    """None if it is msgspec's to handle, which comes back here for each model inside it."""
    if "pydantic" not in sys.modules:
        return None
    parts = list(_parts(annotation, set()))
    if any(map(_is_msgspecs, parts)):
        return None
    makers = {type(part).__module__.partition(".")[0] for part in parts}
    if makers & {"pydantic", "annotated_types"} or any(map(is_pydantic, parts)):
        return ModelType(annotation)
    return None


@lru_cache(1024)
def nested_type(kind: type) -> ModelType:
    return ModelType(kind)


def _is_msgspecs(part: object) -> bool:
    return part is File or isinstance(part, msgspec.Meta | msgspec.StructMeta) or typing.is_typeddict(part)


def _parts(annotation: object, seen: set[object]) -> Iterator[object]:
    yield annotation
    inner = [*typing.get_args(annotation)]
    is_new = isinstance(annotation, type) and annotation not in seen
    if is_new and hasattr(annotation, "__dataclass_fields__") and not is_pydantic(annotation):
        seen.add(annotation)
        inner += typing.get_type_hints(annotation, include_extras=True).values()
    for part in inner:
        yield from _parts(part, seen)


@cache
def _generator() -> Any:
    from pydantic.json_schema import GenerateJsonSchema

    class Generator(GenerateJsonSchema):
        ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}

        def model_schema(self, schema: Any) -> Json:
            made = super().model_schema(schema)
            if schema["cls"].model_config.get("extra") == "ignore" and not schema.get("root_model"):
                made.setdefault("additionalProperties", True)
            return made

        def model_fields_schema(self, schema: Any) -> Json:
            return self._widened(super().model_fields_schema(schema), schema["fields"], schema)

        def dataclass_args_schema(self, schema: Any) -> Json:
            fields = {field["name"]: field for field in schema["fields"]}
            return self._widened(super().dataclass_args_schema(schema), fields, schema)

        def decimal_schema(self, schema: Any) -> Json:
            # Pydantic's pattern refuses some of what it writes, such as 1E+3.
            return {"type": ["number", "string"] if self.mode == "validation" else "string"}

        def _widened(self, made: Json, fields: dict[str, Any], core: Any) -> Json:
            if self.mode == "validation":
                config = self._config.config_dict
                by_name = bool(config.get("populate_by_name") or config.get("validate_by_name"))
                _allow_written(made, fields, core.get("computed_fields", ()), by_name)
            return made

    return Generator


def _allow_written(schema: Json, fields: dict[str, Any], computed: Any, by_name: bool) -> None:
    properties, read_as = schema["properties"], dict[str, str | None]()
    for name, field in fields.items():
        alias = field.get("validation_alias") or name
        paths = [[alias]] if isinstance(alias, str) else alias if isinstance(alias[0], list) else [alias]
        keys = [path[0] for path in paths if len(path) == 1]
        if (read := next((key for key in (*keys, name) if key in properties), None)) is None:
            continue
        if not keys:
            schema[_BY_NAME] = True
        if by_name:
            keys.append(name)
        others = [
            key
            for key in dict.fromkeys([*keys, field.get("serialization_alias") or name])
            if key not in properties
        ]
        properties |= dict.fromkeys(others, properties[read])
        read_as |= dict.fromkeys(others, read)
        if others and read in schema.get("required", ()):
            schema["required"].remove(read)
            schema.setdefault("allOf", []).append({"anyOf": [{"required": [key]} for key in (read, *others)]})
    for field in computed:
        if (key := field.get("alias") or field["property_name"]) not in properties:
            properties[key], read_as[key] = {"description": "Computed, so it is ignored."}, None
    if read_as:
        schema[READ_AS] = read_as


def _as_read(value: Json, schema: Json, definitions: dict[str, Json]) -> Json:
    if not isinstance(value, dict | list) or not isinstance(schema, dict):
        return value
    if "$ref" in schema:
        return _as_read(value, definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return _as_read(value, next((o for o in options if _fits(value, o, definitions)), None), definitions)
    if isinstance(value, list):
        first = dict(enumerate(schema.get("prefixItems", ())))
        return [
            _as_read(item, first.get(i, schema.get("items")), definitions) for i, item in enumerate(value)
        ]
    read, names = {}, schema.get(READ_AS, {})
    for key, item in value.items():
        if (name := names.get(key, key)) is None:
            continue
        if name in read:
            raise msgspec.ValidationError(f'"{name}" is given twice, under two of its names')
        own = schema.get("properties", {}).get(key, schema.get("additionalProperties"))
        read[name] = _as_read(item, own, definitions)
    return read


def _fits(value: Json, option: Json, definitions: dict[str, Json]) -> bool:
    return compiled(encode(_closed({**option, "$defs": definitions}))).accepts(value)


def _closed(schema: Json) -> Json:
    """Enough to tell the members of a union apart by their keys."""
    if not isinstance(schema, dict):
        return schema
    kept = {key: value for key, value in schema.items() if key != "pattern" or is_linear(value)}
    return ({"additionalProperties": False} if "properties" in kept else {}) | with_parts(kept, _closed)
