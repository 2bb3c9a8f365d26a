"""`run`: a script, a list of arguments, or a pinned file."""

import os
import re

from playhead.connectors.neighbours import imported_names, local_files
from playhead.definition.workflow import Constant, RunStep
from playhead.documents.nodes import Mapping, Node, Scalar, Sequence
from playhead.resolve import grammar
from playhead.resolve.draft import Draft, ReadStep
from playhead.resolve.files import Folder, key_of
from playhead.resolve.kinds.attempts import read_effect
from playhead.resolve.shapes import ANY, TEXT, from_schema, list_of
from playhead.resolve.values import Reading
from playhead.resolve.yaml_mistakes import OPENER, warn_of_forgotten_dollar
from playhead.values.files import FILE_SCHEMA
from playhead.values.json import Json

_OUTPUTS = {"text": TEXT, "lines": list_of(TEXT), "json": ANY, "file": from_schema(FILE_SCHEMA)}
_SUFFIX_LANGUAGES: dict[str, tuple[grammar.Language, ...]] = {
    ".py": ("python",),
    ".sh": ("bash", "sh"),
    ".bash": ("bash",),
}
# A file at the start of a command, by itself or after its interpreter.
_STARTED_FILE = re.compile(
    r"(?:^|[;&|(])[ \t]*"
    r"(?:(?:bash|sh|python[\d.]*|node|ruby|perl|source|\.)[ \t]+(?:-\w+[ \t]+)*|(?=[\w.-]+/))"
    r"(?P<path>[\w.][\w./-]*)",
    re.MULTILINE,
)
_VARIABLE = grammar.Spelling(r"[^=\x00]+", "a name with no = in it")
_USE_ENV = 'Pass the value in "env" and read it as "$NAME", or in "with" and read standard input.'


def read_run(draft: Draft) -> ReadStep:
    fields, findings, reading = draft.fields, draft.findings, draft.reading()
    node = fields["run"]
    step = RunStep(
        Constant({}),
        id=draft.id,
        lang=findings.choice(fields.get("lang"), "lang", grammar.LANGUAGES),
        parse=findings.choice(fields.get("parse"), "parse", grammar.PARSERS),
    )
    arguments: dict[str, Json] = {}
    if isinstance(node, Sequence):
        arguments["command"] = _command(node, draft, reading)
    elif isinstance(node, Mapping):
        _pin_file(node, draft, step)
    elif isinstance(node, Scalar):
        step.script = _script(node, draft)
        if step.lang == "python":
            _warn_of_imports(step.script.encode(), "this script", "", node, draft.context.folder)

    if "with" in fields:
        arguments["with"] = reading.read(fields["with"], secrets=True)
    text_keys = ["command", "cwd"]
    if isinstance(env := fields.get("env"), Scalar) and env.text.startswith(OPENER):
        arguments["env"] = reading.read(env)
    elif env:
        arguments["env"] = _environment(env, draft, reading)
        text_keys.append("env")
    if findings.text(fields.get("cwd"), "cwd") is not None:
        arguments["cwd"] = reading.read(fields["cwd"], TEXT)
    step.arguments = reading.value(arguments, tuple(text_keys))
    read_effect(draft, step, idempotent=False)
    return ReadStep(step, _OUTPUTS[step.parse])


def _script(node: Scalar, draft: Draft) -> str:
    script = draft.findings.text(node, "a script") or ""
    if OPENER in script:
        message = "a script cannot hold ${{ }}, because data must never become code."
        draft.findings.error(node.within(script.index(OPENER)), message, _USE_ENV)
    warn_of_forgotten_dollar(node, script, draft.findings, _USE_ENV)
    _warn_of_local_scripts(node, script, draft)
    return script


def _command(node: Sequence, draft: Draft, reading: Reading) -> list[str]:
    if not node.items:
        draft.findings.error(node, "a command needs at least the program's name.")
    if "lang" in draft.fields:
        message = "a list of arguments runs without a shell or an interpreter, so it has no lang."
        draft.findings.error(draft.fields["lang"], message, 'Remove "lang".')
    command = [_as_written(item, "an argument", draft, reading, secrets=False) for item in node.items]
    _warn_of_local_scripts(node, " ".join(command), draft)
    return command


def _environment(node: Node, draft: Draft, reading: Reading) -> dict[str, str]:
    environment = {}
    for key, value in draft.findings.mapping(node, "env").items():
        draft.findings.name(key, "an environment variable's name", _VARIABLE)
        environment[key.text] = _as_written(value, f"the variable {key.text}", draft, reading, secrets=True)
    return environment


def _as_written(node: Node, what: str, draft: Draft, reading: Reading, *, secrets: bool) -> str:
    if not isinstance(node, Scalar):
        draft.findings.wrong(node, what, "text", "Put it in quotes.")
        return ""
    reading.read(node, TEXT, secrets=secrets)
    return node.text


def _pin_file(node: Mapping, draft: Draft, step: RunStep) -> None:
    findings, folder = draft.findings, draft.context.folder
    place = findings.fields(node, "run", grammar.SCRIPT_FILE, ["file"]).get("file")
    path = findings.literal(place, "a script's path")
    if place is None or path is None or not (source := folder.read(path, "script", place)):
        return
    if b"\0" in source.data:
        findings.error(place, f"the script {path} is not UTF-8 text.", "Save it again as UTF-8.")
    step.file = key_of(path)
    draft.context.scripts[step.file] = folder.contents.keep(source.data)

    suffix = os.path.splitext(path)[1].lower()
    languages = _SUFFIX_LANGUAGES.get(suffix)
    if languages and "lang" not in draft.fields:
        step.lang = languages[0]
    elif languages and step.lang not in languages:
        message = f"a {suffix} file is run by {languages[0]}, not {step.lang}."
        findings.error(draft.fields["lang"], message, 'Remove "lang".')
    elif suffix and "lang" not in draft.fields:
        findings.warn(place, f"{path} will be run by bash.", 'If that is meant, add "lang: bash".')
    if step.lang == "python":
        _warn_of_imports(source.data, path, os.path.dirname(path), place, folder)


def _warn_of_local_scripts(node: Node, commands: str, draft: Draft) -> None:
    for path in dict.fromkeys(found["path"] for found in _STARTED_FILE.finditer(commands)):
        full = os.path.join(draft.context.folder.path, path)
        if os.path.isfile(full) and not os.path.islink(full):
            message = f"{path} is not pinned: an edit to it would reach runs in progress."
            draft.findings.warn(node, message, f"To pin a script, write run: {{file: {path}}}.")


def _warn_of_imports(code: bytes, what: str, subfolder: str, place: Node, folder: Folder) -> None:
    for module in imported_names(code):
        if local_files(module, subfolder, folder.path):
            risk = "which is not pinned: an edit to it would reach runs in progress"
            advice = "Move that code into the script, or into a connector, whose imports are pinned."
            folder.findings.warn(place, f'{what} imports "{module}", {risk}.', advice)
