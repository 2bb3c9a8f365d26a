"""The pages that list every failure of a run, and what it did and did not undo."""

from typing import NamedTuple

from playhead.engine.history_browser import StoredTape
from playhead.server.callers import AnyRequest
from playhead.server.pages.rendering import page, render
from playhead.server.pages.site import Page, Site, query_number, query_text
from playhead.values.json import Json
from playhead.views.incidents import UNDO_KINDS, Incident, Kind

_PAGE = 100
_KINDS: dict[str, tuple[Kind, ...]] = {"failures": ("failed",), "undo": UNDO_KINDS}


class Row(NamedTuple):
    kind: Kind
    run_id: str
    position: str
    error: Json


async def incidents_page(verb: str, site: Site, request: AnyRequest, run_id: str) -> Page:
    """`under` is the position of a loop or a call, and `only` one kind."""
    at, under, only = query_number(request, "at"), query_text(request, "under"), query_text(request, "only")
    skip, context = query_number(request, "skip") or 0, site.context(request)

    def rendered(tape: StoredTape) -> str:
        moment = tape.moment(at)
        kinds = [kind for kind in _KINDS[verb] if only in ("", kind)]
        found = [(kind, incident) for kind in kinds for incident in moment.incidents(kind, under)]
        return render(
            "incidents.html",
            run_id=run_id,
            verb=verb,
            query={"at": at, "under": under, "only": only},
            rows=[_row(tape, *pair) for pair in found[skip : skip + _PAGE]],
            total=len(found),
            skip=skip,
            size=_PAGE,
            unread=moment.unread_children(),
            time=moment.event.at if moment.seq < tape.index.length else None,
            **context,
        )

    return page(await site.tapes.read(run_id, rendered))


def _row(tape: StoredTape, kind: Kind, incident: Incident) -> Row:
    error = None
    if kind == "failed":
        owner = tape.descendant(incident.child) if incident.child else tape
        error = owner.value(incident.own_seq, "error")
    return Row(kind, incident.child or tape.run_id, incident.position, error)
