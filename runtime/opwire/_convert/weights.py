"""Gather a model's weights under GGUF's names and in its row order, reading none."""

from collections.abc import Iterator
from pathlib import Path

from opwire._base.errors import FileError
from opwire._base.files import parsing
from opwire._convert.config import Config
from opwire._convert.reading import read_json, refusal
from opwire._convert.source import Source, fetch
from opwire._formats.names import gguf_name, gguf_row_order, hf_name
from opwire._formats.safetensors import open_safetensors
from opwire._formats.sizes import layer_shapes
from opwire._tensors.tensor import Tensor, from_array, with_row_order

_HEAD = "output.weight"
_FLOAT_TYPES = ("F32", "F16", "BF16")
_LAYER_PARTS = (
    *("attn_norm", "attn_q", "attn_k", "attn_v", "attn_output"),
    *("ffn_norm", "ffn_gate", "ffn_up", "ffn_down"),
)


def read_weights(source: Source, config: Config, progress: bool) -> dict[str, Tensor]:
    stored = _open_shards(source, progress)
    weights = {}
    if config.rope.divisors is not None:
        weights["rope_freqs.weight"] = from_array("rope_freqs", config.rope.divisors)

    rotated_heads = {"attn_q": config.sizes.heads, "attn_k": config.sizes.kv_heads}
    for name, shape in _expected_shapes(config):
        tensor = stored.pop(name, None)
        if tensor is None:
            if name == _HEAD and config.tied_head:
                continue
            raise FileError(f"{source.folder}: tensor {hf_name(name)!r} is missing")
        if tensor.shape != shape:
            raise FileError(
                f"{source.folder}: tensor {tensor.name!r} has shape {tensor.shape}, "
                f"but config.json implies {shape}"
            )
        if heads := rotated_heads.get(name.split(".")[-2]):
            tensor = with_row_order(tensor, gguf_row_order(shape[0], heads))
        weights[name] = tensor

    for tensor in stored.values():
        # Old checkpoints saved this buffer, which follows from the config.
        if not tensor.name.endswith(".rotary_emb.inv_freq"):
            raise refusal(source.folder, f"the extra tensor {tensor.name!r}")
    return weights


def _expected_shapes(config: Config) -> Iterator[tuple[str, tuple[int, ...]]]:
    shapes, width = layer_shapes(config.sizes), config.sizes.width
    yield "token_embd.weight", (config.vocab, width)
    for layer in range(config.sizes.layers):
        for part in _LAYER_PARTS:
            yield f"blk.{layer}.{part}.weight", shapes[f"{part}.weight"]
    yield "output_norm.weight", (width,)
    yield _HEAD, (config.vocab, width)


def _open_shards(source: Source, progress: bool) -> dict[str, Tensor]:
    """Every stored tensor, under its GGUF name where it has one."""
    tensors: dict[str, Tensor] = {}
    for shard in _shard_names(source.folder):
        path = fetch(source, shard, progress)
        if not path.exists() and any(source.folder.glob("pytorch_model*.bin")):
            raise refusal(source.folder, "PyTorch checkpoints, only safetensors")
        floats, others = open_safetensors(path, _FLOAT_TYPES)
        for name, kind in others.items():
            raise refusal(path, f"tensor {name!r} of type {kind}")
        for name, tensor in floats.items():
            if tensors.setdefault(gguf_name(name) or name, tensor) is not tensor:
                raise FileError(f"{path}: tensor {name!r} is also in an earlier shard")
    return tensors


def _shard_names(folder: Path) -> list[str]:
    path = folder / "model.safetensors.index.json"
    if not path.exists():
        return ["model.safetensors"]
    with parsing(path):
        names = sorted(set(read_json(path)["weight_map"].values()))
        for name in names:
            if Path(name).name != name:
                raise ValueError(f"shard {name!r} is not in the model's folder")
    return names
