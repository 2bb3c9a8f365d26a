"""What attempts need of the store, which lies above this package. `runtime/host/services.py` has it."""

from collections.abc import Callable
from typing import BinaryIO, Protocol

from playhead.definition.pinned import Workfile
from playhead.values.json import Json


class State(Protocol):
    """As `store.state` has it."""

    def lend(self, workflow: str, key: str, root: str) -> bytes | None: ...
    def has_receipt(self, attempt: str) -> bool: ...
    def put_once(
        self,
        workflow: str,
        key: str,
        value: bytes | None,
        attempt: str,
        root: str,
        check: Callable[[bytes | None], None],
    ) -> None: ...


class Services(Protocol):
    """Each may raise a PlayheadError. The two for files block, and may be called on any thread."""

    @property
    def state(self) -> State: ...
    def keep_file(self, run_id: str, source: BinaryIO, as_of: int | None) -> tuple[str, int]:
        """With `as_of`, raises UnknownRun unless the run that had this id then is still there."""

    def copy_file(self, run_id: str, hash: str, target: BinaryIO) -> None: ...
    @property
    def detach(self) -> Callable[[str, str, Workfile, dict[str, Json]], str]: ...
    def close(self) -> None: ...
    def detached(self, key: str, callee: Workfile) -> str | None: ...
