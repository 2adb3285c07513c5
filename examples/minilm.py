"""all-MiniLM-L6-v2, as a small file whose weights are bound from safetensors.

python examples/minilm.py minilm.opw
"""

import sys

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import opwire
from opwire import TensorSpec, Value

REPO = "sentence-transformers/all-MiniLM-L6-v2"
LAYERS, HEADS, WIDTH, HIDDEN, VOCABULARY, POSITIONS = 6, 12, 384, 1536, 30522, 512
SENTENCES = [
    "A cat sleeps on the sofa.",
    "The kitten is napping on a couch in the living room.",
    "Interest rates rose again.",
]


def weights_file() -> str:
    return hf_hub_download(REPO, "model.safetensors")


def build() -> opwire.Program:
    """From what `tokenize` gives to token states, and a unit vector a sentence."""
    b = opwire.Builder("all-MiniLM-L6-v2")
    ids = b.input("ids", TensorSpec(("batch", "seq"), "int64"))
    positions = b.input("positions", TensorSpec(("seq",), "int64"))
    mask = b.input("mask", TensorSpec(("batch", "seq")))  # 1 for a token, 0 for padding

    def weight(name: str, *shape: int) -> Value:
        return b.weight(name, TensorSpec(shape))

    def linear(x: Value, at: str, width: int = WIDTH) -> Value:
        y = b.matmul(x, weight(f"{at}.weight", width, x.shape[-1]), name=at)
        return y + weight(f"{at}.bias", width)

    def norm(x: Value, at: str) -> Value:
        gain, bias = weight(f"{at}.weight", WIDTH), weight(f"{at}.bias", WIDTH)
        return b.layer_norm(x, gain, bias, eps=1e-12, name=at)

    def embed(indices: Value, kind: str, rows: int) -> Value:
        table = weight(f"embeddings.{kind}_embeddings.weight", rows, WIDTH)
        return b.token_embed(indices, table, name=kind)

    def by_head(x: Value) -> Value:
        x = b.reshape(x, ("batch", "seq", HEADS, WIDTH // HEADS))
        return b.transpose(x, (0, 2, 1, 3))

    def attention(x: Value, at: str) -> Value:
        q, k, v = (by_head(linear(x, f"{at}.{n}")) for n in ("query", "key", "value"))
        sizes = {"num_heads": HEADS, "kv_heads": HEADS, "head_dim": WIDTH // HEADS}
        heads = b.sdpa(q, k, v, penalty, causal=False, **sizes)
        return b.reshape(b.transpose(heads, (0, 2, 1, 3)), ("batch", "seq", WIDTH))

    penalty = b.reshape((mask - 1) * 1e30, ("batch", 1, 1, "seq"))
    x = embed(ids, "word", VOCABULARY) + embed(positions, "position", POSITIONS)
    x = x + embed(b.constant("first_segment", 0), "token_type", 2)
    x = norm(x, "embeddings.LayerNorm")
    for at in (f"encoder.layer.{layer}" for layer in range(LAYERS)):
        y = linear(attention(x, f"{at}.attention.self"), f"{at}.attention.output.dense")
        x = norm(x + y, f"{at}.attention.output.LayerNorm")
        y = b.gelu(linear(x, f"{at}.intermediate.dense", HIDDEN), approximate=False)
        x = norm(x + linear(y, f"{at}.output.dense"), f"{at}.output.LayerNorm")
    b.output(x, name="states")

    # The sum points the way that the mean does, and RmsNorm can give it unit length.
    total = b.reshape(b.reshape(mask, ("batch", 1, "seq")) @ x, ("batch", WIDTH))
    gain = b.constant("unit_gain", np.full(WIDTH, WIDTH**-0.5, np.float32))
    b.output(b.rms_norm(total, gain, eps=1e-12), name="embedding")
    return b.build()


def tokenize(sentences: list[str]) -> dict[str, np.ndarray]:
    tokenizer = Tokenizer.from_file(hf_hub_download(REPO, "tokenizer.json")).compile()
    encoded = [tokenizer.encode(sentence) for sentence in sentences]
    rows = [np.compress(each.attention_mask, each.ids) for each in encoded]
    longest = max(map(len, rows))
    return {
        "ids": np.array([np.pad(row, (0, longest - len(row))) for row in rows]),
        "positions": np.arange(longest),
        "mask": np.array([np.arange(longest) < len(row) for row in rows], np.float32),
    }


def main(output: str = "minilm.opw") -> None:
    build().save(output)
    program = opwire.load_program(output, weights=weights_file())
    vectors = opwire.Session(program).run(tokenize(SENTENCES))["embedding"]
    for sentence, vector in zip(SENTENCES, vectors, strict=True):
        print(f"{vector @ vectors[0]:5.2f}  {sentence}")


if __name__ == "__main__":
    main(*sys.argv[1:2])
