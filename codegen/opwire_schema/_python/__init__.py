"""Render a schema as a Python package."""

from .package import format_package, is_generated, render_package

__all__ = ["format_package", "is_generated", "render_package"]
