"""Join a convolution or a product with the elementwise ops that follow it.

A chain is a first op, then scales and shifts for each channel, then a residual, then an
activation, of which any may be missing. They are applied in the order written, in one
pass over memory. The native backend alone asks for chains, and runs all made here.
"""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, NoReturn

import opwire_graph as ir
from opwire._ops.convolution import geometry
from opwire._ops.registry import define
from opwire._ops.windows import Axis
from opwire._plan.wiring import Step
from opwire._tensors.spec import Shape, TensorSpec

CONVOLUTIONS = (ir.Conv, ir.Conv1d, ir.Conv2d, ir.DepthwiseConv)
MOST_VALUES = 2**31 - 1  # in one array, for the C side's arithmetic
MOST_AXES = 8
_MOST_LINKS = 10  # so that three terms for each are within the C side's limit

_ACTIVATIONS = (ir.Relu, ir.LeakyRelu, ir.Silu, ir.Gelu, ir.Sigmoid)
_HARD = (ir.UnaryFunction.HardSigmoid, ir.UnaryFunction.HardSwish)

Role = Literal["first", "affine", "residual", "activation"]
_ROLES: tuple[Role, ...] = ("first", "affine", "residual", "activation")


class Link(NamedTuple):
    role: Role
    op: ir.Op
    operands: tuple[str, ...]  # after the first link, without the value so far


@dataclass(frozen=True, slots=True)
class Chain:
    links: tuple[Link, ...]
    padding: tuple[tuple[int, int], ...] = ()  # of a PadAxes before a convolution

    @property
    def FUSED_NAME(self) -> str:
        names = [type(link.op).__name__ for link in self.links]
        return "+".join(["PadAxes"] * bool(self.padding) + names)

    def window(self, x: Shape, w: Shape) -> tuple[list[Axis], int]:
        """The axes of its convolution, and the number of groups."""
        op = self.links[0].op
        assert isinstance(op, CONVOLUTIONS)
        axes, groups = geometry(op, x, w)
        for index, (before, after) in enumerate(self.padding):
            a = axes[index]
            axes[index] = a._replace(before=a.before + before, after=a.after + after)
        return axes, groups


def _native_only(*arguments: object, **options: object) -> NoReturn:
    raise AssertionError("a chain is made after the rules have run, and runs in C")


define(Chain, rule=_native_only)(_native_only)


def is_activation(op: object) -> bool:
    if isinstance(op, ir.Clamp):
        return not any(bound and math.isnan(bound) for bound in (op.min, op.max))
    is_hard = isinstance(op, ir.Unary) and op.function in _HARD
    return is_hard or isinstance(op, _ACTIVATIONS)


def suits_c(spec: TensorSpec) -> bool:
    """Whether C can take this value; optimistic where its shape has symbols."""
    fits = spec.nbytes is None or 0 < spec.size <= MOST_VALUES
    return fits and spec.dtype == "float32" and len(spec.shape) <= MOST_AXES


def suits_windows(x: TensorSpec, axes: Sequence[Axis]) -> bool:
    padded = math.prod([*x.shape[:2], *map(Axis.padded, axes, x.shape[2:])])
    numbers = [padded, *(n for axis in axes for n in axis)]
    fit = all(type(n) is not int or n <= MOST_VALUES for n in numbers)
    return len(axes) <= 2 and fit


def make_chains(
    steps: Sequence[Step],
    specs: Mapping[str, TensorSpec],
    outputs: Collection[str],
    weights: Collection[str],
    folded: Sequence[Step],
) -> tuple[Step, ...]:
    """Each chain takes the place of its last step."""
    # A matrix that a file supplies may be quantized, and so has other kernels.
    matrices = {name for name in weights if specs[name].role == "constant"}
    matrices.update(name for step in folded for name in step.outputs)
    graph = _Graph(steps, specs, outputs, {*weights, *matrices})
    for step in steps:
        is_product = type(step.op) is ir.Matmul and step.inputs[1] in matrices
        is_first = is_product or isinstance(step.op, (*CONVOLUTIONS, ir.BatchNorm))
        if is_first and graph.steps.get(step.index) is step:
            graph.chain_from(step)
    return tuple(graph.steps.values())


