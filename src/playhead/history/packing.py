"""Stores each large value once.

A large value leaves the document that holds it for a row of its own, named by its hash, and a *link* beside
the document says where it goes: `[hash, *path]`. Links are never mixed into the data, so no data can pose as
one. Values do not change, so one that is met again is known by its identity and is not hashed again. A small
wrapper around a large value counts as large, which makes every step's output recognisable in turn.

A list, mapping or text that begins with the whole of an earlier one is stored as the rest, with the link
`[hash, null]` last. So a loop that appends stores each item once.
"""

import sys
from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from operator import is_
from typing import NamedTuple

from playhead.values import limits
from playhead.values.json import Json, content_hash, decode, decode_bulk, encode, identical, preview

Link = list[Json]

LARGE_BYTES = 2 * limits.KIB
MAY_BE_LARGE = frozenset((dict, list, str))
_REMEMBERED_BYTES = 64 * limits.MIB
# Values that link to the same parts seem far larger than they are. To forget those parts would multiply them.
_ALWAYS_REMEMBERED_BYTES = 16 * limits.MIB
# Within these bounds the parts of a value are stored by themselves, as later steps tend to pick them out.
_SPLIT_WIDTH = 32
_SPLIT_DEPTH = 4
_ITEM_BYTES = 48  # what a glance allows for an item, with its key
_HEAD_CHARACTERS = 64
_BASES_PER_HEAD = 4


class _Large(NamedTuple):
    value: Json  # keeps its id from being reused
    hash: str
    size: int  # with all that it links to
    own_size: int


