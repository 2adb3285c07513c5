"""Map a safetensors file as tensors.

The file is a u64 length, that much JSON, and the data. The `safetensors` package
cannot give BF16 to NumPy, and most models are stored in it.
"""

import json
import math
from collections.abc import Collection
from pathlib import Path

from opwire._convert.reading import parsing, refusal
from opwire._errors import FileError
from opwire._files import map_file
from opwire._weights.tensor import Tensor, from_map, stored_shape

FLOAT_TYPES = ("F32", "F16", "BF16")  # named as in GGUF
_LENGTH_BYTES = 8
_MAX_HEADER_BYTES = 100_000_000  # the format's own limit


def open_safetensors(
    path: Path, kinds: Collection[str] = FLOAT_TYPES
) -> dict[str, Tensor]:
    data = map_file(path)
    length = int.from_bytes(data[:_LENGTH_BYTES], "little")
    base = _LENGTH_BYTES + length
    if length > _MAX_HEADER_BYTES or base > len(data):
        raise FileError(
            f"{path}: is not a whole safetensors file",
            remediation="download it again; in a Git clone, run `git lfs pull`",
        )

    tensors = {}
    with parsing(path):
        entries = json.loads(data[_LENGTH_BYTES:base])
        entries.pop("__metadata__", None)
        end = 0
        for name in sorted(entries, key=lambda name: entries[name]["data_offsets"]):
            entry = entries[name]
            kind, shape = entry["dtype"], tuple(entry["shape"])
            if kind not in kinds:
                raise refusal(path, f"tensor {name!r} of type {kind}")
            start, end = end, end + math.prod(stored_shape(shape, kind))
            if entry["data_offsets"] != [start, end]:
                raise ValueError(
                    f"tensor {name!r} lies at {entry['data_offsets']}, "
                    f"expected {[start, end]}"
                )
            if base + end > len(data):
                raise ValueError(f"the file ends inside tensor {name!r}")
            tensors[name] = from_map(name, shape, kind, data, base + start)
    return tensors
