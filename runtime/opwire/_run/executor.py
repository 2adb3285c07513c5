"""Run a graph repeatedly, keeping its plans and its caches."""

import copy
import pickle
import sys
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np

import opwire_graph as ir
from opwire._base.arguments import whole_number
from opwire._base.errors import (
    ContractViolation,
    InvalidInput,
    ResourceLimitExceeded,
    UnknownValue,
    Unsupported,
    listing,
)
from opwire._base.forks import Guard
from opwire._base.pickles import public
from opwire._ops.sampling import is_random
from opwire._plan import caches
from opwire._plan.contract import Contract
from opwire._plan.plan import Plan, make_plan
from opwire._plan.reports import Analysis, Claim, plan_claims
from opwire._plan.shapes import infer
from opwire._plan.wiring import Step, Wiring, wire
from opwire._run.backend import Lowered, Task
from opwire._run.blas import blas_limit
from opwire._run.choose import make_backend
from opwire._run.memory import Caches, Memory
from opwire._run.numpy import numpy_bytes, numpy_tasks
from opwire._run.unpacking import weight_spec
from opwire._run.watch import Watch
from opwire._tensors.spec import Array, TensorSpec
from opwire._tensors.tensor import ShortFactors, Tensor, mapped_files

DEFAULT_CONTEXT = 8192
# Inputs of many lengths each need a plan. Past the first number, they share a budget.
_KEPT_PLANS, _MOST_PLANS, _PLAN_BYTES = 8, 128, 64 << 20
_NO_CONTRACT = Contract()
_COPIES = object()  # the key of the copied arrays among the weights' sizes


class _Bound(NamedTuple):
    tasks: Sequence[Task]
    arrays: Mapping[str, Array]  # of the inputs and outputs
    uses_numpy: bool


class _Compiled(NamedTuple):
    plan: Plan
    bound: WeakKeyDictionary[Caches, _Bound]  # for each sequence that has run it


