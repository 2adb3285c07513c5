"""What each op computes: a shape rule and a NumPy kernel, side by side."""

# Importing a module registers its ops.
from opwire._ops import (  # noqa: F401
    attention,
    elementwise,
    linear,
    norms,
    shapes,
    sliding,
)
from opwire._ops.registry import Definition, definition_of

__all__ = ["Definition", "definition_of"]
