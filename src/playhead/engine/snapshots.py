"""Makes and delivers snapshots on a thread of their own, so that no consumer can slow or harm a run."""

import logging
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from functools import cache

from playhead.engine.downloads import save
from playhead.engine.following import Follower
from playhead.runtime.catalog import Catalog
from playhead.runtime.reader import HistoryReader
from playhead.store.store import Store
from playhead.values.json import Json, decode, encode
from playhead.views.snapshot import snapshot_of

Consumer = Callable[[dict[str, Json]], object]

# Resting this many times as long as a round took keeps snapshots to 5% of the time.
_REST_FACTOR = 19
_LEAST_REST_SECONDS = 0.02
_SLOW_SECONDS = 0.25

_log = logging.getLogger("playhead")


class _Subscription:
    def __init__(self, consumers: list[Consumer]) -> None:
        self.consumers = consumers
        self.follower: Follower | None = None
        self.last: Future[None] | None = None  # set once the run has left this process
        self.warned: set[str] = set()


class SnapshotFeed:
    """Changes that come while a snapshot is being made or delivered are merged into the next."""

    def __init__(self, location: str) -> None:
        self._location = location
        self._subscriptions: dict[str, _Subscription] = {}
        self._due: dict[_Subscription, str] = {}
        self._changed = threading.Condition()
        self._hurry = threading.Event()
        self._closing = False
        self._thread = threading.Thread(target=self._serve, name="playhead-snapshots", daemon=True)
        self._thread.start()

    def subscribe(self, run_id: str, consumers: list[Consumer]) -> None:
        self._subscriptions[run_id] = _Subscription(consumers)

    def touch(self, run_id: str) -> None:
        subscription = self._subscriptions.get(run_id)
        if subscription is not None and subscription not in self._due:
            self._schedule(subscription, run_id)

    def unsubscribe(self, run_id: str, stored: bool) -> Future[None] | None:
        """The future is done once the last snapshot has been delivered. A run that was refused has none."""
        subscription = self._subscriptions.pop(run_id)
        if not stored:
            return None
        last = subscription.last = Future()
        self._schedule(subscription, run_id)
        self._hurry.set()
        return last

    def close(self) -> None:
        """Waits for the snapshots that are due."""
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._hurry.set()
        self._thread.join()

    def _schedule(self, subscription: _Subscription, run_id: str) -> None:
        with self._changed:
            self._due[subscription] = run_id
            self._changed.notify()

    def _serve(self) -> None:
        with ExitStack() as stack:
            opened = cache(lambda: stack.enter_context(Store.open(self._location)))
            catalog = Catalog(lambda hash: opened().contents.read(hash))
            while due := self._take_due():
                began = time.thread_time()
                for subscription, run_id in due.items():
                    last = subscription.last
                    self._deliver(subscription, run_id, opened, catalog)
                    if last is not None and not last.done():
                        last.set_result(None)
                if not self._closing:
                    self._hurry.wait(max((time.thread_time() - began) * _REST_FACTOR, _LEAST_REST_SECONDS))

    def _take_due(self) -> dict[_Subscription, str]:
        with self._changed:
            self._changed.wait_for(lambda: self._due or self._closing)
            self._hurry.clear()
            due, self._due = self._due, {}
            return due

    def _deliver(
        self, subscription: _Subscription, run_id: str, opened: Callable[[], Store], catalog: Catalog
    ) -> None:
        try:
            if subscription.follower is None:
                row = opened().runs.get(run_id)
                subscription.follower = Follower(HistoryReader(opened(), row.root), catalog, row, whole=True)
            follower = subscription.follower
            snapshot = snapshot_of(follower.catch_up(), follower.status)
        except Exception as error:
            return _warn_once(subscription, f'No snapshot of "{run_id}": {error}')
        for consumer in subscription.consumers if snapshot else ():
            began = time.monotonic()
            try:
                consumer(decode(encode(snapshot)))
            except BaseException as error:  # even `sys.exit()` must not end the feed of every run
                _warn_once(subscription, f'A snapshot of "{run_id}" was not delivered: {error!r}')
            if time.monotonic() - began > _SLOW_SECONDS:
                _warn_once(
                    subscription, f'The snapshots of "{run_id}" are taken slowly, so some are left out.'
                )
        return None


def _warn_once(subscription: _Subscription, message: str) -> None:
    if message not in subscription.warned:
        subscription.warned.add(message)
        _log.warning("%s", message)


def file_writer(path: str | os.PathLike[str]) -> Consumer:
    """Replaces the file in one step, so that a reader never sees half a snapshot."""
    path = os.path.abspath(path)
    return lambda snapshot: save([encode(snapshot), b"\n"], path)
