"""The `file` connector. Relative paths start from the workfile's folder."""

import errno
import glob as globbing
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated, Any, Literal, TypedDict

from msgspec import Meta

from playhead.connectors.api import ActionError, Context, PossibleEffect, action
from playhead.connectors.blocking_work import Errand
from playhead.connectors.builtin.file import formats, reading, sizes, splitting, tables, traces
from playhead.connectors.builtin.file.cells import DateOrder, DecimalMark, Kind
from playhead.connectors.builtin.file.columns import Columns
from playhead.connectors.builtin.file.formats import Format, Layout
from playhead.connectors.builtin.file.parts import Part, part_in
from playhead.connectors.builtin.file.reading import Workbook
from playhead.connectors.invocation import Invocation
from playhead.connectors.needs import Needs, is_absolute
from playhead.values.files import UNKNOWN_TYPE, File, FileValue, is_file
from playhead.values.json import Json

CONTRACT_VERSION = "1"

_PATH_ARGUMENTS = ("path", "to", "glob")

Path = Annotated[str, Meta(min_length=1, description="Absolute, or from the workfile's folder.")]
Source = Annotated[
    Annotated[str, Meta(min_length=1)] | FileValue,
    Meta(description="A file, or a path: absolute, or from the workfile's folder."),
]
Skip = Annotated[int, Meta(ge=0, description="How many lines to pass over first.")]
Kinds = Annotated[dict[str, Kind], Meta(min_length=1, description="The columns to give, each with its type.")]
Mark = Annotated[DecimalMark | None, Meta(description="Decides what 1,234 is.")]
Order = Annotated[DateOrder | None, Meta(description="Decides what 03/04/2027 is.")]
ChosenFormat = Annotated[Format | None, Meta(description="By default, from the path's suffix.")]
Delimiter = Annotated[str | None, Meta(description="The character between the cells of a CSV.")]
Encoding = Annotated[str, Meta(description="Such as utf-16 or cp1252.")]
RowKey = Annotated[str, Meta(min_length=1, description="In a table, a key to hold each row's number.")]
Raw = Annotated[bool, Meta(description="In a CSV, do not put ' before text that would start a formula.")]

_CODES = {
    errno.ENOENT: "not_found",
    errno.EACCES: "unauthorized",
    errno.EPERM: "unauthorized",
    errno.EROFS: "unauthorized",
    errno.EEXIST: "conflict",
    errno.ENOTEMPTY: "conflict",
    errno.EISDIR: "invalid_input",
    errno.ENOTDIR: "invalid_input",
    errno.ENAMETOOLONG: "invalid_input",
}


class Config(TypedDict):
    pass


class Written(TypedDict):
    path: str


def needs(arguments: Json, config: Json) -> Needs:
    if not isinstance(arguments, dict):  # one expression gives them all
        return Needs(folder=True)
    return Needs(
        folder=not all(is_absolute(arguments[name]) for name in _PATH_ARGUMENTS if name in arguments)
    )


@action(idempotent=True)
def read(
    context: Invocation,
    path: Source,
    format: Annotated[
        Literal[Format, Workbook] | None, Meta(description="By default, from the path's suffix.")
    ] = None,
    delimiter: Delimiter = None,
    encoding: Encoding = "utf-8",
    skip: Skip = 0,
    row_key: RowKey | None = None,
    sheet: Annotated[
        str | Annotated[int, Meta(ge=1)] | None, Meta(description="A name, or a place from 1.")
    ] = None,
    columns: Kinds | None = None,
    bad_rows: Annotated[
        Literal["fail", "keep"], Meta(description="With keep, gives {rows, bad_rows}.")
    ] = "fail",
    decimal_mark: Mark = None,
    date_order: Order = None,
    zone: Annotated[str | None, Meta(description="The time zone of instants that have no offset.")] = None,
) -> Any:
    """Read a file as text, lines, JSON, JSON Lines, YAML, CSV or a spreadsheet."""
    with _source(context, path, is_read_whole=True) as (source, name, part):
        keep = bad_rows == "keep"
        if not columns and (keep or decimal_mark or date_order or zone):
            raise ValueError("`bad_rows`, `decimal_mark`, `date_order` and `zone` need `columns`")
        wanted = (
            Columns(columns, keep, decimal_mark, date_order, reading.zone_named(zone)) if columns else None
        )
        data = sizes.content_of(source, sizes.SPLIT_IT)
        if format == "xlsx" or format == "ods" or (not format and reading.is_workbook(name, context)):
            return reading.workbook(data, sheet, skip, row_key, wanted)
        layout = Layout(format or (part.format if part else formats.by_suffix(name)), delimiter, encoding)
        if sheet is not None:
            raise ValueError(f"`sheet` is for xlsx and ods, and this is read as {layout.format}")
        if part:
            if skip not in (0, part.skip) or (delimiter and tables.checked(delimiter) != part.delimiter):
                raise ValueError("it is a part, so give this `skip` or `delimiter` to file.split")
            if layout.format == part.format == "csv":
                return reading.csv_part(data, part, row_key, wanted)
            layout, skip = Layout(layout.format, delimiter, "utf-8"), 0
        if wanted:
            return reading.typed_csv(data, layout, skip, row_key, wanted)
        return formats.parse(data, layout, skip, row_key)


