"""The runtime's errors."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from opwire._base.pickles import public

# Advice that several formats share.
DOWNLOAD_AGAIN = "the file is cut short or damaged, so download or convert it again"
TRY_LLAMA_CPP = "try llama.cpp for this model"


@public
class OpwireError(Exception):
    """Base of every error that the runtime raises.

    `code` is stable, for programs to test. The text joins the graph and the node at
    fault, the problem and the remediation, where they are known.
    """

    code: ClassVar[str] = "error"

    def __init__(
        self,
        problem: str,
        *,
        graph: str | None = None,
        node: str | None = None,
        expected: object = None,
        actual: object = None,
        remediation: str | None = None,
    ) -> None:
        super().__init__(problem)
        self.graph = graph
        self.node = node
        self.expected = expected
        self.actual = actual
        self.remediation = remediation

    def __str__(self) -> str:
        graph = f"graph {self.graph!r}: " if self.graph else ""
        node = f"{self.node}: " if self.node else ""
        advice = f"; {self.remediation}" if self.remediation else ""
        return f"{graph}{node}{self.args[0]}{advice}"

    def to_dict(self) -> dict[str, Any]:
        """The error in a form that converts to JSON."""
        details = ("graph", "node", "expected", "actual", "remediation")
        return {"code": self.code, "message": str(self)} | {
            name: plain(getattr(self, name)) for name in details
        }


@public
class FileError(OpwireError):
    """A file cannot be read or written, is damaged, or is of another kind."""

    code = "bad_file"


@public
class HubUnreachable(FileError):
    """The hub does not answer, and the model is not in its local cache."""


@public
class Unsupported(OpwireError):
    """The input is valid, but needs something that this version does not do."""

    code = "unsupported"


@public
class MissingDependency(OpwireError):
    """An optional package is needed and is not installed."""

    code = "missing_dependency"


@public
class InvalidInput(OpwireError):
    """An argument or an input value is out of range or of the wrong kind."""

    code = "invalid_input"


@public
class InvalidRope(OpwireError):
    """A model's rotary embedding has a base, size or scaling that makes no sense."""

    code = "invalid_rope"


@public
class UnknownValue(OpwireError):
    """A name refers to no input, weight or result."""

    code = "unknown_value"


@public
class ShapeMismatch(OpwireError):
    """Shapes are wrong for an op, or do not match one another."""

    code = "shape_mismatch"


@public
class DTypeMismatch(OpwireError):
    """An element type is wrong for an op."""

    code = "dtype_mismatch"


@public
class NotFinite(OpwireError):
    """A node gave NaN or infinity, in a run with `check_finite`."""

    code = "not_finite"


@public
class ResourceLimitExceeded(OpwireError):
    """A run needs more memory or more context than there is."""

    code = "resource_limit_exceeded"


@public
class ContractViolation(OpwireError):
    """A promise, or a rule of the interface, is broken or cannot be checked."""

    code = "contract_violation"


@public
class InvalidGraph(ContractViolation):
    """The nodes do not form a graph that can run, or an attribute makes no sense."""

    code = "invalid_graph"


@public
class BackendUnavailable(OpwireError):
    """The backend that was asked for does not exist here."""

    code = "backend_unavailable"


class ErrorContext:
    """Adds a graph and a node to errors raised inside it, if they have none."""

    def __init__(self, graph: str | None, node: str | None = None) -> None:
        self._graph, self._node = graph, node

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if isinstance(error, OpwireError):
            error.graph = error.graph or self._graph
            error.node = error.node or self._node


def listing(names: Sequence[str], most: int = 5) -> str:
    """Quote and join names for a message, showing at most `most`."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more if names else "none"


def plain(value: object) -> Any:
    """Convert `value` to JSON's types. Anything else becomes its string."""
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    is_number = isinstance(value, float) and math.isfinite(value)
    return value if is_number or isinstance(value, int | None) else str(value)
