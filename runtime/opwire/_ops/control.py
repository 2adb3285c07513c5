"""Branch, which chooses between values, and Require, which refuses shapes."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

import opwire_graph as ir
from opwire._base.errors import ShapeMismatch
from opwire._ops.checks import attribute, one_of, require, same_dtype, shaped
from opwire._ops.lengths import evaluate
from opwire._ops.registry import define
from opwire._tensors.spec import Array, TensorSpec
from opwire._tensors.symbolic import chosen, maximum

_T = TypeVar("_T")


def sides(op: ir.Branch, operands: Sequence[_T]) -> list[Sequence[_T]]:
    """The values for a true condition, those for a false one, and what decides."""
    count = op.count
    return [operands[:count], operands[count : 2 * count], operands[2 * count :]]


def _branch_rule(op: ir.Branch, *operands: TensorSpec) -> tuple[TensorSpec, ...]:
    first, second, rest = sides(op, operands)
    valid = op.count > 0 and (len(rest) == 1 or bool(op.when and rest))
    wanted = f"half of the {len(operands)} operands, less the condition"
    attribute(valid, "count", op.count, wanted)
    pairs = list(zip(first, second, strict=True))
    if op.when is None:
        one_of(("bool",), rest[0].dtype)
        require(rest[0].size == 1, "the condition", rest[0], "one element")
        for index, (a, b) in enumerate(pairs):
            same_dtype(a, b)
            shaped(f"the second list's value {index}", b, a.shape)
        return tuple(first)
    when, results = evaluate(op.when, rest), []
    attribute(isinstance(when, str) or when in (0, 1), "when", when, "1 or 0")
    for index, (a, b) in enumerate(pairs):
        name, rank = f"the second list's value {index}", len(a.shape)
        require(len(b.shape) == rank, name, b, f"rank {rank}")
        shape = [chosen(when, m, n) for m, n in zip(a.shape, b.shape, strict=True)]
        # The formula hides that a length is not negative, which later ones rely on.
        results.append(TensorSpec([maximum(n, 0) for n in shape], same_dtype(a, b)))
    return tuple(results)


@define(ir.Branch, rule=_branch_rule, strided=True, keeps_float16=True)
def _branch(op: ir.Branch, *operands: Array, out: Array | Sequence[Array]) -> None:
    first, second, rest = sides(op, operands)
    holds = rest[0].item() if op.when is None else evaluate(op.when, rest)
    results = [out] if isinstance(out, np.ndarray) else out
    for result, value in zip(results, first if holds else second, strict=True):
        result[...] = value


def _require_rule(op: ir.Require, *likes: TensorSpec) -> TensorSpec:
    a, b = evaluate(op.a, likes), evaluate(op.b, likes)
    if type(a) is int and type(b) is int and a != b:
        raise ShapeMismatch(
            f"{op.reason}, but these inputs make that {a} = {b}", expected=b, actual=a
        )
    return TensorSpec((0,), "bool")


@define(ir.Require, rule=_require_rule, strided=True, keeps_float16=True)
def _require(op: ir.Require, *likes: Array, out: Array) -> None:
    """Do nothing: the rule makes the check, and the result is empty."""
