"""Add up the memory that a plan's run can need."""

from opwire._plan.plan import Plan, Usage

# Measured with tracemalloc on CPython 3.11, for a session that plans and runs.
_BASE_BYTES = 48 << 10
_BYTES_PER_NODE = 900
_BYTES_PER_VALUE = 900


def measure(plan: Plan, nodes: int, scratch: int, weights: int) -> Usage:
    """`scratch` and `weights` are the backend's, and `nodes` all of the graph's."""
    specs = plan.specs
    rows = [specs[buffer.owner] for buffer in plan.buffers_of("cache")]
    return Usage(
        inputs=sum(specs[name].nbytes for name in plan.inputs),
        arena=plan.arena_bytes or 0,
        scratch=scratch,
        caches=sum(s.nbytes // s.shape[0] for s in rows) * plan.window.context,
        outputs=sum(specs[name].nbytes for name in plan.outputs),
        weights=weights + sum(b.nbytes for b in plan.buffers_of("constant")),
        bookkeeping=_BASE_BYTES
        + _BYTES_PER_NODE * nodes
        + _BYTES_PER_VALUE * len(specs),
    )
