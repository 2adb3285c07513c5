"""The names of the numbers in a table: the size and the encoding of each."""

import struct
from typing import NamedTuple


class Number(NamedTuple):
    kind: str
    size: int
    encoding: str

    def bits(self, number: float) -> int:
        """As the engine holds it, whatever its encoding."""
        if isinstance(number, int) and self.kind in ("signed", "unsigned"):
            raw = number.to_bytes(self.size, "little", signed=self.kind == "signed")
        elif self.kind == "bfloat":
            raw = struct.pack("<f", number)[2:]
        else:
            raw = struct.pack({2: "<e", 4: "<f", 8: "<d"}[self.size], number)
        return int.from_bytes(raw, "little")


def _all() -> dict[str, Number]:
    kinds = {"u": "unsigned", "i": "signed"}
    found = {f"{sign}8": Number(kind, 1, "little") for sign, kind in kinds.items()}
    for suffix, order in ("", "little"), ("be", "big"):
        for sign, kind in kinds.items():
            found |= {
                f"{sign}{8 * n}{suffix}": Number(kind, n, order) for n in (2, 4, 8)
            }
            # As a tag or a length. The engine declines one that needs its upper half.
            found[f"{sign}128{suffix}"] = Number("unsigned", 8, f"wide {order}")
        floats = {"f16": ("half", 2), "bf16": ("bfloat", 2), "f32": ("float", 4)}
        for name, (kind, size) in (floats | {"f64": ("float", 8)}).items():
            found[f"{name}{suffix}"] = Number(kind, size, order)
    for form in "varu", "vari", "zigzag":
        kind = "unsigned" if form == "varu" else "signed"
        found |= {f"{form}{8 * n}": Number(kind, n, form) for n in (4, 8)}
    return found


NUMBERS = _all()
INTEGERS = {name: n for name, n in NUMBERS.items() if n.kind.endswith("signed")}
