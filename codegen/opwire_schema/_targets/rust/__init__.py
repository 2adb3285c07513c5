"""Render a schema as a Rust crate, or as a module for the owner's crate."""

from .crate import RustTarget

CRATE, MODULE = RustTarget(is_crate=True), RustTarget(is_crate=False)
