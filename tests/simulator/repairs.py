"""Forks runs that have ended, as an operator would: with edits, twice at once, and after pruning."""

import json
import tempfile
from pathlib import Path

from playhead.lineage import forking
from playhead.lineage.planning import rehearse
from playhead.resolve.resolver import resolve
from playhead.store.pruning import prune
from playhead.values.errors import InvalidFile, InvalidInput, RunStateError

from .editing import Version, edited


def resolved(scene, files, name="main.yaml"):
    with tempfile.TemporaryDirectory() as folder:
        for file, document in files.items():
            Path(folder, file).write_text(json.dumps(document))
        return scene.catalog.add(resolve(Path(folder, name)).pinned)


class Repairs:
    def __init__(self, scene, first, files, edits=None):
        self._scene, self._dice, self._edits = scene, scene.dice, edits
        self.runs = [first]
        self._version = Version(files)

    def fork(self):
        """The new run's id, or None if there was nothing to do."""
        scene, dice, source = self._scene, self._dice, self.runs[-1]
        how, version = forking.Mending(), self._version
        is_complete = scene.witness.status(source) == "completed"
        if dice.chance(0.7 if is_complete or self._edits else 0.4):
            version = self._edit(how)
        if (places := list(scene.lineages.began.get(source, ()))) and dice.chance(
            0.3 if is_complete else 0.1
        ):
            how.redo_from = dice.choice(places)
        try:
            fork, twin = self._prepare(how, version), dice.chance(0.1) and self._prepare(how, version, "twin")
        except RunStateError:
            assert is_complete and how.redo_from is None, f"progress: {source} cannot be forked"
            return None
        scene.lineages.plans[fork.id] = rehearse(scene.catalog, fork)
        forking.create(scene.store, scene.catalog, fork)
        self._note(fork, how, version)
        if twin:
            try:
                forking.create(scene.store, scene.catalog, twin)
            except RunStateError:
                scene.note("refused a second fork")
            else:
                raise AssertionError(f"lineage: {source} has two unfinished forks")
        if dice.chance(0.2):
            scene.note("prune")
            prune(scene.store.database, scene.loop.clock())
            assert all(map(scene.store.runs.find, self.runs)), "lineage: part of it was pruned"
        return fork.id

    def _edit(self, how):
        version = edited(self._dice, self._version, edits=self._edits)
        try:
            how.pinned, how.folder = resolved(self._scene, version.files), "/"
        except InvalidFile:
            return self._version
        self._scene.note("edit", version.rename, version.drop, version.shifts)
        return version

    def _prepare(self, how, version, suffix=""):
        """It says what became of a step only when it is asked to."""
        scene, id = self._scene, f"{self.runs[0]}-{len(self.runs)}{suffix}"
        try:
            return forking.prepare(
                scene.store, scene.catalog, self._dice.choice(self.runs), id, how, scene.loop.clock()
            )
        except InvalidInput as error:
            assert (version.rename or version.drop) and not (how.rename or how.drop), f"progress: {error}"
        scene.note("refused an effect with no counterpart")
        how.rename, how.drop = version.rename, version.drop
        return self._prepare(how, version, suffix)

    def _note(self, fork, how, version):
        scene, source = self._scene, self.runs[-1]
        scene.note("fork", source, fork.id, how.redo_from)
        lineages = scene.lineages
        lineages.first[source] = lineages.first[fork.id] = self.runs[0]
        scene.publications.note_fork(fork.id)
        if version is not self._version and not how.rename:
            scene.publications.note_new_children(fork.id, version.rename)
        lineages.shifts[fork.id] = version.shifts
        if how.redo_from is not None:
            scene.note("redo")
            lineages.redo(source, how.redo_from)
        scene.ledger.carry_signals(source, fork.id, fork.signals)
        scene.witness.discover(fork.id)
        self.runs.append(fork.id)
        self._version = version
