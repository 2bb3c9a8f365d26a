"""Gives runs to the past occurrences of schedules that have had none."""

from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, tzinfo
from functools import partial
from itertools import islice, takewhile

from playhead.engine.results import Backfill, Occurrence
from playhead.runtime.catalog import Catalog
from playhead.runtime.reader import HistoryReader
from playhead.runtime.workers.overlap import is_owed
from playhead.runtime.workers.schedules import new_names, occurrences, past_rules, rules
from playhead.runtime.workers.triggers import Triggers
from playhead.store.database import retrying
from playhead.store.records import AuditRow
from playhead.store.store import Store
from playhead.values import limits
from playhead.values.errors import DamagedHistory, InvalidInput, RunStateError, UnknownRun
from playhead.values.times import format_instant, from_datetime, parse_instant

_AT_ONCE = 50  # in a transaction, so that no run's commit waits long
_YEARS = range(1970, 9999)


class Backfiller:
    def __init__(
        self,
        store: Store,
        catalog: Catalog,
        clock: Callable[[], int],
        workflow: str,
        names: list[str],
        from_: str,
        until: str,
    ) -> None:
        if (deployment := store.contents.deployment(workflow)) is None:
            raise UnknownRun(f'No workflow "{workflow}" is deployed.')
        self._store, self._deployment, self._workflow = store, deployment, workflow
        self._catalog, self._triggers = catalog, Triggers(store, catalog, clock)
        self._pinned = pinned = catalog.pinned(deployment.resolution)
        zone = pinned.zone(pinned.root.workflow.timezone)
        self._since, end = _instant(from_, zone), _instant(until, zone)
        if end <= self._since:
            raise InvalidInput(f"The range from {from_} until {until} is empty: its end is left out.")
        self._until = min(end, clock())
        if self._until <= self._since:
            raise InvalidInput(f"{from_} is yet to come, and a backfill is for the past.")
        every = self._occurrences(names)
        self._count, self._due = len(every), sorted(every - self._done(names, every))

    def rehearse(self) -> Backfill:
        rejects = partial(self._triggers.would_reject, self._deployment)
        return self._result(
            [
                Occurrence(name, format_instant(at), "rejected" if rejects(name, at) else "due")
                for at, name in self._due
            ]
        )

    def fill(self, record: AuditRow) -> Backfill:
        record.action += f" {format_instant(self._since)} until {format_instant(self._until)}"
        fired: list[Occurrence] = []
        for start in range(0, len(self._due), _AT_ONCE):
            some = self._due[start : start + _AT_ONCE]
            fired += retrying(partial(self._fire, some, None if fired else record))
        return self._result(fired)

    def _result(self, found: list[Occurrence]) -> Backfill:
        return Backfill(found, self._count - len(found), format_instant(self._until))

    def _fire(self, due: list[tuple[int, str]], record: AuditRow | None) -> list[Occurrence]:
        store, workflow, fired = self._store, self._workflow, []
        with store.database.writing():
            store.triggers.hold_schedules(workflow)
            now, then = store.contents.deployment(workflow), self._deployment
            if now is None or (now.resolution, now.folder) != (then.resolution, then.folder):
                raise RunStateError(
                    f'The deployment of "{workflow}" changed during the backfill, which has stopped. '
                    "Backfill again for the rest."
                )
            for at, name in due:
                if not store.triggers.occurrences(workflow, name, at, at + 1):  # another may have been first
                    done = self._triggers.fire(self._deployment, name, at, {}, is_backfill=True)
                    fired.append(Occurrence(name, format_instant(at), done.outcome, done.run, done.message))
            if fired and record:
                store.audit.add(record)
        return fired

    def _occurrences(self, names: list[str]) -> set[tuple[int, str]]:
        triggers, most = self._triggers.of(self._deployment), limits.BACKFILLED_OCCURRENCES
        every = (
            (at, name)
            for name in names
            for at in takewhile(
                self._until.__gt__, occurrences(self._pinned, triggers[name], self._since - 1)
            )
        )
        if len(found := set(islice(every, most + 1))) > most:
            raise InvalidInput(
                f"The range is over the limit of {most:,} occurrences (too_large). Backfill it in parts."
            )
        return found

    def _done(self, names: list[str], every: set[tuple[int, str]]) -> set[tuple[int, str]]:
        table, workflow = self._store.triggers, self._workflow
        past = table.all_occurrences(workflow, self._since, self._until)
        past += (
            (name, at)
            for _, name, at in _occurrences_of(self._store, table.unnoted_runs(workflow, self._since))
            if self._since <= at < self._until
        )
        present = rules(self._pinned)
        called = {name: self._called_now(name, present) & {*names} for name in {name for name, _ in past}}
        if strays := [(at, name, one) for name, at in past for one in called[name] if (at, one) not in every]:
            at, name, one = min(strays)
            which = f'"{one}"' if one == name else f'"{one}" may be the former "{name}", which'
            raise InvalidInput(
                f"{which} had another rule when it fired at {format_instant(at)}, so "
                "this could do the same work twice. Backfill only the gaps between its runs."
            )
        # A name that is gone may be what one of these was called.
        done = {(at, one) for name, at in past for one in ([name] if name in present else names)}
        return done | {
            (mark + 1, name)
            for owner, name, _, mark in table.schedules()
            if owner == workflow and is_owed(self._store, workflow, name, mark + 1)
        }

    def _called_now(self, name: str, present: dict[str, str]) -> set[str]:
        if name in present:
            return {name}
        versions = reversed(self._store.contents.versions(self._workflow))
        old = (past_rules(self._catalog, version) for version in versions)
        return new_names(name, next((then for then in old if name in then), {}), present)


def note_occurrences(store: Store, run_ids: Iterable[str]) -> None:
    """Before runs are deleted: of those that 0.1.0 started, nothing else says which occurrences they were."""
    found = _occurrences_of(store, run_ids)
    while some := list(islice(found, 20 * _AT_ONCE)):
        with store.database.writing():
            for occurrence in some:
                store.triggers.note_occurrence(*occurrence)


def _occurrences_of(store: Store, run_ids: Iterable[str]) -> Iterator[tuple[str, str, int]]:
    for id in run_ids:
        try:
            row, trigger = store.runs.get(id), HistoryReader(store, id).started(id).trigger
        except (UnknownRun, DamagedHistory):
            continue
        if trigger and trigger["kind"] == "schedule" and not row.imported:
            yield row.workflow, trigger["name"], parse_instant(trigger["at"])


def _instant(text: str, zone: tzinfo) -> int:
    try:
        moment = datetime.fromisoformat(str(text))
    except ValueError:
        moment = None
    if moment is None or moment.year not in _YEARS:
        raise InvalidInput(
            f"{text!r:.80} is not a date from 1970 on. Write one such as 2026-03-01, "
            "or a time such as 2026-03-01T09:00."
        )
    return from_datetime((moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC))
