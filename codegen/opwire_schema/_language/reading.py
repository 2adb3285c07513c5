"""Read names, numbers and keys from the YAML tree, collecting what is wrong."""

import math
import re
import unicodedata
from collections.abc import Collection
from typing import NoReturn

from .._base.limits import SCHEMA_PROBLEMS
from .._base.problems import Location, Problem, SourceError, suggest
from .._model.types import Float, Integer, Number
from .tree import Items, Node, Pairs, Scalar

_INTEGER = re.compile(r"[-+]?(0x[0-9a-f_]+|0o[0-7_]+|0b[01_]+|[0-9][0-9_]*)", re.I)
_FLOAT = re.compile(r"[-+]?([0-9][0-9_]*\.?[0-9_]*|\.[0-9]+)(e[-+]?[0-9]+)?", re.I)
_NON_FINITE = re.compile(r"([-+]?)\.?(inf|nan)", re.I)
_LEADING_ZERO = re.compile(r"([-+]?)0+([0-9]+)")
_EXAMPLES = {
    "field": ", such as {size: u32}",
    "value": ", such as {Max: 0, Avg: 1}",
    "variant": ", such as {Relu: {tag: 0}}",
}


def describe(node: Node) -> str:
    if isinstance(node, Scalar):
        return repr(node.text) if node.text or not node.plain else "nothing"
    return "a list" if isinstance(node, Items) else "a mapping"


def is_name(text: str) -> bool:
    # Python folds identifiers to NFKC, which would join names that differ here.
    return text.isidentifier() and unicodedata.is_normalized("NFKC", text)


