"""Render a schema as a Python package."""

from .memory import import_package
from .package import BANNER, format_package, render_package

__all__ = ["BANNER", "format_package", "import_package", "render_package"]
