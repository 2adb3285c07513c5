"""Render a schema as a Python package."""

from .memory import import_package
from .package import folder_name, generate, needs, render_package

GENERATES_IMPORTS = False  # an imported package may be installed from elsewhere

__all__ = [
    "GENERATES_IMPORTS",
    "folder_name",
    "generate",
    "import_package",
    "needs",
    "render_package",
]
