"""Convert a llama-family Hugging Face model to GGUF."""

from opwire._convert.source import HubUnreachable
from opwire._convert.writer import TENSOR_TYPES, convert

__all__ = ["TENSOR_TYPES", "HubUnreachable", "convert"]
