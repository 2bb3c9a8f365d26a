"""How everyone but its owner reaches a run.

A sender locks the tree's row, which is the lock under which an owner parks. So no letter can slip in between
an owner's last look and its leaving.
"""

from collections.abc import Callable, Collection, Iterable

from playhead.history.events import FINAL
from playhead.store.database import Database, marks
from playhead.store.records import Letter, RunRow
from playhead.values.errors import RunStateError


class Inbox:
    def __init__(self, database: Database) -> None:
        self._db = database

    def send(self, run: RunRow, data: bytes, clock: Callable[[], int], key: str | None = None) -> bool:
        """False if the tree has had a letter with that key. Raises RunStateError if the run is final."""
        db = self._db
        with db.writing():
            tree, status = self.lock_tree_of(run.id)
            if status in FINAL:
                raise RunStateError(
                    f'Run "{run.id}" has already ended ({status}), and a final run never changes.'
                )
            if key is not None and not db.execute(
                "INSERT INTO message_keys VALUES (?, ?) ON CONFLICT DO NOTHING", (tree, key)
            ):
                return False
            # Read under the lock, so that a letter dated before a deadline is there when that has passed.
            self.post(tree, run.id, clock(), data)
        return True

    def lock_tree_of(self, run: str) -> tuple[str, str]:
        """The tree that the run is in, and the run's status. Neither changes until the transaction ends."""
        locked = None
        while True:
            [(tree, status)] = self._db.query(
                "SELECT coalesce(tree, root), status FROM runs WHERE id = ?", (run,)
            )
            if tree == locked:
                return tree, status
            self.lock(locked := tree)

    def lock(self, tree: str) -> None:
        self.lock_all([tree])

    def lock_all(self, trees: Iterable[str]) -> None:
        """Whoever needs several takes them at once, and so in the one order that all do."""
        if self._db.for_update and (ids := list(set(trees))):
            self._db.query(
                f"SELECT 1 FROM trees WHERE id IN ({marks(ids)}) ORDER BY id{self._db.for_update}", ids
            )

    def trees_of(self, runs: Collection[str]) -> list[str]:
        sql = f"SELECT coalesce(tree, root) FROM runs WHERE id IN ({marks(runs)})"
        return [tree for (tree,) in self._db.query(sql, [*runs])] if runs else []

    def post(self, tree: str, run: str, at: int, data: bytes) -> int | None:
        """Inside a transaction. The letter's number, or None if the tree has ended."""
        rows = self._db.query(
            "UPDATE trees SET mail = mail + 1, wake_at = CASE WHEN wake_at < ? THEN wake_at ELSE ? END "
            "WHERE id = ? RETURNING mail, clock",
            (at, at, tree),
        )
        if not rows:
            return None
        number: int = rows[0][0]
        at = max(at, rows[0][1])  # it comes after the waits that are stored, whatever the sender's clock says
        self._db.send("INSERT INTO inbox VALUES (?, ?, ?, ?, ?)", (tree, number, run, at, data))
        self._db.hint(tree)
        return number

    def letters(self, tree: str, after: int = 0) -> list[Letter]:
        sql = "SELECT number, run, at, data FROM inbox WHERE tree = ? AND number > ? ORDER BY number"
        return [Letter(*row) for row in self._db.query(sql, (tree, after))]

    def letters_under_lock(self, tree: str, after: int) -> list[Letter]:
        """As `letters`, but waits for a sender who is in the middle of writing one."""
        with self._db.writing():
            self.lock(tree)
            return self.letters(tree, after)

    def rewrite(self, tree: str, number: int, run: str, data: bytes) -> None:
        sql = "UPDATE inbox SET run = ?, data = ? WHERE tree = ? AND number = ?"
        self._db.execute(sql, (run, data, tree, number))

    def withdraw(self, tree: str, number: int) -> None:
        self._db.execute("DELETE FROM inbox WHERE tree = ? AND number = ?", (tree, number))

    def has_key(self, tree: str, key: str) -> bool:
        return bool(self._db.query("SELECT 1 FROM message_keys WHERE tree = ? AND key = ?", (tree, key)))

    def keys(self, tree: str) -> list[str]:
        rows = self._db.query("SELECT key FROM message_keys WHERE tree = ? ORDER BY key", (tree,))
        return [key for (key,) in rows]
