"""Compile plans for the C engine, and keep the memory that it needs."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from itertools import groupby

import numpy as np

import opwire_graph as ir
from opwire._base.errors import BackendUnavailable, InvalidInput
from opwire._plan.chains import Chain
from opwire._plan.plan import Plan
from opwire._plan.wiring import Step
from opwire._run.backend import Lowered, Task
from opwire._run.csrc import engine
from opwire._run.guards import guarded
from opwire._run.memory import Memory, allocate
from opwire._run.native.assembler import Assembler
from opwire._run.native.cores import usable_cores
from opwire._run.native.forms import Derived, Form
from opwire._run.native.lowering import Native, lower
from opwire._run.numpy import NumPyBackend, numpy_tasks
from opwire._tensors.spec import Array
from opwire._tensors.tensor import (
    Tensor,
    is_stored_as_read,
    release_pages,
    stored_rows,
    stored_values,
    values_dtype,
)

_PIECE_ROWS = 4096  # repacked at once; a whole number of strips


class NativeBackend:
    name = "native"
    fusions: Collection[type] = (Chain, ir.SwiGlu, ir.GeGlu)

    def __init__(self, memory: Memory, threads: int | None) -> None:
        threads = threads or min(usable_cores(), engine.MAX_THREADS)
        if threads > engine.MAX_THREADS:
            raise InvalidInput(
                f"threads is {threads}, expected {engine.MAX_THREADS} at most"
            )
        self._memory = memory
        instructions = _instruction_set()
        self.version = f"{instructions}, with NumPy {NumPyBackend.version}"
        self._machine = _Machine(instructions, threads)
        self.exact_tokens = self._machine.engine.exact_tokens()
        self._packed: dict[Tensor, Array] = {}
        self._tables: dict[Tensor, Array] = {}  # for look-ups
        self._derived: dict[object, Array] = {}

    def lower(self, plan: Plan) -> Lowered:
        natives = lower(plan, self._memory.weights, self._machine.engine)
        angles = dict(n.angles for n in natives.values() if n.angles)
        repacked = _repacked(natives.values())
        arrays = {
            name for pair in natives.items() for name in self._arrays(plan, *pair)
        }
        # Rows in another order, or another byte order, are copied to be read.
        copy_to_pack = max(map(_copied_bytes, repacked), default=0)
        copies: dict[object, int] = {t: _packed_bytes(t) for t in repacked}
        copies.update(
            {(t, "table"): _copied_bytes(t) for t in _mapped(natives.values())}
        )
        derived = _derived(natives.values())
        copies.update({key: each.nbytes for key, each in derived.items()})
        kept = [form.kept for form in _forms(natives.values())]
        return Lowered(
            partial(self._compile, plan, natives, derived),
            set(natives),
            arrays,
            sum([*_scratch_bytes(natives.values()), *angles.values(), *kept]),
            copies,
            max([copy_to_pack, *(each.passing_bytes for each in derived.values())]),
        )

    def release_scratch(self) -> None:
        self._machine.release()

    def release_weights(self) -> None:
        self._packed.clear()
        self._tables.clear()
        self._derived.clear()

    def _arrays(self, plan: Plan, step: Step, native: Native) -> list[str]:
        """The step's operands, less the weights that are read only where they lie."""
        weights, sources = self._memory.weights, (
            native.form.sources if native.form else ()
        )
        return [
            name
            for name in step.inputs
            if name not in weights
            or not (
                weights[name] in (native.repacked, native.mapped)
                or (
                    name in sources
                    and step.inputs.count(name) == 1
                    and self._is_packed_in_place(plan, name)
                )
            )
        ]

    def _is_packed_in_place(self, plan: Plan, name: str) -> bool:
        tensor = self._memory.weights.get(name)
        return tensor is not None and values_dtype(tensor) == plan.specs[name].dtype

    def _compile(
        self,
        plan: Plan,
        natives: Mapping[Step, Native],
        derived: Mapping[object, Derived],
        stepwise: bool,
    ) -> list[Task]:
        groups = groupby(
            plan.working, lambda s: (s in natives, plan.guards.get(s), stepwise and s)
        )
        runs = [[*steps] for _, steps in groups]
        # NumPy may copy a weight, which is best done while none is packed yet.
        tasks: dict[Step, Sequence[Task]] = {
            run[0]: numpy_tasks(plan, run, self._memory, stepwise=False)
            for run in runs
            if run[0] not in natives
        }
        assembler = self._prepare(plan, natives.values(), derived)
        for run in runs:
            if run[0] in natives:
                for step in run:
                    assembler.step = step
                    natives[step].emit(assembler, *step.inputs, *step.outputs)
                guard = plan.guards.get(run[0])
                tasks[run[0]] = guarded(plan, guard, self._memory, assembler.finish())
        return [task for run in runs for task in tasks[run[0]]]

    def _prepare(
        self, plan: Plan, natives: Collection[Native], derived: Mapping[object, Derived]
    ) -> Assembler:
        """An assembler, once the weights are packed and the scratch is reserved."""
        if tensors := [t for t in _repacked(natives) if t not in self._packed]:
            self._repack(tensors)
        for table in _mapped(natives):
            # A copy is made once. A view is made anew, which checks its file's length.
            if table not in self._tables or is_stored_as_read(table):
                self._tables[table] = stored_rows(table)
        if missing := {
            k: each for k, each in derived.items() if k not in self._derived
        }:
            self._derive(plan, missing)
        machine = self._machine
        machine.reserve(*_scratch_bytes(natives))
        weights = self._packed, self._tables, self._derived
        return Assembler(plan, self._memory, *weights, machine.staging, machine.run)

    def _derive(self, plan: Plan, missing: Mapping[object, Derived]) -> None:
        total = sum(each.nbytes for each in missing.values())
        block = allocate(total, "the repacked weights", huge_pages=True)
        places = {}
        for key, each in missing.items():
            places[key] = block[: 4 * each.floats].view(np.float32)
            block = block[each.nbytes :]
        # The largest go first, so that their sources are resident beside few others.
        for key, each in sorted(missing.items(), key=lambda item: -item[1].floats):
            sources = [
                (
                    stored_values(self._memory.weights[name])
                    if self._is_packed_in_place(plan, name)
                    else self._memory.array(plan, name)
                )
                for name in each.sources
            ]
            with np.errstate(all="ignore"):
                each.fill(*sources, places[key])
            self._derived[key] = places[key]
            if tensor := self._memory.weights.get(plan.buffers[each.sources[0]].owner):
                release_pages(tensor)

    def _repack(self, tensors: list[Tensor]) -> None:
        """Pack in the order of use, so that a run reads straight through the block."""
        total = sum(map(_packed_bytes, tensors))
        block = allocate(total, "the repacked weights", huge_pages=True)
        for tensor in tensors:
            packed, block = np.split(block, [_packed_bytes(tensor)])
            self._pack(tensor, packed)
            self._packed[tensor] = packed

    def _pack(self, tensor: Tensor, packed: Array) -> None:
        """A piece at a time, so that a large matrix is never resident twice."""
        stored, width = stored_rows(tensor), tensor.shape[1]
        for start in range(0, len(stored), _PIECE_ROWS):
            rows = stored[start : start + _PIECE_ROWS]
            size = engine.packed_size(tensor.type, len(rows), width)
            self._machine.engine.pack(
                tensor.type, len(rows), width, rows, packed[:size]
            )
            packed = packed[size:]
            release_pages(tensor)


