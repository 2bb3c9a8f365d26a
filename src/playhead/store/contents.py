"""Pinned bytes, by hash, and the deployments that name them."""

from msgspec.structs import astuple

from playhead.store.database import Database
from playhead.store.records import Contents, DeploymentRow
from playhead.values.errors import DamagedHistory
from playhead.values.json import content_hash

PRUNING = "pruning"  # a lock


class ContentTable:
    def __init__(self, database: Database) -> None:
        self._db = database

    def read(self, hash: str) -> bytes:
        return checked(hash, self._db.query("SELECT data FROM contents WHERE hash = ?", (hash,)))

    def keep(self, resolution: str, contents: Contents) -> None:
        """Call this in the transaction that first refers to the resolution, or pruning may come between."""
        self._db.lock_ahead(PRUNING, shared=True)
        if not self._db.query(is_kept("?"), (resolution,)):
            self.add(resolution, contents)

    def add(self, resolution: str, contents: Contents) -> None:
        """Hold the lock PRUNING."""
        rows = sorted(contents())
        self._db.execute_many("INSERT INTO contents VALUES (?, ?) ON CONFLICT DO NOTHING", rows)
        pins = [(resolution, hash) for hash, _ in rows]
        self._db.execute_many("INSERT INTO pins VALUES (?, ?) ON CONFLICT DO NOTHING", pins)

    def deploy(self, deployment: DeploymentRow, contents: Contents) -> None:
        with self._db.writing():
            self.keep(deployment.resolution, contents)
            latest = self.versions(deployment.name)[-1:]
            if [(row.resolution, row.folder) for row in latest] != [
                (deployment.resolution, deployment.folder)
            ]:
                sql = "INSERT INTO versions (name, resolution, folder, deployed_at) VALUES (?, ?, ?, ?)"
                self._db.execute(sql, astuple(deployment))
            self._db.execute(
                "INSERT INTO deployments VALUES (?, ?, ?, ?) ON CONFLICT (name) DO UPDATE SET "
                "resolution = excluded.resolution, folder = excluded.folder, "
                "deployed_at = excluded.deployed_at",
                astuple(deployment),
            )

    def hold(self, name: str) -> None:
        """Nobody else changes that workflow's deployment until the transaction ends."""
        self._db.lock(PRUNING, shared=True)
        self._db.lock(f"deployment {name}")

    def undeploy(self, name: str) -> None:
        self._db.execute("DELETE FROM deployments WHERE name = ?", (name,))

    def versions(self, name: str) -> list[DeploymentRow]:
        """Oldest first."""
        sql = "SELECT name, resolution, folder, deployed_at FROM versions WHERE name = ? ORDER BY number"
        return [DeploymentRow(*row) for row in self._db.query(sql, (name,))]

    def ever_deployed(self) -> list[str]:
        return [name for (name,) in self._db.query("SELECT DISTINCT name FROM versions ORDER BY name")]

    def deployment(self, name: str) -> DeploymentRow | None:
        rows = self._db.query("SELECT * FROM deployments WHERE name = ?", (name,))
        return DeploymentRow(*rows[0]) if rows else None

    def deployments(self) -> list[DeploymentRow]:
        return [DeploymentRow(*row) for row in self._db.query("SELECT * FROM deployments ORDER BY name")]


def is_kept(resolution: str) -> str:
    """A query, of an expression for a resolution's id."""
    return f"SELECT 1 FROM pins WHERE resolution = {resolution} LIMIT 1"


def checked(hash: str, rows: list[tuple[bytes]]) -> bytes:
    if not rows or content_hash(rows[0][0]) != hash:
        raise DamagedHistory(f"The stored content {hash} is {'damaged' if rows else 'missing'}.")
    return rows[0][0]
