"""Write a Hugging Face model as a GGUF file, one tensor at a time."""

import math
import os
from contextlib import closing

import gguf
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from opwire._base.errors import InvalidInput
from opwire._base.files import as_path, refuse_overwriting, replacing
from opwire._convert.config import Config, read_config
from opwire._convert.source import open_source
from opwire._convert.vocabulary import add_tokenizer
from opwire._convert.weights import read_weights
from opwire._tensors.gguf_types import TYPE_BY_NAME
from opwire._tensors.tensor import Tensor, release_pages, stored_shape, take_rows

_FILE_TYPES = {
    "f32": gguf.LlamaFileType.ALL_F32,
    "f16": gguf.LlamaFileType.MOSTLY_F16,
    "bf16": gguf.LlamaFileType.MOSTLY_BF16,
    "q8_0": gguf.LlamaFileType.MOSTLY_Q8_0,
}

_LARGEST = {"F16": 65_504, "Q8_0": 65_504 * 127}  # Q8_0 scales an int8 by an F16
_CHUNK_ROWS = 256  # held as float32 at a time


def convert(
    source: str | os.PathLike[str],
    output: str | os.PathLike[str],
    type: str = "q8_0",
    *,
    progress: bool = True,
) -> None:
    """Convert the model in a folder, or with this name on the hub, to a GGUF file.

    Matrices are stored as `type`. Progress goes to standard error.
    """
    if not isinstance(type, str) or type not in _FILE_TYPES:
        raise InvalidInput(
            f"tensor type {type!r} is not one of {', '.join(_FILE_TYPES)}",
            remediation="for others, run llama.cpp's llama-quantize on an f16 file",
        )
    if (output := as_path(output)).suffix.lower() in (".onnx", ".opw", ".model"):
        raise InvalidInput(
            f"{output}: would be a GGUF file under another format's name",
            remediation="end the name in .gguf",
        )
    with (
        replacing(output) as scratch,
        closing(gguf.GGUFWriter(scratch, "llama")) as writer,
    ):
        model = open_source(source)
        refuse_overwriting(output, model.files, "one of the model's own files")
        config = read_config(model.folder)
        writer.add_type("model")
        writer.add_name(model.name)
        writer.add_file_type(_FILE_TYPES[type])
        writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
        _add_config(writer, config)
        add_tokenizer(writer, model.folder, config.vocab)
        weights = read_weights(model, config, progress)
        _write(writer, weights, type.upper(), progress)


def _add_config(writer: gguf.GGUFWriter, config: Config) -> None:
    sizes = config.sizes
    writer.add_block_count(sizes.layers)
    writer.add_context_length(config.context)
    writer.add_embedding_length(sizes.width)
    writer.add_feed_forward_length(sizes.feed_forward)
    writer.add_vocab_size(config.vocab)
    writer.add_head_count(sizes.heads)
    writer.add_head_count_kv(sizes.kv_heads)
    writer.add_key_length(sizes.head_dim)
    writer.add_value_length(sizes.head_dim)
    writer.add_layer_norm_rms_eps(config.norm_epsilon)
    writer.add_rope_dimension_count(sizes.head_dim)
    writer.add_rope_freq_base(config.rope.base)
    if config.window is not None:
        writer.add_sliding_window(config.window)
    for key, value in config.rope.scaling.items():
        kinds = gguf.GGUFValueType
        kind = kinds.UINT32 if type(value) is int else kinds.get_type(value)
        writer.add_key_value(f"llama.rope.scaling.{key}", value, kind)


def _write(
    writer: gguf.GGUFWriter, weights: dict[str, Tensor], wanted: str, progress: bool
) -> None:
    kinds = {name: _stored_type(tensor, wanted) for name, tensor in weights.items()}
    total = 0
    for name, tensor in weights.items():
        size = math.prod(stored_shape(tensor.shape, kinds[name]))
        kind = gguf.GGMLQuantizationType[kinds[name]]
        writer.add_tensor_info(name, tensor.shape, np.dtype("f4"), size, kind)
        total += size
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    assert writer.fout
    [file] = writer.fout

    with tqdm(
        desc="Converting", total=total, unit="B", unit_scale=True, disable=not progress
    ) as bar:
        writer.write_padding(file, file.tell())
        for name, tensor in weights.items():
            # The writer would use NumPy's `tofile`, which can miss a full disk.
            file.write((data := _encode(tensor, kinds[name])).data)
            writer.write_padding(file, data.nbytes)
            release_pages(tensor)
            bar.update(data.nbytes)


def _stored_type(tensor: Tensor, wanted: str) -> str:
    """Vectors stay F32, and rows that are not whole blocks fall back to F16."""
    if len(tensor.shape) == 1:
        return "F32"
    return "F16" if tensor.shape[-1] % TYPE_BY_NAME[wanted].block_values else wanted


def _encode(tensor: Tensor, kind: str) -> NDArray[np.uint8]:
    data = np.empty(stored_shape(tensor.shape, kind), np.uint8)
    for start in range(0, len(data), _CHUNK_ROWS):
        rows = np.arange(start, min(start + _CHUNK_ROWS, len(data)))
        values = take_rows(tensor, rows)
        if kind in _LARGEST and not (peak := np.abs(values).max()) <= _LARGEST[kind]:
            raise InvalidInput(
                f"tensor {tensor.name!r} reaches {peak:g}, which {kind} cannot hold",
                remediation="convert to bf16 or f32",
            )
        with np.errstate(all="ignore"):  # a vanishing block overflows, yet stores zeros
            encoded = gguf.quants.quantize(values, gguf.GGMLQuantizationType[kind])
        data[rows] = encoded.view(np.uint8)
    return data
