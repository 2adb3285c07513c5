"""FlatBuffers' own schema language: read as a tree of ours, and written back."""

from .resolving import fbs_tree

FBS = ".fbs"

__all__ = ["FBS", "fbs_tree"]
