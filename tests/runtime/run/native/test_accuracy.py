"""Speed buys no error: every shared model, and perplexity beside llama.cpp's."""

import json
import re
import subprocess
from pydoc_data.topics import topics

import numpy as np
import pytest

import opwire
from helpers.locations import PEERS, SHARED

pytestmark = pytest.mark.external


def test_every_shared_model_runs_natively_and_closely(isa):
    folder = SHARED / "data/gguf"
    files = json.loads((folder / "index.json").read_text("utf-8"))["files"]
    assert len(files) >= 15
    for name, facts in files.items():
        with np.load(folder / facts["expected"]) as arrays:
            ids, expected = arrays["ids"], arrays["logits"]
        model = opwire.load_model(folder / name, backend="native", threads=3)
        logits = model.logits(ids)
        assert {s.runs for s in model.plan(len(ids)).steps} == {"native", "view"}, name

        lengths = np.linalg.norm(logits, axis=1) * np.linalg.norm(expected, axis=1)
        assert ((logits * expected).sum(axis=1) / lengths).min() > 0.997, name
        is_float = set(facts["tensor_types"]) <= {"F32", "F16"}
        assert np.abs(logits - expected).max() < (1e-3 if is_float else 0.6), name
        alone = opwire.load_model(folder / name, backend="native", threads=1)
        assert np.array_equal(alone.logits(ids), logits), name


@pytest.mark.parametrize("kind", ["q8_0", "q4_0", "q4_k_m", "f16"])
def test_perplexity_is_within_a_percent_of_llama_cpp(tmp_path, kind):
    context, chunks = 512, 3
    text = " ".join(topics["execmodel"].split() + topics["types"].split()[:2000])
    (tmp_path / "text").write_text(text, "utf-8")
    path = PEERS / f"models/smol-{kind}.gguf"
    command = [
        PEERS / "build/bin/llama-perplexity",
        "-m",
        path,
        "-f",
        tmp_path / "text",
    ]
    command += ["-c", str(context), "--chunks", str(chunks), "--no-escape"]
    command += ["--no-repack"]  # llama.cpp's AMX kernels crash on some virtual machines
    report = subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)
    theirs = float(re.search(r"PPL = ([\d.]+)", report)[1])

    for cache_type in ["float32", "float16"] if kind == "q8_0" else ["float32"]:
        model = opwire.load_model(path, backend="native", cache_type=cache_type)
        ids = model.tokenizer.encode(text)[: chunks * context]
        ours = perplexity(model, np.reshape(ids, (chunks, context)))
        print(f"{kind}, {cache_type} cache: {ours:.4f} against {theirs:.4f}")
        assert ours == pytest.approx(theirs, rel=0.01)


def perplexity(model, chunks):
    """Of the second half of each chunk, which is what llama.cpp scores."""
    losses, half = [], chunks.shape[1] // 2
    for ids in chunks:
        logits = model.logits(ids)[half:-1]
        chosen = logits[np.arange(len(logits)), ids[half + 1 :]]
        losses += [*np.log(np.exp(logits - chosen[:, None]).sum(axis=1))]
    return np.exp(np.mean(losses))
