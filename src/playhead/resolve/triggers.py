"""What decides when runs start: `triggers`, and the workflow's `concurrency`."""

from playhead.definition.workflow import Computed, Concurrency, Constant, Trigger, Value
from playhead.documents.nodes import Mapping, Node
from playhead.resolve import grammar
from playhead.resolve.arguments import Arguments, Signature
from playhead.resolve.cron import read_cron
from playhead.resolve.findings import Findings, is_absent
from playhead.resolve.scope import Scope
from playhead.resolve.shapes import ANY, BOOLEAN, OF_KIND, TEXT, Shape, from_schema, mapping_of
from playhead.resolve.values import Checks, Reading
from playhead.values.errors import InvalidInput
from playhead.values.files import FILE_SCHEMA
from playhead.values.ids import checked_id
from playhead.values.json import Json
from playhead.values.secrets import MASK
from playhead.values.suggest import did_you_mean

_OF_ANY_TRIGGER = {"name": TEXT, "kind": TEXT, "at": TEXT}
_TRIGGER_KEYS: dict[str, dict[str, Shape]] = {
    "schedule": {},
    "webhook": {
        "headers": OF_KIND["object"],
        "query": OF_KIND["object"],
        "body": ANY,
        "file": from_schema(FILE_SCHEMA),
    },
    "event": {"event": TEXT, "payload": ANY},
}
_ONLY_WITH = {"missed": "schedule", "overlap": "schedule", "secret": "webhook"}
_OF_HMAC = ("header", "digest", "encoding", "prefix")
_HEADER = grammar.Spelling("[A-Za-z0-9_-]+", "letters, digits and -")
_WRITE_A_SECRET = "Write secret: ${{ secrets.NAME }}."


def read_triggers(node: Node | None, inputs: Signature, timezone: str, checks: Checks) -> dict[str, Trigger]:
    triggers = {}
    for name, body in checks.findings.mapping(node, "triggers").items():
        checks.findings.name(name, "a trigger's name", grammar.NAME)
        if trigger := _trigger(name.text, body, inputs, timezone, checks):
            triggers[name.text] = trigger
    return triggers


def read_concurrency(node: Node | None, inputs: Shape, checks: Checks) -> Concurrency | None:
    if node is None:
        return None
    fields = checks.findings.fields_or("limit", node, "concurrency", grammar.CONCURRENCY, ["limit"])
    limit = checks.findings.count(fields["limit"], "the limit on runs") if "limit" in fields else 1
    scope = Scope({"inputs": inputs}, limit="The key of concurrency may read only inputs.")
    return Concurrency(limit, _text(fields.get("key"), "a key", Reading(checks, scope)))


def binding(trigger: Trigger) -> Json:
    """A trigger as the resolution shows it: by the workfile's keys."""
    shown: dict[str, Json] = {trigger.kind: trigger.source}
    if trigger.kind == "schedule":
        shown["missed"] = trigger.missed
    if trigger.overlap != "allow":
        shown["overlap"] = trigger.overlap
    if trigger.header:
        shown |= {key: getattr(trigger, key) for key in _OF_HMAC if getattr(trigger, key)}
    for key in ("secret", "when", "key", "id", "input", "signal"):
        value = getattr(trigger, key)
        if isinstance(value, Computed):
            shown[key] = value.source
        elif value:
            shown[key] = MASK if key == "secret" else value.value
    return shown


def _trigger(name: str, node: Node, inputs: Signature, timezone: str, checks: Checks) -> Trigger | None:
    findings, what = checks.findings, f"the trigger {name}"
    earlier = len(findings.problems)
    fields = findings.fields(node, what, grammar.TRIGGER)
    trigger = _source(what, node, fields, findings)
    if trigger is None:
        return None
    for key, kind in _ONLY_WITH.items():
        if key in fields and trigger.kind != kind:
            findings.error(
                fields[key], f'"{key}" does not go with "{trigger.kind}".', f"It goes with: {kind}."
            )
    if trigger.kind == "webhook":
        trigger.secret = _secret(what, node, fields.get("secret"), checks)
    _hmac(what, node, fields, trigger, findings)
    trigger.missed = findings.choice(fields.get("missed"), "missed", grammar.MISSED_POLICIES)
    trigger.overlap = findings.choice(fields.get("overlap"), "overlap", grammar.OVERLAP_POLICIES)
    if trigger.missed == "all" and trigger.overlap != "allow":
        findings.warn(
            fields["overlap"],
            "missed occurrences fire together, so this leaves only one of them to run.",
            "To run them all in turn, use concurrency: 1 in place of overlap.",
        )
    trigger.label = findings.note(fields.get("label"), "label")
    findings.note(fields.get("description"), "description")

    shape = mapping_of(_OF_ANY_TRIGGER | _TRIGGER_KEYS[trigger.kind])
    scope = Scope({"trigger": shape}, limit='There is no run yet, so a trigger may read only "trigger".')
    if "when" in fields:
        trigger.when, _ = Reading(checks, scope).expression(fields["when"], "when", BOOLEAN)
    trigger.key = _once_per(fields.get("key"), "key", Reading(checks, scope))
    if "signal" in fields:
        trigger.signal = _signal(fields, Reading(checks, scope))
        return trigger
    trigger.id = _once_per(fields.get("id"), "id", Reading(checks, scope))
    given = Arguments("this workflow", inputs, Reading(checks, scope), strict=True)
    value = given.read(fields.get("input"), node, secrets=False)
    trigger.input = None if is_absent(fields.get("input")) else value
    if trigger.kind == "schedule" and all(problem.warning for problem in findings.problems[earlier:]):
        from playhead.resolve.schedule_checks import rehearse  # zoneinfo is slow to import

        rehearse(name, trigger, fields, inputs, timezone, findings)
    return trigger


