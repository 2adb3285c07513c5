"""Fit the Rust type that a schema chooses to the shape of what is stored."""

import re
from dataclasses import replace

from ..._model.bindings import ARRAY, TUPLE, RustType
from ..._model.types import Integer
from ..compiled.shapes import Shape
from . import spelling

_INTEGER = re.compile(r"[ui](8|16|32|64|128|size)")
_UNORDERED = re.compile(r"((::)?(alloc|std)::[\w:]+::)?(BTree|Hash)(Map|Set)")
_BUILT_IN = "bool", "f32", "f64", "Box", "Option", "String", "Vec", ARRAY, TUPLE
_LONGEST_TUPLE = 12  # that converts to an array


def chosen_shape(shape: Shape, chosen: RustType) -> Shape:
    """Containers match part by part. Any other type converts with `TryFrom`."""
    path, parts, kind = chosen.path, chosen.arguments, shape.kind
    stored = spelling.type(shape, "")
    is_foreign = path not in _BUILT_IN and not _INTEGER.fullmatch(path)
    if str(chosen) in (stored, shape.name):
        return shape
    if _UNORDERED.fullmatch(path):
        raise ValueError(
            f"{chosen} cannot stand for {stored} in Rust, since it would not keep the "
            "stored order; collect the Vec into it, or choose your own type with "
            "TryFrom in both directions"
        )
    if _INTEGER.fullmatch(str(chosen)) and kind == "number":
        if isinstance(shape.number, Integer):
            return replace(shape, name=path)
    elif (path, kind) == ("Vec", "map") and [p.path for p in parts] == [TUPLE]:
        if len(parts[0].arguments) == len(shape.inner):
            pair = map(chosen_shape, shape.inner, parts[0].arguments)
            return replace(shape, inner=tuple(pair))
    elif path == "Vec" and kind in ("list", "array") and len(parts) == 1:
        return replace(_with_item(shape, parts[0]), kind="list")
    elif (path, kind, len(parts)) in (("Option", "optional", 1), ("Box", "box", 1)) or (
        (path, kind) == (ARRAY, "array") and parts[1].path == str(shape.length)
    ):
        return _with_item(shape, parts[0])
    elif (path, kind) == (TUPLE, "array") and parts == parts[:1] * (shape.length or 0):
        if len(parts) <= _LONGEST_TUPLE:
            return Shape("tuple", (_with_item(shape, parts[0]),))
    elif is_foreign and kind not in ("named", "box") and not spelling.borrows(shape):
        return Shape("foreign", (shape,), name=str(chosen))
    raise ValueError(
        f"{chosen} cannot stand for {stored} in Rust; choose an integer type for an "
        "integer, a Vec or a tuple for a short array of scalars, or your own type with "
        "TryFrom in both directions, for anything but a view or a declared type"
    )


def _with_item(shape: Shape, item: RustType) -> Shape:
    return replace(shape, inner=(chosen_shape(shape.inner[0], item),))
