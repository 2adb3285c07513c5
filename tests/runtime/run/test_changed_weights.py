"""Weights that change after they were bound are kept as they were, or refused."""

import os
import pickle
import pickletools
import shutil

import gguf
import numpy as np
import pytest

import opwire
import opwire_graph as ir
from helpers.graphs import graph
from helpers.model_samples import LLAMA, with_keys
from helpers.opwire_command import invoke

ONES = {"x": np.ones((1, 64), "f4")}


def layer():
    b = opwire.Builder("layer")
    x = b.input("x", opwire.TensorSpec((1, 64)))
    w, bias = (
        b.weight(n, opwire.TensorSpec((64,) * r)) for n, r in [("w", 2), ("b", 1)]
    )
    b.output(b.matmul(x, w) + bias, name="y")
    return b.build()


def old_copy(path):
    """A copy of the sample whose time no later write can equal."""
    os.utime(shutil.copyfile(LLAMA, path), (1, 1))
    return path


def negate_a_row(path):
    tensors = {t.name: t.data for t in gguf.GGUFReader(path, "r+").tensors}
    tensors["token_embd.weight"][5] *= -1
    tensors["token_embd.weight"].flush()


@pytest.mark.parametrize("is_bare", [False, True])
def test_an_edit_of_an_array_reaches_no_session(backend, is_bare):
    w, bias = np.eye(64, dtype="f4"), np.zeros(64, "f4")
    (view := bias.view()).flags.writeable = False
    source = layer().graph if is_bare else layer()
    session = opwire.Session(source, weights={"w": w, "b": view}, backend=backend)
    for _ in range(2):
        assert (session.run(ONES)["y"] == 1).all()
        w *= 2
        bias += 10


def test_the_copies_count_and_read_only_arrays_are_not_copied():
    weights = {"w": np.ones((64, 64), "f4"), "b": np.ones(64, "f4")}
    for expected in 4 * (64 * 64 + 64), 4 * 64:
        plan = opwire.plan(layer(), weights=weights, backend="numpy")
        assert plan.usage["weights"] == expected
        weights["w"].flags.writeable = False


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (negate_a_row, "has been written to since it was opened"),
        (lambda path: os.truncate(path, 100), "has shrunk to 100 bytes"),
    ],
)
def test_a_file_that_changes_in_place_is_refused(tmp_path, backend, change, message):
    model = opwire.load_model(path := old_copy(tmp_path / "m.gguf"), backend=backend)
    before = model.logits([5, 6])
    path = path.rename(tmp_path / "moved.gguf")
    np.testing.assert_array_equal(model.logits([5, 6]), before)
    change(path)
    with pytest.raises(opwire.FileError, match=message):
        model.logits([5, 6])


def test_a_copy_that_keeps_the_modification_time_is_noticed(tmp_path):
    model = opwire.load_model(path := old_copy(tmp_path / "m.gguf"))
    data, opened = pickle.dumps(model), path.stat().st_ctime_ns
    for tensor in gguf.GGUFReader(other := old_copy(tmp_path / "o"), "r+").tensors:
        tensor.data[...] *= -1
    os.utime(other, (1, 1))
    while path.stat().st_ctime_ns == opened:  # the system's clock is coarse
        shutil.copy2(other, path)
    with pytest.raises(opwire.FileError, match="has been written to"):
        model.logits([5, 6])
    with pytest.raises(opwire.FileError, match="has changed since it was loaded"):
        pickle.loads(data)


def test_a_pickled_model_takes_a_copy_of_its_file_but_no_other(tmp_path):
    model = opwire.load_model(path := old_copy(tmp_path / "m.gguf"))
    before, data = model.logits([5, 6]), pickle.dumps(model)
    shutil.copyfile(LLAMA, tmp_path / "new").replace(path)
    np.testing.assert_array_equal(pickle.loads(data).logits([5, 6]), before)
    negate_a_row(path)
    with pytest.raises(opwire.FileError, match="has changed since it was loaded"):
        pickle.loads(data)


def test_pickles_name_no_private_module():
    model, program = opwire.load_model(LLAMA), layer()
    session = opwire.Session(graph((ir.Relu(), "x", "y")), weights={"w": [1.0]})
    objects = model.start(), model.tokenizer, model.complete("Hi", 1), program, session
    data = pickle.dumps([objects, session.run_recorded(ONES), opwire.FileError("lost")])
    names = {str(argument) for _, argument, _ in pickletools.genops(data)}
    assert "opwire" in names and not [n for n in names if n.startswith("opwire.")]


def test_diff_compares_weights_and_tokenizers(tmp_path):
    path = old_copy(tmp_path / "m.gguf")
    assert invoke("diff", LLAMA, path).stdout == "no differences\n"
    negate_a_row(path)
    result = invoke("diff", LLAMA, path)
    assert result.exit_code == 1 and result.stdout.endswith("\n1 changed\n")
    assert "weights model.embed_tokens.weight: F32[512, 64] sha256:" in result.stdout
    other = with_keys(LLAMA, tmp_path / "o.gguf", {"tokenizer.chat_template": "Hi"})
    assert (
        "+ settings tokenizer.chat_template: 'Hi'"
        in invoke("diff", LLAMA, other).stdout
    )
