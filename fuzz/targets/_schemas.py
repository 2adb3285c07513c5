"""Schemas to start from, and how their text is edited."""

import builtins
import json
import keyword
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any

import yaml

from helpers import flat_schemas, plain_formats, random_formats, random_schemas
from opwire_schema._base.problems import UserError
from opwire_schema._language import load_schema
from opwire_schema._model.schema import Schema

from ._common import FOLDER, words_in

PACKED = """\
package: demo_ir
doc: Every key of the packed wire.
magic: {hex: 89504e47}
version: {value: 3, type: u16, oldest: 2}
imports: [other.yaml]
root: Graph
types:
  Hint: {enum: u8, values: {No: 0, Cpu: {value: 1, doc: Here., was: Host}}, absent: No}
  Method:
    union: u8
    fallback: Greedy
    slots: {k: {type: u32, unused: 0}, p: {type: f32, unused: 1.0}}
    variants: {Greedy: {tag: 0}, Top: {tag: 1, fields: {k: u32}}}
  Op:
    union: u16
    reserved: [2]
    variants:
      Relu: {tag: 0, group: plain, operands: "x, y? | x...", results: "a, b"}
      Pool: {tag: 0x1, fields: {mode: Mode, kernel: &pair array<u32; 2>, pad: *pair}}
      Rope: {tag: 26, fields: {base: {type: f32, default: 1e4, was: theta}}}
      Nest: {tag: 3, was: Inner, fields: {inner: optional<optional<Op>>}}
  Graph:
    fields:
      ops: {type: list<Op>, default: [Relu, {Rope: {base: nan}}]}
      hint: {type: optional<Hint>, default: null}
      how: {<<: {type: Method}, default: Greedy}
      name: {type: string, default: x, doc: Its name.}
      raw: {type: bytes, default: 00ff}
      gaps: {type: list<array<bool; 0>>, default: []}
"""
FLAT = """\
package: demo_ir
wire: flatbuffers
magic: {text: SCNE, optional: true}
root: Scene
types:
  Mode: {enum: i16, values: {Max: 0, Avg: -1}, fallback: Max}
  Shape:
    union: u8
    variants:
      Dot: {tag: 1}
      Box: {tag: 2, fields: {side: {type: i32, explicit: true}}}
  Scene:
    fields:
      name: {type: string, default: x}
      shapes: {type: list<Shape>, default: [Dot]}
      scale: {type: f32, default: 1}
      seed: {type: optional<u64>, slot: 6}
      modes: optional<list<Mode>>
      next: optional<Scene>
"""
_OTHER = b"""\
{package: other_ir, root: Mode,
 types: {Mode: {enum: u8, values: {Max: 0, Avg: 1}, fallback: Max}}}
"""

_CODE = (
    "codegen/opwire_schema/_language/*.py",
    "codegen/opwire_schema/_targets/python/names.py",
)
_NAMES = [*keyword.kwlist, *keyword.softkwlist, *dir(builtins)[::8], *dir(type)[::3]]
_NAMES += ["t", "r", "w", "_", "_a", "__a", "self", "cls", "tuple", "int", "Any", "ſ"]
_TYPES = ["list<", "optional<", ">", "; 0>", "array<u8; 99999999999>", "list<list<u8>>"]
_TEXTS = ['"""', "\\", "\r", "\x0c", "\x85", "\u2028", "\ud800", "# fmt: off", "1e999"]
WORDS = [*words_in(*_CODE), *_NAMES, *_TYPES, *_TEXTS, *plain_formats.PRIMITIVES]


def texts(count: int) -> Iterator[str]:
    """The two above, and so many random ones for each wire."""
    yield from (PACKED, FLAT)
    for rng in map(Random, range(count)):
        yield random_schemas.as_yaml(random_schemas.random_types(rng))
        yield flat_schemas.as_flat_yaml(flat_schemas.random_types(rng))
        yield plain_formats.as_yaml(random_formats.random_format(rng))


def load(data: bytes) -> Schema:
    """An import can reach these two files, and nothing on the disk."""

    def read(path: Path) -> bytes:
        if path.parent != FOLDER or path.name not in ("demo.yaml", "other.yaml"):
            raise UserError(f"{path}: no such file")
        return data if path.name == "demo.yaml" else _OTHER

    return load_schema(FOLDER / "demo.yaml", read)


def parse(data: bytes) -> Any:
    """Scalars stay text but for integers, as their place gives them their meaning."""

    def plain(part: Any) -> Any:
        if isinstance(part, dict):
            return {key: plain(value) for key, value in part.items()}
        if isinstance(part, list):
            return [plain(item) for item in part]
        return int(part) if part.isdecimal() and str(int(part)) == part else part

    return plain(yaml.load(data, getattr(yaml, "CBaseLoader", yaml.BaseLoader)))


def write(tree: Any) -> bytes:
    text = json.dumps(tree, ensure_ascii=False).encode(errors="backslashreplace")
    return text.replace(b'"<<"', b"<<").replace(b'"null"', b"null")
