"""Text to token ids and back, as a GGUF file's `tokenizer.` keys describe."""

import codecs
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from opwire._base.errors import InvalidInput, Unsupported
from opwire._formats.metadata import Contents, Metadata
from opwire._models.text.byte_pairs import BytePairs
from opwire._models.text.chat import as_json, render_chat
from opwire._models.text.messages import Disguise, checked_messages, new_tag
from opwire._models.text.sentence_pieces import SentencePieces
from opwire._models.text.vocabulary import (
    CONTROL,
    END_MARKERS,
    KEYS,
    OWN_KEYS,
    SPECIAL,
    USE_IDS,
    TokenType,
    Vocabulary,
    places,
    read_vocabulary,
)


class _Scheme(Protocol):
    """Encodes the ordinary text between special tokens."""

    adds_bos: bool  # where the file does not say

    def adds_space(self, is_first: bool) -> bool:
        """In front of a stretch of text, the prompt's first or one after a token."""

    def encode(self, text: str, is_first: bool) -> list[int]: ...
    def spell(self, token: int) -> bytes: ...


_SCHEMES: dict[str, Callable[[Vocabulary], _Scheme]] = {
    "gpt2": BytePairs,
    "llama": SentencePieces,
}

_CHAT_TEMPLATE = "tokenizer.chat_template"
_TEMPLATE_TOKENS = {
    "bos_token": "bos",
    "eos_token": "eos",
    "unk_token": "unknown",
    "pad_token": "padding",
}

# Phi-3 has its turn markers as user-defined tokens.
_MARKER = re.compile(r"<\|.+\|>")

# Phi-3's special tokens swallow the whitespace after them, except for these. No key
# records that, so the model's name has to serve, as it does in llama.cpp.
_PHI3_NAME = re.compile("phi-?3", re.IGNORECASE)
_PHI3_KEEPS_WHITESPACE = frozenset({"<unk>", "<s>", "<|endoftext|>"})
_ASCII_WHITESPACE = " \t\n\v\f\r"
_WHITESPACE = (
    _ASCII_WHITESPACE
    + "".join(
        map(chr, (0x85, 0xA0, 0x1680, *range(0x2000, 0x200B), 0x2028, 0x2029, 0x202F))
    )
    + "\u205f\u3000"
)


