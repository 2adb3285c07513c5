"""Small GGUF files for tests: by the gguf package's writer, or byte by byte."""

import struct

import gguf
import numpy as np


def write_gguf(
    path, metadata=None, tensors=None, alignment=None, architecture="llama", **options
):
    """A tensor is an array, or a pair of its stored rows and its type's name."""
    writer = gguf.GGUFWriter(path, architecture, **options)
    if alignment:
        writer.add_custom_alignment(alignment)
    for key, value in (metadata or {}).items():
        if isinstance(value, np.uint32):  # as llama.cpp wants its counts
            writer.add_uint32(key, value)
        else:
            writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    for name, tensor in (tensors or {}).items():
        if isinstance(tensor, tuple):
            rows, kind = tensor
            writer.add_tensor(name, rows, raw_dtype=gguf.GGMLQuantizationType[kind])
        else:
            writer.add_tensor(name, tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def string(text):
    data = text.encode() if isinstance(text, str) else text
    return struct.pack("<Q", len(data)) + data


def key(name, value_type, payload):
    return string(name) + struct.pack("<I", value_type) + payload


def array(element_type, count, payload=b""):
    return struct.pack("<IQ", element_type, count) + payload


def entry(name, dimensions, tensor_type=0, offset=0):
    layout = f"<I{len(dimensions)}QIQ"
    fields = (len(dimensions), *dimensions, tensor_type, offset)
    return string(name) + struct.pack(layout, *fields)


def raw_gguf(keys=(), entries=(), data=b"", version=3):
    counts = struct.pack("<IQQ", version, len(entries), len(keys))
    header = b"".join([b"GGUF", counts, *keys, *entries])
    return header + bytes(-len(header) % 32) + data
