"""Finds each entry's counterpart in an edited workfile. A step is known by its id, wherever it has moved."""

from collections.abc import Collection, Mapping
from typing import TypeVar

from playhead.definition.pinned import Workfile
from playhead.definition.workflow import (
    ActionStep,
    AgentStep,
    AnyStep,
    CallStep,
    Effect,
    EmitStep,
    ForEachStep,
    Loop,
    SetStep,
    SleepStep,
    SleepUntilStep,
    WaitStep,
)
from playhead.lineage.ledger import Entries, Entry, Given, Handled, Work, place_in
from playhead.lineage.sites import Site, sites_of
from playhead.values.errors import InvalidInput
from playhead.values.positions import any_index, depth_of, names_in, position_of, positions_in
from playhead.values.suggest import did_you_mean

T = TypeVar("T")

_NAMED_STEPS = 20


class Relocation:
    def __init__(
        self, old: Workfile, new: Workfile, rename: Mapping[str, str], drop: Collection[str]
    ) -> None:
        """Raises InvalidInput."""
        self.old, self.new, self.rename, self.drop = old, new, rename, drop
        ids = {step.id for step in new.reachable_steps()}
        for before, after in rename.items():
            if after not in ids:
                advice = did_you_mean(after, ids) or "Give the step's old id, then its new one."
                raise InvalidInput(f'"{before}" cannot become "{after}", which the workfile lacks. {advice}')

    def entries(self, entries: Entries) -> Entries:
        """Raises InvalidInput if an effect would be left with no step to answer for it."""
        moved: Entries = {}
        orphans: dict[str, list[str]] = {}
        for key, entry in entries.items():
            place, mark, label = key.partition("#")
            if not place:
                moved[key] = entry
                continue
            if isinstance(entry, Handled):
                renamed = {
                    self.rename[id]: result for id, result in entry.results.items() if id in self.rename
                }
                entry.results = entry.results | renamed
            sites, target = sites_of(self.old, place), self.place(place)
            if target is not None and _fits(entry, target, sites, sites_of(self.new, target)):
                rival = moved.setdefault(target + mark + label, entry)
                if rival is entry or not _binds(entry, sites):
                    continue
                if not _binds(rival, sites):
                    moved[target + mark + label] = entry
                    continue
            if _binds(entry, sites) and not any(
                name in self.drop for position in positions_in(place) for name in names_in(position)
            ):
                orphans.setdefault(any_index(place), []).append(place_in(key))
        if orphans:
            groups = list(orphans.values())
            raise InvalidInput(_refusal(groups, self._missing(groups[0][0])))
        return moved

    def _missing(self, place: str) -> str:
        """The id of the outermost loop or call on the way to it that has no counterpart, or else its own."""
        sites = sites_of(self.old, place)
        holders = (site for site in sites if isinstance(site.step, CallStep | Loop))
        gone = (site.step.id for site in holders if self.place(site.place) is None)
        return next(gone, _id_at(positions_in(place)[-1]))

    def place(self, place: str) -> str | None:
        """None if the step is gone, or is not in the same loops and calls as before."""
        old, new, positions = self.old, self.new, []
        for position in positions_in(place):
            if (found := self.position(position, old, new)) is None:
                return None
            positions.append(found)
            before, after = old.steps.get(_id_at(position)), new.step_at(found)
            if len(positions) <= depth_of(place):
                if not isinstance(after, CallStep):
                    return None
                old, new = (
                    old.callee(before.id) if isinstance(before, CallStep) else old,
                    new.callee(after.id),
                )
        return "/".join(positions)

    def keyed(self, table: dict[str, T]) -> dict[str, T]:
        """What is kept by a ledger's key, a place or a run's prefix, less what has no counterpart."""
        return {moved: value for key, value in table.items() if (moved := self.key(key)) is not None}

    def key(self, key: str) -> str | None:
        place = place_in(key).removesuffix("/")
        return None if (target := self.place(place)) is None else target + key.removeprefix(place)

    def position(self, position: str, old: Workfile, new: Workfile) -> str | None:
        indices: dict[str, list[str]] = {}
        id = ""
        for name in names_in(position):
            if name.isdigit():
                indices.setdefault(id, []).append(name)
            else:
                id = self.renamed(name, old, new)
        if id not in new.holders:
            return None
        names = [id, *indices.pop(id, ())]
        while (holding := new.holders[id])[0] is not None:
            (holder, role), id = holding, holding[0].id
            iterates = isinstance(holder, Loop) and role == "body"
            if role == "undo" or (iterates and len(indices.get(id, ())) != 1):
                return None
            names[:0] = [id, *(indices.pop(id) if iterates else ())]
        return None if indices else position_of(names)

    def renamed(self, id: str, old: Workfile, new: Workfile) -> str:
        """Ids are unique only within a file, so it applies where the new id is new."""
        after = id if old.pins.workflow.plan == new.pins.workflow.plan else self.rename.get(id, id)
        return after if after in new.steps and (after not in old.steps or after in self.rename) else id


def _id_at(position: str) -> str:
    return next(name for name in reversed(names_in(position)) if not name.isdigit())


def _fits(entry: Entry, place: str, old: list[Site], new: list[Site]) -> bool:
    """Whether the step will ask for the entry, and answer for it."""
    step = new[-1].step
    if _cleans_up(new) and not _cleans_up(old):
        return False  # `finally` executes anew
    if isinstance(entry, Handled):
        return isinstance(step, ForEachStep) if place != new[-1].place else step.on_error is not None
    if place != new[-1].place:
        return isinstance(step, AgentStep)
    if not isinstance(entry, Work):
        return True
    if isinstance(step, ActionStep) and step.idempotent and entry.binds:
        return entry.action in ("", f"{step.connector}.{step.action}")  # or the id has gone to another step
    return isinstance(step, CallStep if entry.action == "call" else (Effect, EmitStep))


def _cleans_up(sites: list[Site]) -> bool:
    return any(site.role == "finally" for site in sites)


def _binds(entry: Entry, sites: list[Site]) -> bool:
    if isinstance(entry, Given):
        return bool(sites) and can_have_effects(sites[-1].step)
    return isinstance(entry, Work | Handled) and entry.binds


def can_have_effects(step: AnyStep) -> bool:
    if isinstance(step, Effect):
        return not step.idempotent
    return not isinstance(step, SetStep | SleepStep | SleepUntilStep | WaitStep)


def _refusal(groups: list[list[str]], id: str) -> str:
    named = [
        f'"{min(places)}"' + (f" (and {len(places) - 1:,} more of that step)" if places[1:] else "")
        for places in groups
    ]
    rest = f", and {len(named) - _NAMED_STEPS} more steps" if named[_NAMED_STEPS:] else ""
    return (
        f"The new workfile has no counterpart of {', '.join(named[:_NAMED_STEPS])}{rest}, which may have "
        f"taken effect, so a fork could do it again. If a step has a new id, give --rename {id}=NEW. "
        f"If it is gone, or has moved to another loop or file and may execute anew, give --drop {id}."
    )
