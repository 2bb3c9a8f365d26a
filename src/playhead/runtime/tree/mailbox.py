"""Pairs the events sent to a tree with its waits: each event once, the oldest first.

Both sides are indexed by name and by the values of the keys that waits match on, so neither is scanned.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, count
from typing import cast

from msgspec import Struct

from playhead.machine.commands import Listen
from playhead.machine.steps.call import CallFrame
from playhead.runtime.tree.live_run import LiveRun
from playhead.runtime.tree.matching import Keys, fits, is_addressed, keys_of, matched_values
from playhead.runtime.tree.messages import Delivered, Signal
from playhead.runtime.tree.renumbering import Renumbering
from playhead.values.json import Json


class Mail(Struct, eq=False):
    number: int
    run: str
    at: int
    name: str
    payload: Json
    position: str | None = None  # of the wait that it is for
    kept: bool = False  # it was published, and any wait of that very run with a `match` may take it
    early: bool = False  # it is kept for that one wait, whatever that matches on
    carried: bool = False  # it is kept for that one wait, if it fits
    actor: str | None = None
    note: str | None = None
    by_link: str | None = None

    @property
    def lasts(self) -> bool:
        return self.position is None or self.kept or self.early or self.carried


def mail_of(number: int, run: str, at: int, message: Signal | Delivered) -> Mail:
    mail = Mail(number, run, at, message.name, message.payload, actor=message.actor, note=message.note)
    mail.by_link = message.by_link
    if isinstance(message, Delivered):
        mail.position, mail.kept = message.position, message.kept
        mail.early, mail.carried = message.early, message.carried
    return mail


class Wait(Struct, eq=False):
    run: LiveRun
    listen: Listen
    serial: int
    keys: Keys
    values: object


class _Index(Struct):
    """Of one name and one set of keys, by their values. The inner mappings are ordered sets."""

    mail: dict[object, dict[Mail, None]] = {}
    waits: dict[object, dict[Wait, None]] = {}


class Mailbox:
    def __init__(self) -> None:
        self._mail: dict[str, dict[Mail, None]] = {}
        self._indexes: dict[str, dict[Keys, _Index]] = {}
        self._waits: dict[tuple[LiveRun, str], Wait] = {}
        self._early: dict[tuple[str, str | None], Mail] = {}
        self._serials = count()
        self.is_out_of_order = False  # waits have been loaded since `put_oldest_first`
        self.unchecked: deque[Wait] = deque()  # new waits, for which an event may already be here

    def __len__(self) -> int:
        return len(self._waits)

    def listen(self, run: LiveRun, listen: Listen) -> Wait:
        keys = keys_of(listen)
        indexes = self._indexes.setdefault(listen.name, {})
        if keys not in indexes:
            index = indexes[keys] = _Index()
            for mail in self._mail.get(listen.name, ()):
                index.mail.setdefault(matched_values(mail.payload, keys), {})[mail] = None
        wait = Wait(run, listen, next(self._serials), keys, matched_values(listen.match, keys))
        self._waits[run, listen.position] = wait
        indexes[keys].waits.setdefault(wait.values, {})[wait] = None
        if wait.values in indexes[keys].mail or (self._early and (run.id, listen.position) in self._early):
            self.unchecked.append(wait)
        return wait

    def put_oldest_first(self) -> None:
        """The waits of a tree that was loaded came in the order of its steps."""
        self.is_out_of_order = False
        for wait in sorted(self._waits.values(), key=_age):
            wait.serial = next(self._serials)
            waits = self._indexes[wait.listen.name][wait.keys].waits[wait.values]
            waits[wait] = waits.pop(wait)

    def renumber(self, renumbering: Renumbering, arrivals: Iterable[Mail]) -> None:
        for mail in chain(arrivals, self._early.values(), *self._mail.values()):
            mail.run, mail.position = renumbering.of(mail.run, mail.position)
        self._early = {(mail.run, mail.position): mail for mail in self._early.values()}

    def stop_listening(self, run: LiveRun, position: str) -> Wait | None:
        if wait := self._waits.pop((run, position), None):
            indexes = self._indexes[wait.listen.name]
            _discard(indexes[wait.keys].waits, wait.values, wait)
            if not indexes[wait.keys].waits and wait.listen.name not in self._mail:
                _discard(self._indexes, wait.listen.name, wait.keys)
        return wait

    def wait_at(self, run: LiveRun | None, position: str) -> Wait | None:
        return self._waits.get((run, position)) if run else None

    def route(self, mail: Mail, run: LiveRun | None) -> Wait | None:
        """The wait that takes this event, which is for `run`. If none does, it is kept, if it lasts."""
        if mail.position and not mail.carried and (wait := self.wait_at(run, mail.position)):
            return wait
        if mail.early:
            self._early.setdefault((mail.run, mail.position), mail)
            return None
        return self._deliver(mail) if mail.lasts else None

    def _deliver(self, mail: Mail) -> Wait | None:
        if self.is_out_of_order:
            self.put_oldest_first()
        indexes = self._indexes.get(mail.name, {})
        if taker := min(self._takers(mail, indexes), key=lambda wait: wait.serial, default=None):
            return taker
        self._mail.setdefault(mail.name, {})[mail] = None
        for keys, index in indexes.items():
            index.mail.setdefault(matched_values(mail.payload, keys), {})[mail] = None
        return None

    def take_kept(self, wait: Wait) -> Mail | None:
        """The oldest kept event that this wait takes, if it still listens."""
        if self._waits.get((wait.run, wait.listen.position)) is not wait:
            return None
        if early := self._early.pop((wait.run.id, wait.listen.position), None):
            return early
        indexes = self._indexes[wait.listen.name]
        mail = next((m for m in indexes[wait.keys].mail.get(wait.values, ()) if self.takes(wait, m)), None)
        if mail is not None:
            self._forget(mail)
        return mail

    def _forget(self, mail: Mail) -> None:
        _discard(self._mail, mail.name, mail)
        for keys, index in self._indexes.get(mail.name, {}).items():
            _discard(index.mail, matched_values(mail.payload, keys), mail)

    def revoke(self, links: list[str], arrivals: deque[Mail]) -> list[int]:
        """Drops what came through those links, and gives its numbers."""
        kept = [mail for named in self._mail.values() for mail in named if mail.by_link in links]
        early = [mail for mail in self._early.values() if mail.by_link in links]
        new = [mail for mail in arrivals if mail.by_link in links]
        for mail in kept:
            self._forget(mail)
        for mail in early:
            del self._early[mail.run, mail.position]
        for mail in new:
            arrivals.remove(mail)
        return [mail.number for mail in chain(kept, early, new)]

    def _takers(self, mail: Mail, indexes: dict[Keys, _Index]) -> Iterator[Wait]:
        for keys, index in indexes.items():
            for wait in index.waits.get(matched_values(mail.payload, keys), ()):
                if self.takes(wait, mail):
                    yield wait
                    break

    def takes(self, wait: Wait, mail: Mail) -> bool:
        listen = wait.listen
        if mail.position is not None:
            is_own = mail.carried and listen.position == mail.position
            if wait.run.id != mail.run or not (is_own or (mail.kept and wait.keys and not listen.direct)):
                return False
        return is_addressed(listen, wait.run.id, mail.run) and fits(listen, mail.at, mail.payload)


def _age(wait: Wait) -> tuple[int, list[int]]:
    """Within one instant, a child's waits stand where it was started."""
    run, seqs = wait.run, [wait.listen.seq]
    while run.parent is not None:
        seqs.append(cast(CallFrame, run.parent.machine.active[run.position].body).seq)
        run = run.parent
    return wait.listen.at, seqs[::-1]


def _discard(groups: dict[Json, dict[Json, Json]], key: object, member: object) -> None:
    del groups[key][member]
    if not groups[key]:
        del groups[key]
