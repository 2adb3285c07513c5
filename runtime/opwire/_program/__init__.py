"""Programs: the builder, the saved file, and sessions that run them."""

from opwire._program.program import Program

__all__ = ["Program"]  # release 0.1's pickles look for it here
