"""Stored files and their values, handled by a schema's own generated code."""