class Tokenizer:
    """A model's tokenizer and chat template."""

    def __init__(self, vocabulary: Vocabulary, scheme: _Scheme) -> None:
        self._vocabulary = vocabulary
        self._scheme = scheme
        self._keys = Metadata(vocabulary.keys.file)
        self._bos = vocabulary.id_of("bos")
        self._adds_bos = vocabulary.keys.flag(
            "add_bos_token", default=scheme.adds_bos and self._bos is not None
        )
        if self._adds_bos and self._bos is None:
            raise vocabulary.keys.error("bos_token_id", "is missing")

        tokens, types = vocabulary.tokens, vocabulary.types
        self._specials = sorted(
            (i for i in places(types, SPECIAL) if tokens[i]),
            key=lambda i: -len(tokens[i].encode()),
        )
        is_phi3 = _PHI3_NAME.search(self._keys.string("general.name", default=""))
        own = Metadata(vocabulary.keys.file, OWN_KEYS)
        self._swallowed_before, self._swallowed_after = (
            dict.fromkeys(own.integers(f"{side}_tokens", ()), _WHITESPACE)
            for side in ("lstrip", "rstrip")
        )
        for i in self._specials if is_phi3 else ():
            if tokens[i] not in _PHI3_KEEPS_WHITESPACE:
                self._swallowed_after.setdefault(i, _ASCII_WHITESPACE)

    def __reduce__(self) -> tuple[object, ...]:
        """A pickle holds the vocabulary, and so needs no file."""
        file, kept = self._keys.file, ("tokenizer.", OWN_KEYS, "general.name")
        metadata = {k: v for k, v in file.metadata.items() if k.startswith(kept)}
        return _unpickle, (file.path, metadata)

    @property
    def has_chat_template(self) -> bool:
        return _CHAT_TEMPLATE in self._keys

    def encode(
        self, text: str, *, bos: bool | None = None, special: bool = True
    ) -> list[int]:
        """The ids of `text`, after a BOS token if `bos`, or else the file, says so.

        With `special=False`, the text of a control token is only text.
        """
        _check_text(text)
        return self._encode(self._cut_specials(text, special), bos)

    def encode_chat(
        self,
        messages: Sequence[Mapping[str, Any]],
        *,
        tools: Sequence[Mapping[str, Any]] | None = None,
        continue_final_message: bool = False,
        special: bool = False,
    ) -> list[int]:
        """The ids of a conversation, ending where the assistant's reply begins.

        With `continue_final_message` they end inside the last message instead. Markers
        in the messages and tools are only text, unless `special`.
        """
        template = self._template(tools)
        turns, tools = as_json([checked_messages(messages, template), tools or None])
        disguise, end = Disguise(), new_tag()
        if not special:
            control, markers = self._markers(template)
            tools = disguise.hide(tools, markers)
            # The others, such as <think>, are how the model itself wrote its replies.
            turns = [
                disguise.hide(turn, control if turn["role"] == "assistant" else markers)
                for turn in turns
            ]
        if continue_final_message:
            last = turns[-1]
            if isinstance(last.get("content"), list) and last["content"]:
                last["content"][-1]["text"] += end
            else:
                last["content"] = (last.get("content") or "") + end
        special_tokens = {
            variable: self._vocabulary.tokens[token]
            for variable, role in _TEMPLATE_TOKENS.items()
            if (token := self._vocabulary.id_of(role)) is not None
        }
        path = self._keys.file.path
        text, found, _ = render_chat(
            path, template, turns, special_tokens, tools, not continue_final_message
        ).partition(end)
        if continue_final_message and not found:
            raise Unsupported(f"{path}: the chat template leaves out the last message")
        _check_text(text)
        parts = self._cut_specials(text, control=True)
        ids = self._encode(
            [disguise.restore(p) if isinstance(p, str) else p for p in parts], None
        )
        template_wrote_bos = self._adds_bos and ids[1:2] == [self._bos]
        return ids[1:] if template_wrote_bos else ids

    def decode(self, ids: Iterable[int]) -> str:
        """The text of `ids`, less the BOS token and the spaces that `encode` adds.

        Special tokens are spelled out. Bytes that are not UTF-8 become U+FFFD.
        """
        tokens = list(self._checked(ids))
        if self._adds_bos and tokens[:1] == [self._bos]:
            del tokens[0]
        text = bytearray()
        starts_text = True
        for i, token in enumerate(tokens):
            piece = self._spell(token)
            is_special = self._vocabulary.types[token] in SPECIAL
            if starts_text and not is_special and self._scheme.adds_space(i == 0):
                piece = piece.removeprefix(b" ")
            text += piece
            starts_text = is_special
        return text.decode(errors="replace")

    def stream(self, ids: Iterable[int]) -> Iterator[str]:
        """The text of a continuation, leading space included, as its ids arrive.

        A character is held back until it is whole, and dropped if the ids end first.
        """
        decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        for token in self._checked(ids):
            if text := decoder.decode(self._spell(token)):
                yield text

    def _encode(self, parts: list[str | int], bos: bool | None) -> list[int]:
        ids: list[int] = []
        if self._adds_bos if bos is None else bos:
            if self._bos is None:
                raise InvalidInput("bos=True, but this model has no BOS token")
            ids.append(self._bos)
        for i, part in enumerate(parts):
            if isinstance(part, int):
                ids.append(part)
            elif part:
                ids += self._scheme.encode(part, is_first=i == 0)
        return ids

    def _template(self, tools: object) -> str:
        path = self._keys.file.path
        if not self.has_chat_template:
            raise Unsupported(
                f"{path}: the model has no chat template",
                remediation="give it a plain prompt, or use an instruction-tuned model",
            )
        template = self._keys.string(_CHAT_TEMPLATE)
        if tools is None or tools in ([], ()):
            return template
        if not isinstance(tools, Sequence) or not all(
            isinstance(tool, Mapping) for tool in tools
        ):
            raise InvalidInput("tools must be a list of dicts, a JSON schema for each")
        template = self._keys.string(f"{_CHAT_TEMPLATE}.tool_use", template)
        if "tools" not in template:
            raise Unsupported(
                f"{path}: the chat template takes no tools",
                remediation="describe them in a system message",
            )
        return template

    def _markers(self, template: str) -> tuple[list[str], list[str]]:
        """The control tokens; and those with the others that mark a chat's parts."""
        tokens, types = self._vocabulary.tokens, self._vocabulary.types
        control = [tokens[i] for i in self._specials if types[i] in CONTROL]
        others = [tokens[i] for i in self._specials if types[i] not in CONTROL]
        return control, control + [
            text
            for text in others
            if _MARKER.fullmatch(text) or (text[0] in "<[" and text in template)
        ]

    def _cut_specials(self, text: str, control: bool) -> list[str | int]:
        """Stretches of text and the special tokens between them, longest cut first."""
        tokens, types = self._vocabulary.tokens, self._vocabulary.types
        parts: list[str | int] = [text]
        for token in self._specials:
            if tokens[token] in text and (control or types[token] not in CONTROL):
                parts = [piece for part in parts for piece in self._cut(part, token)]
        return parts

    def _cut(self, part: str | int, token: int) -> Iterator[str | int]:
        if isinstance(part, int):
            yield part
            return
        text, *rest = part.split(self._vocabulary.tokens[token])
        for following in rest:
            yield text.rstrip(self._swallowed_before.get(token, ""))
            yield token
            text = following.lstrip(self._swallowed_after.get(token, ""))
        yield text

    def _spell(self, token: int) -> bytes:
        kind = self._vocabulary.types[token]
        if kind in SPECIAL:
            return self._vocabulary.tokens[token].encode()
        return b"" if kind == TokenType.UNUSED else self._scheme.spell(token)

    def _checked(self, ids: Iterable[int]) -> Iterator[int]:
        count = len(self._vocabulary.tokens)
        try:
            items = iter(ids)
        except TypeError:
            items = None
        if items is None or isinstance(ids, bytes):
            raise InvalidInput(f"expected a list of token ids, not {ids!r:.80}")
        for item in items:
            try:
                token = operator.index(item)
            except TypeError:
                raise InvalidInput(f"token id {item!r} is not an integer") from None
            if not 0 <= token < count:
                raise InvalidInput(f"token id {token} is not in 0 to {count - 1}")
            yield token


