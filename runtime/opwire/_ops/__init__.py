"""What each op computes: a shape rule, a NumPy kernel and its scratch, side by side."""

# Importing a module registers its ops.
from opwire._ops import (  # noqa: F401
    attention,
    control,
    convolution,
    elementwise,
    functions,
    fused,
    indexing,
    integers,
    lengths,
    linear,
    norms,
    pooling,
    positions,
    quantization,
    recurrent,
    reductions,
    resize,
    sampling,
    scaled_attention,
    shapes,
    sliding,
    spatial,
)
from opwire._ops.custom import define_op
from opwire._ops.registry import Definition, definition_of

__all__ = ["Definition", "define_op", "definition_of"]
