"""The runtime's one door to the world: says whether an attempt can begin, and makes it."""

from collections.abc import Callable, Collection, Coroutine, Mapping
from contextlib import closing
from typing import Any

from playhead.connectors import results
from playhead.connectors.attempt import Attempt, DispatchFailure, Result
from playhead.connectors.calls import ActionCall
from playhead.connectors.files import AttemptFiles
from playhead.connectors.invocation import Shared
from playhead.connectors.modules import LoadError
from playhead.connectors.requirements import Requirements
from playhead.connectors.secrets import Hidden
from playhead.connectors.services import Services
from playhead.definition.pinned import Workfile
from playhead.definition.workflow import ActionStep, AnyStep

# A worker meets new resolutions for as long as it lives, so its caches start afresh at this size.
_MOST_CACHED = 60_000


class Performer:
    """Belongs to one event loop."""

    def __init__(
        self,
        services: Services,
        deployed_secrets: Callable[[], Collection[str]] = tuple,
        resources: Mapping[str, object] | None = None,
    ) -> None:
        self._deployed_secrets = deployed_secrets
        self._requirements: dict[AnyStep, Requirements] = {}
        self._calls: dict[tuple[AnyStep, str], ActionCall] = {}  # by folder too: equal files share a plan
        self.unhindered: set[tuple[AnyStep, str]] = set()  # have passed `check`, and always will
        self._shared = Shared(services, {} if resources is None else resources)

    def check(self, workfile: Workfile, step: AnyStep, folder: str, accepted: Mapping[str, str]) -> None:
        """Raises DispatchFailure if the step cannot begin here and now.

        `accepted` has the versions that replace pinned ones, under "connectors/NAME" or "filters/NAME".
        """
        if len(self._requirements) + len(self._calls) + len(self.unhindered) >= _MOST_CACHED:
            self._requirements.clear()
            self._calls.clear()
            self.unhindered.clear()
        requirements = self._requirements.get(step)
        if requirements is None:
            requirements = self._requirements[step] = Requirements(workfile, step)
        requirements.check(folder, accepted)
        if (step, folder) not in self._calls and isinstance(step, ActionStep):
            self._prepare(workfile, step, folder)
        if requirements.are_met_for_good and not (workfile.makes_links or workfile.workflow.limits):
            self.unhindered.add((step, folder))

    def perform(self, attempt: Attempt) -> Coroutine[Any, Any, Result]:
        """Raises nothing but CancelledError. A cancelled program that exits with 0 has still succeeded."""
        call = self._calls.get((attempt.step, attempt.folder))
        return self._perform_unprepared(attempt) if call is None else call.perform(attempt)

    async def _perform_unprepared(self, attempt: Attempt) -> Result:
        try:
            if isinstance(step := attempt.step, ActionStep):
                return await self._prepare(attempt.workfile, step, attempt.folder).perform(attempt)
            from playhead.connectors.programs.running import run_program

            with closing(AttemptFiles(self._shared.services, attempt.run_id)) as files:
                return await run_program(attempt, step, files, self._deployed_secrets())
        except Exception as error:
            return results.unsuccessful(error, Hidden.named(attempt.workfile.pinned.secrets))

    async def close(self) -> None:
        """Call this once no attempt is in flight."""
        await self._shared.close()

    def _prepare(self, workfile: Workfile, step: ActionStep, folder: str) -> ActionCall:
        try:
            call = self._calls[step, folder] = ActionCall(workfile, step, folder, self._shared)
        except LoadError as error:
            place = workfile.pins.connectors[step.connector].use + (
                f", line {error.line}" if error.line else ""
            )
            cause = Hidden.named(workfile.pinned.secrets).in_messages.message(error.message.rstrip("."))
            raise DispatchFailure(
                f'The connector "{step.connector}" ({place}) cannot be loaded: {cause}. '
                "Provide what it needs on this machine, then resume."
            ) from error
        return call
