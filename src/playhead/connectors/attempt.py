"""What the runtime hands to the world, and what comes back."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec import Struct

from playhead.definition.pinned import Workfile
from playhead.definition.workflow import ActionStep, RunStep
from playhead.history.events import Outcome
from playhead.values.json import Json
from playhead.values.secrets import SecretSlot

if TYPE_CHECKING:
    from playhead.connectors.invocation import Invocation


class Attempt(Struct):
    """One durable attempt. Its values are shared with the run, so nothing may change them."""

    run_id: str
    position: str
    number: int
    key: str
    workfile: Workfile
    step: ActionStep | RunStep
    folder: str  # the workfile's
    arguments: Json
    config: Json  # the connector's, or None
    secrets: list[SecretSlot] | None  # paths start at "arguments" or "config"
    timeout: float | None  # seconds
    log: Callable[[str, str], None]  # takes "stdout" or "stderr", and text that has no secret left in it
    took_effect: bool = False  # whether an earlier attempt of the step may have
    # Takes what a thread will come to, if it goes on after the attempt was given up.
    on_overrun: Callable[["asyncio.Task[Result]"], None] = lambda answer: None
    confirm: str | None = None  # as in `attempt_started`
    since: int | None = None  # when the first attempt began, if the step could be confirmed then
    at: int = 0  # when it began
    links: dict[str, str] = {}  # their addresses, by the names of their slots; and the run's others
    context: "Invocation | None" = None  # once its action has one

    def is_connecting(self) -> bool:
        """Whether the action says that the service cannot know of it yet."""
        return self.context is not None and not (self.context.sent or self.context.connected)


class Result(Struct):
    """How an attempt ended: plain JSON that has been validated, with no secret left in it."""

    outcome: Outcome
    result: Json = None
    code: str | None = None
    message: str | None = None
    details: Json = None
    retry_after: float | None = None
    stderr: str | None = None
    possible_effect: bool = False
    confirmed: bool | None = None


class DispatchFailure(Exception):
    """The attempt cannot begin on this machine now. The message says what an operator must do."""
