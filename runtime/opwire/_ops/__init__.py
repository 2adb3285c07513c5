"""What each op computes: a shape rule and a NumPy kernel, side by side."""

# Importing a module registers its ops.
from opwire._ops import attention, elementwise, linear, norms, shapes  # noqa: F401
from opwire._ops.registry import Definition, definition_of

__all__ = ["Definition", "definition_of"]
