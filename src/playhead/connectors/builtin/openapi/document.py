"""An OpenAPI 3.0 or 3.1 document as actions. Only names are read at first, and the rest on demand."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import msgspec

from playhead.connectors.api import ActionError
from playhead.connectors.builtin.file import formats as file_formats
from playhead.connectors.builtin.http import contract as http
from playhead.connectors.builtin.network import NOT_IDEMPOTENT
from playhead.connectors.builtin.openapi.route import FORM, MULTIPART, Body, Field, Route, essence, is_json
from playhead.connectors.discovery import Catalogue
from playhead.connectors.foreign_schemas import ForeignSchemas, followed, or_null, with_parts
from playhead.connectors.modules import LoadError
from playhead.connectors.type_schemas import schema_of
from playhead.definition.resolution import ActionSpec
from playhead.values.files import FileValue
from playhead.values.json import Json

_METHODS = ("get", "head", "options", "trace", "put", "delete", "post", "patch")
_PLACES = ("path", "query", "header", "cookie")
_IGNORED_HEADERS = ("accept", "content-type", "authorization")  # OpenAPI says so of parameters
_STYLE_KEYS = {"style", "explode", "allowReserved"}
_OPTIONS = {"accept": http.Accept, "encoding": http.Encoding, "parse": http.Parse}
_TIMEOUT_SECONDS = 60
_FILE_DEPTH = 4  # of a form's schema: a choice of forms, a field, a list or null, an item
_VARIABLE = re.compile(r"\{([^{}]+)\}")

Convert = Callable[[Json], Json]


class _Operation(NamedTuple):
    method: str
    path: str
    shared: Json  # the path item
    own: Json


def catalogue(data: bytes, path: str, *, has_base_url: bool, headers: Collection[str]) -> Catalogue:
    """`headers` are the names of those that the config gives. Raises LoadError."""
    layout = file_formats.Layout("json" if path.lower().endswith(".json") else "yaml", None, "utf-8")
    try:
        content = file_formats.parse(data, layout, 0)
    except (ValueError, ActionError) as error:
        raise LoadError(str(error)) from error
    if not isinstance(content, dict) or not str(content.get("openapi")).startswith("3"):
        swagger = isinstance(content, dict) and "swagger" in content
        raise LoadError("it is Swagger 2. Convert it to OpenAPI 3" if swagger else 'it has no "openapi: 3.…"')
    with _well_formed():
        document = _Document(content, has_base_url, {name.lower() for name in headers})
    return Catalogue(data, document.operations, document.compile)


@contextmanager
def _well_formed() -> Iterator[None]:
    """Validating a whole document would be slow, and would refuse many that serve well."""
    try:
        yield
    except KeyError as error:
        raise LoadError(f"a part of it lacks the key {error}, which OpenAPI requires") from error
    except (TypeError, AttributeError, ValueError, RecursionError) as error:
        raise LoadError(f"a part of it is not of the kind that OpenAPI requires ({error})") from error


class _Document:
    def __init__(self, content: Json, has_base_url: bool, headers: set[str]) -> None:
        self._content = content
        self._has_base_url = has_base_url
        self._given_headers = headers
        self._requests = ForeignSchemas(content, "readOnly")
        self._responses = ForeignSchemas(content, "writeOnly")
        items = {path: item for path, item in (content.get("paths") or {}).items() if path.startswith("/")}
        self.operations = _named(
            [
                _Operation(method, path, shared, own)
                for path, item in items.items()
                for shared in [self._followed(item) or {}]
                for method, own in shared.items()
                if method in _METHODS
            ]
        )

    def compile(self, name: str) -> ActionSpec:
        with _well_formed():
            operation = self.operations[name]
            body = self._followed(operation.own.get("requestBody")) or {}
            media_type = min(body.get("content") or (), key=_preference, default=None)
            parameters = self._parameters(operation, taken={"body"} if media_type else set())
            answers = self._successes(operation)
            offered = (kind for content in answers.values() for kind in content)
            route = Route(
                operation.method.upper(),
                self._server(operation),
                operation.path,
                {argument: _field(own["name"], own["in"], own) for argument, own in parameters.items()},
                self._body(media_type, body["content"]) if media_type else None,
                next(filter(is_json, offered), None),
                _options(parameters),
            )
            notes = (operation.own.get(key) for key in ("summary", "description"))
            return ActionSpec(
                self._requests.standalone(
                    lambda convert: self._input(operation, parameters, body, media_type, convert)
                ),
                self._responses.standalone(lambda convert: _output(answers, convert)),
                idempotent=route.method not in NOT_IDEMPOTENT,
                timeout=_TIMEOUT_SECONDS,
                description="\n\n".join(dict.fromkeys(str(note).strip() for note in notes if note))
                or f"{route.method} {route.path}",
                demanded=_output({}, lambda schema: schema),  # services often stray from their documents
                binding=msgspec.to_builtins(route),
            )

    def _followed(self, part: Json) -> Json:
        return followed(part, self._content)

    def _parameters(self, operation: _Operation, taken: set[str]) -> dict[str, Json]:
        """By the argument's name. Of two with one name, the later in `_PLACES` gets its place in front."""
        declared = {
            ("path", name): {"name": name, "in": "path", "schema": {"type": ["string", "integer"]}}
            for name in _VARIABLE.findall(operation.path)
        }
        for part in (operation.shared, operation.own):
            for parameter in map(self._followed, part.get("parameters") or ()):
                if parameter["in"] not in _PLACES:
                    raise LoadError(f'its parameter "{parameter["name"]}" is in "{parameter["in"]}"')
                declared[parameter["in"], parameter["name"]] = parameter
        parameters = {}
        for place, name in sorted(declared, key=lambda key: _PLACES.index(key[0])):
            if place != "header" or name.lower() not in _IGNORED_HEADERS:
                argument = f"{place}_{name}" if name in parameters or name in taken else name
                parameters[argument] = declared[place, name]
        return parameters

    def _input(
        self,
        operation: _Operation,
        parameters: dict[str, Json],
        body: Json,
        media_type: str | None,
        convert: Convert,
    ) -> Json:
        is_keyed = operation.method.upper() in NOT_IDEMPOTENT
        given = self._given_headers | ({"idempotency-key"} if is_keyed else set())
        properties, required = {}, []
        for argument, parameter in parameters.items():
            holder = next(iter(parameter["content"].values())) if parameter.get("content") else parameter
            schema = convert(holder.get("schema", {}))
            is_given = parameter["in"] == "header" and parameter["name"].lower() in given
            if parameter["in"] == "path" or (parameter.get("required") and not is_given):
                required.append(argument)
            else:
                schema = or_null(schema)
            properties[argument] = _described(schema, parameter)
        if media_type:
            schema = (body["content"][media_type] or {}).get("schema", {})
            if essence(media_type) in (FORM, MULTIPART):
                schema = schema or {"type": "object"}
                schema = self._taking_files(schema) if essence(media_type) == MULTIPART else schema
            elif not is_json(media_type) or self._is_binary(schema):
                schema = schema_of(str | FileValue)
            properties["body"] = _described(convert(schema), body)
            required += ["body"] if body.get("required") else []
        properties |= {name: schema_of(_OPTIONS[option]) for name, option in _options(parameters).items()}
        return {
            "type": "object",
            "properties": properties,
            "required": required,
            "additionalProperties": False,
        }

    def _taking_files(self, schema: Json, within: tuple[str, ...] = ()) -> Json:
        """A form's schema, in which a file may stand wherever it has binary text."""
        if not isinstance(schema, dict) or schema.get("$ref") in within:
            return schema
        within, own = (*within, schema.get("$ref", "")), self._followed(schema)
        if not isinstance(own, dict):
            return schema
        if self._is_binary(own):
            may_be_null = own.get("nullable") or "null" in own.get("type", "null")
            return _described(schema_of(str | FileValue | None if may_be_null else str | FileValue), own)
        if len(within) > _FILE_DEPTH:
            return schema
        changed = with_parts(own, lambda part: self._taking_files(part, within))
        return schema if changed == own else changed

    def _body(self, media_type: str, content: Json) -> Body:
        media = content[media_type] or {}
        encodings = media.get("encoding") or {}
        # With any of these a field is written like a query parameter, and with none by its content type.
        styled = {name: own for name, own in encodings.items() if own.keys() & _STYLE_KEYS}
        fields = {name: _field(name, "query", own) for name, own in styled.items()}
        types = {
            name: kind
            for name, own in encodings.items()
            if name not in styled and (kind := _first_whole(own.get("contentType", "")))
        }
        if essence(media_type) == FORM:
            as_json = {name: Field(name, "query", "json", False) for name in types if is_json(types[name])}
            return Body(FORM, fields | as_json)
        if essence(media_type) == MULTIPART:
            properties = self._followed(media.get("schema", {})).get("properties", {})
            files = [name for name in properties if self._is_file(properties[name])]
            headers = {
                name: self._fixed(own["headers"]) for name, own in encodings.items() if "headers" in own
            }
            offered = {
                name: [kind.strip() for kind in own["contentType"].split(",")]
                for name, own in encodings.items()
                if "contentType" in own
            }
            return Body(MULTIPART, fields, files, types, headers, offered)
        whole = [kind for kind in content if essence(kind) not in (FORM, MULTIPART)]
        if "*" in media_type:
            media_type = "application/json" if is_json(media_type) else "text/plain; charset=utf-8"
        return Body(media_type, offered={"": sorted(whole, key=_preference)})

    def _fixed(self, headers: Json) -> dict[str, Json]:
        """The values that the document gives to the headers of a part."""
        schemas = {
            name: self._followed(self._followed(own).get("schema", {})) for name, own in headers.items()
        }
        values = {name: schema.get("const", schema.get("default")) for name, schema in schemas.items()}
        return {name: value for name, value in values.items() if value is not None}

    def _is_file(self, schema: Json) -> bool:
        schema = self._followed(schema)
        return isinstance(schema, dict) and (
            "contentMediaType" in schema or self._is_binary(schema) or self._is_file(schema.get("items"))
        )

    def _is_binary(self, schema: Json) -> bool:
        """Text in base64 is not: a file's bytes are sent as they are."""
        schema = self._followed(schema)
        if not isinstance(schema, dict) or "contentEncoding" in schema:
            return False
        is_text = "string" in schema.get("type", "string")
        return is_text and (schema.get("format") == "binary" or "contentMediaType" in schema)

    def _successes(self, operation: _Operation) -> dict[str, Json]:
        """What each successful status may come with, by media type."""
        responses = operation.own.get("responses") or {}
        statuses = [status for status in responses if status.startswith("2")]
        return {status: (self._followed(responses[status]) or {}).get("content") or {} for status in statuses}

    def _server(self, operation: _Operation) -> str | None:
        if self._has_base_url:
            return None
        [server, *_] = (
            operation.own.get("servers")
            or operation.shared.get("servers")
            or (self._content.get("servers") or [{"url": "/"}])
        )
        url = _VARIABLE.sub(lambda name: str(server["variables"][name[1]]["default"]), server["url"])
        if "://" not in url:
            raise LoadError(f'its server is "{url}", which is not a whole URL. Give the connector a base_url')
        return url


