"""Copy values to contiguous float32 for the kernels that need it."""

from collections.abc import Sequence
from typing import TypeAlias, TypeVar

from opwire._ops.registry import Definition
from opwire._tensors.spec import TensorSpec

# Where each axis of a transposed view lies in memory, or None for contiguous data.
Order: TypeAlias = tuple[int, ...] | None

_T = TypeVar("_T")


def staged(definition: Definition, spec: TensorSpec, order: Order) -> TensorSpec | None:
    """The copy that the kernel gets in place of a value, if it needs one."""
    if spec.dtype == "float16" and not definition.keeps_float16:
        return TensorSpec(spec.shape, "float32")
    # BLAS would make a copy of its own of matrices whose rows and columns both skip.
    if order and not (definition.strided and len(order) - 1 in order[-2:]):
        return spec
    return None


def as_out(results: Sequence[_T]) -> _T | tuple[_T, ...]:
    return results[0] if len(results) == 1 else tuple(results)


def scratch_bytes(
    definition: Definition,
    op: object,
    values: Sequence[tuple[TensorSpec, Order]],
    operands: int,
) -> int:
    """The most that a step allocates. `values` are its `operands`, then its results."""
    total, specs = 0, []
    for spec, order in values:
        if copy := staged(definition, spec, order):
            total += copy.nbytes
        specs.append(copy or spec)
    if definition.scratch:
        total += definition.scratch(op, *specs[:operands], out=as_out(specs[operands:]))
    return total
