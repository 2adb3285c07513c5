"""The table from an op's class to its rule and kernel."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from opwire._base.errors import Unsupported
from opwire._tensors.spec import TensorSpec

Rule: TypeAlias = Callable[..., TensorSpec | tuple[TensorSpec, ...]]
Kernel: TypeAlias = Callable[..., None]
Scratch: TypeAlias = Callable[..., int]
Call: TypeAlias = Callable[[], object]

_K = TypeVar("_K", bound=Kernel)


@dataclass(frozen=True, slots=True)
class Definition:
    """All that the runtime knows of an op. `define_op` describes most fields."""

    rule: Rule
    kernel: Kernel | None  # None for a view: the result is the operand's own memory
    scratch: Scratch | None = None
    in_place: int = 0
    strided: bool = False
    keeps_float16: bool = False
    random: bool = False
    direct: Callable[..., Call | None] | None = None
    onnx: Callable[..., Any] | None = None  # a user's; opwire's are in _export/
    # The results are caches, which keep their rows between runs. The rule also gets
    # the run's `tokens` and the caches' `rows`, and `out` ends with the run's rows.
    stateful: bool = False


_DEFINITIONS: dict[type, Definition] = {}


def define(*ops: type, rule: Rule, **options: Any) -> Callable[[_K], _K]:
    """`define_op` without its checks. `options` are fields of a Definition."""

    def register(kernel: _K) -> _K:
        definition = Definition(rule, kernel, **options)
        _DEFINITIONS.update(dict.fromkeys(ops, definition))
        return kernel

    return register


def define_view(*ops: type, rule: Rule) -> None:
    _DEFINITIONS.update(dict.fromkeys(ops, Definition(rule, kernel=None)))


def is_stateful(op: object) -> bool:
    """False for an op with no definition, which is an error only if it has to run."""
    definition = _DEFINITIONS.get(type(op))
    return definition is not None and definition.stateful


def definition_of(op: object) -> Definition:
    try:
        return _DEFINITIONS[type(op)]
    except KeyError:
        raise Unsupported(
            f"{type(op).__name__} has no rule and kernel",
            remediation="register them with opwire.define_op",
        ) from None
