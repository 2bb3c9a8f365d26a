"""The large trees that this process has parked, for as long as nobody else has had them."""

from typing import TYPE_CHECKING

from msgspec import Struct

from playhead.history.packing import Packer
from playhead.runtime.tree.tree import Tree
from playhead.store.records import Receipt

if TYPE_CHECKING:
    from playhead.runtime.host.owned_tree import OwnedTree

FEWEST_STEPS = 100  # under way. A smaller tree is loaded quickly enough.
_MOST_TREES = 4


def is_large(tree: Tree) -> bool:
    return len(tree.top.machine.active) + len(tree.runs) + len(tree.resting or ()) >= FEWEST_STEPS


class Parked(Struct):
    tree: Tree
    packer: Packer
    epoch: int
    seen: int


class ParkedTrees:
    def __init__(self) -> None:
        self._trees: dict[str, Parked] = {}

    def keep(self, owned: "OwnedTree") -> None:
        tree = owned.tree
        if is_large(tree) and not (
            tree.draining or tree.halted or tree.children.remote or owned.throttle or tree.overruns
        ):
            self._trees[owned.id] = Parked(tree, owned.packer, owned.epoch, owned.seen)
            if len(self._trees) > _MOST_TREES:
                del self._trees[next(iter(self._trees))]

    def take(self, id: str, receipt: Receipt) -> Parked | None:
        parked = self._trees.pop(id, None)
        return parked if parked and parked.epoch + 1 == receipt.epoch else None
