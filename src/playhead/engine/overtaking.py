"""What will cut a step short as soon as its run goes on, and so comes before any decision on that step."""

from playhead.definition.pinned import Workfile
from playhead.definition.workflow import is_race
from playhead.lineage.sites import sites_of
from playhead.runtime.tree.live_run import LiveRun
from playhead.runtime.tree.mailbox import Wait
from playhead.runtime.tree.messages import Cancel
from playhead.values.positions import (
    depth_of,
    enclosing,
    is_at_or_under,
    is_within,
    last_name,
    parted,
    place_of,
    without_visits,
)

_SHELTERS = ("undo", "finally")  # only a forced cancellation reaches into these from outside


def cancels(cancel: Cancel, addressee: str, top: Workfile, run_id: str, position: str) -> bool:
    if not is_within(run_id, addressee):
        return False
    sites = sites_of(top, without_visits(place_of(run_id, position)))
    below = (site for site in sites if depth_of(site.run) >= depth_of(addressee))
    return cancel.force or not any(site.role in _SHELTERS for site in below)


def passed_deadline(run: LiveRun, position: str, now: int) -> int | None:
    """The step's own, or that of one around it."""
    holders = run.machine.workfile.holders
    for around in reversed([*enclosing(position), position]):
        envelope, name = run.machine.active.get(around), last_name(around)
        for frame in (envelope, envelope.body) if envelope else ():  # a `call` times each child itself
            if frame and frame.purpose == "timeout" and frame.due < now:
                return frame.due
        if name in holders and holders[name][1] in _SHELTERS:
            return None
    return passed_deadline(run.parent, run.position, now) if run.parent else None


def wins_against(taker: Wait, rival: Wait) -> bool:
    """Whether `taker` is all that is left of a branch in a race, and `rival` is in another."""
    race, name = parted(taker.listen.position)
    step = taker.run.machine.workfile.steps.get(last_name(race))
    return (
        step is not None
        and is_race(step)
        and getattr(step, "quorum", 1) == 1
        and any(block and block[-1].id == name for block in step.blocks())
        and is_at_or_under(place_of(rival.run.id, rival.listen.position), place_of(taker.run.id, race))
        and not any(
            site.role in _SHELTERS
            for site in sites_of(rival.run.machine.workfile, rival.listen.position)
            if site.place.startswith(race + ".")
        )
    )
