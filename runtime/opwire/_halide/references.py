"""How the parts of a pipeline refer to its functions, parameters and buffers."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias

import opwire_halide as hl

Kind: TypeAlias = Literal["function", "parameter", "buffer"]

INDEXED = hl.Call, hl.WrapperRef, hl.ExternFuncArgument  # those with a `func_index`

_NAMING: dict[str, Kind] = {
    "param_name": "parameter",
    "image_param_name": "parameter",
    "image_name": "buffer",
    "buffer_name": "buffer",
}


class Name(NamedTuple):
    kind: Kind
    name: str


def names_in(node: object) -> Iterator[Name]:
    """The parameters and buffers that a node itself names."""
    for field, kind in _NAMING.items():
        if name := getattr(node, field, None):
            yield Name(kind, name)
    if isinstance(node, hl.Func):
        yield from (Name("parameter", name) for name in node.output_buffers_names)


def callee(node: object, numbering: Sequence[str]) -> str | None:
    """The function that a node leads to. A call's own name counts before its index."""
    if isinstance(node, hl.Call) and node.call_type == hl.CallType.Halide:
        return node.name
    if isinstance(node, INDEXED) and node.func_index in range(len(numbering)):
        return numbering[node.func_index]
    return None


def name_of(part: hl.Func | hl.Parameter | hl.ExternalParameter | hl.Buffer) -> Name:
    if isinstance(part, hl.Func):
        return Name("function", part.name)
    return Name("buffer" if isinstance(part, hl.Buffer) else "parameter", part.name)
