"""All that review, the lock, `explain` and the reference need to know about a wire."""

from . import flatbuffers, flatbuffers_trace, packed, packed_overlap, packed_trace
from .wire import Grow, Pairing, Part, Row, Wire

WIRES = {
    "packed": Wire(
        summary=packed.SUMMARY,
        has_absent_fields=False,
        parts=packed.parts,
        align=packed.align,
        trace=packed_trace.trace,
        overlap=packed_overlap.Overlap,
    ),
    "flatbuffers": Wire(
        summary=flatbuffers.SUMMARY,
        has_absent_fields=True,
        parts=flatbuffers.parts,
        align=flatbuffers.align,
        trace=flatbuffers_trace.trace,
        passed_over=flatbuffers_trace.unknown_slots,
        has_one_form=False,
    ),
}

__all__ = ["WIRES", "Grow", "Pairing", "Part", "Row"]
