"""Render a schema as a Python package."""

from .memory import import_package
from .package import folder_name, generate, needs, render_package

__all__ = ["folder_name", "generate", "import_package", "needs", "render_package"]
