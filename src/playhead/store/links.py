"""The links that have been sent out."""

import hmac
from collections.abc import Iterable
from functools import cached_property

from playhead.store.database import Database, marks
from playhead.store.records import LinkRow
from playhead.values.positions import root_of

_COLUMNS = ", ".join(LinkRow.__struct_fields__)
INSERT = (
    f"INSERT INTO links ({_COLUMNS}) VALUES ({marks(LinkRow.__struct_fields__)}) "
    "ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at"  # only a retry may get it out
)
UNWANTED = "unwanted"
CUT = "cut"  # its wait ended with no answer, and a fork will wait again
CLOSE = "UPDATE links SET closed = ? WHERE run = ? AND name = ? AND position = ? AND closed IS NULL"
# What sent it is done again, and may ask something else. An answer that it has given counts no more either.
REVOKE = "UPDATE links SET closed = 'revoked' WHERE id = ?"
_SIGNATURE_DIGITS = 32


class Links:
    def __init__(self, database: Database) -> None:
        self._db = database

    @cached_property
    def _key(self) -> bytes:
        return str(self._db.query("SELECT key FROM link_key")[0][0]).encode()

    def token(self, id: str) -> str:
        return id + hmac.digest(self._key, id.encode(), "sha256").hex()[:_SIGNATURE_DIGITS]

    def is_genuine(self, token: str) -> bool:
        return token.isascii() and hmac.compare_digest(token, self.token(token[:-_SIGNATURE_DIGITS]))

    def find(self, token: str) -> LinkRow | None:
        """Of a genuine token."""
        rows = self._db.query(f"SELECT {_COLUMNS} FROM links WHERE id = ?", (token[:-_SIGNATURE_DIGITS],))
        return LinkRow(*rows[0]) if rows else None

    def use(self, link: LinkRow) -> None:
        """Under the lock of its tree. The other links to the same wait are of no use after it."""
        self._db.execute("UPDATE links SET closed = 'used' WHERE id = ?", (link.id,))
        self._db.execute(CLOSE, (UNWANTED, link.run, link.name, link.position))

    def revoke(self, ids: Iterable[str]) -> None:
        self._db.execute_many(REVOKE, [(id,) for id in ids])

    def is_revoked(self, id: str) -> bool:
        return bool(self._db.query("SELECT 1 FROM links WHERE id = ? AND closed = 'revoked'", (id,)))

    def close_alternatives(self, link: LinkRow) -> None:
        """Those that its holder has for the same event, and for no wait in particular."""
        sql = (
            "UPDATE links SET closed = 'unwanted' WHERE run = ? AND name = ? AND actor = ? AND closed IS NULL"
        )
        self._db.execute(f"{sql} AND position IS NULL", (link.run, link.name, link.actor))

    def of_use(self, root: str) -> list[LinkRow]:
        """Now, or in a fork."""
        sql = f"SELECT {_COLUMNS} FROM links WHERE root = ? AND (closed IS NULL OR closed = ?)"
        return [LinkRow(*row) for row in self._db.query(sql, (root, CUT))]

    def reopen(self, fork: str) -> None:
        self._db.execute("UPDATE links SET closed = NULL WHERE root = ? AND closed = ?", (fork, CUT))

    def move(self, id: str, run: str, position: str | None) -> None:
        sql = "UPDATE links SET root = ?, run = ?, position = ? WHERE id = ?"
        self._db.execute(sql, (root_of(run), run, position, id))
