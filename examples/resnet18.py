"""ResNet-18 from timm's weights, as one file that holds them as constants.

python examples/resnet18.py resnet18.opw
"""

import sys

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

import opwire
import opwire_graph as ir

REPO = "timm/resnet18.a1_in1k"
STATISTICS = ("weight", "bias", "running_mean", "running_var")


def weights_file() -> str:
    return hf_hub_download(REPO, "model.safetensors")


def build(path: str) -> opwire.Program:
    """From `image`, normalized [batch, 3, 224, 224], to ImageNet's `logits`."""
    weights = load_file(path)
    b = opwire.Builder("resnet18")

    def constant(name: str) -> opwire.Value:
        return b.constant(name, weights[name])

    def conv_norm(x: opwire.Value, conv: str, norm: str, stride: int) -> opwire.Value:
        w = constant(f"{conv}.weight")
        size = w.shape[-1]
        x = b.conv2d(
            x,
            w,
            kernel=(size, size),
            stride=(stride, stride),
            padding=(size // 2, size // 2),
            dilation=(1, 1),
            groups=1,
            name=conv,
        )
        statistics = [constant(f"{norm}.{part}") for part in STATISTICS]
        return b.batch_norm(x, *statistics, eps=1e-5, momentum=0.1, name=norm)

    def block(x: opwire.Value, at: str, stride: int) -> opwire.Value:
        y = b.relu(conv_norm(x, f"{at}.conv1", f"{at}.bn1", stride))
        y = conv_norm(y, f"{at}.conv2", f"{at}.bn2", 1)
        if stride > 1:
            x = conv_norm(x, f"{at}.downsample.0", f"{at}.downsample.1", stride)
        return b.relu(y + x, name=at)

    x = b.input("image", opwire.TensorSpec(("batch", 3, 224, 224)))
    x = b.relu(conv_norm(x, "conv1", "bn1", 2))
    x = b.pool(x, ir.PoolMode.Max, kernel=(3, 3), stride=(2, 2), padding=(1, 1))
    for stage in range(1, 5):
        x = block(x, f"layer{stage}.0", stride=1 if stage == 1 else 2)
        x = block(x, f"layer{stage}.1", stride=1)
    x = b.pool(x, ir.PoolMode.Avg, kernel=(7, 7), stride=(1, 1), padding=(0, 0))
    x = b.matmul(b.reshape(x, ("batch", 512)), constant("fc.weight"))
    b.output(x + constant("fc.bias"), name="logits")
    return b.build()


def main(output: str = "resnet18.opw") -> None:
    build(weights_file()).save(output)
    program = opwire.load_program(output)
    peak = opwire.plan(program, {"batch": 1}).peak_memory_bytes
    print(f"{output}: {len(program.graph.nodes)} nodes, {peak:,} bytes for one image")

    stripes = np.broadcast_to(np.sin(np.arange(224) / 2), (1, 3, 224, 224))
    logits = opwire.Session(program).run({"image": stripes})["logits"][0]
    print("the likeliest classes for an image of stripes:", *logits.argsort()[:-6:-1])


if __name__ == "__main__":
    main(*sys.argv[1:2])
