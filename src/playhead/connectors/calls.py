"""Calls an action's function for a step, between the checks of its pinned schemas."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from playhead.connectors import attempt_log, client_errors, deadlines, results, secrets
from playhead.connectors.actions import Action, literal_arguments
from playhead.connectors.api import ActionError, AmbiguousOutcome, Unsuccessful
from playhead.connectors.attempt import Attempt, Result
from playhead.connectors.blocking_work import abandon
from playhead.connectors.bulk import aside
from playhead.connectors.files import AttemptFiles
from playhead.connectors.invocation import Invocation, MissingResource, Shared
from playhead.connectors.modules import LoadError, exception_text, line_in
from playhead.connectors.packages import pinned_connector
from playhead.connectors.threads import Overruns, Raised, on_thread
from playhead.definition.pinned import Workfile
from playhead.definition.workflow import ActionStep, Constant
from playhead.history.effects import DISPATCH_FAILED, NOT_DONE, UNCONFIRMED
from playhead.values.json import Json, as_text, decode, encode
from playhead.values.plain import HoldsFile, is_large, plain
from playhead.values.schema import compiled
from playhead.values.times import format_duration

Call = Callable[[], Awaitable[Any]]


class ActionCall:
    """All that is the same for every attempt of one step."""

    def __init__(self, workfile: Workfile, step: ActionStep, folder: str, shared: Shared) -> None:
        """Raises LoadError."""
        connector = pinned_connector(workfile, step.connector, folder)
        if step.action not in connector.actions:
            raise LoadError(f'its version {connector.version} has no action "{step.action}"')
        spec = workfile.actions(step.connector)[step.action]
        self._name = f"{step.connector}.{step.action}"
        self._connector = step.connector
        self._action = connector.actions[step.action]
        self._shared = shared
        self._masked = secrets.masked_variables(workfile.pinned)
        self._is_builtin = workfile.pins.connectors[step.connector].origin == "builtin"
        # An attempt carries its config only if that was computed.
        config = workfile.workflow.configs.get(step.connector)
        self._constant_config = config.value if isinstance(config, Constant) else None
        self._input = compiled(encode(spec.input))
        self._output = compiled(encode(spec.result_schema))
        self._unpinned_keys = (
            _keys_added(spec.output, self._action.spec.output) if self._is_builtin else set()
        )
        self._config = compiled(encode(connector.config_schema or True))
        self._refusal = _interpolated_literal(step, spec.input)
        if not self._is_builtin:
            attempt_log.listen_to(getattr(inspect.unwrap(self._action.function), "__globals__", {}))

    async def perform(self, attempt: Attempt) -> Result:
        """In the attempt's task, which has variables of its own. Raises nothing but CancelledError."""
        action, shared, context = self._action, self._shared, None
        hidden = secrets.Hidden.of(attempt, self._masked)
        files = AttemptFiles(shared.services, attempt.run_id)
        log = None if self._is_builtin else attempt_log.AttemptLog(attempt.log, hidden, shared.loop)
        attempt_log.current.set(log)
        try:
            arguments, config = self._checked(attempt, hidden)
            keywords = action.keywords(arguments, files)
            if files.expected:
                await files.fill()
            if action.context_parameter:
                context = keywords[action.context_parameter] = self._context(attempt, config, files)
            if attempt.confirm and (answer := await self._confirm(attempt, arguments, config, hidden, files)):
                return answer
            if not action.is_async:
                result = await self._on_thread(attempt, keywords, context, hidden, files)
            elif attempt.number > 1 and (answer := await self._late_answer(attempt)):
                result = answer
            else:
                call = partial(action.function, **keywords)
                result = await self._outcome(call, attempt.timeout, context, hidden, files)
            return replace(result, confirmed=False) if attempt.confirm else result
        except Exception as error:
            result = results.unsuccessful(error, hidden)
            return _unconfirmed(result) if attempt.confirm else result
        finally:
            if context is not None and (thread := context.outlived_by) is not None:
                self._go_on(attempt, lambda: thread, context, hidden, files)
            if log is not None:
                log.close()
            files.close()

    def _checked(self, attempt: Attempt, hidden: secrets.Hidden) -> tuple[Json, Json]:
        """Its arguments and config, with their secrets. Raises ActionError."""
        if self._refusal:
            raise ActionError("invalid_input", self._refusal)
        arguments, config = secrets.filled(attempt)
        if config is None:
            config = self._constant_config
        if not self._input.accepts(arguments):
            subject = f"the arguments do not fit {self._name}"
            raise results.misfit("invalid_input", subject, self._input, arguments, hidden)
        if config is not None and not self._config.accepts(config):
            subject = f"the config does not fit {self._name}"
            raise results.misfit("invalid_input", subject, self._config, config, hidden)
        return arguments, config

    async def _confirm(
        self, attempt: Attempt, arguments: Json, config: Json, hidden: secrets.Hidden, files: AttemptFiles
    ) -> Result | None:
        """Asks what became of the attempt before. None: it had no effect, and this one is to act."""
        action, found = self._action, None
        # Until its thread has ended, no answer would last.
        earlier = await self._shared.get(Overruns).answer(attempt.key)
        if earlier and earlier.outcome == "succeeded":
            return replace(earlier, confirmed=True)

        async def call() -> Any:
            nonlocal found
            if not isinstance(action, Action) or (confirmer := action.confirmer) is None:
                raise ActionError("error", f"{self._name} has no confirm any more")
            keywords = confirmer.known_keywords(arguments, action, files)
            await files.fill()
            if confirmer.context_parameter:
                keywords[confirmer.context_parameter] = self._context(attempt, config, files)
            ask = partial(confirmer.function, **keywords)
            returned = await (ask() if confirmer.is_async else _on_logged_thread(ask))
            returned = await returned if inspect.isawaitable(returned) else returned
            found = returned is not None and returned is not False
            return None if self._action.spec.output == {"type": "null"} or not found else returned

        result = await self._outcome(call, attempt.timeout, None, hidden, files)
        if found is False:
            only = Result("failed", code=NOT_DONE, message="it had no effect", confirmed=False)
            return only if attempt.confirm == "only" else None
        return replace(result, confirmed=True) if result.outcome == "succeeded" else _unconfirmed(result)

    async def _late_answer(self, attempt: Attempt) -> Result | None:
        """A thread cannot be stopped. A retry waits for one that was given up, and its answer counts."""
        if (answer := await self._shared.get(Overruns).answer(attempt.key)) and not attempt.step.idempotent:
            # A look-up may have been made before the thread acted, so it must be made again.
            is_in_doubt = (
                answer.outcome == "ambiguous" or answer.possible_effect or answer.code == "invalid_output"
            )
            if answer.outcome == "succeeded" or (is_in_doubt and attempt.step.confirm):
                return answer
        return None

    async def _on_thread(
        self,
        attempt: Attempt,
        keywords: dict[str, Any],
        context: Invocation | None,
        hidden: secrets.Hidden,
        files: AttemptFiles,
    ) -> Result:
        if answer := await self._late_answer(attempt):
            return answer
        thread, heard = _on_logged_thread(partial(self._action.function, **keywords)), False

        async def join() -> Any:
            nonlocal heard
            try:
                if not thread.done():
                    await asyncio.wait([thread])
            except asyncio.CancelledError:
                if context is not None:
                    abandon(context)
                raise
            heard = True
            returned = thread.result()
            # A plain decorator around an `async def` hides what it is.
            return await returned if inspect.isawaitable(returned) else returned

        try:
            return await self._outcome(join, attempt.timeout, context, hidden, files)
        finally:
            if not heard:
                self._go_on(attempt, join, context, hidden, files)

    def _go_on(
        self,
        attempt: Attempt,
        join: Call,
        context: Invocation | None,
        hidden: secrets.Hidden,
        files: AttemptFiles,
    ) -> None:
        """Makes known a thread whose attempt has ended."""
        outcome, keep = self._outcome(join, None, context, hidden, files), attempt.step.confirm is not None
        files.outlived_by = self._shared.get(Overruns).add(attempt.key, outcome, keep=keep)
        files.begun_at = attempt.at
        if context is None or context.sent:  # or else it can do nothing any more
            attempt.on_overrun(files.outlived_by)

    async def _outcome(
        self,
        call: Call,
        seconds: float | None,
        context: Invocation | None,
        hidden: secrets.Hidden,
        files: AttemptFiles,
    ) -> Result:
        timeout = None if seconds is None else deadlines.Timeout(seconds)
        try:
            try:
                returned = await call()
            except GeneratorExit:
                raise
            except BaseException as error:
                # It may be a clean-up's. Only a built-in knows what it had done when it was stopped.
                if not (isinstance(error, Raised) or (self._is_builtin and isinstance(error, Unsuccessful))):
                    if timeout is not None and timeout.lift():
                        raise self._timed_out(seconds or 0, context) from None
                    if deadlines.comes_of_cancelling(error):
                        raise asyncio.CancelledError from error
                raise self._reported(error.error if isinstance(error, Raised) else error) from None
            finally:
                if timeout is not None:
                    timeout.lift()
                if context is not None:
                    hidden = hidden.including(context.credentials)
            try:
                if is_large(returned):
                    return await aside(partial(self._result, returned, hidden))
                return self._result(returned, hidden)
            except HoldsFile:
                return self._result(await files.kept(returned), hidden)
        except Exception as error:
            return results.unsuccessful(error, hidden)

    def _result(self, returned: Any, hidden: secrets.Hidden) -> Result:
        if self._action.result_model:
            try:
                returned = self._action.result_model.write(returned)
            except TypeError as error:
                message = f"the result cannot be recorded: {error}"
                raise ActionError("invalid_output", message, details=repr(returned)) from error
        if self._unpinned_keys:  # a later release gives more than the run has pinned
            returned = {key: item for key, item in returned.items() if key not in self._unpinned_keys}
        value = results.recordable(returned, hidden, fresh=self._is_builtin)
        # A mask in place of a number is no fault of the action's.
        if not (self._output.accepts(value) or (hidden.texts and self._output.accepts(plain(returned)))):
            subject = f"the result does not fit {self._name}"
            misfit = results.misfit("invalid_output", subject, self._output, value, hidden)
            return results.unsuccessful(misfit, hidden)
        return Result("succeeded", value)

    def _context(self, attempt: Attempt, config: Json, files: AttemptFiles) -> Invocation:
        attempt.context = Invocation(
            key=attempt.key,
            attempt=attempt.number,
            config={} if config is None else decode(encode(config)),
            run_id=attempt.run_id,
            step=attempt.position,
            folder=attempt.folder,
            resources=self._shared.resources,
            shared=self._shared,
            files=files,
            workfile=attempt.workfile,
            connector=self._connector,
            took_effect=attempt.took_effect,
            since=attempt.since,
            output=attempt_log.current.get(),
        )
        return attempt.context

    def _timed_out(self, seconds: float, context: Invocation | None) -> Unsuccessful:
        limit = format_duration(seconds)
        if context is None or context.sent:
            return AmbiguousOutcome("timeout", f"{self._name} gave no answer within {limit}")
        if context.connected:
            return ActionError("timeout", f"{self._name} was stopped after {limit}, and had no effect")
        return ActionError("unavailable", f"{self._name} could not connect within {limit}, and sent nothing")

    def _reported(self, error: BaseException) -> Exception:
        stated = self._stated(error)
        if isinstance(stated, ActionError) and not self._is_builtin:  # a built-in knows what it has sent
            return client_errors.judged(stated, error)
        return stated

    def _stated(self, error: BaseException) -> Unsuccessful:
        # A task group wraps what its tasks raise, and an unknown outcome must not pass for a failure.
        if isinstance(error, BaseExceptionGroup):
            return self._stated((error.subgroup(AmbiguousOutcome) or error).exceptions[0])
        if isinstance(error, Unsuccessful):
            return error
        if isinstance(error, MissingResource):  # no fault of the run's, but the action has begun
            return AmbiguousOutcome(DISPATCH_FAILED, str(error))
        code = getattr(inspect.unwrap(self._action.function), "__code__", None)
        line = code and line_in(code.co_filename, error)
        place = f" ({code.co_filename.rpartition('/')[2]}, line {line})" if code and line else ""
        return ActionError("error", exception_text(error) + place)


def _on_logged_thread(function: Callable[[], Any]) -> asyncio.Future[Any]:
    log = attempt_log.current.get()
    return on_thread(partial(log.around, function) if log else function)


def _unconfirmed(failure: Result) -> Result:
    return Result("ambiguous", code=UNCONFIRMED, message=failure.message)


def _keys_added(pinned: Json, current: Json) -> set[str]:
    """Those of a result's keys that its pinned schema would refuse."""
    match pinned, current:
        case {"additionalProperties": False, "properties": known}, {"properties": given}:
            return set(given) - set(known)
    return set()


def _interpolated_literal(step: ActionStep, schema: Json) -> str | None:
    source = None if isinstance(step.arguments, Constant) else step.arguments.source
    for name, advice in literal_arguments(schema).items():
        if isinstance(source, dict) and "${{" in as_text(source.get(name)):
            return f"{name} cannot hold an expression. {advice}"
    return None
