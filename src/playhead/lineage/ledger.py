"""What a lineage has done, by place. A stored format: add a field only at the end and with a default.

A key is a place without visits, and perhaps `#` and a label. The ledger is kept among its fork's large
values, in pages that are read when they are needed, so a wake costs the same however long the past is.
"""

import zlib
from collections.abc import Iterator
from typing import Literal, TypeVar

from msgspec import Struct, structs

from playhead.history.events import ChildStarted, Event, StopAfter
from playhead.history.packing import Packer
from playhead.values.json import Json

_ENTRIES_PER_PAGE = 64

# The instant and the `run` that an expression saw. They differ by nature from one run to the next.
AsOf = tuple[int, dict[str, Json]]


class Entry(Struct):
    order: int  # rises through the lineage


class Work(Entry):
    """An attempt that has or may have taken effect, or an event that was emitted."""

    run: str
    action: str
    # `doubtful`: its undo began and did not succeed. `undone` is also what was asked for again.
    state: Literal["certain", "possible", "doubtful", "undone"]
    idempotent: bool = False
    arguments: Json = None
    means: str | None = None  # a hash of its script or connector; None if the request is not known
    as_of: AsOf | None = None
    result: Json = None
    code: str | None = None
    key: str | None = None  # for as long as a repeat must carry it
    outdates: int = 0
    unanswered: bool = False  # it may still land, even after its undo
    sealed: bool = False  # it was done before an upgrade, and stands whatever the new file would ask
    since: int | None = None  # when its first attempt began, if it could be confirmed or its key runs out
    undo_ran: bool = False  # since it was last made
    links: list[str] | None = None  # the ids of those that it sent, if they are known

    @property
    def binds(self) -> bool:
        """Whether doing it again would repeat an effect."""
        return self.state != "undone" and not self.idempotent


class Taken(Entry):
    """An event that a wait took."""

    name: str
    match: Json
    call: Json
    payload: Json
    as_of: AsOf | None = None
    sealed: bool = False
    actor: str | None = None


class Sealed(Entry):
    """A step that was reached before an upgrade, and what of it stands."""

    past: dict[str, Json]


class Moment(Entry):
    """When a step's expressions were computed, and the timer that they set."""

    as_of: AsOf
    purpose: str | None = None
    due: int = 0
    fired: bool = False
    sealed: bool = False


class Handled(Entry):
    """A failure that stands: an `on_error` block stood in for the step, or later steps acted on it."""

    error: Json
    results: Json
    failures: Json
    commit: bool
    stop: bool
    binds: bool = False  # the block had effects that stand
    went_on: bool = False  # there was no block: `continue` or `tolerate` let the run go on
    completed: bool = False  # the block has run to its end, in any run


class Lost(Entry):
    """An attempt whose failure stands: it lost a race, or was a tool call that its model went on from."""

    error: Json
    binds: bool = False  # the race had an effect after it that stands


class Spared(Entry):
    """A step with `undo` that a `commit` came after."""


class Given(Entry):
    """An output from `--inject` or a snapshot."""

    output: Json


class Listed(Entry):
    """The items of a `for_each`, by which its iterations are known."""

    hashes: list[str]  # after its own come those that have left the list, whose entries are kept
    length: int
    replaced: list[list[int]] = []  # an item's index, and that of the one that it took the place of


class Index(Entry):
    """Finds work that may come at another index than before. It is made anew for each ledger."""

    found: Json


Entries = dict[str, Entry]
E = TypeVar("E", bound=Entry)

HANDLED, GIVEN, TAKEN, LISTED, SEALED = "#on_error", "#given", "#event", "#items", "#sealed"
LOST, SPARED = "#lost", "#commit"
_KINDS = {kind.__name__: kind for kind in Entry.__subclasses__()}


def moment_label(kind: type[Event], iterations: int) -> str:
    """A step computes when it begins, after each iteration, when it calls, and when it has ended."""
    return {ChildStarted: "call", StopAfter: "end"}.get(kind, str(iterations))


def place_in(key: str) -> str:
    return key.partition("#")[0]


class Ledger:
    def __init__(self, packer: Packer, hash: str) -> None:
        self._packer = packer
        directory, self._page_hashes = packer.unshelve(hash)
        self.end: int = directory[0]  # above every order
        self._pages: dict[int, tuple[dict[str, Json], dict[Json, str]]] = {}

    @classmethod
    def store(cls, packer: Packer, entries: Entries, end: int) -> str:
        """Gives its hash. The packer has what must be committed."""
        count = len(entries) // _ENTRIES_PER_PAGE + 1
        pages: list[tuple[dict[str, Json], list[Json]]] = [({}, []) for _ in range(count)]
        for key, entry in entries.items():
            (page, links), row = (
                pages[_page_of(key, count) - 1],
                [type(entry).__name__, *structs.astuple(entry)],
            )
            if hash := packer.link_to(row):
                links.append([hash, key])
            page[key] = None if hash else row
        links = [[packer.shelve(*page), number] for number, page in enumerate(pages, 1)]
        return packer.shelve([end, *[None] * count], links)

    def get(self, key: str, kind: type[E]) -> E | None:
        page, links = self._page(_page_of(key, len(self._page_hashes)))
        if key not in page:
            return None
        name, *fields = self._packer.load(links[key]) if key in links else page[key]
        return entry if isinstance(entry := _KINDS[name](*fields), kind) else None

    def entries(self) -> Iterator[tuple[str, Entry]]:
        """Without its index."""
        for number in self._page_hashes:
            for key in self._page(number)[0]:
                if (entry := self.get(key, Entry)) and not isinstance(entry, Index):
                    yield key, entry

    def _page(self, number: int) -> tuple[dict[str, Json], dict[Json, str]]:
        if number not in self._pages:
            self._pages[number] = self._packer.unshelve(self._page_hashes[number])
        return self._pages[number]


def _page_of(key: str, count: int) -> int:
    return zlib.crc32(key.encode()) % count + 1
