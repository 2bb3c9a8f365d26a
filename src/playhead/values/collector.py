"""Python's collector of cycles, which is set off by how many objects are made and not by garbage."""

import gc


class Uncollected:
    """For `with`: brief work that makes many objects, which the collector would walk again and again."""

    def __enter__(self) -> None:
        self._was_enabled = gc.isenabled()
        gc.disable()

    def __exit__(self, *_: object) -> None:
        if self._was_enabled:
            gc.enable()
