"""Read the lists that name an op's operands and results."""

import re

from .._base.limits import OPERAND_CHARACTERS
from .._model.schema import Signature
from .reading import Reading, is_name
from .tree import Items, Node

_OPERAND = re.compile(r"(.*?)(\?|\.\.\.|)", re.S)


def read_signature(reading: Reading, node: Node | None, owner: str) -> Signature | None:
    """Read `x, gain, bias?`, `x...` or `a, b | c`, and spell out every form."""
    if node is None:
        return None
    parts = node.items if isinstance(node, Items) else (node,)
    text = ",".join(reading.text(part, owner, "operand names") or "" for part in parts)
    if len(text) > OPERAND_CHARACTERS:
        reading.stop(
            node.at, owner, f"the list is over {OPERAND_CHARACTERS:,} characters"
        )
    forms: list[tuple[str, ...]] = []
    try:
        for alternative in text.split("|"):
            forms += _spell_out(alternative)
    except ValueError as error:
        reading.report(node.at, owner, str(error))
        return None
    return tuple(forms)


def _spell_out(alternative: str) -> list[tuple[str, ...]]:
    forms: list[tuple[str, ...]] = []
    names: tuple[str, ...] = ()
    for word in alternative.split(",") if alternative.strip() else ():
        match = _OPERAND.fullmatch(word.strip())
        assert match
        name, mark = match.groups()
        if not is_name(name):
            raise ValueError(f"{word.strip()!r} is not an operand; write a, b?, c...")
        if name in names:
            raise ValueError(f"repeated operand {name!r}")
        if "..." in names:
            raise ValueError(f"{name!r} follows an operand that repeats")
        if mark == "?":
            forms.append(names)
        elif forms:
            raise ValueError(f"{name!r} follows an optional operand; mark it with '?'")
        names += (name, "...") if mark == "..." else (name,)
    return [*forms, names]
