"""The memory promise: never exceeded, and not padded."""

import gc
import itertools
import re
import subprocess
import sys
import tracemalloc
from functools import reduce
from pathlib import Path

import numpy as np
import pytest

import opwire
import opwire_graph as ir
from helpers.graphs import graph, run_op
from helpers.locations import DATA
from helpers.odd_shapes import odd_cases
from helpers.op_cases import op_cases
from helpers.random_graphs import assert_matches, random_program
from helpers.random_networks import random_network, random_quantized_network
from opwire._inspect.subject import open_subject
from opwire._run import executor
from opwire._tensors.tensor import from_array

SLACK, SLACK_PER_NAME = 768 << 10, 1 << 10  # as docs/planning.md states
OUTLIVING = 32 << 10  # bytes that a finished session may leave in small caches


def traced(work):
    """What `work` returns, the most bytes that it held, and those still held."""
    gc.collect(0)
    tracemalloc.start()
    try:
        return work(), *reversed(tracemalloc.get_traced_memory())
    finally:
        tracemalloc.stop()


def check_promise(program, inputs, **options):
    """Make a session and run it twice, against the plan. Gives the results."""

    def work():
        session = opwire.Session(program, seed=0, **options)
        session.run(inputs)
        session.reset()
        return session.run(inputs)

    specs = {name: opwire.TensorSpec(a.shape, a.dtype) for name, a in inputs.items()}
    promised = opwire.plan(program, inputs=specs, **options).peak_memory_bytes
    results, used, left = traced(work)
    if left - sum(array.nbytes for array in results.values()) > OUTLIVING:
        # One of the interpreter's tables was rebuilt, and tracemalloc never saw the old
        # one. That does not happen twice in a row, as a leak of ours would.
        results, used, _ = traced(work)
    used += sum(array.nbytes for array in inputs.values())
    nodes = getattr(program, "graph", program).nodes
    slack = SLACK + SLACK_PER_NAME * sum(len(n.inputs + n.outputs) for n in nodes)
    assert used <= promised <= 1.25 * used + slack, (used, promised, program)
    return results


@pytest.fixture(scope="module", autouse=True)
def _settled_interpreter():
    """Keep the interpreter's own allocations out of the measurements.

    Those are its modules, and its table of interned strings. NumPy interns and drops a
    name for each strided view, so in time the table is built anew: megabytes, once many
    tests have run. Having that happen now leaves it room for tens of thousands more.
    """
    run_op(ir.Quantize(ir.DType.Q8_0), np.ones(32, "f4"), seed=0)

    def fill_the_table():
        for n in itertools.count():
            sys.intern(f"spare {n}")
            if tracemalloc.get_traced_memory()[0] > 100_000:
                return

    traced(fill_the_table)


@pytest.mark.parametrize("lengths", [(3, 4, 8), (16, 100, 200)], ids=["small", "large"])
def test_random_graphs_keep_the_promise_and_give_plain_numpys_results(lengths, backend):
    for seed in range(100 if max(lengths) < 10 else 40):
        program, inputs, expected = random_program(seed, lengths, nodes=12)
        results = check_promise(program, inputs, backend=backend, rewrite=seed % 3 > 0)
        assert_matches(results, expected)


@pytest.mark.parametrize(("seed", "dtype"), [(0, "f4"), (1, "f2")])
def test_every_op_keeps_the_promise(seed, dtype):
    for op, operands, count in op_cases(seed):
        inputs = {
            f"x{index}": x.astype(dtype) if x.dtype.kind == "f" else x
            for index, x in enumerate(operands)
        }
        nodes = graph((op, " ".join(inputs), " ".join("yzw"[:count])))
        check_promise(nodes, inputs, backend="numpy")


@pytest.mark.parametrize("seed", range(3))
def test_every_op_keeps_the_promise_at_odd_shapes(seed):
    for nodes, inputs in odd_cases(seed):
        try:
            check_promise(nodes, inputs, backend="numpy")
        except opwire.InvalidInput as error:
            if not re.search("singular|divided by zero", str(error)):
                raise


