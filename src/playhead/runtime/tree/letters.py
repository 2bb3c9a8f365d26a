"""What each kind of letter does to a tree."""

from __future__ import annotations

from typing import TYPE_CHECKING

from playhead.history.effects import keeps
from playhead.history.events import CancelRequested, KeepRequested, Settled
from playhead.machine.steps.effect import EffectFrame
from playhead.runtime.tree.mailbox import mail_of
from playhead.runtime.tree.messages import (
    Admit,
    Answered,
    Cancel,
    ChildReport,
    Delivered,
    Keep,
    Message,
    Settle,
    Signal,
    Upgrade,
)
from playhead.values.positions import place_of

if TYPE_CHECKING:
    from playhead.runtime.tree.tree import Tree


def open_letter(tree: Tree, number: int, run_id: str, at: int, message: Message) -> None:
    run = tree.runs.get(run_id)
    if tree.halted:
        if run is not tree.top or not (isinstance(message, Cancel) and message.force):
            return None  # it stays in the inbox
        tree.halted = False
        tree.apply(run, CancelRequested(0, "", "force", message.actor, message.note))
    match message:
        case Signal() | Delivered():  # a fork may yet begin the child that it is for
            return tree.arrivals.append(mail_of(number, run_id, at, message))
        case Answered(ended, key) if run:
            envelope = run.machine.active.get(ended.step)
            if key is None or key == getattr(envelope and envelope.body, "key", None):
                tree.relay(run, ended)
        case Admit() if run:
            tree.admission = number
            return None
        case Upgrade():
            tree.upgrading, tree.draining = tree.upgrading or not tree.draining, True
            return None
        case Cancel(force, reason) if run:
            reason = reason or ("force" if force else "operator")
            tree.relay(run, CancelRequested(at, "", reason, message.actor, message.note))
        case Settle(position, attempt, decision, result) if run:
            tree.relay(run, Settled(at, position, attempt, decision, result, message.actor, message.note))
        case Keep():
            _keep(tree, message)
        case ChildReport() as report if run:
            tree.children.hear(run, report)
    return tree.batch.contacts.taken.append(number)


def _keep(tree: Tree, keep: Keep) -> None:
    pattern, by = keep.pattern, (keep.actor, keep.note)
    tree.relay(tree.top, KeepRequested(0, "", pattern, *by))
    for run in tree.runs.values():
        for position, frame in run.machine.holds.items():
            if (
                isinstance(frame, EffectFrame)
                and frame.former
                and keeps(pattern, place_of(run.id, position), frame.error["code"])
            ):
                tree.relay(run, Settled(0, position, frame.attempt, "succeeded", frame.former[0], *by))
