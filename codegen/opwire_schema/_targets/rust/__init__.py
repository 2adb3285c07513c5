"""Render a schema as a Rust crate."""

from .crate import folder_name, generate, needs

__all__ = ["folder_name", "generate", "needs"]
