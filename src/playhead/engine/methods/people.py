"""Who may, who did, and erasure."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from playhead.engine import arguments
from playhead.engine.lookups import aside, deed
from playhead.store.access import hashed
from playhead.store.records import TokenRow
from playhead.store.store import Store
from playhead.values.errors import InvalidInput, PlayheadError, RunStateError, UnknownRun
from playhead.values.json import decode, encode
from playhead.values.suggest import did_you_mean
from playhead.values.times import format_instant, milliseconds

if TYPE_CHECKING:
    from playhead.engine.engine import Engine

ROLES = ("viewer", "operator")
_NAME = re.compile(r"\w[\w.@+-]{0,99}")


class Token(Struct):
    name: str
    role: str
    workflows: list[str] | None  # None: all
    created_at: str
    expires_at: str | None
    revoked_at: str | None


class Deed(Struct):
    at: str
    actor: str
    action: str
    workflow: str | None
    run: str | None
    reason: str | None


async def create_token(
    self: Engine, name: str, role: str, *, workflows: Sequence[str] = (), expires: str | float | None = None
) -> str:
    """Gives the token, of which only a hash is kept. Without `workflows` it is for all of them."""
    if not _NAME.fullmatch(name):
        raise InvalidInput(f"{name!r} cannot name a token. Use up to 100 letters, digits and . _ @ + -")
    if name == "operator":
        raise InvalidInput('The audit knows the main token as "operator". Choose another name.')
    if role not in ROLES:
        raise InvalidInput(f'"{role}" is not a role. Use {" or ".join(ROLES)}.')
    scope, now = sorted({workflows} if isinstance(workflows, str) else {*workflows}), self._clock()
    ends = None if expires is None else now + milliseconds(arguments.seconds("expires", expires))
    token = f"ph_{os.urandom(24).hex()}"
    row = TokenRow(name, hashed(token), role, encode(scope).decode() if scope else None, now, ends)
    with self._store.database.writing():
        if not self._store.access.add_token(row):
            raise InvalidInput(
                f'There is a token "{name}" already. Revoke it first: playhead token revoke {name}'
            )
        self._store.audit.add(deed(self, f"create token {name}"))
    return token


async def tokens(self: Engine) -> list[Token]:
    return [token_of(row) for row in self._store.access.tokens()]


async def revoke_token(self: Engine, name: str) -> None:
    names = [row.name for row in self._store.access.tokens()]
    if name not in names:
        raise UnknownRun(
            f'There is no token "{name}". {did_you_mean(name, names) or "See: playhead token list"}'
        )
    with self._store.database.writing():
        if self._store.access.revoke(name, self._clock()):
            self._store.audit.add(deed(self, f"revoke token {name}"))


async def audit(
    self: Engine, *, since: str | float | None = None, actor: str | None = None, limit: int | None = None
) -> list[Deed]:
    """What people, services and triggers did, newest first."""
    start = 0 if since is None else arguments.ago(since, self._clock())
    rows = self._store.audit.newest(start, actor, 2**62 if limit is None else max(limit, 0))
    return [Deed(format_instant(r.at), r.actor, r.action, r.workflow, r.run, r.note) for r in rows]


async def delete(
    self: Engine, runs: Sequence[str], *, dry_run: bool = False
) -> dict[str, list[str] | PlayheadError]:
    """Erase the lineage of each run. Gives its top-level runs, or the refusal, which stops no other."""
    from playhead.engine.backfilling import note_occurrences
    from playhead.store import erasing

    done: dict[str, list[str] | PlayheadError] = {}
    record = deed(self, "delete")
    while not dry_run and self._execution.publisher.hand_on():
        pass

    def work(store: Store) -> None:
        gone: dict[str, list[str]] = {}
        for id in [runs] if isinstance(runs, str) else runs:
            try:
                if id not in gone:
                    rows = erasing.members(store, id)
                    if not dry_run:
                        note_occurrences(store, [row.id for row in rows[:1] if row.actor is None])
                        rows = erasing.erase(store, id, record)
                    gone |= dict.fromkeys([id, *(row.id for row in rows)], [row.id for row in rows])  # noqa: RUF024
                done[id] = gone[id]
            except (RunStateError, UnknownRun) as error:
                done[id] = error
        if not dry_run:  # also after refusals alone, which mends a delete that was cut short
            erasing.scrub(store)

    await aside(self, work)
    return done


def token_of(row: TokenRow) -> Token:
    expires_at, revoked_at = (format_instant(at) if at else None for at in (row.expires_at, row.revoked_at))
    scope = decode(row.workflows) if row.workflows else None
    return Token(row.name, row.role, scope, format_instant(row.created_at), expires_at, revoked_at)
