"""What differs between two models beside their graphs: weights and tokenizers."""

import hashlib
import sys
from collections.abc import Iterator

from opwire._models.parts import Parts
from opwire._models.text.vocabulary import OWN_KEYS
from opwire._tensors.spec import shape_text
from opwire._tensors.tensor import Tensor, release_pages, tensor_sha256

_LONGEST_VALUE = 60  # characters; a longer one is shown as a digest

# The part of the model, a name in it, and the old and the new text.
Difference = tuple[str, str, str | None, str | None]


def compare_models(old: Parts, new: Parts) -> Iterator[Difference]:
    """Compare the values of the weights that both have, and the settings."""
    olds, news = _weights(old), _weights(new)
    for name in filter(news.__contains__, olds):
        before, after = _tensor_text(olds[name], old), _tensor_text(news[name], new)
        if before != after:
            yield "weights", name, before, after
    old_keys, new_keys = _settings(old), _settings(new)
    for key in old_keys | new_keys:
        if old_keys.get(key) != new_keys.get(key):
            yield "settings", key, old_keys.get(key), new_keys.get(key)


def _weights(parts: Parts) -> dict[str, Tensor]:
    short, long = parts.weights_for(1), parts.weights_for(sys.maxsize)
    return {**short} | {f"{n} (long)": t for n, t in long.items() if t is not short[n]}


def _tensor_text(tensor: Tensor, parts: Parts) -> str:
    digest = tensor_sha256(tensor)
    if not tensor.nbytes and (at := tensor._mapped_at):  # of an unknown type and size
        places = filter(None, (t._mapped_at for t in parts.file.tensors.values()))
        ends = (start for data, start in places if data is at[0] and start > at[1])
        data = memoryview(at[0])[at[1] : min(ends, default=len(at[0]))]
        digest = hashlib.sha256(data).digest()
    release_pages(tensor)
    return f"{tensor.type}{shape_text(tensor.shape)} sha256:{digest.hex():.16}"


def _settings(parts: Parts) -> dict[str, str]:
    settings = {"context": str(parts.context)}
    for key, value in parts.text_keys().metadata.items():
        if key.startswith(("tokenizer.", OWN_KEYS)):
            if len(text := repr(value)) > _LONGEST_VALUE:
                text = f"sha256:{hashlib.sha256(text.encode()).hexdigest():.16}"
            settings[key] = text
    return settings
