"""Build a 3x3 blur from nothing, and save it for Halide to compile.

python examples/halide_blur.py blur.hlpipe
"""

import argparse

import numpy as np

import opwire_halide as hl
from opwire import halide
from opwire.halide import Function, Image, cast, clamp, var


def blur() -> hl.Pipeline:
    """The binomial filter, in two passes, with the edges repeated."""
    x, y = var("x"), var("y")
    image = Image("input", "uint8", 2)
    taps = Image.embedded(halide.from_numpy("taps", np.uint16([1, 2, 1]), mins=[-1]))

    def inside(at: halide.Term, dimension: int) -> halide.Term:
        first = image.min(dimension)
        return clamp(at, first, first + image.extent(dimension) - 1)

    wide = Function("wide", [x, y], cast("uint16", image(inside(x, 0), inside(y, 1))))
    rows = Function("rows", [x, y], sum(taps(d) * wide(x + d, y) for d in (-1, 0, 1)))
    total = sum(taps(d) * rows(x, y + d) for d in (-1, 0, 1))
    result = Function("blur", [x, y], cast("uint8", (total + 8) / 16))

    rows.compute_root()
    result.split("x", "xo", "xi", 16).run_as("xi", hl.ForType.Vectorized)
    result.run_as("y", hl.ForType.Parallel)
    return halide.assemble(result)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("output")
    pipeline = blur()
    halide.save(pipeline, parser.parse_args().output)
    print("to bind:", *(given.name for given in pipeline.external_parameters))
