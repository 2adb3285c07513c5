"""Convert a list of ONNX nodes, inlining the functions that they call."""

import inspect
from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import onnx
from onnx import defs, helper

from opwire._base.errors import (
    DTypeMismatch,
    InvalidGraph,
    OpwireError,
    ResourceLimitExceeded,
    UnknownValue,
    Unsupported,
)
from opwire._base.limits import ONNX_CALL_NESTING, ONNX_INLINED_NODES

# Importing a module registers its converters.
from opwire._onnx import (  # noqa: F401
    arithmetic,
    einsum,
    layers,
    quantized,
    recurrent,
    resize,
    shapes,
    slicing,
)
from opwire._onnx.branches import Guesses, convert_if
from opwire._onnx.graph import Graph
from opwire._onnx.reading import read_attribute, read_weights
from opwire._onnx.registry import CONVERTERS
from opwire._onnx.traversal import all_nodes, in_order, subgraphs
from opwire._program.value import Value

OLDEST_OPSET = 9

# A value by its name. None is the result of a node that was refused.
Scope: TypeAlias = ChainMap[str, Value | None]
_Attributes: TypeAlias = Mapping[str, onnx.AttributeProto]
_signature = cache(inspect.signature)
# These see float16 as it is. All others get float32, which has native kernels.
_KEEP_FLOAT16 = ("Cast", "CastLike", "DequantizeLinear", "Shape", "Size", "Identity")


def label_of(node: onnx.NodeProto) -> str:
    return ".".join(filter(None, (_domain(node.domain), node.op_type)))


def opsets_of(source: onnx.ModelProto | onnx.FunctionProto) -> dict[str, int]:
    return {_domain(each.domain): each.version for each in source.opset_import}


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


