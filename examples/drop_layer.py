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


def without_layer(graph: ir.Graph, layer: int) -> ir.Graph:
    """A layer's result is `model.layers.N`, and its other values are named under it."""
    result = f"model.layers.{layer}"
    dropped = [n for n in graph.nodes if f"{n.outputs[0]}.".startswith(f"{result}.")]
    if not dropped:
        sys.exit(f"the graph has no layer {layer}")
    bypass = {result: dropped[0].inputs[0]}  # its readers get what the layer got
    return ir.Graph(
        [
            replace(node, inputs=[bypass.get(name, name) for name in node.inputs])
            for node in graph.nodes
            if node not in dropped
        ]
    )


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
        graph = without_layer(opwire.extract_graph(args.model), args.layer)
        output = str(opwire.embed_graph(args.model, graph, args.output)[0])
    except opwire.OpwireError as error:
        sys.exit(str(error))

    show("diff", args.model, output)
    for model in args.model, output:
        show("run", model, "-p", PROMPT, "-n", "16")


if __name__ == "__main__":
    main()
