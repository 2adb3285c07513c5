"""The table from an op's class to its rule and kernel."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from opwire._errors import Unsupported
from opwire._spec import TensorSpec

Rule: TypeAlias = Callable[..., TensorSpec | tuple[TensorSpec, ...]]
Kernel: TypeAlias = Callable[..., None]
Scratch: TypeAlias = Callable[..., int]
Call: TypeAlias = Callable[[], object]

_K = TypeVar("_K", bound=Kernel)


@dataclass(frozen=True, slots=True)
class Definition:
    """All that the runtime knows of an op. `define` describes the fields."""

    rule: Rule
    kernel: Kernel | None  # None for a view: the result is the operand's own memory
    scratch: Scratch | None = None
    in_place: int = 0
    strided: bool = False
    keeps_float16: bool = False
    random: bool = False
    direct: Callable[..., Call | None] | None = None


_DEFINITIONS: dict[type, Definition] = {}


def define(
    *ops: type,
    rule: Rule,
    scratch: Scratch | None = None,
    in_place: int = 0,
    strided: bool = False,
    keeps_float16: bool = False,
    random: bool = False,
    direct: Callable[..., Call | None] | None = None,
) -> Callable[[_K], _K]:
    """Register the decorated `kernel(op, *operands, out)` for these op classes.

    The kernel fills `out`, a contiguous array, or a tuple of them where the op has
    several results. Its operands have passed the rule.

    rule: `rule(op, *specs)` gives the results' specs, or raises what is wrong.
    scratch: `scratch(op, *specs, out)` gives the most bytes that the kernel allocates.
    in_place: `out` may be any of this many first operands, where it has their spec.
    strided: the kernel takes transposed views; otherwise it gets contiguous copies.
    keeps_float16: the kernel takes float16; otherwise it works on float32 copies.
    random: the kernel also gets the session's `generator`.
    direct: given the kernel's arguments, a ready NumPy call that does its work, or
        None. It spares small steps the cost of a Python frame.
    """

    def register(kernel: _K) -> _K:
        definition = Definition(
            rule, kernel, scratch, in_place, strided, keeps_float16, random, direct
        )
        _DEFINITIONS.update(dict.fromkeys(ops, definition))
        return kernel

    return register


def define_view(*ops: type, rule: Rule) -> None:
    _DEFINITIONS.update(dict.fromkeys(ops, Definition(rule, kernel=None)))


def definition_of(op: object) -> Definition:
    try:
        return _DEFINITIONS[type(op)]
    except KeyError:
        raise Unsupported(
            f"{type(op).__name__} has no rule and kernel",
            remediation="register them with opwire.define_op",
        ) from None
