"""`check_finite`, `profile`, and the limit on BLAS's threads."""

import json
import pickle
import re
import threading
from itertools import count

import numpy as np
import pytest
import threadpoolctl

import opwire
import opwire_graph as ir
from helpers.graphs import graph
from helpers.model_samples import LLAMA, expected, rewrite, sample
from helpers.opwire_command import invoke
from opwire._run import executor, watch

CHAIN = graph(
    (ir.Silu(), "x", "gate"),
    (ir.Mul(), "gate x", "square"),
    (ir.Div(), "square d", "ratio"),
    (ir.Softmax(0), "ratio", "y"),
)


@pytest.mark.parametrize(
    ("x", "d", "node", "message"),
    [
        (
            1e30,
            1,
            "nodes[1] (Mul -> 'square')",
            "first inf at [1, 2]; its operands are",
        ),
        (
            0,
            0,
            "nodes[2] (Div -> 'ratio')",
            "at 1 of its 6 values, first nan at [1, 2]",
        ),
        (-1, -0.0, "nodes[2] (Div -> 'ratio')", "first -inf"),
        (np.nan, 1, "nodes[0] (Silu -> 'gate')", "reads NaN or infinity from 'x'"),
        (1, np.nan, "nodes[2] (Div -> 'ratio')", "reads NaN or infinity from 'd'"),
    ],
)
def test_the_first_node_is_named(backend, x, d, node, message):
    xs, ds = np.ones((2, 2, 3), "f4")
    xs[1, 2], ds[1, 2] = x, d
    options = {"weights": {"d": ds}, "backend": backend}
    opwire.Session(CHAIN, **options).run({"x": xs})  # IEEE, without the check
    session = pickle.loads(
        pickle.dumps(opwire.Session(CHAIN, **options, check_finite=True))
    )
    with pytest.raises(opwire.NotFinite, match=re.escape(message)) as caught:
        session.run({"x": xs})
    assert (caught.value.node, caught.value.code) == (node, "not_finite")


def test_folded_nodes_views_and_float16_are_checked():
    nodes = (ir.Mul(), "w w", "folded"), (ir.Add(), "x folded", "y")
    weights = {"w": np.float16([300])}
    session = opwire.Session(graph(*nodes), weights=weights, check_finite=True)
    for _ in range(2):
        with pytest.raises(opwire.NotFinite, match="Mul -> 'folded'"):
            session.run({"x": np.float16([1])})
    session = opwire.Session(graph((ir.Reshape([-1]), "x", "y")), check_finite=True)
    for fine in np.zeros(0, "f4"), np.arange(3):
        assert np.array_equal(session.run({"x": fine})["y"], fine)
    with pytest.raises(opwire.NotFinite, match=r"Reshape -> 'y'.* from 'x'"):
        session.run({"x": np.float32([[np.inf]])})


@pytest.fixture
def damaged(tmp_path):
    name = "blk.1.ffn_up.weight"
    weight = np.array(opwire.open_gguf(LLAMA).tensors[name])
    weight[5, 0] = np.nan
    return rewrite(LLAMA, tmp_path / "nan.gguf", tensors={name: weight})


def test_a_models_damaged_weight_is_found(damaged, backend):
    model = opwire.load_model(damaged, backend=backend, check_finite=True)
    wanted = r"Matmul .* first nan at \[0, 5\].* from 'model\.layers\.1\.mlp\.up_proj"
    with pytest.raises(opwire.NotFinite, match=wanted):
        list(model.generate([1, 2, 3]))


@pytest.mark.parametrize(
    "path", [LLAMA, sample("phi3-longrope")], ids=["llama", "phi3"]
)
def test_watching_a_model_changes_nothing(path, backend):
    ids = expected(path)[0][:6]
    plain = opwire.load_model(path, backend=backend, context=48)
    watched = opwire.load_model(path, backend=backend, context=48, check_finite=True)
    with watched.profile() as profile:  # LongRoPE changes its executor on the way
        tokens = list(watched.generate(ids, 40, ignore_eos=True))
    assert tokens == list(plain.generate(ids, 40, ignore_eos=True))
    [head] = [node for node in profile.nodes if node.outputs == ("logits",)]
    assert (head.op, head.backend, head.calls) == ("Matmul", backend, 40)