def _hmac(what: str, node: Node, fields: dict[str, Node], trigger: Trigger, findings: Findings) -> None:
    if (trigger.kind, trigger.source) != ("webhook", "hmac"):
        for key in filter(fields.__contains__, _OF_HMAC):
            findings.error(fields[key], f'"{key}" goes only with "webhook: hmac".', "Remove it.")
        return
    if "header" not in fields:
        findings.error(node, f'{what} needs the "header" that holds the signature.', "Write header: NAME.")
    header = findings.name(fields.get("header"), "a header's name", _HEADER)
    trigger.header = (header or "").lower()
    trigger.digest = findings.choice(fields.get("digest"), "digest", grammar.DIGESTS)
    trigger.encoding = findings.choice(fields.get("encoding"), "encoding", grammar.ENCODINGS)
    trigger.prefix = findings.literal(fields.get("prefix"), "prefix") or ""


def _signal(fields: dict[str, Node], reading: Reading) -> Value:
    for key in fields.keys() & {"id", "input", "overlap"}:
        message = f'"{key}" does not go with "signal", which starts no run.'
        reading.findings.error(fields[key], message, "Remove one.")
    given = reading.findings.fields(fields["signal"], "signal", grammar.SIGNAL, ("run", "name"))
    return reading.value(
        {key: reading.read(node, ANY if key == "payload" else TEXT) for key, node in given.items()}
    )


def _source(what: str, node: Node, fields: dict[str, Node], findings: Findings) -> Trigger | None:
    kinds = [kind for kind in grammar.TRIGGER_KINDS if kind in fields]
    if len(kinds) > 1:
        message = f'a trigger has one kind, but this one has both "{kinds[0]}" and "{kinds[1]}".'
        findings.error(fields[kinds[1]], message, "Make them two triggers.")
        return None
    if not kinds:
        keys = node.entries if isinstance(node, Mapping) else {}
        misspelt = any(did_you_mean(key, grammar.TRIGGER_KINDS) for key in keys)
        if not misspelt and (isinstance(node, Mapping) or is_absent(node)):
            findings.error(
                node, f"{what} has no kind.", f"Give it one of: {', '.join(grammar.TRIGGER_KINDS)}."
            )
        return None
    kind, source = kinds[0], fields[kinds[0]]
    if kind == "schedule":
        return Trigger(kind, read_cron(source, findings))
    if kind == "webhook":
        return Trigger(kind, findings.choice(source, "a webhook's scheme", grammar.SIGNATURE_SCHEMES))
    findings.filled(source, "an event's name")
    return Trigger(kind, findings.literal(source, "an event's name") or "")


def _secret(what: str, trigger: Node, node: Node | None, checks: Checks) -> Value | None:
    findings = checks.findings
    if node is None:
        findings.error(trigger, f'{what} needs a "secret", or anyone could start runs.', _WRITE_A_SECRET)
        return None
    secret = Reading(checks, Scope({}, limit=_WRITE_A_SECRET)).text(node, "a webhook's secret", secrets=True)
    if isinstance(secret, Constant) and secret.value:
        findings.warn(node, "this secret is written out, so it is stored with the workfile.", _WRITE_A_SECRET)
    return secret


def _once_per(node: Node | None, key: str, reading: Reading) -> Value | None:
    value = _text(node, f"a trigger's {key}", reading)
    if node and isinstance(value, Constant) and isinstance(value.value, str):
        advice = "Compute it from the trigger, inside ${{ }}."
        reading.findings.warn(node, f"this {key} never varies, so only one run will ever start.", advice)
        if key == "id":
            try:
                checked_id(value.value)
            except InvalidInput as error:
                reading.findings.error(node, str(error))
    return value


def _text(node: Node | None, what: str, reading: Reading) -> Value | None:
    if node is None:
        return None
    value = reading.text(node, what)
    if isinstance(value, Constant) and str(value.value).startswith("inputs."):
        advice = f"Write ${{{{ {value.value} }}}} to evaluate it."
        reading.findings.warn(node, "this is plain text, and the same for every run.", advice)
    return value
