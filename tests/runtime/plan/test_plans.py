"""Lifetimes, sharing, placement, rewrites, contracts and records."""

import hashlib
import itertools
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl

import opwire
import opwire_graph as ir
from helpers.graphs import graph
from helpers.random_graphs import random_program
from opwire import Contract, TensorSpec

SQUARE = TensorSpec((8, 8))


def planned(*nodes, **options):
    inputs = {"x": SQUARE}
    return opwire.plan(graph(*nodes), inputs=inputs, backend="numpy", **options)


def test_each_value_has_its_bytes_uses_and_buffer():
    plan = planned(
        (ir.Relu(), "x", "a"),  # an input is never overwritten
        (ir.Tanh(), "a", "b"),
        (ir.Transpose([1, 0]), "b", "c"),
        (ir.Add(), "b c", "d"),  # c would read b in another order
        (ir.Reshape([64]), "d", "e"),
        (ir.Softmax(), "d", "f"),  # the view e is still live
        (ir.Transpose([1, 0]), "f", "g"),
        (ir.Reshape([64]), "g", "h"),  # which must copy
        (ir.Mul(), "e h", "y"),
    )
    found = {n: (v.first_use, v.last_use, v.buffer) for n, v in plan.values.items()}
    assert found == {
        "x": (0, 9, "x"),
        "a": (1, 2, "a"),
        "b": (2, 4, "a"),
        "c": (3, 4, "a"),
        "d": (4, 6, "d"),
        "e": (5, 9, "d"),
        "f": (6, 7, "f"),
        "g": (7, 8, "f"),
        "h": (8, 9, "h"),
        "y": (9, 9, "d"),
    }
    assert {value.nbytes for value in plan.values.values()} == {256}
    assert (plan.reused_buffers, plan.arena_bytes) == (5, 4 * 256)


def test_buffers_that_live_together_never_overlap():
    ratios = []
    for seed in range(60):
        plan = opwire.plan(random_program(seed, (3, 16, 40), nodes=30)[0])
        placed = [v for v in plan.values.values() if v.offset is not None]
        for a, b in itertools.combinations(placed, 2):
            meet = a.first_use <= b.last_use and b.first_use <= a.last_use
            overlap = a.offset < b.offset + b.nbytes and b.offset < a.offset + a.nbytes
            assert a.buffer == b.buffer or not (meet and overlap)
        assert all(v.offset + v.nbytes <= plan.arena_bytes for v in placed)
        ratios.append(plan.arena_bytes / plan.lower_bound_bytes)
    assert min(ratios) >= 1 and np.mean(ratios) < 1.05


def test_results_are_never_overwritten_and_threads_may_share_a_session():
    b = opwire.Builder("double")
    x = b.input("x", TensorSpec(["n"]))
    b.output(b.relu(x + x), name="y")
    session, sizes = opwire.Session(b.build()), [*range(20)] * 10
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda n: session.run({"x": [n] * n})["y"], sizes))
    assert [y.tolist() for y in results] == [[2 * n] * n for n in sizes]


def test_a_deep_graph_needs_no_recursion_and_a_cycle_is_named():
    chain = [(ir.Relu(), f"v{n}", f"v{n + 1}") for n in range(3000)]
    assert opwire.Session(graph(*chain)).run({"v0": 2.0}) == {"v3000": 2}
    with pytest.raises(opwire.InvalidGraph, match=r"in a cycle: .* feeds \.\.\. feeds"):
        opwire.Session(graph(*chain, (ir.Relu(), "v3000", "v0")))
    with pytest.raises(opwire.InvalidGraph) as caught:
        planned((ir.Add(), "x b", "a"), (ir.Relu(), "x", "c"), (ir.Tanh(), "a", "b"))
    assert caught.value.actual == ["nodes[0] (Add -> 'a')", "nodes[2] (Tanh -> 'b')"]
    with pytest.raises(opwire.UnknownValue, match=r"nodes\[1\].*missing inputs: 'b'"):
        planned((ir.Relu(), "x", "a"), (ir.Add(), "a b", "y"))


def block(b, x):
    rng = np.random.default_rng(0)
    gain = b.constant("gain", rng.random(8, np.float32))
    w, u, v = (b.constant(name, rng.random((8, 8), np.float32) - 0.5) for name in "wuv")
    q = b.matmul(b.rms_norm(x, gain + 1, 1e-5), w)
    h = x + b.sdpa(q, q, q, num_heads=2, kv_heads=2, head_dim=4, causal=True)
    n = b.rms_norm(h, gain, 1e-5)
    y = b.silu(b.matmul(n, u)) * b.matmul(n, v)
    b.matmul(y, u), b.matmul(y, v), b.tanh(y)  # dead
    return h * b.gelu(y, approximate=False)


def test_rewrites_drop_fold_and_fuse_and_keep_the_results(backend):
    b = opwire.Builder("block")
    b.output(block(b, b.input("x", SQUARE)), name="y")
    program = b.build()
    assert [(s.op, s.runs) for s in opwire.plan(program, backend="numpy").steps] == [
        ("Add", "folded"),
        *[(op, "numpy") for op in ("FusedNormMatmul", "FlashAttention")],
        *[(op, "numpy") for op in ("FusedSkipNorm", "FusedSwiGlu", "GeGlu")],
    ]
    written = [type(node.op).__name__ for node in program.graph.nodes]
    assert [s.op for s in opwire.plan(program, rewrite=False).steps] == written
    plain = opwire.Session(program, backend="numpy", rewrite=False)
    for rewrite in True, False:
        session = opwire.Session(program, backend=backend, rewrite=rewrite)
        for x in np.random.default_rng(1).normal(size=(3, 8, 8)):
            expected = plain.run({"x": x})["y"]
            np.testing.assert_allclose(session.run({"x": x})["y"], expected, 1e-5, 1e-5)


