"""The table from an op's class to its rule and kernel."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from opwire._errors import Unsupported
from opwire._spec import TensorSpec

# `rule(op, *operand_specs)` gives the results' specs, or raises what is wrong.
Rule: TypeAlias = Callable[..., TensorSpec | tuple[TensorSpec, ...]]

# `kernel(op, *operands, out=...)` fills `out`, a tuple where there are several results.
# Its operands have passed the rule, and all arrays are contiguous.
Kernel: TypeAlias = Callable[..., None]

_K = TypeVar("_K", bound=Kernel)


@dataclass(frozen=True, slots=True)
class Definition:
    rule: Rule
    kernel: Kernel | None  # None for a view: the result is the operand's own memory
    in_place: bool = False  # whether `out` may be an operand that has the same spec


_DEFINITIONS: dict[type, Definition] = {}


def define(*ops: type, rule: Rule, in_place: bool = False) -> Callable[[_K], _K]:
    """Register the decorated kernel."""

    def register(kernel: _K) -> _K:
        _DEFINITIONS.update(dict.fromkeys(ops, Definition(rule, kernel, in_place)))
        return kernel

    return register


def define_view(op: type, rule: Rule) -> None:
    _DEFINITIONS[op] = Definition(rule, kernel=None)


def definition_of(op: object) -> Definition:
    if type(op) not in _DEFINITIONS:
        raise Unsupported(f"this version of opwire cannot run {type(op).__name__}")
    return _DEFINITIONS[type(op)]
