"""Take graphs from any package that was generated from a copy of the schema.

Such a package has classes of its own for every op. Those that it shares with
opwire_graph run as ours; the rest need `define_op`.
"""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from types import ModuleType
from typing import Any, cast, get_args

import opwire_graph as ir
from opwire._base.errors import ErrorContext, InvalidGraph
from opwire_graph.methods import OpMethods

_PLAIN_OPS = frozenset(kind for kind in get_args(ir.Op) if not kind.__match_args__)


def package_of(value: object) -> ModuleType | None:
    package = sys.modules.get(type(value).__module__.rpartition(".")[0])
    return package if hasattr(package, "EncodeError") else None


def adopt(op: Any) -> ir.Op:
    """Validate `op`, and convert it to opwire_graph's class if there is one."""
    if type(op) in _PLAIN_OPS:
        return cast(ir.Op, op)
    package = package_of(op)
    if not (package and hasattr(op, "OPERANDS")):
        advice = "give it `operands` in its schema" if hasattr(op, "TAG") else None
        if isinstance(op, type):
            advice = f"make one from the class, as in {op.__name__}(...)"
        raise InvalidGraph(
            f"expected an op, found {type(op).__name__}", remediation=advice
        )
    try:
        form = package.to_dict(op)
    except package.EncodeError as error:
        raise InvalidGraph(str(error)) from None
    ours: Any = getattr(ir, type(op).__name__, None)
    if package is not ir and _is_same_op(ours, op):
        try:
            op = ir.from_dict(form, ours)
        except ir.EncodeError as error:  # such as an enum value that only the copy has
            raise InvalidGraph(f"opwire's op of that name differs: {error}") from None
    return cast(ir.Op, op)


def graph_of(nodes: Sequence[ir.Node]) -> ir.Graph:
    """Make a Graph in the package that has all the ops, so that it can be encoded."""
    one_of_each = {type(node.op): node.op for node in nodes}.values()
    theirs: set[Any] = {*map(package_of, one_of_each)} - {ir}
    if len(theirs) == 1:
        [package] = theirs
        # The copy may lack one of our ops, or be a schema of another shape.
        with suppress(AttributeError, TypeError, package.EncodeError):
            converted = [
                package.Node(n.id, _in_package(package, n.op), n.inputs, n.outputs)
                for n in nodes
            ]
            return cast(ir.Graph, package.Graph(converted))
    return ir.Graph(nodes)


def _in_package(package: ModuleType, op: ir.Op) -> object:
    if package_of(op) is package:
        return op
    theirs = getattr(package, type(op).__name__)
    if not _is_same_op(theirs, type(op)):
        raise TypeError
    return package.from_dict(ir.to_dict(op), theirs)


def _is_same_op(one: object, other: object) -> bool:
    keys = "TAG", "OPERANDS", "__match_args__"
    return all(getattr(one, key, None) == getattr(other, key) for key in keys)


def runnable_ops(graph: ir.Graph) -> list[ir.Op]:
    """Each node's op. Constructors take anything, so the fields are checked here."""
    if not package_of(graph) or type(getattr(graph, "nodes", None)) is not tuple:
        raise InvalidGraph(
            f"expected a Graph of nodes, found {type(graph).__name__}",
            remediation=_advice_for(graph),
        )
    ops, adopted = [], dict[object, ir.Op]()
    for index, node in enumerate(graph.nodes):
        try:
            "".join(node.inputs + node.outputs).encode()
            if type(node.inputs) is not tuple:
                raise TypeError
        except (AttributeError, TypeError, UnicodeError):
            problem = "expected a Node whose inputs and outputs are lists of names"
            raise InvalidGraph(problem, node=f"nodes[{index}]") from None
        if (key := op_key(node.op)) not in adopted:
            with ErrorContext(graph=None, node=f"nodes[{index}].op"):
                adopted[key] = adopt(node.op)
        ops.append(adopted[key])
    return ops


def _advice_for(given: object) -> str | None:
    if isinstance(given, str | os.PathLike):
        return "open the file first, with load_program or load_model"
    if isinstance(given, bytes):
        return "opwire_graph.deserialize reads one from its bytes"
    return "call its build() first" if isinstance(given, OpMethods) else None


def op_key(op: object) -> object:
    """A key that is quick to hash. While ops are alive, equal keys mean equal ops."""
    return id(op) if getattr(op, "__match_args__", True) else type(op)
