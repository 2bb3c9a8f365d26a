"""`action` and `run`: attempts that reach the world, and what follows when their outcome is unknown."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from playhead.definition.workflow import ActionStep, Computed, RunStep, Value
from playhead.history.effects import KEEPABLE, NOT_DONE, UNCONFIRMED, Impact, impact_of
from playhead.history.events import (
    Abandoned,
    AttemptEnded,
    AttemptStarted,
    Confirming,
    Event,
    Held,
    Injected,
    Purpose,
    Reason,
    Released,
    Retrying,
    Settled,
)
from playhead.machine.commands import Abort, Command, Outrun, Perform, ReportLost
from playhead.machine.frame import Frame
from playhead.machine.steps import confirming
from playhead.machine.steps.attempts import AttemptFrame
from playhead.values.json import Json
from playhead.values.secrets import SecretSlot
from playhead.values.times import milliseconds, parse_duration


class EffectFrame(AttemptFrame[ActionStep | RunStep]):
    key: str = ""
    config: Json = None
    secrets: list[Json] = []  # each a SecretSlot's fields
    former: list[Json] = []  # while a fork holds it: the result that it had in an earlier run, if any
    # These are kept only for a step with `confirm`, or with a key that lasts for a time.
    first_at: int = 0  # when its first attempt began
    last_at: int = 0
    doubt: Json = None  # the error of an attempt that may have taken effect, until that is known
    rounds: int = 0  # of `confirm`
    redone: int = 0  # attempts that were found to have had no effect

    @property
    def idempotent(self) -> bool:
        step = self.step
        if step.keyed_for is None:
            return step.idempotent
        return self.first_at > 0 and self.machine.now < self.first_at + milliseconds(step.keyed_for)

    @property
    def holds_if_ambiguous(self) -> bool:
        return (
            not (self.idempotent or self.step.confirm or self.cancelling) and self.step.on_ambiguous == "hold"
        )

    @property
    def can_ask_again(self) -> bool:
        """A fork's hold that has no key is not about an attempt of unknown outcome."""
        return self.state == "held" and bool(self.key) and self.step.confirm is not None

    @property
    def action(self) -> str:
        step = self.step
        return f"{step.connector}.{step.action}" if isinstance(step, ActionStep) else "run"

    def dispatch(self, key: str | None) -> None:
        machine, step = self.machine, self.step
        if self.doubt is not None and not (self.idempotent or (step.confirm and step.confirm.done is None)):
            return self._suspect(self.doubt)  # its key has run out
        started = self.record(AttemptStarted, lambda: self._describe(key))
        if step.confirm or step.keyed_for:
            self.first_at, self.last_at = self.first_at if self.attempt else started.at, started.at
        self._adopt(started)
        self.injected = False
        if machine.root.ledger:
            self.outdates = max(self.outdates, started.outdates, 1)
        self.enter("running")
        perform = Perform(
            self.position, started, step, self.sent_arguments(), self.took_effect, self.first_at or None
        )
        if self.doubt is not None and step.keyed_for and self.idempotent:
            perform.expires = self.first_at + milliseconds(step.keyed_for)
        return machine.commands.append(perform)

    def _adopt(self, event: AttemptStarted | Injected) -> None:
        self.attempt, self.key = event.attempt, event.key or ""
        self.arguments, self.config = event.arguments, event.config
        if event.secrets:
            self.secrets = [[slot.path, slot.offset, slot.name] for slot in event.secrets]

    def sent_arguments(self) -> Json:
        """What the connector gets, which is as a rule what was recorded."""
        return self.arguments

    def _describe(self, key: str | None) -> AttemptStarted:
        machine, step = self.machine, self.step
        if self.key:
            arguments, config, slots = self.arguments, self.config, [SecretSlot(*s) for s in self.secrets]
        else:
            arguments, config, slots = self.evaluate()
        deadline = None
        if step.timeout is not None:
            deadline = machine.now + milliseconds(machine.compute(step.timeout, self.scope, parse_duration))
        key = self.key or key or machine.derive(self.position)
        number = self.attempt + 1
        return AttemptStarted(
            machine.now,
            self.position,
            self.action,
            number,
            arguments,
            key,
            deadline,
            slots or None,
            config,
            machine.outdating,
            self.doubt and confirming.question(self),
        )

    def evaluate(self) -> tuple[Json, Json, list[SecretSlot]]:
        """The arguments, the config if it is computed, and their secrets. Raises Fault."""
        step = self.step
        slots: list[SecretSlot] = []
        arguments = self._evaluate(step.arguments, "arguments", slots)
        config = type(step) is ActionStep and self.machine.workfile.workflow.configs.get(step.connector)
        if type(config) is not Computed:
            return arguments, None, slots
        return arguments, self._evaluate(config, "config", slots), slots

    def _evaluate(self, value: Value, field: str, slots: list[SecretSlot]) -> Json:
        if not isinstance(value, Computed):
            return value.value
        result, found = self.machine.evaluator.arguments(value, self.machine.context(value, self.scope))
        for slot in found:
            slots.append(SecretSlot([field, *slot.path], slot.offset, slot.name))
        return result

    def outstanding(self) -> Iterator[Command]:
        yield from super().outstanding()
        if self.state == "running":
            yield ReportLost(self.position, self.attempt)
        elif self._is_outrun:
            yield Outrun(self.position)

    @property
    def _is_outrun(self) -> bool:
        return self.state == "held" and self.cancelling == "sibling" and not self.step.undo

    def restate_block(self, index: int) -> Iterator[Event]:
        yield Confirming(self.machine.now, self.position, index)

    def restate(self) -> Iterator[Event]:
        request = self.machine.now, self.position, self.action, self.attempt, self.arguments
        if self.state == "running":
            yield AttemptStarted(
                *request, self.key, None, [SecretSlot(*s) for s in self.secrets] or None, self.config
            )
        elif self.state == "held":
            code, message, old = self.error["code"], self.error["message"], next(iter(self.former), None)
            yield Injected(*request, "ambiguous", old, code, message, hold=True, key=self.key or None)
            yield Held(self.machine.now, self.position, self.attempt, code, message)
        elif self.state == "confirming":
            yield Injected(
                *request, "ambiguous", None, self.doubt["code"], self.doubt["message"], key=self.key
            )
        elif self.attempt:
            yield Retrying(self.machine.now, self.position, self.attempt + 1, 0.0)
        yield from super().restate()

    def expects(self, event: Event) -> bool:
        if isinstance(event, AttemptEnded):
            return self.state in ("running", "held" if event.late else "") and event.attempt == self.attempt
        if isinstance(event, Injected):
            return self.state == "requested" and event.attempt == self.attempt + 1
        if isinstance(event, Settled):
            return self.state == "held" and event.attempt == self.attempt
        if isinstance(event, Abandoned):
            return self._is_outrun
        return (isinstance(event, Released) and self.can_ask_again) or super().expects(event)

    def receive(self, event: Event) -> None:
        if type(event) is AttemptEnded:
            if event.unsent:
                return self._take_back()
            if self.state == "held":
                self.took_effect, self.doubt = self.attempt > 1, None  # what this attempt did is known now
            self._after_attempt(event, event.retry_after)
        elif isinstance(event, Injected):
            self._after_injection(event)
        elif isinstance(event, Settled):
            self._after_settlement(event)
        elif isinstance(event, Abandoned):
            self.leave_unknown(self.error)
        elif self.state == "held":
            self.doubt = self.doubt or self.error
            confirming.ask(self)
        else:
            super().receive(event)
        return None

    def on_timer(self, purpose: Purpose) -> None:
        return confirming.ask(self) if purpose == "confirm" else super().on_timer(purpose)

    def on_child(self, child: Frame[Any]) -> None:
        confirming.after_steps(self, child)

    def on_cancel(self, reason: Reason) -> None:
        if self.doubt is None or self.state in ("running", "held"):
            super().on_cancel(reason)
        elif self.state == "blocked" or not confirming.is_wanted(self):
            for child in self.children:
                child.cancel(reason)
            if not self.children:
                self.leave_unknown(self.doubt)
        elif self.state == "backoff" or (self.state == "requested" and self.idempotent):
            self.clear_timer()
            confirming.pause(self)

    def stop(self) -> None:
        """What happens in `confirm` stays there."""

    def abort(self, reason: Reason) -> None:
        if self.state == "running":
            self.machine.commands.append(Abort(self.position, self.attempt))
        elif reason in ("operator", "force"):
            self._give_up()
            self.end("cancelled")
        elif self._is_outrun:
            self.machine.commands.append(Outrun(self.position))

    def _take_back(self) -> None:
        self.attempt -= 1
        if not self.attempt:
            self.key, self.secrets, self.first_at = "", [], 0
        self.enter("requested")
        if self.cancelling:
            self.on_cancel(self.cancelling)

    def _after_injection(self, event: Injected) -> None:
        self._adopt(event)
        self.first_at = self.last_at = event.since or 0
        self.injected, self.outdates = not event.hold, event.outdates
        if event.hold:
            self.former = [event.result] if event.code in KEEPABLE else []
            self._hold(self._error_of(event))
            self.took_effect = event.undoable
        elif event.lost:
            self.end("failed", error=self._error_of(event))
        else:
            self._after_attempt(event)

    def _after_attempt(self, ended: AttemptEnded | Injected, retry_after: float | None = None) -> None:
        if ended.outcome == "succeeded":
            return self.end("completed", ended.result)
        error = self._error_of(ended)
        impact = impact_of(ended)
        if self.doubt is not None and isinstance(ended, AttemptEnded) and not self._has_acted(ended):
            return None
        self.took_effect |= impact > Impact.NONE
        if self.step.confirm or self.step.keyed_for:
            self.doubt = error if impact >= Impact.POSSIBLE else self.doubt
            if self.doubt and self.step.confirm and not self._repeats_under_its_key(error):
                return self._suspect(self.doubt)
        if ended.outcome == "failed" or (self.idempotent and ended.code != "interrupted"):
            return self.retry_or_fail(error, retry_after, impact >= Impact.POSSIBLE and not self.idempotent)
        if self.idempotent:
            return self.end("cancelled") if self.cancelling else self.retry_at_once()
        # A program that was cancelled is known to be dead; anything else may still be under way.
        if isinstance(self.step, RunStep) and ended.code == "cancelled" and not self.holds_if_ambiguous:
            return self.end("cancelled" if self.cancelling else "failed", error=error)
        return self.leave_unknown(error)

    def _has_acted(self, ended: AttemptEnded) -> bool:
        """Takes the action's word on the attempt before. False if that was all that this one did."""
        if ended.code == UNCONFIRMED:
            confirming.cannot_tell(self, ended.message or "")
        elif ended.code == NOT_DONE and ended.confirmed is False:
            confirming.had_no_effect(self)
        elif ended.confirmed is False:
            confirming.clear(self)
        return ended.code != UNCONFIRMED and not (ended.code == NOT_DONE and ended.confirmed is False)

    def _repeats_under_its_key(self, error: Json) -> bool:
        is_fresh = self.step.keyed_for is not None and self.idempotent and not self.cancelling
        return is_fresh and (error["code"] == "interrupted" or self.retries(error["code"], False))

    def _suspect(self, error: Json) -> None:
        self.injected = False
        return confirming.pause(self) if confirming.is_wanted(self) else self.leave_unknown(error)

    def leave_unknown(self, error: Json) -> None:
        if not self.cancelling and self.step.on_ambiguous == "hold":
            return self._hold(error)
        self._give_up()
        return self.end("cancelled" if self.cancelling else "failed", error=error)

    def _give_up(self) -> None:
        """A caller undoes a child that has anything unsettled, so a hold with nothing to undo is not."""
        if self.took_effect or self.state != "held":
            self.machine.root.unsettled.append(self.position)

    def _error_of(self, ended: AttemptEnded | Injected) -> Json:
        return self.error_here(ended.code or "error", ended.message or "", ended.details)

    def _hold(self, error: Json) -> None:
        self.error, self.took_effect = error, True
        self.enter("held")
        held = Held(self.machine.now, self.position, self.attempt, error["code"], error["message"])
        self.machine.journal.write(held)

    def _after_settlement(self, settled: Settled) -> None:
        self.former, self.doubt = [], None
        if settled.decision == "succeeded":
            return self.end("completed", settled.result)
        if settled.decision == "failed":
            self.took_effect = False
        elif not self.cancelling:
            return self.retry_at_once()
        return self.end("cancelled" if self.cancelling else "failed", error=self.error)
