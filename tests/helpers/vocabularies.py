"""Tokenizers for tests: the sample files' own, with keys changed or removed."""

from helpers.locations import DATA
from opwire._formats.gguf import GGUFFile, open_gguf
from opwire._models.text.tokenizer import load_tokenizer

SENTENCEPIECE = DATA / "gguf/llama-gqa-f32.gguf"
BPE = DATA / "gguf/llama3-ropefreqs-f32.gguf"


def edited(path, others=None, **keys):
    """`keys` are under `tokenizer.ggml.`, and None removes one."""
    changes = {f"tokenizer.ggml.{key}": value for key, value in keys.items()}
    metadata = {**open_gguf(path).metadata, **changes, **(others or {})}
    return GGUFFile(path, {k: v for k, v in metadata.items() if v is not None}, {})


def tokenizer(path, others=None, **keys):
    return load_tokenizer(edited(path, others, **keys))
