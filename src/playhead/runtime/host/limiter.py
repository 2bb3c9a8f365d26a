"""Gets this process's attempts their turns within their connectors' limits: see `store/tickets.py`."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress

from playhead.connectors.deadlines import Deadline
from playhead.store.records import TicketRow
from playhead.store.store import Store
from playhead.store.tickets import Key, News
from playhead.values.errors import StoreError
from playhead.values.times import milliseconds

# An attempt counts as sent when it has ended, or after this long, not counting a slow connection. So a window
# at the service has no more either.
_ARRIVAL_SECONDS = 0.25
_POLL_SECONDS = 0.025
_TENDING_SECONDS = 0.5
_RETRY_SECONDS = 0.2
_LIMITS_AT_ONCE = 100

_log = logging.getLogger("playhead")


class Ticket:
    def __init__(self, limiter: "Limiter", row: TicketRow, on_news: Callable[["Ticket"], object]) -> None:
        """`on_news` is called when the store has it, and when it has been granted."""
        self.row, self.on_news = row, on_news
        self.is_stored = self.is_granted = False
        self._limiter = limiter
        self._arrival: Deadline | None = None

    @property
    def is_in_line(self) -> bool:
        return self.is_stored and not self.is_granted

    def use(self, is_connecting: Callable[[], bool], was_connecting: bool = False) -> None:
        def look() -> None:
            if (connecting := is_connecting()) or was_connecting:
                self.use(is_connecting, connecting)
            else:
                self._note_sent()

        self._arrival = Deadline(_ARRIVAL_SECONDS, look)

    def give_back(self, pause: float | None = None) -> None:
        """Used or not. With `pause`, nobody's attempt begins for that many seconds."""
        if self._arrival is not None:
            self._arrival.cancel()
            self._note_sent()
        self._limiter.drop(self, pause)

    def _note_sent(self) -> None:
        self._arrival = None
        self._limiter.news_of(self.row.name).sent.append(self.row.key)


