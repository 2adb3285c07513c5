"""Files that the first release wrote keep opening, and keep their meaning.

Never write tests/data/kept again. If a test here fails, mend the code.
"""

import hashlib
import json
import pickle
import shutil
import struct
from pathlib import Path

import gguf
import numpy as np
import pytest

import opwire
import opwire_graph as ir
from helpers.codecs_for_tests import command
from helpers.locations import DATA

KEPT = DATA / "kept"
X = np.array([[1, 2, -3], [-4, 0.5, 6]], np.float32)


def test_the_files_are_those_that_were_stored():
    found = {
        p.name: hashlib.sha256(p.read_bytes()).hexdigest()[:16] for p in KEPT.iterdir()
    }
    assert found == {
        "small.gguf": "c4e1fd371d26de92",
        "small.graph": "1aca370e18d9c0c0",
        "small.lock": "2bedb7a229b31e34",
        "small.pickle": "fbe84340f516bf7c",
        "small.program": "a654e8785602c4fc",
        "small.yaml": "ff9fcab924da0711",
    }


def test_a_graph():
    graph = ir.deserialize(data := (KEPT / "small.graph").read_bytes())
    assert graph.nodes == (
        ir.Node(0, ir.Add(), ["x", "x"], ["twice"]),
        ir.Node(1, ir.Reshape([3, 2]), ["twice"], ["rows"]),
        ir.Node(7, ir.Relu(), ["rows"], ["résultat"]),
    )
    assert ir.serialize(graph) == data
    result = opwire.Session(graph).run({"x": X})["résultat"]
    assert result.tolist() == [[2, 4], [0, 0], [1, 12]]


def test_a_program():
    weights = {"gain": np.array([2, 3, -1], np.float32)}
    program = opwire.load_program(KEPT / "small.program", weights=weights)
    assert (program.name, program.inputs["x"].shape) == ("kept", ("batch", 3))
    assert program.contract == opwire.Contract(1 << 24, deterministic=True)
    result = opwire.Session(program).run({"x": X})["y"]  # relu(x * gain + [1, -2, .5])
    assert result.tolist() == [[3, 4, 3.5], [0, 0, 0]]


def test_pickles():
    data = (KEPT / "small.pickle").read_bytes()
    builder, program, analysis, record, error = pickle.loads(data)
    for each in program, builder.build():  # relu(x + 1)
        result = opwire.Session(each).run({"x": X})["y"]
        assert result.tolist() == [[2, 3, 0], [0, 1.5, 7]]
    assert analysis.values["y"].spec == opwire.TensorSpec((2, 3))
    assert analysis.peak_memory_bytes == sum(analysis.usage.values())
    assert pickle.loads(pickle.dumps(analysis)).to_dict() == analysis.to_dict()
    assert record.claim("dimensions").value == {"n": 1}
    assert (type(error), str(error)) == (opwire.FileError, "lost; look")


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        ("", "", 0),
        ("Relu: {tag: 0}", "Relu: {tag: 0}\n      Silu: {tag: 2}", 0),
        ("Relu: {tag: 0}", "Relu: {tag: 0}\n      Silu: {tag: 1}", 1),  # a retired tag
        ("head_dim: u32", "head_dim: u16", 1),
        ("KEPT", "LOST", 1),
    ],
)
def test_a_lock_and_its_schema(old, new, status, tmp_path):
    shutil.copy(KEPT / "small.lock", tmp_path)
    schema = tmp_path / "small.yaml"
    schema.write_text((KEPT / "small.yaml").read_text().replace(old, new))
    assert command("lock", schema, *["--check"] * (old == new)).exit_code == status
    assert "No file was stored yet." in Path(tmp_path, "small.lock").read_text()


def test_the_bytes_of_that_schema():
    data = struct.pack("<4sIIHHIfBB", b"KEPT", 1, 2, 0, 26, 64, 0.5, 1, 1)
    decoded = command("decode", KEPT / "small.yaml", "-", input=data).stdout
    rope = {"Rope": {"head_dim": 64, "base": 0.5}}
    assert json.loads(decoded) == {"ops": ["Relu", rope], "mode": "Avg"}


def test_a_model_with_its_own_graph():
    """The graph is a llama's, with a Relu after it to show that it is the one run."""
    ids = [3, 11, 0, 7]
    logits = llama_logits(KEPT / "small.gguf", ids)
    assert logits.min() < -0.1 and logits.max() > 0.1
    found = opwire.load_model(KEPT / "small.gguf").logits(ids)
    np.testing.assert_allclose(found, np.maximum(logits, 0), rtol=0, atol=1e-3)


def llama_logits(path, ids):
    """One layer, two heads of 4 that share a key and value, a RoPE base of 100."""
    w = {t.name.split(".")[-2]: np.array(t.data) for t in gguf.GGUFReader(path).tensors}
    turns = np.exp(1j * np.outer(range(len(ids)), [1, 100**-0.5]))

    def norm(x, name):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * w[name]

    def turned(x):  # GGUF's rows pair neighbours
        return (x[:, ::2] + 1j * x[:, 1::2]) * turns

    x = w["token_embd"][ids]
    q, k, v = (norm(x, "attn_norm") @ w[f"attn_{part}"].T for part in "qkv")
    heads = []
    for head in np.split(q, 2, axis=1):
        shares = np.tril(np.exp((turned(head) @ turned(k).conj().T).real / 2))
        heads.append(shares @ v / shares.sum(1, keepdims=True))
    x = x + np.hstack(heads) @ w["attn_output"].T
    gate, up = (norm(x, "ffn_norm") @ w[f"ffn_{part}"].T for part in ("gate", "up"))
    x = x + (gate / (1 + np.exp(-gate)) * up) @ w["ffn_down"].T
    return norm(x, "output_norm") @ w["token_embd"].T
