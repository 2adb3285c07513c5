"""The rules of types within one node, which Halide's loader does not apply."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import opwire_halide as hl
from opwire._base.trees import children
from opwire._halide.types import (
    ARITHMETIC,
    BOOL,
    COMPARISONS,
    INT32,
    LOGIC,
    Types,
    is_expr,
    is_valid,
    type_name,
)

_NEVER_PARTIAL = (
    hl.AssertStmt | hl.PrefetchDirective | hl.ReductionVariable | hl.Specialization
)
_CONSTANT_CODES = {
    hl.IntImm: [hl.TypeCode.Int],
    hl.UIntImm: [hl.TypeCode.UInt],
    hl.FloatImm: [hl.TypeCode.Float, hl.TypeCode.BFloat],
}


def type_faults(node: object, types: Types) -> Iterator[str]:
    if isinstance(node, hl.Type) and not is_valid(node):
        yield f"Halide has no type {type_name(node)}; a scalar has `lanes` 1"
    kind = type(node).__name__
    for field in _needing_values(node):
        part = getattr(node, field)
        if hl.UndefinedExpr in map(type, part if type(part) is tuple else [part]):
            yield f"{kind}.{field} is undefined"
    for index, coordinate in enumerate(_coordinates(node)):
        if (type_ := types.of(coordinate)) and replace(type_, lanes=1) != INT32:
            yield f"{kind}.args[{index}] is {type_name(type_)}; cast it to int32"
    if isinstance(node, hl.IntImm | hl.UIntImm | hl.FloatImm):
        yield from _constant_faults(node)
    elif isinstance(node, hl.Select):
        yield from _not_bool("its condition", types.of(node.condition))
        yield from _mismatch(kind, *map(types.of, (node.true_value, node.false_value)))
    elif isinstance(node, LOGIC):
        for side, operand in children(node):
            yield from _not_bool(f"{kind}.{side}", types.of(operand))
    elif isinstance(node, ARITHMETIC + COMPARISONS):
        yield from _mismatch(kind, types.of(node.a), types.of(node.b))
    elif isinstance(node, hl.AssertStmt | hl.Specialization):
        yield from _not_bool("its condition", types.of(node.condition))
    elif isinstance(node, hl.Ramp | hl.Broadcast):
        if (vector := types.of(node)) and not is_valid(vector):
            yield f"{kind} makes {type_name(vector)}, which Halide has no type for"
    elif isinstance(node, hl.Reinterpret):
        old, new = types.of(node.value), node.type
        if old and old.bits * old.lanes != new.bits * new.lanes:
            yield f"{kind} of {type_name(old)} as {type_name(new)} changes its size"


def _needing_values(node: object) -> Sequence[str]:
    """The fields in which `UndefinedExpr` does not mean "none", but is a fault."""
    match node:
        case hl.Definition():
            return ["args"]
        case hl.ExternFuncArgument(arg_type=hl.ExternFuncArgumentType.ExprArg):
            return ["expr"]
        case hl.Split(split_type=hl.SplitType.SplitVar):
            return ["factor"]
    is_whole = is_expr(node) or isinstance(node, _NEVER_PARTIAL)
    return [str(field) for field, _ in children(node)] if is_whole else ()


def _coordinates(node: object) -> Sequence[hl.Expr]:
    match node:
        case hl.Definition() | hl.Call(
            call_type=hl.CallType.Halide | hl.CallType.Image
        ):
            return node.args
    return ()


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
