"""Tensors: element types, specs, symbolic dimensions and quantized blocks."""
