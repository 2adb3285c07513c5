"""The example that drops a layer."""

import subprocess
import sys

import pytest

import opwire
from helpers.locations import PEERS, ROOT
from helpers.model_samples import LLAMA, assert_logits, expected, rewrite

EXAMPLE = ROOT / "examples/drop_layer.py"


def drop_layer(model, layer, output):
    command = [sys.executable, EXAMPLE, model, str(layer), output]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def test_the_example_gives_the_model_without_that_layer(tmp_path):
    drop_layer(LLAMA, 1, tmp_path / "dropped.gguf")
    gone = {n: None for n in opwire.open_gguf(LLAMA).tensors if n.startswith("blk.1.")}
    shallow = rewrite(LLAMA, tmp_path / "shallow.gguf", {"block_count": 1}, gone)
    ids, _ = expected(LLAMA)
    logits = opwire.load_model(shallow).logits(ids)
    assert_logits(opwire.load_model(tmp_path / "dropped.gguf"), ids, logits)


@pytest.mark.external
def test_llama_cpp_loads_smollm2_with_a_graph_in_it(tmp_path):
    output = tmp_path / "dropped.gguf"
    assert "Paris" in drop_layer(PEERS / "models/smol-q8_0.gguf", 15, output)
    options = ["-m", output, "-p", "0", "-n", "2", "-r", "1"]
    subprocess.run([PEERS / "build/bin/llama-bench", *options], check=True)
