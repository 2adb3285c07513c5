"""The FlatBuffers wire, in Python and in C: pipelines, and several other schemas."""

from collections.abc import Iterator
from functools import partial
from random import Random

from helpers import every_feature, flat_schemas, halide_files
from helpers.random_schemas import random_value
from opwire_schema._language import load_schema

from . import _schemas, _wires

REFUSALS = (_wires.Refused,)
QUICK = 15

_SEEDS = 105, 253, 291, 313  # chosen for having many kinds of field between them
_RANDOM = [flat_schemas.random_types(Random(seed)) for seed in _SEEDS]
_TEXTS = [_schemas.FLAT, *map(flat_schemas.as_flat_yaml, _RANDOM)]
_FORMATS = [
    *_wires.formats("flat", "schema/halide.yaml", _TEXTS),
    _wires.Format("flat_fbs", partial(load_schema, every_feature.SCHEMA)),
]
check = partial(_wires.check, _FORMATS)


def seeds() -> Iterator[bytes]:
    for name in "gradient", "lookup", "brighten":
        yield b"\0" + halide_files.read(f"{name}.hlpipe")
    inner = {"shapes": ["Dot", {"Box": {"side": 2}}], "modes": ["Avg"], "seed": 0}
    for form in {}, {"scale": 2, "next": inner}:
        yield b"\1" + _FORMATS[1].codec.encode(form)
    for number, types in enumerate(_RANDOM, 2):
        for rng in map(Random, range(8)):
            value = random_value(rng, types, room=3)
            yield bytes([number]) + flat_schemas.encode(types, value, rng)
    for rng in map(Random, range(8)):
        form = every_feature.random_sheet(rng, depth=1)
        yield bytes([len(_FORMATS) - 1]) + _FORMATS[-1].codec.encode(form)
