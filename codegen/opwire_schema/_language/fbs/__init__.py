"""FlatBuffers' own schema language: read as a tree of ours, and written back."""

from .including import FBS, entries_of
from .resolving import fbs_tree

__all__ = ["FBS", "entries_of", "fbs_tree"]
