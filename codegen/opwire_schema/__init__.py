"""The codec generator, for build scripts and tests. Its command is `opwire-schema`."""

from ._api import Change, SchemaError, Witness, diff, generate, keep_outside, load

__all__ = [
    "Change",
    "SchemaError",
    "Witness",
    "diff",
    "generate",
    "keep_outside",
    "load",
]
