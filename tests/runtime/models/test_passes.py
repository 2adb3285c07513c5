"""Passes on a model's program, and the further weights that they may add."""

import pickle
import subprocess
import sys

import gguf
import numpy as np
import pytest

import opwire
from helpers.locations import ROOT
from helpers.model_samples import DOT_MODEL, LLAMA, assert_logits, expected


def shifted(model):
    """The model's program with a bias on its logits, and that bias."""
    program = model.program
    bias = np.arange(program.outputs["logits"].shape[-1], dtype=np.float32) / 64
    head = program.graph.nodes[-1].inputs[1]

    def replacement(b, x, w):
        return b.matmul(x, w) + b.constant("bias", bias) if w.name == head else None

    edited = opwire.replace_pattern(
        program, lambda b, x, w: b.matmul(x, w), replacement
    )
    return edited, bias


def test_a_models_program_runs_on_the_files_weights():
    ids, logits = expected(LLAMA)
    program = opwire.load_model(LLAMA).program
    assert program.outputs["logits"].shape == ("T", logits.shape[1])
    inputs = {"input_ids": ids, "pos": np.arange(len(ids))}
    found = opwire.Session(program, weights=LLAMA).run(inputs)["logits"]
    np.testing.assert_allclose(found, logits, atol=1e-3)


def test_a_graph_that_takes_one_token_gives_a_program_of_one():
    assert opwire.load_model(DOT_MODEL).program.inputs["input_ids"].shape == (1,)


@pytest.mark.parametrize("path", [LLAMA, DOT_MODEL])
def test_load_model_takes_further_weights(path):
    edited, bias = shifted(plain := opwire.load_model(path))
    model = opwire.load_model(path, graph=edited.graph, weights=edited.constants)
    assert list(model.program.constants) == ["bias"]
    for each in model, pickle.loads(pickle.dumps(model)):
        assert_logits(each, [1, 2, 3], plain.logits([1, 2, 3]) + bias)


def test_a_weight_that_the_graph_does_not_read_is_refused():
    with pytest.raises(opwire.UnknownValue, match="reads no weight 'lm_haed"):
        opwire.load_model(LLAMA, weights={"lm_haed.weight": [1.0]})


def test_embed_graph_stores_further_weights(tmp_path):
    edited, bias = shifted(opwire.load_model(LLAMA))
    path = tmp_path / "shifted.gguf"
    opwire.embed_graph(LLAMA, edited.graph, path, weights=edited.constants)
    old, new = (
        {t.name: t.data.tobytes() for t in gguf.GGUFReader(each).tensors}
        for each in (LLAMA, path)
    )
    assert new == old | {"bias": bias.tobytes()}
    ids, logits = expected(LLAMA)
    assert_logits(opwire.load_model(path), ids, logits + bias)
    with pytest.raises(opwire.InvalidInput, match="has the weight 'bias' already"):
        opwire.embed_graph(path, edited.graph, path, weights=edited.constants)


def test_a_dot_model_stores_no_further_weights(tmp_path):
    edited, _ = shifted(opwire.load_model(DOT_MODEL))
    with pytest.raises(opwire.Unsupported, match="give them to load_model"):
        output = tmp_path / "new.model"
        opwire.embed_graph(DOT_MODEL, edited.graph, output, weights=edited.constants)


def test_the_example_fuses_two_ops_in_each_layer():
    command = sys.executable, ROOT / "examples/fuse_ops.py", LLAMA
    words = subprocess.check_output(command, text=True).split()
    assert int(words[0]) - int(words[3]) == 2
    assert float(words[-1]) < 1e-4
