"""Every key of a workfile, with its help text and its form, for both the checker and the editor schema."""

from typing import Literal, NamedTuple

from playhead.values.json import Json

Keys = dict[str, Json]  # a key to its JSON Schema, which has a description
Language = Literal["bash", "sh", "python"]


class Spelling(NamedTuple):
    """What a sort of name may be."""

    pattern: str
    rule: str  # in words, after "Use"


IDENTIFIER = Spelling("[A-Za-z_][A-Za-z0-9_]*", "letters, digits and _, and do not start with a digit")
NAME = Spelling("[A-Za-z0-9_-]+", "letters, digits, _ and -")
# What the APIs of all models accept.
TOOL_NAME = Spelling("[A-Za-z][A-Za-z0-9_]{0,63}", "up to 64 letters, digits and _, and start with a letter")
LANGUAGES: tuple[Language, ...] = ("bash", "sh", "python")
PARSERS: tuple[Literal["text", "lines", "json", "file"], ...] = ("text", "lines", "json", "file")
AMBIGUITY_POLICIES: tuple[Literal["hold", "fail"], ...] = ("hold", "fail")
TRIGGER_KINDS: tuple[Literal["schedule", "webhook", "event"], ...] = ("schedule", "webhook", "event")
SIGNATURE_SCHEMES = ("github", "gitlab", "stripe", "slack", "standard", "hmac", "bearer")
DIGESTS = ("sha256", "sha1", "sha512")
ENCODINGS = ("hex", "base64")
OVERLAP_POLICIES: tuple[Literal["allow", "skip", "replace"], ...] = ("allow", "skip", "replace")
MISSED_POLICIES: tuple[Literal["latest", "all", "skip"], ...] = ("latest", "all", "skip")
TYPE_NAMES = ("string", "integer", "number", "boolean", "array", "object", "null", "file")


def record(keys: Keys, *required: str) -> Json:
    return {"type": "object", "properties": keys, "required": [*required], "additionalProperties": False}


def _key(description: str, *forms: Json) -> Json:
    form = {"anyOf": [*forms]} if len(forms) > 1 else forms[0] if forms else {}
    return {"description": description, **form}


def _named(form: Json) -> Json:
    return {"type": ["object", "null"], "additionalProperties": form}


def _list(form: Json) -> Json:
    return {"type": "array", "items": form}


_TEXT = {"type": ["string", "number", "boolean"]}  # any scalar is read as the text that was written
_FLAG = {"type": "boolean"}
_NOTHING = {"type": "null"}
_COMPUTED = {"type": "string", "pattern": r"\$\{\{"}
_EXPRESSION = {"type": ["string", "boolean", "number", "array"]}
_DURATION = {"type": ["string", "number"], "minimum": 0}
_NUMBER = {"type": "number", "minimum": 0}
_POSITIVE = {"type": "integer", "minimum": 1}
_COUNT = {"type": "integer", "minimum": 0}
_BLOCK = _list({"$ref": "#/definitions/step"})
_SCHEMA = {"$ref": "#/definitions/schema"}

NOTES: Keys = {
    "label": _key("A short name for people. It does not change the version.", _TEXT, _NOTHING),
    "description": _key("An explanation for people. It does not change the version.", _TEXT, _NOTHING),
}

SCHEMA: Keys = {
    **NOTES,
    "type": _key("The kind of value.", {"enum": [*TYPE_NAMES, None]}, _list({"enum": [*TYPE_NAMES, None]})),
    "default": _key("The value of an input that is not given. An input without one is required."),
    "enum": _key("The only values allowed.", {"type": "array"}),
    "properties": _key("The schema of each key of an object.", _named(_SCHEMA)),
    "required": _key("The keys that an object must have.", _list(_TEXT)),
    "items": _key("The schema of each item of an array.", _SCHEMA, {"type": "array"}),
}

RETRY: Keys = {
    "attempts": _key("How many attempts in all. Default 3.", _POSITIVE),
    "delay": _key("The wait before the second attempt. Default 1s.", _DURATION),
    "backoff": _key("Each wait is this many times the last. Default 2.", _NUMBER),
    "max_delay": _key("The longest wait. Default 5m.", _DURATION),
    "jitter": _key("The share by which waits vary. Default 0.2.", {**_NUMBER, "maximum": 1}),
    "when": _key("A condition that sees `error`. It is retried only if that holds.", _EXPRESSION),
    "on": _key(
        "The error codes to retry. By default, those that may pass by themselves.", _list(_TEXT), _TEXT
    ),
}

