"""Who may append to a tree. Each claim raises the epoch, which shuts out whoever held it before.

An owner is alive while it is present and, if it is a worker, while its lease lasts.
"""

import os
from collections.abc import Collection, Mapping

from msgspec import json

from playhead.store.database import Database, marks
from playhead.store.records import Duties, Receipt
from playhead.values.errors import RunStateError

# So many owners have died with the tree in hand, with no progress between, that it may be what kills them.
SUSPECTED_AFTER = 2


def first_epoch() -> int:
    """At random, so that no owner of a deleted tree has an epoch of the next one with its id."""
    return int.from_bytes(os.urandom(6)) + 1


class OwnedElsewhere(RunStateError):
    """A live process has the run."""


class Ownership:
    def __init__(self, database: Database) -> None:
        self._db = database

    def claim(self, tree: str, owner: str, force: bool = False) -> Receipt | None:
        """None if the tree has ended. Raises OwnedElsewhere."""
        db = self._db
        with db.writing():
            rows = db.query(
                "SELECT owner, epoch, mail, takeovers FROM trees WHERE id = ?" + db.for_update, (tree,)
            )
            if not rows:
                return None
            [(current, epoch, mail, takeovers)] = rows
            if not force and current not in (None, owner) and self.is_alive(current):
                raise OwnedElsewhere(
                    f'Run "{tree}" is being executed by another process ({current}). '
                    "Wait for it, or take the run from it with --force."
                )
            db.execute(
                "UPDATE trees SET owner = ?, epoch = ?, refusal = NULL WHERE id = ?", (owner, epoch + 1, tree)
            )
        return Receipt(epoch + 1, mail, takeovers)

    def claim_due(
        self,
        owner: str,
        now: int,
        most: int,
        without: Collection[str] = (),
        in_hand: Mapping[str, int] | None = None,
    ) -> dict[str, Receipt]:
        """Those that have had something to do for longest, but for suspects and the resolutions `without`.

        If there are more than `most`, the workflows of which the owner has fewest `in_hand` go first.
        """
        db, due = self._db, f"{_due(without)} AND takeovers < {SUSPECTED_AFTER} AND wake_at <= ?"
        with db.writing():
            oldest = db.query(
                f"SELECT id {due} ORDER BY wake_at LIMIT ?{db.skip_locked}", (*without, now, most + 1)
            )
            ids = [id for (id,) in oldest]
            if len(ids) > most:
                queues = []
                for workflow in self._workflows_due(now):
                    sql = (
                        f"SELECT wake_at, id {due} AND workflow = ? ORDER BY wake_at LIMIT ?{db.skip_locked}"
                    )
                    rows = db.query(sql, (*without, now, workflow, most))
                    queues += [
                        (turn, *row) for turn, row in enumerate(rows, (in_hand or {}).get(workflow, 0))
                    ]
                ids = [id for *_, id in sorted(queues)[:most]]
            return self._claim(owner, ids)

    def claim_suspect(self, owner: str, now: int, without: Collection[str] = ()) -> dict[str, Receipt]:
        """One of the trees whose owners keep dying."""
        with self._db.writing():
            return self._claim(owner, self.suspects(now, without, self._db.skip_locked))

    def suspects(self, now: int, without: Collection[str] = (), lock: str = "") -> list[str]:
        """The first that is due, if any is. The least suspect go first, as they are likely to be innocent."""
        due = f"{_due(without)} AND takeovers >= {SUSPECTED_AFTER} AND wake_at <= ?"
        sql = f"SELECT id {due} ORDER BY takeovers, id LIMIT 1"
        return [id for (id,) in self._db.query(sql + lock, (*without, now))]

    def _workflows_due(self, now: int) -> list[str]:
        """It steps from one workflow to the next in the index, and reads none of their queues."""
        first = f"SELECT min(workflow) {_due(())}"
        rows = self._db.query(
            f"WITH RECURSIVE names (name) AS ({first} UNION ALL "
            f"SELECT ({first} AND workflow > name) FROM names WHERE name IS NOT NULL) "
            f"SELECT name FROM names WHERE EXISTS (SELECT 1 {_due(())} AND workflow = name AND wake_at <= ?)",
            (now,),
        )
        return [name for (name,) in rows]

    def _claim(self, owner: str, trees: list[str]) -> dict[str, Receipt]:
        if not trees:
            return {}
        rows = self._db.query(
            f"UPDATE trees SET owner = ?, epoch = epoch + 1, refusal = NULL WHERE id IN ({marks(trees)}) "
            "RETURNING id, epoch, mail, takeovers",
            (owner, *trees),
        )
        receipts = {id: Receipt(*receipt) for id, *receipt in rows}
        return {id: receipts[id] for id in trees}

    def next_due(self, without: Collection[str] = ()) -> int | None:
        sql = f"SELECT wake_at {_due(without)} AND takeovers < {SUSPECTED_AFTER} ORDER BY wake_at LIMIT 1"
        rows = self._db.query(sql, [*without])
        return rows[0][0] if rows else None

    def fence(self, tree: str) -> None:
        """Shut out an owner that counts as dead, in case it is only frozen."""
        self._db.execute(
            "UPDATE trees SET owner = NULL, wake_at = 0 WHERE id = ? AND owner IS NOT NULL", (tree,)
        )

    def give_up(self, tree: str, epoch: int) -> None:
        """Leave a tree as the last commit left it, for the next worker."""
        with self._db.writing():
            self._db.execute(
                "UPDATE trees SET owner = NULL, wake_at = 0 WHERE id = ? AND epoch = ?", (tree, epoch)
            )

    def refuse(self, tree: str, epoch: int, reason: str) -> bool:
        """Leave a tree held, for an operator. True if it was not held before."""
        db = self._db
        with db.writing():
            sql = "UPDATE trees SET owner = NULL, wake_at = NULL, refusal = ? WHERE id = ? AND epoch = ?"
            return bool(
                db.execute(sql, (reason, tree, epoch))
                and db.execute("UPDATE runs SET status = 'held' WHERE id = ? AND status <> 'held'", (tree,))
            )

    def refusal(self, tree: str) -> str | None:
        rows = self._db.query("SELECT refusal FROM trees WHERE id = ?", (tree,))
        return rows[0][0] if rows else None

    def loads(self) -> dict[str, int]:
        """How many trees each owner has."""
        return dict(
            self._db.query("SELECT owner, count(*) FROM trees WHERE owner IS NOT NULL GROUP BY owner")
        )

    def owned(self, owner: str) -> dict[str, Receipt]:
        rows = self._db.query("SELECT id, epoch, mail FROM trees WHERE owner = ?", (owner,))
        return {id: Receipt(epoch, mail) for id, epoch, mail in rows}

    def is_owned(self, tree: str) -> bool:
        rows = self._db.query("SELECT owner FROM trees WHERE id = ? AND owner IS NOT NULL", (tree,))
        return bool(rows) and self.is_alive(rows[0][0])

    def is_alive(self, owner: str) -> bool:
        db = self._db
        sql = f"SELECT renewed_at, expires_at, {db.now}, {db.up_since} FROM leases WHERE owner = ?"
        for renewed_at, expires_at, now, up_since in db.query(sql, (owner,)):
            # Nobody could renew while the database was down, so each gets a whole lease to come back in.
            if renewed_at < up_since:
                return bool(now < up_since + expires_at - renewed_at)
            if now > expires_at:
                return False
        return db.is_present(owner)

    def has_workers(self) -> bool:
        """Whether any takes runs."""
        return any(duties.takes_runs and self.is_alive(owner) for owner, duties in self._leases().items())

    def workers(self) -> dict[str, Duties]:
        return {owner: duties for owner, duties in self._leases().items() if self.is_alive(owner)}

    def _leases(self) -> dict[str, Duties]:
        rows = self._db.query("SELECT owner, duties FROM leases ORDER BY owner")
        return {owner: json.decode(duties, type=Duties) for owner, duties in rows}

    def renew(self, owner: str, milliseconds: int, duties: Duties | None = None) -> None:
        db = self._db
        with db.writing():
            db.execute(
                f"INSERT INTO leases VALUES (?, {db.now}, {db.now} + ?, ?) ON CONFLICT (owner) DO UPDATE "
                "SET renewed_at = excluded.renewed_at, expires_at = excluded.expires_at",
                (owner, milliseconds, json.encode(duties or {}).decode()),
            )

    def reap(self, reaper: str) -> int:
        """Free the trees of dead owners, and count the other workers that live and take runs."""
        db, leases = self._db, self._leases()
        workers = leases.keys() - {reaper}
        owners = {owner for (owner,) in db.query("SELECT DISTINCT owner FROM trees WHERE owner IS NOT NULL")}
        dead = {owner for owner in (workers | owners) - {reaper} if not self.is_alive(owner)}
        for owner in dead:
            if owner in owners or not db.is_present(owner):
                self.dismiss(owner, forget=not db.is_present(owner))
        return sum(leases[owner].takes_runs for owner in workers - dead)

    def dismiss(self, owner: str, forget: bool = True) -> None:
        """A worker that only sleeps keeps its expired lease, which is what shows it to be dead."""
        db = self._db
        with db.writing():
            db.execute(
                "UPDATE trees SET owner = NULL, wake_at = 0, takeovers = takeovers + 1 "
                f"WHERE id IN (SELECT id FROM trees WHERE owner = ?{db.skip_locked})",
                (owner,),
            )
            if forget:
                db.execute("DELETE FROM leases WHERE owner = ?", (owner,))


def _due(without: Collection[str]) -> str:
    known = f" AND (SELECT resolution FROM runs WHERE runs.id = trees.id) NOT IN ({marks(without)})"
    return "FROM trees WHERE owner IS NULL AND imported = 0 AND wake_at IS NOT NULL" + known * bool(without)
