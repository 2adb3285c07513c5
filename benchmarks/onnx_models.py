"""Make the ONNX files that the benchmark and the external tests run, and their inputs.

MiniLM is the published file. The others have random weights: exports from PyTorch, and
the graphs that the onnx package ships without any. The exports run in another process,
with the transformers that `make .venv/exporter` installs.
"""

import os
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

LIGHT = Path(onnx.__file__).parent / "backend/test/data/light"
EXPORTS = ("resnet50", "mobilenet_v2", "vit", "gpt2")
NAMES = ("minilm", *EXPORTS, *sorted(path.stem for path in LIGHT.glob("*.onnx")))


def model_path(folder: Path, name: str, layers: int = 12) -> Path:
    """The file of one of NAMES. `layers` is for the exported transformers."""
    if name == "minilm":
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    path = folder / f"{name}.onnx"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        if name.startswith("light"):
            onnx.save(with_random_weights(onnx.load(LIGHT / path.name)), path)
        else:
            env = {**os.environ, "PYTHONPATH": str(Path(sys.prefix, "exporter"))}
            command = sys.executable, __file__, folder, str(layers)
            subprocess.run(command, env=env, check=True)
    return path


def random_inputs(inputs, batch: int = 1, length: int = 128, seed: int = 0):
    """Arrays for a program's inputs. With a batch, the last sequence is padded."""
    rng, arrays = np.random.default_rng(seed), {}
    for name, spec in inputs.items():
        shape = [
            n if isinstance(n, int) else length if axis else batch
            for axis, n in enumerate(spec.shape)
        ]
        if spec.dtype == "float32":
            arrays[name] = rng.normal(size=shape).astype(np.float32)
        elif name == "attention_mask":
            arrays[name] = np.ones(shape, np.int64)
            arrays[name][1:, length // 2 + 1 :] = 0
        else:
            arrays[name] = rng.integers(0, 1000 if name == "input_ids" else 2, shape)
    return arrays


def with_random_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    """Replace each ConstantOfShape, at a scale that keeps activations near 1."""
    graph, rng = model.graph, np.random.default_rng(0)
    shapes = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    norms = [node for node in graph.node if node.op_type == "BatchNormalization"]
    positive = {node.input[i] for node in norms for i in (1, 4)}
    positive |= {node.input[0] for node in graph.node if node.op_type == "Unsqueeze"}
    for node in [node for node in graph.node if node.op_type == "ConstantOfShape"]:
        shape = shapes[node.input[0]]
        values = rng.random(shape, np.float32) - 0.5
        if node.output[0] in positive:
            values = 0.7 + values / 2
        else:
            values *= (20 / np.prod(shape[1:])) ** 0.5 if len(shape) > 1 else 0.1
        graph.initializer.append(numpy_helper.from_array(values, node.output[0]))
        graph.node.remove(node)
    for stale in [each for each in graph.input if each.name in shapes]:
        graph.input.remove(stale)
    model.ir_version = 4  # the first in which an initializer need not be an input
    return model


def export(name: str, path: Path, layers: int) -> None:
    import torch
    import transformers as hf

    torch.manual_seed(0)
    model = {
        "resnet50": lambda: hf.ResNetForImageClassification(hf.ResNetConfig()),
        "mobilenet_v2": lambda: hf.MobileNetV2Model(hf.MobileNetV2Config()),
        "vit": lambda: hf.ViTForImageClassification(
            hf.ViTConfig(num_hidden_layers=layers)
        ),
        "gpt2": lambda: hf.GPT2LMHeadModel(
            hf.GPT2Config(n_layer=layers, use_cache=False)
        ),
    }[name]()
    if name == "gpt2":
        ids = torch.randint(1000, (2, 9))
        inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
        axes = {0: "batch", 1: "length"}
    else:
        inputs, axes = {"pixel_values": torch.randn(2, 3, 224, 224)}, {0: "batch"}
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.ndim == 1:  # which starts as all zeros or all ones
                parameter += torch.randn_like(parameter) / 20
        for module in model.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1  # so that the next call settles its statistics
        model.train()(**inputs)

    class First(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = model

        def forward(self, arrays):
            return self.model(**dict(zip(inputs, arrays, strict=True)))[0]

    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            First().eval(),
            ([*inputs.values()],),
            path,
            input_names=[*inputs],
            output_names=["y"],
            dynamic_axes=dict.fromkeys(inputs, axes),
            dynamo=False,
        )


if __name__ == "__main__":
    for each in EXPORTS:
        export(each, Path(sys.argv[1], f"{each}.onnx"), int(sys.argv[2]))
