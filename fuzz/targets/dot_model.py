"""`.model` files, through to their tensors, their tokenizer and a few tokens of output.

An input is the text of one. As many bytes of weights as it declares are put after it.
"""

import json
import math
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import opwire
import opwire_graph as ir
from helpers.locations import DATA
from opwire._tensors.encodings import ENCODINGS

from ._common import FOLDER, as_file, command, pick, words_in
from ._models import TEMPLATE, WEIGHTS, use_model, use_tokenizer

REFUSALS = (opwire.OpwireError,)
RAW_SHARE = 0.3
QUICK = 15
WORDS = words_in("runtime/opwire/*/dot_model*.py", "runtime/opwire/*/encodings.py")

_TOML = ("front", "config", "tensors", "vocab")


def parse(data: bytes) -> Any:
    parts = ["front", *re.split(r"(?m)^~~~(\w+)\n", data.decode())]
    tree: Any = dict(zip(parts[::2], parts[1::2], strict=True))
    tree |= {name: tomllib.loads(tree[name]) for name in _TOML if name in tree}
    if text := tree.get("graph", "").strip():
        tree["graph"] = ir.to_dict(ir.deserialize(ir.hex_decode(text)))
    tree["tensors"] = [
        {"name": name, "shape": t["shape"], "encoding": t["encoding"]}
        for name, t in tree["tensors"].items()
    ]
    return tree


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(_lines(value))}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    is_float = isinstance(value, float)
    return repr(value) if is_float else json.dumps(value, ensure_ascii=False)


def _lines(table: dict[str, Any]) -> list[str]:
    return [f"{_toml(key)} = {_toml(value)}" for key, value in table.items()]


def write(tree: Any) -> bytes:
    table, offset = {}, 0
    for tensor in tree["tensors"]:
        values, size, _ = ENCODINGS[tensor["encoding"]]
        size *= -(-math.prod(tensor["shape"]) // values)
        table[tensor.pop("name")] = tensor | {"offset": offset, "size": size}
        offset += size
    front = tree.pop("front")
    text = "\n".join(["[cyb]", *_lines(front["cyb"]), ""])
    for entry in front["files"]:
        text += "\n".join(["[[files]]", *_lines(entry), ""])
    for name, section in (tree | {"tensors": table}).items():
        if name == "graph" and isinstance(section, dict):
            section = ir.hex_encode(ir.serialize(ir.from_dict(section))) + "\n"
        if isinstance(section, dict):
            section = "\n".join([*_lines(section), ""])
        text += f"~~~{name}\n{section}"
    return text.encode()


def seeds() -> Iterator[bytes]:
    text, marker, _ = (
        (DATA / "graph/tiny.model").read_bytes().partition(b"~~~weights\n")
    )
    llama3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0}
    llama3 |= {"high_freq_factor": 4.0, "original_max_position_embeddings": 4}
    for changes in {}, {"rope_scaling": llama3}, {"head_dim": 16, "sliding_window": 2}:
        tree = {"chat": f"{TEMPLATE}\n", **parse(text + marker)}
        tree["tensors"] = [t for t in tree["tensors"] if "layers.1" not in t["name"]]
        tree["config"]["architecture"] |= {"num_hidden_layers": 1, **changes}
        tree["config"] |= {"bos_token_id": 0, "eos_token_id": [1, 2]}
        tokens = dict(
            zip("012345", ["<s>", "<|end|>", "a", "b", "ab", "Ġ"], strict=True)
        )
        tree["vocab"] = {"tokens": tokens, "merges": {"0": "a b", "1": ["Ġ", "a"]}}
        tree["graph"] = ""
        yield (data := write(tree))
    tree = parse(data)
    tree["graph"] = ir.to_dict(opwire.extract_graph(as_file(_whole(data), "m.model")))
    yield write(tree)


def _whole(data: bytes) -> bytes:
    size = re.search(rb'size"? *= *(\d{1,6})', data)
    return data + WEIGHTS[: int(size[1]) if size else 0]


def check(data: bytes) -> None:
    file = opwire.open_dot_model(path := as_file(_whole(data), "m.model"))
    for tensor in file.tensors.values():
        assert tensor.to_numpy().shape == tensor.shape
    model = use_model(path, pick(data, ["auto", "auto", "numpy"]))
    with suppress(opwire.OpwireError):
        use_tokenizer(model.tokenizer)
    if pick(data, range(8)) == 0:
        opwire.embed_graph(path, model.graph, FOLDER / "copy.model")
        command("inspect", FOLDER / "copy.model")
