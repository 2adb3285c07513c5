"""Tensor names and row order, between GGUF and Hugging Face."""

import gguf
import pytest

from helpers.locations import DATA
from opwire._base.errors import ShapeMismatch
from opwire._formats.names import gguf_name, gguf_row_order, hf_name, hf_row_order


def test_names_agree_with_the_gguf_package():
    reference = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, 2)
    for tensor in gguf.GGUFReader(DATA / "gguf/llama-gqa-f32.gguf").tensors:
        name = hf_name(tensor.name)
        assert reference.get_name(name, [".weight"]) == gguf_name(name) == tensor.name


def test_biases_and_long_layer_numbers():
    assert hf_name("blk.120.attn_k.bias") == "model.layers.120.self_attn.k_proj.bias"


@pytest.mark.parametrize(
    "name", ["", "rope_freqs.weight", "output", "output.scale", "blk.{}.attn_q.weight"]
)
def test_unknown_names(name):
    assert hf_name(name) is None
    assert gguf_name(name) is None


def test_row_orders():
    assert hf_row_order(12, 2).tolist() == [0, 2, 4, 1, 3, 5, 6, 8, 10, 7, 9, 11]
    assert gguf_row_order(12, 2).tolist() == [0, 3, 1, 4, 2, 5, 6, 9, 7, 10, 8, 11]
    with pytest.raises(
        ShapeMismatch, match="12 rows do not make 4 heads of whole pairs"
    ):
        hf_row_order(12, 4)


@pytest.mark.parametrize("family", ["phi3", "gemma3"])
def test_the_names_of_other_families(family):
    file = gguf.GGUFReader(next(DATA.glob(f"families/{family}*.gguf")))
    names = {t.name for t in file.tensors if t.name.startswith("blk.0.")}
    reference = gguf.get_tensor_name_map(gguf.MODEL_ARCH[family.upper()], 1)
    for name in names:
        theirs = hf_name(name, family)
        assert reference.get_name(theirs, [".weight"]) == name
        assert gguf_name(theirs, family) == name
