"""Describe everything in a graph, a program or a model except its nodes."""

import opwire_graph as ir
from opwire._inspect.subject import Subject
from opwire._program.program import constant_specs
from opwire._tensors.spec import TensorSpec, shape_text
from opwire._tensors.tensor import STORED_DTYPES, Tensor, tensor_sha256

OWN_OPS = "own_ops"
UNKNOWN = "unknown"  # the spec of what follows from an op without its rule


def describe(subject: Subject) -> dict[str, dict[str, str]]:
    """Describe a file apart from its nodes: in each section, a text for each name."""
    if subject.kind == "onnx":
        return dict(subject.outline)
    ops = (node.op for node in subject.graph.nodes)
    own = {op.op: op.declaration for op in ops if isinstance(op, ir.Custom)}
    return _interface(subject) | ({OWN_OPS: own} if own else {})


def _interface(subject: Subject) -> dict[str, dict[str, str]]:
    if program := subject.program:
        constants = program.constants
        return {
            "program": {
                "name": program.name,
                "max_memory_bytes": str(program.contract.max_memory_bytes),
                "deterministic": str(program.contract.deterministic),
            },
            "inputs": {name: str(spec) for name, spec in program.inputs.items()},
            "outputs": {
                name: str(program.outputs.get(name, UNKNOWN))
                for name in program._wiring.outputs
            },
            "weights": {name: str(spec) for name, spec in program.weights.items()},
            "constants": {
                name: _constant_text(spec, constants[name])
                for name, spec in constant_specs(program).items()
            },
        }
    made = dict.fromkeys(n for node in subject.graph.nodes for n in node.outputs)
    read = dict.fromkeys(n for node in subject.graph.nodes for n in node.inputs)
    parts = {
        "inputs": {n: "" for n in read if n not in made and n not in subject.weights},
        "outputs": {name: "" for name in made if name not in read},
    }
    if subject.kind == "model":
        parts["weights"] = {
            name: f"{tensor.type}{shape_text(tensor.shape)}"
            for name, tensor in subject.weights.items()
            if name in read
        }
    return parts


def _constant_text(spec: TensorSpec, tensor: Tensor) -> str:
    kind = "" if tensor.type in STORED_DTYPES else f" as {tensor.type}"
    return f"{spec}{kind} sha256:{tensor_sha256(tensor).hex():.16}"
