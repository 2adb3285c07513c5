"""Read `references:`, from a schema or from the file beside a .fbs file."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from .._base.limits import SCHEMA_BYTES, check_size
from .._base.problems import SourceError, UserError
from .._base.text import decode_text, read_bytes
from .._model.numbers import Fixed, Integer
from .._model.references import ALL, FieldName, Opaque, Reference, Target
from .reading import Reading
from .tree import Items, Node, Pairs, Scalar, parse_tree

KEY = "references"
SUFFIX = ".refs.yaml"
OPAQUE = "opaque"
NO_INDICES = "bytes"  # in `holds`, in place of a root

_WIDE = Integer(128, True, Fixed(16))
_FIELD = re.compile(r"(\w+)\.(\w+)")
_TARGET = re.compile(rf"(?:(\w+) +in +)?{_FIELD.pattern}")


def with_references_beside(
    tree: Pairs, files: Iterable[str], read: Callable[[Path], bytes]
) -> Pairs:
    """The tree of some .fbs files, with the entries of each one's NAME.refs.yaml."""
    reading = Reading()
    pairs: list[tuple[Scalar, Node]] = []
    for path in (Path(file).with_suffix(SUFFIX) for file in files):
        try:
            content = read(path)
        except UserError:
            if read is read_bytes and path.exists():
                raise
            continue
        check_size(len(content), SCHEMA_BYTES, path, "a schema")
        node = parse_tree(decode_text(content, str(path)), str(path))
        if isinstance(node, Pairs) and [key.text for key, _ in node.pairs] == [KEY]:
            node = node.pairs[0][1]
        pairs += reading.pairs(node, KEY, "reference")
    if reading.problems:
        raise SourceError(reading.problems)
    entry = Scalar(tree.at, KEY, plain=True), Pairs(tree.at, tuple(pairs))
    return replace(tree, pairs=(*tree.pairs, entry)) if pairs else tree


def read_references(
    reading: Reading, node: Node | None
) -> tuple[Reference | Opaque, ...]:
    """The entries that are well formed. `with_references` looks at their names.

    The name of an entry for an alias has an empty field.
    """
    found: list[Reference | Opaque] = []
    for key, value in reading.pairs(node, KEY, "reference"):
        before = len(reading.problems)
        is_alias = key.text.isidentifier()
        name = FieldName(key.text, "") if is_alias else _field_name(reading, key, KEY)
        words = {k.text for k, _ in value.pairs} if isinstance(value, Pairs) else ()
        entry: Reference | Opaque
        if isinstance(value, Scalar) and value.text == OPAQUE:
            entry = Opaque(name=name, at=key.at)
        elif "holds" in words or "by" in words:
            entry = _opaque(reading, name, key, value)
        else:
            entry = _reference(reading, name, key, value)
        if len(reading.problems) == before:
            found.append(entry)
    return tuple(found)


def _field_name(reading: Reading, node: Node, owner: str) -> FieldName:
    if isinstance(node, Scalar) and (match := _FIELD.fullmatch(node.text)):
        return FieldName(*match.groups())
    reading.expected(node, owner, "a field, as Record.field")
    return FieldName("", "")


def _reference(reading: Reading, name: FieldName, key: Scalar, node: Node) -> Reference:
    owner = key.text
    optional = "via", "first", "none", "keep", "literals"
    keys = reading.short_or_long(node, owner, "to", optional)
    to, targets = keys.get("to"), []
    for item in to.items or [to] if isinstance(to, Items) else filter(None, [to]):
        if isinstance(item, Scalar) and (match := _TARGET.fullmatch(item.text)):
            targets.append(Target(FieldName(match[2], match[3]), match[1]))
        else:
            reading.expected(item, owner, "the name of a list, as Record.field")

    def number(word: str) -> int | None:
        node = keys.get(word)
        if word == "keep" and isinstance(node, Scalar) and node.text == "all":
            return ALL
        what = f"value of {word!r}"
        return reading.integer(node, owner, what, _WIDE) if node else None

    if (keep := number("keep") or 0) < 0:
        reading.expected(keys["keep"], owner, "a count, or all, as 'keep'")
    return Reference(
        name=name,
        at=key.at,
        to=tuple(targets),
        via=_field_name(reading, keys["via"], owner) if "via" in keys else None,
        first=number("first") or 0,
        none=number("none"),
        has_literals=reading.flag(keys.get("literals"), owner, "'literals'"),
        keep=min(keep, ALL),
    )


def _opaque(reading: Reading, name: FieldName, key: Scalar, node: Node) -> Opaque:
    owner = key.text
    keys = reading.keys(node, owner, ["by", "holds"])
    by = reading.text(keys.get("by"), owner, "the name of a field") or ""
    holds = {
        text.text: reading.name(root, owner)
        for text, root in reading.pairs(keys.get("holds"), owner, "name")
    }
    return Opaque(
        name=name,
        at=key.at,
        by=tuple(by.split(".")),
        holds=tuple((t, None if r == NO_INDICES else r) for t, r in holds.items()),
    )
