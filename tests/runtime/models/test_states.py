"""One's own decoding loop, hidden states, a model's graph in a session, and copies."""

import copy
import gc
import multiprocessing
import pickle
import random
import shutil
import weakref
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opwire
import opwire_graph as ir
from helpers.graphs import graph
from helpers.model_samples import (
    DOT_MODEL,
    LLAMA,
    expected,
    one_token_at_a_time,
    sample,
)
from helpers.opwire_command import invoke

COPIES = [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]


def close(found, wanted):
    assert_allclose(found, wanted, rtol=0, atol=1e-3)


@pytest.mark.parametrize("name", ["gemma3", "qwen2"])
def test_states_that_take_turns_step_back_and_fork(name, backend):
    ids, logits = expected(sample(name))
    model, rng = opwire.load_model(sample(name), backend=backend), random.Random(0)
    states = [model.start() for _ in range(3)]
    for _ in range(40):
        state = states[i := rng.randrange(3)]
        if rng.random() < 0.3:
            state = states[i] = copy.copy(rng.choice(states))
        state.rewind(start := rng.randint(0, min(len(state.ids), len(ids) - 1)))
        end = min(start + rng.choice([1, 1, 3, 9]), len(ids))
        close(state.feed(ids[start:end]), logits[end - 1])
        assert state.ids == tuple(ids[:end])
        other = model.start() if rng.random() < 0.5 else None
        other.feed([3, 4, 5]) if other else next(model.generate([3, 4, 5], 1))


def test_a_state_crosses_long_ropes_threshold():
    path = sample("phi3-longrope")
    (ids, logits), (_, short) = expected(path), expected(path, "short_logits")
    model = opwire.load_model(path)
    first, second = model.start(), model.start()
    close(first.feed(ids[:5]), short[4])
    second.feed(ids[:9])
    close(second.feed(ids[9:]), logits[-1])
    close(first.feed(ids[5:7]), short[6])


def test_a_refused_feed_changes_nothing():
    ids, logits = expected(LLAMA)
    state = opwire.load_model(LLAMA, context=6).start()
    state.feed(ids[:4])
    for bad in [], [512], ids[4:7], "text":
        with pytest.raises(opwire.OpwireError):
            state.feed(bad)
    with pytest.raises(opwire.InvalidInput, match="length is 5, but it holds 4 ids"):
        state.rewind(5)
    close(state.feed(ids[4:6]), logits[5])


def test_a_dropped_state_frees_its_cache():
    model = opwire.load_model(LLAMA)
    (state := model.start()).feed([1, 2, 3])
    blocks = [weakref.ref(block) for _, block in state._cached.caches.blocks.values()]
    del state
    model.start().feed([1])
    gc.collect()
    assert blocks and not any(block() is not None for block in blocks)


@pytest.mark.parametrize("is_stepwise", [False, True])
def test_values(is_stepwise, backend):
    ids, logits = expected(LLAMA)
    own = one_token_at_a_time(opwire.extract_graph(LLAMA)) if is_stepwise else None
    model = opwire.load_model(LLAMA, graph=own, backend=backend)
    names = ["model.embed_tokens", "model.layers.1", "model.norm", "model.norm.weight"]
    embedded, last, normed, gain = model.values(ids, names).values()
    tensors = opwire.open_gguf(LLAMA).tensors
    assert_array_equal(embedded, tensors["token_embd.weight"].to_numpy()[ids])
    close(normed @ tensors["output.weight"].to_numpy().T, logits)
    close(last / np.sqrt((last * last).mean(1, keepdims=True) + 1e-5) * gain, normed)
    keys = model.values(ids, "model.layers.0.self_attn.keys")
    assert [len(rows) for rows in keys.values()] == [len(ids)]
    with pytest.raises(opwire.UnknownValue, match="no node produces 'layer 9'"):
        model.values(ids, ["layer 9"])
    close(model.logits(ids), logits)


