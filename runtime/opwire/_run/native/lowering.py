"""Which steps have a native form, and what that form is.

This looks at a plan's ops, shapes and weight types only, and touches no memory.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby

import opwire_graph as ir
from opwire._plan.chains import MOST_VALUES
from opwire._plan.plan import Plan
from opwire._plan.wiring import Step
from opwire._run.csrc import engine
from opwire._run.native.assembler import Assembler
from opwire._run.native.forms import Form
from opwire._run.native.layers import lower_layer
from opwire._tensors.tensor import Tensor

_TENSOR_TYPES = frozenset(engine.tensor_types())
_ROW_VALUES = 8192  # what an elementwise step is cut into, where its shape allows
_TINY_WORK = 4096  # sums or products
_LONG_ROW = 1 << 16  # columns, past which a product must sum in blocks, as BLAS does

_BINARY = {ir.Add: "add", ir.Sub: "sub", ir.Mul: "mul", ir.Div: "div"}
_ACTIVATIONS = {
    ir.Relu: "relu",
    ir.Silu: "silu",
    ir.SwiGlu: "silu",
    ir.Gelu: "gelu_erf",
    ir.GeGlu: "gelu_erf",
}


@dataclass(frozen=True, slots=True)
class Native:
    """A step's native form, and what it needs besides the plan's own memory."""

    # Takes an Assembler, then the names of the step's values.
    emit: Callable[..., object]
    scratch: int = 0
    repacked: Tensor | None = None
    mapped: Tensor | None = None  # a weight that is read where it is stored
    angles: tuple[tuple[object, ...], int] | None = None  # a table's key and bytes
    form: Form | None = None  # the needs of a layer


def lower(
    plan: Plan, weights: Mapping[str, Tensor], machine: engine.Engine
) -> dict[Step, Native]:
    """Lower steps to C, except one or two tiny ones between NumPy steps."""
    ctx = _Context(plan, weights, machine)
    forms = {step: ctx.native(step) or ctx.layer(step) for step in plan.working}
    runs = [(k, [*run]) for k, run in groupby(plan.working, partial(_is_tiny, plan))]
    for (_, before), (is_tiny, run), (_, after) in zip(
        runs, runs[1:], runs[2:], strict=False
    ):
        if is_tiny and len(run) <= 2 and not (forms[before[-1]] or forms[after[0]]):
            forms.update(dict.fromkeys(run))
    return {step: native for step, native in forms.items() if native}


def _are_dense(plan: Plan, names: Iterable[str]) -> bool:
    """Whether C can take each value as one run of elements."""
    for name in names:
        spec = plan.specs[name]
        is_plain = spec.dtype in ("float32", "int64") or plan.is_halved(name)
        is_plain = is_plain and name not in plan.orders
        if not (is_plain and 0 < spec.size <= MOST_VALUES):
            return False
    return True


def _is_tiny(plan: Plan, step: Step) -> bool:
    """Whether NumPy does the step in less time than entering the engine takes."""
    kind, work = type(step.op), plan.specs[step.outputs[0]].size
    if kind is ir.Matmul:
        return work * plan.specs[step.inputs[0]].shape[-1] <= _TINY_WORK
    return work <= _TINY_WORK and (kind in _BINARY or kind is ir.Relu)


@dataclass(frozen=True, slots=True)
class _Context:
    """What a rule may ask about the values of its step."""

    plan: Plan
    weights: Mapping[str, Tensor]
    machine: engine.Engine
    _memo: dict[object, Native | None] = field(default_factory=dict)

    def native(self, step: Step) -> Native | None:
        """Lower one step. Steps that do the same work share the result."""
        if (rule := _RULES.get(type(step.op))) is None:
            return None
        key: object = step
        if rule not in _BY_NAME:
            key = self.plan.work_key(step), *map(self.weights.get, step.inputs)
        if key not in self._memo:
            names = step.inputs + step.outputs
            is_dense = _are_dense(self.plan, names)
            self._memo[key] = rule(self, step.op, *names) if is_dense else None
        return self._memo[key]

    def layer(self, step: Step) -> Native | None:
        if not (add := lower_layer(form := Form(self.plan, self.machine), step)):
            return None
        return Native(lambda a, *_: add(a), form.scratch, form=form)

    def shape(self, name: str) -> tuple[int, ...]:
        return self.plan.specs[name].shape

    def is_float(self, name: str) -> bool:
        return self.plan.specs[name].dtype == "float32"

    def matrix(self, name: str) -> Tensor | None:
        """The weight `name`, if it is a matrix of a type that has kernels."""
        tensor = self.weights.get(name)
        is_usable = tensor and len(tensor.shape) == 2 and tensor.type in _TENSOR_TYPES
        # Ternary values are stored by fours, and repacked by blocks of 32.
        if is_usable and tensor and tensor.type == "ternary" and tensor.shape[1] % 32:
            return None
        return tensor if is_usable else None


def _matmul(ctx: _Context, op: ir.Matmul, x: str, w: str, out: str) -> Native | None:
    if not (matrix := ctx.matrix(w)):
        return _dots(ctx, x, w, out)
    if matrix.shape[1] > _LONG_ROW:
        return None
    tokens = math.prod(ctx.shape(x)[:-1])
    scratch = ctx.machine.matmul_scratch(tokens, matrix.shape[1])
    return Native(lambda a, x, w, y: a.matmul(x, matrix, y), scratch, repacked=matrix)


def _dots(ctx: _Context, x: str, w: str, out: str) -> Native | None:
    """A matrix that cannot be repacked is left to BLAS, unless the product is small."""
    if len(ctx.shape(w)) != 2 or not ctx.is_float(out):
        return None
    rows, width = ctx.shape(w)
    if rows * math.prod(ctx.shape(x)) > _TINY_WORK:
        return None
    return Native(lambda a, *names: a.add("dots", *a.arrays(names), width))


def _embed(ctx: _Context, op: ir.Op, ids: str, table: str, out: str) -> Native | None:
    if not (matrix := ctx.matrix(table)):
        return None
    return Native(lambda a, ids, table, y: a.embed(ids, matrix, y), mapped=matrix)


def _rms_norm(ctx: _Context, op: ir.RmsNorm, x: str, gain: str, out: str) -> Native:
    width = ctx.shape(x)[-1]
    return Native(lambda a, *names: a.add("rms_norm", *a.arrays(names), width, op.eps))


def _row_width(shape: tuple[int, ...]) -> int:
    """The values in as many of the last axes as make a row of a useful length."""
    widths = [math.prod(shape[axis:]) for axis in range(len(shape))] or [1]
    return next((width for width in widths if width <= _ROW_VALUES), widths[-1])


def _binary(ctx: _Context, op: ir.Op, x: str, y: str, out: str) -> Native | None:
    function, shape = _BINARY[type(op)], ctx.shape(out)
    size = math.prod(shape)
    if is_swapped := function in ("add", "mul") and math.prod(ctx.shape(x)) != size:
        x, y = y, x
    repeated = ctx.shape(y)
    while repeated[:1] == (1,):
        repeated = repeated[1:]
    is_suffix = shape[len(shape) - len(repeated) :] == repeated
    if not (ctx.is_float(out) and math.prod(ctx.shape(x)) == size and is_suffix):
        return None
    width = _row_width(repeated or shape)

    def emit(a: Assembler, x: str, y: str, out: str) -> None:
        first, second = (y, x) if is_swapped else (x, y)
        a.add("binary", a[first], a[second], a[out], width, function)

    return Native(emit)


def _activation(ctx: _Context, op: ir.Op, x: str, *rest: str) -> Native | None:
    *up, out = rest
    if len(up) > 1 or any(ctx.shape(name) != ctx.shape(x) for name in rest):
        return None
    if not ctx.is_float(out):
        return None
    function = "gelu_tanh" if op == ir.Gelu(True) else _ACTIVATIONS[type(op)]
    width = _row_width(ctx.shape(x))

    def emit(a: Assembler, x: str, *rest: str) -> None:
        *up, out = a.arrays(rest)
        a.add("activation", a[x], up[0] if up else None, out, width, function)

    return Native(emit)


def _rope(ctx: _Context, op: ir.Rope, x: str, pos: str, *rest: str) -> Native | None:
    *divisors, out = rest
    if not op.rope_dim or not all(name in ctx.weights for name in divisors):
        return None
    key = op, pos, *divisors
    table_bytes = 4 * op.rope_dim * math.prod(ctx.shape(pos))

    def emit(a: Assembler, *_: str) -> None:
        angles = a.angles(op, pos, *divisors)
        a.add("rope", a[x], angles, a[out], op.head_dim, op.rope_dim // 2)

    return Native(emit, angles=(key, table_bytes))


def _cache(
    ctx: _Context, op: ir.KvCache, k: str, v: str, keys: str, values: str
) -> Native:
    def emit(a: Assembler, *_: str) -> None:
        for rows, cache in (k, keys), (v, values):
            a.add(
                "append",
                a[rows],
                a[cache],
                a[cache][0].nbytes,
                ctx.plan.is_halved(cache),
            )

    return Native(emit)


def _attention(
    ctx: _Context,
    op: ir.Sdpa | ir.SdpaSliding | ir.FlashAttention,
    q: str,
    k: str,
    v: str,
    *rest: str,
) -> Native | None:
    *mask, out = rest
    plan, kv_width = ctx.plan, op.kv_heads * op.head_dim
    grows = plan.window.past is None and plan.buffers[k].kind == "cache"
    keys = math.prod(ctx.shape(k)) // kv_width
    queries = math.prod(ctx.shape(q)) // (op.num_heads * op.head_dim)
    if mask or len(ctx.shape(q)) == 4 or plan.is_halved(k) != plan.is_halved(v):
        return None
    if grows and (ctx.shape(k)[-1] != kv_width or queries > plan.window.tokens):
        return None
    sizes = op.num_heads, op.kv_heads, op.head_dim
    causal = op.causal if isinstance(op, ir.Sdpa) else True
    window = op.window if isinstance(op, ir.SdpaSliding) else 0
    appended = plan.window.tokens if grows else 0

    def emit(a: Assembler, *_: str) -> None:
        options = causal, window, appended, plan.is_halved(k)
        a.add("attention", a[q], a[k], a[v], a[out], *sizes, *options)

    return Native(emit, ctx.machine.attention_scratch(op.num_heads, op.head_dim, keys))


_RULES: dict[type, Callable[..., Native | None]] = {
    ir.Matmul: _matmul,
    ir.RmsNorm: _rms_norm,
    ir.Rope: _rope,
    ir.KvCache: _cache,
    **dict.fromkeys([ir.TokenEmbed, ir.PosEmbed], _embed),
    **dict.fromkeys(_BINARY, _binary),
    **dict.fromkeys(_ACTIVATIONS, _activation),
    **dict.fromkeys([ir.Sdpa, ir.SdpaSliding, ir.FlashAttention], _attention),
}
# These rules also depend on the values' names, so their results are not shared.
_BY_NAME = {_rope, _cache, _attention}
