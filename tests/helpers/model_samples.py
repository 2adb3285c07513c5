"""The tiny models of the tests, and edited copies of them."""

import dataclasses

import numpy as np

import opwire
import opwire_graph as ir
from helpers.gguf_samples import write_gguf
from helpers.locations import DATA

LLAMA = DATA / "gguf/llama-gqa-f32.gguf"
LLAMA3 = DATA / "gguf/llama3-ropefreqs-f32.gguf"
DOT_MODEL = DATA / "graph/tiny.model"


def sample(name):
    return DATA / f"families/{name}.gguf"


def expected(path, logits="logits"):
    """Ids, and the logits that transformers gives for them."""
    with np.load(path.with_suffix(".expected.npz")) as arrays:
        return arrays["ids"][: len(arrays[logits])], arrays[logits]


def assert_logits(model, ids, logits):
    np.testing.assert_allclose(model.logits(ids), logits, rtol=0, atol=1e-3)


def edited(graph, change):
    return ir.Graph([new for node in graph.nodes for new in change(node)])


def one_token_at_a_time(graph):
    """The same graph with shapes that only check for one token."""

    def change(node):
        if node.outputs[0].endswith(".joined"):
            node = dataclasses.replace(node, op=ir.Reshape([1, node.op.shape[1]]))
        return [node]

    return edited(graph, change)


def rewrite(source, path, keys=(), tensors=(), **options):
    """A copy of a GGUF file. `keys` are under its architecture, and None removes."""
    file = opwire.open_gguf(source)
    family = options.pop("architecture", old := file.metadata["general.architecture"])
    own = {
        key.removeprefix(f"{old}."): value
        for key, value in file.metadata.items()
        if key.startswith(f"{old}.")
    }
    metadata = {
        f"{family}.{k}": v for k, v in (own | dict(keys)).items() if v is not None
    }
    arrays = {name: np.array(t) for name, t in file.tensors.items()} | dict(tensors)
    arrays = {name: array for name, array in arrays.items() if array is not None}
    return write_gguf(path, metadata, arrays, architecture=family, **options)


def with_keys(source, path, keys):
    """A copy of a llama, with its vocabulary. None removes a key."""
    file = opwire.open_gguf(source)
    metadata = {
        key: np.uint32(value) if type(value) is int else value
        for key, value in {**file.metadata, **keys}.items()
        if value is not None and key != "general.architecture"
    }
    return write_gguf(path, metadata, {n: np.array(t) for n, t in file.tensors.items()})


def assemble(folder, tensors, **sections):
    """Write a `.model`. `tensors` gives each name a shape, an encoding and bytes."""
    table, weights = "", b""
    for name, (shape, encoding, data) in tensors.items():
        table += f'["{name}"]\nshape = {list(shape)}\nencoding = "{encoding}"\n'
        table += f"offset = {len(weights)}\nsize = {len(data)}\n"
        weights += data
    text = '[cyb]\nformat_version = 2\n[[files]]\nname = "weights"\n'
    text += f"size = {len(weights)}\n"
    for name, section in (sections | {"tensors": table}).items():
        text += f"~~~{name}\n{section}\n"
    (folder / "m.model").write_bytes(text.encode() + b"~~~weights\n" + weights)
    return folder / "m.model"
