"""Write a schema's tree as YAML, laid out as a person would."""

import yaml

from .tree import Items, Node, Pairs, Scalar

_LISTINGS = {"types", "fields", "values", "variants", "references"}
_SHORT_DOC = 40  # characters that may share a line with the rest of their entry


class _Dumper(yaml.SafeDumper):
    """A YAML writer that resolves no scalar, so none needs a tag to stay text."""

    def resolve(self, kind: type, value: str, implicit: object) -> str:
        return "!"


def tree_as_yaml(tree: Pairs) -> str:
    text: str = yaml.serialize(
        _node(tree), Dumper=_Dumper, allow_unicode=True, width=2**16
    )
    return text.rstrip("\n")


def _node(node: Node, key: str = "", is_entry: bool = False) -> yaml.Node:
    if isinstance(node, Scalar):
        style = "|" if "\n" in node.text else None if node.plain else '"'
        return yaml.ScalarNode("!", node.text, style=style)
    if isinstance(node, Items):
        return yaml.SequenceNode("!", [*map(_node, node.items)], flow_style=True)
    is_listing = key in _LISTINGS and not is_entry
    pairs = [(_node(k), _node(v, k.text, is_listing)) for k, v in node.pairs]
    is_short = not is_listing and all(
        isinstance(v, Items)
        or (isinstance(v, Scalar) and (k.text != "doc" or _is_short(v.text)))
        for k, v in node.pairs
    )
    return yaml.MappingNode("!", pairs, flow_style=is_short)


def _is_short(doc: str) -> bool:
    return len(doc) <= _SHORT_DOC and "\n" not in doc
