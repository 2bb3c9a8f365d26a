"""The completed steps that a run from a snapshot goes through again, deciding nothing.

A step that is simply given its output would lose what is to be undone in it: an `undo` needs the names of its
iteration, and a `commit` reaches no further than its branch.
"""

from collections import defaultdict
from collections.abc import Container, Iterable

from playhead.definition.pinned import Workfile
from playhead.definition.workflow import (
    AnyStep,
    ChooseStep,
    Constant,
    ForEachStep,
    Loop,
    RouteStep,
    StatesStep,
    is_race,
)
from playhead.lineage.ledger import SEALED, Entries, Sealed
from playhead.lineage.sites import is_concurrent, sites_of
from playhead.values.errors import InvalidInput
from playhead.values.json import Json
from playhead.values.positions import enclosing, holder_of, inside, last_name


def retrace(
    workfile: Workfile,
    outputs: dict[str, Json],
    reached: Iterable[str],
    handled: Container[str],
    items: dict[str, list[Json]],
) -> tuple[set[str], Entries]:
    """Their positions, and what stands of each. Raises InvalidInput.

    `handled` are the steps whose `on_error` block began, and `items` those of each `for_each`.
    """
    within: dict[str, list[str]] = defaultdict(list)  # the ids that were reached in each block
    for position in reached:
        within[holder_of(position)].append(last_name(position))
    pasts: dict[str, dict[str, Json]] = {}
    for position in outputs:
        *around, site = sites_of(workfile, position)
        if site.indices or not (site.step.undo or site.step.commit):
            continue
        around = [outer for outer in around if outer.place in outputs]
        while around and not _hides(around[-1].step, site.step):
            around.pop()
        for outer in (outer for outer in around if outer.place not in pasts):
            if outer.place in handled or (past := _past(outer.step, outer.place, within)) is None:
                raise InvalidInput(
                    f'The snapshot does not say enough of "{outer.place}" for a new run to undo "{position}" '
                    "as the old one would. Use `playhead fork RUN`, or remove that entry."
                )
            pasts[outer.place] = past | {"items": items[outer.place]} if outer.place in items else past
    # A step in them that has no entry is skipped. One that has is executed by a fork, once it is undone.
    given = [position for position in outputs if not pasts.keys().isdisjoint(enclosing(position))]
    return {*pasts}, {p + SEALED: Sealed(1, pasts.get(p, {})) for p in (*given, *pasts)}


def _hides(outer: AnyStep, step: AnyStep) -> bool:
    return isinstance(outer, Loop) or (step.commit and is_concurrent(outer))


def _past(step: AnyStep, position: str, within: dict[str, list[str]]) -> dict[str, Json] | None:
    """As `lineage.sealing` has it. None if it might go otherwise, or has iterations that are not listed."""
    if is_race(step) or step.stop_after is not None:
        return None
    if isinstance(step, RouteStep | ChooseStep):
        return {"ended": True, "block": within[position]}
    if not isinstance(step, Loop):
        return {"ended": True}
    rounds: list[list[str]] = []
    while ids := within.get(inside(position, len(rounds))):
        rounds.append(ids)
    past: dict[str, Json] = {"ended": True, "rounds": len(rounds)}
    if isinstance(step, ForEachStep) and isinstance(step.items, Constant):
        past["items"] = step.items.value  # a fork may have others
    elif isinstance(step, StatesStep):
        names = {nested.id: name for name, state in step.states.items() for nested in state.steps}
        past["states"] = [names[ids[0]] for ids in rounds]
    return past if rounds else None
