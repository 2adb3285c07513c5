"""The schema language: from YAML text to a checked model."""

from .loader import load_schema, parse_schema, read_schema

__all__ = ["load_schema", "parse_schema", "read_schema"]
