"""Render a schema as one C++17 header."""

from .header import folder_name, generate, needs

__all__ = ["folder_name", "generate", "needs"]
