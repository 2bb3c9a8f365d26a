"""The completed steps that a run from a snapshot goes through again, deciding nothing.

A step that is simply given its output would lose what is to be undone in it: an `undo` needs the names of its
iteration, and a `commit` reaches no further than its branch.
"""

from collections import defaultdict
from collections.abc import Container
from itertools import pairwise, takewhile

from playhead.definition.pinned import Workfile
from playhead.definition.workflow import AnyStep, ChooseStep, Loop, ParallelStep, RouteStep, StatesStep
from playhead.lineage.ledger import SEALED, Entries, Sealed
from playhead.lineage.sites import is_concurrent, sites_of
from playhead.values.json import Json
from playhead.values.positions import enclosing, holder_of, inside, last_name


def retrace(
    workfile: Workfile, outputs: dict[str, Json], reached: list[str], handled: Container[str]
) -> tuple[set[str], Entries]:
    """Their positions, and what stands of each. `handled` are those whose `on_error` block began."""
    within: dict[str, list[str]] = defaultdict(list)  # the ids that were reached in each block
    for position in reached:
        within[holder_of(position)].append(last_name(position))
    pasts: dict[str, dict[str, Json] | None] = {}
    retraced: set[str] = set()
    for position in outputs:
        *around, site = sites_of(workfile, position)
        if not site.indices and (site.step.undo or site.step.commit):
            around = [outer for outer in around if outer.place in outputs]
            for outer in around:
                if outer.place not in pasts:
                    is_plain = outer.place not in handled and outer.step.stop_after is None
                    pasts[outer.place] = _past(outer.step, outer.place, within) if is_plain else None
            around = [*takewhile(lambda outer: pasts[outer.place], around)]
            if any(
                isinstance(outer.step, Loop) or (site.step.commit and is_concurrent(outer.step))
                for outer in around
            ):
                retraced.update(outer.place for outer in around)
    # A step that has no entry is skipped. One that lost a race begins, and is cancelled before it acts.
    begin = [p for p in reached if p in outputs or _has_lost(workfile, p, outputs)] if retraced else ()
    entries: Entries = {p + SEALED: Sealed(1, {}) for p in begin if not retraced.isdisjoint(enclosing(p))}
    return retraced, entries | {p + SEALED: Sealed(1, pasts[p] or {}) for p in retraced}


def _past(step: AnyStep, position: str, within: dict[str, list[str]]) -> dict[str, Json] | None:
    """As `lineage.sealing` has it. None for a loop whose iterations before an upgrade are not listed."""
    if isinstance(step, RouteStep | ChooseStep):
        return {"ended": True, "block": within[position]}
    if not isinstance(step, Loop):
        return {"ended": True}
    rounds: list[list[str]] = []
    while ids := within.get(inside(position, len(rounds))):
        rounds.append(ids)
    past: dict[str, Json] = {"ended": True, "rounds": len(rounds)}
    if isinstance(step, StatesStep):
        names = {nested.id: name for name, state in step.states.items() for nested in state.steps}
        past["states"] = [names[ids[0]] for ids in rounds]
    return past if rounds else None


def _has_lost(workfile: Workfile, position: str, outputs: dict[str, Json]) -> bool:
    for outer, site in pairwise(sites_of(workfile, position)):
        if isinstance(race := outer.step, ParallelStep) and race.first and site.role == "body":
            branch = next(name for name, block in race.branches.items() if site.step in block)
            if isinstance(winners := outputs.get(outer.place), dict) and branch not in winners:
                return True
    return False
