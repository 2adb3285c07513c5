"""What the two targets for model files share."""

from contextlib import suppress
from pathlib import Path
from random import Random

import opwire
from opwire._models.text.tokenizer import Tokenizer

from ._common import MEMORY_LIMIT, no_refusal

# Weights are left out of the inputs. These bytes are small numbers in any encoding.
WEIGHTS = bytes(Random(0).choices(range(0x30, 0x3A), k=1 << 12)) * 64

TEMPLATE = "{% for m in messages %}{{ bos_token + m['content'] | trim }}{% endfor %}"


def use_tokenizer(tokenizer: Tokenizer) -> None:
    ids = tokenizer.encode("ab  a<s>\n12 é🙂<|end|> b")
    with no_refusal():
        tokenizer.decode(ids)
        list(tokenizer.stream(ids))
    tokenizer.decode(range(8))
    tokenizer.encode_chat([{"role": "user", "content": "ab"}])


def use_model(path: Path, backend: str) -> opwire.Model:
    model = opwire.load_model(
        path, backend=backend, threads=1, context=8, max_memory_bytes=MEMORY_LIMIT
    )
    with suppress(opwire.OpwireError):
        model.logits([0, 1, 0])
        list(model.generate([1], max_tokens=1, temperature=1, top_p=0.9, seed=0))
    return model
