"""A program: a graph with its inputs, outputs, weights, constants and contract."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field

import opwire_graph as ir
from opwire._contract import Contract
from opwire._errors import ContractViolation, ShapeMismatch
from opwire._forks import cached_property
from opwire._paths import as_path
from opwire._plan.packages import graph_of, package_of
from opwire._plan.wiring import Wiring
from opwire._spec import TensorSpec
from opwire._weights.tensor import STORED_DTYPES, Tensor, stored_rows


@dataclass(frozen=True, eq=False)
class Program:
    """`Builder.build` and `load_program` make one, having checked every node."""

    name: str
    inputs: Mapping[str, TensorSpec]
    outputs: Mapping[str, TensorSpec]
    contract: Contract
    weights: Mapping[str, TensorSpec] = field(repr=False)  # which are not saved
    constants: Mapping[str, Tensor] = field(repr=False)
    _wiring: Wiring = field(repr=False)
    _stored: ir.Graph | None = field(default=None, repr=False)  # with its ids and hints
    _bound: Mapping[str, Tensor] = field(default_factory=dict, repr=False)  # weights

    @cached_property
    def graph(self) -> ir.Graph:
        """The bare graph. With ops of your own, it is in your package's classes."""
        steps = self._wiring.steps
        return self._stored or graph_of(
            [ir.Node(step.index, step.op, step.inputs, step.outputs) for step in steps]
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the program and its constants, whole or not at all."""
        from opwire._program_file import save_program

        save_program(self, as_path(path))


def constant_specs(program: Program) -> dict[str, TensorSpec]:
    return {
        name: TensorSpec(tensor.shape, STORED_DTYPES[tensor.type], role="constant")
        for name, tensor in program.constants.items()
    }


def tensor_sha256(tensor: Tensor) -> bytes:
    return hashlib.sha256(stored_rows(tensor).reshape(-1).data).digest()


def program_sha256(program: Program | ir.Graph) -> str:
    """Of a graph's bytes; for a program, followed by its interface and constants."""
    graph = program.graph if isinstance(program, Program) else program
    package = package_of(graph) or ir
    try:
        digest = hashlib.sha256(package.serialize(graph))
    except package.EncodeError:  # it has ops of two packages, and so no bytes
        digest = hashlib.sha256(repr(graph).encode())
    if isinstance(program, Program):
        specs = {**program.inputs, **program.weights, **constant_specs(program)}
        lines = [f"{name!a} {spec}" for name, spec in specs.items()]
        digest.update("\n".join([*lines, ascii([*program.outputs])]).encode())
        for tensor in program.constants.values():
            digest.update(tensor_sha256(tensor))
    return digest.hexdigest()


def check_declared(name: str, spec: TensorSpec, *, symbolic: bool) -> None:
    """An input's dimensions are numbers or plain names, and a weight's are numbers."""
    if not isinstance(spec, TensorSpec):
        raise ContractViolation(
            f"the spec of {name!r} is {type(spec).__name__}, expected a TensorSpec"
        )
    for length in spec.shape:
        if isinstance(length, str) and not (symbolic and length.isidentifier()):
            wanted = "numbers and plain names" if symbolic else "numbers only"
            raise ShapeMismatch(f"{name!r} is {spec}, expected {wanted}", actual=length)