def _attention(b, x):
    return b.sdpa(x, x, x, num_heads=1, kv_heads=1, head_dim=8, causal=True)


def _twenty_steps(b, x):
    return reduce(lambda v, _: b.relu(v + x), range(20), x)


@pytest.mark.parametrize(
    ("build", "shapes"),
    [
        (_attention, [(128, 8)]),  # its scores outnumber every value
        (lambda b, x, g, u: b.silu(x @ g) * (x @ u), [(64, 129, 1), (1, 64), (1, 64)]),
        (_twenty_steps, [(4096, 256)]),
    ],
)
def test_scratch_and_outputs_are_not_held_together(build, shapes, backend):
    b = opwire.Builder("lopsided")
    inputs = {f"x{n}": np.ones(shape, "f4") for n, shape in enumerate(shapes)}
    values = [b.input(name, opwire.TensorSpec(x.shape)) for name, x in inputs.items()]
    b.output(build(b, *values))
    check_promise(b.build(), inputs, backend=backend)


def test_a_product_that_is_summed_in_blocks_keeps_the_promise():
    x = np.ones((300, 33_000), "f4")
    check_promise(graph((ir.Matmul(), "x x", "y")), {"x": x}, backend="numpy")


def test_a_long_weight_is_converted_with_no_temporary():
    weights = {"w": from_array("w", np.ones(300_000, "f2"))}
    nodes = graph((ir.Mul(), "x w", "y"))
    check_promise(nodes, {"x": np.ones(1, "f4")}, weights=weights, backend="numpy")


@pytest.mark.parametrize("dtype", list(ir.DType), ids=lambda dtype: dtype.name)
def test_dequantizing_keeps_the_promise(dtype):
    blocks = run_op(ir.Quantize(dtype), np.ones((200, 512), "f4"))
    check_promise(graph((ir.Dequantize(), "x", "y")), {"x": blocks})


@pytest.mark.parametrize("name", ["llama-tied-f16", "llama-gqa-f32"])
def test_a_decoder_counts_its_caches_and_its_dequantized_weights(name, backend):
    model = open_subject(str(DATA / f"gguf/{name}.gguf"))
    inputs = {"input_ids": np.arange(24), "pos": np.arange(24)}
    check_promise(model.graph, inputs, weights=model.weights, backend=backend)


def test_a_long_chain_counts_its_bookkeeping(backend):
    b = opwire.Builder("chain")
    x = b.input("x", opwire.TensorSpec((2, 2)))
    for _ in range(200):
        x = b.relu(b.transpose(x @ x) + x)
    b.output(x)
    check_promise(b.build(), {"x": np.zeros((2, 2), "f4")}, backend=backend)


def test_a_limit_holds_over_runs_of_different_sizes():
    limit = 3 << 20
    b = opwire.Builder("relu", opwire.Contract(max_memory_bytes=limit))
    b.output(b.relu(b.input("x", opwire.TensorSpec(("n",)))))
    session = opwire.Session(b.build())
    x = np.ones(170_000, "f4")

    def work():
        for size in (*range(1000, 170_000, 13_000), 170_000, 5, 169_000):
            session.run({"x": x[:size]})

    assert traced(work)[1] + x.nbytes <= limit
    with pytest.raises(opwire.ResourceLimitExceeded, match="limit of 3,145,728"):
        session.run({"x": np.ones(200_000, "f4")})


