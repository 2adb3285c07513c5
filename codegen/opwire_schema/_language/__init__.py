"""The schema language: from YAML or .fbs text to a checked model."""

from .fbs import FBS
from .loader import load_schema, parse_schema, read_schema

__all__ = ["FBS", "load_schema", "parse_schema", "read_schema"]
