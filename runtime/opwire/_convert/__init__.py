"""Convert a llama-family Hugging Face model to GGUF."""

from opwire._convert.writer import TENSOR_TYPES, convert
from opwire._formats.hub import HubUnreachable

__all__ = ["TENSOR_TYPES", "HubUnreachable", "convert"]
