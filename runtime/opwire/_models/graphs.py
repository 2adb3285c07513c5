"""Take a graph out of a model's file, or put one in."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from numpy.typing import ArrayLike

import opwire_graph as ir
from _opwire_common.text import decode_text, is_binary
from opwire._base.errors import (
    FileError,
    InvalidGraph,
    InvalidInput,
    Unsupported,
    listing,
)
from opwire._base.files import as_path, map_file, refuse_overwriting
from opwire._base.limits import PARSED_BYTES, check_size
from opwire._families.weights import read_weights
from opwire._formats.dot_model import DotModel
from opwire._formats.hub import locate
from opwire._formats.lookalikes import refuse_lookalike
from opwire._formats.model_file import (
    ModelFile,
    embedded_graph,
    files_of,
    is_model,
    open_model_file,
    write_with_graph,
)
from opwire._models.model import Model
from opwire._models.parts import assemble
from opwire._plan.packages import graph_packages, is_graph, portable_graph, runnable_ops
from opwire._program.binding import as_tensors
from opwire._tensors.tensor import Tensor

Location: TypeAlias = str | os.PathLike[str]
Added: TypeAlias = Mapping[str, Tensor | ArrayLike] | None

_NO_DIGITS = re.compile(r"(?:#|//).*|\s+")  # comments and white space


def extract_graph(model: Location) -> ir.Graph:
    """The graph embedded in a GGUF or `.model` file, or else its family's."""
    return graph_of(open_model_file(locate(model)))


def graph_of(file: ModelFile) -> ir.Graph:
    return chosen_graph(file, None) or assemble(file, None).graph


def embed_graph(
    model: Location,
    graph: ir.Graph | Location,
    output: Location,
    *,
    weights: Added = None,
) -> list[Path]:
    """Write a copy of `model` with `graph` embedded, and otherwise the same.

    `weights` are further arrays for the graph, which become tensors of a GGUF file.
    A graph that does not match the weights is refused. `output` may be `model` itself.
    Returns the files written, which for shards are named after `output`.
    """
    added = as_tensors("weights", weights)
    sources, data = _checked_graph(locate(model), graph, added)
    output = as_path(output)
    if isinstance(graph, str | os.PathLike) and not any(
        map(as_path(graph).samefile, sources)
    ):
        refuse_overwriting(output, [as_path(graph)], "where the graph comes from")
    return write_with_graph(sources, ir.hex_encode(data), added, output)


def _checked_graph(
    model: Path, graph: ir.Graph | Location, added: Mapping[str, Tensor]
) -> tuple[list[Path], bytes]:
    """The model's files, which are no longer mapped, and the graph's bytes."""
    file = open_model_file(model)
    parts = assemble(file, read_graph(graph), added)
    if added:
        _check_new(file, added)
    Model(parts, backend="numpy")  # checks every shape, and reads no weight
    try:
        return files_of(file), ir.serialize(portable_graph(parts.graph))
    except ir.EncodeError as error:
        raise InvalidGraph(f"the graph does not fit the file format: {error}") from None


def _check_new(file: ModelFile, added: Mapping[str, Tensor]) -> None:
    if isinstance(file, DotModel):
        raise Unsupported(
            f"{file.path}: a .model holds only fixed-point numbers, so it takes no "
            "further weights",
            remediation="give them to load_model",
        )
    known = {*file.tensors, *read_weights(file).short}
    if taken := [name for name in added if name in known]:
        raise InvalidInput(
            f"{file.path}: has the weight {listing(taken)} already",
            remediation="give the new one another name, and have the graph read that",
        )


def chosen_graph(file: ModelFile, given: ir.Graph | Location | None) -> ir.Graph | None:
    """The graph that is given, or else the one embedded in the file."""
    if given is not None:
        return read_graph(given)
    text = embedded_graph(file)
    return _decode(f"{file.path}: the embedded graph", text) if text else None


def read_graph(source: ir.Graph | Location) -> ir.Graph:
    """A graph itself, a file of its bytes or their hex, or a model's file."""
    if not isinstance(source, str | os.PathLike):
        if not is_graph(source):
            found = type(source).__name__
            raise InvalidGraph(f"expected a Graph or a path, found {found}")
        runnable_ops(source)  # what follows trusts its nodes
        return source
    data = map_file(as_path(source))
    if is_model(data):
        return extract_graph(source)
    try:
        check_size(len(data), PARSED_BYTES, f"{source}: the graph")
        return _decode(str(source), _text_or_bytes(data[:]))
    except FileError:
        refuse_lookalike(as_path(source), data, "a graph")
        raise


def _text_or_bytes(data: bytes) -> str | bytes:
    with suppress(UnicodeDecodeError):
        if not is_binary(data):
            return decode_text(data)
    return data


def _decode(where: str, data: str | bytes) -> ir.Graph:
    try:
        if isinstance(data, str):
            data = ir.hex_decode(_NO_DIGITS.sub("", data))
        return _deserialize(where, data)
    except ir.DecodeError as error:
        advice = "`opwire-schema explain SCHEMA FILE` reads files of any schema"
        raise FileError(
            f"{where}: not a valid graph: {error}",
            remediation=advice if isinstance(data, bytes) else None,
        ) from error


def _deserialize(where: str, data: bytes) -> ir.Graph:
    """Decode with our schema, or with a copy of it whose ops are registered."""
    readings = {}
    for package in graph_packages()[1:]:
        with suppress(package.DecodeError, InvalidGraph, Unsupported):
            readings[package.__name__] = portable_graph(package.deserialize(data))
    if not readings:
        return ir.deserialize(data)
    with suppress(ir.DecodeError):
        readings[ir.__name__] = ir.deserialize(data)
    graph, *others = set(readings.values())
    if others:
        raise FileError(
            f"{where}: the packages {listing(list(readings))} read it differently",
            remediation="save its opwire.portable_graph, which names its ops",
        )
    return graph
