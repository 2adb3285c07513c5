"""How caches, the results of stateful ops such as KvCache, take part in a plan.

A cache's results grow with every run. Attention takes keys of any length, so where only
attention reads them, one plan serves all positions: the results are given the shape of
the whole context, and cut to the rows so far when the plan runs.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import opwire_graph as ir
from opwire._base.errors import UnknownValue, Unsupported
from opwire._base.pickles import public
from opwire._ops.registry import is_stateful
from opwire._plan.wiring import Step
from opwire._tensors.spec import TensorSpec
from opwire._tensors.symbolic import Dim, Symbolic

POSITIONS = "pos"
TOKEN_IDS = "input_ids"
ANY_ROWS = Symbolic("cached_rows")  # the context, before a session has chosen one


@public
@dataclass(frozen=True, slots=True)
class Window:
    """The rows of the caches that a plan deals with."""

    tokens: Dim  # appended by one run
    context: Dim  # that there is room for
    past: int | None = None  # held before the run; None where the plan serves any
    halved: Collection[str] = ()  # the caches that round float32 rows to float16

    def __setstate__(self, state: list[Any]) -> None:
        Window.__init__(self, *state)  # the first release's pickles lack `halved`


def cached_names(steps: Iterable[Step]) -> list[str]:
    return [n for s in steps if is_stateful(s.op) for n in s.outputs]


def halved_names(steps: Collection[Step]) -> frozenset[str]:
    """The results of every KvCache, once it is known that they can be float16."""
    if depends_on_past(steps, ()):
        raise Unsupported(
            "the graph reads its caches other than by attention, so they stay float32",
            remediation="leave the cache's type at its default",
        )
    return frozenset(n for s in steps if type(s.op) is ir.KvCache for n in s.outputs)


def token_count(inputs: Mapping[str, TensorSpec]) -> Dim:
    if spec := inputs.get(POSITIONS) or inputs.get(TOKEN_IDS):
        return spec.size
    raise UnknownValue(
        "a graph with a KvCache counts its tokens by the input 'pos' or 'input_ids', "
        "and has neither"
    )


def depends_on_past(steps: Collection[Step], outputs: Iterable[str]) -> bool:
    """Whether any shape but a cache's own changes as the caches fill."""
    cached = set(cached_names(steps))

    def takes_any_length(step: Step) -> bool:
        is_cached = [name in cached for name in step.inputs]
        attends = isinstance(step.op, ir.Sdpa | ir.FlashAttention | ir.SdpaSliding)
        return attends and is_cached == [False, True, True]

    return not cached.isdisjoint(outputs) or not all(
        cached.isdisjoint(step.inputs) or takes_any_length(step) for step in steps
    )
