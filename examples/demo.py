"""From one schema entry to a real model's text. `make demo` runs this."""

import importlib
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import review

import opwire
import opwire_graph as ir

ROOT = Path(__file__).resolve().parent.parent
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MODEL_FILE = ROOT / "build/smollm2-135m-q8_0.gguf"
QUESTION = "Explain in one sentence why the sky is blue."

NEW_OP = """\
      SoftCap:
        tag: 40000
        doc: limit * tanh(x / limit).
        operands: x
        fields: {limit: {type: f32, default: 30}}
"""


def add_an_op(scratch: Path) -> None:
    print(
        "Adding to a scratch copy of schema/graph.yaml:", NEW_OP, sep="\n", flush=True
    )
    text = (ROOT / "schema/graph.yaml").read_text(encoding="utf-8")
    text = text.replace("package: opwire_graph", "package: my_graph")
    text = text.replace("      Matmul:\n", NEW_OP + "      Matmul:\n")
    schema = scratch / "graph.yaml"
    schema.write_text(text, encoding="utf-8")
    generate = ["opwire_schema", "generate", "graph.yaml", "-o", "."]
    subprocess.run([sys.executable, "-m", *generate], cwd=scratch, check=True)

    sys.path.insert(0, str(scratch))
    mine = importlib.import_module("my_graph")
    graph = mine.Graph([mine.Node(0, mine.SoftCap(), inputs=["x"], outputs=["y"])])
    data = mine.serialize(graph)
    assert mine.deserialize(data) == graph
    print("\nImported my_graph, and sent a graph through it.")
    print("  bytes:    ", mine.hex_encode(data))
    print("  read back:", mine.deserialize(data))
    try:
        ir.deserialize(data)
    except ir.DecodeError as error:
        print("  old codec:", error)

    @opwire.define_op(mine.SoftCap, rule=lambda op, x: x)
    def soft_cap(op: Any, x: np.ndarray, *, out: np.ndarray) -> None:
        out[...] = op.limit * np.tanh(x / op.limit)

    x = [-100.0, 0.0, 10.0, 100.0]
    y = opwire.Session(mine.deserialize(data)).run({"x": x})["y"]
    np.testing.assert_allclose(y, [-29.9237, 0, 9.6454, 29.9237], atol=1e-4)
    print("\nGave SoftCap a NumPy kernel, and ran the graph from those bytes.")
    print("  x:", x, "\n  y:", [round(value, 2) for value in y.tolist()])


def run_a_model(scratch: Path) -> None:
    if not MODEL_FILE.exists():
        print(f"Converting {MODEL} (a 270 MB download, once).", flush=True)
        MODEL_FILE.parent.mkdir(exist_ok=True)
        try:
            opwire.convert(MODEL, MODEL_FILE, type="q8_0")
        except opwire.HubUnreachable as error:
            print(f"The model step was skipped, since it needs the network: {error}")
            return

    graph = opwire.load_model(MODEL_FILE).graph
    saved = scratch / "smollm2.graph"
    size = saved.write_bytes(ir.serialize(graph))
    print(f"Built its graph of {len(graph.nodes)} nodes, and saved {size:,} bytes.")

    model = opwire.load_model(MODEL_FILE, graph=saved)
    assert model.graph == graph
    arena = model.plan().arena_bytes
    print(f"Read it back and planned it: a token takes an arena of {arena:,} bytes.")
    print(f"Running it on the {model.backend} backend.\n\n> {QUESTION}")
    ids = model.tokenizer.encode_chat([{"role": "user", "content": QUESTION}])
    for text in model.tokenizer.stream(model.generate(ids, max_tokens=64)):
        print(text, end="", flush=True)
    print()


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        print("=== 1. Add an op\n", flush=True)
        add_an_op(Path(scratch))
        print("\n=== 2. Review a change", flush=True)
        review.main()
        print("\n=== 3. Run a model\n", flush=True)
        run_a_model(Path(scratch))


if __name__ == "__main__":
    main()
