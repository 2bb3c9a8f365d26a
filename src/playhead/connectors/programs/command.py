"""The command line and environment of a `run` step."""

import codecs
import os
import re
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from playhead.connectors.api import ActionError
from playhead.connectors.attempt import Attempt
from playhead.definition.workflow import RunStep
from playhead.values import limits
from playhead.values.json import Json, as_text, describe

_SHELLS = {"bash": ("bash", "-eo", "pipefail", "-c"), "sh": ("sh", "-e", "-c")}
_LONGEST_ARGUMENT = 100 * limits.KIB  # Linux takes 128 KiB
# What libpq logs in to a store with. Withheld whatever the store is, so that a workfile runs alike on both.
_STORE_LOGIN = {"PGPASSWORD", "PGPASSFILE", "PGSERVICE", "PGSERVICEFILE", "PGSSLCERT", "PGSSLKEY"}
# It opens all runs' files.
_BUCKET_LOGIN = {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"}
# A script finds its folder, and whether it is the main one, by this variable. Only a file on disk sets it,
# and it cannot be assigned, so it is read as $0, which is the same path.
_OWN_PATH = re.compile(rb"(?:(?<=\$)|(?<=\$\{))BASH_SOURCE(?:\[0\]|\b(?!\[))")

# Runs the bytes behind a descriptor as `python PATH` would run that file.
_PYTHON = """\
def __script():
    import os, sys
    del globals()["__script"], sys.argv[0]
    with open(int(sys.argv.pop()), "rb") as file:
        source = file.read()
    path = sys.argv[0]
    if os.path.isabs(path):
        globals()["__file__"], sys.path[0] = path, os.path.dirname(path)
    return compile(source, path, "exec")
exec(__script())
"""


@contextmanager
def command_line(
    attempt: Attempt, step: RunStep, arguments: Json
) -> Iterator[tuple[list[str | bytes], list[int]]]:
    """The command, and the descriptors that it must inherit. A script never comes from the file on disk."""
    if step.file is not None:
        name = os.path.join(attempt.folder, step.file)
        source = attempt.workfile.pinned.read(attempt.workfile.pins.scripts[step.file])
        if step.lang == "bash":
            source = _OWN_PATH.sub(b"0", source)
    elif step.script is not None:
        name, source = step.id, step.script.encode()
    else:
        yield _words(arguments["command"]), []
        return
    source = source.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")

    if step.lang == "python":
        with _nameless_file(source) as descriptor:
            yield [sys.executable, "-u", "-X", "utf8", "-c", _PYTHON, name, str(descriptor)], [descriptor]
    elif len(source) > _LONGEST_ARGUMENT:
        with _nameless_file(source) as descriptor:
            yield [*_SHELLS[step.lang], f". /dev/fd/{descriptor}", name], [descriptor]
    else:
        yield [*_SHELLS[step.lang], "--", source, name], []


def environment(attempt: Attempt, arguments: Json, cwd: str, withheld: Collection[str]) -> dict[str, str]:
    secrets = {*attempt.workfile.pinned.secrets, *withheld, *_STORE_LOGIN}
    secrets |= _BUCKET_LOGIN if os.environ.get("PLAYHEAD_FILES", "").strip() else set()
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("PLAYHEAD_") and name not in secrets
    }
    given = arguments.get("env", {})
    if not isinstance(given, dict):
        raise ActionError("invalid_input", f"`env` takes a mapping, but it is {describe(given)}")
    own = {name: _word(value, f"env.{name}") for name, value in given.items()}
    return inherited | {"PWD": cwd, "IDEMPOTENCY_KEY": attempt.key} | own


def _words(command: Json) -> list[str | bytes]:
    if not isinstance(command, list) or not command or command[0] == "":
        raise ActionError(
            "invalid_input", f"a command starts with a program, but this is {describe(command)}"
        )
    return [_word(word, f"argument {index} of the command") for index, word in enumerate(command)]


def _word(value: Json, subject: str) -> str:
    if value is None:
        raise ActionError("invalid_input", f"{subject} is null. Give it text, with the default filter say.")
    if "\0" in (text := as_text(value)):
        raise ActionError("invalid_input", f"{subject} holds a NUL character. Pass such text in `with`.")
    return text


@contextmanager
def _nameless_file(content: bytes) -> Iterator[int]:
    import tempfile

    with tempfile.TemporaryFile() as file:
        file.write(content)
        file.seek(0)
        yield file.fileno()
