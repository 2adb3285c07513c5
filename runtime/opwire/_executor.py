"""Run a graph again and again, keeping its plans and its caches."""

import threading
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

import opwire_graph as ir
from opwire._arguments import whole_number
from opwire._backends import Task
from opwire._backends.choose import make_backend
from opwire._errors import ResourceLimitExceeded, UnknownValue, listing
from opwire._memory import Memory
from opwire._plan import caches
from opwire._plan.plan import Plan, make_plan
from opwire._plan.wiring import wire
from opwire._spec import Array, TensorSpec
from opwire._weights.tensor import Tensor

DEFAULT_CONTEXT = 8192
_KEPT_PLANS = 8


class _Compiled(NamedTuple):
    tasks: Sequence[Task]
    arrays: Mapping[str, Array]  # of the inputs and outputs


class Executor:
    """The engine behind Session and Model, which check what their callers give."""

    def __init__(
        self,
        graph: ir.Graph,
        weights: Mapping[str, Tensor],
        backend: str,
        threads: int | None,
        context: int,
    ) -> None:
        if threads is not None:
            threads = whole_number("threads", threads, least=1)
        self.wiring = wire(graph, weights)
        self.context = whole_number("context", context, least=1)
        self.has_caches = bool(caches.cached_names(self.wiring.steps))
        self._weights = {name: _weight_spec(w) for name, w in weights.items()}
        self._memory = Memory(weights)
        self.backend = make_backend(backend, self._memory, threads)
        self._past = 0
        self._lock = threading.Lock()
        self._depends_on_past: dict[tuple[str, ...], bool] = {}
        self._compiled: dict[object, _Compiled] = {}  # the latest used comes last

    def rewind(self, rows: int = 0) -> None:
        """Keep only the first `rows` rows of the caches."""
        with self._lock:
            self._past = min(self._past, rows)

    def run(
        self, inputs: Mapping[str, Array], outputs: tuple[str, ...]
    ) -> dict[str, Array]:
        arrays = dict(inputs)
        with self._lock, np.errstate(all="ignore"):
            self._supply_positions(arrays)
            specs = {n: TensorSpec(a.shape, a.dtype.name) for n, a in arrays.items()}
            window = self._window(specs, outputs, self._past)
            compiled = self._compile(specs, outputs, window)
            for name, array in arrays.items():
                compiled.arrays[name][...] = array
            for task in compiled.tasks:
                task(self._past)
            results = {name: compiled.arrays[name].copy() for name in outputs}
            self._past += window.tokens
        return results

    def plan(
        self, inputs: Mapping[str, TensorSpec], outputs: tuple[str, ...], past: int = 0
    ) -> Plan:
        """The plan of a run on such inputs, after `past` rows."""
        expected = self.wiring.inputs
        for problem, names in (
            ("missing", [name for name in expected if name not in inputs]),
            ("unknown", [name for name in inputs if name not in expected]),
        ):
            if names:
                raise UnknownValue(
                    f"{problem} inputs: {listing(names)}",
                    expected=expected,
                    remediation=f"the graph's inputs are {listing(expected)}",
                )
        produced = {name for step in self.wiring.steps for name in step.outputs}
        if unknown := [name for name in outputs if name not in produced]:
            raise UnknownValue(f"no node produces {listing(unknown)}")
        window = self._window(inputs, outputs, past)
        return make_plan(self.wiring, inputs, self._weights, outputs, window)

    def _supply_positions(self, arrays: dict[str, Array]) -> None:
        if caches.POSITIONS in self.wiring.inputs and caches.TOKEN_IDS in arrays:
            end = self._past + arrays[caches.TOKEN_IDS].size
            arrays.setdefault(caches.POSITIONS, np.arange(self._past, end))

    def _window(
        self, inputs: Mapping[str, TensorSpec], outputs: tuple[str, ...], past: int
    ) -> caches.Window:
        if not self.has_caches:
            return caches.Window(0, self.context)
        if (tokens := caches.token_count(inputs)) is None:
            raise UnknownValue(
                "a graph with a KvCache counts its tokens by the input 'pos' or "
                "'input_ids', and neither is given"
            )
        if past + tokens > self.context:
            raise ResourceLimitExceeded(
                f"{past + tokens} tokens do not fit a context of {self.context}",
                expected=self.context,
                actual=past + tokens,
                remediation="ask for a longer context, or start again",
            )
        if outputs not in self._depends_on_past:
            steps = self.wiring.needed_for(outputs)
            self._depends_on_past[outputs] = caches.depends_on_past(steps, outputs)
        exact_past = past if self._depends_on_past[outputs] else None
        return caches.Window(tokens, self.context, exact_past)

    def _compile(
        self,
        inputs: Mapping[str, TensorSpec],
        outputs: tuple[str, ...],
        window: caches.Window,
    ) -> _Compiled:
        key = frozenset(inputs.items()), outputs, window
        if not (compiled := self._compiled.pop(key, None)):
            plan = self.plan(inputs, outputs, self._past)
            if self._memory.grow_arena(plan):
                self._compiled.clear()
            arrays = {n: self._memory.array(plan, n) for n in (*inputs, *outputs)}
            compiled = _Compiled(self.backend.compile(plan), arrays)
            if len(self._compiled) == _KEPT_PLANS:
                del self._compiled[next(iter(self._compiled))]
        self._compiled[key] = compiled
        return compiled


def _weight_spec(tensor: Tensor) -> TensorSpec:
    """Stored floats are float32 to a graph, however they are quantized."""
    exact = {
        "I8": "int8",
        "I16": "int16",
        "I32": "int32",
        "I64": "int64",
        "F64": "float64",
    }
    return TensorSpec(tensor.shape, exact.get(tensor.type, "float32"))
