"""Plan and run graphs of generated ops on GGUF weights.

The names in `__all__` are the public interface. Each is imported when it is first used,
so that the command starts at once.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from opwire._base.errors import (
    BackendUnavailable,
    ContractViolation,
    DTypeMismatch,
    FileError,
    HubUnreachable,
    InvalidGraph,
    InvalidInput,
    InvalidRope,
    MissingDependency,
    NotFinite,
    OpwireError,
    ResourceLimitExceeded,
    ShapeMismatch,
    UnknownValue,
    Unsupported,
)

_HOMES = {
    "Analysis": "_plan.reports",
    "Builder": "_program.builder",
    "Completion": "_models.completion",
    "Contract": "_plan.contract",
    "Model": "_models.model",
    "Profile": "_run.profile",
    "Program": "_program.program",
    "Record": "_plan.reports",
    "Session": "_program.session",
    "State": "_models.state",
    "Stream": "_models.completion",
    "TensorSpec": "_tensors.spec",
    "Value": "_program.value",
    "convert": "_convert.writer",
    "define_op": "_ops",
    "embed_graph": "_models.graphs",
    "extract_graph": "_models.graphs",
    "from_onnx": "_onnx",
    "load_model": "_models.load",
    "load_program": "_program.program",
    "open_dot_model": "_formats.dot_model",
    "open_gguf": "_formats.gguf",
    "plan": "_program.session",
    "portable_graph": "_plan.packages",
    "quantize": "_program.quantizing",
    "replace_pattern": "_program.patterns",
    "rewrite": "_base.trees",
    "to_onnx": "_export",
    "walk": "_base.trees",
    # These are here only because pickles of the classes above hold them.
    "Buffer": "_plan.liveness",
    "Caches": "_run.memory",
    "Claim": "_plan.reports",
    "Executor": "_run.executor",
    "Plan": "_plan.plan",
    "Sharing": "_plan.liveness",
    "ShortFactors": "_tensors.tensor",
    "Step": "_plan.wiring",
    "Symbolic": "_tensors.symbolic",
    "Tensor": "_tensors.tensor",
    "Tokenizer": "_models.text.tokenizer",
    "Usage": "_plan.plan",
    "Window": "_plan.caches",
    "Wiring": "_plan.wiring",
}

# Stored pickles name a class by its private module, and release 0.1 had these ones.
_MOVED = {
    "_builder": "_program.builder",
    "_contract": "_plan.contract",
    "_errors": "_base.errors",
    "_reports": "_plan.reports",
    "_spec": "_tensors.spec",
    "_symbolic": "_tensors.symbolic",
    "_value": "_program.value",
    "_weights": "_tensors",
    "_weights.hub": "_formats.hub",
    "_weights.tensor": "_tensors.tensor",
}


class _Moved(ModuleType):
    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):  # tools probe every module for these
            raise AttributeError(name)
        home = _MOVED[self.__name__.removeprefix("opwire.")]
        return getattr(import_module(f"opwire.{home}"), name)


sys.modules.update({f"opwire.{old}": _Moved(f"opwire.{old}") for old in _MOVED})

if TYPE_CHECKING:
    from opwire._base.trees import rewrite, walk
    from opwire._convert.writer import convert
    from opwire._export import to_onnx
    from opwire._formats.dot_model import open_dot_model
    from opwire._formats.gguf import open_gguf
    from opwire._models.completion import Completion, Stream
    from opwire._models.graphs import embed_graph, extract_graph
    from opwire._models.load import load_model
    from opwire._models.model import Model
    from opwire._models.state import State
    from opwire._onnx import from_onnx
    from opwire._ops import define_op
    from opwire._plan.contract import Contract
    from opwire._plan.packages import portable_graph
    from opwire._plan.reports import Analysis, Record
    from opwire._program.builder import Builder
    from opwire._program.patterns import replace_pattern
    from opwire._program.program import Program, load_program
    from opwire._program.quantizing import quantize
    from opwire._program.session import Session, plan
    from opwire._program.value import Value
    from opwire._run.profile import Profile
    from opwire._tensors.spec import TensorSpec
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
    "Completion",
    "Contract",
    "ContractViolation",
    "DTypeMismatch",
    "FileError",
    "HubUnreachable",
    "InvalidGraph",
    "InvalidInput",
    "InvalidRope",
    "MissingDependency",
    "Model",
    "NotFinite",
    "OpwireError",
    "Profile",
    "Program",
    "Record",
    "ResourceLimitExceeded",
    "Session",
    "ShapeMismatch",
    "State",
    "Stream",
    "TensorSpec",
    "UnknownValue",
    "Unsupported",
    "Value",
    "convert",
    "define_op",
    "embed_graph",
    "extract_graph",
    "from_onnx",
    "load_model",
    "load_program",
    "open_dot_model",
    "open_gguf",
    "plan",
    "portable_graph",
    "quantize",
    "replace_pattern",
    "rewrite",
    "to_onnx",
    "walk",
]
