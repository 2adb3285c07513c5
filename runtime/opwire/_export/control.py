"""Exporters of Branch and Require, and the pass that fills the sides of each If."""

from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Any, TypeAlias

import opwire_graph as ir
from opwire._export.writer import Node, Subgraph, Writer, exports, flattened
from opwire._ops.control import sides
from opwire._ops.lengths import evaluate
from opwire._program.value import Value
from opwire._tensors.spec import TensorSpec

_DEEPEST = 24  # of nested Ifs. Each takes 3 of the 100 levels that protobuf parses

_Scope: TypeAlias = tuple[int, ...]  # the ids of nested subgraphs, outermost first


@exports(ir.Branch)
def _branch(b: Writer, op: ir.Branch, *operands: Value) -> Any:
    first, second, rest = sides(op, operands)
    if op.when is None:
        condition = rest[0]
    elif type(when := evaluate(op.when, [like.spec for like in rest])) is int:
        return list(first if when else second)
    else:
        condition = b.vector([when]).astype("bool")
    bodies: dict[str, Any] = {}
    for key, values in ("then_branch", first), ("else_branch", second):
        with b.subgraph() as bodies[key]:
            bodies[key].outputs.extend(values)
    return b.onnx("If", condition, **bodies)


@exports(ir.Require)
def _require(b: Writer, op: ir.Require, *likes: Value) -> Value:
    """Export as a Reshape that fails if the lengths differ: ONNX has no assertion."""
    left, right = (evaluate(n, [like.spec for like in likes]) for n in (op.a, op.b))
    if left == right:
        return b.array([], "bool")
    count = b.minimum(abs(b.vector([left - right])), 1)
    flags = b.onnx("Expand", False, count)
    empty: Value = b.onnx("Reshape", flags, b.vector([0]), allowzero=1)
    b.nodes[-1].remark = op.reason
    b.checks.append(empty)
    return empty


def after_checks(b: Writer, y: Value) -> Value:
    """`y`, made to depend on each Require, since a runtime may skip unread nodes."""
    if not b.checks:
        return y
    parts = b.view(y, (y.spec.size,)), b.concat(*b.checks).astype(y.dtype)
    joined = b.onnx("Concat", *parts, axis=0, spec=TensorSpec([y.spec.size], y.dtype))
    return b.view(joined, y.shape)


def fill_branches(nodes: Sequence[Node], outputs: Iterable[str]) -> list[Node]:
    """Move the nodes that only one side of an If needs into it. Returns the others."""
    scopes: dict[str, _Scope] = dict.fromkeys(outputs, ())  # around all of its readers
    outermost: list[Node] = []
    bodies: dict[_Scope, list[Node]] = {(): outermost}

    def note(names: Iterable[str], scope: _Scope) -> None:
        for name in names:
            scopes[name] = _common([scopes.get(name, scope), scope])

    for node in reversed(nodes):
        scope = _common([scopes[name] for name in node.outputs if name in scopes])
        bodies[scope].append(node)
        note(node.inputs, scope)
        for body in node.attributes.values():
            if isinstance(body, Subgraph):
                inner = scope
                if node.op_type == "If" and len(scope) < _DEEPEST:
                    bodies[inner := (*scope, id(body))] = body.nodes
                    body.nodes.reverse()
                note((n for each in flattened(body.nodes) for n in each.inputs), inner)
    for each in bodies.values():
        each.reverse()
    return outermost


def _common(scopes: list[_Scope]) -> _Scope:
    """The innermost scope around all of these."""
    levels = takewhile(lambda ids: len({*ids}) == 1, zip(*scopes, strict=False))
    return tuple(ids[0] for ids in levels)
