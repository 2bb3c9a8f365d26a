"""What `action`, `run` and `call` share: asking to be dispatched, dispatch failures, and retries.

requested ──permit──▶ running ──▶ done, or:
   ▲  │                  ├─ failed, retried ──▶ backoff ──timer──▶ requested
   │  │                  ├─ unknown outcome ──▶ held ──settled──▶ done, or requested
   │  ▼                  └─ or with `confirm` ──▶ confirming ──▶ done, requested or held
  blocked (a dispatch failure, until released)
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, TypeVar

from playhead.definition.workflow import DEFAULT_DELAY, DEFAULT_MAX_DELAY, Retried, Value
from playhead.history.events import DispatchFailed, Event, Purpose, Reason, Released, Retrying
from playhead.machine.commands import Command, Dispatch
from playhead.machine.frame import Frame
from playhead.machine.scope import Scope
from playhead.values.json import Json
from playhead.values.times import milliseconds, parse_duration

R = TypeVar("R", bound=Retried)
State = Literal["requested", "blocked", "running", "backoff", "held", "confirming", "done"]

_HOLDING = frozenset(("blocked", "held"))
_HOPELESS = frozenset(
    ("invalid_input", "invalid_output", "unauthorized", "not_found", "conflict", "too_large")
)
_LONGEST_RETRY_AFTER = 366 * 86400.0


class AttemptFrame(Frame[R]):
    state: State = "requested"
    attempt: int = 0  # the number of the latest
    spent: int = 0  # how many count against `retry.attempts`
    arguments: Json = None  # from the first attempt on; all carry the same
    took_effect: bool = False
    failure_origin: Literal["dispatch", "handler"] | None = None

    def dispatch(self, key: str | None) -> None:
        """Record and begin the next attempt."""
        raise NotImplementedError

    def abort(self, reason: Reason) -> None:
        """Cancel while `running` or `held`."""
        raise NotImplementedError

    @property
    def idempotent(self) -> bool:
        return False

    def start(self) -> None:
        self.machine.commands.append(Dispatch(self.position))

    def enter(self, state: State) -> None:
        if self.state in _HOLDING:
            del self.machine.holds[self.position]
            self.failure_origin = None
        self.state = state
        if state == "requested":
            self.machine.commands.append(Dispatch(self.position))
        elif state in _HOLDING:
            self.machine.holds[self.position] = self
            self.failure_origin = "dispatch" if state == "blocked" else None

    def restored(self) -> None:
        if self.state in _HOLDING:
            self.machine.holds[self.position] = self
            self.failure_origin = "dispatch" if self.state == "blocked" else None

    def restate(self) -> Iterator[Event]:
        yield from super().restate()
        if self.state == "blocked":
            yield DispatchFailed(self.machine.now, self.position, self.error["message"])

    def outstanding(self) -> Iterator[Command]:
        yield from super().outstanding()
        if self.state == "requested":
            yield Dispatch(self.position)

    def expects(self, event: Event) -> bool:
        if isinstance(event, DispatchFailed):
            return self.state == "requested"
        return self.state == "blocked" if isinstance(event, Released) else super().expects(event)

    def receive(self, event: Event) -> None:
        if isinstance(event, DispatchFailed):
            self.error = self.error_here("dispatch_failed", event.message)
            self.enter("blocked")
        elif isinstance(event, Released):
            self.enter("requested")
        else:
            super().receive(event)

    def on_timer(self, purpose: Purpose) -> None:
        self.enter("requested")

    def on_cancel(self, reason: Reason) -> None:
        if self.state in ("running", "held"):
            self.abort(reason)
        else:
            self.end("cancelled")

    def on_failure(self, error: Json) -> None:
        self.end("failed", error=error)

    def end(
        self, status: Literal["completed", "failed", "cancelled"], output: Json = None, error: Json = None
    ) -> None:
        if self.purpose:
            self.clear_timer()
        self.enter("done")
        self.finish(status, output, error)

    def retry_or_fail(self, error: Json, retry_after: float | None = None, risky: bool = False) -> None:
        """`risky`: another attempt could repeat an effect, so only `retry.on` can ask for one."""
        is_due = self.retries(error["code"], risky)
        self.spent += 1
        if self.cancelling:
            self.end("cancelled")
        elif is_due and self._is_worth_retrying(error):
            self._retry_in(self.record(Retrying, lambda: self._plan_retry(retry_after), decision=True).delay)
        else:
            self.end("failed", error=error)

    def retry_at_once(self) -> None:
        self.machine.journal.write(Retrying(self.machine.now, self.position, self.attempt + 1, 0.0))
        self._retry_in(0)

    def _retry_in(self, delay: float) -> None:
        self.enter("backoff" if delay else "requested")
        if delay:
            self.set_timer("retry", self.machine.now + milliseconds(delay))

    def retries(self, code: str, risky: bool) -> bool:
        """Whether `retry` asks for another attempt, if the latest has failed so."""
        retry = self.step.retry
        if retry is None or self.spent + 1 >= retry.attempts or code == "fault":
            return False
        if retry.on is not None:
            return code in retry.on
        is_hopeless = retry.when is None and code in _HOPELESS
        return not (risky or is_hopeless) and (code != "timeout" or self.idempotent)

    def _is_worth_retrying(self, error: Json) -> bool:
        when = self.step.retry.when if self.step.retry else None
        return when is None or self.test("retry", when, Scope(self.scope, {"error": error}))

    def _plan_retry(self, retry_after: float | None) -> Retrying:
        retry = self.step.retry
        assert retry is not None
        longest = self._seconds(retry.max_delay or DEFAULT_MAX_DELAY)
        try:
            delay = min(
                self._seconds(retry.delay or DEFAULT_DELAY) * retry.backoff ** (self.spent - 1), longest
            )
        except OverflowError:
            delay = longest
        chance = int(self.machine.derive(f"jitter/{self.position}/{self.attempt}"), 16) / 16**32
        delay *= 1 + retry.jitter * (2 * chance - 1)
        delay = max(round(delay, 3), min(retry_after or 0.0, _LONGEST_RETRY_AFTER))
        return Retrying(self.machine.now, self.position, self.attempt + 1, float(delay))

    def _seconds(self, duration: Value) -> float:
        return float(self.machine.compute(duration, self.scope, parse_duration))