class _Machine:
    """The engine with its scratch, which all the programs of a session share."""

    def __init__(self, instructions: str, threads: int) -> None:
        self.engine = engine.Engine(instructions, threads)
        self.release()

    def release(self) -> None:
        self._scratch = allocate(0, "scratch")
        self.staging = self._scratch.view(np.float32)

    def reserve(self, scratch: int, staging: int) -> None:
        if scratch > self._scratch.nbytes:
            self._scratch = allocate(scratch, "scratch")
        if staging > self.staging.nbytes:
            self.staging = allocate(staging, "scratch").view(np.float32)

    def run(self, program: engine.Program, past: int) -> int:
        return program.run(self.engine, self._scratch, past)


def _instruction_set() -> str:
    usable = engine.instruction_sets()
    if (chosen := os.environ.get("OPWIRE_ISA") or usable[0]) not in usable:
        raise BackendUnavailable(
            f"OPWIRE_ISA is {chosen!r}, and this machine has {' and '.join(usable)}",
            expected=usable,
            actual=chosen,
            remediation="unset it to take the fastest",
        )
    return chosen


def _repacked(natives: Iterable[Native]) -> list[Tensor]:
    return list(dict.fromkeys(native.repacked for native in natives if native.repacked))


def _mapped(natives: Iterable[Native]) -> set[Tensor]:
    return {native.mapped for native in natives if native.mapped}


def _packed_bytes(tensor: Tensor) -> int:
    rows, width = tensor.shape
    return engine.packed_size(tensor.type, rows, width)


def _copied_bytes(tensor: Tensor) -> int:
    return 0 if is_stored_as_read(tensor) else tensor.nbytes


def _forms(natives: Iterable[Native]) -> list[Form]:
    return [native.form for native in natives if native.form]


def _derived(natives: Iterable[Native]) -> dict[object, Derived]:
    return {key: each for form in _forms(natives) for key, each in form.derived.items()}


def _scratch_bytes(natives: Collection[Native]) -> tuple[int, int]:
    """The engine's own, and that for staged copies."""
    scratch = max((native.scratch for native in natives), default=0)
    return scratch, 4 * max((form.staging for form in _forms(natives)), default=0)
