"""Plan and run graphs of generated ops on GGUF weights.

The names in `__all__` are the public interface. Each is imported when it is first used,
so that the command starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from opwire._errors import (
    BackendUnavailable,
    ContractViolation,
    DTypeMismatch,
    FileError,
    InvalidGraph,
    InvalidInput,
    InvalidRope,
    MissingDependency,
    OpwireError,
    ResourceLimitExceeded,
    ShapeMismatch,
    UnknownValue,
    Unsupported,
)

_HOMES = {
    "Analysis": "_reports",
    "Builder": "_builder",
    "Contract": "_contract",
    "Model": "_models.model",
    "Program": "_program",
    "Record": "_reports",
    "Session": "_session",
    "TensorSpec": "_spec",
    "Value": "_value",
    "define_op": "_ops",
    "embed_graph": "_models.graphs",
    "extract_graph": "_models.graphs",
    "load_model": "_models.load",
    "load_program": "_program_file",
    "open_dot_model": "_weights.dot_model",
    "open_gguf": "_weights.gguf",
    "plan": "_session",
    "rewrite": "_trees",
    "walk": "_trees",
}

if TYPE_CHECKING:
    from opwire._builder import Builder
    from opwire._contract import Contract
    from opwire._models.graphs import embed_graph, extract_graph
    from opwire._models.load import load_model
    from opwire._models.model import Model
    from opwire._ops import define_op
    from opwire._program import Program
    from opwire._program_file import load_program
    from opwire._reports import Analysis, Record
    from opwire._session import Session, plan
    from opwire._spec import TensorSpec
    from opwire._trees import rewrite, walk
    from opwire._value import Value
    from opwire._weights.dot_model import open_dot_model
    from opwire._weights.gguf import open_gguf
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'opwire' has no attribute {name!r}")
        return getattr(import_module(f"opwire.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "Analysis",
    "BackendUnavailable",
    "Builder",
    "Contract",
    "ContractViolation",
    "DTypeMismatch",
    "FileError",
    "InvalidGraph",
    "InvalidInput",
    "InvalidRope",
    "MissingDependency",
    "Model",
    "OpwireError",
    "Program",
    "Record",
    "ResourceLimitExceeded",
    "Session",
    "ShapeMismatch",
    "TensorSpec",
    "UnknownValue",
    "Unsupported",
    "Value",
    "define_op",
    "embed_graph",
    "extract_graph",
    "load_model",
    "load_program",
    "open_dot_model",
    "open_gguf",
    "plan",
    "rewrite",
    "walk",
]
