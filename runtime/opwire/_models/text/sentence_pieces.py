"""SentencePiece's BPE, which GGUF calls the `llama` tokenizer model."""

from opwire._base.errors import InvalidInput
from opwire._formats.metadata import Metadata
from opwire._models.text.merging import merge_pairs
from opwire._models.text.vocabulary import OWN_KEYS, TokenType, Vocabulary

SPACE = "\N{LOWER ONE EIGHTH BLOCK}"
BYTE_TOKENS = {f"<0x{byte:02X}>": byte for byte in range(256)}


class SentencePieces:
    """Merges characters by score, and spells what is left as bytes."""

    adds_bos = True

    def __init__(self, vocabulary: Vocabulary) -> None:
        keys = vocabulary.keys
        self._has_prefix = keys.flag("add_space_prefix", default=True)
        # Hugging Face's Metaspace, which adds no space to one that is there.
        self._scheme = keys.string("metaspace.prepend_scheme", default=None)
        if self._scheme not in (None, "always", "first", "never"):
            raise keys.refusal("metaspace.prepend_scheme", "that scheme")
        self._tokens = vocabulary.tokens
        barred = frozenset(
            Metadata(keys.file, OWN_KEYS).integers("unmerged_tokens", ())
        )
        self._ids = {t: i for t, i in vocabulary.text_ids().items() if i not in barred}
        self._scores = keys.numbers("scores")
        vocabulary.check_length("scores", len(self._scores))
        self._byte_of = {
            i: BYTE_TOKENS[text]
            for i, text in enumerate(self._tokens)
            if text in BYTE_TOKENS
        }
        self._id_of_byte = {byte: i for i, byte in self._byte_of.items()}
        types = vocabulary.types
        unknown = TokenType.UNKNOWN
        self._unknown = types.index(unknown) if unknown in types else None

    def adds_space(self, is_first: bool) -> bool:
        if self._scheme is None:
            return self._has_prefix
        return self._scheme == "always" or (self._scheme == "first" and is_first)

    def encode(self, text: str, adds_space: bool) -> list[int]:
        spelled = text.replace(" ", SPACE)
        if adds_space and not (self._scheme and spelled[0] == SPACE):
            spelled = SPACE + spelled
        pieces = merge_pairs(spelled, self._rank)
        return [token for piece in pieces for token in self._encode_piece(piece)]

    def spell(self, token: int) -> bytes:
        if token in self._byte_of:
            return bytes([self._byte_of[token]])
        return self._tokens[token].replace(SPACE, " ").encode()

    def _rank(self, left: str, right: str) -> float | None:
        token = self._ids.get(left + right)
        return None if token is None else -self._scores[token]

    def _encode_piece(self, piece: str) -> list[int]:
        if piece in self._ids:
            return [self._ids[piece]]
        if all(byte in self._id_of_byte for byte in piece.encode()):
            return [self._id_of_byte[byte] for byte in piece.encode()]
        if self._unknown is None:
            raise InvalidInput(f"the model's vocabulary cannot spell {piece!r}")
        return [self._unknown]
