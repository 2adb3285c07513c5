"""The graph of a decoder, for every family.

It maps `input_ids[T]` and `pos[T]` to `logits[T, vocab]`. Weights have Hugging Face's
names, and the result of one of its modules has that module's name.
"""

import opwire_graph as ir
from opwire._families.config import Config
from opwire._families.constants import (
    EMBEDDING_SCALE,
    PAIRED,
    QUERY_SCALE,
    ROPE_DIVISORS,
    derive_constants,
)
from opwire._formats.names import HEAD
from opwire._formats.positions import Positions
from opwire._plan.caches import POSITIONS, TOKEN_IDS

LOGITS = "logits"


def build_graph(config: Config) -> ir.Graph:
    return _Decoder(config).graph()


class _Decoder:
    """Builds a decoder. Each method appends nodes, and returns its result's name."""

    def __init__(self, config: Config) -> None:
        self.config, self.family, self.sizes = config, config.family, config.sizes
        self.constants = derive_constants(config).keys()
        self.nodes: list[ir.Node] = []
        self.ops: dict[ir.Op, ir.Op] = (
            {}
        )  # one object of each, which is quicker to plan

    def graph(self) -> ir.Graph:
        x = self.module("model.embed_tokens", ir.TokenEmbed(), TOKEN_IDS)
        x = self.scale(x, EMBEDDING_SCALE)
        for layer, positions in enumerate(self.config.positions):
            x = self.layer(f"model.layers.{layer}", x, positions)
        self.node(LOGITS, ir.Matmul(), self.norm("model.norm", x), HEAD)
        return ir.Graph(self.nodes)

    def layer(self, at: str, x: str, positions: Positions) -> str:
        branch = self.norm(f"{at}.input_layernorm", x)
        branch = self.attention(f"{at}.self_attn", branch, positions)
        if not self.family.branch_norms:
            x = self.node(f"{at}.attended", ir.Add(), x, branch)
            branch = self.norm(f"{at}.post_attention_layernorm", x)
            return self.node(at, ir.Add(), x, self.feed_forward(f"{at}.mlp", branch))

        branch = self.norm(f"{at}.post_attention_layernorm", branch)
        x = self.node(f"{at}.attended", ir.Add(), x, branch)
        branch = self.norm(f"{at}.pre_feedforward_layernorm", x)
        branch = self.feed_forward(f"{at}.mlp", branch)
        branch = self.norm(f"{at}.post_feedforward_layernorm", branch)
        return self.node(at, ir.Add(), x, branch)

    def attention(self, at: str, x: str, positions: Positions) -> str:
        sizes = self.sizes
        order = PAIRED if positions.rope.dims < sizes.head_dim else ""
        q = self.module(f"{at}.q_proj", ir.Matmul(), x, order)
        k = self.module(f"{at}.k_proj", ir.Matmul(), x, order)
        v = self.module(f"{at}.v_proj", ir.Matmul(), x)
        if self.family.qkv_bias:
            q, k, v = (
                self.node(f"{y}.biased", ir.Add(), y, f"{y}.bias") for y in (q, k, v)
            )
        q = self.scale(self.rotate(f"{at}.q", q, positions), QUERY_SCALE)
        k = self.rotate(f"{at}.k", k, positions)

        cached = f"{at}.keys", f"{at}.values"
        self.nodes.append(ir.Node(len(self.nodes), ir.KvCache(), [k, v], cached))
        heads = sizes.heads, sizes.kv_heads, sizes.head_dim
        attend = (
            ir.SdpaSliding(*heads, positions.window)
            if positions.window
            else ir.Sdpa(*heads, causal=True)
        )
        x = self.node(f"{at}.heads", attend, q, *cached)
        x = self.node(f"{at}.joined", ir.Reshape([-1, sizes.heads * sizes.head_dim]), x)
        return self.module(f"{at}.o_proj", ir.Matmul(), x)

    def rotate(self, name: str, x: str, positions: Positions) -> str:
        head_dim, rope = self.sizes.head_dim, positions.rope
        x = self.node(f"{name}_heads", ir.Reshape([-1, head_dim]), x)
        if self.family.qk_norm:
            x = self.norm(f"{name}_norm", x)
        is_divided = ROPE_DIVISORS in self.constants and not positions.is_local
        op = ir.Rope(head_dim, rope.dims, rope.base)
        divisors = [ROPE_DIVISORS] * is_divided
        return self.node(f"{name}_rotated", op, x, POSITIONS, *divisors)

    def feed_forward(self, at: str, x: str) -> str:
        gate = self.module(f"{at}.gate_proj", ir.Matmul(), x)
        up = self.module(f"{at}.up_proj", ir.Matmul(), x)
        activation = ir.Gelu(approximate=True) if self.family.gelu else ir.Silu()
        gate = self.node(f"{at}.act", activation, gate)
        x = self.node(f"{at}.gated", ir.Mul(), gate, up)
        return self.module(f"{at}.down_proj", ir.Matmul(), x)

    def scale(self, x: str, constant: str) -> str:
        if constant not in self.constants:
            return x
        return self.node(f"{x}.scaled", ir.Mul(), x, constant)

    def norm(self, module: str, x: str) -> str:
        return self.module(module, ir.RmsNorm(self.config.eps), x)

    def module(self, module: str, op: ir.Op, x: str, order: str = "") -> str:
        return self.node(module, op, x, f"{module}.weight{order}")

    def node(self, name: str, op: ir.Op, *inputs: str) -> str:
        op = self.ops.setdefault(op, op) if op.__match_args__ else op
        self.nodes.append(ir.Node(len(self.nodes), op, inputs, [name]))
        return name
