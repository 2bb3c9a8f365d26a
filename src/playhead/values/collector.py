"""Python's collector of cycles, which is set off by how many objects are made and not by garbage."""

import gc
import sys

_USUAL_THRESHOLDS = (700, 2000)  # before Python 3.13, and since
_ROOMY_THRESHOLD = 50_000


def make_room() -> None:
    """A worker's 200 runs are tens of thousands of objects. Unless the program has its own threshold."""
    if gc.get_threshold()[0] in _USUAL_THRESHOLDS:
        gc.set_threshold(_ROOMY_THRESHOLD)


class Uncollected:
    """For `with`: brief work that makes many objects, which the collector would walk again and again."""

    def __enter__(self) -> None:
        self._was_enabled = gc.isenabled()
        if self._was_enabled:  # or another thread may enable it just before, and it would stay off
            gc.disable()

    def __exit__(self, *_: object) -> None:
        if self._was_enabled:
            gc.enable()


class Importing(Uncollected):
    """For `with`: imports, whose objects last. They join the oldest generation without being walked."""

    def __enter__(self) -> None:
        super().__enter__()
        self._modules = len(sys.modules)

    def __exit__(self, *_: object) -> None:
        if len(sys.modules) > self._modules and not gc.get_freeze_count():  # what the program froze stays so
            gc.freeze()
            gc.unfreeze()
        super().__exit__()
