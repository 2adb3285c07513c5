"""Take graphs and ops from users' generated packages.

A package made from a copy of the graph schema has classes of its own for every op.
Those that it shares with opwire_graph run as ours; the rest need `define_op`.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import is_dataclass
from enum import Enum
from types import ModuleType
from typing import Any, cast, get_args

import opwire_graph as ir
from opwire._base.errors import ErrorContext, InvalidGraph, Unsupported
from opwire._ops.own import from_custom, package_of, registered_packages, to_custom
from opwire_graph.methods import OpMethods

_OPS = frozenset(get_args(ir.Op))
_PLAIN_OPS = frozenset(kind for kind in _OPS if not kind.__match_args__)


def adopt(op: Any) -> ir.Op:
    """Validate `op`, and convert it to the class that has its definition."""
    if type(op) in _PLAIN_OPS:
        return cast(ir.Op, op)
    if not hasattr(type(op), "OPERANDS"):
        advice = "give it `operands` in its schema" if hasattr(op, "TAG") else None
        if isinstance(op, type):
            advice = f"make one from the class, as in {op.__name__}(...)"
        raise InvalidGraph(
            f"expected an op, found {type(op).__name__}", remediation=advice
        )
    if type(op) not in _OPS and _has_op(ir, op):
        try:
            op = _converted(op, ir)
        except LookupError as error:  # such as an enum value that only the copy has
            raise InvalidGraph(f"opwire's op of that name differs: {error}") from None
    if package := ir if type(op) in _OPS else package_of(op):
        try:
            package.to_dict(op)
        except package.EncodeError as error:
            raise InvalidGraph(str(error)) from None
    if isinstance(op, ir.Custom):
        with suppress(Unsupported):  # which is an error only if the node has to run
            op = from_custom(op)
    return cast(ir.Op, op)


def portable_graph(graph: ir.Graph) -> ir.Graph:
    """The graph in opwire_graph's classes alone, with each op of your own as a Custom.

    `opwire_graph.serialize` takes it, and it runs wherever those ops are registered.
    """
    nodes = []
    for index, op in enumerate(runnable_ops(graph)):
        with ErrorContext(graph=None, node=f"nodes[{index}].op"):
            stored = op if type(op) in _OPS else to_custom(op)
        nodes.append(_node_in(ir, graph.nodes[index], stored))
    return ir.Graph(nodes)


def graph_of(nodes: Sequence[ir.Node]) -> ir.Graph:
    """Make a Graph, in the classes of a copy of the schema if one has all the ops."""
    ops = {type(node.op): node.op for node in nodes}.values()
    theirs: set[Any] = {*map(package_of, ops)} - {None}
    if len(theirs) == 1 and all(_has_op(package := next(iter(theirs)), o) for o in ops):
        with suppress(AttributeError, LookupError, TypeError):  # its Node may differ
            converted = [_node_in(package, n, _converted(n.op, package)) for n in nodes]
            return cast(ir.Graph, package.Graph(converted))
    return ir.Graph(nodes)


def graph_packages() -> list[ModuleType]:
    """The packages that can encode a bare graph: ours, and the registered copies."""
    return [ir, *(each for each in registered_packages() if hasattr(each, "Graph"))]


def _node_in(package: ModuleType, node: ir.Node, op: object) -> Any:
    hint = _converted(node.backend_hint, package)
    return package.Node(node.id, op, node.inputs, node.outputs, hint)


def _has_op(package: ModuleType, op: object) -> bool:
    namesake = getattr(package, type(op).__name__, None)
    keys = "TAG", "OPERANDS", "__match_args__"
    return all(getattr(namesake, key, None) == getattr(op, key, ()) for key in keys)


def _converted(value: Any, package: ModuleType) -> Any:
    """`value` in the classes that have the same names in `package`."""
    if type(value) is tuple:
        return tuple(_converted(item, package) for item in value)
    if not (isinstance(value, Enum) or is_dataclass(type(value))):
        return value
    kind: Any = getattr(package, type(value).__name__, None)
    if type(value) is kind:
        return value
    if isinstance(value, Enum):
        if value.name in getattr(kind, "__members__", ()):
            return kind[value.name]
    elif getattr(kind, "__match_args__", None) == (names := value.__match_args__):
        return kind(**{n: _converted(getattr(value, n), package) for n in names})
    raise LookupError(f"{package.__name__} has no {value!r}")


def is_graph(value: object) -> bool:
    return is_dataclass(value) and type(getattr(value, "nodes", None)) is tuple


def runnable_ops(graph: ir.Graph) -> list[ir.Op]:
    """Each node's op. Constructors take anything, so the fields are checked here."""
    if not is_graph(graph):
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
    if getattr(given, "__thawed__", False):
        return "it is thawed, so freeze it first"
    return "call its build() first" if isinstance(given, OpMethods) else None


def op_key(op: object) -> object:
    """A key that is quick to hash. While ops are alive, equal keys mean equal ops."""
    return id(op) if getattr(op, "__match_args__", True) else type(op)
