"""The tokens of a GGUF file, and what each is for."""

from collections.abc import Iterable, Set
from dataclasses import dataclass
from enum import IntEnum
from itertools import compress, count

from opwire._formats.metadata import Metadata

USE_IDS = "encode the text elsewhere and pass token ids"
KEYS = "tokenizer.ggml."
OWN_KEYS = "opwire.tokenizer."  # for what GGUF has no key for

# Many files name only one of the tokens that end a reply, and some give markers the
# type of ordinary text. So these are known by their text, as they are in llama.cpp.
_ENDS = frozenset(
    {
        *("<EOT>", "<end_of_turn>", "<end_of_utterance>", "<turn|>", "[EOS]", "[EOT]"),
        *("<|end_of_text|>", "<|endoftext|>", "<|end|>", "<|im_end|>"),
        *("<|eom_id|>", "<|eot_id|>", "<|eot|>"),
        "<\uff5cend\u2581of\u2581sentence\uff5c>",
    }
)
_ENDS_OR_MARKUP = frozenset({"</s>", "<eos>"})  # the file has to say which
END_MARKERS = _ENDS | _ENDS_OR_MARKUP
_INFILL_MARKERS = frozenset(
    {
        *("<|file_sep|>", "<|repo_name|>", "<|fim_repo|>"),
        *(
            form.format(part)
            for form in ("<|fim_{}|>", "<fim_{}>", "<fim-{}>")
            for part in ("prefix", "middle", "suffix", "pad")
        ),
    }
)


class TokenType(IntEnum):
    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3
    USER_DEFINED = 4
    UNUSED = 5
    BYTE = 6


# Cut out of the text whole, before the rest is encoded; CONTROL only on request.
CONTROL = frozenset({TokenType.CONTROL, TokenType.UNKNOWN})
SPECIAL = CONTROL | {TokenType.USER_DEFINED}


@dataclass(frozen=True, slots=True, repr=False)
class Vocabulary:
    """Token texts and types by id, with the `tokenizer.ggml.` keys they came from."""

    keys: Metadata
    tokens: list[str]
    types: list[int]

    def id_of(self, role: str) -> int | None:
        """The token that the file names for a role, such as "bos"."""
        key = f"{role}_token_id"
        token = self.keys.integer(key, default=None)
        if token is not None and not 0 <= token < len(self.tokens):
            raise self.keys.error(
                key, f"is {token}, but there are {len(self.tokens)} tokens"
            )
        return token

    def text_ids(self) -> dict[str, int]:
        """The tokens that merging may produce, which excludes control tokens."""
        barred = CONTROL | {TokenType.BYTE}
        types = self.types
        return {text: i for i, text in enumerate(self.tokens) if types[i] not in barred}

    def check_length(self, key: str, length: int) -> None:
        """Check an array that should have an entry for each token."""
        if length != len(self.tokens):
            raise self.keys.error(
                key, f"has {length} entries, but there are {len(self.tokens)} tokens"
            )


def places(items: Iterable[object], wanted: Set[object]) -> list[int]:
    """The indices of the `wanted` items, with no Python step for the many others."""
    return [*compress(count(), map(wanted.__contains__, items))]


def read_vocabulary(keys: Metadata) -> Vocabulary:
    tokens = keys.strings("tokens")
    types = keys.integers("token_type", default=[TokenType.NORMAL.value] * len(tokens))
    vocabulary = Vocabulary(keys, tokens, list(types))
    vocabulary.check_length("token_type", len(types))

    ends = {keys.integer("eos_token_id", None), *keys.integers("eos_token_ids", ())}
    markers = END_MARKERS | _INFILL_MARKERS
    for token in places(tokens, markers):
        is_markup = tokens[token] in _ENDS_OR_MARKUP and token not in ends
        if not is_markup and types[token] not in CONTROL:
            vocabulary.types[token] = TokenType.CONTROL
    return vocabulary
