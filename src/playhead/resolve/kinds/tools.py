"""An agent's `tools` and `approve`: which actions the model may call, and what it is told of them."""

import re
from itertools import count
from typing import NamedTuple

from playhead.definition.workflow import Constant, Tool
from playhead.documents.nodes import Mapping, Node
from playhead.resolve import grammar
from playhead.resolve.arguments import Arguments, Signature
from playhead.resolve.draft import Draft
from playhead.resolve.findings import is_absent, nearest
from playhead.resolve.kinds.attempts import action_step
from playhead.resolve.kinds.tool_parameters import parameters

_NAME_CHARACTERS = 64


class _Entry(NamedTuple):
    reference: str
    place: Node
    fields: dict[str, Node]


def read_tools(draft: Draft) -> list[Tool]:
    entries = _entries(draft)
    names = _names(entries, draft)
    approved = _approved(entries, names, draft)
    tools = (_tool(entry, name, name in approved, draft) for entry, name in zip(entries, names, strict=True))
    return [tool for tool in tools if tool]


def _entries(draft: Draft) -> list[_Entry]:
    findings, written = draft.findings, []
    for node in findings.items(draft.fields.get("tools"), "tools", "a list of actions"):
        fields = findings.fields_or("action", node, "a tool", grammar.TOOL, ["action"])
        if (reference := findings.literal(fields.get("action"), "a tool")) is not None:
            written.append(_Entry(reference, fields["action"], fields))

    # `*` leaves out an action that is listed by itself, or the model could go round its fixed arguments.
    listed = {entry.reference for entry in written}
    entries = []
    for entry in written:
        alias, _, action = entry.reference.partition(".")
        if action != "*":
            entries.append(entry)
            continue
        if len(entry.fields) > 1:
            message = f"{entry.reference} stands for many tools, so it takes no other key."
            findings.error(entry.place, message, "List the actions that need one by themselves.")
        for name in draft.context.connectors.action_names(alias, entry.place):
            if (reference := f"{alias}.{name}") not in listed:
                listed.add(reference)
                entries.append(_Entry(reference, entry.place, {}))
    return entries


def _names(entries: list[_Entry], draft: Draft) -> list[str]:
    findings = draft.findings
    given = [findings.name(entry.fields.get("name"), "a tool's name", grammar.TOOL_NAME) for entry in entries]
    names: list[str] = []
    taken, unnamed = set(filter(None, given)), set()
    for entry, name in zip(entries, given, strict=True):
        if name is None:
            if entry.reference in unnamed:
                advice = 'Remove one, or give each a "name".'
                findings.error(entry.place, f"{entry.reference} is listed twice.", advice)
            unnamed.add(entry.reference)
            name = _free_name(entry.reference, taken)
            taken.add(name)
        elif name in names:
            findings.error(entry.fields["name"], f'another tool is also named "{name}".')
        names.append(name)
    return names


def _free_name(reference: str, taken: set[str]) -> str:
    stem = re.sub("[^A-Za-z0-9_]", "_", reference)
    stem = stem if stem[:1].isalpha() else f"tool_{stem}"
    suffixes = ("" if number == 1 else f"_{number}" for number in count(1))
    names = (stem[: _NAME_CHARACTERS - len(suffix)] + suffix for suffix in suffixes)
    return next(name for name in names if name not in taken)


def _approved(entries: list[_Entry], names: list[str], draft: Draft) -> set[str]:
    meanings: dict[str, set[str]] = {}
    for entry, name in zip(entries, names, strict=True):
        for meaning in (entry.reference, f"{entry.reference.partition('.')[0]}.*", name):
            meanings.setdefault(meaning, set()).add(name)
    approved: set[str] = set()
    for node in draft.findings.items(draft.fields.get("approve"), "approve", "a list of tools"):
        word = draft.findings.literal(node, "a tool")
        if word in meanings:
            approved |= meanings[word]
        elif word is not None and not draft.context.connectors.failed(word.partition(".")[0]):
            known = dict.fromkeys(entry.reference for entry in entries)
            advice = nearest(word, known, "tools") or 'List it under "tools" too.'
            draft.findings.error(node, f'"{word}" is not one of this agent\'s tools.', advice)
    return approved


def _tool(entry: _Entry, name: str, approve: bool, draft: Draft) -> Tool | None:
    findings, node = draft.findings, entry.fields.get("with")
    spec = draft.context.connectors.action(entry.reference, entry.place)
    if spec is None:
        return None
    step = action_step(f"{draft.id}:{name}", entry.reference, spec, Constant({}), draft.context.connectors)
    if isinstance(node, Mapping):
        signature = Signature("argument", spec.input)
        fixed = Arguments(entry.reference, signature, draft.reading(), partial=True)
        step.arguments = fixed.read(
            node, node, secrets=draft.context.connectors.takes_secrets(entry.reference)
        )
    elif node and not is_absent(node):
        advice = "Write each name out: the model must not be offered those."
        findings.wrong(node, "a tool's fixed arguments", "a mapping", advice)
    draft.context.connectors.check_origin(step, entry.place)
    description = findings.literal(entry.fields.get("description"), "a tool's description")
    hidden = draft.context.connectors.reading_arguments(entry.reference)
    shown = parameters(spec.input, hidden.union(node.entries if isinstance(node, Mapping) else ()))
    return Tool(name, step, spec.description if description is None else description, shown, approve)
