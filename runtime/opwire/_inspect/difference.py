"""What differs between two graphs. Nodes' ids and their order play no part."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator
from typing import Literal, NamedTuple

import opwire_graph as ir
from opwire._inspect.description import OWN_OPS, UNKNOWN, describe
from opwire._inspect.model_difference import compare_models
from opwire._inspect.subject import Subject
from opwire._inspect.text import node_text


class Change(NamedTuple):
    change: Literal["added", "removed", "changed"]
    part: str  # "nodes", or one of a subject's other parts
    name: str
    old: str | None
    new: str | None


def compare(old: Subject, new: Subject) -> list[Change]:
    """List the changes. Files of different kinds share only nodes and own ops."""
    changes = list(_compare_nodes(old.graph, new.graph))
    before, after = describe(old), describe(new)
    for part in before | after if old.kind == new.kind != "graph" else [OWN_OPS]:
        olds, news = before.get(part, {}), after.get(part, {})
        for name in olds | news:
            texts = olds.get(name), news.get(name)
            is_unknown = part == "outputs" and UNKNOWN in texts and None not in texts
            if texts[0] != texts[1] and not is_unknown:
                changes.append(change_of(part, name, *texts))
    if old.parts and new.parts:
        listed = {(change.part, change.name) for change in changes}
        others = compare_models(old.parts, new.parts)
        changes += [change_of(*each) for each in others if each[:2] not in listed]
    return changes


def change_of(part: str, name: str, old: str | None, new: str | None) -> Change:
    if old is None or new is None:
        return Change("added" if old is None else "removed", part, name, old, new)
    return Change("changed", part, name, old, new)


class _Unmatched:
    """The old nodes that have no partner yet, to be looked up by a key."""

    def __init__(self, nodes: dict[int, ir.Node], key: Callable[[ir.Node], Hashable]):
        self._nodes = nodes
        self._by_key: defaultdict[Hashable, deque[int]] = defaultdict(deque)
        for index, node in nodes.items():
            self._by_key[key(node)].append(index)

    def take(self, key: Hashable) -> ir.Node | None:
        indices = self._by_key.get(key)
        return self._nodes.pop(indices.popleft()) if indices else None


def _compare_nodes(old: ir.Graph, new: ir.Graph) -> Iterator[Change]:
    """Match nodes by their results' names, or failing that by op and operands."""
    left = dict(enumerate(old.nodes))
    by_name = _Unmatched(left, lambda node: node.outputs)
    partners = [by_name.take(node.outputs) for node in new.nodes]

    by_work = _Unmatched(left, lambda node: (node.op, node.inputs))
    old_names: dict[str, str] = {}
    for node, partner in zip(new.nodes, partners, strict=True):
        inputs = tuple(old_names.get(name, name) for name in node.inputs)
        partner = partner or by_work.take((node.op, inputs))
        if partner:
            old_names.update(zip(node.outputs, partner.outputs, strict=False))
        renumbered = partner and ir.Node(
            partner.id, node.op, inputs, node.outputs, node.backend_hint
        )
        if not partner or renumbered != partner:
            before = node_text(partner) if partner else None
            yield change_of("nodes", ", ".join(node.outputs), before, node_text(node))
    for node in left.values():
        yield change_of("nodes", ", ".join(node.outputs), node_text(node), None)
