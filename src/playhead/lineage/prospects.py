"""Whether what is left of a grafted run makes sense: nothing is done twice, lost, or read from nowhere."""

from collections.abc import Iterable, Iterator
from typing import Any

from playhead.definition.reads import values_of
from playhead.definition.workflow import AnyStep, Block, Computed, Loop, walk
from playhead.lineage.grafting import Graft
from playhead.machine.block import BlockFrame, UndoFrame
from playhead.machine.envelope import Envelope
from playhead.machine.frame import Frame
from playhead.machine.steps.attempts import AttemptFrame
from playhead.machine.steps.loops import LoopFrame
from playhead.machine.steps.parallel import ParallelFrame
from playhead.machine.steps.states import StatesFrame
from playhead.values.errors import InvalidInput
from playhead.values.json import as_text

Ahead = dict[Frame[Any], set[str]]


def steps_ahead(frames: Iterable[Frame[Any]], following: dict[str, AnyStep]) -> Ahead:
    """The ids that each frame has yet to come to if all goes well, further iterations aside."""
    return {frame: {step.id for step in walk(_coming(frame, following))} for frame in frames}


def check_prospects(graft: Graft, was_ahead: Ahead) -> None:
    """Raises InvalidInput."""
    frames = list(graft.machine.frames())
    _check_moves(graft, frames, was_ahead)
    new, root, drop = graft.new, graft.machine.root, graft.relocation.drop
    fresh = {*root.unrun, *new.holders.keys() - _unmoved(graft)} - {*drop}
    behind = [(step, frame.scope) for frame in frames for step in walk(_behind(graft, frame))]
    behind += [] if root.phase in ("queued", "steps") else [(s, root.scope) for s in walk(new.workflow.steps)]
    unrun = {step.id for step, scope in behind if step.id in fresh and not scope.result(step.id)}
    root.unrun = sorted(unrun)
    for frame in frames:
        if isinstance(frame, ParallelFrame):  # its output lacks a branch that never ran
            branches = frame.step.branches.items()
            unrun |= {
                f"{frame.step.id}.output.{name}" for name, block in branches if block and block[0].id in unrun
            }
    for frame in frames:
        _check_reads([*_coming(frame, new.following), *_possible(graft, frame)], unrun)
        if isinstance(frame, Envelope):
            _check_values(frame.step.id, _still_to_compute(frame), unrun)
            if isinstance(frame.step, Loop):
                body = [step for block in frame.step.blocks() for step in block]
                _check_reads(body, unrun)
        for noted in [
            *graft.machine.undoables(frame.undo),
            *(frame.remaining if isinstance(frame, UndoFrame) else ()),
        ]:
            block = noted.step.undo or []
            _check_reads(block, {id for id in fresh if not noted.scope.result(id)})
    if root.phase == "steps":
        _check_values("output", values_of(new.workflow.output), unrun)


def _check_moves(graft: Graft, frames: list[Frame[Any]], was_ahead: Ahead) -> None:
    """No step may cross the current point, either way."""
    following, drop = graft.new.following, graft.relocation.drop
    old_ids = {graft.renamed(id): id for id in graft.old.steps}
    own = {f: {s.id for s in walk([*_coming(f, following), *_possible(graft, f)])} for f in frames}
    below: Ahead = {}
    for frame in reversed(frames):
        below[frame] = own[frame].union(*(below[child] for child in frame.children))
    seen: Ahead = {}  # all that is ahead of each, but for what other iterations have
    for frame in frames:
        parent = frame.parent
        others = set() if parent is frame else seen[parent]
        if isinstance(parent, LoopFrame):
            others = others - below[parent]
        seen[frame] = others | below[frame]
        for id in sorted(
            {*map(graft.renamed, was_ahead[frame] - {*drop})} & graft.new.holders.keys() - seen[frame]
        ):
            raise InvalidInput(
                f'"{id}" has yet to run, and now comes before the current point. '
                f"Move it after that, or give --drop {old_ids[id]} to go without it."
            )
        for id in sorted(own[frame] | _in_other_states(graft, frame)):
            if frame.scope.result(id) and old_ids.get(id, id) not in drop:
                raise InvalidInput(
                    f'"{id}" has ended, and now comes after the current point. Move it '
                    f"back, or give --drop {old_ids.get(id, id)} to have it run again."
                )


def _unmoved(graft: Graft) -> set[str]:
    before = {
        graft.renamed(id): step and graft.renamed(step.id) for id, (step, _) in graft.old.holders.items()
    }
    return {id for id, (step, _) in graft.new.holders.items() if before.get(id, "") == (step and step.id)}


def _coming(frame: Frame[Any], following: dict[str, AnyStep]) -> Block:
    if isinstance(frame, ParallelFrame) and not (frame.decided or frame.cancelling):
        return [step for block in frame.blocks_ahead() for step in block]
    return _rest(frame, following) if isinstance(frame, BlockFrame) else []


def _possible(graft: Graft, frame: Frame[Any]) -> Block:
    """What it comes to if something goes wrong, or at the end."""
    if isinstance(frame, Envelope):
        handler = [] if frame.phase == "handler" else frame.step.handler()
        return [*frame.step.lookups(), *handler, *(frame.step.undo or ())]
    is_early = frame is graft.machine.root and graft.machine.root.phase in ("steps", "undo")
    return graft.new.workflow.finally_steps if is_early else []


def _in_other_states(graft: Graft, frame: Frame[Any]) -> set[str]:
    if not (isinstance(frame, BlockFrame) and isinstance(machine := frame.parent, StatesFrame)):
        return set()
    others = (state.steps for name, state in machine.step.states.items() if name != machine.state)
    return {step.id for block in others for step in walk(block)}


def _rest(block: BlockFrame, following: dict[str, AnyStep]) -> Block:
    rest, step = [], block.step
    while step is not None:
        rest.append(step)
        step = following.get(step.id)
    return rest


def _behind(graft: Graft, frame: Frame[Any]) -> Block:
    """The steps that the frame will not come to any more."""
    if isinstance(frame, BlockFrame):
        [current] = frame.children
        block = graft.new.block_of(current.step)
        return block[: block.index(current.step)]
    if isinstance(frame, ParallelFrame):
        return [step for block in frame.blocks_over() for step in block]
    return []


def _still_to_compute(envelope: Any) -> Iterator[Computed]:
    step, body = envelope.step, envelope.body
    if isinstance(body, AttemptFrame) and not body.attempt:
        yield from values_of(step.arguments)
    for key in ("stop_after", "retry", "until", "every", "states", "confirm"):
        yield from values_of(getattr(step, key, None))


def _check_reads(steps: Block, unrun: set[str]) -> None:
    """One that is among them is ahead, though it lies in the `undo` of a step that is behind."""
    unrun = unrun and unrun - {step.id for step in walk(steps)}
    for step in walk(steps) if unrun else ():
        _check_values(step.id, values_of(step), unrun)


def _check_values(reader: str, values: Iterable[Computed], unrun: set[str]) -> None:
    reads = (
        id
        for value in values
        for id in unrun
        if id in value.steps or ("." in id and id in as_text(value.source))
    )
    if id := min(reads, default=None):
        raise InvalidInput(
            f'"{reader}" reads "{id}", which is new and comes before the current point, so it '
            f"never ran. Move it after that, give --rename OLD={id} if it had another id, or give --drop "
            f"{id} to have it read as skipped."
        )
