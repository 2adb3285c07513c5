"""Make the ONNX files that the benchmark and the external tests run, and their inputs.

MiniLM and the voice detector are the published files. The others have random weights:
exports from PyTorch, their quantized forms, and the graphs that the onnx package ships
without any weights.
"""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

LIGHT = Path(onnx.__file__).parent / "backend/test/data/light"
TRACED = ("resnet50", "mobilenet_v2", "vit", "gpt2")
FLOAT = ("minilm", *TRACED, *sorted(path.stem for path in LIGHT.glob("*.onnx")))
QUANTIZED = ("minilm_int8", "resnet50_dynamic", "resnet50_qdq", "resnet50_qoperator")
STATEFUL = ("silero_vad", "lstm", "distilgpt2_cached", "whisper_tiny_cached")
NAMES = (*FLOAT, *QUANTIZED, *STATEFUL)

_MINILM = {"minilm": "model.onnx", "minilm_int8": "model_quantized.onnx"}
_PAST = 11  # tokens in a cache


def model_path(folder: Path, name: str, layers: int = 12) -> Path:
    """The file of one of NAMES. `layers` is the most in an exported transformer."""
    if name in _MINILM:
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{_MINILM[name]}"))
    if (path := folder / f"{name}.onnx").exists():
        return path
    folder.mkdir(parents=True, exist_ok=True)
    if name.startswith("light"):
        onnx.save(with_random_weights(onnx.load(LIGHT / path.name)), path)
    elif name in QUANTIZED:
        source, form = name.split("_")
        quantize(model_path(folder, source, layers), path, form)
    elif name == "silero_vad":
        flags = "--quiet", "--no-deps", "--only-binary=:all:", "-d", folder
        command = sys.executable, "-m", "pip", "download", *flags, "silero-vad==6.3"
        subprocess.run(command, check=True)
        with zipfile.ZipFile(next(folder.glob("silero_vad-6.3*.whl"))) as wheel:
            path.write_bytes(wheel.read("silero_vad/data/silero_vad.onnx"))
    else:
        env = {**os.environ, "PYTHONPATH": str(Path(sys.prefix, "exporter"))}
        script = Path(__file__).with_name("onnx_exports.py")
        names = TRACED if name in TRACED else [name]
        command = sys.executable, script, folder, str(layers), *names
        subprocess.run(command, env=env, check=True)
    return path


def quantize(source: Path, path: Path, form: str) -> None:
    """By onnxruntime's quantizer, with its defaults for that form."""
    from onnxruntime import quantization as q

    if form == "dynamic":
        q.quantize_dynamic(source, path, weight_type=q.QuantType.QUInt8)
        return
    images = np.random.default_rng(1).normal(size=(2, 1, 3, 224, 224)).astype("f4")
    batches = ({"pixel_values": image} for image in images)

    class Reader(q.CalibrationDataReader):
        def get_next(self):
            return next(batches, None)

    if form == "qdq":
        q.quantize_static(source, path, Reader())
        return
    unsigned = q.QuantType.QUInt8  # as the quantizer advises for this form
    form = q.QuantFormat.QOperator
    q.quantize_static(source, path, Reader(), form, activation_type=unsigned)


def random_inputs(inputs, batch: int = 1, length: int = 128, seed: int = 0):
    """Arrays for a program's inputs. With a batch, the last sequence is padded."""
    rng, arrays = np.random.default_rng(seed), {}
    if "sr" in inputs:  # 32 ms of sound, after the 4 ms before it
        sound = rng.normal(0, 0.1, (batch, 576)).astype(np.float32)
        state = np.zeros((2, batch, 128), np.float32)
        return {"input": sound, "state": state, "sr": np.array(16000)}
    for name, spec in inputs.items():
        shape = [
            (
                n
                if isinstance(n, int)
                else _PAST if n == "past" else length if axis else batch
            )
            for axis, n in enumerate(spec.shape)
        ]
        if name == "attention_mask" and "past_0" in inputs:
            shape[1] = _PAST + length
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
