"""Splitters, markers and YaRN, against llama.cpp's library on the same files."""

import random
import subprocess
from pathlib import Path

import numpy as np
import pytest

import opwire
from helpers.locations import PEERS
from helpers.model_samples import LLAMA, LLAMA3, with_keys

pytestmark = pytest.mark.external

# llama.cpp knows the case of ASCII letters only, so the others here have none.
PIECES = [*" \t\n\r'./!aZ019中٣", "  ", "'s", "'LL", " the", "Hello", "HTTPx", "12345"]


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    program = tmp_path_factory.mktemp("peer") / "llama_cpp"
    (source,), libraries = PEERS.glob("*/vendor/llama.cpp"), PEERS / "build/bin"
    flags = [f"-I{source}/include", f"-I{source}/ggml/include", f"-L{libraries}"]
    flags += [f"-Wl,-rpath,{libraries}", "-lllama", "-o", program]
    subprocess.run(["cc", Path(__file__).with_name("llama_cpp.c"), *flags], check=True)

    def ask(what, path, texts):
        given = "".join(f"{text}\0" for text in texts).encode()
        lines = subprocess.check_output([program, what, path], input=given).splitlines()
        return [[*map(float, line.split())] for line in lines]

    return ask


@pytest.mark.parametrize("name", ["falcon3", "dbrx", "smaug-bpe", "gpt-4o", "tekken"])
def test_splitters(ask, tmp_path, name):
    metadata, rng = opwire.open_gguf(LLAMA3).metadata, random.Random(0)
    tokens = metadata["tokenizer.ggml.tokens"]
    # Pairs that merge across every kind of boundary, and a word that no merge makes.
    pairs = [(a, b) for a in "ĠĊ/aZ1'sPo" for b in "ĠĊ/aZ12'sxH"]
    extra = [a + b for a, b in pairs] + ["Hello", "<|im_end|>"]
    keys = {
        "pre": name,
        "tokens": [*tokens[:256], *extra, *tokens[505:]],
        "token_type": [1] * (256 + len(extra)) + [3] * 7,
        "merges": [" ".join(pair) for pair in pairs],
        "bos_token_id": 256 + len(extra),
        "eos_token_id": 257 + len(extra),
        "add_bos_token": None,
    }
    keys = {f"tokenizer.ggml.{key}": value for key, value in keys.items()}
    path = with_keys(LLAMA3, tmp_path / "m.gguf", keys)
    pieces = [*PIECES, "<|im_end|>"]
    texts = ["".join(rng.choices(pieces, k=rng.randrange(1, 12))) for _ in range(500)]
    ours = opwire.load_model(path).tokenizer
    assert [ours.encode(text) for text in texts] == ask("ids", path, texts)


def test_yarn(ask, tmp_path):
    scaling = {"type": "yarn", "factor": 4.0, "original_context_length": 64}
    keys = {f"llama.rope.scaling.{key}": value for key, value in scaling.items()}
    path, text = with_keys(LLAMA, tmp_path / "m.gguf", keys), "Hello there, world. " * 9
    model = opwire.load_model(path)
    ids, [theirs] = model.tokenizer.encode(text), ask("logits", path, [text])
    np.testing.assert_allclose(model.logits(ids)[-1], theirs, rtol=0, atol=1e-3)
    assert np.abs(opwire.load_model(LLAMA).logits(ids)[-1] - theirs).max() > 0.1
