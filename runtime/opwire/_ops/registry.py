"""The table from an op's class to its rule and kernel."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from opwire._base.errors import Unsupported
from opwire._tensors.spec import TensorSpec

Rule: TypeAlias = Callable[..., TensorSpec | tuple[TensorSpec, ...]]
Kernel: TypeAlias = Callable[..., None]
Scratch: TypeAlias = Callable[..., int]
Call: TypeAlias = Callable[[], object]

_K = TypeVar("_K", bound=Kernel)


@dataclass(frozen=True, slots=True)
class Definition:
    """All that the runtime knows of an op. `define_op` describes the fields."""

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
    """`define_op` without its checks, for the kernels of this package."""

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