CONFIRM: Keys = {
    "after": _key("How long to wait before asking, as a request can still land. Default 30s.", _DURATION),
    "steps": _key("Idempotent steps that look the attempt up. They see `attempt`.", _BLOCK),
    "done": _key("A condition: whether the attempt took effect.", _EXPRESSION),
    "output": _key("The step's output if it did. Default: that of the steps."),
    "attempts": _key("How many attempts in all, where each had no effect. Default 5.", _POSITIVE),
}

FAILURE: Keys = {
    "code": _key("What handlers see as error.code. Default: error.", _TEXT),
    "message": _key("What went wrong, for people.", _TEXT),
    "details": _key("Any value, for handlers to read as error.details."),
}

SCRIPT_FILE: Keys = {"file": _key("A script next to the workfile. It is pinned with the run.", _TEXT)}

ARM: Keys = {
    "when": _key("The condition on which this arm runs.", _EXPRESSION),
    "steps": _key("The steps of this arm.", _BLOCK),
}

TRANSITION: Keys = {
    "when": _key("The condition on which this way is taken. Without it, always.", _EXPRESSION),
    "to": _key("The state to enter.", _TEXT),
}

STATE: Keys = {
    **NOTES,
    "steps": _key("The steps to run on entering this state.", _BLOCK),
    "next": _key(
        "The state that follows, or ways to one, tried in order. Without it the machine ends here.",
        _TEXT,
        _list(record(TRANSITION, "to")),
        _NOTHING,
    ),
}

TOOL: Keys = {
    "action": _key("The connector.name that the model may call.", _TEXT),
    "with": _key("Arguments that are fixed, and hidden from the model.", _named({})),
    "name": _key("What the model calls it. Default: connector_name.", _TEXT),
    "description": _key("What the model is told of it. Default: the action's own description.", _TEXT),
}

ANY_STEP: Keys = {
    "id": _key("The step's name, unique in the file. Later steps read it as steps.ID.", _TEXT),
    **NOTES,
    "when": _key("A condition. If it is false, the step is skipped.", _EXPRESSION),
    "timeout": _key("How long the step may take; of an action, run or call, each attempt.", _DURATION),
    "on_error": _key("continue, or steps that handle a failure.", {"const": "continue"}, _BLOCK),
    "stop_after": _key("A condition. If it is true, the nearest loop or the run ends early.", _EXPRESSION),
    "undo": _key("Steps that reverse this one if something later fails.", _BLOCK),
    "commit": _key("Once this step completes, neither it nor those before it are undone.", _FLAG),
}

OF_SOME_STEPS: Keys = {
    "with": _key("An action's arguments, a callee's inputs, a program's JSON input, or an event's payload."),
    "retry": _key("How many attempts in all, or a policy.", _POSITIVE, record(RETRY)),
    "idempotent": _key(
        "Whether it is safe to repeat an attempt whose outcome is unknown, or for how long.", _FLAG, _DURATION
    ),
    "confirm": _key("How to find out whether an attempt of unknown outcome took effect.", record(CONFIRM)),
    "on_ambiguous": _key(
        "After an unknown outcome: hold for an operator (the default), or fail.",
        {"enum": [*AMBIGUITY_POLICIES]},
    ),
    "queue": _key("Its attempts are made by a worker that serves this queue.", _TEXT),
    "detach": _key("Starts the callee as a run of its own, and gives its id at once.", _FLAG),
    "lang": _key("The script's language. Default bash.", {"enum": [*LANGUAGES]}),
    "env": _key(
        "Environment variables to add for the program.", _named({"anyOf": [_TEXT, _NOTHING]}), _COMPUTED
    ),
    "cwd": _key("The folder to run in. Default: the workfile's.", _TEXT),
    "parse": _key("How to read the standard output. Default text.", {"enum": [*PARSERS]}),
    "cases": _key("The steps to run for each value of the subject.", _named(_BLOCK)),
    "default": _key("The steps to run when nothing else matches.", _BLOCK),
    "concurrency": _key("How many iterations or branches run at a time.", _POSITIVE, _COMPUTED),
    "first": _key(
        "The first branch to complete wins, or the first so many. The others are cancelled.", _FLAG, _POSITIVE
    ),
    "needs": _key(
        "For a branch, those that must have completed before it begins.",
        _named({"anyOf": [_list(_TEXT), _TEXT]}),
    ),
    "as": _key("The name of the current item. Default item.", _TEXT),
    "tolerate": _key("How many iterations may fail, or all.", _COUNT, {"const": "all"}, _COMPUTED),
    "collect": _key("Whether the output is the list of all iterations' outputs.", _FLAG),
    "until": _key("A condition, tested after each iteration, that ends the loop.", _EXPRESSION),
    "every": _key("How long to sleep between iterations.", _DURATION),
    "start": _key("The state to begin in. Default: the first.", _TEXT),
    "max": _key(
        "How many turns an agent may take (20), or states may be entered with no wait between (10,000).",
        _POSITIVE,
        _COMPUTED,
    ),
    "match": _key("Keys of the event's payload, and the values they must have.", _named({}), _COMPUTED),
    "schema": _key("A JSON Schema that the event's payload, or the agent's answer, must fit.", _SCHEMA),
    "since": _key("An instant. Older events are not taken.", _TEXT),
    "prompt": _key("What the model is asked.", _TEXT),
    "instructions": _key("The model's standing instructions: its system prompt.", _TEXT),
    "tools": _key(
        "The actions that the model may call: connector.name, connector.* or {action, with}.",
        _list({"anyOf": [_TEXT, record(TOOL, "action")]}),
    ),
    "approve": _key("The tools whose calls first wait for an approval event.", _list(_TEXT)),
}