def test_a_profile_adds_up_the_runs_inside_its_block(monkeypatch):
    pytest.importorskip("opwire._run.csrc.engine")
    monkeypatch.setattr(watch, "perf_counter", (n * n for n in count()).__next__)
    session = opwire.Session(CHAIN, weights={"d": np.float32(2)}, backend="native")
    x = {"x": np.ones((3, 5000), "f4")}
    before = session.run(x)["y"]
    with session.profile() as both:
        assert np.array_equal(session.run(x)["y"], before)  # 1, 5 and 9 seconds
        with session.profile() as second:
            session.run(x)  # 13, 17 and 21
    session.run(x)
    assert both.nodes == [
        (3, "Softmax", ("y",), "numpy", 2, 30),
        (2, "Div", ("ratio",), "native", 2, 22),
        (1, "SwiGlu", ("square",), "native", 2, 14),
    ]
    assert (both.seconds, second.seconds) == (66, 51)
    assert both.ops[0] == ("Softmax", "numpy", 1, 2, 30)
    assert str(second).splitlines()[1].split() == [
        *("21000.000", "41.2%", "1", "numpy", "Softmax", "3", "y")
    ]


def test_the_commands_on_a_model(damaged):
    np.save(ids := damaged.with_name("ids.npy"), np.arange(3))
    arrays = "--input", f"input_ids={ids}", "-o", damaged.with_name("out.npz")
    result = invoke("run", damaged, *arrays, "--check-finite")
    assert result.exit_code == 1 and not arrays[-1].exists()
    assert re.fullmatch(r"opwire: nodes\[\d+\] \(Matmul .*up_proj.*\n", result.stderr)
    record = json.loads(invoke("run", LLAMA, *arrays, "--profile").stdout)
    assert record["profile"]["nodes"][0]["calls"] == 1

    text = "run", LLAMA, "-p", "hello", "-n", "3", "--ignore-eos"
    result = invoke(*text, "--profile", "--check-finite")
    assert (result.exit_code, result.stdout) == (0, invoke(*text).stdout)
    assert re.search(r" 3  \w+ +Matmul +\d+ +logits\n", result.stderr)
    options = "-p", "4", "-n", "2", "--rounds", "1", "--profile", "--format", "json"
    report = json.loads(invoke("bench", LLAMA, *options).stdout)
    assert max(node["calls"] for node in report["decode"]["profile"]["nodes"]) == 3


def blas_threads():
    found = threadpoolctl.threadpool_info()
    return {each["num_threads"] for each in found if each["user_api"] == "blas"}


@pytest.fixture
def during_steps(monkeypatch):
    """Calls for each run of the NumPy backend to make, with BLAS at four threads."""
    if not blas_threads():
        pytest.skip("threadpoolctl does not know this BLAS")
    calls = []
    bound = executor._Bound
    monkeypatch.setattr(
        executor, "_Bound", lambda tasks, *rest: bound([*tasks, calls.pop()], *rest)
    )
    with threadpoolctl.threadpool_limits(4, "blas"):
        threadpoolctl.OpenBLASController.clear_controlling_thread()
        yield calls
        assert blas_threads() == {4}


def run_softmax(**options):
    nodes = graph((ir.Softmax(0), "x", "y"))
    opwire.Session(nodes, **options).run({"x": np.ones((2, 2), "f4")})


@pytest.mark.parametrize("name", ["auto", "numpy"])
@pytest.mark.parametrize(("threads", "limit"), [(None, 4), (1, 1), (3, 3), (9, 4)])
def test_threads_limit_blas(during_steps, name, threads, limit):
    seen = []
    during_steps.append(lambda _: seen.append(blas_threads()))
    run_softmax(backend=name, threads=threads)
    assert seen == [{limit}]


def test_limits_that_overlap_end_in_any_order(during_steps):
    entered, leave, seen = threading.Event(), threading.Event(), []
    during_steps.append(lambda _: (entered.set(), leave.wait()))
    first = threading.Thread(target=run_softmax, kwargs={"threads": 1})
    first.start()
    entered.wait()

    def outlast(_):
        seen.append(blas_threads())
        leave.set()
        first.join()
        seen.append(blas_threads())

    during_steps.append(outlast)
    run_softmax(threads=2)
    assert seen == [{1}, {2}]
