"""Convert what a model's configs say of its special tokens, and its chat templates."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import gguf

from opwire._base.errors import FileError
from opwire._base.files import parsing
from opwire._base.text import unquoted
from opwire._convert.reading import read_json, read_text

# Hugging Face's name for each role, and GGUF's.
_ROLES = {"bos": "bos", "eos": "eos", "unk": "unknown", "pad": "padding"}
_CONFIGS = "config.json", "generation_config.json"


def add_special_tokens(
    writer: gguf.GGUFWriter, folder: Path, settings: Mapping[str, Any], texts: list[str]
) -> dict[str, str]:
    """Store each role's token, and return its text by role.

    `settings` is tokenizer_config.json, and `texts` the tokens by id.
    """
    roles = {}
    for role, key in _ROLES.items():
        with parsing(folder / "tokenizer_config.json"):
            named = settings.get(f"{role}_token")
            named = named["content"] if isinstance(named, dict) else named
        ids = [texts.index(named)] if named in texts else []
        ids = [*dict.fromkeys([*ids, *_ids(folder, f"{role}_token_id", len(texts))])]
        if ids:
            roles[role] = texts[ids[0]]
        # llama.cpp has no list of end tokens, but stops at each of these three.
        keys = ("eos", "eot", "eom") if role == "eos" else (key,)
        for name, token in zip(keys, ids, strict=False):
            writer.add_uint32(f"tokenizer.ggml.{name}_token_id", token)
        if role == "eos" and len(ids) > 1:
            writer.add_array("tokenizer.ggml.eos_token_ids", ids)
    if suppressed := [*_ids(folder, "suppress_tokens", len(texts))]:
        writer.add_array("tokenizer.ggml.suppress_tokens", suppressed)
    return roles


def _ids(folder: Path, key: str, size: int) -> Iterator[int]:
    """The one or more ids under `key` in either config, less those past the end."""
    for name in _CONFIGS:
        found = read_json(folder / name, optional=True).get(key)
        for token in map(unquoted, found if isinstance(found, list) else [found]):
            if token is not None and (type(token) is not int or token < 0):
                raise FileError(
                    f"{folder / name}: {key} is {found!r:.60}, expected a token id "
                    "from 0 up",
                    remediation="write null there if the model has no such token",
                )
            if token is not None and token < size:
                yield token


def add_chat_templates(
    writer: gguf.GGUFWriter, folder: Path, settings: Mapping[str, Any]
) -> None:
    """Store the templates. Separate files override the config, as in transformers."""
    paths = {p.stem: p for p in folder.glob("additional_chat_templates/*.jinja")}
    paths["default"] = folder / "chat_template.jinja"
    stated: Any = [
        {"name": name, "template": read_text(path)}
        for name, path in sorted(paths.items())
        if path.exists() and path.stat().st_size
    ]
    path = folder / "tokenizer_config.json"
    if not (stated := stated or settings.get("chat_template")):
        path = folder / "chat_template.json"
        stated = read_json(path, optional=True).get("chat_template")
    with parsing(path):
        if not isinstance(stated, str | list | None):
            raise TypeError("chat_template is not text, or a list of named templates")
        if stated:
            writer.add_chat_template(stated)
