"""Join a convolution or a product with the elementwise ops that follow it.

A chain is a first op, then scales and shifts for each channel, then a residual, then an
activation, of which any may be missing. They are applied in the order written, in one
pass over memory. The native backend alone asks for chains, and runs all made here.

An 8-bit chain starts with an integer product or a change to or from codes. It may also
round to codes and restore them, take its residual as codes, and end by quantizing.
"""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, NoReturn, get_args

import opwire_graph as ir
from opwire._ops.convolution import geometry
from opwire._ops.integers import CODES
from opwire._ops.registry import define
from opwire._ops.windows import Axis
from opwire._plan.wiring import Step
from opwire._tensors.spec import Shape, TensorSpec

CONVOLUTIONS = (ir.Conv, ir.Conv1d, ir.Conv2d, ir.DepthwiseConv)
INTEGER_PRODUCTS = (ir.IntegerConv, ir.IntegerMatmul)
RECODINGS = (ir.QuantizeLinear, ir.DequantizeLinear)
QUANTIZED_FIRSTS = (*INTEGER_PRODUCTS, *RECODINGS)
_OTHER_FIRSTS = {*CONVOLUTIONS, *INTEGER_PRODUCTS, ir.BatchNorm}
MOST_VALUES = 2**31 - 1  # in one array, for the C side's arithmetic
MOST_AXES = 8
_MOST_LINKS = 10  # so that three terms for each are within the C side's limit

_ACTIVATIONS = {ir.Relu, ir.LeakyRelu, ir.Silu, ir.Gelu, ir.Sigmoid, ir.Tanh}
_UNARY_ACTIVATIONS = ("HardSigmoid", "HardSwish", "Sqrt")

# In the order in which they may follow one another.
Role = Literal[
    "first",
    "cast",
    "scale",
    "affine",
    "round",
    "restore",
    "residual",
    "activation",
    "quantize",
]
_ROLES: tuple[Role, ...] = get_args(Role)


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
        assert isinstance(op, (*CONVOLUTIONS, ir.IntegerConv))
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
    is_unary = isinstance(op, ir.Unary) and op.function.name in _UNARY_ACTIVATIONS
    return is_unary or type(op) in _ACTIVATIONS


