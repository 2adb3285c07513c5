"""Export models with random weights from PyTorch, for onnx_models.py.

    python benchmarks/onnx_exports.py FOLDER LAYERS NAME...

It needs the transformers that `make .venv/exporter` installs, on PYTHONPATH.
"""

import sys
import warnings
from functools import partial
from pathlib import Path

import torch
import transformers as hf
from torch.export import Dim


def traced(name: str, path: Path, layers: int) -> None:
    """By the TorchScript exporter, which most published files come from."""
    model = {
        "resnet50": lambda: hf.ResNetForImageClassification(
            hf.ResNetConfig(num_labels=1000)
        ),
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
        for key, module in model.named_modules():
            if key.endswith("layer.2.normalization"):
                module.weight /= 10  # or a ResNet would amplify each rounding
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1  # so that the next call settles its statistics
        model.train()(**inputs)

    class First(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = model

        def forward(self, arrays):
            return self.model(**dict(zip(inputs, arrays, strict=True)))[0]

    torch.onnx.export(
        First().eval(),
        ([*inputs.values()],),
        path,
        input_names=[*inputs],
        output_names=["y"],
        dynamic_axes=dict.fromkeys(inputs, axes),
        dynamo=False,
    )


def lstm(path: Path, layers: int) -> None:
    model = torch.nn.LSTM(40, 128, 2, batch_first=True, bidirectional=True).eval()
    torch.onnx.export(
        model,
        (torch.randn(2, 9, 40),),
        path,
        input_names=["x"],
        dynamic_shapes=[{0: Dim("batch"), 1: Dim("length")}],
        verbose=False,
    )


def with_cache(model, step, path: Path, heads: int, layers: int, **inputs) -> None:
    """A decoder's step. Each layer's past keys and values are inputs and outputs."""

    class Step(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = model

        def forward(self, arrays):
            past = arrays[len(inputs) :]
            cache = hf.DynamicCache(zip(past[::2], past[1::2], strict=True))
            logits = step(cache, *arrays[: len(inputs)])
            return logits, *[x for kv in cache.layers for x in (kv.keys, kv.values)]

    cache = {
        f"past_{index}": (torch.randn(2, heads, 5, 64), {0: "batch", 2: "past"})
        for index in range(2 * layers)
    }
    arrays, axes = map(list, zip(*(inputs | cache).values(), strict=True))
    torch.onnx.export(
        Step().eval(),
        (arrays,),
        path,
        input_names=[*inputs, *cache],
        dynamic_shapes=[axes],
        verbose=False,
    )


def distilgpt2_cached(path: Path, layers: int) -> None:
    model = hf.GPT2LMHeadModel(hf.GPT2Config(n_layer=min(layers, 6)))

    def step(cache, ids, mask):
        return model(ids, past_key_values=cache, attention_mask=mask).logits

    with_cache(
        model,
        step,
        path,
        model.config.n_head,
        model.config.n_layer,
        input_ids=(torch.randint(1000, (2, 3)), {0: "batch", 1: "length"}),
        attention_mask=(torch.ones(2, 8, dtype=torch.int64), {0: "batch", 1: "total"}),
    )


def whisper_tiny_cached(path: Path, layers: int) -> None:
    layers = min(layers, 4)
    config = hf.WhisperConfig(encoder_layers=layers, decoder_layers=layers)
    model = hf.WhisperForConditionalGeneration(config)

    def step(cache, ids, features):
        both = hf.EncoderDecoderCache(cache, hf.DynamicCache())
        return model(features, decoder_input_ids=ids, past_key_values=both).logits

    with_cache(
        model,
        step,
        path,
        config.decoder_attention_heads,
        layers,
        input_ids=(torch.randint(1000, (2, 3)), {0: "batch", 1: "length"}),
        features=(torch.randn(2, 80, 3000), {0: "batch"}),
    )


# These go through PyTorch's default exporter.
DEFAULT = {f.__name__: f for f in (lstm, distilgpt2_cached, whisper_tiny_cached)}

if __name__ == "__main__":
    for name in sys.argv[3:]:
        torch.manual_seed(0)
        export = DEFAULT.get(name) or partial(traced, name)
        with warnings.catch_warnings(action="ignore"):
            export(Path(sys.argv[1], f"{name}.onnx"), int(sys.argv[2]))
