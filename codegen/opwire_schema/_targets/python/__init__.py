"""Render a schema as a Python package."""

from .memory import import_package
from .package import BANNER, folder_name, generate, render_package

__all__ = ["BANNER", "folder_name", "generate", "import_package", "render_package"]
