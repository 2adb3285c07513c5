"""Time the builder, the planner and the executor beside graphspace and onnxruntime.

    pip install -e '.[dev,peers]'
    python benchmarks/planner.py [building] [scaling] [overhead] [models]

Contenders take turns, and each figure is a median.
"""

import io
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import graphspace
import numpy as np
import onnx
import onnxruntime

import opwire

WIDTH, THREADS = 64, 2
RANDOM = np.random.default_rng(0)
MLP_INPUTS = {
    "x": RANDOM.normal(size=(1, WIDTH)).astype("f4"),
    "w": RANDOM.normal(size=(WIDTH, WIDTH)).astype("f4") / WIDTH,
    "bias": RANDOM.normal(size=WIDTH).astype("f4"),
}


def race(
    contenders: Mapping[str, Callable[[], object]], rounds: int, pause: float = 0
) -> dict[str, float]:
    """Seconds for each. After a `pause`, in which others' threads stop spinning, a
    contender gets one more call to warm up."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, work in contenders.items():
            if pause:
                time.sleep(pause)
                work()
            start = time.perf_counter()
            work()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(each) for name, each in times.items()}


def show(title: str, figures: Mapping[str, float], unit: str) -> None:
    print(f"\n{title}")
    for name, figure in figures.items():
        ratio = figure / next(iter(figures.values()))
        print(f"  {name:16}{figure:10.2f} {unit}{ratio:8.2f}x", flush=True)


def mlp(builder: Any, spec: Any, nodes: int) -> Any:
    """Layers of a product, a sum and a Relu. The two builders spell them alike."""
    x, w, bias = (builder.input(n, spec(a.shape)) for n, a in MLP_INPUTS.items())
    for _ in range(-(nodes // -3)):
        x = builder.relu(builder.add(builder.matmul(x, w), bias))
    builder.output(x)
    return builder


def our_mlp(nodes: int) -> opwire.Program:
    return mlp(opwire.Builder("mlp"), opwire.TensorSpec, nodes).build()


def their_mlp(nodes: int) -> graphspace.Graph:
    return mlp(graphspace.Graph("mlp"), graphspace.TensorSpec, nodes)


def onnx_mlp(program: opwire.Program) -> onnxruntime.InferenceSession:
    helper, kinds = onnx.helper, {"Matmul": "MatMul", "Add": "Add", "Relu": "Relu"}
    nodes = [
        helper.make_node(kinds[type(node.op).__name__], node.inputs, node.outputs)
        for node in program.graph.nodes
    ]
    inputs, outputs = (
        [helper.make_tensor_value_info(n, 1, spec.shape) for n, spec in specs.items()]
        for specs in (program.inputs, program.outputs)
    )
    model = helper.make_model(
        helper.make_graph(nodes, "mlp", inputs, outputs),
        opset_imports=[helper.make_opsetid("", 17)],
        ir_version=8,
    )
    return onnx_session(model.SerializeToString())


def onnx_session(model: bytes | str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    return onnxruntime.InferenceSession(model, options)


def building() -> None:
    contenders = {
        "opwire": lambda: opwire.plan(our_mlp(5000)).peak_memory_bytes,
        "graphspace": lambda: their_mlp(5000).memory_plan().peak_memory_bytes,
        "onnxruntime": lambda: onnx_mlp(program),
    }
    program = our_mlp(5000)
    opwire.plan(program)  # the first plan imports the backend
    times = race(contenders, rounds=5)
    show("Build and plan 5,000 nodes", {n: t * 1e3 for n, t in times.items()}, "ms")


def scaling() -> None:
    figures = {}
    for nodes in 1000, 10_000, 100_000:
        times = race({"": lambda nodes=nodes: opwire.plan(our_mlp(nodes))}, rounds=3)
        figures[f"{nodes:,} nodes"] = times[""] / nodes * 1e6
    show("Build and plan, per node", figures, "µs")


def overhead() -> None:
    for nodes in 1000, 5000:
        times = race(mlp_runs(nodes), rounds=40)
        figures = {name: seconds / nodes * 1e6 for name, seconds in times.items()}
        show(f"Run {nodes:,} nodes of a {WIDTH}-wide MLP, per node", figures, "µs")


def mlp_runs(nodes: int) -> dict[str, Callable[[], Any]]:
    program, graph = our_mlp(nodes), their_mlp(nodes)
    default, plain = opwire.Session(program), opwire.Session(program, backend="numpy")
    runtime, [name] = onnx_mlp(program), program.outputs
    transposed = MLP_INPUTS | {"w": MLP_INPUTS["w"].T.copy()}  # ours is x @ wᵀ
    return agreeing(
        {
            "opwire": lambda: default.run(transposed)[name],
            "opwire, NumPy": lambda: plain.run(transposed)[name],
            "graphspace": lambda: graph.execute(MLP_INPUTS, backend="numpy")[0],
            "onnxruntime": lambda: runtime.run(None, MLP_INPUTS)[0],
        }
    )


def agreeing(runs: dict[str, Callable[[], Any]]) -> dict[str, Callable[[], Any]]:
    first, *others = (run() for run in runs.values())
    for other in others:
        np.testing.assert_allclose(other, first, atol=1e-3)
    return runs


def model_race(
    title: str,
    program: opwire.Program,
    inputs: Mapping[str, Any],
    theirs: Callable[[], Any],
) -> None:
    default = opwire.Session(program, threads=THREADS)
    plain, name = opwire.Session(program, backend="numpy"), next(iter(program.outputs))
    runs = {
        "opwire": lambda: default.run(inputs)[name],
        "opwire, NumPy": lambda: plain.run(inputs)[name],
        "onnxruntime": theirs,
    }
    times = race(agreeing(runs), rounds=7, pause=0.15)
    show(title, {name: seconds * 1e3 for name, seconds in times.items()}, "ms")


def models() -> None:
    sys.path.append(str(Path(__file__).parents[1] / "examples"))
    import in_pytorch
    import minilm
    import resnet18
    import torch
    from huggingface_hub import hf_hub_download

    image = {"image": RANDOM.normal(size=(1, 3, 224, 224)).astype("f4")}
    path, exported = resnet18.weights_file(), io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        example = (torch.from_numpy(image["image"]),)
        model = in_pytorch.ResNet18(path)
        torch.onnx.export(model, example, exported, input_names=["image"], dynamo=False)
    resnet = onnx_session(exported.getvalue())
    program = resnet18.build(path)
    model_race(
        "ResNet-18, one image", program, image, lambda: resnet.run(None, image)[0]
    )

    ids = RANDOM.integers(1000, 30_000, (1, 128))
    ours = {"ids": ids, "positions": np.arange(128), "mask": np.ones((1, 128), "f4")}
    feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    bert = onnx_session(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    with TemporaryDirectory() as folder:
        minilm.build().save(saved := Path(folder, "minilm.opw"))
        program = opwire.load_program(saved, weights=minilm.weights_file())
    model_race("MiniLM, 128 tokens", program, ours, lambda: bert.run(None, feed)[0])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (building, scaling, overhead, models)}
    if not parts.keys() >= {*sys.argv[1:]}:
        sys.exit(__doc__)
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
