"""One module for each thing that reads what it cannot trust.

seeds()       valid inputs to start from
check(data)   takes one input as far as it goes; it may only raise one of REFUSALS
parse, write  optional: an input as a tree, and back, for `mutations`
RAW_SHARE     with those: the share of edits that are made to the bytes instead
WORDS         optional: texts worth trying
QUICK         how many edited seeds `make test` tries
"""

from typing import NamedTuple


class Aim(NamedTuple):
    """Following code makes it several times slower, and so do the sanitizers."""

    followed: tuple[str, ...]  # the packages whose coverage guides the search
    extension: str | None = None  # in hatch_build.py: the C code that it is after


_RUNTIME = Aim(("opwire",), "BACKEND")
_WIRE = Aim(("watched",), "CODEC")
TARGETS = {
    "packed": _WIRE,
    "flatbuffers": _WIRE,
    "schema": Aim(("opwire_schema",)),
    "expression": Aim(("opwire_schema",)),
    "fbs": Aim(("opwire_schema",)),
    "lock": Aim(("opwire_schema",)),
    "text": Aim(("opwire_schema", "opwire_graph")),
    "graph": _RUNTIME,
    "program": _RUNTIME,
    "gguf": _RUNTIME,
    "dot_model": _RUNTIME,
    "halide": Aim(("opwire",)),
}
