"""Over a lineage, no `undo` runs twice for one effect, and none after a `commit`. It has only the events."""

from playhead.history import events
from playhead.values.positions import enclosing


class Undoing:
    """A step is known by `key`, its identity over the lineage."""

    def __init__(self):
        self._undone = set()  # and not done since
        self._only_held = set()  # runs with positions
        self._kept, self._forced = {}, set()  # by top-level run: what has completed and is not undone
        self._committed = set()

    def note(self, run, key, event, workfile):
        step = run, event.step
        match event:
            case events.Injected(hold=True):
                self._only_held.add(step)
            case events.AttemptStarted() | events.Settled() | events.Confirming() | events.Released():
                self._only_held.discard(step)
                self._undone.discard(key)
            case events.StepEnded(status="completed") if (
                _is_undoable(workfile, event.step) and "/" not in run
            ):
                self._kept.setdefault(run, {})[event.step] = key
            case events.Undone():
                assert not (step in self._only_held and key in self._undone), f"undoing: {step} once more"
                assert key not in self._committed, f"undoing: {step}, which was committed"
                kept = self._kept.get(run, {})
                for position in [p for p in kept if event.step in (p, *enclosing(p))]:
                    self._committed.discard(kept.pop(position))

    def note_reversal(self, key):
        """Something in its `undo` has taken effect."""
        self._undone.add(key)

    def note_run(self, run, event):
        """What a failure has left as it was, a commit covers."""
        if isinstance(event, events.CancelRequested) and event.reason == "force":
            self._forced.add(run)
        elif isinstance(event, events.RunEnded) and event.error and run not in self._forced:
            is_of_steps = event.error["message"] == "at the last"  # `output` and `finally` undo nothing
            self._committed.update(self._kept.get(run, {}).values() if is_of_steps else ())

    def redo(self):
        self._committed.clear()


def _is_undoable(workfile, position):
    roles = [workfile.holders[id][1] for id in position.split(".") if not id.isdigit()]
    step = workfile.step_at(position)
    return step.undo and not step.commit and set(roles) == {"body"}