@public
class Executor:
    """Runs graphs for Session and Model, which have checked the arguments.

    `specs` has the weights whose dtype is declared, and so not float32 by default.
    `copied_bytes` is the size of the weights that were copied from the caller's arrays.
    """

    _make_again: "partial[Self]"

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        self = super().__new__(cls)
        self._make_again = partial(cls, *arguments, **options)
        return self

    def __init__(
        self,
        graph: ir.Graph | Wiring,
        weights: Mapping[str, Tensor],
        backend: str,
        threads: int | None,
        context: int,
        *,
        specs: Mapping[str, TensorSpec] | None = None,
        contract: Contract = _NO_CONTRACT,
        seed: int | None = None,
        rewrite: bool = True,
        cache_type: str = "float32",
        check_finite: bool = False,
        copied_bytes: int = 0,
    ) -> None:
        if threads is not None:
            threads = whole_number("threads", threads, least=1)
        self.wiring = graph if isinstance(graph, Wiring) else wire(graph, weights)
        self.context = whole_number("context", context, least=1)
        self.contract = contract
        self.has_caches = bool(caches.cached_names(self.wiring.steps))
        if cache_type not in ("float32", "float16"):
            raise InvalidInput(
                f"cache_type is {cache_type!r}, expected 'float32' or 'float16'"
            )
        is_halved = cache_type == "float16"
        self._halved = caches.halved_names(self.wiring.steps) if is_halved else ()
        alike: dict[object, TensorSpec] = {}  # the planner knows specs by identity
        self._weights: dict[str, TensorSpec] = {}
        for name, tensor in weights.items():
            spec = (specs or {}).get(name) or weight_spec(tensor)
            self._weights[name] = alike.setdefault((spec, spec.role), spec)
        self._files = mapped_files(weights.values())
        self._position_limit = _position_limit(self.wiring, weights)
        self._copied_bytes = copied_bytes
        self.reserved = 0  # bytes of the memory limit that are in use elsewhere
        self._memory = Memory(weights)
        self.backend = make_backend(backend, self._memory, threads)
        self.watch = Watch(check_finite)
        fusions = () if check_finite else self.backend.fusions  # which hide nodes
        self._fusions = fusions if rewrite else None
        self._seed = None if seed is None else whole_number("seed", seed, least=0)
        if contract.deterministic and seed is None:
            _refuse_random(self.wiring.steps)
        self._blas_threads = 1 if contract.deterministic else threads
        self._guard = Guard()
        self._depends_on_past: dict[tuple[str, ...], bool] = {}
        self._compiled: dict[object, _Compiled] = {}  # the latest used comes last
        self._folded: set[str] = set()  # the constants that are computed
        # What plans leave behind them, which a memory limit has to count.
        self._held_weights: dict[object, int] = {}
        self._held_bytes = 0  # of bookkeeping and native scratch
        self._reseed()

    def rewind(self, rows: int = 0) -> None:
        """Keep only the first `rows` rows of the caches, and seed anew."""
        with self._guard.lock:
            self._memory.caches.rows = min(self._past, rows)
            self._reseed()

    def resume(self, caches: Caches, rows: int) -> None:
        """Go on with another sequence, after the first `rows` that it holds."""
        self._memory.caches = caches
        self.rewind(rows)

    def reserve(self, nbytes: int) -> None:
        """Leave so much of the memory limit to the caches of other sequences."""
        if nbytes > self.reserved:
            with self._guard.lock:
                self._compiled.clear()
                self._release_arena(0)
        self.reserved = nbytes

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy goes on from the same rows and random state, and plans for itself."""
        with self._guard.lock:
            state = self._memory.caches, vars(self._memory).get("generator")
            return self._make_again, (), copy.deepcopy(state)

    def __setstate__(self, state: tuple[Caches, "np.random.Generator | None"]) -> None:
        self._memory.caches, generator = state
        if generator and self._seed is not None:
            self._memory.generator.bit_generator.state = generator.bit_generator.state

    @property
    def _past(self) -> int:
        return self._memory.caches.rows

    def run(
        self, inputs: Mapping[str, Array], outputs: tuple[str, ...]
    ) -> dict[str, Array]:
        return self.run_with_plan(inputs, outputs)[0]

    def run_with_plan(
        self, inputs: Mapping[str, Array], outputs: tuple[str, ...]
    ) -> tuple[dict[str, Array], Plan]:
        with self._guard.lock, np.errstate(all="ignore"):
            try:
                return self._run(self._with_positions(inputs), outputs)
            except MemoryError as error:
                raise ResourceLimitExceeded(
                    f"the machine has too little memory: {error}",
                    remediation="use smaller inputs or a shorter context",
                ) from None

    def plan(
        self, inputs: Mapping[str, TensorSpec], outputs: tuple[str, ...], past: int = 0
    ) -> Plan:
        """The plan of a run on such inputs, after `past` rows. Nothing is allocated."""
        plan = self._make_plan(inputs, outputs, past)
        return plan if plan.arena_bytes is None else self._lower(plan)[0]

    def specs(
        self, inputs: Mapping[str, TensorSpec], outputs: tuple[str, ...]
    ) -> Mapping[str, TensorSpec]:
        """The specs that `plan` would infer, in a fraction of its time."""
        self._check_names(inputs, outputs)
        given, window = {**self._weights, **inputs}, self._window(inputs, outputs, 0)
        return infer(self.wiring.needed_for(outputs), given, window)

    def analysis(self, plan: Plan, name: str | None, dims: dict[str, int]) -> Analysis:
        """The public form of a plan."""
        claims = plan_claims(plan, self.contract)
        read = {
            self._memory.weights[buffer.owner] for buffer in plan.buffers_of("weight")
        }
        return Analysis(
            name,
            self.backend.name,
            (Claim("dimensions", dims, "declared"), *claims),
            plan.peak_memory_bytes,
            sum(tensor.nbytes for tensor in read),
            plan,
        )

    def check_limit(self, plan: Plan) -> None:
        plan.check_limit(self._limit)

    @property
    def _limit(self) -> int | None:
        limit = self.contract.max_memory_bytes
        return limit and limit - self.reserved

    def _make_plan(
        self, inputs: Mapping[str, TensorSpec], outputs: tuple[str, ...], past: int
    ) -> Plan:
        self._check_names(inputs, outputs)
        window = self._window(inputs, outputs, past)
        return make_plan(
            self.wiring, inputs, self._weights, outputs, window, self._fusions
        )

    def _check_names(self, inputs: Collection[str], outputs: tuple[str, ...]) -> None:
        self.wiring.check_given(inputs, self.wiring.inputs)
        known = {name for step in self.wiring.steps for name in step.outputs}
        known.update(inputs, self._weights)
        if unknown := [name for name in outputs if name not in known]:
            raise UnknownValue(f"no node produces {listing(unknown)}", actual=unknown)

    def _lower(self, plan: Plan) -> tuple[Plan, Lowered, dict[object, int]]:
        """The plan with its usage, the way to compile it, and each weight's bytes."""
        native = self.backend.lower(plan)
        passing, unpacked = numpy_bytes(plan, native, self._memory)
        passing = max(passing, native.passing_bytes)
        constants = {b.owner: b.nbytes for b in plan.buffers_of("constant")}
        weights = dict[object, int](
            [*unpacked.items(), *native.weight_bytes.items(), *constants.items()]
        )
        weights[_COPIES] = self._copied_bytes
        plan = plan.on_backend(
            native.steps, native.scratch_bytes, passing, sum(weights.values())
        )
        return plan, native, weights

    def _run(
        self, inputs: Mapping[str, Array], outputs: tuple[str, ...]
    ) -> tuple[dict[str, Array], Plan]:
        self._check_files()
        self._check_positions(inputs)
        is_watched = self.watch.is_on
        plan, bound = self._compile(inputs, outputs, is_watched)
        if self._memory.caches not in bound:
            lowered = self.backend.lower(plan)
            bound[self._memory.caches] = self._bind(plan, lowered, is_watched)
        tasks, arrays, uses_numpy = bound[self._memory.caches]
        if self.contract.deterministic:
            self._reseed()
        for name, array in inputs.items():
            arrays[name][...] = array
        with self._blas_limit(uses_numpy):
            for task in tasks:
                task(self._past)
        results = {name: arrays[name].copy() for name in outputs}
        self._check_files()  # for a write during the run
        self._memory.caches.rows += plan.window.tokens
        return results, plan

    def _check_files(self) -> None:
        for file in self._files:
            file.check_unchanged()

    def _check_positions(self, inputs: Mapping[str, Array]) -> None:
        if (limit := self._position_limit) is None or caches.POSITIONS not in inputs:
            return
        if (last := int(inputs[caches.POSITIONS].max(initial=0))) >= limit:
            raise Unsupported(
                f"position {last} is past the {limit} that LongRoPE's short factors "
                "serve, and the long ones need the whole text computed again",
                expected=limit,
                actual=last,
                remediation="use load_model, which takes `graph=` and does that",
            )

    def _blas_limit(self, uses_numpy: bool) -> AbstractContextManager[None]:
        threads = uses_numpy and self._blas_threads
        return blas_limit(threads) if threads else nullcontext()

    def _reseed(self) -> None:
        if self._seed is not None:
            self._memory.seed(self._seed, self._past)

    def _with_positions(self, inputs: Mapping[str, Array]) -> Mapping[str, Array]:
        if caches.POSITIONS in self.wiring.inputs and caches.TOKEN_IDS in inputs:
            end = self._past + inputs[caches.TOKEN_IDS].size
            return {caches.POSITIONS: np.arange(self._past, end), **inputs}
        return inputs

    def _window(
        self, inputs: Mapping[str, TensorSpec], outputs: tuple[str, ...], past: int
    ) -> caches.Window:
        if not self.has_caches:
            return caches.Window(0, self.context)
        tokens = caches.token_count(inputs)
        if type(tokens) is int:
            self._check_room(past + tokens)
        exact_past = self._exact_past(outputs, past)
        return caches.Window(tokens, self.context, exact_past, self._halved)

    def _exact_past(self, outputs: tuple[str, ...], past: int) -> int | None:
        """`past`, or None where one plan serves every position."""
        if not self.has_caches:
            return None
        if outputs not in self._depends_on_past:
            rewrites = self._fusions is not None
            steps = self.wiring.needed_for(outputs) if rewrites else self.wiring.steps
            self._depends_on_past[outputs] = caches.depends_on_past(steps, outputs)
        return past if self._depends_on_past[outputs] else None

    def _check_room(self, rows: int) -> None:
        if rows > self.context:
            raise ResourceLimitExceeded(
                f"{rows} tokens do not fit a context of {self.context}",
                expected=self.context,
                actual=rows,
                remediation="ask for a longer context, or start again",
            )

    def _compile(
        self, inputs: Mapping[str, Array], outputs: tuple[str, ...], is_watched: bool
    ) -> _Compiled:
        types = frozenset([(name, a.shape, a.dtype) for name, a in inputs.items()])
        key = types, outputs, self._exact_past(outputs, self._past), is_watched
        if compiled := self._compiled.pop(key, None):
            self._compiled[key] = compiled
            self._check_room(self._past + compiled.plan.window.tokens)
            return compiled

        specs = {name: TensorSpec(a.shape, a.dtype) for name, a in inputs.items()}
        plan, lowered, weights = self._lower(
            self._make_plan(specs, outputs, self._past)
        )
        self.check_limit(plan)
        self._make_room(plan, lowered.scratch_bytes, weights)
        self._fold(plan)
        bound = {self._memory.caches: self._bind(plan, lowered, is_watched)}
        compiled = self._compiled[key] = _Compiled(plan, WeakKeyDictionary(bound))
        return compiled

    def _bind(self, plan: Plan, lowered: Lowered, is_watched: bool) -> _Bound:
        names = plan.inputs + plan.outputs
        arrays = {name: self._memory.array(plan, name) for name in names}
        tasks = lowered.compile(is_watched)
        if is_watched:
            tasks = [self.watch.over(plan, plan.steps, tasks, self._memory)]
        return _Bound(tasks, arrays, not plan.is_all_native())

    def _fold(self, plan: Plan) -> None:
        constants = {buffer.owner for buffer in plan.buffers_of("constant")}
        if not constants <= self._folded:
            # Other plans' constants are computed again in place, so those plans are
            # set aside, and stay forgotten if this fails or is interrupted.
            others, self._compiled = self._compiled, {}
            self._folded -= constants
            tasks = numpy_tasks(plan, plan.folded, self._memory, stepwise=True)
            with self._blas_limit(uses_numpy=True):
                self.watch.over(plan, plan.folded, tasks, self._memory)(0)
            self._folded |= constants
            self._compiled = others

    def _make_room(
        self, plan: Plan, native_scratch: int, weights: dict[object, int]
    ) -> None:
        """Size the arena for `plan`, and drop other plans if they exceed the limit."""
        usage = plan.usage
        assert usage
        if sum(usage) > sys.maxsize:
            raise MemoryError(f"the run needs {sum(usage):,} bytes")
        room = max(_KEPT_PLANS, min(_MOST_PLANS, _PLAN_BYTES // usage.bookkeeping))
        while len(self._compiled) >= (_KEPT_PLANS if self.has_caches else room):
            del self._compiled[next(iter(self._compiled))]
        arena, limit = self._memory.arena.nbytes, self._limit
        all_weights = sum((self._held_weights | weights).values())
        lasting = usage.bookkeeping + native_scratch
        shared = arena + all_weights + self._held_bytes + lasting
        usages = [usage, *(c.plan.usage for c in self._compiled.values())]
        own = max(u.inputs + u.scratch + u.caches + u.outputs for u in usages if u)
        if usage.arena > arena or (limit is not None and shared + own > limit):
            if limit is not None:
                self._compiled.clear()
            for compiled in self._compiled.values():
                compiled.bound.clear()  # its next run binds it to the new arena
            if limit is not None and sum(usage) - usage.weights + all_weights > limit:
                self._release_weights()
            self._release_arena(usage.arena)
        self._held_bytes += lasting
        self._held_weights |= weights

    def _release_arena(self, new_size: int) -> None:
        self.backend.release_scratch()
        self._held_bytes = 0
        self._memory.resize_arena(new_size)

    def _release_weights(self) -> None:
        self._folded.clear()
        self._memory.release_weights()
        self.backend.release_weights()
        self._held_weights.clear()


def _position_limit(wiring: Wiring, weights: Mapping[str, Tensor]) -> int | None:
    limits = (
        tensor.positions
        for name, tensor in weights.items()
        if isinstance(tensor, ShortFactors)
        and any(name in step.inputs for step in wiring.steps)
    )
    return min(limits, default=None)


def check_picklable(wiring: Wiring) -> None:
    for kind, step in {type(step.op): step for step in wiring.steps}.items():
        try:
            pickle.dumps(kind)
        except (pickle.PicklingError, AttributeError):
            raise Unsupported(
                f"cannot be pickled, since {kind.__module__} is no importable module",
                node=str(step),
                remediation="generate the op's package into a folder, and import it",
            ) from None


def _refuse_random(steps: Sequence[Step]) -> None:
    for step in steps:
        if is_random(step.op):
            raise ContractViolation(
                "draws at random without a seed, and the contract is deterministic",
                node=str(step),
                remediation="give the session a seed",
            )