@action(idempotent=True)
def split(
    context: Invocation,
    path: Source,
    rows: Annotated[int, Meta(ge=1, description="How many rows each part has, besides the header.")],
    format: Annotated[
        Literal["csv", "jsonl", "lines"] | None, Meta(description="By default, from the path's suffix.")
    ] = None,
    delimiter: Delimiter = None,
    encoding: Encoding = "utf-8",
    skip: Skip = 0,
    columns: Annotated[
        dict[str, Kind], Meta(min_length=1, description="As for read: they find the header, and are decided.")
    ]
    | None = None,
    decimal_mark: Mark = None,
    date_order: Order = None,
) -> list[File]:
    """Cut a CSV, or a file of lines, into files that are small enough to read."""
    with _source(context, path) as (source, name, part):
        if part:
            raise ValueError("it is a part already. Split the whole, with fewer `rows`.")
        if not columns and (decimal_mark or date_order):
            raise ValueError("`decimal_mark` and `date_order` need `columns`")
        wanted = Columns(columns, True, decimal_mark, date_order, None) if columns else None
        layout = Layout(format or formats.by_suffix(name), delimiter, encoding)
        cutter = splitting.Cutter(os.path.basename(name), rows, context.files.scratch)
        return splitting.split(source, layout, skip, wanted, cutter)


@action(idempotent=True, name="keep")
def keep_file(
    context: Context,
    path: Path,
    name: Annotated[str | None, Meta(description="By default, the path's.")] = None,
    media_type: Annotated[str | None, Meta(description="By default, from the name's suffix.")] = None,
) -> File:
    """Keep what is at a path now as a file, which later steps have on any worker."""
    with located(context, path) as source:
        if not stat.S_ISREG(os.stat(source).st_mode):
            raise ValueError("it is not a regular file, so it cannot be kept")
        open(source, "rb").close()  # a refusal gets its proper code here
        return File(source, name, media_type)


@action(idempotent=True)
def write(
    context: Invocation,
    path: Path,
    content: Any,
    format: ChosenFormat = None,
    delimiter: Delimiter = None,
    encoding: Encoding = "utf-8",
    raw: Raw = False,
) -> Written:
    """Create or replace a file, all at once."""
    errand = _errand(context)
    with located(context, path) as target:
        if not is_file(content):
            layout = formats.for_writing(path, content, format, delimiter, encoding, raw)
            file = File(formats.render(content, layout), None, UNKNOWN_TYPE)
        elif format or delimiter or encoding != "utf-8":
            raise ValueError("a file is written as it is. To convert it, write what file.read gives.")
        else:
            file = context.files.fetch_blocking(content)
        _replace(os.path.realpath(target), file, errand)
    return {"path": path}