class Reading:
    """The problems found so far, and the readers that add to them.

    A reader returns None, or nothing to loop over, once it has reported. `owner` is the
    path of the thing being read, such as `Rope.base`.
    """

    def __init__(self) -> None:
        self.problems: list[Problem] = []

    def report(self, at: Location, owner: str, message: str) -> None:
        self.problems.append(Problem(at, f"{owner}: {message}" if owner else message))
        if len(self.problems) > SCHEMA_PROBLEMS:
            *shown, last = sorted(self.problems)
            more = f"there are more than {SCHEMA_PROBLEMS} problems; mend these first"
            raise SourceError([*shown, Problem(last.at, more)])

    def stop(self, at: Location, owner: str, message: str) -> NoReturn:
        """Report a limit that was passed, and stop reading."""
        self.report(at, owner, message)
        raise SourceError(self.problems)

    def expected(self, node: Node, owner: str, wanted: str) -> None:
        self.report(node.at, owner, f"expected {wanted}, found {describe(node)}")

    def pairs(
        self, node: Node | None, owner: str, noun: str = "key"
    ) -> tuple[tuple[Scalar, Node], ...]:
        """The entries of a mapping. One that is left out or left blank has none."""
        if node is None or (isinstance(node, Scalar) and node.is_null):
            return ()
        if not isinstance(node, Pairs):
            self.expected(node, owner, f"a mapping of {noun}s{_EXAMPLES.get(noun, '')}")
            return ()
        first: dict[str, Scalar] = {}
        for key, _ in node.pairs:
            if key.text in first:
                line = first[key.text].at.line
                message = f"repeated {noun} {key.text!r}, first given on line {line}"
                self.report(key.at, owner, f"{message}; rename or remove one")
            first.setdefault(key.text, key)
        return node.pairs

    def keys(
        self,
        node: Node,
        owner: str,
        required: Collection[str] = (),
        optional: Collection[str] = (),
    ) -> dict[str, Node]:
        """The entries of a mapping whose keys the language fixes."""
        known = [*required, *optional]
        found: dict[str, Node] = {}
        advice, line = "", 0
        for key, value in self.pairs(node, owner):
            follows, line = key.at.line == line, key.at.line
            if key.text in known:
                found.setdefault(key.text, value)
                continue
            hint = suggest(key.text, known, f"the keys here are {', '.join(known)}")
            if (
                isinstance(value, Scalar)
                and not value.text
                and (" " in key.text or follows)
            ):
                hint = "; inside { }, quote text that holds a comma"
            if "endian" in key.text.lower() or key.text == "byte_order":
                hint = "; write `endian: big` at the top, or a type such as u16be"
            self.report(key.at, owner, f"unknown key {key.text!r}{hint}")
            advice += hint
        if isinstance(node, Pairs) or (isinstance(node, Scalar) and node.is_null):
            for name in required:
                if name not in found and repr(name) not in advice:
                    self.report(node.at, owner, f"missing key {name!r}")
        return found

    def short_or_long(
        self, node: Node, owner: str, main: str, optional: Collection[str]
    ) -> dict[str, Node]:
        """The keys of an entry, which may be written as its `main` value alone."""
        if isinstance(node, Pairs):
            return self.keys(node, owner, [main], optional)
        return {main: node}

    def items(self, node: Node | None, owner: str) -> tuple[Node, ...]:
        if isinstance(node, Items):
            return node.items
        if node is not None:
            self.expected(node, owner, "a list")
        return ()

    def text(self, node: Node | None, owner: str, wanted: str = "text") -> str | None:
        if isinstance(node, Scalar):
            return node.text
        if node is not None:
            self.expected(node, owner, wanted)
        return None

    def name(self, node: Node | None, owner: str) -> str | None:
        text = self.text(node, owner, "a name")
        if node is None or text is None or is_name(text):
            return text
        near = re.sub(r"\W+", "_", unicodedata.normalize("NFKC", text))
        hint = f"; did you mean {near!r}?" if is_name(near) else ""
        rule = "letters, digits and '_', with no digit first"
        self.report(node.at, owner, f"{text!r} is not a name ({rule}){hint}")
        return None

    def choice(
        self, node: Node | None, owner: str, noun: str, known: Collection[str]
    ) -> str | None:
        """One of the `known` words."""
        text = self.text(node, owner, "a name")
        if node is None or text is None or text in known:
            return text
        listing = f"use one of: {', '.join(known)}" if 0 < len(known) <= 12 else ""
        hint = suggest(text, known, listing)
        self.report(node.at, owner, f"unknown {noun} {text!r}{hint}")
        return None

    def flag(self, node: Node | None, owner: str, noun: str) -> bool:
        text = node.text.lower() if isinstance(node, Scalar) else None
        if node is not None and text not in ("true", "false"):
            self.expected(node, owner, f"true or false as {noun}")
        return text == "true"

    def integer(
        self, node: Node, owner: str, noun: str, of: Integer, whose: str = ""
    ) -> int | None:
        if not isinstance(node, Scalar) or not _INTEGER.fullmatch(node.text):
            self.expected(node, owner, f"a whole number as the {noun}")
            return None
        if self.looks_octal(node, owner):
            return None
        try:
            value = int(node.text, 0)
        except ValueError:
            self.expected(node, owner, f"a whole number as the {noun}")
            return None
        if value not in of.bounds:
            limits = f"{of.bounds.start} to {of.bounds.stop - 1}"
            message = f"{noun} {node.text} is out of range for {of} ({limits}){whose}"
            self.report(node.at, owner, message)
            return None
        return value

    def real(self, node: Node, owner: str, noun: str, of: Float) -> float | None:
        text = node.text if isinstance(node, Scalar) else ""
        if special := _NON_FINITE.fullmatch(text):
            return float("".join(special.groups()))
        if isinstance(node, Scalar) and self.looks_octal(node, owner):
            return None
        try:
            value = float(text if _FLOAT.fullmatch(text) else int(text, 0))
            of.pack(value)
        except ValueError:
            self.expected(node, owner, f"a number as the {noun}")
            return None
        except OverflowError:
            value = math.inf
        if math.isinf(value):
            self.report(node.at, owner, f"{noun} {text} is out of range for {of}")
            return None
        return value

    def number(self, node: Node, owner: str, noun: str, of: Number) -> float | None:
        if isinstance(of, Integer):
            return self.integer(node, owner, noun, of)
        return self.real(node, owner, noun, of)

    def looks_octal(self, node: Scalar, owner: str) -> bool:
        """Report `010`, which is 8 to YAML 1.1 and 10 to YAML 1.2."""
        if match := _LEADING_ZERO.fullmatch(node.text.replace("_", "")):
            sign, digits = match.groups()
            octal = f", or {sign}0o{digits} for octal" if max(digits) < "8" else ""
            message = f"{node.text} has a leading zero; write {sign}{digits}{octal}"
            self.report(node.at, owner, message)
        return match is not None
