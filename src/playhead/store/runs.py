"""Finds runs."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from playhead.history.events import UNFINISHED
from playhead.store.database import Database, Row, marks
from playhead.store.records import RunRow
from playhead.values.errors import UnknownRun
from playhead.values.json import Json
from playhead.values.marks import marks_of
from playhead.values.positions import is_within, parent_of

COLUMNS = ", ".join(RunRow.__struct_fields__)
INSERT = f"INSERT INTO runs ({COLUMNS}) VALUES {{}}"
_PAGE = 100
_IS_LATEST = """NOT EXISTS (
    SELECT 1 FROM runs AS later
    WHERE later.lineage = runs.lineage AND (later.started_at, later.number) > (runs.started_at, runs.number)
)"""
_IS_OUTDATED = f"""status IN {UNFINISHED} AND imported = 0
    AND resolution <> (SELECT resolution FROM deployments WHERE name = runs.workflow)"""


class RunFilter(Struct):
    """Of top-level runs. They started at `since` or later, and before `until`."""

    workflow: str | Sequence[str] | None = None
    since: int | None = None
    until: int | None = None
    error_code: str | None = None

    def test(self) -> tuple[str, Row]:
        filters = {
            "started_at >= ?": self.since,
            "started_at < ?": self.until,
            "error_code = ?": self.error_code,
        }
        given = {test: value for test, value in filters.items() if value is not None}
        among, names = of_workflows(self.workflow)
        return " AND ".join([f"parent IS NULL{among}", *given]), [*names, *given.values()]


def of_workflows(wanted: str | Sequence[str] | None, column: str = "workflow") -> tuple[str, list[str]]:
    """What to add to a test, and its values. None stands for all."""
    if wanted is None:
        return "", []
    names = [wanted] if isinstance(wanted, str) else [*wanted]
    return f" AND {column} IN ({marks(names)})" if names else " AND 1 = 0", names


class RunTable:
    def __init__(self, database: Database) -> None:
        self._db = database

    def find(self, id: str) -> RunRow | None:
        return next(iter(self.where("id = ?", (id,))), None) if id.isprintable() else None

    def get(self, id: str) -> RunRow:
        if (row := self.find(id)) is None:
            raise self.unknown(id)
        return row

    def again(self, row: RunRow) -> RunRow:
        """As it stands now. Raises UnknownRun if it has been deleted, though another run may have its id."""
        if (now := self.get(row.id)).started_at != row.started_at:
            raise UnknownRun(f"The run {row.id!r} has been deleted, and another now has its id.")
        return now

    def unknown(self, id: str) -> UnknownRun:
        return UnknownRun(
            f"There is no run {id!r} in {self._db.location}. `playhead list` shows those that it has."
        )

    def descendants(self, run: RunRow) -> list[RunRow]:
        """Parents first."""
        rows = self.where("root = ? AND parent IS NOT NULL", (run.root,))
        return [row for row in rows if is_within(parent_of(row.id), run.id)]

    def unfinished_descendants(self, root: str) -> int:
        sql = "SELECT count(*) FROM runs WHERE root = ? AND parent IS NOT NULL AND ended_at IS NULL"
        count: int = self._db.query(sql, (root,))[0][0]
        return count

    def resting(self, root: str) -> dict[str, int]:
        sql = "SELECT id, rests_until FROM runs WHERE root = ? AND parent IS NOT NULL AND ended_at IS NULL"
        return dict(self._db.query(f"{sql} AND rests_until IS NOT NULL", (root,)))

    def rouse(self, root: str) -> None:
        with self._db.writing():
            self._db.execute(
                "UPDATE runs SET rests_until = NULL WHERE root = ? AND parent IS NOT NULL", (root,)
            )

    def forks(self, id: str) -> list[RunRow]:
        return self.where("forked_from = ?", (id,))

    def newest(
        self,
        statuses: Sequence[str] = (),
        workflow: str | Sequence[str] | None = None,
        since: int | None = None,
        error_code: str | None = None,
        before: str | None = None,
        not_forked: bool = False,
        until: int | None = None,
        outdated: bool = False,
        input: Mapping[str, Json] | None = None,
    ) -> Iterator[RunRow]:
        """Top-level runs, newest first, from after the run `before`. By default none that was upgraded.

        `input` leaves out most of those that do not have it.
        """
        test, values = RunFilter(workflow, since, until, error_code).test()
        tests = [test, *([f"status IN ({marks(statuses)})"] if statuses else ["status <> 'upgraded'"])]
        tests += [_IS_LATEST] * not_forked + [_IS_OUTDATED] * outdated
        for name, value in (input or {}).items():
            found = (f"input_marks LIKE '%{mark}%'" for mark in sorted(marks_of(name, value)))
            tests.append(f"(input_marks IS NULL OR {' OR '.join(found)})")
        older = "(started_at, number) < (SELECT started_at, number FROM runs WHERE id = ?)"
        while True:
            rows = self.where(
                " AND ".join([*tests, older] if before else tests),
                [*values, *statuses, *filter(None, [before])],
                f"started_at DESC, number DESC LIMIT {_PAGE}",
            )
            yield from rows
            if len(rows) < _PAGE:
                return
            before = rows[-1].id

    def counts(self, statuses: Sequence[str], workflows: Sequence[str] | None = None) -> dict[str, int]:
        """Of the top-level runs that have each of these statuses."""
        among, names = of_workflows(workflows)
        test = f"parent IS NULL AND status IN ({marks(statuses)}){among}"
        sql = f"SELECT status, count(*) FROM runs WHERE {test} GROUP BY status"
        return dict(self._db.query(sql, [*statuses, *names]))

    def unfinished_by_resolution(self, workflow: str) -> dict[str, int]:
        test = f"parent IS NULL AND status IN {UNFINISHED} AND imported = 0 AND workflow = ?"
        sql = f"SELECT resolution, count(*) FROM runs WHERE {test} GROUP BY resolution"
        return dict(self._db.query(sql, (workflow,)))

    def where(self, test: str, parameters: Row, order: str = "number") -> list[RunRow]:
        rows = self._db.query(f"SELECT {COLUMNS} FROM runs WHERE {test} ORDER BY {order}", parameters)
        return [RunRow(*row) for row in rows]