def suits_c(spec: TensorSpec, dtypes: Collection[str] = ("float32",)) -> bool:
    """Whether C can take this value; optimistic where its shape has symbols."""
    fits = spec.nbytes is None or 0 < spec.size <= MOST_VALUES
    return fits and spec.dtype in dtypes and len(spec.shape) <= MOST_AXES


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
    """Fuse steps into chains, each of which takes the place of its last step."""
    # A matrix that a file supplies may be quantized, and so has other kernels.
    matrices = {name for name in weights if specs[name].role == "constant"}
    matrices.update(name for step in folded for name in step.outputs)
    graph = _Graph(steps, specs, outputs, {*weights, *matrices})
    for step in steps:
        is_product = type(step.op) is ir.Matmul and step.inputs[1] in matrices
        if is_product or type(step.op) in _OTHER_FIRSTS:
            graph.chain_from(step)
    for step in steps:  # that no product has taken in
        if type(step.op) in RECODINGS:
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
        self._uses = Counter([*outputs, *[name for s in steps for name in s.inputs]])
        self._readers = {name: step for step in steps for name in step.inputs}
        self._makers = {name: step for step in steps for name in step.outputs}

    def chain_from(self, first: Step) -> None:
        if not (self._is_free(first) and self._can_start(first)):
            return
        links, taken = [Link("first", first.op, first.inputs)], [first]
        padding: tuple[tuple[int, int], ...] = ()
        if isinstance(first.op, CONVOLUTIONS) and (pad := self._pad_before(first)):
            assert isinstance(pad.op, ir.PadAxes)
            links = [Link("first", first.op, (*pad.inputs, *first.inputs[1:]))]
            taken.insert(0, pad)
            padding = (*zip(pad.op.before[2:], pad.op.after[2:], strict=True),)
        axis = -1 if type(first.op) in (ir.Matmul, ir.IntegerMatmul) else 1
        is_quantized = isinstance(first.op, QUANTIZED_FIRSTS)
        while step := self._only_reader(value := taken[-1].outputs[0]):
            if self._is_regrouping(step, value, axis):
                taken.append(step)
                continue
            if is_quantized:
                found = self._quantized_links(links, step, value, axis)
            else:
                found = [(k, [step]) for k in [self._link(step, value, axis)] if k]
            if not (found and _can_follow(links, found[0][0].role)):
                break
            for link, steps in found:
                links.append(link)
                taken += steps
        for step in taken[:-1]:
            del self.steps[step.index]
        last, operands = taken[-1], tuple(n for link in links for n in link.operands)
        chain = Chain(tuple(links), padding)
        self.steps[last.index] = Step(last.index, chain, operands, last.outputs)  # type: ignore[arg-type]

    def _can_start(self, step: Step) -> bool:
        x, w, *_ = specs = [self._specs[n] for n in step.inputs + step.outputs]
        if isinstance(step.op, RECODINGS):
            return self._is_recoding(step, type(step.op))
        if isinstance(step.op, INTEGER_PRODUCTS):
            return self._can_multiply_codes(step)
        if not (
            self._constants.issuperset(step.inputs[1:]) and all(map(suits_c, specs))
        ):
            return False
        if isinstance(step.op, CONVOLUTIONS):
            return suits_windows(x, geometry(step.op, x.shape, w.shape)[0])
        return len(w.shape) == 2 if type(step.op) is ir.Matmul else len(x.shape) <= 4

    def _can_multiply_codes(self, step: Step) -> bool:
        """Whether C can run an 8-bit product. All but x and its zero is constant."""
        x, w, x_zero, *_ = specs = [self._specs[n] for n in step.inputs + step.outputs]
        are_constant = self._constants.issuperset([step.inputs[1], *step.inputs[3:]])
        fit = all(suits_c(spec, (*CODES, "int32")) for spec in specs)
        if not (are_constant and fit and x_zero.size == 1):
            return False
        if isinstance(step.op, ir.IntegerConv):
            return suits_windows(x, geometry(step.op, x.shape, w.shape)[0])
        return len(w.shape) == 2

    def _pad_before(self, step: Step) -> Step | None:
        pad = self._only_for(step.inputs[0], ir.PadAxes)
        if not (pad and len(pad.inputs) == 1):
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
        return step if step and self._is_free(step) else None

    def _only_for(self, name: str, kind: type) -> Step | None:
        """The step of that kind which makes `name`, if only one step needs it."""
        step = self._makers.get(name) if self._uses[name] == 1 else None
        return step if step and type(step.op) is kind and self._is_free(step) else None

    def _is_free(self, step: Step) -> bool:
        """Whether no chain has taken the step."""
        return self.steps.get(step.index) is step

    def _is_recoding(self, step: Step | None, kind: type) -> bool:
        """Whether it is of that kind, between floats and codes that share one scale."""
        if not (step and type(step.op) is kind):
            return False
        x, scale, _, out = (self._specs[name] for name in step.inputs + step.outputs)
        floats, codes = (x, out) if kind is ir.QuantizeLinear else (out, x)
        is_shared = scale.size == 1 and suits_c(scale)
        return is_shared and suits_c(floats) and suits_c(codes, CODES)

    def _is_regrouping(self, step: Step, value: str, axis: int) -> bool:
        """Whether it reshapes a product's result and keeps its rows."""
        if axis != -1 or type(step.op) not in (ir.Reshape, ir.ReshapeLike):
            return False
        old, new = self._specs[value], self._specs[step.outputs[0]]
        is_kept = old.shape[-1:] == new.shape[-1:] and suits_c(new, (new.dtype,))
        return is_kept and step.inputs[0] == value

    def _quantized_links(
        self, links: Sequence[Link], step: Step, value: str, axis: int
    ) -> list[tuple[Link, list[Step]]]:
        """The next links of an 8-bit chain, each with the steps that it stands for."""
        op, dtype = step.op, self._specs[value].dtype
        if dtype != "float32":
            is_cast = type(op) is ir.Cast and suits_c(self._specs[step.outputs[0]])
            return [(Link("cast", op, ()), [step])] * (is_cast and dtype == "int32")
        if step.inputs[0] == value and self._is_recoding(step, ir.QuantizeLinear):
            after = self._only_reader(step.outputs[0])
            is_restored = self._is_recoding(after, ir.DequantizeLinear)
            if (
                after
                and is_restored
                and after.inputs[0] == step.outputs[0]
                and _can_follow(links, "round")
            ):
                return [
                    (Link("round", op, step.inputs[1:]), [step]),
                    (Link("restore", after.op, after.inputs[1:]), [after]),
                ]
            return [(Link("quantize", op, step.inputs[1:]), [step])]
        is_scale = links[-1].role == "cast" and type(op) is ir.Mul
        link = self._link(step, value, axis, may_vary=is_scale)
        if not link:
            return []
        if link.role == "residual":
            source = self._only_for(link.operands[0], ir.DequantizeLinear)
            if source and self._is_recoding(source, ir.DequantizeLinear):
                return [(link._replace(operands=source.inputs), [source, step])]
        return [(link._replace(role="scale") if is_scale else link, [step])]

    def _link(
        self, step: Step, value: str, axis: int, may_vary: bool = False
    ) -> Link | None:
        """The link for a step on floats, with terms that are constant or `may_vary`."""
        op, shape = step.op, self._specs[value].shape
        if is_activation(op):
            return Link("activation", op, ())
        others = tuple([name for name in step.inputs if name != value])
        if self._specs[step.outputs[0]].shape != shape:
            return None
        are_constant = may_vary or self._constants.issuperset(others)
        if isinstance(op, ir.BatchNorm):
            fits = step.inputs[0] == value and axis % len(shape) == 1
            return Link("affine", op, others) if fits and are_constant else None
        is_shift = type(op) is ir.Sub and step.inputs[0] == value
        if not (is_shift or type(op) in (ir.Add, ir.Mul)):
            return None
        other = self._specs[others[0]]
        lengths = ((1,) * len(shape) + other.shape)[-len(shape) :]
        if are_constant and len(shape) > max(axis, 0) and other.size == lengths[axis]:
            return Link("affine", op, others)
        is_residual = type(op) is ir.Add and other.shape == shape
        return Link("residual", op, others) if is_residual else None


def _can_follow(links: Sequence[Link], role: Role) -> bool:
    if role == "affine" and isinstance(links[0].op, RECODINGS):
        return False  # whose rows are not its channels
    if links[-1].role == role == "affine":
        return len(links) < _MOST_LINKS
    return _ROLES.index(links[-1].role) < _ROLES.index(role)
