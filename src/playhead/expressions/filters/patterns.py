"""Regular expressions, by RE2, which never backtracks.

Matching is done on UTF-8 bytes: RE2's wrapper for text is several times slower for each match.
"""

import re
import time
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

from playhead.expressions import bounds
from playhead.expressions.evaluation import Evaluation
from playhead.expressions.failures import PastLimit, Unfit
from playhead.expressions.filters.registry import Scalar, builtin_filter
from playhead.expressions.sizes import check_size, shown
from playhead.values.json import Json, as_text

_CACHED_PATTERNS = 64
_MATCH_UNITS = 16
_GROUP_UNITS = 4
_INSTRUCTION_UNITS = 4
_LONGEST_PATTERN = 100_000
_TIMED_MATCHES = 32
_USUAL_SECONDS = 0.002  # far more than that many matches take, unless they reread the text
_REFERENCE = re.compile(r"\\(?:([0-9]{1,2})|g<(\w{1,100})>|\\)", re.ASCII)


@builtin_filter()
def regex_match(evaluation: Evaluation, text: str, pattern: str) -> bool:
    return any(True for _ in _matches(evaluation, _regex(evaluation, pattern), text.encode()))


@builtin_filter()
def regex_findall(evaluation: Evaluation, text: str, pattern: str) -> Json:
    regex = _regex(evaluation, pattern)
    numbers = range(1, regex.groups + 1) or (0,)
    found: list[Json] = []
    size = 0
    for match in _matches(evaluation, regex, text.encode()):
        size += sum(end - start for start, end in map(match.span, numbers))
        check_size(size)
        groups = [_decoded(match[number] or b"") for number in numbers]
        found.append(groups if len(groups) > 1 else groups[0])
    evaluation.scan(size)
    return found


@builtin_filter()
def regex_replace(
    evaluation: Evaluation, text: str, pattern: str, replacement: Scalar, count: int = 0
) -> str:
    regex, data = _regex(evaluation, pattern), text.encode()
    pieces = _replacement_pieces(evaluation, regex, as_text(replacement))
    result = bytearray()
    position = 0
    for match in islice(_matches(evaluation, regex, data), count if 0 < count <= len(data) else None):
        evaluation.spend(len(pieces))
        start, end = match.span()
        result += data[position:start]
        position = end
        for piece in pieces:
            result += piece if isinstance(piece, bytes) else match[piece] or b""
            check_size(len(result))
    evaluation.reserve(len(result) + len(data) - position)
    return _decoded(result + data[position:])


def _regex(evaluation: Evaluation, pattern: str) -> Any:
    if len(pattern) > _LONGEST_PATTERN:
        raise Unfit(f"the pattern is longer than the limit of {_LONGEST_PATTERN:,} characters.")
    regex = _compiled(pattern)
    paid_for = evaluation.patterns = evaluation.patterns or set()
    if pattern not in paid_for:
        paid_for.add(pattern)
        evaluation.spend(len(pattern) + _INSTRUCTION_UNITS * regex.programsize)
    return regex


@lru_cache(_CACHED_PATTERNS)
def _compiled(pattern: str) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern.encode(), options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace")[:200]
        raise Unfit(
            f"{shown(pattern)} is not a regular expression: {reason}. "
            "The syntax is RE2's, which has no lookaround or backreferences."
        ) from None


def _matches(evaluation: Evaluation, regex: Any, data: bytes) -> Iterator[Any]:
    program = regex.programsize
    # At worst RE2 runs each instruction for each byte, and copies the groups as it goes.
    evaluation.spend(_MATCH_UNITS + program // 16 + len(data) * program * (1 + regex.groups // 2) // 1024)
    units = _MATCH_UNITS + _GROUP_UNITS * regex.groups
    previous = None
    checked_at = None
    for count, match in enumerate(regex.finditer(data), 1):
        evaluation.spend(units)
        if count % _TIMED_MATCHES == 0:
            checked_at = _check_rereading(evaluation, checked_at)
        start, _ = span = match.span()
        # The wrapper can give an empty match twice, and after one it moves on by a byte, not a character.
        inside_character = start < len(data) and data[start] & 0xC0 == 0x80
        if span != previous and not inside_character:
            yield match
        previous = span


def _check_rereading(evaluation: Evaluation, since: float | None) -> float:
    now = time.thread_time()
    if since is not None:
        evaluation.rereading += max(0.0, now - since - _USUAL_SECONDS)
    if evaluation.rereading > bounds.REREADING_SECONDS:
        raise PastLimit(
            "the pattern reads far ahead for each match, which takes longer than the limit of "
            f"{bounds.REREADING_SECONDS:g} s. Narrow its .* or split the text into lines."
        )
    return now


def _replacement_pieces(evaluation: Evaluation, regex: Any, replacement: str) -> list[bytes | int]:
    """Literal bytes, and the numbers of the groups between them."""
    evaluation.scan(len(replacement))
    evaluation.spend(_MATCH_UNITS * replacement.count("\\"))
    pieces: list[bytes | int] = []
    position = 0
    for reference in _REFERENCE.finditer(replacement):
        name = reference[1] or reference[2]
        pieces += replacement[position : reference.start()].encode(), _group(regex, name) if name else b"\\"
        position = reference.end()
    return [*pieces, replacement[position:].encode()]


def _group(regex: Any, name: str) -> int:
    number: int = int(name) if name.isdecimal() else regex.groupindex.get(name.encode(), -1)
    if not 0 <= number <= regex.groups:
        raise Unfit(f"the replacement refers to group {name}, which the pattern does not have.")
    return number


def _decoded(data: bytes | bytearray) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise Unfit(r"the pattern cuts a character in two. Use . in place of \C.") from None
