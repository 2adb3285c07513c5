"""Drafts from the text so far change when tokens come, and never which."""

import numpy as np
import pytest

import opwire
from helpers.locations import PEERS
from helpers.model_samples import DOT_MODEL, LLAMA, sample
from helpers.opwire_command import invoke
from opwire._models.drafts import Drafter
from opwire._models.runner import Runner

CYCLE = [11, 12, 13, 14, 15, 16, 17, 18, 19, 20]


@pytest.fixture
def drafts(monkeypatch):
    """The length of the draft in each run."""
    engine = pytest.importorskip("opwire._run.csrc.engine")
    if engine.instruction_sets() == ["portable"]:
        pytest.skip("the portable kernels check no drafts")
    lengths, next_logits = [], Runner.next_logits

    def recorded(*arguments, draft=()):
        lengths.append(len(draft))
        return next_logits(*arguments, draft=draft)

    monkeypatch.setattr(Runner, "next_logits", recorded)
    return lengths


def test_a_draft_is_what_followed_the_longest_match():
    text = [1, 2, 3, 4, 5, 6, 7, 8, 9, 2, 3, 0, 0, 1, 2, 3]
    assert Drafter(text).draft(room=99) == [4, 5, 6]
    assert Drafter([*CYCLE, *CYCLE[:6]]).draft(99) == [17, 18, 19, 20, 11, 12, 13]
    assert Drafter([*CYCLE, *CYCLE[:6]]).draft(4) == [17, 18, 19]
    assert Drafter([7, 8] * 5).draft(99) == [7, 8, 7, 8, 7, 8, 7]
    assert Drafter(CYCLE).draft(99) == Drafter([5]).draft(99) == []


def tokens_and_logits(model, seed, speculate):
    """Mostly follow a cycle, so that drafts are accepted up to every length."""
    rng, seen = np.random.default_rng(seed), []

    def steer(ids, logits):
        seen.append(logits.tobytes())
        if rng.random() < 0.9:
            logits[CYCLE[len(ids) % len(CYCLE)]] += 100

    tokens = model.complete(
        CYCLE * 2,
        None,
        seed % 2,
        True,
        seed=seed,
        logits_hook=steer,
        speculate=speculate,
    )
    return tokens, seen


@pytest.mark.parametrize("cache_type", ["float32", "float16"])
@pytest.mark.parametrize("seed", [0, 1])
def test_every_logit_keeps_its_bits(drafts, cache_type, seed):
    model = opwire.load_model(LLAMA, context=300, cache_type=cache_type)
    plain = tokens_and_logits(model, seed, False)
    assert drafts == [0] * 280
    drafts.clear()
    assert tokens_and_logits(model, seed, True) == plain
    assert {0, 3, 7} == set(drafts) and len(drafts) < 200


@pytest.mark.parametrize(
    "name", ["gemma3", "qwen2", "qwen3", "phi3-window", "phi3-longrope"]
)
def test_each_family_with_right_and_wrong_drafts(drafts, monkeypatch, name):
    model = opwire.load_model(sample(name), context=64)
    plain = [3, 4, *model.generate([3, 4], 62)]
    rng = np.random.default_rng(0)

    def guess(drafter, room):
        draft = plain[len(drafter._text) :][: min(room, rng.integers(8))]
        return [token if rng.random() < 0.8 else 0 for token in draft]

    monkeypatch.setattr(Drafter, "draft", guess)
    assert [3, 4, *model.generate([3, 4], 62, speculate=True)] == plain
    assert len(set(drafts)) > 5


@pytest.mark.parametrize(("path", "backend"), [(LLAMA, "numpy"), (DOT_MODEL, "auto")])
def test_no_draft_where_a_batch_could_differ(drafts, path, backend):
    model = opwire.load_model(path, backend=backend)
    plain = list(model.generate(CYCLE * 2, 9, ignore_eos=True))
    assert list(model.generate(CYCLE * 2, 9, ignore_eos=True, speculate=True)) == plain
    assert not any(drafts)


def test_a_reply_that_stops_inside_a_draft_leaves_a_usable_cache(drafts):
    model = opwire.load_model(LLAMA)
    plain = list(model.generate(CYCLE, 5, ignore_eos=True))
    next(model.generate(CYCLE * 2, 20, ignore_eos=True, speculate=True))
    assert drafts[-1] == 7
    text = [*CYCLE * 2, 40, 41]
    reused = list(model.generate(text, 5, ignore_eos=True, reuse_cache=True))
    assert reused == list(model.generate(text, 5, ignore_eos=True)) != plain


def test_the_flags(drafts):
    command = "run", LLAMA, "-p", "a b c d " * 4, "-n", "20", "--ignore-eos"
    command += "--cache-type", "float16"
    plain = invoke(*command)
    assert plain.exit_code == 0 and not any(drafts)
    assert invoke(*command, "--speculate").stdout == plain.stdout
    assert any(drafts)


@pytest.mark.external
@pytest.mark.parametrize("kind", ["q8_0", "q4_k_m"])
def test_smollm2_quotes_in_few_runs(drafts, kind):
    model = opwire.load_model(PEERS / f"models/smol-{kind}.gguf")
    notice = "The ferry leaves at nine from the old pier, unless there is fog.\n"
    plain = model.complete(notice * 4, 40)
    drafts.clear()
    assert model.complete(notice * 4, 40, speculate=True) == plain
    assert len(drafts) < len(plain.ids) / 2