def test_a_value_that_others_need_is_not_fused_away_and_a_draw_is_not_folded():
    gated = (ir.Silu(), "x", "s"), (ir.Mul(), "s x", "y"), (ir.Relu(), "s", "z")
    assert [step.op for step in planned(*gated).steps] == ["Silu", "Mul", "Relu"]
    draw = graph((ir.Sample(ir.Temperature(1)), "w", "y"))
    session = opwire.Session(draw, weights={"w": np.zeros(1000, "f4")}, seed=0)
    assert session.run({})["y"] != session.run({})["y"]


def test_a_folded_constant_is_right_for_whichever_outputs_are_asked():
    nodes = graph(
        (ir.Add(), "w w", "a"), (ir.Add(), "a w", "b"), (ir.Add(), "b x", "y")
    )
    session = opwire.Session(nodes, weights={"w": [1.0]})
    for name, value in ("y", 13), ("a", 2), ("y", 13), ("b", 3), ("a", 2):
        assert session.run({"x": [10.0]}, [name])[name].tolist() == [value]


def limited(limit):
    b = opwire.Builder("limited", Contract(max_memory_bytes=limit))
    b.output(b.relu(b.input("x", TensorSpec(["m", "n"]))), name="y")
    return b.build()


def test_a_limit_is_exact_and_needs_every_symbol():
    dims = {"m": 100, "n": 100}
    peak = opwire.plan(limited(None), dims).peak_memory_bytes
    assert opwire.plan(limited(peak), dims).claim("within_memory_limit").value is True
    with pytest.raises(opwire.ResourceLimitExceeded) as caught:
        opwire.plan(limited(peak - 1), dims)
    assert (caught.value.expected, caught.value.actual) == (peak - 1, peak)
    with pytest.raises(opwire.ContractViolation, match="without a number for 'n'"):
        opwire.plan(limited(peak), {"m": 1})
    with pytest.raises(opwire.UnknownValue, match="no input has the dimension 'k'"):
        opwire.plan(limited(None), {"k": 1})
    unbound = opwire.plan(limited(None), {"m": 1})
    assert (unbound.peak_memory_bytes, unbound.values["y"].nbytes) == (None, None)
    assert unbound.claim("unbound_dimensions") == (
        "unbound_dimensions",
        ["n"],
        "proven",
    )


def test_a_record_has_digests_that_anyone_can_compute():
    nodes = graph((ir.Relu(), "x", "y"))
    session = opwire.Session(nodes, backend="numpy")
    record = session.run_recorded({"x": [-1.0, 2.0]}, digests=True)[1]
    report = json.loads(json.dumps(record.to_dict()))
    framed = b"'y' float32[2]\n" + np.array([0, 2], "<f4").tobytes()
    assert report["output_sha256"] == hashlib.sha256(framed).hexdigest()
    assert report["graph_sha256"] == hashlib.sha256(ir.serialize(nodes)).hexdigest()
    assert report["timestamp"].endswith("+00:00")
    version = {"name": "backend_version", "value": np.__version__}
    assert version | {"basis": "backend_reported"} in report["claims"]
    assert session.run_recorded({"x": [1.0]})[1].inputs_sha256 is None


def test_deterministic_digests_ignore_blas_threads_and_earlier_runs():
    nodes = graph((ir.Matmul(), "x x", "h"), (ir.Sample(ir.Temperature(1e4)), "h", "y"))
    options = {"contract": Contract(deterministic=True), "backend": "numpy"}
    with pytest.raises(opwire.ContractViolation, match=r"nodes\[1\].*without a seed"):
        opwire.Session(nodes, **options)
    session, digests = opwire.Session(nodes, seed=3, **options), set()
    x = np.random.default_rng(0).normal(size=(301, 2001)).astype("f4")
    for threads in 1, 2, 3:
        with threadpoolctl.threadpool_limits(threads):
            before = threadpoolctl.threadpool_info()
            record = session.run_recorded({"x": x}, ["h", "y"], digests=True)[1]
            assert threadpoolctl.threadpool_info() == before
        digests.add(record.output_sha256)
    assert len(digests) == 1


@pytest.mark.parametrize(("width", "runs"), [(8, "numpy"), (128, "native")])
def test_the_engine_is_not_entered_for_a_tiny_step_or_two(width, runs):
    exp = ir.Unary(ir.UnaryFunction.Exp)  # which has no kernel in C
    nodes = (exp, "x", "a"), (ir.Matmul(), "a w", "b"), (ir.Add(), "b a", "c")
    plan = opwire.plan(
        graph(*nodes, (exp, "c", "y")),
        inputs={"x": TensorSpec((1, width))},
        weights={"w": np.eye(width, dtype="f4")},
        backend="native",
    )
    assert [step.runs for step in plan.steps] == ["numpy", runs, runs, "numpy"]
