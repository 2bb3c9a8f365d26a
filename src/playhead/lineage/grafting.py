"""Sets a run's live frames onto an edited workfile: what has begun stays, and the rest follows it."""

from __future__ import annotations

from collections.abc import Container
from typing import Any, cast

from playhead.definition.pinned import Workfile
from playhead.definition.workflow import (
    ActionStep,
    AgentStep,
    AnyStep,
    ChooseStep,
    Computed,
    Constant,
    Effect,
    ForEachStep,
    Loop,
    ParallelStep,
    RepeatStep,
    RouteStep,
    StatesStep,
)
from playhead.lineage.relocating import Relocation
from playhead.lineage.sites import is_concurrent, sites_of
from playhead.machine.block import BlockFrame, UndoFrame
from playhead.machine.envelope import Envelope
from playhead.machine.frame import Frame, Undoable
from playhead.machine.machine import Evaluator, Machine
from playhead.machine.scope import Scope
from playhead.machine.steps.agent import AgentFrame, ApprovalFrame
from playhead.machine.steps.call import CallFrame
from playhead.machine.steps.effect import EffectFrame
from playhead.machine.steps.for_each import ForEachFrame
from playhead.machine.steps.loops import LoopFrame
from playhead.machine.steps.parallel import ParallelFrame
from playhead.machine.steps.repeat import RepeatFrame
from playhead.machine.steps.states import StatesFrame
from playhead.machine.steps.wait import WaitFrame
from playhead.values.errors import InvalidInput
from playhead.values.json import encode
from playhead.values.positions import names_in, position_of

_WAIT = "or upgrade the run when that step has ended"


