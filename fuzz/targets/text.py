"""Graphs as JSON or YAML text, and as hex, on their way to bytes and back."""

import json
from collections.abc import Iterator
from contextlib import suppress

import opwire_graph as ir
from helpers.locations import DATA, ROOT
from opwire_schema._base.problems import UserError
from opwire_schema._base.text import decode_text
from opwire_schema._data.codec import Codec
from opwire_schema._data.notation import to_json, to_yaml
from opwire_schema._data.stored import read_stored
from opwire_schema._data.written import from_text
from opwire_schema._language import load_schema

from . import _schemas
from ._common import no_refusal, pick

REFUSALS = (UserError, ir.EncodeError)
RAW_SHARE = 0.7
QUICK = 100
WORDS = ["nan", "-inf", "null", "true", "0x10", "1e999", "1_0", "\ud800", "?", "<<"]
parse, write = _schemas.parse, _schemas.write

_CODEC = Codec(load_schema(ROOT / "schema/graph.yaml"))
_CODEC.package = ir  # which the fuzzer can see into, unlike one made in memory

_BY_HAND = """\
%YAML 1.2
--- # a comment
nodes:
- &first
  id: 0x10
  op: {Clamp: {min: ~, max: -.inf}}
  inputs: &names [!!str 1, 'it''s', "\\u00e9\\ud83d\\ude42"]
  outputs:
  - |
    y
- <<: [*first]
  ? id
  : !!int "10"
  outputs: *names
...
"""


def seeds() -> Iterator[bytes]:
    yield _BY_HAND.encode()
    yield _BY_HAND.replace("\n", "\r\n").encode("utf-16")
    lines = (DATA / "graph/valid.jsonl").read_text("utf-8").splitlines()
    for index, line in enumerate(line for line in lines if len(line) < 600):
        yield (to_json, to_yaml)[index % 2](json.loads(line)["graph"]).encode()


def check(data: bytes) -> None:
    name = pick(data, ["graph.yaml", "-", "graph.json" if data[:1] == b"{" else "-"])
    with suppress(UserError):
        read_stored(data, name, _CODEC, None)
    stored = _CODEC.encode(from_text(decode_text(data, name), name, _CODEC.schema)[0])
    with no_refusal():
        form = _CODEC.decode(stored)
        text = pick(data, [to_json, to_yaml])(form).encode()
        again, _ = from_text(decode_text(text, "-"), "-", _CODEC.schema)
        assert ir.from_dict(again) == ir.deserialize(stored)
