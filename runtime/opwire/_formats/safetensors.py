"""Map a safetensors file as tensors.

The file is a u64 length, that much JSON, and the data. The `safetensors` package
cannot give BF16 to NumPy, and most models are stored in it.
"""

import json
import math
from collections.abc import Collection
from pathlib import Path

from opwire._base.errors import FileError
from opwire._base.files import map_file, parsing
from opwire._base.limits import SAFETENSORS_HEADER_BYTES
from opwire._tensors.tensor import Tensor, from_map, stored_shape

_LENGTH_BYTES = 8


def open_safetensors(
    path: Path, kinds: Collection[str]
) -> tuple[dict[str, Tensor], dict[str, str]]:
    """The tensors of these `kinds`, named as in GGUF; and the type of each other."""
    data = map_file(path)
    length = int.from_bytes(data[:_LENGTH_BYTES], "little")
    base = _LENGTH_BYTES + length
    if length > SAFETENSORS_HEADER_BYTES or base > len(data):
        raise FileError(
            f"{path}: is not a whole safetensors file",
            remediation="download it again; in a Git clone, run `git lfs pull`",
        )
    tensors, others = {}, {}
    with parsing(path):
        entries = json.loads(data[_LENGTH_BYTES:base])
        entries.pop("__metadata__", None)
        end = 0
        for name in sorted(entries, key=lambda name: entries[name]["data_offsets"]):
            entry = entries[name]
            kind, shape = entry["dtype"], tuple(entry["shape"])
            if kind in kinds:
                start, end = end, end + math.prod(stored_shape(shape, kind))
            else:  # only the file knows its size
                start, end = end, max(end, entry["data_offsets"][1])
            if entry["data_offsets"] != [start, end]:
                raise ValueError(
                    f"tensor {name!r} lies at {entry['data_offsets']}, "
                    f"expected {[start, end]}"
                )
            if base + end > len(data):
                raise ValueError(f"the file ends inside tensor {name!r}")
            if kind in kinds:
                tensors[name] = from_map(name, shape, kind, data, base + start)
            else:
                others[name] = kind
    return tensors, others
