"""In a fork, an item of a loop may have another index. What was addressed to it goes along."""

from msgspec import Struct

from playhead.values.positions import address_of, address_parts, renumbered


class Renumbering(Struct):
    loop: str  # its address
    moves: dict[int, int]

    def of(self, run: str, position: str | None = None) -> tuple[str, str | None]:
        run, moved = address_parts(renumbered(address_of(run, position or ""), self.loop, self.moves))
        return run, position and moved
