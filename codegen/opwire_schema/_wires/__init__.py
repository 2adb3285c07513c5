"""All that review, the lock, `explain` and the reference need to know about a wire."""

from . import packed, packed_overlap, packed_trace
from .wire import Pairing, Part, Row, Wire

WIRES = {
    "packed": Wire(
        summary=packed.SUMMARY,
        breaking=packed.BREAKING,
        parts=packed.parts,
        align=packed.align,
        trace=packed_trace.trace,
        overlap=packed_overlap.Overlap,
    ),
}

__all__ = ["WIRES", "Pairing", "Part", "Row"]