def _named(operations: list[_Operation]) -> dict[str, _Operation]:
    """An operation without an id of its own is named by its method and path."""
    ids = [_word(str(operation.own.get("operationId") or "")) for operation in operations]
    uses = Counter(ids)
    named: dict[str, _Operation] = {}
    for id, operation in zip(ids, operations, strict=True):
        name = id
        if not id or uses[id] > 1:
            name = _word(operation.method + _VARIABLE.sub(r"by/\1", operation.path))
            while name in named or uses[name] == 1:
                name += "_"
        named[name] = operation
    return named


def _word(text: str) -> str:
    return re.sub(r"[^\w-]+", "_", text).rstrip("_")


def _preference(media_type: str) -> tuple[bool, ...]:
    kind = essence(media_type)
    return kind != "application/json", not is_json(kind), kind != FORM, kind != MULTIPART


def _first_whole(media_types: str) -> str | None:
    """Of a list with commas, the first that has no wildcard."""
    return next((kind.strip() for kind in media_types.split(",") if "*" not in kind), None)


def _options(parameters: Collection[str]) -> dict[str, str]:
    """By the argument's name, which gives way to a parameter's."""
    options = {}
    for option in _OPTIONS:
        argument = option
        while argument in parameters:
            argument += "_"
        options[argument] = option
    return options


