"""Convert a list of ONNX nodes, inlining the functions that they call."""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import onnx
from onnx import defs, helper

from opwire._base.errors import (
    InvalidGraph,
    OpwireError,
    ResourceLimitExceeded,
    UnknownValue,
    Unsupported,
)
from opwire._base.limits import ONNX_CALL_NESTING, ONNX_INLINED_NODES
from opwire._onnx import arithmetic, einsum, layers, shapes  # noqa: F401
from opwire._onnx.graph import Graph
from opwire._onnx.reading import read_attribute
from opwire._onnx.registry import CONVERTERS
from opwire._program.value import Value

OLDEST_OPSET = 9

# A value by its name. None is the result of a node that was refused.
Scope: TypeAlias = dict[str, Value | None]
_Attributes: TypeAlias = Mapping[str, onnx.AttributeProto]
_signature = cache(inspect.signature)


def opsets_of(source: onnx.ModelProto | onnx.FunctionProto) -> dict[str, int]:
    return {_domain(each.domain): each.version for each in source.opset_import}


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


class Nodes:
    """Goes on past what it cannot convert, so that one message can list it all."""

    def __init__(self, graph: Graph, model: onnx.ModelProto, path: Path | None):
        self.refused: dict[str, None] = {}
        self._graph, self._path = graph, path
        self._functions = {(f.domain, f.name, f.overload): f for f in model.functions}
        self._calls: list[str] = []  # the ops whose bodies are being inlined
        self._inlined = 0

    def convert(
        self,
        nodes: Iterable[onnx.NodeProto],
        scope: Scope,
        opsets: Mapping[str, int],
        given: _Attributes | None = None,
    ) -> None:
        """Add their results to `scope`. `given` has the attributes of a call."""
        for node in nodes:
            label = ".".join(filter(None, (_domain(node.domain), node.op_type)))
            node = node if given is None else _with_attributes(node, given)
            results: Sequence[Value | None] = [None] * len(node.output)
            try:
                results = self._results(node, scope, opsets) or results
            except Unsupported as error:
                why = f" with {error.args[0]}" if error.args[0] else ""
                within = f" (in {self._calls[0]})" if self._calls else ""
                self.refused[label + why + within] = None
            except OpwireError as error:
                error.node = f"{label} {node.name or next(iter(node.output), '')!r}"
                raise
            for name, value in zip(node.output, results, strict=False):
                if name and name in scope:
                    raise InvalidGraph(f"{name!r} is defined twice")
                scope[name] = value

    def _results(
        self, node: onnx.NodeProto, scope: Scope, opsets: Mapping[str, int]
    ) -> Sequence[Value | None] | None:
        function = self._functions.get((node.domain, node.op_type, node.overload))
        schema = None if function else _schema(node, opsets)
        if unknown := [name for name in node.input if name and name not in scope]:
            raise UnknownValue(f"reads {unknown[0]!r}, which nothing before it defines")
        operands = [scope[name] if name else None for name in node.input]
        attributes = {each.name: each for each in node.attribute}
        if function:
            defaults = {each.name: each for each in function.attribute_proto}
            return self._inline(function, node, operands, opsets, defaults | attributes)
        if any(name and scope[name] is None for name in node.input):
            return None
        assert schema
        _check(node, opsets)
        if node.op_type in CONVERTERS:
            return self._call(node, operands, opsets[""])
        defaults = {
            name: each.default_value
            for name, each in schema.attributes.items()
            if each.default_value.type
        }
        body = _body(schema, node, operands, opsets[""])
        return self._inline(body, node, operands, opsets, defaults | attributes)

    def _call(
        self, node: onnx.NodeProto, operands: list[Value | None], opset: int
    ) -> Sequence[Value]:
        converter, graph = CONVERTERS[node.op_type], self._graph
        named = [index for index, name in enumerate(node.output, 1) if name]
        graph.opset = opset
        graph.wanted = len(node.output) if node.op_type == "Split" else max(named)
        try:
            attributes = {a.name: read_attribute(a, self._path) for a in node.attribute}
            try:
                _signature(converter).bind(graph, *operands, **attributes)
            except TypeError:
                raise Unsupported(f"the attributes {', '.join(attributes)}") from None
            results = converter(graph, *operands, **attributes)
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            found = ", ".join(str(x.spec) for x in operands if x is not None)
            problem = f"its attributes and operands ({found}) do not fit: {error}"
            raise InvalidGraph(problem) from error
        results = [results] if isinstance(results, Value) else results
        if len(results) < graph.wanted:
            raise InvalidGraph(
                f"names {graph.wanted} results, but makes {len(results)}"
            )
        return results

    def _inline(
        self,
        function: onnx.FunctionProto,
        node: onnx.NodeProto,
        operands: Sequence[Value | None],
        opsets: Mapping[str, int],
        attributes: _Attributes,
    ) -> list[Value | None]:
        self._inlined += len(function.node)
        if len(self._calls) == ONNX_CALL_NESTING or self._inlined > ONNX_INLINED_NODES:
            raise ResourceLimitExceeded(
                f"functions call one another more than {ONNX_CALL_NESTING} deep, or "
                f"inline to more than {ONNX_INLINED_NODES:,} nodes"
            )
        passed = zip(function.input, node.input, operands, strict=False)
        scope: Scope = {name: value for name, outer, value in passed if outer}
        absent = set(function.input) - set(scope)
        body = [_without_inputs(each, absent) for each in function.node]
        self._calls.append(node.op_type)
        try:
            self.convert(body, scope, {**opsets, **opsets_of(function)}, attributes)
        finally:
            self._calls.pop()
        results = [*function.output, *[""] * len(node.output)][: len(node.output)]
        for name, outer in zip(results, node.output, strict=True):
            if outer and not (name and name in scope):
                raise UnknownValue(f"its function does not define the result {outer!r}")
        return [scope.get(name) for name in results]