@pytest.mark.parametrize("is_folded", [False, True])
def test_a_limit_holds_over_runs_for_different_outputs(backend, is_folded):
    limit = (5 if is_folded else 3) << 19
    b = opwire.Builder("heads", opwire.Contract(max_memory_bytes=limit))
    x = b.relu(b.input("x", opwire.TensorSpec((512,))))  # a step for C in any case
    for n in range(8):
        w = b.weight(f"w{n}", opwire.TensorSpec((256, 512)))
        b.output(b.matmul(x, b.relu(w) if is_folded else w), f"y{n}")
    halves = {f"w{n}": from_array("w", np.full((256, 512), n, "f2")) for n in range(8)}
    session = opwire.Session(b.build(), weights=halves, backend=backend, threads=1)

    def work():
        for n in [*range(8), 0, 7, 1]:
            [y] = session.run({"x": np.ones(512, "f4")}, [f"y{n}"]).values()
            assert (y == 512 * n).all()

    assert traced(work)[1] <= limit


def test_a_limit_counts_the_scratch_that_an_earlier_run_left():
    limit = 9 << 20
    session = opwire.Session(
        graph((ir.Matmul(), "x w", "y"), (ir.Relu(), "z", "r")),
        weights={"w": np.ones((4, 1024), "f4")},
        threads=1,
        contract=opwire.Contract(max_memory_bytes=limit),
    )

    def work():
        for rows, length in (500, 1), (1, 550_000):
            session.run({"x": np.ones((rows, 1024), "f4"), "z": np.ones(length, "f4")})

    assert traced(work)[1] <= limit


def test_a_limit_is_checked_before_anything_is_allocated():
    b = opwire.Builder("huge", opwire.Contract(max_memory_bytes=1 << 20))
    ones = b.constant("ones", np.ones((2000, 1), "f4"))
    b.output(b.input("x", opwire.TensorSpec(())) + b.matmul(ones, ones))
    session = opwire.Session(b.build())

    def work():
        with pytest.raises(opwire.ResourceLimitExceeded, match="over the memory limit"):
            session.run({"x": 1.0})

    assert traced(work)[1] < 100_000


RESIDENT = """
import sys, numpy as np, opwire

def status(key):
    with open("/proc/self/status") as file:
        return next(1024 * int(line.split()[1]) for line in file if key in line)

def mlp(width):
    b = opwire.Builder("mlp")
    x = b.input("x", opwire.TensorSpec(("rows", width)))
    for layer in range(3):
        w = b.weight(f"w{layer}", opwire.TensorSpec((width, width)))
        x = b.silu(b.matmul(x, w))
    b.output(x)
    return b.build(), {f"w{n}": np.ones((width, width), "f4") for n in range(3)}

small, large = mlp(8), mlp(1536)
opwire.Session(small[0], weights=small[1], backend="native").run({"x": [[1] * 8]})
plan = opwire.plan(large[0], {"rows": 512}, weights=large[1], backend="native")
assert {step.runs for step in plan.steps} == {"native"}
before = status("VmRSS")
session = opwire.Session(large[0], weights=large[1], backend="native")
session.run({"x": np.ones((512, 1536), "f4")})
print(status("VmHWM") - before, plan.peak_memory_bytes)
"""


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="needs Linux")
def test_a_native_run_keeps_the_promise_by_resident_size():
    output = subprocess.check_output([sys.executable, "-c", RESIDENT])
    used, promised = map(int, output.split())
    assert used <= promised <= 1.25 * used + SLACK


def test_random_networks_keep_the_promise(backend):
    for seed in range(25):
        check_promise(*random_network(seed, side=12 + 3 * seed), backend=backend)


def test_random_quantized_networks_keep_the_promise(backend):
    for seed in range(12):
        check_promise(*random_quantized_network(seed), backend=backend)


def test_each_length_is_planned_once(monkeypatch):
    b = opwire.Builder("lengths")
    b.output(b.relu(b.input("x", opwire.TensorSpec(("n",)))) + 1, "y")
    session, plans, make_plan = opwire.Session(b.build()), [], executor.make_plan
    monkeypatch.setattr(
        executor, "make_plan", lambda *a: plans.append(a) or make_plan(*a)
    )
    for n in [*range(50, 3000, 50)] * 2:  # the arena grows under the earlier plans
        assert session.run({"x": np.full(n, n, "f4")})["y"].tolist() == [n + 1] * n
    assert len(plans) == 59