@pytest.mark.parametrize(
    "path", [LLAMA, DOT_MODEL, sample("gemma3"), sample("phi3-partial")], ids=str
)
def test_a_models_graph_takes_its_weights_from_the_file(path):
    ids, logits = expected(path)
    opened = (opwire.open_dot_model if path == DOT_MODEL else opwire.open_gguf)(path)
    for weights in str(path), opened:
        session = opwire.Session(opwire.extract_graph(path), weights=weights)
        fed = [session.run({"input_ids": [i]})["logits"].ravel() for i in ids[:4]]
        close(fed, logits[:4])


def test_the_command_binds_them_too(tmp_path):
    ids, logits = expected(LLAMA)
    (tmp_path / "m.graph").write_bytes(ir.serialize(opwire.extract_graph(LLAMA)))
    np.save(tmp_path / "ids.npy", ids)
    given = "--input", f"input_ids={tmp_path / 'ids.npy'}", "-o", tmp_path / "out.npy"
    assert (
        invoke("run", tmp_path / "m.graph", "--weights", LLAMA, *given).exit_code == 0
    )
    close(np.load(tmp_path / "out.npy"), logits)


@pytest.mark.parametrize("duplicate", COPIES)
@pytest.mark.parametrize("path", [LLAMA, DOT_MODEL], ids=str)
def test_models_and_states_are_copied_with_their_settings(duplicate, path):
    ids, logits = expected(path)
    own = one_token_at_a_time(opwire.extract_graph(path))
    model = opwire.load_model(path, graph=own, backend="numpy", context=50)
    twin = duplicate(model)
    assert (twin.graph, twin.backend, twin.context) == (own, "numpy", 50)
    close(twin.logits(ids), logits)
    (state := model.start()).feed(ids[:3])
    close(duplicate(state).feed(ids[3:6]), logits[5])
    close(state.feed(ids[3:4]), logits[3])


@pytest.mark.parametrize("duplicate", COPIES)
def test_a_copied_session_goes_on_by_itself(duplicate, backend):
    ids, logits = expected(LLAMA)
    session = opwire.Session(
        opwire.extract_graph(LLAMA), weights=LLAMA, backend=backend
    )
    session.run({"input_ids": ids[:3]})
    for each in duplicate(session), session:
        close(each.run({"input_ids": ids[3:]})["logits"], logits[3:])


@pytest.mark.parametrize("duplicate", COPIES)
def test_a_copied_session_draws_what_the_original_would(duplicate):
    sampler = graph((ir.Sample(ir.Temperature(1.0)), "x", "y"))
    session, inputs = opwire.Session(sampler, seed=3), {"x": np.zeros((9, 99), "f4")}
    session.run(inputs)
    assert_array_equal(duplicate(session).run(inputs)["y"], session.run(inputs)["y"])


def test_a_session_on_a_loaded_program_pickles(tmp_path):
    b = opwire.Builder("p")
    x = b.input("x", opwire.TensorSpec((2,), "float32"))
    b.output(b.add(x, b.constant("c", np.float32([1, 2]))), name="y")
    b.build().save(tmp_path / "p.opw")
    data = pickle.dumps(opwire.Session(opwire.load_program(tmp_path / "p.opw")))
    (tmp_path / "p.opw").unlink()
    assert pickle.loads(data).run({"x": [1.0, 1.0]})["y"].tolist() == [2, 3]


def test_a_model_goes_to_another_process(monkeypatch, tmp_path):
    monkeypatch.chdir(LLAMA.parent)
    model = opwire.load_model(LLAMA.name)
    monkeypatch.chdir(tmp_path)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(model.complete, "Hi", 4).result() == model.complete("Hi", 4)


def test_a_pickled_model_needs_its_own_file(tmp_path):
    model = opwire.load_model(path := shutil.copy(LLAMA, tmp_path / "m.gguf"))
    data = pickle.dumps(model)
    path.unlink()
    with pytest.raises(opwire.FileError, match="a pickled model names its file"):
        pickle.dumps(model)
    assert copy.deepcopy(model).complete("Hi", 2) == model.complete("Hi", 2)
    shutil.copy(sample("qwen2"), path)
    with pytest.raises(opwire.FileError, match="has changed since it was loaded"):
        pickle.loads(data)
