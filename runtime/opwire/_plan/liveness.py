"""Decide which values share a buffer, and for which steps each buffer is needed."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import opwire_graph as ir
from opwire._base.pickles import public
from opwire._ops import definition_of
from opwire._ops.shapes import axis_order
from opwire._ops.staging import Order
from opwire._plan.layouts import RESHAPES, is_in_order, native_order, reshaped_order
from opwire._plan.wiring import Step
from opwire._tensors.spec import Shape, TensorSpec

_VIEWS = (ir.Transpose, ir.Permute, *RESHAPES)


@public
@dataclass(slots=True, eq=False)
class Buffer:
    """Memory for a value, its views, and the results that overwrite it."""

    owner: str  # the first value in it; for a constant, the one that stays
    kind: Literal["input", "weight", "constant", "cache", "result"]
    nbytes: int
    first: int  # inputs are step 0, and nodes count from 1
    last: int


@public
@dataclass(frozen=True, slots=True)
class Sharing:
    """Where each value lives."""

    buffers: dict[str, Buffer] = field(default_factory=dict)
    views: set[str] = field(default_factory=set)  # the results that take no work
    orders: dict[str, tuple[int, ...]] = field(default_factory=dict)  # unless row-major

    def set_order(self, name: str, shape: Shape, order: Order) -> None:
        if order and not is_in_order(shape, order, None):
            self.orders[name] = order

    def is_arranged(self, name: str) -> bool:
        """Whether it lies in a buffer that `native_order` has chosen an order for."""
        return name in self.orders and self.buffers[name].owner in self.orders


def last_uses(steps: Sequence[Step], outputs: Collection[str]) -> dict[str, int]:
    """The last step that reads each value. The caller reads outputs after all."""
    uses = {name: time for time, step in enumerate(steps, 1) for name in step.inputs}
    return uses | dict.fromkeys(outputs, len(steps) + 1)


def share_buffers(
    steps: Sequence[Step],
    folded: int,
    specs: Mapping[str, TensorSpec],
    inputs: Collection[str],
    outputs: Collection[str],
    arranges: bool = False,
) -> Sharing:
    """Assign buffers. The first `folded` steps run once, so their results persist.

    With `arranges`, results lie in the order that suits the native backend.
    """
    end, last_use = len(steps) + 1, last_uses(steps, outputs)
    sharing = Sharing()
    buffers = sharing.buffers
    buffers.update({n: Buffer(n, "input", specs[n].nbytes, 0, end) for n in inputs})
    produced = {name for step in steps for name in step.outputs}
    for name in last_use:
        if name not in produced and name not in buffers:
            buffers[name] = Buffer(name, "weight", specs[name].nbytes, 0, end)

    for time, step in enumerate(steps, 1):
        for name in step.outputs:
            if definition_of(step.op).stateful:
                buffer = Buffer(name, "cache", specs[name].nbytes, 0, end)
            elif viewed := _viewed(step, specs, sharing):
                buffer = viewed
            else:
                if arranges and time > folded:
                    images = {
                        n: sharing.orders[n]
                        for n in step.inputs
                        if sharing.is_arranged(n)
                    }
                    order = native_order(step, specs, images)
                    sharing.set_order(name, specs[name].shape, order)
                buffer = _overwritable(step, time, specs, sharing) or Buffer(
                    name, "result", specs[name].nbytes, time, time
                )
                if len(step.outputs) == 1 and 0 in specs[name].shape:
                    sharing.views.add(name)  # it only lends its lengths, or checks them
            buffer.last = max(buffer.last, last_use.get(name, time))
            buffers[name] = buffer
        if time == folded:
            _keep_constants(steps[:folded], end, sharing)
    return sharing


def _viewed(
    step: Step, specs: Mapping[str, TensorSpec], sharing: Sharing
) -> Buffer | None:
    """The operand's buffer, if the step's result can be a view of it."""
    if type(step.op) not in _VIEWS:
        return None
    x, shape = step.inputs[0], specs[step.outputs[0]].shape
    if isinstance(step.op, ir.Transpose | ir.Permute):
        axes = axis_order(step.op)
        before = sharing.orders.get(x, range(len(axes)))
        sharing.set_order(step.outputs[0], shape, tuple(before[axis] for axis in axes))
    elif x in sharing.orders:
        reshaped, is_view = reshaped_order(specs[x].shape, sharing.orders[x], shape)
        if not (is_view and sharing.is_arranged(x)):
            return None
        sharing.set_order(step.outputs[0], shape, reshaped)
    sharing.views.add(step.outputs[0])
    return sharing.buffers[x]


def _overwritable(
    step: Step, time: int, specs: Mapping[str, TensorSpec], sharing: Sharing
) -> Buffer | None:
    """An operand's buffer that the step may write its result into."""
    for name in step.inputs[: definition_of(step.op).in_place]:
        buffer = sharing.buffers[name]
        if (
            buffer.kind == "result"  # all others outlive the run
            and buffer.last == time  # no later step or output needs it, or a view of it
            and sharing.orders.get(name) == sharing.orders.get(step.outputs[0])
            and len(step.outputs) == 1
            and specs[name] == specs[step.outputs[0]]
            # Another operand could read it in another order.
            and [sharing.buffers[other] for other in step.inputs].count(buffer) == 1
        ):
            return buffer
    return None


def _keep_constants(folded: Sequence[Step], end: int, sharing: Sharing) -> None:
    for name in [name for step in reversed(folded) for name in step.outputs]:
        buffer = sharing.buffers[name]
        is_left = buffer.kind == "result" and buffer.last > len(folded)
        if is_left and name not in sharing.views:
            buffer.owner, buffer.kind, buffer.last = name, "constant", end
