"""Moves a fork's letters, links and heard events along with the items of a loop, as that begins."""

from playhead.runtime.tree.messages import Delivered, decode_message
from playhead.runtime.tree.renumbering import Renumbering
from playhead.store import handover
from playhead.store.store import Store
from playhead.values.json import encode
from playhead.values.positions import under_root


def readdress(store: Store, tree: str, lineage: str, renumberings: list[Renumbering]) -> None:
    """In the commit that has the loops' first iterations, before all else that it stores."""

    def moved(run: str, position: str | None = None) -> tuple[str, str | None]:
        for renumbering in renumberings:
            run, position = renumbering.of(run, position)
        return run, position

    for letter in store.inbox.letters(tree):
        message = decode_message(letter.data)
        position = message.position if isinstance(message, Delivered) else None
        if (address := moved(letter.run, position)) != (letter.run, position):
            if isinstance(message, Delivered):
                message.position = address[1] or ""
            store.inbox.rewrite(tree, letter.number, address[0], encode(message))
    for link in store.links.of_use(tree):
        if (address := moved(link.run, link.position)) != (link.run, link.position):
            store.links.move(link.id, *address)
    names = handover.hearers(store, lineage)
    handover.move_hearers(store, {n: under_root(lineage, moved(under_root(tree, n))[0]) for n in names})
