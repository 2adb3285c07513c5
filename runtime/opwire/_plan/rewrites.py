"""Rewrites that change results by rounding at most: constant folding and fusion."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TypeAlias

import opwire_graph as ir
from opwire._ops import definition_of
from opwire._plan.wiring import Step
from opwire._tensors.spec import TensorSpec


def fold(
    steps: Iterable[Step], weights: Iterable[str]
) -> tuple[tuple[Step, ...], tuple[Step, ...]]:
    """The steps that need only weights, and so need to run only once; and the rest."""
    constant = set(weights)
    once, always = [], []
    for step in steps:
        if constant.issuperset(step.inputs) and _is_pure(step.op):
            constant.update(step.outputs)
            once.append(step)
        else:
            always.append(step)
    return tuple(once), tuple(always)


def _is_pure(op: ir.Op) -> bool:
    definition = definition_of(op)
    return not (definition.stateful or definition.random)


class _Rewriter:
    """The steps being rewritten, keyed by the index of their node."""

    def __init__(
        self,
        steps: Sequence[Step],
        specs: Mapping[str, TensorSpec],
        outputs: Iterable[str],
    ) -> None:
        self.specs = specs
        self.steps = {step.index: step for step in steps}
        self.makers = {name: step for step in steps for name in step.outputs}
        self._uses = Counter([name for step in steps for name in step.inputs])
        self._uses.update(outputs)

    def only_for(self, name: str, kind: type) -> Step | None:
        """The step of that kind which makes `name`, if nothing else needs it."""
        step = self.makers.get(name)
        return (
            step if step and type(step.op) is kind and self._uses[name] == 1 else None
        )

    def replace(self, old: Iterable[Step], new: Step) -> None:
        """Replace the `old` steps with `new`, which has the index of one of them."""
        for step in old:
            self._uses.subtract(step.inputs)
            if step.index != new.index:
                del self.steps[step.index]
        self.steps[new.index] = new
        self._uses.update(new.inputs)
        self.makers.update(dict.fromkeys(new.outputs, new))


def _gate(graph: _Rewriter, mul: Step, activation: ir.Op, fused: ir.Op) -> None:
    for gate, up in mul.inputs, mul.inputs[::-1]:
        source = graph.only_for(gate, type(activation))
        if source and source.op == activation and graph.specs[gate] == graph.specs[up]:
            operands = source.inputs[0], up
            graph.replace((source, mul), Step(mul.index, fused, operands, mul.outputs))
            return


def _swiglu(graph: _Rewriter, mul: Step) -> None:
    _gate(graph, mul, ir.Silu(), ir.SwiGlu())


def _geglu(graph: _Rewriter, mul: Step) -> None:
    _gate(graph, mul, ir.Gelu(approximate=False), ir.GeGlu())


def _projected_swiglu(graph: _Rewriter, swiglu: Step) -> None:
    gate, up, *others = (graph.only_for(name, ir.Matmul) for name in swiglu.inputs)
    if gate and up and not others and gate.inputs[0] == up.inputs[0]:
        x, w_gate, w_up = *gate.inputs, up.inputs[1]
        if graph.specs[w_gate] == graph.specs[w_up]:
            fused = Step(
                swiglu.index, ir.FusedSwiGlu(), (x, w_gate, w_up), swiglu.outputs
            )
            graph.replace((gate, up, swiglu), fused)


def _skip_norm(graph: _Rewriter, norm: Step) -> None:
    assert isinstance(norm.op, ir.RmsNorm)
    total, gain = norm.inputs
    add = graph.makers.get(total)
    if not (add and isinstance(add.op, ir.Add)):
        return
    # Others may read the sum before the norm does, so the two take the sum's place.
    is_gain_ready = gain not in graph.makers or graph.makers[gain].index < add.index
    if is_gain_ready and graph.specs[add.inputs[0]] == graph.specs[add.inputs[1]]:
        op = ir.FusedSkipNorm(norm.op.eps)
        fused = Step(add.index, op, (*add.inputs, gain), (*norm.outputs, total))
        graph.replace((add, norm), fused)


def _norm_matmul(graph: _Rewriter, matmul: Step) -> None:
    if norm := graph.only_for(matmul.inputs[0], ir.RmsNorm):
        assert isinstance(norm.op, ir.RmsNorm)
        op, operands = ir.FusedNormMatmul(norm.op.eps), (*norm.inputs, matmul.inputs[1])
        graph.replace((norm, matmul), Step(matmul.index, op, operands, matmul.outputs))


def _flash(graph: _Rewriter, sdpa: Step) -> None:
    assert isinstance(sdpa.op, ir.Sdpa)
    if sdpa.op.causal and len(sdpa.inputs) == 3:
        op = ir.FlashAttention(sdpa.op.num_heads, sdpa.op.kv_heads, sdpa.op.head_dim)
        graph.replace([sdpa], Step(sdpa.index, op, sdpa.inputs, sdpa.outputs))


_Fusion: TypeAlias = Callable[[_Rewriter, Step], None]

# For each fused op: the last op of its pattern, and the rewrite. Earlier ones go first.
FUSIONS: dict[type, tuple[type, _Fusion]] = {
    ir.SwiGlu: (ir.Mul, _swiglu),
    ir.GeGlu: (ir.Mul, _geglu),
    ir.FusedSwiGlu: (ir.SwiGlu, _projected_swiglu),
    ir.FusedSkipNorm: (ir.RmsNorm, _skip_norm),
    ir.FusedNormMatmul: (ir.Matmul, _norm_matmul),
    ir.FlashAttention: (ir.Sdpa, _flash),
}


def fuse(
    steps: Sequence[Step],
    specs: Mapping[str, TensorSpec],
    outputs: Iterable[str],
    allowed: Collection[type],
) -> tuple[Step, ...]:
    """Make the `allowed` fused ops. Values that remain keep their names and specs."""
    graph = _Rewriter(steps, specs, outputs)
    for fused, (last, rewrite) in FUSIONS.items():
        if fused in allowed:
            for step in [s for s in graph.steps.values() if type(s.op) is last]:
                # Fused, float16 would skip a rounding, which can overflow or cancel.
                if specs[step.outputs[0]].dtype == "float32":
                    rewrite(graph, step)
    return tuple(graph.steps.values())
