"""Publishes events, and checks who hears them. Order here is the order of commits, never a clock's."""

import re

from playhead.runtime.host.publication import Publication
from playhead.runtime.workers.publishing import Publisher
from playhead.values.json import encode

from .editing import original, shifted

_EDITS = re.compile(r"r+(?=[.@])|\bw\d+r*\.")  # what renaming and wrapping add to a position


class Publications:
    def __init__(self, scene):
        self._scene = scene
        self._events = []
        self._began, self._listening = {}, {}  # how many had been published, by run and by wait
        self._first_listening = {}  # the same, over a lineage
        self._heard = {}  # by run: the events that it has taken

    def publish(self, name, colour, skew):
        scene, dice = self._scene, self._scene.dice
        payload = {"publication": len(self._events), "colour": colour, "data": dice.datum()}
        scene.note("publish", name, len(self._events), colour)
        self._events.append(event := Publication(name, payload, scene.loop.clock() + skew))
        if dice.chance(0.5):
            Publisher(scene.store, scene.catalog, scene.loop.clock).publish(event)
        else:  # as when whoever emitted it died before handing it on
            scene.store.published.add(encode(event))

    def hand_on(self):
        publisher = Publisher(self._scene.store, self._scene.catalog, self._scene.loop.clock)
        while publisher.hand_on():
            pass

    def note_run(self, run):
        self._began[run] = self._began.setdefault(self._hearer(run), len(self._events))

    def note_fork(self, fork):
        """Its children are first visits, and go on from all that the earlier visits have had."""
        lineage = self._hearer(fork) + "/"
        for name in [name for name in self._began if name.startswith(lineage)]:
            if (first := re.sub(r"@\d+", "@1", name)) != name:
                self._heard.setdefault(first, set()).update(self._heard.pop(name, ()))
                self._began.setdefault(first, self._began.pop(name))
        for name in [name for name in self._first_listening if name.startswith(lineage)]:
            first, since = re.sub(r"@\d+", "@1", name), self._first_listening.pop(name)
            self._first_listening[first] = min(since, self._first_listening.get(first, since))

    def note_new_children(self, fork, ids):
        """A loop or a call has another id, and the fork was not told: its children have had nothing."""
        lineage = self._hearer(fork) + "/"
        for id in map(original, ids):
            for name in [name for name in self._began if name.startswith(lineage)]:
                if re.search(rf"[/.]{id}(\.-?\d+\.|@)", name):
                    del self._began[name]
                    self._heard.pop(name, None)

    def note_wait(self, step):
        self._listening[step] = len(self._events)
        self._first_listening.setdefault(self._hearer("/".join(step) + "."), len(self._events))

    def note_taken(self, step, wait, ended):
        number, heard = ended.payload["publication"], self._heard.setdefault(self._hearer(step[0]), set())
        if not ended.injected:
            assert self._suits(number, wait), f"events: {number} is not for {step}"
            if number < self._listening[step]:
                self._scene.note("kept event", *step)
                is_carried = number >= self._first_listening[self._hearer("/".join(step) + ".")]
                assert (wait.match or is_carried) and number >= self._began[step[0]], (
                    f"events: {number} is too early for {step}"
                )
                assert number not in heard or self._shared(step, number), (
                    f"events: {step[0]} took {number} twice"
                )
        heard.add(number)

    def check_at_rest(self, waits):
        for step, wait in waits.items():
            first = self._began[step[0]] if wait.match else self._listening[step]
            heard = self._heard.get(self._hearer(step[0]), ())
            for number in range(first, len(self._events)):
                is_owed = number >= self._listening[step] or number not in heard
                assert not (is_owed and self._suits(number, wait)), f"events: {step} has missed {number}"

    def _shared(self, step, number):
        """Two waits were each sent it, and one of them had ended by then, and left it to a later one."""
        hearer = self._hearer(step[0])
        return (
            sum(
                self._hearer(run) == hearer and since <= number for (run, _), since in self._listening.items()
            )
            > 1
        )

    def _suits(self, number, wait):
        event = self._events[number]
        return event.name == wait.name and all(event.payload[k] == v for k, v in (wait.match or {}).items())

    def _hearer(self, run):
        (top, mark, inside), lineages = run.partition("/"), self._scene.lineages
        inside = shifted(inside, lineages.shifts.get(top, {}), -1)
        return lineages.first.get(top, top) + mark + _EDITS.sub("", inside)
