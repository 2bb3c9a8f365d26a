"""The context as built-in connectors see it: with what outlives an attempt, and a say in its outcome."""

import asyncio
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, Protocol, TypeVar

from playhead.connectors.api import Context
from playhead.connectors.attempt_log import AttemptLog
from playhead.connectors.files import AttemptFiles
from playhead.connectors.services import Services
from playhead.definition.pinned import Workfile
from playhead.values.json import Json
from playhead.values.suggest import did_you_mean


class Resource(Protocol):
    async def close(self) -> None: ...


Kind = TypeVar("Kind", bound=Resource)


class MissingResource(KeyError):
    __str__ = Exception.__str__  # a KeyError's would put quotes around it


class _Resources(Mapping[str, object]):
    """The engine's, which no action can change for the others."""

    def __init__(self, given: Mapping[str, object]) -> None:
        self._given = given

    def __getitem__(self, name: str) -> object:
        try:
            return self._given[name]
        except KeyError:
            advice = did_you_mean(str(name), map(str, self._given)) or (
                "Give it with Engine(resources=…), or with --resources to a worker."
            )
            raise MissingResource(f'this process has no resource "{name}". {advice}') from None

    def __iter__(self) -> Iterator[str]:
        return iter(self._given)

    def __len__(self) -> int:
        return len(self._given)


class Shared:
    """What the attempts of one engine share, such as a pool of connections."""

    def __init__(self, services: Services, resources: Mapping[str, object]) -> None:
        self.services, self.resources = services, _Resources(resources)
        self._open: dict[type, Resource] = {}

    @cached_property
    def loop(self) -> asyncio.AbstractEventLoop:
        """Asking asyncio for it takes a system call."""
        return asyncio.get_running_loop()

    def get(self, kind: type[Kind]) -> Kind:
        resource = self._open.get(kind)
        if not isinstance(resource, kind):
            resource = self._open[kind] = kind()
        return resource

    async def close(self) -> None:
        while self._open:
            await self._open.popitem()[1].close()
        self.services.close()


class Invocation(Context, kw_only=True):
    shared: Shared
    files: AttemptFiles
    workfile: Workfile
    connector: str  # its name in the workfile
    took_effect: bool  # whether an earlier attempt of the step may have
    since: int | None = None  # when the first attempt began, if the step could be confirmed then
    sent: bool = True  # while false, the action is known to have had no effect
    abandoned: bool = False  # once true, its thread may begin no effect
    outlived_by: asyncio.Future[Any] | None = None  # a thread that was abandoned after it had begun one
    connected: bool = False  # once true, running out of time before `sent` is not a lack of connection
    credentials: tuple[str, ...] = ()  # obtained during the attempt, and hidden like secrets
    output: AttemptLog | None = None  # a built-in has none

    def _write(self, text: str) -> None:
        if self.output:
            self.output.write(text)

    def _report(self, progress: Json) -> None:
        if self.output:
            self.output.report(progress)
