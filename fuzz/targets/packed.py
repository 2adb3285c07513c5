"""The packed wire, in Python and in C: graphs, and files of several other schemas."""

import json
from collections.abc import Iterator
from functools import partial
from random import Random

from helpers import plain_formats, random_files, random_schemas
from helpers.locations import DATA, ROOT

from . import _schemas, _wires

REFUSALS = (_wires.Refused,)
QUICK = 300

_SEEDS = 9, 312, 317, 390  # chosen for having many kinds of field between them
_RANDOM = [random_schemas.random_types(Random(seed)) for seed in _SEEDS]
_TEXTS = [_schemas.PACKED, *map(random_schemas.as_yaml, _RANDOM)]
_RICH = [random_files.usable_format(Random(seed)) for seed in (6, 10, 24, 28, 29, 34)]
_TEXTS += [plain_formats.as_yaml(format_) for format_, _ in _RICH]
_TEXTS.append((ROOT / "examples/formats/wasm.yaml").read_text("utf-8"))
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
    for number, (_, files) in enumerate(_RICH, 2 + len(_RANDOM)):
        yield from (bytes([number]) + data for _, _, data in files if len(data) < 300)
    code = "0a 0d 01 0b 01 01 7f 02 40 41 7f 0b fd 0f 0b"
    yield bytes([len(_TEXTS)]) + b"\0asm\1\0\0\0" + bytes.fromhex(code)
