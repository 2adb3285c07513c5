"""Halide pipelines that decode: shown, compared, checked, taken apart and assembled."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import opwire
import opwire_halide as hl
from helpers import halide_files
from opwire import halide

from ._common import as_file, command, no_refusal, pick

REFUSALS = (opwire.OpwireError,)
RAW_SHARE = 0.1
QUICK = 12
WORDS = [*hl.__all__, *hl.CallType.__members__, *hl.TypeCode.__members__]

_OTHER = as_file(halide_files.read("lookup.hlpipe"), "other.hlpipe")


def parse(data: bytes) -> Any:
    return hl.to_dict(hl.deserialize(data))


def write(tree: Any) -> bytes:
    return hl.serialize(hl.from_dict(tree), drop=("unknown", "outside"))


def seeds() -> Iterator[bytes]:
    """Each function that makes a small pipeline by itself, as large ones are slow."""
    for data in sorted(map(halide_files.read, halide_files.SMALL), key=len)[:-1]:
        for function in halide.functions_of(hl.deserialize(data)).values():
            with suppress(opwire.InvalidGraph):  # its loops are fused with another's
                if len(seed := hl.serialize(halide.assemble(function))) < 9000:
                    yield seed


def check(data: bytes) -> None:
    pipeline = halide.load(path := as_file(data, "pipeline.hlpipe"))
    with no_refusal():
        halide.formula(pipeline)
    # Each of these is slow, so an input gets one of them.
    match pick(data, ["text", "text", "json", "dot", "diff", "assemble", "assemble"]):
        case "diff":
            command("diff", _OTHER, path)
        case "assemble":
            _reassemble(pipeline)
        case style:
            command("inspect", path, "--format", style)


def _reassemble(pipeline: hl.Pipeline) -> None:
    for buffer in pipeline.buffers:
        with suppress(opwire.OpwireError):
            halide.to_numpy(buffer)
    with suppress(opwire.OpwireError):  # parts that nothing has checked
        using = *pipeline.funcs[1:], *pipeline.external_parameters, *pipeline.buffers
        halide.assemble(*pipeline.funcs[:1], using=using)
    functions = halide.functions_of(pipeline)
    outputs = [functions[name] for name in pipeline.output_names]
    with suppress(opwire.OpwireError):
        outputs[0](*[0] * len(outputs[0].func.args))
        outputs[0].compute_root().split("x", "outer", "inner", 2)
    halide.assemble(*outputs)
