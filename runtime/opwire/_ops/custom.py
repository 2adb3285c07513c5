"""`define_op`: register a user's op, and check its rule and kernel for mistakes."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np

from opwire._base.arguments import whole_number
from opwire._base.errors import ContractViolation, InvalidInput
from opwire._ops import own
from opwire._ops.registry import Call, Kernel, Rule, Scratch, define
from opwire._tensors.spec import Array, TensorSpec

_K = TypeVar("_K", bound=Kernel)

# Put at the start of a result, to see whether the kernel writes there. It begins with
# a signalling NaN of float32, which no arithmetic gives.
_UNWRITTEN = np.frombuffer(bytes.fromhex("5d7ca7ff1e7df37f93fca57f6bfdf1ff"), np.uint8)
_SHORTEST_MARK = 4  # bytes; a true result could well equal fewer
_FILL = "write into it, as `out[...] = result` does"


def define_op(
    *ops: type,
    rule: Rule,
    scratch: Scratch | int | None = None,
    in_place: int = 0,
    strided: bool = False,
    keeps_float16: bool = False,
    random: bool = False,
    direct: Callable[..., Call | None] | None = None,
    onnx: Callable[..., Any] | None = None,
) -> Callable[[_K], _K]:
    """Register the decorated `kernel(op, *operands, out)` for these op classes.

    The kernel fills `out`, a contiguous array, or a tuple of them where the op has
    several results. Its operands have passed the rule, and are read-only.

    rule: `rule(op, *specs)` gives the results' specs, or raises what is wrong.
    scratch: `scratch(op, *specs, out)` gives the most bytes that the kernel allocates.
        It may be a number. Without it, the op is refused under a memory limit.
    in_place: `out` may be any of this many first operands, where it has their spec.
    strided: the kernel takes transposed views; otherwise it gets contiguous copies.
    keeps_float16: the kernel takes float16; otherwise it works on float32 copies.
    random: the kernel also gets the session's `generator`.
    direct: given the kernel's arguments, a ready NumPy call that does its work, or
        None. It spares small steps the cost of a Python frame.
    onnx: `onnx(b, op, *values)` gives the results for `to_onnx`, by any method of the
        builder `b`, or as ONNX nodes by `b.onnx(op_type, *inputs, **attributes)`.
    """
    for op in ops or [None]:
        if not (isinstance(op, type) and hasattr(op, "OPERANDS")):
            raise InvalidInput(
                f"expected the class of an op, found {op!r}",
                remediation="name a generated variant that has `operands`",
            )
    register = define(
        *ops,
        rule=_checked_rule(rule),
        scratch=_scratch_function(scratch),
        in_place=in_place,
        strided=strided,
        keeps_float16=keeps_float16,
        random=random,
        direct=direct,
        onnx=onnx,
    )

    def decorate(kernel: _K) -> _K:
        try:
            with suppress(ValueError):  # one written in C may have no signature
                inspect.signature(kernel).bind_partial(out=None)
        except TypeError:
            raise InvalidInput(
                f"the kernel of {ops[0].__name__} takes no `out`",
                remediation="declare it as kernel(op, *operands, out), and fill `out`",
            ) from None
        for op in ops:
            own.register(op)
        register(_checked_kernel(kernel))
        return kernel

    return decorate


def _scratch_function(scratch: Scratch | int | None) -> Scratch | None:
    if scratch is None or callable(scratch):
        return scratch
    nbytes = whole_number("scratch", scratch, least=0)
    return lambda *operands, out: nbytes


def _checked_rule(rule: Rule) -> Rule:
    def checked(op: object, *operands: TensorSpec) -> tuple[TensorSpec, ...]:
        given: object = rule(op, *operands)
        specs = tuple(given) if isinstance(given, tuple | list) else (given,)
        if not specs or not all(isinstance(spec, TensorSpec) for spec in specs):
            raise ContractViolation(
                f"the rule returned {given!r}, expected a TensorSpec for each result"
            )
        return specs

    return checked


def _checked_kernel(kernel: Callable[..., object]) -> Kernel:
    def checked(op: object, *operands: Array, out: Any, **others: object) -> None:
        results = out if isinstance(out, tuple) else (out,)
        starts = [
            result.reshape(-1).view(np.uint8)[: len(_UNWRITTEN)]
            for result in results
            if result.nbytes >= _SHORTEST_MARK and not _overlaps(result, operands)
        ]
        for start in starts:
            start[:] = _UNWRITTEN[: len(start)]
        guarded = [x if _overlaps(x, results) else _read_only(x) for x in operands]

        returned = kernel(op, *guarded, out=out, **others)

        for each in returned if isinstance(returned, tuple) else (returned,):
            if isinstance(each, np.ndarray) and not _overlaps(each, results):
                problem = "the kernel returned a new array, in place of filling `out`"
                raise ContractViolation(problem, remediation=_FILL)
        if any((start == _UNWRITTEN[: len(start)]).all() for start in starts):
            raise ContractViolation("the kernel did not fill `out`", remediation=_FILL)

    return checked


def _overlaps(array: Array, others: tuple[Array, ...]) -> bool:
    return any(array is x or np.may_share_memory(array, x) for x in others)


def _read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view
