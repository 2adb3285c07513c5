"""Take weights by name from a file or a mapping, and check them against their specs."""

import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

import opwire_graph as ir
from opwire._base.errors import (
    DTypeMismatch,
    InvalidInput,
    ShapeMismatch,
    UnknownValue,
    Unsupported,
    listing,
)
from opwire._base.files import as_path, map_file
from opwire._families.weights import tensors_for
from opwire._formats.dot_model import DotModel
from opwire._formats.gguf import GGUFFile
from opwire._formats.lookalikes import refuse_lookalike
from opwire._formats.model_file import ModelFile, is_model, open_model_file
from opwire._formats.safetensors import open_safetensors
from opwire._plan.wiring import wire
from opwire._run.unpacking import stored_dtype, weight_spec
from opwire._tensors.arrays import as_array, converted
from opwire._tensors.dtypes import FLOATS
from opwire._tensors.spec import Array, TensorSpec, shape_text
from opwire._tensors.tensor import STORED_DTYPES, Tensor, from_array

Weights: TypeAlias = (
    Mapping[str, Tensor | ArrayLike] | ModelFile | str | os.PathLike[str] | None
)

_SAFETENSORS_TYPES = (*STORED_DTYPES, "BF16")


def _by_name(
    source: Weights, wanted: Collection[str]
) -> Mapping[str, Tensor | ArrayLike]:
    """The weights by name. The `wanted` ones must have a readable type."""
    if isinstance(source, GGUFFile | DotModel):
        return tensors_for(source, wanted)
    if isinstance(source, str | os.PathLike):
        return _from_file(as_path(source), wanted)
    if not isinstance(source, Mapping | None):
        raise InvalidInput(
            f"weights is {type(source).__name__}, expected a mapping from names to "
            "arrays, or a GGUF or safetensors file"
        )
    return source or {}


def _from_file(path: Path, wanted: Collection[str]) -> Mapping[str, Tensor]:
    if is_model(data := map_file(path)):
        return tensors_for(open_model_file(path), wanted)
    refuse_lookalike(path, data, "a GGUF, .model or safetensors file")
    tensors, others = open_safetensors(path, _SAFETENSORS_TYPES)
    for name, kind in others.items():
        if name in wanted:
            raise Unsupported(
                f"{path}: tensor {name!r} is {kind}, expected one of "
                + ", ".join(_SAFETENSORS_TYPES),
                actual=kind,
                remediation="save it as one of those, or give the weights as a mapping",
            )
    return tensors


def all_in_file(path: Path) -> Mapping[str, Tensor]:
    """The tensors of a file that have a readable type, under the file's own names."""
    return _from_file(path, ())


def bind_all(
    source: Weights, graph: ir.Graph
) -> tuple[dict[str, Tensor], dict[str, TensorSpec]]:
    """Bind every weight for a bare graph, with its spec. An array keeps its dtype."""
    tensors, specs = {}, {}
    wanted = () if isinstance(source, Mapping | None) else wire(graph, ()).inputs
    for name, value in _by_name(source, wanted).items():
        if isinstance(value, Tensor):
            tensors[name], specs[name] = value, weight_spec(value)
        else:
            array = as_array(name, value)
            tensors[name] = snapshot(name, array, value)
            specs[name] = TensorSpec(array.shape, array.dtype)
    return tensors, specs


def bind_declared(
    source: Weights, declared: Mapping[str, TensorSpec]
) -> dict[str, Tensor]:
    """Bind the `declared` weights that `source` has. It may hold others too."""
    available = _by_name(source, declared)
    return {
        name: _checked_weight(name, available[name], spec)
        for name, spec in declared.items()
        if name in available
    }


def as_tensors(
    what: str, given: Mapping[str, Tensor | ArrayLike] | None
) -> dict[str, Tensor]:
    """Tensors by name from the argument `what`. Arrays keep their dtypes."""
    if not isinstance(given, Mapping | None) or not all(
        isinstance(name, str) and name for name in given or ()
    ):
        raise InvalidInput(f"{what} is {given!r:.60}, expected arrays by name")
    return {
        name: x if isinstance(x, Tensor) else snapshot(name, as_array(name, x), x)
        for name, x in (given or {}).items()
    }


def snapshot(name: str, array: Array, given: object) -> Tensor:
    """A tensor of `array`, which was converted from `given`, that no edit can reach."""
    is_converted = isinstance(given, np.ndarray) and not np.may_share_memory(
        array, given
    )
    return from_array(
        name, array if is_converted or _is_frozen(given) else array.copy()
    )


def copied_bytes(source: Weights, bound: Mapping[str, Tensor]) -> int:
    """The size of the `bound` weights that are copies of arrays in `source`."""
    given = source if isinstance(source, Mapping) else {}
    return sum(
        tensor.nbytes
        for name, tensor in bound.items()
        if name in given and not isinstance(value := given[name], Tensor)
        if not (_is_frozen(value) and np.may_share_memory(tensor._rows, value))
    )


def _is_frozen(value: object) -> bool:
    """Whether this array is read-only, down to the owner of its memory."""
    while isinstance(value, np.ndarray) and not value.flags.writeable:
        value = value.base
        if value is None:
            return True
    return isinstance(value, bytes)


def require_weights(declared: Iterable[str], bound: Mapping[str, Tensor]) -> None:
    if missing := [name for name in declared if name not in bound]:
        raise UnknownValue(
            f"missing weights: {listing(missing)}",
            expected=missing,
            remediation="give a GGUF or safetensors file, or a mapping, that has them",
        )


def _checked_weight(name: str, value: Tensor | ArrayLike, spec: TensorSpec) -> Tensor:
    if not isinstance(value, Tensor):
        value = snapshot(name, converted(name, value, spec.dtype), value)
    if value.shape != spec.shape:
        raise ShapeMismatch(
            f"the weight {name!r} is {shape_text(value.shape)}, expected {spec}",
            expected=spec.shape,
            actual=value.shape,
        )
    are_floats = spec.dtype in FLOATS and weight_spec(value).dtype in FLOATS
    if not are_floats and stored_dtype(value) != spec.dtype:
        raise DTypeMismatch(
            f"the weight {name!r} is stored as {value.type}, expected {spec}",
            expected=spec.dtype,
            actual=value.type,
        )
    return value
