"""Text to token ids and back, as a GGUF file's `tokenizer.` keys describe."""

import codecs
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from opwire._base.errors import (
    InvalidInput,
    ResourceLimitExceeded,
    Unsupported,
    listing,
)
from opwire._base.forks import cached_property
from opwire._base.pickles import public
from opwire._formats.metadata import Contents, Metadata
from opwire._models.text.byte_pairs import BytePairs
from opwire._models.text.chat import as_json, render_chat
from opwire._models.text.lengths import byte_shares, fewest_tokens
from opwire._models.text.messages import (
    Disguise,
    Turns,
    check_messages,
    fit_contents,
    new_tag,
)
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
from opwire._tensors.spec import Array


class _Scheme(Protocol):
    """Encodes the ordinary text between special tokens."""

    adds_bos: bool  # where the file does not say

    def adds_space(self, is_first: bool) -> bool:
        """Whether a space goes before the first stretch of text, or a later one."""

    def encode(self, text: str, adds_space: bool) -> list[int]: ...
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

_SHORT_TEXT = 1 << 16  # characters, which are encoded sooner than bounded
_NO_SPACE = -1  # among the parts of a text: the next one has its space already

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


@public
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
        self._ending: list[int] = []  # what `encode` appends
        if vocabulary.keys.flag("add_eos_token", default=False):
            if (eos := vocabulary.id_of("eos")) is None:
                raise vocabulary.keys.error("eos_token_id", "is missing")
            self._ending = [eos]

        tokens, types = vocabulary.tokens, vocabulary.types
        self._specials = sorted(
            (i for i in places(types, SPECIAL) if tokens[i]),
            key=lambda i: -len(tokens[i].encode()),
        )
        is_phi3 = _PHI3_NAME.search(self._keys.string("general.name", default=""))
        own = Metadata(vocabulary.keys.file, OWN_KEYS)
        self._normalized = frozenset(own.integers("normalized_tokens", ()))
        self._is_leftmost = own.flag("follows_tokenizers", default=False)
        self._late = frozenset(own.integers("late_tokens", ()))
        self._swallowed_before, self._swallowed_after = (
            {  # a normalized text has another character for its spaces
                i: (
                    _WHITESPACE.replace(" ", "")
                    if i in self._normalized
                    else _WHITESPACE
                )
                for i in own.integers(f"{side}_tokens", ())
            }
            for side in ("lstrip", "rstrip")
        )
        for i in self._specials if is_phi3 else ():
            if tokens[i] not in _PHI3_KEEPS_WHITESPACE:
                self._swallowed_after.setdefault(i, _ASCII_WHITESPACE)

    def __reduce__(self) -> tuple[object, ...]:
        """A pickle holds the vocabulary, and so needs no file."""
        file, kept = self._keys.file, ("tokenizer.", OWN_KEYS, "general.name")
        metadata = {k: v for k, v in file.metadata.items() if k.startswith(kept)}
        return self._from_metadata, (file.path, metadata)

    @classmethod
    def _from_metadata(cls, path: Path, metadata: dict[str, Any]) -> "Tokenizer":
        return load_tokenizer(Contents(path, metadata, {}))

    @property
    def has_chat_template(self) -> bool:
        return _CHAT_TEMPLATE in self._keys

    def encode(
        self,
        text: str,
        *,
        bos: bool | None = None,
        special: bool = True,
        max_ids: int | None = None,
    ) -> list[int]:
        """The ids of `text`, between the BOS and EOS tokens that the file asks for.

        `bos=True` always adds BOS, and `bos=False` adds neither. With `special=False`,
        the text of a control token is only text. A long text that is sure to have more
        than `max_ids` is refused before it is encoded.
        """
        _check_text(text)
        ids = self._encode(self._cut_specials(text, special), bos, max_ids)
        return ids + self._ending if bos is None or bos else ids

    def encode_chat(
        self,
        messages: Sequence[Mapping[str, Any]],
        *,
        tools: Sequence[Mapping[str, Any]] | None = None,
        continue_final_message: bool = False,
        special: bool = False,
        max_ids: int | None = None,
        **variables: Any,
    ) -> list[int]:
        """The ids of a conversation, ending where the assistant's reply begins.

        With `continue_final_message` they end inside the last message instead. Markers
        in the messages and tools are only text, unless `special`. `variables`, such as
        `enable_thinking`, go to the template.
        """
        return self._chat_ids(
            messages, tools, continue_final_message, special, max_ids, variables
        )

    def _chat_ids(
        self,
        messages: object,
        tools: object,
        continues: bool,
        special: bool,
        max_ids: int | None,
        variables: object,
    ) -> list[int]:
        path, template = self._keys.file.path, self._template(tools)
        check_messages(messages)
        _check_variables(variables, template)
        turns, tools, given = as_json([messages, tools or None, variables])
        special_tokens = {
            variable: self._vocabulary.tokens[token]
            for variable, role in _TEMPLATE_TOKENS.items()
            if (token := self._vocabulary.id_of(role)) is not None
        }

        def render(turns: Turns) -> str:
            others = special_tokens | given
            return render_chat(path, template, turns, others, tools, not continues)

        turns = fit_contents(turns, template, render)
        disguise, end = Disguise(), new_tag()
        if not special:
            control, markers = self._markers(template)
            tools, given = disguise.hide([tools, given], markers)
            # The others, such as <think>, are how the model itself wrote its replies.
            turns = [
                disguise.hide(turn, control if turn["role"] == "assistant" else markers)
                for turn in turns
            ]
        if continues:
            _append_text(turns[-1], end)
        text, found, _ = render(turns).partition(end)
        if continues and not found:
            raise Unsupported(f"{path}: the chat template leaves out the last message")
        _check_text(text)
        parts = self._cut_specials(text, control=True)
        ids = self._encode(
            [disguise.restore(p) if isinstance(p, str) else p for p in parts],
            None,
            max_ids,
        )
        template_wrote_bos = self._adds_bos and ids[1:2] == [self._bos]
        return ids[1:] if template_wrote_bos else ids

    def decode(self, ids: Iterable[int]) -> str:
        """The text of `ids`, less the BOS, the EOS and the spaces that `encode` adds.

        Special tokens are spelled out. Bytes that are not UTF-8 become U+FFFD.
        """
        tokens = list(self._checked(ids))
        if self._adds_bos and tokens[:1] == [self._bos]:
            del tokens[0]
        if tokens[-1:] == self._ending:
            del tokens[-1:]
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

    def _encode(
        self, parts: list[str | int], bos: bool | None, max_ids: int | None
    ) -> list[int]:
        if max_ids is not None:
            self._check_length("".join(p for p in parts if isinstance(p, str)), max_ids)
        ids: list[int] = []
        if self._adds_bos if bos is None else bos:
            if self._bos is None:
                raise InvalidInput("bos=True, but this model has no BOS token")
            ids.append(self._bos)
        for i, part in enumerate(parts):
            if isinstance(part, int):
                ids += [part] * (part != _NO_SPACE)
            elif part:
                has_space = i > 0 and parts[i - 1] == _NO_SPACE
                adds_space = self._scheme.adds_space(is_first=i == 0) and not has_space
                ids += self._scheme.encode(part, adds_space)
        return ids

    def _check_length(self, text: str, most: int) -> None:
        if len(text) <= max(most, _SHORT_TEXT):
            return
        if (fewest := fewest_tokens(text, self._byte_shares)) > most:
            raise ResourceLimitExceeded(
                f"{fewest} or more tokens do not fit a context of {most}",
                expected=most,
                actual=fewest,
                remediation="shorten the prompt, or ask for a longer context",
            )

    @cached_property
    def _byte_shares(self) -> Array:
        return byte_shares(map(self._spell, range(len(self._vocabulary.tokens))))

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
        """Stretches of text and the special tokens between them."""
        tokens, types = self._vocabulary.tokens, self._vocabulary.types
        found = [
            token
            for token in self._specials
            if tokens[token] in text and (control or types[token] not in CONTROL)
        ]
        parts = self._cut_all([text], [t for t in found if t not in self._normalized])
        if not (normalized := [token for token in found if token in self._normalized]):
            return parts
        # These are matched once each stretch has its space, and take one themselves.
        parts = [" " + p if p and isinstance(p, str) else p for p in parts]
        parts = self._cut_all(parts, normalized, lead=" ")
        return [
            q for p in parts for q in ((_NO_SPACE, p) if isinstance(p, str) else (p,))
        ]

    def _cut_all(
        self, parts: list[str | int], tokens: list[int], lead: str = ""
    ) -> list[str | int]:
        """llama.cpp cuts each token out in turn, the longest first.

        The `tokenizers` package goes through the text twice from the left instead.
        """
        passes = [[token] for token in tokens]
        if self._is_leftmost:
            late = self._late
            passes = [[t for t in tokens if (t in late) == n] for n in (False, True)]
        for some in filter(None, passes):
            ids = {lead + self._vocabulary.tokens[token]: token for token in some}
            parts = [piece for part in parts for piece in self._cut(part, ids)]
        return parts

    def _cut(self, part: str | int, ids: dict[str, int]) -> Iterator[str | int]:
        if isinstance(part, int):
            yield part
            return
        at, pattern = 0, re.compile("|".join(map(re.escape, ids)))
        while found := pattern.search(part, at):
            token = ids[found[0]]
            yield part[at : found.start()].rstrip(self._swallowed_before.get(token, ""))
            yield token
            at, swallowed = found.end(), self._swallowed_after.get(token, "")
            while at < len(part) and part[at] in swallowed:
                at += 1
        yield part[at:]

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


_unpickle = Tokenizer._from_metadata  # the name that stored pickles use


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


def _check_variables(variables: object, template: str) -> None:
    if not isinstance(variables, Mapping):
        raise InvalidInput(
            f"the template's variables are {variables!r:.60}, not a dict"
        )
    names = (
        set(re.findall(r"\w+", template)) - {"messages", "tools"} if variables else ()
    )
    if unused := [name for name in variables if name not in names]:
        raise InvalidInput(f"the chat template takes no variable {listing(unused)}")


def _append_text(turn: dict[str, Any], text: str) -> None:
    match content := turn.get("content"):
        case [*_, {"text": str()} as part]:
            part["text"] += text
        case str():
            turn["content"] = content + text
        case _ if not content:
            turn["content"] = text
        case _:
            raise InvalidInput("the last message is no text, so it cannot be continued")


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
