"""`cache_type="float16"`."""

import copy
import json
import pickle

import numpy as np
import pytest

import opwire
import opwire_graph as ir
from helpers.graphs import graph
from helpers.model_samples import DOT_MODEL, LLAMA, edited, expected, sample
from helpers.opwire_command import invoke


@pytest.mark.parametrize(
    "path",
    [LLAMA, DOT_MODEL, sample("gemma3"), sample("phi3-window")],
    ids=lambda p: p.name,
)
def test_logits_stay_close_in_half_the_memory(path, backend):
    ids, logits = expected(path)
    full = opwire.load_model(path, backend=backend)
    half = opwire.load_model(path, backend=backend, cache_type="float16")
    assert 2 * half.plan().usage["caches"] == full.plan().usage["caches"]
    assert [s.runs for s in half.plan().steps] == [s.runs for s in full.plan().steps]

    state = half.start()
    for found in half.logits(ids), np.stack([state.feed([token]) for token in ids]):
        # float16 keeps one part in 2,048, and a few layers add up a few of those.
        assert 1e-5 < np.abs(found - logits).max() < 2e-3 * np.abs(logits).max()


def test_rows_are_rounded_to_the_nearest(backend):
    ids = expected(LLAMA)[0]
    full = opwire.load_model(LLAMA, backend=backend)
    half = opwire.load_model(LLAMA, backend=backend, cache_type="float16")
    cache = next(n for n in full.graph.nodes if isinstance(n.op, ir.KvCache))
    rows = full.values(ids, cache.outputs)
    for name, found in half.values(ids, cache.outputs).items():
        np.testing.assert_array_equal(found, rows[name].astype("f2"), strict=True)


def test_copies_keep_the_type():
    model = opwire.load_model(LLAMA, cache_type="float16")
    state = model.start()
    state.feed([5, 6, 7])
    twins = copy.copy(state), pickle.loads(pickle.dumps(state))
    logits = state.feed([8])
    for twin in twins:
        np.testing.assert_allclose(twin.feed([8]), logits, atol=1e-5)


def test_refusals():
    with pytest.raises(opwire.InvalidInput, match="expected 'float32' or 'float16'"):
        opwire.load_model(LLAMA, cache_type="q8_0")

    def read_the_keys(node):
        relu = ir.Node(0, ir.Relu(), node.outputs[:1], [f"{node.outputs[0]}!"], None)
        return [node, relu] if isinstance(node.op, ir.KvCache) else [node]

    peeking = edited(opwire.extract_graph(LLAMA), read_the_keys)
    with pytest.raises(opwire.Unsupported, match="other than by attention"):
        opwire.load_model(LLAMA, graph=peeking, cache_type="float16")


def test_sessions_and_plans_take_the_type(backend):
    ids = expected(LLAMA)[0]
    options = {"backend": backend, "cache_type": "float16"}
    model = opwire.load_model(LLAMA, **options)
    session = opwire.Session(model.graph, weights=LLAMA, **options)
    assert np.array_equal(session.run({"input_ids": ids})["logits"], model.logits(ids))
    report = invoke("plan", LLAMA, "--cache-type", "float16", "--format", "json").stdout
    assert json.loads(report)["usage"]["caches"] == model.plan().usage["caches"]


@pytest.mark.parametrize("dtype", ["float16", "int64"])
def test_rows_that_are_not_float32_are_left_alone(dtype):
    nodes = graph((ir.Relu(), "pos", "counted"), (ir.KvCache(), "k v", "keys values"))
    session = opwire.Session(nodes, cache_type="float16")
    rows = np.full((1, 5000), 2049, dtype)
    keys = session.run({"pos": [0], "k": rows, "v": rows})["keys"]
    np.testing.assert_array_equal(keys, rows, strict=True)
