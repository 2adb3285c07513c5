"""The tiny models of the tests, and edited copies of them."""

import dataclasses

import numpy as np

import opwire
import opwire_graph as ir
from locations import DATA
from weights.gguf_samples import write_gguf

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
