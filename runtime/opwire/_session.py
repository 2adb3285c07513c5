"""A graph with its weights, ready to run on arrays."""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike

import opwire_graph as ir
from opwire._errors import DTypeMismatch, InvalidInput
from opwire._executor import DEFAULT_CONTEXT, Executor
from opwire._spec import Array
from opwire._weights.tensor import Tensor, from_array


class Session:
    """A graph with its weights, on one backend.

    Each KvCache keeps its rows, `context` of them at most, until `reset()`.
    """

    def __init__(
        self,
        graph: ir.Graph,
        *,
        weights: Mapping[str, Tensor | ArrayLike] | None = None,
        backend: str = "auto",
        threads: int | None = None,
        context: int = DEFAULT_CONTEXT,
    ) -> None:
        tensors = {
            name: w if isinstance(w, Tensor) else from_array(name, _as_array(name, w))
            for name, w in (weights or {}).items()
        }
        self._executor = Executor(graph, tensors, backend, threads, context)

    @property
    def backend(self) -> str:
        """The name of the backend in use, also where "auto" was asked for."""
        return self._executor.backend.name

    def reset(self) -> None:
        """Empty the caches."""
        self._executor.rewind()

    def run(
        self, inputs: Mapping[str, ArrayLike], outputs: Iterable[str] | None = None
    ) -> dict[str, Array]:
        """Compute `outputs`, by default the values that no node reads.

        The arrays returned are the caller's own. After an error the caches are as they
        were.
        """
        wanted = self._executor.wiring.outputs if outputs is None else tuple(outputs)
        arrays = {name: _as_array(name, value) for name, value in inputs.items()}
        return self._executor.run(arrays, wanted)


def _as_array(name: str, value: ArrayLike) -> Array:
    """Python's floats become float32. An array keeps its type."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise InvalidInput(f"{name!r} has rows of different lengths") from None
    if array.dtype == np.float64 and not isinstance(value, np.ndarray):
        return array.astype(np.float32)
    if array.dtype.name not in ("float32", "float16", "int32", "int64"):
        raise DTypeMismatch(
            f"{name!r} is {array.dtype}, expected float32, float16, int32 or int64",
            actual=array.dtype.name,
        )
    return array
