"""The model families, and how each differs from a plain decoder.

A plain layer adds causal attention over the RMS-normed input, with RoPE on the halves
of each head, and then `down(silu(gate) * up)` over the RMS-normed result.
"""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Family:
    name: str  # `general.architecture`, which is also the prefix of its keys

    # How GGUF stores it
    paired_rows: bool = False  # q and k keep the two rows of a RoPE pair together
    stacked: bool = False  # q, k and v are one tensor, as are gate and up

    # What its graph adds
    qkv_bias: bool = False
    qk_norm: bool = False  # an RMS norm on each head, before RoPE
    branch_norms: bool = False  # an RMS norm on each branch, before it is added
    scaled_embedding: bool = False  # by the square root of the width
    gelu: bool = False  # in its tanh form, for SiLU

    # What a file of it may ask for
    rope_freqs: bool = False  # a divisor for each pair's angle
    long_rope: bool = False  # two sets of those, chosen by the text's length
    partial_rope: bool = False
    window: bool = False
    global_every: int | None = None  # such layers have no window, and their own RoPE
    # No key marks the one size of a family that scales its scores by width / heads
    # in place of the head size, so it is known by its number of layers.
    width_scaled_at: int | None = None


FAMILIES = {
    family.name: family
    for family in (
        Family("llama", paired_rows=True, rope_freqs=True, window=True),
        Family("qwen2", qkv_bias=True),
        Family("qwen3", qk_norm=True),
        Family("phi3", stacked=True, long_rope=True, partial_rope=True, window=True),
        Family(
            "gemma3",
            qk_norm=True,
            branch_norms=True,
            scaled_embedding=True,
            gelu=True,
            window=True,
            global_every=6,
            width_scaled_at=62,
        ),
    )
}