@action
def append(
    context: Invocation,
    path: Path,
    content: Any,
    format: ChosenFormat = None,
    delimiter: Delimiter = None,
    encoding: Encoding = "utf-8",
    raw: Raw = False,
) -> Written:
    """Add text, lines, JSON Lines or CSV rows to the end of a file, creating it if need be."""
    import fcntl

    errand = _errand(context)
    with located(context, path) as target:
        if is_file(content):
            raise ValueError("a file cannot be appended. Append what file.read gives.")
        layout = formats.for_writing(path, content, format, delimiter, encoding, raw)
        formats.addition(content, layout, None)  # content that is refused leaves no empty file
        if not os.path.exists(target):
            errand.point_of_no_return()
            os.makedirs(os.path.dirname(target), exist_ok=True)
        with open(target, "a+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)  # of two first appends, only one may write the header
            data = formats.addition(content, layout, file)
            appends = traces.Appends(target, file.fileno())
            errand.point_of_no_return()
            with _changing(), file:  # closing writes what is still buffered
                with appends.noting(context.key, context.since or 0, data):
                    file.write(data)
                    file.flush()
                os.fsync(file.fileno())
    return {"path": path}


@append.confirm(after=0)
def _was_appended(context: Invocation, path: str) -> Written | None:
    import fcntl

    with located(context, path) as target:
        since = _since(context)
        if not os.path.isfile(target):
            if os.path.exists(target) or not traces.is_untouched(target, since):
                raise ActionError("conflict", "there is no such file now, but there may have been")
            return None
        with open(target, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if not traces.Appends(target, file.fileno()).has(context.key, since):
                return None
            os.fsync(file.fileno())  # the attempt may not have got that far
    return {"path": path}


@action(idempotent=True, name="list")
def list_paths(
    context: Context, glob: Annotated[str, Meta(min_length=1, description="Such as inbox/**/*.csv.")]
) -> list[str]:
    """The paths that match a pattern, sorted."""
    with located(context, glob):
        return sorted(set(globbing.iglob(glob, root_dir=context.folder, recursive=True)))


@action
def move(context: Invocation, path: Path, to: Path) -> Written:
    """Move or rename a file or a folder. It never replaces one."""
    import shutil

    errand = _errand(context)
    with located(context, path) as source:
        os.lstat(source)
    to = _destination(context, path, to)
    with located(context, to) as target:
        _make_folder(folder := os.path.dirname(target), errand)
        try:
            # A rename replaces what it finds, so no other move may come between the look and it.
            with traces.moving(source, context.key), traces.locked(os.path.realpath(folder)):
                if os.path.lexists(target):
                    advice = "Delete it first, or move to another name."
                    raise ActionError("conflict", f"it exists already. {advice}")
                errand.point_of_no_return()
                shutil.move(source, target)
        except OSError:
            if not os.path.lexists(target):
                raise
            with _changing():  # what cannot be renamed is copied, and then removed
                raise
        _sync_folder_of(target)
    return {"path": to}


@move.confirm(after=0)
def _was_moved(context: Invocation, path: str, to: str) -> Written | None:
    with located(context, path) as source:
        since, inside = _since(context), _destination(context, path, to)
        target, is_left = os.path.join(context.folder, inside), traces.is_marked(source, context.key)
        for place in (inside, to):  # `to` may be a folder only since the move
            if traces.is_marked(moved := os.path.join(context.folder, place), context.key):
                if is_left:
                    raise ActionError("conflict", f"it was copied to {place}, and is still here too")
                _sync_folder_of(moved)
                return {"path": place}
        # A folder that was copied in part has no mark yet, and would be taken for the one to move into.
        begun = os.path.join(context.folder, to) if os.path.isdir(source) else target
        is_clear = not os.path.lexists(begun) or traces.is_untouched(begun, since)
        if is_clear and (is_left or traces.is_untouched(source, since)):
            return None
        raise ActionError("conflict", f"it or {inside} has changed, and nothing shows whether by this step")


def _destination(context: Context, path: str, to: str) -> str:
    if to.endswith("/") or os.path.isdir(os.path.join(context.folder, to)):
        return os.path.join(to, os.path.basename(path.rstrip("/")))
    return to


def _since(context: Invocation) -> int:
    if context.since is None:
        raise ActionError("error", "the attempt was made by a step that could not be confirmed")
    return context.since


@action(idempotent=True)
def delete(context: Invocation, path: Path) -> Written:
    """Delete a file, if it is there."""
    errand = _errand(context)
    with located(context, path) as target, suppress(FileNotFoundError):
        errand.point_of_no_return()
        os.unlink(target)
        _sync_folder_of(target)
    return {"path": path}


@contextmanager
def located(context: Context, path: str) -> Iterator[str]:
    """Gives the whole path, and makes whatever goes wrong a failure that names the file."""
    try:
        yield os.path.join(context.folder, path)
    except ActionError as error:
        raise type(error)(error.code, f"{path}: {error.message}") from error
    except OSError as error:
        start = "" if os.path.isabs(path) else f" (from {context.folder})"
        raise ActionError(_code(error), f"{path}: {error.strerror or error}{start}") from error
    except (ValueError, LookupError) as error:  # the content, the encoding or the path itself
        raise ActionError("invalid_input", f"{path}: {error}") from error


@contextmanager
def _source(
    context: Invocation, path: str | FileValue, *, is_read_whole: bool = False
) -> Iterator[tuple[str, str, Part | None]]:
    """As `located`, for a file too. Gives also its name, and what it knows if it is a part."""
    name = path if isinstance(path, str) else path["name"]
    with located(context, name) as source:
        if isinstance(path, str):
            yield source, name, None
        else:
            if is_read_whole:
                sizes.refuse_large_file(path["size"], sizes.SPLIT_IT)
            yield str(context.files.fetch_blocking(path).path), name, part_in(path["media_type"])


@contextmanager
def _changing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"{error.strerror or error}. The change may have been made, or a part of it."
        raise PossibleEffect(_code(error), message) from error


def _code(error: OSError) -> str:
    return _CODES.get(error.errno or 0, "error")


def _errand(context: Invocation) -> Errand:
    context.connected = True
    return Errand(context)


def _make_folder(folder: str, errand: Errand) -> None:
    errand.check()
    if not os.path.isdir(folder):
        errand.point_of_no_return()
        os.makedirs(folder, exist_ok=True)


def _replace(target: str, content: File, errand: Errand) -> None:
    import shutil

    _make_folder(folder := os.path.dirname(target), errand)
    draft = os.path.join(folder, f".playhead-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as file, content.open() as source:
            with suppress(FileNotFoundError):
                old = os.stat(target)
                if not stat.S_ISREG(old.st_mode):
                    raise ValueError("it is not a regular file, so it cannot be replaced")
                os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
            shutil.copyfileobj(source, file)
            file.flush()
            os.fsync(file.fileno())
        errand.point_of_no_return()
        os.replace(draft, target)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)
    _sync_folder_of(target)


def _sync_folder_of(path: str) -> None:
    """The history is about to record the change, so a power cut must not take it back."""
    with _changing():
        descriptor = os.open(os.path.dirname(path), os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