def _schema(node: onnx.NodeProto, opsets: Mapping[str, int]) -> defs.OpSchema:
    """Of an op that has a converter or a body. An older opset may define it alike."""
    opset = opsets.get("", 0)
    if _domain(node.domain) or not defs.has(node.op_type, opset):
        raise Unsupported("")
    schema: Any = defs.get_schema(node.op_type, opset)
    has_body = schema.has_function or schema.has_context_dependent_function
    if node.op_type not in CONVERTERS and not has_body:
        raise Unsupported("")
    newer = defs.get_schema(node.op_type, max(opset, OLDEST_OPSET))
    if newer.since_version != schema.since_version:
        raise Unsupported(f"opset {opset}, which is older than {OLDEST_OPSET}")
    return newer


def _check(node: onnx.NodeProto, opsets: Mapping[str, int]) -> None:
    if node.op_type == "Constant":  # the checker would look for its external data
        return
    context = onnx.checker.C.CheckerContext()
    context.ir_version, context.opset_imports = onnx.IR_VERSION, {
        node.domain: opsets[""]
    }
    try:
        onnx.checker.check_node(node, context)
    except (onnx.checker.ValidationError, ValueError) as error:
        if any(a.type == a.GRAPH for a in node.attribute):
            raise Unsupported("a subgraph") from None
        raise InvalidGraph(str(error).splitlines()[0]) from None


def _body(
    schema: Any, node: onnx.NodeProto, operands: Sequence[Value | None], opset: int
) -> onnx.FunctionProto:
    """The op in terms of others, as the standard gives it."""
    if schema.has_function:
        versions = schema.function_opset_versions
    else:
        versions = schema.context_dependent_function_opset_versions
    version = max((n for n in versions if n <= opset), default=versions[0])
    if schema.has_function:
        data = schema.get_function_with_opset_version(version)
    else:
        types = [_type(x).SerializeToString() for x in operands]
        data = schema.get_context_dependent_function_with_opset_version(
            version, node.SerializeToString(), types
        )
    if not data:
        raise Unsupported("operands that the standard gives no body for")
    body: onnx.FunctionProto = onnx.FunctionProto.FromString(data)
    return body


def _type(x: Value | None) -> onnx.TypeProto:
    if x is None:
        return onnx.TypeProto()
    code = helper.np_dtype_to_tensor_dtype(np.dtype(x.dtype))
    shape = [n if type(n) is int else str(n) for n in x.shape]
    return helper.make_tensor_type_proto(code, shape)


def _with_attributes(node: onnx.NodeProto, given: _Attributes) -> onnx.NodeProto:
    """Replace references to the caller's attributes, in a copy of a body's node."""
    for attribute in [each for each in node.attribute if each.ref_attr_name]:
        if (name := attribute.name) and attribute.ref_attr_name in given:
            attribute.CopyFrom(given[attribute.ref_attr_name])
            attribute.name = name
        else:
            node.attribute.remove(attribute)
    return node


def _without_inputs(node: onnx.NodeProto, absent: set[str]) -> onnx.NodeProto:
    copy = onnx.NodeProto()
    copy.CopyFrom(node)
    copy.input[:] = ["" if name in absent else name for name in node.input]
    return copy
