"""What a successor took over and no event restates: how far its loops had come, and how steps had ended."""

from collections import ChainMap, Counter

from msgspec import Struct

from playhead.values.json import Json
from playhead.values.positions import enclosing, inside, last_name
from playhead.views.nodes import Iterations

_LOOPS = ("ForEachFrame", "RepeatFrame", "StatesFrame")


class CarriedLoop(Struct):
    total: int | None
    begun: int
    done: int
    failed: int
    items: list[Json]  # of a `for_each`

    def counts(self) -> Iterations:
        return Iterations(self.total, self.begun, self.done, self.failed)


class Carried(Struct):
    loops: dict[str, CarriedLoop]  # by position
    under_way: set[str]  # the positions of steps
    results: dict[str, Json] = {}  # of the steps that are being undone or are next, and those around them
    cause: str | None = None  # the top-level step at which its `steps` have failed or were cancelled


def carried_in(frames: Json) -> Carried:
    """From `run_started`, whose records are those of `machine.frames`."""
    records, carried = frames[0], Carried({}, set())
    live = Counter(references.get("parent") for kind, _, references, _ in records if kind == "BlockFrame")
    _, _, references, root = records[0]
    if root.get("phase", "queued") not in ("queued", "steps"):
        for id, result in [*_results(records, references["scope"]).items()][-1:]:  # it was the last to end
            if result["status"] in ("failed", "cancelled"):
                carried.cause, carried.results[id] = id, result
    for number, (kind, _, references, values) in enumerate(records):
        if kind == "Envelope":
            carried.under_way.add(values["position"])
        elif kind == "Undoable":
            _note_endings(carried, values["position"], _results(records, references["scope"]))
        elif kind == "BlockFrame" and (parent := records[references["parent"]])[0] == "UndoFrame":
            _note_endings(carried, parent[3]["position"], _results(records, references["scope"]))
        elif kind in _LOOPS and (begun := values.get("begun", 0)):
            items, failed = values.get("items", []), len(values.get("failures", ()))
            total = len(items) or values.get("count")
            carried.loops[values["position"]] = CarriedLoop(total, begun, begun - live[number], failed, items)
    return carried


def _results(records: list[Json], scope: int | None) -> ChainMap[str, Json]:
    found = []
    while scope is not None:
        found.append(records[scope][3].get("results") or {})
        scope = records[scope][2].get("outer")
    return ChainMap(*found)


def _note_endings(carried: Carried, position: str, results: ChainMap[str, Json]) -> None:
    for around in (*enclosing(position), position):
        if around not in carried.results and (result := results.get(last_name(around))):
            carried.results[around] = result
            for failure in result.get("failures", ()):
                carried.results[inside(around, failure["index"])] = {
                    "status": "failed",
                    "error": failure["error"],
                }
