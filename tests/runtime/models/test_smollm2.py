"""SmolLM2-135M, in llama.cpp's own files, against results from transformers."""

import json

import numpy as np
import pytest

import opwire
from helpers.locations import DATA, PEERS, SHARED

pytestmark = pytest.mark.external

TOLERANCE = {"numpy": 1e-3, "native": 1.2}  # native rounds activations to 8 bits


@pytest.mark.parametrize(
    ("kind", "graph"),
    [
        ("f16", None),
        ("q8_0", None),
        ("q4_0", None),
        ("q4_k_m", None),
        ("q8_0", DATA / "graph/smollm2-135m.graph"),
    ],
    ids=["f16", "q8_0", "q4_0", "q4_k_m", "glia's graph"],
)
def test_top_logits_and_greedy_text(kind, graph, backend):
    path = PEERS / f"models/smol-{kind}.gguf"
    model = opwire.load_model(path, graph=graph, backend=backend)
    tolerance = TOLERANCE[backend]
    cases = json.loads((SHARED / "data/gguf/smollm2.expected.json").read_text("utf-8"))
    for prompt in cases["prompts"]:
        if prompt["messages"]:
            ids = model.tokenizer.encode_chat(prompt["messages"])
        else:
            ids = model.tokenizer.encode(prompt["text"])
        assert ids == prompt["ids"]

        want = prompt if kind == "f16" else prompt["quantized"][kind]
        top = model.logits(ids)[-1, want["top5_ids"]]
        np.testing.assert_allclose(top, want["top5_logits"], rtol=0, atol=tolerance)

        # A choice that is closer than the tolerance may go either way.
        margins = [*want["greedy_margins"], 0]
        certain = next(i for i, margin in enumerate(margins) if margin < tolerance)
        tokens = list(model.generate(ids, max_tokens=certain, ignore_eos=True))
        assert tokens == want["greedy_ids"][:certain]
        if (kind, backend) == ("f16", "numpy"):
            assert "".join(model.tokenizer.stream(tokens)) == want["greedy_text"]
