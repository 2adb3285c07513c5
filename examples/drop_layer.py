"""Drop a layer from a model by editing its graph, then embed, diff and run the result.

opwire convert HuggingFaceTB/SmolLM2-135M-Instruct -o smol.gguf
python examples/drop_layer.py smol.gguf 15 smol-dropped.gguf
"""

import argparse
import subprocess
import sys
from dataclasses import replace

import opwire
import opwire_graph as ir

PROMPT = "The capital of France is"


def without_layer(program: opwire.Program, layer: int) -> opwire.Program:
    """Join the part before a layer to the part after it."""
    source = f"model.layers.{layer - 1}" if layer else embeddings(program)
    result = f"model.layers.{layer}"
    before = program.extract(outputs=[source]).graph.nodes
    after = [
        replace(node, inputs=[source if n == result else n for n in node.inputs])
        for node in program.extract(inputs=[result]).graph.nodes
    ]
    return program.with_graph(ir.Graph([*before, *after]))


def embeddings(program: opwire.Program) -> str:
    """The name of what the first layer reads."""
    norms = (node for node in program.graph.nodes if isinstance(node.op, ir.RmsNorm))
    return next(norms).inputs[0]


def show(*arguments: str) -> None:
    print("\n$ opwire", *arguments, flush=True)
    status = subprocess.run([sys.executable, "-m", "opwire", *arguments]).returncode
    if status not in (0, 1):  # 1 is diff's way of saying that it found something
        sys.exit(status)


def main() -> None:
    parser = argparse.ArgumentParser(description="Drop a layer from a GGUF model.")
    parser.add_argument("model")
    parser.add_argument("layer", type=int)
    parser.add_argument("output")
    args = parser.parse_args()

    try:
        graph = without_layer(opwire.load_model(args.model).program, args.layer).graph
        output = str(opwire.embed_graph(args.model, graph, args.output)[0])
    except opwire.OpwireError as error:
        sys.exit(str(error))

    show("diff", args.model, output)
    for model in args.model, output:
        show("run", model, "-p", PROMPT, "-n", "16")


if __name__ == "__main__":
    main()
