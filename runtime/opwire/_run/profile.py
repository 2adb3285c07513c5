"""Where the time of some runs went."""

from collections import defaultdict
from typing import Any, NamedTuple

from opwire._base.errors import plain
from opwire._base.pickles import public
from opwire._base.tables import table
from opwire._plan.wiring import Step


class NodeTime(NamedTuple):
    node: int  # its place in the graph
    op: str  # as it ran, which may be fused with the nodes before it
    outputs: tuple[str, ...]
    backend: str
    calls: int
    seconds: float


class OpTime(NamedTuple):
    op: str
    backend: str
    nodes: int
    calls: int
    seconds: float


@public
class Profile:
    """The time of each step that ran, added up. Lists have the slowest first."""

    def __init__(self) -> None:
        self._totals: dict[tuple[Any, ...], tuple[int, float]] = {}

    def _add(self, step: Step, backend: str, seconds: float) -> None:
        key = step.index, step.op_name, step.outputs, backend
        calls, before = self._totals.get(key, (0, 0.0))
        self._totals[key] = calls + 1, before + seconds

    @property
    def seconds(self) -> float:
        return sum(node.seconds for node in self.nodes)

    @property
    def nodes(self) -> list[NodeTime]:
        rows = [NodeTime._make(key + sums) for key, sums in self._totals.copy().items()]
        return sorted(rows, key=lambda row: -row.seconds)

    @property
    def ops(self) -> list[OpTime]:
        groups = defaultdict(list)
        for node in self.nodes:
            groups[node.op, node.backend].append(node)
        rows = [
            OpTime(*key, len(g), sum(n.calls for n in g), sum(n.seconds for n in g))
            for key, g in groups.items()
        ]
        return sorted(rows, key=lambda row: -row.seconds)

    def to_dict(self) -> dict[str, Any]:
        """The profile in a form that converts to JSON."""
        return {key: plain(getattr(self, key)) for key in ("seconds", "ops", "nodes")}

    def __str__(self) -> str:
        """The nodes, and then the ops, which so stay on the screen."""
        whole = self.seconds or 1

        def cells(row: NodeTime | OpTime) -> tuple[str, ...]:
            times = f"{1000 * row.seconds:10.3f}", f"{row.seconds / whole:6.1%}"
            return *times, f"{row.calls:7}", row.backend, row.op

        head = f"{'ms':>10}", " share", "  calls", "backend", "op"
        nodes = [(*cells(n), n.node, ", ".join(n.outputs)) for n in self.nodes]
        ops = [(*cells(op), op.nodes) for op in self.ops]
        return (
            f"{table([(*head, 'node', 'results'), *nodes])}\n\n"
            f"{table([(*head, 'nodes'), *ops])}\n{1000 * self.seconds:10.3f}  in all"
        )