class Limiter:
    def __init__(self, store: Store, owner: str, clock: Callable[[], int]) -> None:
        self._store, self._owner, self._clock = store, owner, clock
        self._loop = asyncio.get_running_loop()
        self._waiting: dict[Key, Ticket] = {}
        self._held: dict[Key, Ticket] = {}
        self._news: dict[str, News] = {}
        self._suspects: set[str] = set()
        self._timer: asyncio.TimerHandle | None = None
        self._tended_at = -_TENDING_SECONDS
        self._next_call: float | None = None  # by the loop's clock, as of the last round

    def want(self, row: TicketRow, on_news: Callable[[Ticket], object]) -> Ticket:
        ticket = self._waiting[row.key] = Ticket(self, row, on_news)
        self.news_of(row.name).wanted[row.key] = row
        return ticket

    def leave(self, ticket: Ticket) -> None:
        """It keeps its place in line, for whoever takes its tree up."""
        if self._waiting.get(ticket.row.key) is ticket:
            del self._waiting[ticket.row.key]

    def put_aside(self, ticket: Ticket) -> None:
        """Unused. It keeps its place, and holds nobody up until its tree asks again."""
        self._release(ticket, self.news_of(ticket.row.name).returned)

    def drop(self, ticket: Ticket, pause: float | None = None) -> None:
        news = self.news_of(ticket.row.name)
        news.pause = max(news.pause, milliseconds(pause or 0))
        self._release(ticket, news.done)

    def _release(self, ticket: Ticket, keys: list[Key]) -> None:
        for tickets in (self._waiting, self._held):
            if tickets.get(key := ticket.row.key) is ticket:
                del tickets[key]
                self._news[ticket.row.name].wanted.pop(key, None)
                keys.append(key)

    def forget_others(self, tree: str) -> None:
        """Drop the tickets of a tree that this process does not wait with."""
        for key, name in self._store.tickets.of_tree(tree):
            if key not in self._waiting:
                self.news_of(name).done.append(key)

    def news_of(self, name: str) -> News:
        self._come_in(0)
        return self._news.setdefault(name, News())

    def tend(self) -> None:
        """For a worker, which keeps the lines of parked runs moving. It does nothing if there are none."""
        if self._timer is None:
            self._next_call = None
            if self._store.tickets.any():
                self._round()

    def calls_within(self, seconds: float) -> bool:
        """Whether a line may move by then."""
        return self._timer is not None or (
            self._next_call is not None and self._next_call < self._loop.time() + seconds
        )

    def close(self) -> None:
        with suppress(StoreError):
            while self._news:
                self._settle()
        if self._timer:
            self._timer.cancel()

    def _come_in(self, seconds: float) -> None:
        if self._timer is not None and self._timer.when() <= self._loop.time() + seconds:
            return
        if self._timer is not None:
            self._timer.cancel()
        self._timer = self._loop.call_later(seconds, self._round)

    def _round(self) -> None:
        self._timer, tickets = None, self._store.tickets
        try:
            with self._store.database.impatient():
                if self._loop.time() >= self._tended_at + _TENDING_SECONDS:
                    self._tend()
                called = (self._waiting[key].row.name for key in tickets.called() if key in self._waiting)
                for name in (*tickets.due(), *called):
                    self._news.setdefault(name, News())
                if self._news:
                    self._settle()
                    tickets.wake_trees(self._clock())
                soon = tickets.next_call()
        except StoreError as error:
            _log.debug("%s", error)
            return self._come_in(_RETRY_SECONDS)
        self._next_call = None if soon is None else self._loop.time() + soon / 1000
        if self._news:
            self._come_in(0)
        elif self._waiting or (soon is not None and soon < milliseconds(_TENDING_SECONDS)):
            longest = _POLL_SECONDS if self._waiting else _TENDING_SECONDS
            self._come_in(longest if soon is None else min(max(soon, 1) / 1000, longest))
        return None

    def _tend(self) -> None:
        store = self._store
        # Seen twice, as a process that has lost its connection is soon back.
        dead = {
            owner
            for owner in store.tickets.owners()
            if owner != self._owner and not store.ownership.is_alive(owner)
        }
        for owner in sorted(dead & self._suspects):
            store.tickets.take_from(owner)
        self._suspects = dead
        store.tickets.drop_orphans()
        store.tickets.wake_trees(self._clock())
        lines: dict[str, set[Key]] = {}
        for key, ticket in self._waiting.items():
            if (name := ticket.row.name) not in lines:
                lines[name] = store.tickets.in_line(name)
            if key not in lines[name]:  # it was called while this process stood still
                self._news.setdefault(name, News()).wanted[key] = ticket.row
        self._tended_at = self._loop.time()

    def _settle(self) -> None:
        store, names = self._store, sorted(list(self._news)[:_LIMITS_AT_ONCE])
        with store.database.writing():
            taken = [
                store.tickets.settle(name, self._owner, self._news[name], self._waiting.__contains__)
                for name in names
            ]
            # Until an earlier owner's is gone, the store does not have this one, and `_tend` asks again.
            asked = (name for name in names if self._news[name].wanted)
            foreign = {key for name in asked for key in store.tickets.held_by_others(name, self._owner)}
        changed: dict[Ticket, None] = {}
        for name, keys in zip(names, taken, strict=True):
            changed |= dict.fromkeys(
                self._waiting[key]
                for key in self._news.pop(name).wanted
                if key in self._waiting and key not in foreign
            )
            for key in keys:
                if ticket := self._waiting.pop(key, None):
                    self._held[key], changed[ticket], ticket.is_granted = ticket, None, True
                elif key not in self._held:  # by a transaction that seemed to have failed
                    self.news_of(name).returned.append(key)
        for ticket in changed:
            ticket.is_stored = True
            ticket.on_news(ticket)
