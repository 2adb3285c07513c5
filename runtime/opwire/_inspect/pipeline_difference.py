"""What differs between two Halide pipelines. The order of their parts plays none."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import numpy as np

import opwire_halide as hl
from opwire._base.trees import Trail, children, is_node, path_text, rewrite
from opwire._halide.formulas import formula
from opwire._halide.references import callee
from opwire._halide.types import is_expr
from opwire._inspect.difference import Change, change_of

_NAMED = {
    "funcs": "functions",
    "parameters": "parameters",
    "external_parameters": "inputs",
    "buffers": "buffers",
}
_WHOLE = [field for field in hl.Pipeline.__match_args__ if field not in _NAMED]
_MISSING: Any = object()


def compare_pipelines(old: hl.Pipeline, new: hl.Pipeline) -> list[Change]:
    old, new = _unnumbered(old), _unnumbered(new)
    changes: list[Change] = []
    for field, part in _NAMED.items():
        before, after = (_by_name(getattr(each, field)) for each in (old, new))
        for name in before | after:
            pair = before.get(name, _MISSING), after.get(name, _MISSING)
            changes += _differences(part, (None, name), *pair)
    for field in _WHOLE:
        pair = getattr(old, field), getattr(new, field)
        changes += _differences("pipeline", (None, field), *pair)
    return changes


def _unnumbered(pipeline: hl.Pipeline) -> hl.Pipeline:
    """Replace each function's index, which any new function shifts, by its name."""
    names = [func.name for func in pipeline.funcs]

    def name_index(node: Any) -> Any:
        if name := callee(node, names):
            is_in_range = node.func_index in range(len(names))
            return replace(
                node, func_index=names[node.func_index] if is_in_range else name
            )
        return None

    if list(pipeline.func_names_in_order) == names:  # and so says nothing more
        pipeline = replace(pipeline, func_names_in_order=())
    return rewrite(pipeline, name_index)


def _by_name(parts: tuple[Any, ...]) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for index, part in enumerate(parts):
        again = f" (again, at {index})" if part.name in named else ""
        named[part.name + again] = part
    return named


def _differences(part: str, start: Trail, old: Any, new: Any) -> Iterator[Change]:
    """An expression counts as a whole, unless its formula hides the difference."""
    pending = [(start, old, new, False)]
    while pending:
        trail, old, new, is_hidden = pending.pop()
        if type(old) is bytes and type(new) is bytes:
            yield from _data_differences(part, trail, old, new)
            continue
        is_whole = is_expr(old) and not is_hidden
        is_alike = type(old) is type(new) and (is_node(old) or type(old) is tuple)
        if not is_alike or is_whole or isinstance(old, hl.Type):
            if old == new and repr(old) == repr(new):
                continue
            texts = [None if each is _MISSING else _text(each) for each in (old, new)]
            if texts[0] != texts[1] or not is_alike:
                yield change_of(part, path_text(trail), *texts)
                continue
        pairs = zip_longest(*_unlike(old, new), fillvalue=(None, _MISSING))
        pending += [
            ((trail, other if key is None else key), a, b, is_hidden or is_whole)
            for (key, a), (other, b) in reversed(list(pairs))
        ]


def _data_differences(
    part: str, trail: Trail, old: bytes, new: bytes
) -> Iterator[Change]:
    """Show both from the first byte that differs, since a formula shows only a few."""
    if old != new:
        size = min(len(old), len(new))
        before, after = (np.frombuffer(each, np.uint8, size) for each in (old, new))
        at = int(np.append(before != after, True).argmax())
        name = f"{path_text(trail)}[{at}:]"
        yield change_of(part, name, formula(old[at:]), formula(new[at:]))


def _unlike(old: object, new: object) -> tuple[list[Any], list[Any]]:
    """Pair up the children that differ, ignoring items that only shifted."""
    before, after = children(old), children(new)
    if len(before) != len(after):
        while before and after and before[-1][1] == after[-1][1]:
            del before[-1], after[-1]
    return before, after


def _text(value: object) -> str:
    if isinstance(value, hl.Func):
        return f"({', '.join(value.args)}) = {formula(value.init_def.values)[1:-1]}"
    return formula(value)
