"""Save and load programs. schema/program.yaml describes the file."""

import hashlib
import mmap
import os
import struct
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import opwire_graph as ir
import opwire_program as stored
from opwire._binding import Weights, bind_declared, require_weights
from opwire._contract import Contract
from opwire._errors import (
    FileError,
    InvalidGraph,
    OpwireError,
    UnknownValue,
    Unsupported,
    listing,
)
from opwire._files import map_file, replacing
from opwire._limits import PARSED_BYTES, check_size
from opwire._paths import as_path
from opwire._plan.caches import ANY_ROWS, Window, cached_names, token_count
from opwire._plan.packages import package_of
from opwire._plan.shapes import infer
from opwire._plan.wiring import Wiring, wire
from opwire._program import Program, check_declared, constant_specs, tensor_sha256
from opwire._spec import TensorSpec
from opwire._weights.tensor import STORED_DTYPES, Tensor, from_map, stored_rows

_MAGIC = b"OPWP"
_ALIGNMENT = 64
_VERSIONED = 8  # bytes of magic and version

# The header's first two fields, which say how to check the rest before it is decoded.
_SEAL = struct.Struct("<Q32s")
_SEALED_FROM = _VERSIONED + _SEAL.size

_TENSOR_TYPES = {dtype: kind for kind, dtype in STORED_DTYPES.items()}
_AGAIN = "copy or save it again"


def is_program(data: mmap.mmap) -> bool:
    return data[: len(_MAGIC)] == _MAGIC


def save_program(program: Program, path: Path) -> None:
    header, blobs = _encode(program)
    check_size(len(header), PARSED_BYTES, f"{path}: the program's header")
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.write(header)
        for tensor in blobs:
            file.write(bytes(-file.tell() % _ALIGNMENT))
            file.write(stored_rows(tensor).reshape(-1).data)


def _encode(program: Program) -> tuple[bytes, list[Tensor]]:
    """The sealed header, and a tensor for each of its blobs."""
    indices: dict[bytes, int] = {}
    blobs: list[stored.Blob] = []
    constants, tensors = [], []
    for name, spec in constant_specs(program).items():
        tensor = program.constants[name]
        if (digest := tensor_sha256(tensor)) not in indices:
            indices[digest] = len(blobs)
            blobs.append(stored.Blob(tensor.nbytes, digest))
            tensors.append(tensor)
        constants.append(stored.Constant(_declaration(name, spec), indices[digest]))
    header = stored.Header(
        length=0,
        sha256=bytes(32),
        name=program.name,
        max_memory_bytes=program.contract.max_memory_bytes,
        deterministic=program.contract.deterministic,
        inputs=[_declaration(*item) for item in program.inputs.items()],
        outputs=list(program.outputs),
        weights=[_declaration(*item) for item in program.weights.items()],
        constants=constants,
        blobs=blobs,
        graph=program.graph,
    )
    try:
        data = stored.serialize(header)
    except stored.EncodeError as error:
        problem, advice = str(error), None
        for step in reversed(program._wiring.steps):
            if (package := package_of(step.op)) and package is not ir:
                problem = f"{step} is an op of your own"
                advice = (
                    f"save its graph, as {package.__name__}.serialize(program.graph)"
                )
        raise Unsupported(
            f"the program does not fit the file format: {problem}",
            graph=program.name,
            remediation=advice,
        ) from None
    body = data[_SEALED_FROM:]
    seal = _SEAL.pack(len(data), hashlib.sha256(body).digest())
    return data[:_VERSIONED] + seal + body, tensors


def _declaration(name: str, spec: TensorSpec) -> stored.Declaration:
    shape = [
        stored.Symbol(str(n)) if isinstance(n, str) else stored.Fixed(n)
        for n in spec.shape
    ]
    return stored.Declaration(name, spec.dtype, shape, spec.role)


def load_program(path: str | os.PathLike[str], *, weights: Weights = None) -> Program:
    """Map a saved program, and check all of it.

    `weights` is a GGUF or safetensors file, or a mapping, that has all those which the
    program declares. They may also be left for `Session`.
    """
    path = as_path(path)
    data = map_file(path)
    header = _read_header(path, data)
    offsets = _check_blobs(path, data, header)
    try:
        program = _decode(header, data, offsets)
    except OpwireError as error:
        raise FileError(f"{path}: not a valid program: {error}") from error
    if weights is None:
        return program
    bound = bind_declared(weights, program.weights)
    require_weights(program.weights, bound)
    return replace(program, _bound=bound)


