"""What the passes share: which operands an op reads only for their shapes."""

from collections.abc import Callable, Container
from typing import Any

import opwire_graph as ir

NEW = -1  # the index of a step that a pass has added


def data_count(op: ir.Op, operands: int) -> int:
    """How many operands come before the `like` ones, which lend only lengths."""
    if isinstance(op, ir.Branch):
        return 2 * op.count if op.when else operands
    form = op.OPERANDS[-1]
    is_ours = isinstance(op, ir.Op)  # a user's op may mean anything by the name
    return len(form) - 2 if is_ours and form[-2:] == ("like", "...") else operands


def with_lengths(op: ir.Op, change: Callable[[ir.Length], Any]) -> dict[str, Any]:
    """The op's fields, with `change` applied to each length among them."""

    def changed(value: Any) -> Any:
        if type(value) is tuple:
            return tuple(map(changed, value))
        return change(value) if isinstance(value, ir.Length) else value

    return {name: changed(getattr(op, name)) for name in op.__match_args__}


def unused_name(base: str, taken: Container[str]) -> str:
    while base in taken:
        base += "_"
    return base
