"""Fuse each SiLU and the product after it into an op of your own, in a real model.

python examples/fuse_ops.py smol.gguf
"""

import sys
from pathlib import Path

import numpy as np

import opwire
import opwire_schema

fused_ops = opwire_schema.load(Path(__file__).with_suffix(".yaml"))


def rule(op, gate, up):
    if gate != up:
        raise opwire.ShapeMismatch(f"gate is {gate}, and up is {up}")
    return gate


@opwire.define_op(
    fused_ops.SiluMul,
    rule=rule,
    scratch=0,
    onnx=lambda b, op, gate, up: b.silu(gate) * up,
)
def silu_mul(op, gate, up, *, out):
    np.exp(np.negative(gate, out=out), out=out)
    out += 1
    np.divide(gate, out, out=out)
    out *= up


def fuse(program: opwire.Program) -> opwire.Program:
    def replacement(b, gate, up):
        if gate.shape != up.shape:
            return None  # the product broadcasts, so leave it alone
        return b.apply(fused_ops.SiluMul(), gate, up)

    return opwire.replace_pattern(program, lambda b, x, y: b.silu(x) * y, replacement)


def main(path: str) -> None:
    model = opwire.load_model(path)
    fused = opwire.load_model(path, graph=fuse(model.program).graph)
    print(f"{len(model.graph.nodes)} nodes became {len(fused.graph.nodes)}")
    ids = model.tokenizer.encode("The capital of France is")
    difference = abs(fused.logits(ids) - model.logits(ids)).max()
    print(f"the logits differ by at most {difference:.1e}")


if __name__ == "__main__":
    main(*sys.argv[1:])
