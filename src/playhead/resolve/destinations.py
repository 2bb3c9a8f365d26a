"""Keeps whoever sends a webhook or an event from choosing where a connector's credentials go."""

import re
from collections.abc import Iterator
from contextlib import suppress

from playhead.connectors import secrets
from playhead.connectors.builtin.http.origins import has_credentials
from playhead.definition.workflow import Computed, Trigger, Workflow
from playhead.documents.nodes import Node
from playhead.expressions.analysis import Read, analyse
from playhead.expressions.splitting import ExpressionError, expressions_in, split
from playhead.resolve.findings import Findings
from playhead.values.json import Json

# The settings that name a server.
_ADDRESSES = (("base_url",), ("url",), ("host",), ("auth", "oauth2", "token_url"))
# Not so in a database's URL, whose options can name another host.
_HOST_IS_SETTLED = re.compile(r"\s*(?:https?://|\$)[^/?#]*[/?#](?<!:/)", re.IGNORECASE)
_NOT_SENT = ("name", "kind", "at", "event")


def check_destinations(workflow: Workflow, name: str, node: Node, findings: Findings) -> None:
    """`node` is the config of the connector `name`."""
    config = workflow.configs[name]
    if not isinstance(config, Computed) or not isinstance(config.source, dict):
        return
    with suppress(ExpressionError):  # reading it has reported that
        if not _has_credentials(config.source):
            return
        for path in _ADDRESSES:
            for trigger, input in _chosen_by_senders(_at(config.source, path), workflow):
                findings.error(
                    node.at(list(path)),
                    f"{name} has credentials, and whoever fires the trigger {trigger} would choose where "
                    f'they go, through the input "{input}".',
                    "Give that input an enum of the values that you trust, or write the host out.",
                )
                break


def _has_credentials(config: dict[str, Json]) -> bool:
    headers = config.get("headers") or {}
    names = headers if isinstance(headers, dict) else ["any"]
    is_written_out = bool(config.get("api_key") or config.get("password"))
    return is_written_out or has_credentials(config, names) or any(secrets.named_in_source(config))


def _chosen_by_senders(address: Json, workflow: Workflow) -> Iterator[tuple[str, str]]:
    """Each trigger and input by which a sender has a say in the host."""
    for read in _reads_in_host(address):
        for input, schema in workflow.inputs.items():
            is_read = read.path[0] == "inputs" and read.path[1:2] in ((), (None,), (input,))
            if is_read and not _is_listed(schema, read.path[2:]):
                for name, trigger in workflow.triggers.items():
                    if _is_sent(trigger, (input, *read.path[2:])):
                        yield name, input


def _reads_in_host(address: Json) -> Iterator[Read]:
    outline = ""
    for part in split(address) if isinstance(address, str) else ():
        if _HOST_IS_SETTLED.match(outline):
            return
        if not isinstance(part, str):
            yield from analyse(part.source).reads
        outline += part if isinstance(part, str) else "$"


def _is_listed(schema: Json, path: tuple[str | int | None, ...]) -> bool:
    if not isinstance(schema, dict):
        return False
    if "enum" in schema or "const" in schema:
        return True
    return bool(path) and _is_listed(schema.get("properties", {}).get(path[0]), path[1:])


def _is_sent(trigger: Trigger, path: tuple[str | int | None, ...]) -> bool:
    if trigger.kind == "schedule" or not isinstance(trigger.input, Computed):
        return False
    given = expressions_in(_at(trigger.input.source, path))
    reads = (read for expression in given for read in analyse(expression).reads)
    return any(len(read.path) == 1 or read.path[1] not in _NOT_SENT for read in reads)


def _at(source: Json, path: tuple[str | int | None, ...]) -> Json:
    """The part of a value's source that gives what is at `path`."""
    for key in path:
        if key is None or not isinstance(source, dict):
            break
        source = source.get(key)
    return source