class _Graph:
    def __init__(
        self,
        steps: Sequence[Step],
        specs: Mapping[str, TensorSpec],
        outputs: Collection[str],
        constants: set[str],
    ) -> None:
        self.steps = {step.index: step for step in steps}
        self._specs, self._constants = specs, constants
        self._uses = Counter([*outputs, *(name for s in steps for name in s.inputs)])
        self._readers = {name: step for step in steps for name in step.inputs}
        self._pads = {s.outputs[0]: s for s in steps if type(s.op) is ir.PadAxes}

    def chain_from(self, first: Step) -> None:
        if not self._can_start(first):
            return
        links, taken = [Link("first", first.op, first.inputs)], [first]
        padding: tuple[tuple[int, int], ...] = ()
        if isinstance(first.op, CONVOLUTIONS) and (pad := self._pad_before(first)):
            assert isinstance(pad.op, ir.PadAxes)
            links = [Link("first", first.op, (*pad.inputs, *first.inputs[1:]))]
            taken.insert(0, pad)
            padding = (*zip(pad.op.before[2:], pad.op.after[2:], strict=True),)
        axis = -1 if type(first.op) is ir.Matmul else 1
        while step := self._only_reader(value := taken[-1].outputs[0]):
            if not self._is_regrouping(step, value, axis):
                link = self._link(step, value, axis)
                if not link or not _can_follow(links, link.role):
                    break
                links.append(link)
            taken.append(step)
        for step in taken[:-1]:
            del self.steps[step.index]
        last, operands = taken[-1], tuple(n for link in links for n in link.operands)
        chain = Chain(tuple(links), padding)
        self.steps[last.index] = Step(last.index, chain, operands, last.outputs)  # type: ignore[arg-type]

    def _can_start(self, step: Step) -> bool:
        x, w, *_ = specs = [self._specs[n] for n in step.inputs + step.outputs]
        if not (
            self._constants.issuperset(step.inputs[1:]) and all(map(suits_c, specs))
        ):
            return False
        if isinstance(step.op, CONVOLUTIONS):
            return suits_windows(x, geometry(step.op, x.shape, w.shape)[0])
        return len(w.shape) == 2 if type(step.op) is ir.Matmul else len(x.shape) <= 4

    def _pad_before(self, step: Step) -> Step | None:
        pad = self._pads.get(step.inputs[0])
        if not (pad and self._uses[step.inputs[0]] == 1 and len(pad.inputs) == 1):
            return None
        op = pad.op
        assert isinstance(op, ir.PadAxes)
        is_spatial = not any(op.before[:2] + op.after[:2])
        is_zeros = op.mode is ir.PadMode.Constant and suits_c(
            self._specs[pad.inputs[0]]
        )
        return pad if is_spatial and is_zeros else None

    def _only_reader(self, name: str) -> Step | None:
        step = self._readers.get(name) if self._uses[name] == 1 else None
        return step if step and self.steps.get(step.index) is step else None

    def _is_regrouping(self, step: Step, value: str, axis: int) -> bool:
        """Whether it reshapes a product's result and keeps its rows."""
        if axis != -1 or not isinstance(step.op, ir.Reshape | ir.ReshapeLike):
            return False
        old, new = self._specs[value], self._specs[step.outputs[0]]
        is_kept = old.shape[-1:] == new.shape[-1:] and suits_c(new)
        return is_kept and step.inputs[0] == value

    def _link(self, step: Step, value: str, axis: int) -> Link | None:
        op, shape = step.op, self._specs[value].shape
        others = tuple(name for name in step.inputs if name != value)
        if is_activation(op):
            return Link("activation", op, ())
        if self._specs[step.outputs[0]].shape != shape:
            return None
        are_constant = self._constants.issuperset(others)
        if isinstance(op, ir.BatchNorm):
            fits = step.inputs[0] == value and axis % len(shape) == 1
            return Link("affine", op, others) if fits and are_constant else None
        is_shift = type(op) is ir.Sub and step.inputs[0] == value
        if not (is_shift or type(op) in (ir.Add, ir.Mul)):
            return None
        other = self._specs[others[0]]
        along = ((1,) * len(shape) + other.shape)[-len(shape) :][axis]
        if are_constant and other.size == along:
            return Link("affine", op, others)
        is_residual = type(op) is ir.Add and other.shape == shape
        return Link("residual", op, others) if is_residual else None


def _can_follow(links: Sequence[Link], role: Role) -> bool:
    if links[-1].role == role == "affine":
        return len(links) < _MOST_LINKS
    return _ROLES.index(links[-1].role) < _ROLES.index(role)
