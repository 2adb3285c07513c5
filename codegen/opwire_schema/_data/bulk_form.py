"""The JSON form of a decoded value, for printing.

It is what `to_dict` gives, but an f32 is the shortest decimal that rounds to it. A
decoded value needs no checks, so the values at one place of the schema convert at once.
"""

import math
import struct
from array import array
from collections.abc import Callable, Generator
from itertools import chain, compress, repeat
from operator import attrgetter, ne
from typing import Any, TypeAlias

from .._model.schema import PRESENT
from .columns import grouped, regrouped, ungrouped

# Yields a form with its values, and is sent their conversions.
_Steps: TypeAlias = Generator[tuple[Any, list[Any]], list[Any], list[Any]]

_PLAIN_NAN = struct.pack("<d", math.nan)
_F32_DIGITS = 6  # a decimal so short survives a normal f32, so none is shorter
_F32_LEAST_NORMAL = 2.0**-126


class BulkForm:
    """`has_odd_nan` says that a NaN has a sign or payload, which `value` lacks."""

    def __init__(
        self, package: Any, decoded: object, to_hex: Callable[[Any], str]
    ) -> None:
        self._to_hex = to_hex
        self._table, self._forms = package._json._TABLE, package._json.form
        self.has_odd_nan = False
        # Values nest deeper than Python recurses.
        stack = [self._convert(self._table.root, [decoded])]
        result: Any = None
        while stack:
            try:
                stack.append(self._convert(*stack[-1].send(result)))
                result = None
            except StopIteration as done:
                stack.pop()
                result = done.value
        [self.value] = result

    def _convert(self, form: Any, values: list[Any]) -> _Steps:
        forms = self._forms
        if isinstance(form, forms.Named):
            form = self._table.named[form.name]
        kind = type(form)
        if not values or form is forms.string or form is forms.boolean:
            return values
        if form is forms.blob:
            return list(map(self._to_hex, values))
        if kind is type(forms.f32):
            return self._floats(form, values) if type(values[0]) is float else values
        if kind is forms.Enum:
            return list(map(form.names.__getitem__, values))
        if kind is forms.Items:
            items = yield form.item, list(chain.from_iterable(values))
            return list(map(list, regrouped(items, values)))
        if kind is forms.Map:
            keys = yield form.key, list(chain.from_iterable(values))
            items = yield form.item, list(chain.from_iterable(map(dict.values, values)))
            pairs = regrouped(map(list, zip(keys, items, strict=True)), values)
            return list(map(dict if form.key is forms.string else list, pairs))
        if kind is forms.Record:
            columns = []
            for name, field in form.fields.items():
                get = attrgetter(field.attribute or name)
                columns.append((yield field.form, list(map(get, values))))
            rows = zip(*columns, strict=True) if columns else repeat((), len(values))
            return list(map(dict, map(zip, repeat(list(form.fields)), rows)))
        if kind is forms.Union:
            return (yield from self._variants(form, values))
        if kind is forms.Optional:
            return (yield from self._optionals(form, values))
        walk, limit = forms.Walk(self._table.named), self._table._LIMIT
        return [walk.run(form.dump, value, limit=limit) for value in values]

    def _variants(self, form: Any, values: list[Any]) -> _Steps:
        classes, converted = list(map(type, values)), dict[type, list[Any]]()
        for cls, group in grouped(values, classes).items():
            name = (variant := form.by_class[cls]).name
            if variant.fields:
                converted[cls] = [{name: each} for each in (yield variant, group)]
            else:
                converted[cls] = [name] * len(group)
        return ungrouped(converted, classes)

    def _optionals(self, form: Any, values: list[Any]) -> _Steps:
        nested = self._forms.NestedNone
        kinds = list(map({type(None): "none", nested: "nested"}.get, map(type, values)))
        groups = dict(grouped(values, kinds))
        if None in groups:
            groups[None] = yield form.item, groups[None]
            if isinstance(form.item, self._forms.Optional):
                groups[None] = [
                    {PRESENT: v} if type(v) is dict and [*v] == [PRESENT] else v
                    for v in groups[None]
                ]
        if "nested" in groups:
            inner = [
                nested(v.depth - 1) if v.depth > 1 else None for v in groups["nested"]
            ]
            groups["nested"] = [{PRESENT: each} for each in (yield form.item, inner)]
        return ungrouped(groups, kinds)

    def _floats(self, form: Any, values: list[float]) -> list[Any]:
        is_finite = list(map(math.isfinite, values))
        groups = dict(grouped(values, is_finite))
        if True in groups and form is not self._forms.f64:
            rounded = _as_f32 if form is self._forms.f32 else _each(form.settle)
            groups[True] = _shortest(groups[True], rounded)
        if False in groups:
            nans = (struct.pack("<d", each) for each in groups[False] if each != each)
            self.has_odd_nan |= any(each != _PLAIN_NAN for each in nans)
            groups[False] = list(map(str, groups[False]))
        return ungrouped(groups, is_finite)


def _shortest(
    values: list[float], rounded: Callable[[list[float]], list[float]]
) -> list[float]:
    """For each value, the decimal with the fewest digits that is `rounded` to it."""
    is_normal = min(filter(None, map(abs, values)), default=1) >= _F32_LEAST_NORMAL
    digits = _F32_DIGITS if rounded is _as_f32 and is_normal else 1
    found, places = list(values), list(range(len(values)))
    while places:
        tries = list(map(float, map(f"%.{digits}g".__mod__, values)))
        for place, each in zip(places, tries, strict=True):
            found[place] = each
        is_wrong = list(map(ne, rounded(tries), values))
        places, values = [*compress(places, is_wrong)], [*compress(values, is_wrong)]
        digits += 1
    return found


def _as_f32(values: list[float]) -> list[float]:
    return array("f", values).tolist()


def _each(settle: Callable[[float], float]) -> Callable[[list[float]], list[float]]:
    return lambda values: list(map(settle, values))
