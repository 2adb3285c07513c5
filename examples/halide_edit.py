"""Change a split factor and a constant in a pipeline that Halide saved.

    python examples/halide_edit.py brighten.hlpipe out.hlpipe --factor 16 --ceiling 200

The pipeline is brighten(x) = uint8(min(input(x) * gain, 255.0f)), with x split by 8.
"""

import argparse
from dataclasses import replace

import opwire_halide as hl
from opwire import halide


def edit(pipeline: hl.Pipeline, factor: int, ceiling: float) -> hl.Pipeline:
    def change(node: object) -> object:
        match node:
            case hl.Split(factor=hl.IntImm() as old):
                return replace(node, factor=replace(old, value=factor))
            case hl.FloatImm(value=255.0):
                return replace(node, value=ceiling)
        return None

    return halide.rewrite(pipeline, change)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source")
    parser.add_argument("output")
    parser.add_argument("--factor", type=int, default=16)
    parser.add_argument("--ceiling", type=float, default=200)
    given = parser.parse_args()
    edited = edit(halide.load(given.source), given.factor, given.ceiling)
    halide.save(edited, given.output)
    print(halide.formula(edited.funcs[0].init_def.values[0]))