def _read_header(path: Path, data: mmap.mmap) -> stored.Header:
    if not is_program(data):
        raise FileError(
            f"{path}: not a program, which would start with {_MAGIC.decode()}"
        )
    try:  # the version comes first, since a newer file may be sealed in another way
        stored.deserialize(data[:_VERSIONED])
    except stored.DecodeError as error:
        if error.kind == "newer_version":
            (version,) = struct.unpack_from("<I", data, len(_MAGIC))
            problem = (
                f"{path}: format version {version} is newer than this opwire reads"
            )
            raise Unsupported(problem, remediation="update opwire") from None
        if error.kind != "truncated":
            raise FileError(f"{path}: {error}", remediation=_AGAIN) from None
    if len(data) < _SEALED_FROM:
        raise FileError(f"{path}: the file ends inside its header", remediation=_AGAIN)
    length, digest = _SEAL.unpack_from(data, _VERSIONED)
    if length > len(data):
        problem = f"the header needs {length} bytes, and the file has {len(data)}"
        raise FileError(f"{path}: {problem}", remediation=_AGAIN)
    check_size(length, PARSED_BYTES, f"{path}: the program's header")
    if hashlib.sha256(data[_SEALED_FROM:length]).digest() != digest:
        problem = "the header is damaged: its checksum differs"
        raise FileError(f"{path}: {problem}", remediation=_AGAIN)
    try:
        return stored.deserialize(data[:length])
    except stored.DecodeError as error:
        raise FileError(
            f"{path}: {error}", remediation="a newer opwire may have written it"
        ) from None


def _check_blobs(path: Path, data: mmap.mmap, header: stored.Header) -> list[int]:
    """Where each blob starts."""
    offsets, end = [], header.length
    for index, blob in enumerate(header.blobs):
        start = end + -end % _ALIGNMENT
        is_padded, end = not any(data[end:start]), start + blob.length
        digest = hashlib.sha256(memoryview(data)[start:end]).digest()
        if end > len(data) or not is_padded or digest != bytes(blob.sha256):
            names = [c.declaration.name for c in header.constants if c.blob == index]
            fault = "is cut short" if end > len(data) else "is damaged"
            problem = f"the constant {listing(names)} at byte {start} {fault}"
            raise FileError(f"{path}: {problem}", remediation=_AGAIN)
        offsets.append(start)
    if end != len(data):
        problem = f"{len(data) - end} bytes follow the end of the program"
        raise FileError(f"{path}: {problem}", remediation=_AGAIN)
    return offsets


def _decode(header: stored.Header, data: mmap.mmap, offsets: list[int]) -> Program:
    declarations = [c.declaration for c in header.constants]
    seen: set[str] = set()
    for declaration in (*header.inputs, *header.weights, *declarations):
        if declaration.name in seen:
            raise InvalidGraph(f"{declaration.name!r} is declared twice")
        seen.add(declaration.name)

    constants = {}
    specs = _specs(declarations, symbolic=False)
    for (name, spec), constant in zip(specs.items(), header.constants, strict=True):
        blobs = header.blobs[constant.blob : constant.blob + 1]
        lengths = [blob.length for blob in blobs]
        if lengths != [spec.nbytes] or spec.dtype not in _TENSOR_TYPES:
            raise InvalidGraph(f"the constant {name!r} is {spec}, unlike its blob")
        kind, offset = _TENSOR_TYPES[spec.dtype], offsets[constant.blob]
        constants[name] = from_map(name, spec.shape, kind, data, offset)
    inputs = _specs(header.inputs, symbolic=True)
    weights = _specs(header.weights, symbolic=False)
    wiring, outputs = _check_graph(header, inputs, weights | specs)
    return Program(
        header.name,
        inputs,
        outputs,
        Contract(header.max_memory_bytes, header.deterministic),
        weights,
        constants,
        Wiring(wiring.steps, tuple(inputs), tuple(outputs)),
        header.graph,
    )


def _specs(
    declarations: Iterable[stored.Declaration], *, symbolic: bool
) -> dict[str, TensorSpec]:
    specs = {}
    for each in declarations:
        shape = [
            n.name if isinstance(n, stored.Symbol) else n.length for n in each.shape
        ]
        specs[each.name] = TensorSpec(shape, each.dtype, role=each.role)
        check_declared(each.name, specs[each.name], symbolic=symbolic)
    return specs


def _check_graph(
    header: stored.Header, inputs: dict[str, TensorSpec], fixed: dict[str, TensorSpec]
) -> tuple[Wiring, dict[str, TensorSpec]]:
    """As the builder does, since any writer can make a file. Gives the outputs too."""
    given = inputs | fixed
    wiring = wire(header.graph, given)
    wiring.check_given(given, wiring.inputs)
    tokens = token_count(inputs) if cached_names(wiring.steps) else 0
    specs = infer(wiring.steps, given, Window(tokens, ANY_ROWS))
    if unknown := [name for name in header.outputs if name not in specs]:
        raise UnknownValue(f"no node produces the output {listing(unknown)}")
    return wiring, {n: replace(specs[n], role="output") for n in header.outputs}
