"""The group commit: the changes of many trees, in one transaction.

Every transaction takes its locks in one order: publishing, lanes by name, then trees by id.
"""

import logging
from collections.abc import Sequence
from functools import partial

from msgspec.structs import astuple

from playhead.store import histories, jobs, links, ownership, runs
from playhead.store.contents import PRUNING, ContentTable, is_kept
from playhead.store.database import Busy, Database, Disconnected, Row, marks, retrying
from playhead.store.files import Files
from playhead.store.inbox import Inbox
from playhead.store.lanes import Lanes
from playhead.store.published import PUBLISHING
from playhead.store.records import Change, Extras, Receipt
from playhead.store.waits import Waits
from playhead.values.errors import StoreError
from playhead.values.positions import parent_of

_KEEP_CHECKPOINT = (
    "INSERT INTO checkpoints VALUES (?, ?) ON CONFLICT (run) DO UPDATE SET data = excluded.data"
)
_APPEND_IF_UNDISTURBED = (
    "INSERT INTO batches SELECT ?, ?, ? FROM trees "
    "WHERE id = ? AND epoch = ? AND mail = ? AND owner IS NOT NULL"
)
_SET_STATUSES = (
    "UPDATE runs SET status = new.column1, ended_at = CAST(new.column2 AS BIGINT), error_code = new.column3 "
    "FROM (VALUES {}) AS new WHERE id = new.column4"
)
_NEW_RUNS = f"{runs.INSERT} ON CONFLICT DO NOTHING RETURNING id, ({is_kept('runs.resolution')})"
_NEW_TREES = "INSERT INTO trees (id, owner, epoch, mail, wake_at, workflow) VALUES {}"

_log = logging.getLogger("playhead")