class Nodes:
    """Goes on past what it cannot convert, so that one message can list it all."""

    def __init__(
        self, graph: Graph, model: onnx.ModelProto, path: Path | None, guesses: Guesses
    ):
        self.refused: dict[str, None] = {}
        self._graph, self._path, self._guesses = graph, path, guesses
        self._functions = {(f.domain, f.name, f.overload): f for f in model.functions}
        self._calls: list[str] = []  # the ops whose bodies are being inlined
        self._inlined = 0

    def convert(
        self,
        nodes: Sequence[onnx.NodeProto],
        scope: Scope,
        opsets: Mapping[str, int],
        given: _Attributes | None = None,
    ) -> None:
        """Add their results to `scope`. `given` has the attributes of a call."""
        for node in in_order(nodes):
            node = node if given is None else _with_attributes(node, given)
            where = f"{label_of(node)} {node.name or next(iter(node.output), '')!r}"
            self._graph.node = where
            results: Sequence[Value | None] | None = None
            try:
                results = self._results(node, scope, opsets, given)
            except Unsupported as error:
                self._refuse(node, error)
            except OpwireError as error:
                error.node = error.node if subgraphs(node) and error.node else where
                raise
            if results is None:
                self._survey(all_nodes([node]), opsets)
            results = results or [None] * len(node.output)
            for name, value in zip(node.output, results, strict=False):
                if name and name in scope.maps[0]:
                    raise InvalidGraph(f"{name!r} is defined twice")
                scope[name] = value

    def _refuse(self, node: onnx.NodeProto, error: Unsupported) -> None:
        why = f" with {error.args[0]}" if error.args[0] else ""
        within = f" (in {self._calls[0]})" if self._calls else ""
        self.refused[label_of(node) + why + within] = None

    def _survey(
        self, nodes: Iterable[onnx.NodeProto], opsets: Mapping[str, int]
    ) -> None:
        """List the missing ops among nodes that cannot be converted in any case."""
        for node in nodes:
            if (node.domain, node.op_type, node.overload) not in self._functions:
                try:
                    _schema(node, opsets)
                except Unsupported as error:
                    self._refuse(node, error)

    def _results(
        self,
        node: onnx.NodeProto,
        scope: Scope,
        opsets: Mapping[str, int],
        given: _Attributes | None,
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
        if label_of(node) == "If":
            return self._if(node, operands, scope, opsets, given)
        if schema and not schema.deprecated:
            _check(node, opsets)
        if label_of(node) in CONVERTERS:
            return self._call(node, schema, operands, opsets.get("", OLDEST_OPSET))
        assert schema
        defaults = {
            name: each.default_value
            for name, each in schema.attributes.items()
            if each.default_value.type
        }
        body = _body(schema, node, operands, opsets[""])
        return self._inline(body, node, operands, opsets, defaults | attributes)

    def _if(
        self,
        node: onnx.NodeProto,
        operands: Sequence[Value | None],
        scope: Scope,
        opsets: Mapping[str, int],
        given: _Attributes | None,
    ) -> Sequence[Value | None]:
        bodies = {each.name: each.g for each in node.attribute}

        def convert(holds: bool) -> list[Value | None]:
            body = bodies["then_branch" if holds else "else_branch"]
            inner = scope.new_child()
            for name, array in read_weights(body, self._path, self.refused).items():
                inner[name] = None if array is None else self._graph.stored(array)
            self.convert(body.node, inner, opsets, given)
            if unknown := [x.name for x in body.output if x.name not in inner]:
                raise UnknownValue(
                    f"a branch does not define its result {unknown[0]!r}"
                )
            if len(body.output) != len(node.output):
                raise InvalidGraph(f"a branch has {len(body.output)} results")
            return [inner[each.name] for each in body.output]

        [condition] = operands if len(operands) == 1 else [None]
        if condition is None or sorted(bodies) != ["else_branch", "then_branch"]:
            raise InvalidGraph("expected one condition and two branches")
        return convert_if(self._graph, condition, convert, self._guesses)

    def _call(
        self,
        node: onnx.NodeProto,
        schema: defs.OpSchema | None,
        operands: list[Value | None],
        opset: int,
    ) -> Sequence[Value]:
        converter, graph = CONVERTERS[label_of(node)], self._graph
        named = [index for index, name in enumerate(node.output, 1) if name]
        graph.opset = opset
        graph.wanted = len(node.output) if node.op_type == "Split" else max([0, *named])
        halves = set[str]()  # the type parameters that stand for float16
        if schema and not _keeps_float16(graph, node, operands):
            halves = {
                _type_of(schema.inputs, index)
                for index, x in enumerate(operands)
                if x is not None and x.dtype == "float16"
            }
            operands = [x if x is None else graph.widened(x) for x in operands]
        try:
            attributes = {a.name: read_attribute(a, self._path) for a in node.attribute}
            try:
                _signature(converter).bind(graph, *operands, **attributes)
            except TypeError:
                raise Unsupported(f"the attributes {', '.join(attributes)}") from None
            results = converter(graph, *operands, **attributes)
        except DTypeMismatch:
            if any(x is not None and x.dtype == "float64" for x in operands):
                raise Unsupported("the type double") from None
            raise
        except AttributeError:  # no schema has said which inputs are optional
            if schema or all(node.input):
                raise
            raise InvalidGraph("an input that it needs has an empty name") from None
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            found = ", ".join(str(x.spec) for x in operands if x is not None)
            problem = f"its attributes and operands ({found}) do not fit: {error}"
            raise InvalidGraph(problem) from error
        results = [results] if isinstance(results, Value) else results
        if len(results) < graph.wanted:
            raise InvalidGraph(
                f"names {graph.wanted} results, but makes {len(results)}"
            )
        return [
            graph.narrowed(y) if schema and _type_of(schema.outputs, i) in halves else y
            for i, y in enumerate(results)
        ]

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
        scope = ChainMap({name: value for name, outer, value in passed if outer})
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


def _keeps_float16(
    graph: Graph, node: onnx.NodeProto, operands: Sequence[Value | None]
) -> bool:
    """Whether a node takes float16 unwidened, as the lookup in a table does."""
    if node.op_type == "Gather" and operands[0] is not None:
        return graph.fixed(operands[0]) is not None
    return node.op_type in _KEEP_FLOAT16


def _type_of(parameters: Sequence[Any], index: int) -> str:
    """The name of an input's or an output's type. The last may repeat."""
    return str(parameters[min(index, len(parameters) - 1)].type_str)


def _schema(node: onnx.NodeProto, opsets: Mapping[str, int]) -> defs.OpSchema | None:
    """The definition of an op that can be converted. Other domains have none here."""
    opset, name = opsets.get("", 0), label_of(node)
    if _domain(node.domain) and name in CONVERTERS:
        return None
    if _domain(node.domain) or not defs.has(name, opset):
        raise Unsupported("")
    schema: Any = defs.get_schema(name, opset)
    has_body = schema.has_function or schema.has_context_dependent_function
    if not (name in CONVERTERS or name == "If" or has_body):
        raise Unsupported("")
    newer = defs.get_schema(name, max(opset, OLDEST_OPSET))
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
