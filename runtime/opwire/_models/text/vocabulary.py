"""The tokens of a GGUF file, and what each is for."""

from dataclasses import dataclass
from enum import IntEnum

from opwire._formats.metadata import Metadata

USE_IDS = "encode the text elsewhere and pass token ids"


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


def read_vocabulary(keys: Metadata) -> Vocabulary:
    tokens = keys.strings("tokens")
    types = keys.integers("token_type", default=[TokenType.NORMAL.value] * len(tokens))
    vocabulary = Vocabulary(keys, tokens, types)
    vocabulary.check_length("token_type", len(types))
    return vocabulary