class Commits:
    def __init__(
        self, database: Database, contents: ContentTable, inbox: Inbox, lanes: Lanes, waits: Waits
    ) -> None:
        self._db = database
        self._contents, self._inbox, self._lanes, self._waits = contents, inbox, lanes, waits

    def commit(self, owner: str | None, changes: list[Change]) -> dict[str, Receipt]:
        """A receipt for each tree that was written.

        A tree is left out, and harms no other, if its id is taken or its epoch has passed.
        """
        if len(changes) == 1 and self._append_alone(only := changes[0]):
            return {only.tree: Receipt(only.epoch, only.seen)}
        checkpoints = any(change.checkpoints for change in changes)
        try:
            return retrying(partial(self.write, owner, changes, checkpoints))
        except StoreError as error:
            if not checkpoints or isinstance(error, Disconnected | Busy) or self._landed(changes):
                raise
            # A full disk shows only at the end of a transaction, so a savepoint would not protect the events.
            receipts = retrying(partial(self.write, owner, changes, False))
            _log.warning("A checkpoint was not written, so resuming may take longer. %s", error)
            return receipts

    def _append_alone(self, change: Change) -> bool:
        """One run's next events, as each step of a chain gives, take one statement and one round trip.

        False, with nothing written, if there is more to the change, or the tree has mail, another owner
        or a sender at its door.
        """
        if len(change.batches) != 1 or change.checkpoints or change.is_more_than_events:
            return False
        [(run, seq, data)] = change.batches
        row = run, seq, bytearray(data), change.tree, change.epoch, change.seen
        return bool(self._db.execute(_APPEND_IF_UNDISTURBED + self._db.skip_locked, row))

    def _landed(self, changes: list[Change]) -> bool:
        """A commit can report a failure, such as that of its sync, and be there all the same."""
        sql = "SELECT 1 FROM batches WHERE run = ? AND seq = ?"
        return any(self._db.query(sql, batch[:2]) for change in changes for batch in change.batches[:1])

    def write(
        self, owner: str | None, changes: list[Change], checkpoints: bool = False
    ) -> dict[str, Receipt]:
        """One try, which may be part of a larger transaction."""
        with self._db.writing():
            lanes = self._lock(changes)
            receipts = self._admit([change for change in changes if change.epoch])
            if created := [change for change in changes if not change.epoch]:
                receipts |= self._create(owner, created)
            changes = [change for change in changes if change.tree in receipts]
            # `sqlite3` binds a bytearray at once, and for bytes first looks for an adapter.
            batches = [(run, seq, bytearray(data)) for c in changes for run, seq, data in c.batches]
            self._db.execute_together("INSERT INTO batches VALUES {}", batches)
            if checkpoints:
                self._each(_KEEP_CHECKPOINT, [row for change in changes for row in change.checkpoints])
            if further := [change for change in changes if change.is_more_than_events]:
                rare = [change for change in further if change.any_extras]
                for change in rare:
                    if change.extras.readdress:
                        change.extras.readdress()
                self._record_runs(further)
                if rare:
                    self._append([change.extras for change in rare], receipts)
                self._end([change.tree for change in further if change.ended], receipts)
                self._reach_others(rare, lanes, further[0].at, receipts)
                self._release([c for c in further if c.releases(receipts[c.tree])])
        return receipts

    def _lock(self, changes: list[Change]) -> list[str]:
        """Gives the names of their lanes."""
        rare = [change.any_extras for change in changes if change.any_extras]
        lanes = sorted({extras.lane.name for extras in rare if extras.lane})
        if not self._db.for_update:
            return lanes
        if any(wait.traits for extras in rare for wait in extras.waits):
            self._db.lock(PUBLISHING, shared=True)
        others = self._inbox.trees_of({run for extras in rare for run, _ in extras.letters})
        for lane in lanes:
            self._db.lock(lane)
            others += self._lanes.next_up(lane, len(changes))
        if others:
            self._inbox.lock_all([*others, *(change.tree for change in changes)])
        return lanes

    def _admit(self, changes: list[Change]) -> dict[str, Receipt]:
        epochs = {change.tree: change.epoch for change in changes}
        if not epochs:
            return {}
        # A tree that was freed has no owner, and still its old epoch until it is claimed.
        sql = f"SELECT id, epoch, mail FROM trees WHERE id IN ({marks(epochs)}) AND owner IS NOT NULL"
        rows = self._db.query(f"{sql} ORDER BY id{self._db.for_update}", list(epochs))
        return {id: Receipt(epoch, mail) for id, epoch, mail in rows if epoch == epochs[id]}

    def _create(self, owner: str | None, changes: list[Change]) -> dict[str, Receipt]:
        self._db.lock_ahead(PRUNING, shared=True)
        made = dict(self._db.query_together(_NEW_RUNS, [astuple(change.runs[0]) for change in changes]))
        changes = [change for change in changes if change.tree in made]
        unkept = {c.runs[0].resolution: c.contents for c in changes if c.contents and not made[c.tree]}
        for resolution, contents in unkept.items():
            self._contents.add(resolution, contents)
        epoch = ownership.first_epoch()
        self._db.execute_together(
            _NEW_TREES, [(c.tree, owner, epoch, 0, None, c.runs[0].workflow) for c in changes]
        )
        for change in changes:
            if change.upload:
                Files(self._db).pass_on(change.upload[1], change.upload[0], change.tree)
                Files(self._db).let_go(change.upload[:1])
        return {change.tree: Receipt(epoch, 0) for change in changes}

    def _record_runs(self, changes: list[Change]) -> None:
        self._db.execute_together(
            runs.INSERT, [astuple(run) for c in changes for run in c.runs if run.id != c.tree]
        )
        self._db.execute_together(_SET_STATUSES, [row for change in changes for row in change.statuses])

    def _append(self, changes: list[Extras], receipts: dict[str, Receipt]) -> None:
        each = self._each
        each(
            "UPDATE runs SET rests_until = ? WHERE id = ?",
            [row for change in changes for row in change.rests],
        )
        each(
            "INSERT INTO large_values VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
            [(change.root, *value) for change in changes if change.values for value in change.values.items()],
        )
        each(
            "DELETE FROM checkpoints WHERE run = ?",
            [(run,) for c in changes for run in c.obsolete_checkpoints],
        )
        each(
            "DELETE FROM inbox WHERE tree = ? AND number = ?", [(c.tree, n) for c in changes for n in c.taken]
        )
        each(
            histories.ADD_LOG,
            [(change.root, *astuple(line)) for change in changes for line in change.logs],
        )
        each(
            "DELETE FROM waits WHERE run = ? AND position = ?",
            [row for c in changes for row in c.ended_waits],
        )
        each(jobs.FINISH, [row for change in changes for row in change.finished_jobs])
        each(jobs.INSERT, [astuple(row) for change in changes for row in change.jobs])
        each(links.CLOSE, [row for change in changes for row in change.closed_links])
        each(links.REVOKE, [(id,) for change in changes for id in change.revoked_links])
        each(links.INSERT, [astuple(row) for change in changes for row in change.links])
        for tree in self._waits.add(changes):
            receipts[tree].behind = True
        each("UPDATE trees SET clock = ? WHERE id = ?", [(c.clock, c.tree) for c in changes if c.clock])
        each(
            "INSERT INTO events (data, root) VALUES (?, ?)",
            [(data, c.root) for c in changes for data in c.publications],
        )
        each("UPDATE trees SET takeovers = 0 WHERE id = ?", [(c.tree,) for c in changes if c.progressed])

    def _end(self, trees: list[str], receipts: dict[str, Receipt]) -> None:
        self._db.execute_together("DELETE FROM trees WHERE id IN ({})", [(tree,) for tree in trees])
        # What was sent to a top-level run stays until it is pruned, as a fork takes it over.
        with_mail = [(tree,) for tree in trees if receipts[tree].mail and parent_of(tree)]
        self._each("DELETE FROM inbox WHERE tree = ?", with_mail)
        self._each("DELETE FROM message_keys WHERE tree = ?", with_mail)

    def _reach_others(
        self, changes: list[Change], lanes: list[str], at: int, receipts: dict[str, Receipt]
    ) -> None:
        posted: list[tuple[str, int | None]] = []
        for change in changes:
            extras = change.extras
            if extras.remote:
                heads = [row for row in change.runs if row.id in extras.remote]
                self._db.execute_together(
                    _NEW_TREES,
                    [(r.id, None, ownership.first_epoch(), 0, change.at, r.workflow) for r in heads],
                )
                self._db.hint("")
            for run, data in extras.letters:
                tree, _ = self._inbox.lock_tree_of(run)
                posted.append((tree, self._inbox.post(tree, run, change.at, data)))
            if extras.jobs:
                self._db.hint("")
            for run, position, data in extras.withdrawn_jobs:
                number = jobs.Jobs(self._db, self._inbox).withdraw(
                    change.tree, run, position, change.at, data
                )
                posted.append((change.tree, number))
            if extras.lane and change.ended:
                self._lanes.leave(change.tree)
            elif extras.lane:
                self._lanes.enter(change.tree, extras.lane)
        for lane in lanes:
            posted += self._lanes.admit(lane, at)
        for tree, number in posted:
            if number is not None and tree in receipts:
                receipts[tree].mail = number

    def _release(self, changes: list[Change]) -> None:
        self._each(
            "UPDATE trees SET owner = NULL, wake_at = ? WHERE id = ?", [(c.wake_at, c.tree) for c in changes]
        )
        if any(c.wake_at is not None and c.wake_at <= c.at for c in changes):
            self._db.hint("")

    def _each(self, sql: str, rows: Sequence[Row]) -> None:
        if rows:
            self._db.execute_many(sql, rows)
