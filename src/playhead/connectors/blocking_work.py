"""Blocking work whose last step cannot be taken back.

A thread cannot be cancelled. So that work reported as having had no effect never has one later, the thread
asks before that step, and is refused once its attempt has ended.
"""

import asyncio
import threading
from collections.abc import Callable
from typing import TypeVar

from playhead.connectors.api import ActionError
from playhead.connectors.invocation import Invocation
from playhead.connectors.threads import on_thread

Returned = TypeVar("Returned")

_deciding = threading.Lock()


def abandon(context: Invocation) -> None:
    """After this, `sent` says for good whether its thread can have an effect."""
    with _deciding:
        context.abandoned = True


class Errand:
    """An `async def` action gives its work to `run`. A plain `def` is on its thread already."""

    def __init__(self, context: Invocation) -> None:
        context.sent = False
        self.context = context

    async def run(self, work: Callable[[], Returned]) -> Returned:
        """If the work passes its point of no return, what it returns must be the action's result."""
        late: asyncio.Future[Returned] = asyncio.Future(loop=self.context.shared.loop)
        thread = on_thread(work, late)
        try:
            return await thread
        except asyncio.CancelledError:
            abandon(self.context)
            if self.context.sent:
                self.context.outlived_by = late if thread.cancelled() else thread
            else:
                late.cancel()
            raise

    def check(self) -> None:
        """Raises ActionError if the attempt has ended."""
        if self.context.abandoned:
            raise ActionError("timeout", "it was given up before it took effect")

    def point_of_no_return(self) -> None:
        """As `check`. If the attempt ends after this, its outcome is unknown."""
        with _deciding:
            self.check()
            self.context.sent = True
