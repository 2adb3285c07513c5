"""The table from an ONNX op's name to its converter.

A converter takes the graph, then the node's inputs by position (None for one that is
left out) and its attributes by name, and returns one value or several. It refuses a
form by raising Unsupported with a phrase that can follow "with".
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar

from opwire._program.value import Value

Converter: TypeAlias = Callable[..., Value | Sequence[Value]]
_C = TypeVar("_C", bound=Converter)

MICROSOFT = "com.microsoft."  # an op of another domain is named with it
CONVERTERS: dict[str, Converter] = {}


def converts(*names: str) -> Callable[[_C], _C]:
    def register(converter: _C) -> _C:
        CONVERTERS.update(dict.fromkeys(names, converter))
        return converter

    return register
