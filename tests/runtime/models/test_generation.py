"""Generation: its caches, its stops and its arguments."""

import random
from functools import partial

import numpy as np
import pytest

import opwire
import opwire_graph as ir
from helpers.model_samples import LLAMA, assert_logits, edited, expected, sample
from opwire._run.executor import Executor


def test_generation_follows_the_logits():
    ids, logits = expected(LLAMA)
    model = opwire.load_model(LLAMA)
    tokens = list(model.generate(ids, max_tokens=8, ignore_eos=True))
    assert tokens[0] == logits[-1].argmax()
    assert tokens == list(model.logits([*ids, *tokens])[len(ids) - 1 : -1].argmax(-1))


def test_interleaved_calls_do_not_disturb_one_another():
    model = opwire.load_model(LLAMA)
    prompts = [1, 5, 9], [1, 300]
    alone = [list(model.generate(p, 6, ignore_eos=True)) for p in prompts]
    together = zip(
        *(model.generate(p, 6, ignore_eos=True) for p in prompts), strict=True
    )
    assert list(together) == list(zip(*alone, strict=True))


def test_sampling_draws_from_the_softmax():
    ids, logits = expected(LLAMA)
    model = opwire.load_model(LLAMA)
    weights = np.exp(logits[0] / 0.7)
    share = weights.max() / weights.sum()
    draws = [next(model.generate(ids[:1], 1, 0.7, True, seed=s)) for s in range(600)]
    spread = (share * (1 - share) / 600) ** 0.5
    assert abs(draws.count(weights.argmax()) / 600 - share) < 4 * spread
    assert draws[5] == next(model.generate(ids[:1], 1, 0.7, True, seed=5))


def test_a_graph_without_caches_sees_the_whole_text():
    def uncached(node):
        if node.op != ir.KvCache():
            return [node]
        pairs = zip(node.inputs, node.outputs, strict=True)
        return [ir.Node(0, ir.Reshape([-1]), [rows], [cache]) for rows, cache in pairs]

    model = opwire.load_model(LLAMA)
    bare = opwire.load_model(LLAMA, graph=edited(model.graph, uncached))
    assert list(bare.generate([1, 7], 6)) == list(model.generate([1, 7], 6))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.logits([512]), "token id 512 is not in 0 to 511"),
        (lambda m: m.logits([-1]), "a token id is -1"),
        (lambda m: m.logits([1.5]), "a token id is 1.5"),
        (lambda m: m.generate("text"), "model.tokenizer.encode makes one from text"),
        (lambda m: m.generate([]), "the prompt is empty"),
        (lambda m: m.generate([1], temperature=-1), "temperature is -1"),
        (lambda m: m.generate([1], top_k=-1), "top_k is -1"),
        (lambda m: m.generate([1], top_p=1.5), "top_p is 1.5, expected .* 0 to 1"),
        (lambda m: m.generate([1], min_p=float("nan")), "min_p is nan"),
        (lambda m: m.generate([1], stop_ids=[600]), "token id 600 is not in"),
        (lambda m: m.logits([1] * 9), "9 tokens do not fit a context of 8"),
        (lambda m: list(m.generate([1], 9, 0, True)), "do not fit a context of 8"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(opwire.OpwireError, match=message):
        call(opwire.load_model(LLAMA, context=8))


@pytest.fixture
def fed(monkeypatch):
    """The ids that reach the graph."""
    ids, run = [], Executor.run

    def spy(self, inputs, *args, **options):
        ids.extend(inputs["input_ids"].tolist())
        return run(self, inputs, *args, **options)

    monkeypatch.setattr(Executor, "run", spy)
    return ids


def test_the_cache_is_reused_only_on_request(fed):
    model = opwire.load_model(LLAMA)
    list(model.generate([1, 5, 9, 4], 1))
    list(model.generate([1, 5, 9, 7, 8], 1, reuse_cache=True))
    list(model.generate([1, 5, 9, 7, 8], 1, reuse_cache=True))
    list(model.generate([1, 5, 9], 1))
    assert fed == [1, 5, 9, 4, 7, 8, 8, 1, 5, 9]


@pytest.mark.parametrize("name", ["qwen2", "phi3-longrope-partial"])
def test_a_reused_cache_changes_nothing(name, backend):
    rng = random.Random(0)
    warm, cold = (opwire.load_model(sample(name), backend=backend) for _ in range(2))
    text = [1]
    for _ in range(8):
        text = text[: rng.randint(1, 16)] + rng.choices(range(48), k=rng.randint(0, 5))
        reply = list(warm.generate(text, 3, reuse_cache=True))
        assert reply == list(cold.generate(text, 3))
        text += reply


def test_an_interrupted_run_leaves_a_usable_cache(monkeypatch):
    ids, logits = expected(LLAMA)
    model, run = opwire.load_model(LLAMA), Executor.run

    def interrupted(*args, **options):
        run(*args, **options)
        raise KeyboardInterrupt

    list(model.generate(ids[:5], 2))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Executor, "run", interrupted)
        next(model.generate(ids, reuse_cache=True))
    assert next(model.generate(ids, reuse_cache=True)) == logits[-1].argmax()


def test_long_rope_changes_its_factors_in_mid_generation():
    model = opwire.load_model(sample("phi3-longrope"), backend="numpy")
    text = list(expected(sample("phi3-longrope"))[0][:9])
    for token in list(model.generate(text, 8)):
        assert token == model.logits(text)[-1].argmax()
        text.append(token)


def test_a_stop_token_ends_the_text_and_is_not_yielded():
    model = opwire.load_model(LLAMA)
    tokens = list(model.generate([1, 5], 6, ignore_eos=True))
    stopped = model.generate([1, 5], 6, ignore_eos=True, stop_ids=[tokens[3]])
    assert list(stopped) == tokens[: tokens.index(tokens[3])]


def test_a_memory_limit_shrinks_batches_and_then_refuses(backend):
    ids, logits = expected(LLAMA)
    load = partial(opwire.load_model, LLAMA, backend=backend)
    least, some = (load().plan(tokens).peak_memory_bytes for tokens in (1, 5))
    for limit in least, some:
        model = load(max_memory_bytes=limit)
        assert_logits(model, ids, logits)
        assert next(model.generate(ids)) == logits[-1].argmax()
    with pytest.raises(opwire.ResourceLimitExceeded, match=f"needs {least:,} bytes"):
        load(max_memory_bytes=least - 1)
    assert load(max_memory_bytes=least - 1, context=32).context == 32
