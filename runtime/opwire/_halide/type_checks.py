"""The rules of types within one expression, which Halide's loader does not apply."""

from collections.abc import Iterator
from dataclasses import replace

import opwire_halide as hl
from opwire._halide.types import (
    ARITHMETIC,
    BOOL,
    COMPARISONS,
    LOGIC,
    Types,
    is_expr,
    is_valid,
    type_name,
)
from opwire._trees import children

_CONSTANT_CODES = {
    hl.IntImm: [hl.TypeCode.Int],
    hl.UIntImm: [hl.TypeCode.UInt],
    hl.FloatImm: [hl.TypeCode.Float, hl.TypeCode.BFloat],
}


def type_faults(node: object, types: Types) -> Iterator[str]:
    if isinstance(node, hl.Type) and not is_valid(node):
        yield f"Halide has no type {type_name(node)}; a scalar has `lanes` 1"
    if not is_expr(node):
        return
    kind = type(node).__name__
    for field, part in children(node):
        if hl.UndefinedExpr in map(type, part if type(part) is tuple else [part]):
            yield f"{kind}.{field} is undefined"
    if isinstance(node, hl.IntImm | hl.UIntImm | hl.FloatImm):
        yield from _constant_faults(node)
    elif isinstance(node, hl.Select):
        yield from _not_bool("its condition", types.of(node.condition))
        yield from _mismatch(kind, *map(types.of, (node.true_value, node.false_value)))
    elif isinstance(node, LOGIC):
        for field, operand in children(node):
            yield from _not_bool(f"{kind}.{field}", types.of(operand))
    elif isinstance(node, ARITHMETIC + COMPARISONS):
        yield from _mismatch(kind, types.of(node.a), types.of(node.b))


def _constant_faults(constant: hl.IntImm | hl.UIntImm | hl.FloatImm) -> Iterator[str]:
    type_, name = constant.type, type_name(constant.type)
    if type_.code not in _CONSTANT_CODES[type(constant)] or type_.lanes > 1:
        yield f"{type(constant).__name__} cannot have the type {name}"
    elif isinstance(constant.value, int) and is_valid(type_):
        low = -(1 << type_.bits - 1) if isinstance(constant, hl.IntImm) else 0
        if constant.value not in range(low, low + (1 << type_.bits)):
            yield f"{constant.value} does not fit {name}"


def _not_bool(what: str, type_: hl.Type | None) -> Iterator[str]:
    if type_ and replace(type_, lanes=1) != BOOL:
        yield f"{what} is {type_name(type_)}, not bool"


def _mismatch(kind: str, a: hl.Type | None, b: hl.Type | None) -> Iterator[str]:
    if a and b and a != b:
        yield f"{kind} of {type_name(a)} and {type_name(b)}; cast one of them"
