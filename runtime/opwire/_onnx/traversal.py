"""Walk and sort ONNX nodes, whose attributes may hold graphs of their own."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import onnx


def subgraphs(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [each.g for each in node.attribute if each.type == each.GRAPH]


def all_nodes(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield node
        for graph in subgraphs(node):
            yield from all_nodes(graph.node)


def defined_in(graph: onnx.GraphProto) -> set[str]:
    declared = {each.name for each in (*graph.input, *graph.initializer)}
    return declared | {name for node in graph.node for name in node.output}


def read_in(graph: onnx.GraphProto) -> set[str]:
    read = {name for node in graph.node for name in read_by(node)}
    return read | {each.name for each in graph.output}


def read_by(node: onnx.NodeProto) -> set[str]:
    """A node's inputs, and what its subgraphs take from outside."""
    outer = (read_in(graph) - defined_in(graph) for graph in subgraphs(node))
    return set(node.input).union(*outer) - {""}


def in_order(nodes: Sequence[onnx.NodeProto]) -> list[onnx.NodeProto]:
    """Sort nodes after those that they read, and else as given. Cycles come last."""
    made = {name for node in nodes for name in node.output}
    waiting = [read_by(node) & made for node in nodes]
    readers = defaultdict(list)
    for index, names in enumerate(waiting):
        for name in names:
            readers[name].append(index)
    ready = [index for index, names in enumerate(waiting) if not names]
    ordered = []
    while ready:
        ordered.append(node := nodes[heapq.heappop(ready)])
        for name in node.output:
            for index in readers.pop(name, ()):
                waiting[index].remove(name)
                if not waiting[index]:
                    heapq.heappush(ready, index)
    return ordered + [node for node, left in zip(nodes, waiting, strict=True) if left]
