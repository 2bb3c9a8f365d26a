"""What differs between two resolutions, as lines for people."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

from msgspec.structs import asdict

from playhead.connectors.secrets import as_written
from playhead.definition.pinned import Pinned, Workfile
from playhead.definition.resolution import CodePin
from playhead.definition.workflow import (
    AgentStep,
    AnyStep,
    Computed,
    Part,
    RunStep,
    Step,
    Tool,
    Trigger,
    walk,
)
from playhead.values.json import Json, identical

Thing = TypeVar("Thing")

_HASH_DIGITS = 12
_RUN_ARGUMENTS = dict.fromkeys(("command", "with", "env", "cwd"))
# The workfile's key for a field of the plan, where the two differ. None stands for the step's kind.
_KEYS: dict[str, str | None] = {
    **dict.fromkeys(("value", "error", "script", "file", "subject", "arms", "branches", "items", "count")),
    **dict.fromkeys(("duration", "instant", "event", "connector", "command", "turn")),
    "name": "as",
    "arguments": "with",
    "payload": "with",
}


def changes(old: Pinned, new: Pinned) -> list[str]:
    """Empty only if they are the same resolution. A line about a callee starts with its path."""
    lines = list(_workfile_changes(old.root, new.root))
    before, after = _callees(old), _callees(new)
    lines += _compare("callee", before, after, lambda old, new: None)
    for path in sorted(before.keys() & after.keys()):
        lines += (f"{path}: {line}" for line in _workfile_changes(before[path], after[path]))
    if old.resolution.tzdata != new.resolution.tzdata:
        lines.append(f"tzdata: {old.resolution.tzdata} → {new.resolution.tzdata}")
    if not lines and old.id != new.id:
        lines.append("the same files, resolved by another release of Playhead")
    return lines


def _callees(pinned: Pinned) -> dict[str, Workfile]:
    return {path: pinned.workfile(path) for path in pinned.resolution.workfiles if path != pinned.root.path}


def _workfile_changes(old: Workfile, new: Workfile) -> Iterator[str]:
    before, after = old.pins.workflow, new.pins.workflow
    if before.path != after.path:
        yield f"file: {before.path} → {after.path}"
    if before.version != after.version:
        yield f"version: {before.version} → {after.version}"
        yield from _workflow_changes(old, new)
    elif before.source != after.source:
        yield "the workfile changed only in comments, layout or descriptions"
    yield from _compare("connector", old.pins.connectors, new.pins.connectors, _code_difference)
    yield from _compare("filter package", old.pins.filters, new.pins.filters, _code_difference)
    yield from _compare("overlay", old.pins.overlays, new.pins.overlays)
    yield from _compare("template", old.pins.templates, new.pins.templates)
    yield from _compare("script", old.pins.scripts, new.pins.scripts)


def _workflow_changes(old: Workfile, new: Workfile) -> Iterator[str]:
    before, after = old.workflow, new.workflow
    if before.name != after.name:
        yield f"name: {before.name} → {after.name}"
    if before.timezone != after.timezone:
        yield f"timezone: {before.timezone} → {after.timezone}"
    yield from _compare("input", before.inputs, after.inputs)
    yield from _compare("config of", before.configs, after.configs)
    yield from _compare("trigger", before.triggers, after.triggers, _trigger_difference)
    if _difference(before.concurrency, after.concurrency):
        yield "concurrency changed"
    shared = old.steps.keys() & new.steps.keys()
    yield from _compare("step", _steps(old, shared), _steps(new, shared), _settings_difference)
    for key, was, now in (
        ("steps", before.steps, after.steps),
        ("finally", before.finally_steps, after.finally_steps),
    ):
        if _outline(was, shared) != _outline(now, shared):
            yield f'steps moved under "{key}"'
    if _difference(before.output, after.output):
        yield "output changed"


def _difference(old: object, new: object) -> str | None:
    return None if identical(_outline(old, set()), _outline(new, set())) else "changed"


def _compare(
    noun: str,
    old: Mapping[str, Thing],
    new: Mapping[str, Thing],
    difference: Callable[[Thing, Thing], str | None] = _difference,
) -> Iterator[str]:
    for name in new:
        if how := difference(old[name], new[name]) if name in old else "added":
            yield f"{noun} {name} {how}"
    yield from (f"{noun} {name} removed" for name in old if name not in new)


def _code_difference(old: CodePin, new: CodePin) -> str | None:
    if (old.use, old.version) != (new.use, new.version):
        return f"changed: {_release(old)} → {_release(new)}"
    before, after = ({item for files in pin.imports.values() for item in files.items()} for pin in (old, new))
    if edited := sorted({path for path, _ in before ^ after}):
        return f"changed: in {', '.join(edited)}"
    if old.actions != new.actions:
        return "changed: the schemas of its actions"
    return "changed: its document, but no action in use" if old.document != new.document else None


def _release(pin: CodePin) -> str:
    version = pin.version.partition(":")[2][:_HASH_DIGITS] if pin.origin == "local" else pin.version
    return f"{pin.use} {version}"


def _steps(workfile: Workfile, shared: set[str]) -> dict[str, dict[str, Json]]:
    steps = walk(workfile.workflow.steps + workfile.workflow.finally_steps)
    return {step.id: _settings(step, workfile, shared) for step in steps}


def _settings(step: AnyStep, workfile: Workfile, shared: set[str]) -> dict[str, Json]:
    """What a step itself says, by the workfile's keys."""
    settings: dict[str, Json] = {"kind": step.kind, step.kind: [workfile.pins.calls.get(step.id)]}
    fields = _fields(step)
    if isinstance(step, RunStep):  # its arguments hold several keys
        fields |= _RUN_ARGUMENTS | as_written(step.arguments)
        del fields["arguments"]
    elif isinstance(step, AgentStep):
        fields["turn"] = step.turn.connector
        fields["tools"] = [_tool_fields(tool) for tool in step.tools]
        fields["approve"] = [tool.name for tool in step.tools if tool.approve]
    for field, value in fields.items():
        key = _KEYS.get(field, field) or step.kind
        settings.setdefault(key, []).append(_outline(value, shared))
    return settings


