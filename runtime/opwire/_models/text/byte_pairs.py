"""Byte-level BPE, which GGUF calls the `gpt2` tokenizer model."""

from opwire._base.errors import Unsupported
from opwire._formats.metadata import Metadata
from opwire._models.text.merging import merge_pairs
from opwire._models.text.splitters import SPLITTERS, split_words
from opwire._models.text.vocabulary import OWN_KEYS, USE_IDS, Vocabulary

# Tokens spell bytes with visible characters. A byte that is visible in Latin-1 stands
# for itself, and the others take the code points from U+0100, in order.
_INVISIBLE = (*range(0x21), *range(0x7F, 0xA1), 0xAD)
_SPELLING = {byte: 0x100 + i for i, byte in enumerate(_INVISIBLE)}
_BYTE_OF = {chr(_SPELLING.get(byte, byte)): bytes([byte]) for byte in range(256)}


class BytePairs:
    """Cuts text into words, then merges each word's bytes in the file's order."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        keys = vocabulary.keys
        name = keys.string("pre")
        if name not in SPLITTERS:
            raise Unsupported(
                f"{keys.file.path}: the tokenizer's splitter {name!r} is not one of "
                + ", ".join(SPLITTERS),
                actual=name,
                remediation=USE_IDS,
            )
        self._splitter = SPLITTERS[name]
        self.adds_bos = self._splitter.adds_bos
        own = Metadata(keys.file, OWN_KEYS)
        self._whole_words = own.flag("ignore_merges", self._splitter.whole_words)
        self._drops_first = own.flag("follows_tokenizers", default=False)
        self._tokens = vocabulary.tokens
        self._ids = vocabulary.text_ids()
        self._ranks = {pair: i for i, pair in enumerate(keys.strings("merges"))}

    def adds_space(self, is_first: bool) -> bool:
        return False

    def encode(self, text: str, adds_space: bool) -> list[int]:
        words = split_words(text, self._splitter)
        encoded = {word: self._encode_word(word) for word in set(words)}
        return [token for word in words for token in encoded[word]]

    def spell(self, token: int) -> bytes:
        return b"".join(_BYTE_OF.get(c) or c.encode() for c in self._tokens[token])

    def _encode_word(self, word: str) -> list[int]:
        ids = self._ids
        spelled = word.encode().decode("latin-1").translate(_SPELLING)
        if self._whole_words and spelled in ids:
            return [ids[spelled]]
        if self._drops_first:  # so that the neighbours of a dropped byte can merge
            spelled = "".join(filter(ids.__contains__, spelled))
        pieces = merge_pairs(spelled, lambda a, b: self._ranks.get(f"{a} {b}"))
        # A piece that is no token falls back to its bytes. A byte that is no token
        # is dropped: SmolLM2 lacks 21, and was trained that way.
        return [
            ids[part]
            for piece in pieces
            for part in ([piece] if piece in ids else piece)
            if part in ids
        ]
