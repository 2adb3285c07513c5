"""GGUF files, through to their tensors, their tokenizer and a few tokens of output.

An input is a header. It is opened as it is, and then with weights after it.
"""

import math
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import opwire
import opwire_graph as ir
from helpers.gguf_samples import array, entry, key, raw_gguf, string
from helpers.locations import DATA
from opwire._formats.gguf_header import read_header
from opwire._models.text.tokenizer import load_tokenizer
from opwire._tensors.gguf_types import TYPE_BY_NAME

from ._common import FOLDER, as_file, command, pick, words_in
from ._models import TEMPLATE, WEIGHTS, use_model, use_tokenizer

REFUSALS = (opwire.OpwireError,)
RAW_SHARE = 0.3
QUICK = 24
WORDS = words_in(
    *(f"runtime/opwire/_{n}/**/*.py" for n in ("models", "formats", "tensors"))
)

_SCALARS = {bool: (7, "?"), int: (11, "q"), float: (12, "d")}
_STRING, _ARRAY = 8, 9


def _prefixes(family: object) -> dict[str, str]:
    """Keys are grouped, so that they follow a change of the architecture."""
    return {"own": f"{family}.", "text": "tokenizer.ggml.", "other": ""}


def parse(data: bytes) -> Any:
    header = read_header(Path(), data)
    keys, tree = dict(header.metadata), {}
    for group, prefix in _prefixes(keys.get("general.architecture")).items():
        names = [name for name in keys if name.startswith(prefix)]
        tree[group] = {name.removeprefix(prefix): keys.pop(name) for name in names}
    tensors = [{"name": n, "shape": [*s], "type": t} for n, s, t, _ in header.tensors]
    return tree | {"tensors": tensors}


def _value(value: Any) -> tuple[int, bytes]:
    if isinstance(value, str):
        return _STRING, string(value)
    if isinstance(value, list):
        kinds, items = zip(*map(_value, value), strict=True) if value else ([0], [])
        return _ARRAY, array(kinds[0], len(items), b"".join(items))
    kind, code = _SCALARS[type(value)]
    return kind, struct.pack(f"<{code}", value)


def write(tree: Any) -> bytes:
    keys = [
        key(prefix + name, *_value(value))
        for group, prefix in _prefixes(tree["other"]["general.architecture"]).items()
        for name, value in tree[group].items()
    ]
    entries, offset = [], 0
    for tensor in tree["tensors"]:
        kind, shape = TYPE_BY_NAME[tensor["type"]], tensor["shape"]
        entries.append(entry(tensor["name"], shape[::-1], kind.id, offset))
        size = math.prod(shape) // kind.block_values * kind.block_bytes
        offset += size + -size % 32
    return raw_gguf(keys, entries)


_TOKENS = ["<unk>", "<s>", "<|end|>", "<0x0A>", "a", "b", "ab", "▁", "Ġ", "Ġa"]
_COMMON = {"tokens": _TOKENS, "token_type": [2, 3, 4, 6, *[1] * 6], "bos_token_id": 1}
_TOKENIZERS = [
    {"model": "llama", "scores": [-0.5] * 10, "unknown_token_id": 0} | _COMMON,
    {"model": "gpt2", "pre": "qwen2", "merges": ["a b", "Ġ a"]} | _COMMON,
]


def seeds() -> Iterator[bytes]:
    for index, path in enumerate(sorted(DATA.glob("families/*.gguf"))):
        tree = parse(path.read_bytes())
        tree["own"]["block_count"] = 1
        tree["tensors"] = [
            tensor
            for tensor in tree["tensors"]
            if "blk." not in tensor["name"] or "blk.0." in tensor["name"]
        ]
        tree["text"] = _TOKENIZERS[index % 2]
        tree["other"]["tokenizer.chat_template"] = TEMPLATE
        yield write(tree)
        if path.stem == "llama3":
            graph = opwire.extract_graph(as_file(write(tree) + WEIGHTS, "model.gguf"))
            embedded = {"opwire.graph": ir.hex_encode(ir.serialize(graph))}
            yield write(tree | {"other": tree["other"] | embedded})
            yield _quantized(tree)


def _quantized(tree: Any) -> bytes:
    """Wide enough for blocks of 256 values."""
    kinds = iter(["Q6_K", "Q4_K", "Q5_K", "Q8_0", "Q4_0", "F16"])
    for tensor in tree["tensors"]:
        shape = tensor["shape"]
        shape[:] = [256 if length == 32 else length for length in shape]
        if len(shape) == 2 and shape[1] == 256:
            tensor["type"] = next(kinds, "Q2_K")
    tree["own"] |= {"embedding_length": 256, "attention.head_count": 32}
    return write(tree)


def check(data: bytes) -> None:
    with suppress(opwire.OpwireError):
        opwire.open_gguf(as_file(data, "model.gguf"))
    file = opwire.open_gguf(path := as_file(data + WEIGHTS, "model.gguf"))
    for tensor in file.tensors.values():
        with suppress(opwire.OpwireError):
            assert tensor.to_numpy().shape == tensor.shape
    with suppress(opwire.OpwireError):
        file.block(0)
    with suppress(opwire.OpwireError):
        use_tokenizer(load_tokenizer(file))
    model = use_model(path, pick(data, ["auto", "auto", "numpy"]))
    if pick(data, range(16)) == 0:
        opwire.embed_graph(path, model.graph, FOLDER / "copy.gguf")
        command("inspect", FOLDER / "copy.gguf")
