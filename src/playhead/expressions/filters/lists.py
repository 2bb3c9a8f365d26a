"""Filters that measure, order and reshape lists, and the function that makes one."""

import math
from collections.abc import Callable
from typing import Any

from playhead.expressions.evaluation import Evaluation
from playhead.expressions.failures import Absent, Unfit
from playhead.expressions.filters.attributes import Attribute, attribute_parts, attributes
from playhead.expressions.filters.registry import Items, Scalar, builtin_filter
from playhead.expressions.operators import NUMBERS, finite, out_of_range, rank
from playhead.expressions.sizes import shown
from playhead.values.json import Json, as_text, canonical


def integers(evaluation: Evaluation, limits: list[Json]) -> list[int]:
    """The function `range`."""
    for limit in limits:
        if type(limit) is not int:
            raise Unfit(f"range needs integers, not {shown(limit)}.")
    if limits[2:] == [0]:
        raise Unfit("the step of range cannot be 0.")
    numbers = range(*limits)
    count = max(0, -((numbers.start - numbers.stop) // numbers.step))  # len() overflows
    if count:
        evaluation.reserve(count * len(f"{max(abs(numbers[0]), abs(numbers[-1]))},"))
    evaluation.spend(count)
    return list(numbers)


@builtin_filter(cost=0)
def length(value: Items | str) -> int:
    return len(value)


@builtin_filter(cost=0)
def first(value: Items | str) -> Json:
    return next(iter(_not_empty(value, "first")))


@builtin_filter(cost=0)
def last(value: Items | str) -> Json:
    return next(reversed(_not_empty(value, "last")))


@builtin_filter()
def list_(evaluation: Evaluation, value: Items | str) -> Json:
    if isinstance(value, str):
        evaluation.reserve(len('"x",') * len(value))
        evaluation.spend(len(value))
    return value if isinstance(value, list) else list(value)


@builtin_filter()
def reverse(value: Items | str) -> Json:
    return value[::-1] if isinstance(value, str) else list(reversed(value))


@builtin_filter()
def sum_(evaluation: Evaluation, items: Items, attribute: Attribute = None, start: int | float = 0) -> Json:
    numbers = [start, *attributes(evaluation, items, attribute)]
    kinds = set(map(type, numbers))
    if not kinds <= NUMBERS:
        index = next(index for index, number in enumerate(numbers) if type(number) not in NUMBERS)
        raise Unfit(f"sum needs numbers, but item {index - 1} is {shown(numbers[index])}.")
    try:
        # Python's own sum of floats differs from one version to the next.
        return finite(math.fsum(numbers) if float in kinds else sum(numbers))
    except OverflowError:
        raise out_of_range() from None


@builtin_filter()
def min_(
    evaluation: Evaluation, items: Items, case_sensitive: bool = True, attribute: Attribute = None
) -> Json:
    keys = _keys(evaluation, _not_empty(items, "smallest"), attribute, case_sensitive)
    return list(items)[_by_rank(evaluation, keys, min)]


@builtin_filter()
def max_(
    evaluation: Evaluation, items: Items, case_sensitive: bool = True, attribute: Attribute = None
) -> Json:
    keys = _keys(evaluation, _not_empty(items, "largest"), attribute, case_sensitive)
    return list(items)[_by_rank(evaluation, keys, max)]


@builtin_filter(cost=3)
def sort(
    evaluation: Evaluation,
    items: Items,
    reverse: bool = False,
    case_sensitive: bool = True,
    attribute: Attribute = None,
) -> Json:
    result = list(items)
    names: list[Attribute] = [attribute]
    if isinstance(attribute, str):
        names = [name.strip() for name in attribute_parts(attribute, ",")]
    for name in reversed(names):  # sorting is stable, so the attribute that is sorted last counts most
        keys = _keys(evaluation, result, name, case_sensitive)
        result = [result[index] for index in _by_rank(evaluation, keys, sorted, reverse=reverse)]
    return result


@builtin_filter(cost=3)
def unique(
    evaluation: Evaluation, items: Items, case_sensitive: bool = True, attribute: Attribute = None
) -> Json:
    firsts: dict[object, Json] = {}
    for item, key in zip(items, _keys(evaluation, items, attribute, case_sensitive), strict=True):
        firsts.setdefault(key if type(key) is str else _fingerprint(evaluation, key), item)
    return list(firsts.values())


@builtin_filter(cost=2)
def batch(evaluation: Evaluation, items: Items, linecount: int, fill_with: Json = None) -> Json:
    if linecount < 1:
        raise Unfit(f"batch needs a size of at least 1, not {linecount}.")
    whole = list(items)
    if fill_with is not None:
        lacking = -len(whole) % linecount
        evaluation.reserve(len("0,") * lacking)
        evaluation.spend(lacking)
        whole += [fill_with] * lacking
    return [whole[start : start + linecount] for start in range(0, len(whole), linecount)]


@builtin_filter()
def flatten(evaluation: Evaluation, items: list[Json]) -> Json:
    count = sum(len(item) for item in items if type(item) is list)
    evaluation.reserve(len("0,") * count)
    evaluation.spend(count)
    return [inner for item in items for inner in (item if type(item) is list else (item,))]


@builtin_filter(cost=2)
def join(evaluation: Evaluation, items: Items, d: Scalar = "", attribute: Attribute = None) -> str:
    values = attributes(evaluation, items, attribute)
    if None in values:
        raise Unfit(f"item {values.index(None)} is null, which cannot become text. Add | reject('none').")
    return evaluation.join(values, as_text(d))


def _fingerprint(evaluation: Evaluation, value: Json) -> bytes:
    """Equal for equal values. Numbers are not used as they are, since data can make their hashes collide."""
    if type(value) in (list, dict):
        evaluation.weigh(value)
    fingerprint = canonical(value)
    evaluation.scan(len(fingerprint))
    return fingerprint


def _not_empty(value: Json, wanted: str) -> Json:
    if not value:
        raise Absent(f"{shown(value)} has no {wanted} item. If that is expected, add | default(...).")
    return value


def _keys(evaluation: Evaluation, items: Items, attribute: Attribute, case_sensitive: bool) -> list[Json]:
    """What the items are compared by."""
    keys = attributes(evaluation, items, attribute)
    characters = sum(len(key) for key in keys if type(key) is str)
    evaluation.spend(len(keys))
    evaluation.scan(characters)
    if case_sensitive:
        return keys
    evaluation.reserve(characters)
    return [key.lower() if type(key) is str else key for key in keys]


def _by_rank(evaluation: Evaluation, keys: list[Json], choose: Callable[..., Any], **options: bool) -> Any:
    """Applies `min`, `max` or `sorted` to the indexes of the keys."""
    kinds = set(map(type, keys))
    ranks = keys
    if not (kinds <= NUMBERS or kinds == {str}):
        evaluation.weigh(keys)
        ranks = rank(keys)
    try:
        return choose(range(len(ranks)), key=ranks.__getitem__, **options)
    except TypeError:
        alike = NUMBERS if type(keys[0]) in NUMBERS else {type(keys[0])}
        other = next((key for key in keys if type(key) not in alike), keys[1])
        advice = " Name an attribute to go by." if dict in kinds else ""
        raise Unfit(f"cannot order {shown(keys[0])} and {shown(other)}.{advice}") from None
