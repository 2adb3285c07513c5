"""A program or a bare graph, with its weights: to plan, and to run on arrays."""

import copy
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager

import numpy as np
from numpy.typing import ArrayLike

import opwire_graph as ir
from opwire._base.arguments import whole_number
from opwire._base.errors import (
    ContractViolation,
    ErrorContext,
    InvalidInput,
    UnknownValue,
    listing,
)
from opwire._base.forks import cached_property
from opwire._base.pickles import public
from opwire._plan.caches import POSITIONS, TOKEN_IDS
from opwire._plan.contract import Contract
from opwire._plan.reports import Analysis, Claim, Record, arrays_sha256, plan_claims
from opwire._program.binding import (
    Weights,
    bind_all,
    bind_declared,
    copied_bytes,
    require_weights,
)
from opwire._program.program import (
    Program,
    check_declared,
    constant_specs,
    program_sha256,
)
from opwire._run.executor import DEFAULT_CONTEXT, Executor, check_picklable
from opwire._run.memory import allocate
from opwire._run.profile import Profile
from opwire._tensors.arrays import as_array, bind_inputs
from opwire._tensors.dtypes import DTYPES
from opwire._tensors.spec import Array, TensorSpec
from opwire._tensors.tensor import from_array


@public
class Session:
    """A graph with its weights, on one backend. Threads may share it.

    Arrays given as `weights` are copied, unless they are read-only.
    Each KvCache keeps its rows, `context` of them at most, until `reset()`. A
    `contract` replaces the program's own. `rewrite=False` runs every node as written.
    `check_finite` raises `NotFinite` at the first node that gives NaN or infinity.
    """

    def __init__(
        self,
        program: Program | ir.Graph,
        *,
        weights: Weights = None,
        backend: str = "auto",
        threads: int | None = None,
        seed: int | None = None,
        context: int = DEFAULT_CONTEXT,
        contract: Contract | None = None,
        rewrite: bool = True,
        cache_type: str = "float32",
        check_finite: bool = False,
    ) -> None:
        self._source = program
        self._program = program if isinstance(program, Program) else None
        self._name = self._program.name if self._program else None
        with ErrorContext(self._name):
            if isinstance(program, Program):
                contract = contract or program.contract
                bound = {**program._bound, **bind_declared(weights, program.weights)}
                require_weights(program.weights, bound)
                tensors = {**program.constants, **bound}
                specs = {**constant_specs(program), **program.weights}
            else:
                contract = contract or Contract()
                tensors, specs = bind_all(weights, program)
                bound = tensors
            if not isinstance(contract, Contract):
                raise ContractViolation(f"expected a Contract, found {contract!r}")
            self._executor = executor = Executor(
                program._wiring if isinstance(program, Program) else program,
                tensors,
                backend,
                threads,
                context,
                specs=specs,
                contract=contract,
                seed=seed,
                rewrite=rewrite,
                cache_type=cache_type,
                check_finite=check_finite,
                copied_bytes=copied_bytes(weights, bound),
            )
        self._inputs = dict.fromkeys(executor.wiring.inputs)
        self._outputs = executor.wiring.outputs

    @property
    def backend(self) -> str:
        """The name of the backend in use, also where "auto" was asked for."""
        return self._executor.backend.name

    def __getstate__(self) -> object:
        check_picklable(self._executor.wiring)
        return vars(self)

    def __copy__(self) -> "Session":
        """Shares the graph and the weights, and goes on from the same rows."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _executor=copy.copy(self._executor))
        return twin

    def __deepcopy__(self, memo: object) -> "Session":
        return copy.copy(self)

    def reset(self) -> None:
        """Empty the caches, and start the seeded generator again."""
        self._executor.rewind()

    def profile(self) -> AbstractContextManager[Profile]:
        """Time each node of the runs inside a `with` block."""
        return self._executor.watch.profiling()

    def run(
        self, inputs: Mapping[str, ArrayLike], outputs: Iterable[str] | None = None
    ) -> dict[str, Array]:
        """Compute `outputs`: by default the program's, or those that no node reads.

        The arrays returned are the caller's own. After an error the caches are as they
        were.
        """
        with ErrorContext(self._name):
            return self._executor.run(self._bind(inputs)[0], self._wanted(outputs))

    def run_recorded(
        self,
        inputs: Mapping[str, ArrayLike],
        outputs: Iterable[str] | None = None,
        *,
        digests: bool = False,
    ) -> tuple[dict[str, Array], Record]:
        """`run`, with a record of it. `digests` adds SHA-256 of inputs and outputs."""
        from importlib.metadata import version

        with ErrorContext(self._name):
            arrays, dims = self._bind(inputs)
            results, plan = self._executor.run_with_plan(arrays, self._wanted(outputs))
        backend, contract = self._executor.backend, self._executor.contract
        measured = (
            {"inputs_sha256": arrays, "output_sha256": results} if digests else {}
        )
        hashes = {name: arrays_sha256(values) for name, values in measured.items()}
        claims = (
            Claim("dimensions", dims, "inferred"),
            *plan_claims(plan, contract),
            Claim("inputs_valid", True, "runtime_checked"),
            Claim("integer_range", True, "runtime_checked"),
            *(Claim(name, digest, "measured") for name, digest in hashes.items()),
            Claim("backend_version", backend.version, "backend_reported"),
        )
        return results, Record(
            graph_name=self._name,
            graph_sha256=self._graph_sha256,
            backend=backend.name,
            backend_version=backend.version,
            opwire_version=version("opwire"),
            deterministic=contract.deterministic,
            peak_memory_bytes=plan.peak_memory_bytes,
            inputs_sha256=hashes.get("inputs_sha256"),
            output_sha256=hashes.get("output_sha256"),
            claims=claims,
        )

    def analyze(
        self,
        dims: Mapping[str, int] | None = None,
        inputs: Mapping[str, TensorSpec] | None = None,
    ) -> Analysis:
        """The plan for these `dims`, also one that is over the memory limit.

        A bare graph declares no specs, so it needs those of its `inputs`.
        """
        with ErrorContext(self._name):
            for what, given in ("dims", dims), ("inputs", inputs):
                if not isinstance(given, Mapping | None):
                    raise _not_a_mapping(what, given)
            specs = {
                **(self._program.inputs if self._program else {}),
                **(inputs or {}),
            }
            for name, spec in specs.items():
                check_declared(name, spec, symbolic=True)
            if POSITIONS in self._inputs and TOKEN_IDS in specs:
                specs.setdefault(
                    POSITIONS, TensorSpec([specs[TOKEN_IDS].size], "int64")
                )
            self._check_names(specs)
            bound = _checked_dims(dims or {}, specs)
            specs = {name: spec.bind(bound) for name, spec in specs.items()}
            plan = self._executor.plan(specs, self._outputs)
        return self._executor.analysis(plan, self._name, bound)

    def _wanted(self, outputs: Iterable[str] | None) -> tuple[str, ...]:
        if outputs is None:
            return self._outputs
        try:
            return (
                (outputs,) if isinstance(outputs, str) else (*dict.fromkeys(outputs),)
            )
        except TypeError:
            raise InvalidInput(f"outputs is {outputs!r:.80}, expected names") from None

    def _bind(
        self, inputs: Mapping[str, ArrayLike]
    ) -> tuple[dict[str, Array], dict[str, int]]:
        self._check_names(inputs)
        if self._program:
            return bind_inputs(self._program.inputs, inputs)
        return {name: as_array(name, value) for name, value in inputs.items()}, {}

    def _check_names(self, given: Mapping[str, object]) -> None:
        if not isinstance(given, Mapping):
            raise _not_a_mapping("inputs", given)
        if given.keys() == self._inputs.keys():
            return
        supplied = [POSITIONS] if TOKEN_IDS in given else []
        self._executor.wiring.check_given([*given, *supplied], self._inputs)
        if unknown := [name for name in given if name not in self._inputs]:
            raise UnknownValue(
                f"unknown inputs: {listing(unknown, most=20)}",
                expected=list(self._inputs),
                actual=list(given),
                remediation=f"the inputs are {listing(list(self._inputs), most=20)}",
            )

    @cached_property
    def _graph_sha256(self) -> str:
        return program_sha256(self._source)


def _not_a_mapping(what: str, given: object) -> InvalidInput:
    found = type(given).__name__
    return InvalidInput(f"the {what} are {found}, expected a mapping by name")


def _checked_dims(
    dims: Mapping[str, int], specs: Mapping[str, TensorSpec]
) -> dict[str, int]:
    symbols = sorted({symbol for spec in specs.values() for symbol in spec.symbols})
    if unknown := [name for name in dims if name not in symbols]:
        raise UnknownValue(
            f"no input has the dimension {listing(unknown)}",
            expected=symbols,
            actual=unknown,
            remediation=f"the symbols are {listing(symbols)}",
        )
    return {name: whole_number(name, length, least=0) for name, length in dims.items()}


def plan(
    program: Program | ir.Graph,
    dims: Mapping[str, int] | None = None,
    *,
    inputs: Mapping[str, TensorSpec] | None = None,
    weights: Weights = None,
    backend: str = "auto",
    threads: int | None = None,
    context: int = DEFAULT_CONTEXT,
    contract: Contract | None = None,
    rewrite: bool = True,
    cache_type: str = "float32",
    check: bool = True,
) -> Analysis:
    """What a Session with these arguments would do. `check` applies the memory limit.

    Nothing runs. A program's weights that are not bound are taken to be stored just as
    they are declared.
    """
    session = Session(
        program,
        weights=_with_stand_ins(program, weights),
        backend=backend,
        threads=threads,
        seed=0,
        context=context,
        contract=contract,
        rewrite=rewrite,
        cache_type=cache_type,
    )
    analysis = session.analyze(dims, inputs)
    if check:
        analysis.check()
    return analysis


def _with_stand_ins(program: Program | ir.Graph, weights: Weights) -> Weights:
    """`weights`, or else lazily mapped zeros in place of those that are unbound."""
    if weights is not None or not isinstance(program, Program):
        return weights
    return {
        name: from_array(
            name,
            np.ndarray(
                spec.shape, DTYPES[spec.dtype], allocate(spec.nbytes, repr(name))
            ),
        )
        for name, spec in program.weights.items()
        if name not in program._bound
    }