class Packer:
    """Packs and unpacks the values of one run tree."""

    def __init__(self, read: Callable[[str], bytes]) -> None:
        self._read = read
        self._by_id: OrderedDict[int, _Large] = OrderedDict()
        self._by_hash: dict[str, _Large] = {}
        self._by_head: dict[object, list[_Large]] = {}  # the latest that others may begin with
        self._remembered = self._remembered_own = 0
        self.unsaved: dict[str, bytes] = {}  # to be committed with the documents that link to them
        self.packed_bytes = 0
        self.knows_any = False

    def link_to(self, value: Json) -> str | None:
        """The hash under which the value is kept, or None if it is small."""
        large = self._pack(value, 0)
        return large.hash if large else None

    def shelve(self, holder: Json, links: list[Link]) -> str:
        """Keep a list or mapping whose linked parts are to be loaded one at a time. Gives its hash."""
        hash = content_hash(data := encode([holder, links]))
        self.unsaved[hash] = data
        return hash

    def unshelve(self, hash: str) -> tuple[Json, dict[Json, str]]:
        """The holder, and the hash of each of its parts by key."""
        holder, links = decode(self.unsaved.get(hash) or self._read(hash))
        return holder, {key: part for part, key in links}

    def pack_open(self, document: Json, levels: int) -> tuple[Json, list[Link]]:
        """Pack a document whose lists and mappings may still change, for the first `levels` levels."""
        links: list[Link] = []

        def pack(holder: Json, path: list[Json]) -> Json:
            """A copy of it, so that it is never taken for a value that has been seen."""
            holder = holder.copy()
            for key, item in holder.items() if type(holder) is dict else enumerate(holder):
                if type(item) not in MAY_BE_LARGE or is_plainly_small(item):
                    continue
                if len(path) + 1 < levels and type(item) is not str and id(item) not in self._by_id:
                    holder[key] = pack(item, [*path, key])
                elif large := self._pack(item, 0):
                    links.append([large.hash, *path, key])
                    holder[key] = None
            return holder

        return pack(document, []), links

    def unpack(self, document: Json, links: Iterable[Link]) -> Json:
        """Put the linked values back, in place."""
        for hash, *path, last in links:
            holder = document
            for key in path:
                holder = holder[key]
            holder[last] = self.load(hash)
        return document

    def load(self, hash: str) -> Json:
        return self._load(hash).value

    def _load(self, hash: str) -> _Large:
        if large := self._by_hash.get(hash):
            self._by_id.move_to_end(id(large.value))
            return large
        pieces, size, own, base = [], 0, 0, hash
        while base and base not in self._by_hash:
            data = self.unsaved.get(base) or self._read(base)
            value, links = decode_bulk(data)
            base, size, own = "", size + len(data), own + len(data)
            for part_hash, key in links:
                if key is None:
                    base = part_hash
                else:
                    part = self._load(part_hash)
                    value[key], size = part.value, size + part.size
            pieces.append(value)
        if base:
            pieces.append(self._by_hash[base].value)
            size += self._by_hash[base].size
        if pieces[1:]:
            value = _joined(pieces[::-1])
            own += sys.getsizeof(value)
        large = _Large(value, hash, size, own)
        # The payload of an event that is large for its name can be a number.
        return self._remember(large) if type(value) in MAY_BE_LARGE else large

    def _pack(self, value: Json, depth: int) -> _Large | None:
        kind = type(value)
        if kind not in MAY_BE_LARGE or is_plainly_small(value):
            return None
        if large := self._by_id.get(id(value)):
            self._by_id.move_to_end(id(value))
            return large
        if self._by_head and len(value) > _SPLIT_WIDTH and (base := self._base_of(value)):
            return self._pack_rest(value, base, depth)
        data, parts = self._encode_whole(value, depth)
        if not parts and len(data) < LARGE_BYTES:
            return None
        size = len(data) + sum(part.size for part in parts.values())
        return self._remember(_Large(value, self._save(data), size, len(data)))

    def _base_of(self, value: Json) -> _Large | None:
        known = self._by_head.get(_head(value), ())
        return next((large for large in reversed(known) if _begins_with(value, large.value)), None)

    def _pack_rest(self, value: Json, base: _Large, depth: int) -> _Large:
        if (length := len(base.value)) == len(value):
            return self._remember(base._replace(value=value, own_size=base.size))
        rest = dict(islice(value.items(), length, None)) if type(value) is dict else value[length:]
        data, parts = self._encode_whole(rest, depth, [[base.hash, None]])
        size = base.size + len(data) + sum(part.size for part in parts.values())
        return self._remember(_Large(value, self._save(data), size, len(data) + sys.getsizeof(value)))

    def _save(self, data: bytes) -> str:
        if (hash := content_hash(data)) not in self._by_hash:
            self.unsaved[hash] = data
            self.packed_bytes += len(data)
        return hash

    def _encode_whole(
        self, value: Json, depth: int, more: Sequence[Link] = ()
    ) -> tuple[bytes, dict[Json, _Large]]:
        split = type(value) is not str and depth < _SPLIT_DEPTH
        data, parts = self._encode(value, depth, split and len(value) <= _SPLIT_WIDTH, more)
        if split and len(value) > _SPLIT_WIDTH and len(data) > len(value) * LARGE_BYTES:
            return self._encode(value, depth, True, more)
        return data, parts

    def _encode(
        self, value: Json, depth: int, split: bool, more: Sequence[Link]
    ) -> tuple[bytes, dict[Json, _Large]]:
        """Without `split`, only parts that are already known are linked."""
        parts = {}
        if type(value) is not str and (split or self._holds_known(value)):
            for key, item in value.items() if type(value) is dict else enumerate(value):
                if part := self._pack(item, depth + 1) if split else self._by_id.get(id(item)):
                    parts[key] = part
        if parts:
            value = value.copy()
            for key in parts:
                value[key] = None
        return encode([value, [*([part.hash, key] for key, part in parts.items()), *more]]), parts

    def _holds_known(self, holder: Json) -> bool:
        items = holder.values() if type(holder) is dict else holder
        return self.knows_any and not self._by_id.keys().isdisjoint(map(id, items))

    def _remember(self, large: _Large) -> _Large:
        self._by_id[id(large.value)] = self._by_hash[large.hash] = large
        self.knows_any = True
        if len(large.value) > _SPLIT_WIDTH:
            known = self._by_head.setdefault(_head(large.value), [])
            known[:] = *known[1 - _BASES_PER_HEAD :], large
        self._remembered += large.size
        self._remembered_own += large.own_size
        while (
            self._remembered > _REMEMBERED_BYTES
            and self._remembered_own > _ALWAYS_REMEMBERED_BYTES
            and len(self._by_id) > _SPLIT_WIDTH
        ):
            _, oldest = self._by_id.popitem(last=False)
            self._remembered -= oldest.size
            self._remembered_own -= oldest.own_size
            if self._by_hash.get(oldest.hash) is oldest:
                del self._by_hash[oldest.hash]
            if len(oldest.value) > _SPLIT_WIDTH and (
                known := self._by_head.pop(head := _head(oldest.value), [])
            ):
                self._by_head.update({head: rest} if (rest := [o for o in known if o is not oldest]) else {})
        return large


def _head(value: Json) -> object:
    if type(value) is str:
        return value[:_HEAD_CHARACTERS]
    return type(value), preview(next(iter(value)), _HEAD_CHARACTERS)


def _begins_with(value: Json, base: Json) -> bool:
    if type(value) is str:
        return value.startswith(base)
    if len(base) > len(value) or (type(value) is dict and not all(map(str.__eq__, base, value))):
        return False
    ours, theirs = (base.values(), value.values()) if type(value) is dict else (base, value)
    return all(map(is_, ours, theirs)) or all(map(identical, ours, theirs))


def _joined(pieces: list[Json]) -> Json:
    if type(pieces[0]) is str:
        return "".join(pieces)
    whole = pieces[0].copy()
    for piece in pieces[1:]:
        (whole.update if type(whole) is dict else whole.extend)(piece)
    return whole


def is_plainly_small(value: Json) -> bool:
    if type(value) is str:
        return len(value) < LARGE_BYTES
    room, pending = LARGE_BYTES, [value]
    for holder in pending:
        if (room := room - len(holder) * _ITEM_BYTES) < 0:
            return False
        for item in holder.values() if type(holder) is dict else holder:
            if type(item) is str:
                room -= len(item)
            elif type(item) in MAY_BE_LARGE:
                pending.append(item)
    return room > 0
