"""Turn a schema file into a checked model, or into all of its problems at once."""

import keyword
import sys
from pathlib import Path

from .._model import PRIMITIVES, Declaration, Schema
from .._problems import SourceError
from .._text import decode_text, read_bytes
from .checks import check
from .declarations import Declarations
from .defaults import with_defaults
from .expressions import read_type
from .reading import Reading
from .tree import Node, Pairs, parse_tree

WIRES = ("packed",)


def load_schema(path: Path) -> Schema:
    return parse_schema(decode_text(read_bytes(path), str(path)), str(path))


def parse_schema(text: str, file: str) -> Schema:
    reading = Reading()
    tree = parse_tree(text, file)
    if not isinstance(tree, Pairs):
        reading.expected(tree, "", "a schema, with 'package', 'root' and 'types'")
        raise SourceError(reading.problems)

    keys = reading.keys(tree, "", ["package", "root", "types"], ["wire", "doc"])
    entries = reading.pairs(keys.get("types"), "types", "type")
    declared = dict.fromkeys(key.text for key, _ in entries)
    declarations = Declarations(reading, declared)
    types: dict[str, Declaration] = {}
    for key, node in entries:
        if reading.name(key, "types") in PRIMITIVES:
            reading.report(key.at, key.text, "a built-in type has this name; rename it")
        if declaration := declarations.read(key, node):
            types.setdefault(key.text, declaration)

    root = keys.get("root")
    schema = Schema(
        file=file,
        package=_package(reading, keys.get("package")),
        doc=(reading.text(keys.get("doc"), "doc") or "").strip(),
        wire=reading.choice(keys.get("wire"), "", "wire", WIRES) or WIRES[0],
        root=(root and read_type(reading, root, "root", declared)) or PRIMITIVES["u8"],
        root_at=(root or tree).at,
        types=dict(sorted(types.items())),
    )
    schema = with_defaults(schema, declarations)
    check(schema, reading, declarations.incomplete)
    if reading.problems:
        raise SourceError(reading.problems)
    return schema


def _package(reading: Reading, node: Node | None) -> str:
    name = reading.name(node, "package") or ""
    if node and (keyword.iskeyword(name) or name in sys.stdlib_module_names):
        message = (
            f"Python has its own {name!r}, so the package could not be imported; "
            f"try {name + '_ir'!r}"
        )
        reading.report(node.at, "package", message)
    return name
