"""Take graphs from any package that was generated from a copy of the schema.

Such a package has classes of its own for every op. Those that it shares with
opwire_graph run as ours; the rest need `define_op`.
"""

import sys
from types import ModuleType
from typing import Any

import opwire_graph as ir
from opwire._errors import InvalidGraph


def package_of(value: object) -> ModuleType | None:
    package = sys.modules.get(type(value).__module__.rpartition(".")[0])
    return package if hasattr(package, "EncodeError") else None


def adopt(op: Any) -> ir.Op:
    """`op` as our class for it, if we have one. Its attributes are checked to fit."""
    package = package_of(op)
    if not (package and hasattr(op, "OPERANDS")):
        raise InvalidGraph(f"expected an op, found {type(op).__name__}")
    try:
        form = package.to_dict(op)
    except package.EncodeError as error:
        raise InvalidGraph(str(error)) from None
    ours = getattr(ir, type(op).__name__, None)
    is_shared = all(
        getattr(ours, key, None) == getattr(op, key)
        for key in ("TAG", "OPERANDS", "__match_args__")
    )
    if package is ir or not is_shared:
        return op  # type: ignore[no-any-return]
    try:
        return ir.from_dict(form, ours)  # type: ignore[no-any-return]
    except ir.EncodeError as error:  # such as an enum value that only the copy has
        raise InvalidGraph(f"opwire's {type(op).__name__} differs: {error}") from None


def runnable_ops(graph: ir.Graph) -> list[ir.Op]:
    """Each node's op. Constructors take anything, so all fields are checked here."""
    package = package_of(graph)
    if not package or type(graph).__name__ != "Graph":
        raise InvalidGraph(f"expected a Graph, found {type(graph).__name__}")
    foreign = {
        index: node.op
        for index, node in enumerate(graph.nodes if type(graph.nodes) is tuple else ())
        if type(node) is package.Node and type(node.op).__module__ != _OUR_MODULE
    }
    try:
        package.serialize(_without(graph, foreign) if foreign else graph)
    except package.EncodeError as error:
        raise InvalidGraph(str(error)) from None
    ops = [node.op for node in graph.nodes]
    for index, op in foreign.items():
        try:
            ops[index] = adopt(op)
        except InvalidGraph as error:
            error.node = f"nodes[{index}].op"
            raise
    return ops


_OUR_MODULE = ir.Graph.__module__


def _without(graph: ir.Graph, foreign: dict[int, Any]) -> ir.Graph:
    """The graph with a stand-in for each op that opwire_graph cannot encode."""
    if not isinstance(graph, ir.Graph):
        return graph
    return ir.Graph(
        ir.Node(node.id, ir.Add(), node.inputs, node.outputs) if i in foreign else node
        for i, node in enumerate(graph.nodes)
    )