def _tool_fields(tool: Tool) -> list[object]:
    """Its schema is left out: a change in that is the connector's."""
    return [tool.name, tool.description, tool.step.connector, tool.step.action, tool.step.arguments]


def _trigger_difference(old: Trigger, new: Trigger) -> str | None:
    def settings(trigger: Trigger) -> dict[str, Json]:
        fields = _fields(trigger)
        return {trigger.kind if key == "source" else key: _outline(fields[key], set()) for key in fields}

    return _settings_difference(settings(old), settings(new))


def _settings_difference(old: dict[str, Json], new: dict[str, Json]) -> str | None:
    if old["kind"] != new["kind"]:
        return f"changed: {old['kind']} → {new['kind']}"
    keys = [key for key in new if not identical(old[key], new[key])]
    return f"changed: {', '.join(keys)}" if keys else None


def _fields(part: Part) -> dict[str, object]:
    return {field: value for field, value in asdict(part).items() if field not in ("line", "label")}


def _outline(value: object, shared: set[str]) -> Json:
    """A nested step stands as its id, and only if both resolutions have it: it has a line of its own."""
    if isinstance(value, Step):
        return value.id
    if isinstance(value, Computed):
        return [value.source]  # the rest follows from this, and from the steps around it
    if isinstance(value, Part):
        value = _fields(value)
    if isinstance(value, dict):
        return {key: _outline(item, shared) for key, item in value.items()}
    if isinstance(value, list):
        return [_outline(item, shared) for item in value if not isinstance(item, Step) or item.id in shared]
    return value
