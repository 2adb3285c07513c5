"""The constants that a family's graph reads as weights, since a bare graph holds none.

A name is present only where its constant would change the numbers.
"""

import math

import numpy as np

from opwire._families.config import Config
from opwire._tensors.spec import Array

EMBEDDING_SCALE = "model.embed_tokens.scale"  # a scalar
QUERY_SCALE = "attention.query_scale"  # [head_dim]
ROPE_DIVISORS = "rope.divisors"  # [head_dim / 2]

# After the name of a q or k matrix: its rows in the order that `Rope` pairs them,
# where only a part of each head turns.
PAIRED = ".paired"


def derive_constants(config: Config, *, long: bool = False) -> dict[str, Array]:
    """The derived constants. With `long`, those past LongRoPE's trained length."""
    family, sizes, rope = config.family, config.sizes, config.rope
    if long and rope.long:
        rope = rope.long
    pairs, turning = sizes.head_dim // 2, rope.dims // 2

    # The op spreads its frequencies over the whole head, a file over the turning part.
    divisors = np.ones(pairs)
    spread = np.arange(turning) * (1 / turning - 1 / pairs)
    divisors[:turning] = rope.divisors * rope.base**spread

    # Scores are products of q and k, so q can carry the gain of both.
    query_scale = np.ones((2, pairs))
    query_scale[:, :turning] = rope.gain**2
    if sizes.layers == family.width_scaled_at:
        query_scale *= math.sqrt(sizes.head_dim / (sizes.width // sizes.heads))

    constants = {}
    if family.scaled_embedding:
        constants[EMBEDDING_SCALE] = np.array(math.sqrt(sizes.width))
    if (query_scale != 1).any():
        constants[QUERY_SCALE] = query_scale.reshape(-1)
    if (divisors != 1).any() or rope.sources:
        constants[ROPE_DIVISORS] = divisors
    return {name: value.astype(np.float32) for name, value in constants.items()}