def _field(name: str, place: str, declaration: Json) -> Field:
    if any(map(is_json, declaration.get("content") or ())):
        return Field(name, place, "json", explode=False)
    style = declaration.get("style", "form" if place in ("query", "cookie") else "simple")
    return Field(name, place, style, bool(declaration.get("explode", style == "form")))


def _described(schema: Json, owner: Json) -> Json:
    has_text = isinstance(schema, dict) and isinstance(owner.get("description"), str)
    return schema | {"description": owner["description"]} if has_text else schema


def _output(answers: dict[str, Json], convert: Convert) -> Json:
    bodies = []
    for status, content in answers.items():
        # Under `*/*` the answer may be text, whatever the schema says.
        schemas = [
            (content[kind] or {}).get("schema") for kind in content if is_json(kind) and "*" not in kind
        ]
        if status == "204":
            bodies.append({"type": "null"})
        else:
            bodies += [convert(schema or {}) for schema in schemas] or [{}]
    bodies = [body for index, body in enumerate(bodies) if body not in bodies[:index]]
    known = bodies and {} not in bodies and bodies != [{"type": "null"}]
    properties = {
        "status": {"type": "integer"},
        "headers": {"type": "object", "additionalProperties": {"type": "string"}},
        "body": (bodies[0] if len(bodies) == 1 else {"anyOf": bodies}) if known else {},
    }
    return {"type": "object", "properties": properties, "additionalProperties": False}
