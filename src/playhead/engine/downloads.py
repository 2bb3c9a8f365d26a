"""Files on their way out of a run."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from typing import BinaryIO

from playhead.engine.arguments import Path
from playhead.runtime.reader import HistoryReader
from playhead.store.store import Store
from playhead.values.errors import InvalidInput, UnknownFile
from playhead.values.files import files_in, is_file
from playhead.values.json import Json, preview
from playhead.values.suggest import did_you_mean


def files_of(store: Store, run_id: str) -> list[Json]:
    """Those in its history and its descendants' whose bytes it may read, as they first appear."""
    head, found = store.runs.get(run_id), dict[tuple[str, str], Json]()
    if not (held := set(store.files.held(head.root))):
        return []
    reader = HistoryReader(store, head.root)
    for row in (head, *store.runs.descendants(head)):
        for event in reader.events(row.id):
            for file in files_in([getattr(event, field) for field in event.values]):
                if file["hash"] in held:
                    found.setdefault((file["hash"], file["name"]), file)
    return list(found.values())


def copy_file(store: Store, run_id: str, file: Json, to: Path | BinaryIO) -> None:
    root, hash = store.runs.get(run_id).root, _hash_of(store, run_id, file)
    if not (hash.isprintable() and store.files.has(root, hash)):
        raise UnknownFile(
            f'Run "{run_id}" does not have the bytes of {preview(hash)}. That is data which only looks like '
            "a file, or the run was imported without its files."
        )
    parts = store.files.read(root, hash)
    if isinstance(to, str | os.PathLike):
        save(parts, to)
    else:
        to.writelines(parts)


def _hash_of(store: Store, run_id: str, file: Json) -> str:
    if is_file(file):
        return str(file["hash"])
    if not isinstance(file, str):
        raise InvalidInput(f"{preview(repr(file))} is not a file. Give a file's value, its hash or its name.")
    if file.startswith("sha256:"):
        return file
    files = files_of(store, run_id)
    hashes: list[str] = [one["hash"] for one in files if one["name"] == file]
    if not hashes:
        advice = did_you_mean(file, (one["name"] for one in files)) or f"See: playhead download {run_id}"
        raise UnknownFile(f'Run "{run_id}" has no file {preview(file)}. {advice}')
    if hashes[1:]:
        raise InvalidInput(
            f'Run "{run_id}" has {len(hashes):,} files named {preview(file)}. '
            f"Give the hash of one. See: playhead download {run_id}"
        )
    return hashes[0]


def save(parts: Iterable[bytes], path: Path) -> None:
    """In one step: damage shows only after the last part, and must leave nothing that passes for the file."""
    if os.path.exists(path) and not os.path.isfile(path):  # such as a pipe, which must not be replaced
        with open(path, "wb") as stream:
            return stream.writelines(parts)
    path = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(path), f".playhead-{os.urandom(8).hex()}")
    try:
        with open(draft, "xb") as file:
            with suppress(FileNotFoundError):
                os.chmod(draft, stat.S_IMODE(os.stat(path).st_mode))
            file.writelines(parts)
        return os.replace(draft, path)
    except OSError as error:
        raise InvalidInput(f"{path} cannot be written: {error.strerror}.") from None
    finally:
        with suppress(OSError):
            os.unlink(draft)
