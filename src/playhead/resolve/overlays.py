"""Applies overlay files to the schemas of actions."""

from msgspec.structs import replace

from playhead.definition.resolution import ActionSpec
from playhead.documents.nodes import Node
from playhead.resolve.connectors import Connectors
from playhead.resolve.demands import definitions_named, outline
from playhead.resolve.files import Folder, key_of
from playhead.resolve.schemas import is_schema, schema_as_written
from playhead.resolve.shapes import referred
from playhead.values import limits
from playhead.values.json import Json

_TOP_KEYS = ("overlay", "actions", "label", "description")
_SCHEMA_KEYS = ("input", "output")


def apply_overlays(paths: list[Node], folder: Folder, connectors: Connectors) -> dict[str, str]:
    """Applies them in order, and gives each one's hash by its path."""
    hashes = {}
    for node in paths:
        path = folder.findings.literal(node, "an overlay's path")
        if path is not None and (source := folder.read(path, "overlay", node, limits.WORKFILE_BYTES)):
            hashes[key_of(path)] = folder.contents.keep(source.data)
            if document := folder.parse(source):
                _apply(document, folder, connectors)
    return hashes


def _apply(document: Node, folder: Folder, connectors: Connectors) -> None:
    findings = folder.findings
    top = findings.top_level(document, "an overlay", _TOP_KEYS, ("overlay", "actions"))
    for name, node in findings.mapping(top.get("actions"), "actions").items():
        patches = findings.fields(node, f"the overlay of {name.text}", (*_SCHEMA_KEYS, "idempotent"))
        spec = connectors.action(name.text, name)
        if spec is None:
            continue
        spec = replace(
            spec, idempotent=findings.flag(patches.get("idempotent"), "idempotent", spec.idempotent)
        )
        for side in _SCHEMA_KEYS:
            if side in patches:
                patch = schema_as_written(patches[side], findings)
                schemas = {side: _patched(getattr(spec, side), patch)}
                if side == "output" and spec.demanded is not None:
                    schemas["demanded"] = _demanded(spec, patch, schemas[side])
                what = f"with this patch, the {side} of {name.text}"
                if all(is_schema(schema, patches[side], what, findings) for schema in schemas.values()):
                    spec = replace(spec, **schemas)
        connectors.amend(name.text, spec)


def _patched(schema: Json, patch: Json) -> Json:
    patched = merge_patch(schema, patch, schema)
    return {} if patched is None else patched


def _demanded(spec: ActionSpec, patch: Json, output: Json) -> Json:
    """`output` is the described schema with the patch in it."""
    demanded = _patched(merge_patch(outline(spec.output), spec.demanded, None), patch)
    named = definitions_named(patch, output)
    return demanded | {"$defs": demanded.get("$defs", {}) | named} if named else demanded


def merge_patch(target: Json, patch: Json, root: Json) -> Json:
    """RFC 7396, except that a patch reaches through a `$ref` into a copy of what it refers to.

    Otherwise a key added to a nested object would stand beside the reference, which would still refuse it.
    """
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    definition = referred(merged.get("$ref"), root)
    if isinstance(definition, dict) and not {"$ref", "$defs"} & patch.keys():
        del merged["$ref"]
        merged = definition | merged
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = merge_patch(merged.get(key), value, root)
    return merged
