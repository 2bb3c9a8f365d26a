"""One attempt of a `run` step, from starting the program to its result."""

import asyncio
import errno
import os
from collections.abc import Collection
from contextlib import suppress
from typing import Any, Literal

from playhead.connectors import deadlines, results, secrets
from playhead.connectors.api import ActionError, PossibleEffect
from playhead.connectors.attempt import Attempt, Result
from playhead.connectors.bulk import digested
from playhead.connectors.files import AttemptFiles
from playhead.connectors.programs.command import command_line, environment
from playhead.connectors.programs.group import ProcessGroup
from playhead.connectors.programs.output import ESCAPED, FileOutput, Output
from playhead.connectors.programs.paths import with_paths
from playhead.connectors.text import lines_of, parse_json
from playhead.definition.workflow import RunStep
from playhead.history.effects import STOPPED_STATUSES
from playhead.values.files import File
from playhead.values.json import Json, as_text, encode
from playhead.values.times import format_duration

GRACE_SECONDS = 5.0  # between SIGTERM and SIGKILL
LINGER_SECONDS = 0.5  # for what the program left in the background to finish printing

_LAST_LINE_CHARACTERS = 500


async def run_program(
    attempt: Attempt, step: RunStep, files: AttemptFiles, withheld: Collection[str]
) -> Result:
    """The program does not inherit the variables named in `withheld`."""
    hidden = secrets.Hidden.of(attempt, secrets.masked_variables(attempt.workfile.pinned))
    try:
        return await _run(attempt, step, files, withheld, hidden)
    except Exception as error:
        return results.unsuccessful(error, hidden)


async def _run(
    attempt: Attempt, step: RunStep, files: AttemptFiles, withheld: Collection[str], hidden: secrets.Hidden
) -> Result:
    arguments = await with_paths(secrets.filled(attempt)[0], files)
    output = (
        FileOutput(attempt.log, hidden.in_messages, files.scratch(step.id))
        if step.parse == "file"
        else Output(attempt.log, hidden.in_messages)
    )
    async with ProcessGroup() as group:
        _start(group, attempt, step, arguments, output, withheld)
        ending = await _supervise(group, output, attempt.timeout)

    status = group.exited.result()
    if ending == "cancelled" and status != 0:
        raise asyncio.CancelledError
    if output.overflowed.done():
        raise _failure("too_large", f"printed more than {output.overflowed.result()}", output, status)
    if ending == "timeout":
        limit = format_duration(attempt.timeout or 0)
        raise _failure("timeout", f"was stopped after its timeout of {limit}", output, status)
    if group.wanted_terminal:
        cause = "asked for input on the terminal, which a step does not have. Pass it in `env` or `with`"
        raise _failure("error", cause, output, status)
    if status != 0:
        cause = f"exited with status {status}" if status > 0 else f"was killed by signal {-status}"
        raise _failure("exit_status", cause, output, status)
    if isinstance(output, FileOutput):
        return Result("succeeded", await files.kept(File(output.path)), stderr=output.stderr or None)
    return await digested(output.stdout, lambda: _result(output, step.parse, hidden))


def _result(output: Output, parse: str, hidden: secrets.Hidden) -> Result:
    try:
        value = _parsed(output.stdout, parse, hidden)
    except ValueError as error:
        failure = _failure("invalid_output", f"printed what cannot be read: {error}", output, 0)
        failure.details["stdout"] = output.stdout.decode(errors=ESCAPED)
        raise failure from error
    return Result("succeeded", results.recordable(value, hidden, fresh=True), stderr=output.stderr or None)


def _start(
    group: ProcessGroup,
    attempt: Attempt,
    step: RunStep,
    arguments: Json,
    output: Output,
    withheld: Collection[str],
) -> None:
    cwd = os.path.abspath(os.path.join(attempt.folder, as_text(arguments.get("cwd", ""))))
    if not os.path.isdir(cwd):
        raise ActionError("not_found", f"the program's folder, {cwd}, does not exist")
    with command_line(attempt, step, arguments) as (command, inherit):
        try:
            group.start(
                command,
                cwd=cwd,
                env=environment(attempt, arguments, cwd, withheld),
                inherit=inherit,
                stdin=encode(arguments["with"]) + b"\n" if "with" in arguments else None,
                stdout=output.take_stdout,
                stderr=output.take_stderr,
            )
        except (OSError, ValueError) as error:
            raise not_started(os.fsdecode(command[0]), error) from error


def not_started(program: str, error: OSError | ValueError) -> ActionError:
    if isinstance(error, ValueError):
        return ActionError("invalid_input", f'"{program}" cannot be started: {error}')
    code, advice = {
        errno.ENOENT: ("not_found", " Install it, or give its path."),
        errno.EACCES: ("unauthorized", " Make it executable with chmod +x."),
        errno.ENOEXEC: ("invalid_input", " A script needs a #! line."),
        errno.E2BIG: ("too_large", " Pass large values in `with`."),
    }.get(error.errno or 0, ("error", ""))
    return ActionError(code, f'"{program}" cannot be started: {error.strerror}.{advice}')


async def _supervise(
    group: ProcessGroup, output: Output, timeout: float | None
) -> Literal["ended", "timeout", "cancelled"]:
    """Wait until the group may be killed. A cancellation while it is being stopped goes straight through."""
    try:
        ends: list[asyncio.Future[Any]] = [group.exited, output.overflowed]
        with deadlines.Timeout(timeout):
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
        if not (output.overflowed.done() or group.drained.done()):
            with suppress(TimeoutError), deadlines.Timeout(LINGER_SECONDS):
                await asyncio.wait([group.drained])
        return "ended"
    except TimeoutError:
        ending: Literal["timeout", "cancelled"] = "timeout"
    except asyncio.CancelledError:
        ending = "cancelled"
    await group.stop(GRACE_SECONDS)
    return ending


def _parsed(stdout: bytearray, parse: str, hidden: secrets.Hidden) -> Json:
    try:
        # Every step has a text, wanted or not. Lines and JSON were asked for as data, which must be exact.
        text = stdout.decode(errors=ESCAPED if parse == "text" else "strict")
    except UnicodeDecodeError as error:
        raise ValueError(
            f"byte {error.start} is not UTF-8. Pipe it through iconv, or give `parse: file`"
        ) from error
    if parse == "json":
        return parse_json(text.removeprefix("\ufeff"))
    text = hidden.in_results.text(text)  # while a secret of several lines is still in one piece
    if parse == "lines":
        return lines_of(text)
    return text.removesuffix("\r\n" if text.endswith("\r\n") else "\n")


def _failure(code: str, cause: str, output: Output, status: int) -> ActionError:
    last_line = output.stderr.rstrip().rpartition("\n")[2].strip()[-_LAST_LINE_CHARACTERS:]
    separator = ": " if code == "exit_status" else ". Its standard error ends: "
    message = f"the program {cause}" + (separator + last_line if last_line else "")
    exit_code = status if status >= 0 else 128 - status  # for a signal, as shells count
    said_so = code == "exit_status" and status > 0 and status not in STOPPED_STATUSES
    kind = ActionError if said_so else PossibleEffect
    return kind(code, message, details={"exit_code": exit_code, "stderr": output.stderr})