class Graft:
    """It changes the machine's frames in place. `noting` is as the machine's, in the new file's ids."""

    def __init__(
        self,
        machine: Machine,
        new: Workfile,
        relocation: Relocation,
        evaluator: Evaluator,
        noting: Container[str] = (),
    ) -> None:
        self.machine, self.old, self.new, self.relocation = machine, machine.workfile, new, relocation
        self._evaluator, self._noting = evaluator, noting
        self._scopes: set[Scope] = set()
        self._counterparts: dict[Frame[Any], AnyStep] = {}
        self._branches: dict[tuple[ParallelFrame, int], BlockFrame] = {}

    def apply(self) -> None:
        """Raises InvalidInput."""
        frames = list(self.machine.frames())
        self._counterparts = {e: self._counterpart(e) for e in frames if isinstance(e, Envelope)}
        for frame in frames:
            frame.undo = [*self._undoables(self.machine.undoables(frame.undo))]
            self._rename_results(frame.scope)
            if isinstance(frame, Envelope):
                frame.step = self._counterparts[frame]
                self._rename_items(frame.position, frame.scope)
            elif isinstance(frame, BlockFrame):
                self._block(frame)
            elif isinstance(frame, UndoFrame):
                frame.remaining = self._undoables(frame.remaining)
            elif frame.step is not None:
                self._body(frame, frame.step, frame.parent.step)
            frame.position = self.position(frame.position)
        root = self.machine.root
        root.unrun, root.unsettled = [*map(self.renamed, root.unrun)], [*map(self.position, root.unsettled)]
        root.blocked, root.accepted = False, {}  # the new file has its own pins

    def renamed(self, id: str) -> str:
        agent, colon, tool = id.partition(":")
        return self.relocation.renamed(agent, self.old, self.new) + colon + tool

    def position(self, position: str) -> str:
        """Of something under way, which cannot have moved."""
        return position_of(map(self.renamed, names_in(position)))

    def position_of_any(self, position: str) -> str:
        """Also of a step that has yet to begin, and may have moved."""
        return self._finished_at(position) or self.position(position)

    def _counterpart(self, envelope: Envelope) -> AnyStep:
        old, name = envelope.step, f'"{envelope.position}" is under way'
        if (new := self.new.steps.get(self.renamed(old.id))) is None:
            remedy = (
                "Keep that tool"
                if ":" in old.id
                else f"If it has a new id, give --rename {old.id}=NEW. Else keep it"
            )
            raise InvalidInput(f"{name}, and the new workfile has no counterpart of it. {remedy}, {_WAIT}.")
        if type(new) is not type(old) or getattr(new, "first", None) != getattr(old, "first", None):
            kinds = ["race" if getattr(step, "first", None) else step.kind for step in (old, new)]
            raise InvalidInput(f"{name} as `{kinds[0]}`, and is now `{kinds[1]}`. Keep its kind, {_WAIT}.")
        if old.id in self.old.holders:
            (before, role), (after, new_role) = self.old.holders[old.id], self.new.holders[new.id]
            if (before and self.renamed(before.id), role) != (after and after.id, new_role):
                raise InvalidInput(f"{name}, and has moved to another block. Leave it where it was, {_WAIT}.")
            if (
                isinstance(before, RouteStep | ChooseStep)
                and role == "body"
                and not _same_branch(before, old, after, new)
            ):
                raise InvalidInput(
                    f"{name}, and has moved to another branch. Leave it where it was, {_WAIT}."
                )
        if envelope.phase != "body" and type(new.on_error) is not type(old.on_error):
            raise InvalidInput(f"{name} in its `on_error`, which is now of another kind. Keep that, {_WAIT}.")
        return new

    def _block(self, block: BlockFrame) -> None:
        [child] = block.children
        step, parent = self._counterparts[child], block.parent
        block.step, steps = self.new.following.get(step.id), self.new.block_of(step)
        if isinstance(parent, ParallelFrame):
            block.index = parent.step.blocks().index(steps)
            if (
                block.index >= parent.begun
                or list(parent.step.branches)[block.index] in parent.waiting
                or self._branches.setdefault((parent, block.index), block) is not block
            ):
                raise InvalidInput(
                    f'"{child.position}" is under way, and has moved to another branch. Leave it, {_WAIT}.'
                )
        elif isinstance(parent, StatesFrame):
            parent.state = next(name for name, state in parent.step.states.items() if state.steps is steps)

    def _body(self, frame: Frame[Any], old: AnyStep, new: Any) -> None:
        frame.step, name = new, f'"{frame.position}" is under way'
        if isinstance(frame, WaitFrame | CallFrame):
            frame.seq -= self.machine.journal.seq  # before all of the successor's
        if (
            isinstance(frame, EffectFrame)
            and frame.attempt
            and self._means(self.old, old) != self._means(self.new, new)
        ):
            raise InvalidInput(
                f"{name}, and its next attempt would go to another action or config. Keep that, {_WAIT}."
            )
        if isinstance(frame, EffectFrame) and frame.doubt is not None:
            ways = [step.confirm and step.confirm.done is None for step in (cast(Effect, old), new)]
            if ways[1] and not ways[0]:
                frame.first_at = 0  # that attempt left nothing for the action's own confirm to find
            if frame.state == "confirming" and ways[0] is not ways[1]:
                raise InvalidInput(
                    f"{name}, and is being confirmed in a way that is gone. Keep that, {_WAIT}."
                )
        if isinstance(frame, ApprovalFrame) and not frame.children and _request(old) != _request(new):
            raise InvalidInput(
                f"{name}, and would make another call than was shown for approval. Keep the tool, {_WAIT}."
            )
        if isinstance(frame, CallFrame) and frame.arguments is not None:
            try:
                frame.arguments = self._evaluator.child_input(new.id, frame.arguments)
            except InvalidInput as error:
                raise InvalidInput(f"{name}, and its child's input no longer fits. {error}") from None
        elif isinstance(frame, AgentFrame) and isinstance(old, AgentStep) and frame.turns > 1:
            if _request(old.turn)[0] != _request(new.turn)[0]:
                raise InvalidInput(f"{name}, and has another model connector. Keep that, {_WAIT}.")
        elif isinstance(frame, ParallelFrame) and isinstance(old, ParallelStep):
            self._parallel(frame, old, new)
        elif isinstance(frame, LoopFrame):
            self._loop(frame, old, new)

    def _parallel(self, frame: ParallelFrame, old: ParallelStep, new: ParallelStep) -> None:
        for name in frame.outputs.keys() - new.branches.keys():
            if any(self.renamed(step.id) in self.new.steps for step in old.branches[name]):
                raise InvalidInput(
                    f'The branch "{name}" of "{frame.position}" has ended, and now has another name. Keep '
                    f"that, {_WAIT}."
                )
        if old.quorum != new.quorum:
            raise InvalidInput(
                f'"{frame.position}" is under way, and has another `first`. Keep that, {_WAIT}.'
            )
        if old.needs or new.needs:
            begun = {*list(old.branches)[: frame.begun]} - {*frame.waiting}
            frame.begun, frame.waiting = (
                len(new.branches),
                [name for name in new.branches if name not in begun],
            )
            if not begun <= new.branches.keys():
                raise InvalidInput(
                    f'"{frame.position}" is under way, and lacks a branch that has begun. Keep that, {_WAIT}.'
                )
        elif frame.begun == len(old.branches):
            frame.begun = len(new.branches)
        elif {*list(old.branches)[: frame.begun]} != {*list(new.branches)[: frame.begun]}:
            raise InvalidInput(
                f'"{frame.position}" is under way, and the branches that have begun no longer come first. '
                f"Put them there, {_WAIT}."
            )

    def _loop(self, frame: LoopFrame[Any], old: AnyStep, new: AnyStep) -> None:
        name = f'"{frame.position}" is under way'
        frame.met = {self.renamed(id): count for id, count in frame.met.items()}
        if (
            isinstance(old, ForEachStep | RepeatStep)
            and frame.begun
            and getattr(new, "collect", 0) > old.collect
        ):
            raise InvalidInput(
                f"{name}, and has not collected its outputs so far. Leave `collect` off, {_WAIT}."
            )
        if isinstance(frame, ForEachFrame) and frame.limit > 1 and not is_concurrent(new):
            raise InvalidInput(f"{name} with several items at once. Keep its `concurrency`, {_WAIT}.")
        if isinstance(frame, RepeatFrame) and isinstance(count := frame.step.count, Constant):
            least = frame.begun + (not frame.children)  # between two iterations, the next is decided
            frame.count = None if count.value == "forever" else max(count.value, least)
        if (
            isinstance(frame, StatesFrame)
            and isinstance(new, StatesStep)
            and not frame.children
            and frame.state not in new.states
        ):
            raise InvalidInput(f'{name}, and its next state "{frame.state}" is gone. Keep that, {_WAIT}.')

    def _means(self, workfile: Workfile, step: AnyStep) -> object:
        """A further attempt repeats the first one's arguments, and its config if that was computed."""
        if not isinstance(step, ActionStep):
            return None
        return _request(step)[0], isinstance(workfile.workflow.configs.get(step.connector), Computed)

    def _undoables(self, undoables: list[Undoable]) -> list[Undoable]:
        kept = []
        for noted in undoables:
            id = noted.step.id
            step = self.new.steps.get(self.renamed(id))
            if step is None or (position := self._finished_at(noted.position)) is None:
                if id in self.relocation.drop or not noted.step.undo:
                    continue
                raise InvalidInput(
                    f'"{noted.position}" may have to be undone, and the new workfile lacks it. '
                    f"If it has a new id, give --rename {id}=NEW. If it is never to be undone, give --drop "
                    f"{id}."
                )
            if step.undo or step.id in self._noting:
                self._rename_results(noted.scope)
                self._rename_items(noted.position, noted.scope)
                kept.append(Undoable(step, position, noted.scope, noted.seq - self.machine.journal.seq))
        return kept

    def _finished_at(self, position: str) -> str | None:
        """A step of an `undo` block has no place in a ledger, so a relocation does not find it."""
        same = self.position(position)
        return same if self.new.has_position(same) else self.relocation.position(position, self.old, self.new)

    def _rename_results(self, innermost: Scope) -> None:
        for scope in innermost.outward():
            if scope in self._scopes:
                return
            self._scopes.add(scope)
            if scope.results:
                moved = {self.renamed(id): r for id, r in scope.results.items() if self.renamed(id) != id}
                results = {id: r for id, r in scope.results.items() if self.renamed(id) == id} | moved
                loops = (id for id in results if isinstance(self.new.steps.get(id), ForEachStep))
                scope.results = results | {id: {"failures": []} | results[id] for id in loops}

    def _rename_items(self, position: str, innermost: Scope) -> None:
        """A `for_each` may have another `as`."""
        loops = [
            site.step for site in sites_of(self.old, position) if site.indices and isinstance(site.step, Loop)
        ]
        scopes = [scope for scope in innermost.outward() if "loop" in scope.names][::-1]
        for old, scope in zip(loops, scopes, strict=False):
            new = self.new.steps.get(self.renamed(old.id))
            if isinstance(old, ForEachStep) and isinstance(new, ForEachStep) and old.name in scope.names:
                scope.names = {new.name if name == old.name else name: v for name, v in scope.names.items()}


def _same_branch(before: Any, old: AnyStep, after: Any, new: AnyStep) -> bool:
    """By its case or its condition; or by its place, if that of the old branch is gone."""

    def branches(holder: Any) -> list[object]:
        is_route = isinstance(holder, RouteStep)
        return [*(holder.cases if is_route else (encode(arm.when) for arm in holder.arms)), None]

    was, now = (
        next(n for n, block in enumerate(h.blocks()) if s in block) for h, s in ((before, old), (after, new))
    )
    names = branches(after)
    return names[now] == branches(before)[was] or (branches(before)[was] not in names and was == now)


def _request(step: Any) -> tuple[str, bytes]:
    return f"{step.connector}.{step.action}", encode(step.arguments)
