"""Files in FlatBuffers' schema language. One that loads must also convert both ways."""

import re
from collections.abc import Iterator
from pathlib import Path

from helpers.every_feature import SCHEMA
from opwire_schema._base.problems import UserError
from opwire_schema._language import load_schema, parse_schema
from opwire_schema._language.fbs import fbs_tree
from opwire_schema._language.fbs.exporting import as_fbs
from opwire_schema._language.tree_text import tree_as_yaml
from opwire_schema._model.schema import Schema
from opwire_schema._review.rules.comparison import Comparison

from . import schema as yaml_target
from ._common import no_refusal, words_in

REFUSALS = (UserError,)
RAW_SHARE = 0.25
QUICK = 30
WORDS = [*words_in("codegen/opwire_schema/_language/fbs/*.py"), *"{}()[]:;,=."]

_MAIN = Path("demo.fbs")
_INCLUDED = b'include "demo.fbs"; namespace far; enum Far : long { A = -1 }'
_SMALL = (
    'include "far.fbs"; table T { a: far.Far = A; b: [T]; } root_type T;',
    "struct S (force_align: 8) { a: [int:2] (key); } table T { s: [S]; } root_type T;",
    'enum F : uint (bit_flags) { X, Y = 3 } table T { f: F = "X Y"; g: float = .5; }',
    '/// Doc.\ntable T { u: U; s: string = "x"; } union U { T, A: T, S: string = 7 }',
    'enum E : int { A, B, C = 1 } table T { a: double = rad(1); b: int = "E.C"; }',
    'table T { a: [ubyte] (nested_flatbuffer: "T"); b: string = "\\xc3\\xa9"; }',
)


def seeds() -> Iterator[bytes]:
    yield from map(str.encode, _SMALL)
    yield SCHEMA.read_bytes()


def parse(data: bytes) -> list[list[str]]:
    """Statements, each a list of words."""
    statements = re.findall(r"[^;{}]*[;{}]", data.decode())
    return [re.findall(r'//.*\n|"[^"]*"|[-+\w.]+|\S', each) for each in statements]


def write(tree: object) -> bytes:
    words, pending = [], [tree]
    while pending:
        part = pending.pop()
        if isinstance(part, list):
            pending += reversed(part)
        else:
            words.append(str(part))
    return " ".join(words).encode(errors="replace")


def _included(path: Path) -> bytes:
    if path.name.endswith(".refs.yaml"):
        raise UserError(f"{path}: no such file")
    return _INCLUDED


def _load(data: bytes) -> Schema:
    return load_schema(_MAIN, lambda path: data if path == _MAIN else _included(path))


def check(data: bytes) -> None:
    schema = _load(data)
    yaml_target.check_loaded(schema, data)
    with no_refusal():
        tree, _ = fbs_tree(_MAIN, data, _included, schema.loading)
        assert not Comparison(schema, parse_schema(tree_as_yaml(tree), "a")).changes
    exported = as_fbs(schema)[0]  # which may refuse a name
    with no_refusal():
        assert not Comparison(schema, _load(exported.encode())).changes