class Kind(NamedTuple):
    schema: Json
    takes: tuple[str, ...] = ()  # the keys that go with it, beside those of any step
    needs: tuple[str, ...] = ()


_EFFECT = ("with", "retry", "idempotent", "on_ambiguous", "confirm", "queue")

KINDS: dict[str, Kind] = {
    "set": Kind(_key("Computes a value, which is the step's output.")),
    "action": Kind(_key("Invokes connector.name, such as http.get.", _TEXT), _EFFECT),
    "run": Kind(
        _key(
            "Runs a script, a list of arguments with no shell, or {file: ./path}.",
            _TEXT,
            _list({"anyOf": [_TEXT, _NOTHING]}),
            record(SCRIPT_FILE, "file"),
        ),
        (*_EFFECT, "lang", "env", "cwd", "parse"),
    ),
    "agent": Kind(
        _key("Asks the model of this connector, and runs the tools that it calls, until it answers.", _TEXT),
        ("prompt", "instructions", "tools", "approve", "schema", "max"),
        ("prompt",),
    ),
    "call": Kind(_key("Runs the workfile at this path as a child run.", _TEXT), ("with", "retry", "detach")),
    "steps": Kind(_key("Steps to run in order: a group, or the body of a loop.", _BLOCK)),
    "route": Kind(
        _key("Runs the case that this value names.", _EXPRESSION), ("cases", "default"), ("cases",)
    ),
    "choose": Kind(
        _key("Runs the first arm whose condition holds.", _list(record(ARM, "when", "steps"))), ("default",)
    ),
    "parallel": Kind(
        _key("Runs named branches together.", _named(_BLOCK)), ("concurrency", "first", "needs")
    ),
    "for_each": Kind(
        _key("Runs the steps once for each item of this list.", _EXPRESSION),
        ("steps", "as", "concurrency", "tolerate", "collect"),
        ("steps",),
    ),
    "repeat": Kind(
        _key("Runs the steps up to this many times, or forever.", _COUNT, {"const": "forever"}, _COMPUTED),
        ("steps", "until", "every", "collect"),
        ("steps",),
    ),
    "states": Kind(
        _key(
            "A state machine: each state's steps, and what follows.",
            _named({"anyOf": [record(STATE), _NOTHING]}),
        ),
        ("start", "max"),
    ),
    "sleep": Kind(_key("Waits for a duration, such as 90s or 3d.", _DURATION)),
    "sleep_until": Kind(_key("Waits until an instant, such as 2026-03-01T09:00:00Z.", _TEXT)),
    "wait_for": Kind(_key("Waits for the event of this name.", _TEXT), ("match", "schema", "since")),
    "emit": Kind(_key("Publishes the event of this name, exactly once.", _TEXT), ("with",)),
    "fail": Kind(_key("Fails, with a message or with {code, message, details}.", _TEXT, record(FAILURE))),
}

