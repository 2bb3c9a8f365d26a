"""Fires `schedule` triggers. Any number of schedulers may run: one of them moves a schedule's mark on."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from heapq import merge
from itertools import islice, pairwise, takewhile

from playhead.definition.pinned import Pinned
from playhead.definition.workflow import Trigger
from playhead.runtime.catalog import Catalog
from playhead.runtime.workers.overlap import is_owed, runs_in_the_way
from playhead.runtime.workers.triggers import NotHere, Triggers
from playhead.store.records import DeliveryRow, DeploymentRow
from playhead.store.store import Store
from playhead.values.errors import DamagedHistory, UnknownPlan
from playhead.values.times import format_instant, from_datetime, to_datetime

# An occurrence that is noticed later than this was missed.
ON_TIME_MS = 60_000
_CAUGHT_UP_AT_ONCE = 100


def rules(pinned: Pinned) -> dict[str, str]:
    workflow = pinned.root.workflow
    triggers = workflow.triggers.items()
    return {
        name: f"{trigger.source} {workflow.timezone}"
        for name, trigger in triggers
        if trigger.kind == "schedule"
    }


def set_rules(store: Store, workflow: str, new: dict[str, str], now: int) -> None:
    """Hold its schedules. One that owes a replacement keeps its mark, even if its rule changes."""
    marks = {name: mark for owner, name, _, mark in store.triggers.schedules() if owner == workflow}
    store.triggers.set_schedules(workflow, new, now)
    for name, mark in marks.items():
        if is_owed(store, workflow, name, mark + 1):
            store.triggers.advance(workflow, name, now, mark)


def past_rules(catalog: Catalog, version: DeploymentRow) -> dict[str, str]:
    """None of a damaged version, which must not stop those after it."""
    try:
        return rules(catalog.pinned(version.resolution))
    except (DamagedHistory, UnknownPlan):
        return {}


def new_names(name: str, old: dict[str, str], new: dict[str, str]) -> set[str]:
    """What a schedule that is gone may be called now. Nothing records a rename, so the rules must tell."""
    added, gone = new.keys() - old.keys(), {old[one] for one in old.keys() - new.keys()}
    alike = {one for one in added if new[one] == old.get(name)}
    return alike or {one for one in added if new[one] not in gone}


def occurrences(pinned: Pinned, trigger: Trigger, after: int) -> Iterator[int]:
    """A local time that the clocks skip comes once, after the gap, and one that they repeat comes once.

    A schedule for every hour follows the clocks instead. cronsim is given no zone, as it would tell the two
    kinds apart by their spelling, and loses times where the clocks move by half an hour.
    """
    from cronsim import CronSim

    zone = pinned.zone(pinned.root.workflow.timezone)
    local = to_datetime(after).astimezone(zone).replace(tzinfo=None)
    start = local - _repeated_for(local, zone)  # earlier times may have their second pass to come
    keeps_pace = len(CronSim(trigger.source, start).hours) == 24

    def in_pass(fold: int) -> Iterator[int]:
        for time in CronSim(trigger.source, start):
            while (is_skipped := _repeated_for(time, zone) < timedelta()) and not keeps_pace:
                time += timedelta(minutes=1)
            if not is_skipped:
                yield from_datetime(time.replace(tzinfo=zone, fold=fold).astimezone(UTC))

    for instant in merge(in_pass(0), in_pass(1)) if keeps_pace else in_pass(0):
        if instant > after:
            yield (after := instant)


def _repeated_for(time: datetime, zone: tzinfo) -> timedelta:
    """How far the clocks go back over a local time. Negative if they skip it."""
    first, second = (time.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1))
    return second - first


def is_paused(pauses: set[tuple[str, str]], workflow: str, name: str) -> bool:
    return (workflow, name) in pauses or (workflow, "") in pauses


class _InTheWay(Exception):
    """The run that an occurrence replaces has not ended."""


class Scheduler:
    def __init__(self, store: Store, catalog: Catalog, clock: Callable[[], int], triggers: Triggers) -> None:
        self._store, self._catalog, self._clock = store, catalog, clock
        self._triggers = triggers
        self._next: dict[tuple[str, str, str, int], int | None] = {}

    def fire_due(self) -> int | None:
        """Gives the instant at which it should next be called, if nothing in the store changes."""
        known, self._next = self._next, {}
        rows = self._store.triggers.schedules()
        pauses = self._store.triggers.pauses() if rows else set()
        for row in rows:
            workflow, name, _, done_until = row
            if is_paused(pauses, workflow, name):
                continue  # its mark stays, so `missed` decides afterwards
            due = known.get(row, 0)
            with suppress(_InTheWay):
                if due is not None and due <= self._clock():
                    due = self._fire(workflow, name, done_until)
                self._next[row] = due
        return min((due for due in self._next.values() if due is not None), default=None)

    def _fire(self, workflow: str, name: str, done_until: int) -> int | None:
        store, now = self._store, self._clock()
        deployment = store.contents.deployment(workflow)
        if deployment is None or (trigger := self._triggers.readable(deployment).get(name)) is None:
            return now + ON_TIME_MS
        pinned = self._catalog.pinned(deployment.resolution)
        owed = is_owed(store, workflow, name, done_until + 1)  # perhaps under an earlier rule
        first = done_until + 1 if owed else next(occurrences(pinned, trigger, done_until), None)
        if first is None or first > now:
            return first
        if not owed:
            due, mark = _due(pinned, trigger, done_until, now)
        elif trigger.overlap != "allow" and runs_in_the_way(store, workflow, name):
            raise _InTheWay
        else:
            due, mark = [first], first  # it was not missed, however long the old run took to end
        try:
            with store.database.writing():
                store.triggers.hold_schedules(workflow)
                if owed:
                    mark = self._counts_from(workflow, name, first)
                is_stopped = is_paused(store.triggers.pauses(workflow), workflow, name)
                if not is_stopped and store.triggers.advance(workflow, name, done_until, mark):
                    self._start(deployment, name, due, mark)
        except NotHere:
            return now + ON_TIME_MS
        return now

    def _counts_from(self, workflow: str, name: str, owed: int) -> int:
        """A rule that was deployed while a replacement waited does not reach back to that."""
        for old, new in reversed(list(pairwise(self._store.contents.versions(workflow)))):
            if new.deployed_at <= owed:
                break
            if past_rules(self._catalog, old).get(name) != past_rules(self._catalog, new).get(name):
                return new.deployed_at
        return owed

    def _start(self, deployment: DeploymentRow, name: str, instants: list[int], mark: int) -> None:
        table, workflow = self._store.triggers, deployment.name
        for instant in instants:
            if table.occurrences(workflow, name, instant, instant + 1):
                message = f"The occurrence at {format_instant(instant)} has a run already."
                table.record(DeliveryRow(workflow, name, self._clock(), "repeated", None, message))
            elif self._triggers.fire(deployment, name, instant, {}).outcome == "replacing":
                table.advance(workflow, name, mark, instant - 1)
                return


def _due(pinned: Pinned, trigger: Trigger, done_until: int, now: int) -> tuple[list[int], int]:
    """The occurrences to fire, and the instant up to which that deals with the schedule."""

    def since(after: int) -> Iterator[int]:
        return takewhile(lambda instant: instant <= now, occurrences(pinned, trigger, max(after, done_until)))

    if trigger.missed == "all":
        due = list(islice(since(done_until), _CAUGHT_UP_AT_ONCE))
        return due, due[-1]
    # The window widens until it holds an occurrence, so that long downtime is not walked step by step.
    window = ON_TIME_MS
    while not (due := list(since(now - window))) and trigger.missed == "latest":
        window *= 8
    return due[-1:], now
