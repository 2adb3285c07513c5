"""Render a schema as C++17 headers."""

from .header import GENERATES_IMPORTS, folder_name, generate, needs

__all__ = ["GENERATES_IMPORTS", "folder_name", "generate", "needs"]