STEP: Keys = ANY_STEP | {name: kind.schema for name, kind in KINDS.items()} | OF_SOME_STEPS

FILTER_PACKAGE: Keys = {
    "use": _key("A Python file such as ./crm.py, or the name of a built-in or an installed package.", _TEXT),
    "version": _key('The versions to accept, such as ">=2,<3".', _TEXT),
}
LIMIT: Keys = {
    "rate": _key("The most attempts in any window, such as 5/s, 100/m or 20/15m.", _TEXT),
    "at_once": _key("The most attempts under way at a time.", _POSITIVE),
    "name": _key("Connectors whose limits have the same name share them, also across workflows.", _TEXT),
    "key": _key("The limit applies to each value of this by itself. It may read inputs.", _TEXT),
}
CONNECTOR: Keys = {
    **FILTER_PACKAGE,
    "config": _key("The connector's settings. They may read inputs and secrets.", _named({}), _COMPUTED),
    "limit": _key("A limit on its attempts, over all runs and workers.", record(LIMIT)),
}

SIGNAL: Keys = {
    "run": _key("The id of a run of this workflow.", _TEXT),
    "name": _key("The event's name.", _TEXT),
    "payload": _key("The event's payload."),
}

TRIGGER: Keys = {
    **NOTES,
    "schedule": _key('A cron expression such as "30 2 * * *", in the time zone of the workflow.', _TEXT),
    "webhook": _key("How the sender proves who it is.", {"enum": [*SIGNATURE_SCHEMES]}),
    "event": _key("The name of a published event.", _TEXT),
    "missed": _key("Which missed times fire after downtime. Default latest.", {"enum": [*MISSED_POLICIES]}),
    "overlap": _key(
        "What a schedule does while its last run has not ended. Default allow.", {"enum": [*OVERLAP_POLICIES]}
    ),
    "secret": _key("What a webhook's sender signs with, as ${{ secrets.NAME }}.", _TEXT),
    "header": _key("For webhook: hmac, the header that holds the signature.", _TEXT),
    "digest": _key("For webhook: hmac, the hash function. Default sha256.", {"enum": [*DIGESTS]}),
    "encoding": _key("For webhook: hmac, how the signature is written. Default hex.", {"enum": [*ENCODINGS]}),
    "prefix": _key("For webhook: hmac, the text before the signature, such as v1=.", _TEXT),
    "when": _key("A condition on the trigger. If it is false, no run starts.", _EXPRESSION),
    "key": _key("Only one run starts for each value of this.", _TEXT),
    "id": _key("The run's id. Only one run starts for each.", _TEXT),
    "input": _key("The run's input.", _named({}), _COMPUTED),
    "signal": _key("Sends an event to a run, in place of starting one.", record(SIGNAL, "run", "name")),
}

CONCURRENCY: Keys = {
    "limit": _key("How many runs may be unfinished at a time. The others queue in order.", _POSITIVE),
    "key": _key("The limit applies to each value of this by itself. It may read inputs.", _TEXT),
}

TOP: Keys = {
    "workfile": _key("The version of the workfile format.", {"const": 1}),
    "name": _key("The workflow's name: letters, digits, _ and -.", _TEXT),
    **NOTES,
    "timezone": _key("The IANA zone for schedules and dates, such as Europe/Berlin. Default UTC.", _TEXT),
    "inputs": _key(
        "Each input's JSON Schema, or just its type.",
        _named({"anyOf": [{"enum": [*TYPE_NAMES, None]}, _SCHEMA]}),
    ),
    "connectors": _key(
        "The connectors that actions come from.", _named({"anyOf": [_TEXT, record(CONNECTOR)]})
    ),
    "filters": _key(
        "Packages of filters, used as x | package.name.", _named({"anyOf": [_TEXT, record(FILTER_PACKAGE)]})
    ),
    "overlays": _key("Files that patch the schemas of actions, applied in order.", _list(_TEXT), _NOTHING),
    "triggers": _key("The schedules, webhooks and events that start runs.", _named(record(TRIGGER))),
    "concurrency": _key("How many runs go on at a time.", _POSITIVE, record(CONCURRENCY, "limit")),
    "steps": _key("The steps to run, in order.", _BLOCK),
    "finally": _key("Steps to run at the end, however the others ended.", _BLOCK),
    "output": _key("The run's output. Default: that of the last step."),
}
REQUIRED_TOP_KEYS = ("workfile", "name", "steps")
