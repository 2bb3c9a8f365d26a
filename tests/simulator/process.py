"""One engine's process: a real host and runner on a connection of their own, whose commits can go wrong."""

import time
from contextlib import contextmanager, suppress
from contextvars import copy_context
from functools import partial

from playhead.lineage.past import heir_of
from playhead.lineage.upgrading import obey
from playhead.runtime.host.host import Host
from playhead.runtime.host.runner import Runner
from playhead.runtime.workers.publishing import Publisher
from playhead.values.errors import PlayheadError, StoreError

from .loop import Killed, Life


class Process:
    def __init__(self, scene, name, interfere, skew=0):
        """`interfere()` lets others act between two statements of this process."""
        self.name, self.life = name, Life()
        self._scene, self._interfere = scene, interfere
        self._store = store = scene.open_store()
        self._real_commit, store.commits.commit = store.commits.commit, self._commit
        self._real_append, store.commits._append_alone = store.commits._append_alone, self._append_alone
        self._excused = set()  # the trees that a fault may end with an error
        world = scene.world(scene)
        self.clock = lambda: scene.loop.clock() + skew
        self._publisher = Publisher(store, scene.catalog, self.clock)
        self.host = self.life.call(Host, store, world, self.clock, self._publisher.hand_on, None, self._obey)
        self.host._context = self.life.call(copy_context)  # what it schedules belongs to this life too
        self.host.slots.total = scene.slots
        self._runner = Runner(
            self.host,
            scene.catalog,
            world,
            partial(heir_of, store, scene.catalog),
        )

    @property
    def awake(self):
        return not self.life.dead and self.life.backlog is None

    def begin(self, id, started, policy):
        return self.life.call(lambda: self._watch(self._runner.begin(id, started, policy)))

    def take_up(self, id, how):
        return self.life.call(lambda: self._watch(self._runner.take_up(id, how)))

    def fence(self, id):
        self._excused.add(self.host.trees.get(id))

    def kill(self):
        if not self.life.dead:
            self.life.dead = True
            self._store.close()
            while self._scene.store.database.is_present(self.host.owner):  # a server sees it a moment later
                time.sleep(0.001)

    def _watch(self, owned):
        def when_over(over):
            error = over.exception()
            self._scene.note("let go", self.name, owned.id, *[type(error).__name__] * bool(error))
            if error and not (owned in self._excused and isinstance(error, PlayheadError)):
                raise error

        if owned:
            owned.over.add_done_callback(when_over)
        return owned

    def _commit(self, owner, changes):
        scene, database = self._scene, self._store.database
        if scene.strikes("interference before commit"):
            self._interfere(self)
        self._crash_if("crash before commit")
        if scene.strikes("locked store"):
            raise database.busy()
        trees, receipts = [self.host.trees[change.tree] for change in changes], {}
        database.writing = lambda: self._faulty_transaction(trees)
        try:
            receipts = self._real_commit(owner, changes)
        finally:
            vars(database).pop("writing", None)
            with scene.loop.checking():
                for change, owned in zip(changes, trees, strict=True):
                    scene.witness.after_commit(self, change, receipts.get(change.tree), owned.tree)
        self._crash_if("crash after commit")
        if scene.strikes("interference after commit"):
            self._interfere(self)
        return receipts

    def _obey(self, tree, owner):
        database = self._store.database
        self._scene.note("hand over", self.name, tree)
        database.writing = lambda: self._faulty_transaction([])
        try:
            obey(self._store, self._scene.catalog, tree, owner, self.clock())
        finally:
            vars(database).pop("writing", None)
        self._crash_if("crash after commit")

    def _append_alone(self, change):
        """In a transaction, which can be made to fail. One that writes nothing is left before that."""
        with suppress(LookupError), self._store.database.writing():
            if not self._real_append(change):
                raise LookupError
            return True
        return False

    @contextmanager
    def _faulty_transaction(self, trees):
        database = self._store.database
        faulty = vars(database).pop("writing")  # a transaction inside this one is part of it
        try:
            with database.writing():
                yield
                self._fail_if("failed commit", trees)
            self._fail_if("uncertain commit", trees)
        finally:
            database.writing = faulty

    def _fail_if(self, fault, trees):
        if self._scene.strikes(fault):
            self._excused.update(trees)
            raise StoreError(f"The store cannot be written: {fault}.")

    def _crash_if(self, fault):
        if self._scene.strikes(fault):
            self.kill()
            raise Killed
