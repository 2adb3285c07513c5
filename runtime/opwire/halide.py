"""Read, edit, build and check Halide pipelines. `opwire_halide` has their classes."""

from opwire._base.trees import rewrite, walk
from opwire._halide.assembly import assemble, functions_of
from opwire._halide.buffers import from_numpy, to_numpy
from opwire._halide.checks import validate
from opwire._halide.files import load, save
from opwire._halide.formulas import formula
from opwire._halide.functions import Function, Image
from opwire._halide.terms import (
    Term,
    cast,
    clamp,
    maximum,
    minimum,
    param,
    select,
    var,
)

__all__ = [
    "Function",
    "Image",
    "Term",
    "assemble",
    "cast",
    "clamp",
    "formula",
    "from_numpy",
    "functions_of",
    "load",
    "maximum",
    "minimum",
    "param",
    "rewrite",
    "save",
    "select",
    "to_numpy",
    "validate",
    "var",
    "walk",
]
