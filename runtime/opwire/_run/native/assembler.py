"""Bind a plan's native steps to their memory, as programs for the engine."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

import numpy as np

import opwire_graph as ir
from opwire._base.errors import ErrorContext
from opwire._ops.linear import check_ids
from opwire._ops.positions import rope_frequencies
from opwire._plan.plan import Plan
from opwire._plan.wiring import Step
from opwire._run.backend import Task
from opwire._run.csrc import engine
from opwire._run.memory import Memory
from opwire._tensors.spec import Array
from opwire._tensors.tensor import Tensor


class Assembler:
    """Collects steps until `finish` makes them one task, then starts on the next."""

    step: Step  # the one being added

    def __init__(
        self,
        plan: Plan,
        memory: Memory,
        packed: Mapping[Tensor, Array],
        tables: Mapping[Tensor, Array],
        derived: Mapping[object, Array],
        staging: Array,
        run: Callable[[engine.Program, int], int],
    ) -> None:
        self.derived, self.staging = derived, staging
        self._plan, self._memory, self._run = plan, memory, run
        self._packed, self._tables = packed, tables
        self._arrays: dict[str, Array] = {}
        self._angles: dict[tuple[object, ...], Array] = {}
        self._program: engine.Program | None = None
        # For each step that can stop the program, a call that raises the reason.
        self._checks: dict[int, tuple[Step, Callable[[], None]]] = {}
        # Products of one operand wait here, to go to the threads as a single job.
        self._operand = ""
        self._products: list[tuple[str, Array, Array]] = []

    def __getitem__(self, name: str) -> Array:
        if (array := self._arrays.get(name)) is None:
            array = self._arrays[name] = self._memory.array(self._plan, name)
        return array

    def arrays(self, names: Iterable[str]) -> list[Array]:
        return [self[name] for name in names]

    def add(self, kind: str, *arguments: object) -> int:
        """Add a step after all earlier ones. Its check in C lists the `arguments`."""
        return self._flush_products().add(kind, arguments)

    def _flush_products(self) -> engine.Program:
        if self._program is None:
            self._program = engine.Program()
        if self._products:
            x = self[self._operand]
            self._program.add("matmul", (x, x.shape[-1], tuple(self._products)))
            self._products = []
        return self._program

    def matmul(self, x: str, matrix: Tensor, out: str) -> None:
        # Adjacent products may run at once, as the operand lives through all of them.
        # Only a result that nothing reads can have its memory taken by the next one.
        can_join = x == self._operand and 0 < len(self._products) < engine.MAX_MATRICES
        if not can_join or any(
            np.may_share_memory(self[out], p[-1]) for p in self._products
        ):
            self._flush_products()
        self._operand = x
        self._products.append((matrix.type, self._packed[matrix], self[out]))

    def embed(self, ids: str, table: Tensor, out: str) -> None:
        rows, width = table.shape
        stored = self._tables[table]
        index = self.add("embed", self[ids], stored, self[out], width, table.type)
        self.may_stop(index, partial(check_ids, self[ids], rows))

    def may_stop(self, index: int, check: Callable[[], None]) -> None:
        """Register the `check` that explains a stop of the program at that step."""
        self._checks[index] = self.step, check

    def angles(self, op: ir.Rope, pos: str, *divisors: str) -> Array:
        """The cosines and sines of a run, which all like rotations share."""
        key = op, pos, *divisors
        if key not in self._angles:
            with np.errstate(all="ignore"):
                frequencies = rope_frequencies(op, *map(self.__getitem__, divisors))
            self._angles[key] = np.empty(self[pos].size * op.rope_dim, np.float32)
            self.add("angles", self[pos], frequencies, self._angles[key])
        return self._angles[key]

    def finish(self) -> list[Task]:
        """The steps so far as one task, or as none if there are none."""
        if self._program is None:
            return []
        program, checks, run = self._flush_products(), self._checks, self._run
        self._program, self._checks = None, {}

        def task(past: int) -> None:
            if stopped := checks.get(run(program, past)):
                step, check = stopped
                with ErrorContext(graph=None, node=str(step)):
                    check()

        return [task]
