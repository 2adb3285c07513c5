"""The packed wire, in Python and in C: graphs, and files of several other schemas."""

import json
from collections.abc import Iterator
from functools import partial
from random import Random

import random_schemas
from locations import DATA

from . import _schemas, _wires

REFUSALS = (_wires.Refused,)
QUICK = 300

_SEEDS = 9, 312, 317, 390  # chosen for having many kinds of field between them
_RANDOM = [random_schemas.random_types(Random(seed)) for seed in _SEEDS]
_TEXTS = [_schemas.PACKED, *map(random_schemas.as_yaml, _RANDOM)]
_FORMATS = _wires.formats("packed", "schema/graph.yaml", _TEXTS)
check = partial(_wires.check, _FORMATS)


def seeds() -> Iterator[bytes]:
    for line in (DATA / "graph/valid.jsonl").read_text("utf-8").splitlines():
        if len(data := bytes.fromhex(json.loads(line)["hex"])) < 200:
            yield b"\0" + data
    pool = {"Pool": {"mode": "Avg", "kernel": [1, 2], "pad": [3, 4]}}
    nest = {"Nest": {"inner": {"Nest": {"inner": {"?": None}}}}}
    for form in {}, {"ops": [pool, nest], "how": {"Top": {"k": 1}}, "gaps": [[], []]}:
        yield b"\1" + _FORMATS[1].codec.encode(form)
    for number, types in enumerate(_RANDOM, 2):
        for rng in map(Random, range(8)):
            value = random_schemas.random_value(rng, types, room=3)
            yield bytes([number]) + random_schemas.encode(types, value)