def load_tokenizer(file: Contents) -> Tokenizer:
    """The tokenizer that `file` describes."""
    keys = Metadata(file, KEYS)
    if "tokens" not in keys:
        raise Unsupported(
            f"{file.path}: the file has no tokenizer", remediation=USE_IDS
        )
    model = keys.string("model")
    if model not in _SCHEMES:
        raise Unsupported(
            f"{file.path}: the tokenizer model {model!r} is not 'gpt2' "
            "(byte-level BPE) or 'llama' (SentencePiece)",
            actual=model,
            remediation=USE_IDS,
        )
    vocabulary = read_vocabulary(keys)
    return Tokenizer(vocabulary, _SCHEMES[model](vocabulary))


def _unpickle(path: Path, metadata: dict[str, Any]) -> Tokenizer:
    return load_tokenizer(Contents(path, metadata, {}))


def end_ids(file: Contents) -> frozenset[int]:
    """The tokens that end a reply; none if the file has no vocabulary."""
    keys = Metadata(file, KEYS)
    if "tokens" not in keys:
        return frozenset()
    vocabulary = read_vocabulary(keys)
    named = {vocabulary.id_of(role) for role in ("eos", "eot", "eom")}
    named.update(keys.integers("eos_token_ids", default=()))
    marked = places(vocabulary.tokens, END_MARKERS)
    known = {i for i in marked if vocabulary.types[i] in CONTROL}
    return frozenset(token for token in named | known if token is not None)


def _check_text(text: object) -> None:
    if not isinstance(text, str):
        raise InvalidInput(f"text must be a str, not {type(text).__name__}")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InvalidInput(
            f"text has the lone surrogate U+{ord(text[error.start]):04X} "
            f"at index {error.start}",
            remediation="check that its source is UTF-8",
        ) from None
