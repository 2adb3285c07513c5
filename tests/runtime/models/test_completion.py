"""Text in and text out, with what is known of a reply."""

import inspect

import numpy as np
import pytest

import opwire
from helpers.model_samples import LLAMA, LLAMA3, expected, with_keys

TEMPLATE = "{% for m in messages %}[{{ m.role }}]{{ m.content }}</s>{% endfor %}"
TEMPLATE += "{% if add_generation_prompt %}[assistant]{% endif %}"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("chat") / "m.gguf"
    keys = {"tokenizer.chat_template": TEMPLATE}
    return opwire.load_model(with_keys(LLAMA, path, keys), context=96)


def log_softmax(logits):
    shifted = logits.astype("f8") - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def test_it_is_generate_with_text(model):
    ids = model.tokenizer.encode("Hello")
    tokens = list(model.generate(ids, 12))
    reply = model.complete("Hello", max_tokens=12)
    assert (reply.ids, reply.finish_reason, reply.prompt_tokens) == (
        tokens,
        "length",
        2,
    )
    assert reply.text == "".join(model.tokenizer.stream(tokens))
    stream = model.stream(ids, 12)
    assert "".join(stream) == reply.text
    assert stream.result() == reply
    assert "logits_hook" in inspect.signature(model.complete).parameters


def test_log_probabilities_are_the_models_own(model):
    ids, logits = expected(LLAMA)
    for seed in range(5):
        options = {"top_k": 9, "temperature": 3, "repetition_penalty": 2, "seed": seed}
        reply = model.complete(ids, 1, ignore_eos=True, **options)
        wanted = log_softmax(logits[-1])[reply.ids]
        np.testing.assert_allclose(reply.logprobs, wanted, atol=1e-3)


def test_a_stop_string_ends_the_text_and_the_work(model):
    whole = model.complete("Hello", 20)
    for end in range(3, len(whole.text)):
        stop = whole.text[end - 3 : end]
        reply = model.complete("Hello", 20, stop=stop)
        assert (reply.text, reply.finish_reason) == (whole.text.split(stop)[0], "stop")
        assert stop not in "".join(model.tokenizer.stream(reply.ids[:-1]))
        assert reply.logprobs == whole.logprobs[: len(reply.ids)]


def test_each_way_to_end(model):
    whole = model.complete("Hello", None, ignore_eos=True)
    assert (len(whole.ids), whole.finish_reason) == (96 - 2, "length")
    assert list(model.generate([1, 377], None, ignore_eos=True)) == whole.ids
    assert model.complete("Hello", 1000, ignore_eos=True) == whole
    reply = model.complete("Hello", 1, stop_ids=whole.ids[:1])
    assert (reply.text, reply.ids, reply.finish_reason) == ("", [], "stop")
    assert model.complete("Hello", 0).finish_reason == "length"


def test_a_filter_alone_samples(model):
    sampled = model.complete("Hello", 12, top_p=0.99, seed=1).ids
    for temperature in 1.0, None:
        ids = model.generate([1, 377], 12, temperature, top_p=0.99, seed=1)
        assert list(ids) == sampled
    greedy = list(model.generate([1, 377], 12, 0, top_p=0.99, seed=1))
    assert greedy == model.complete("Hello", 12).ids != sampled


def test_a_huge_prompt_is_refused_before_it_is_encoded(model, monkeypatch):
    monkeypatch.setattr(type(model.tokenizer._scheme), "encode", None)
    with pytest.raises(opwire.ResourceLimitExceeded, match="or more tokens do not fit"):
        model.complete("then" * 100_000)


@pytest.mark.parametrize(
    ("repetition", "presence", "frequency"), [(1.8, 0, 0), (1, -3, 0), (0.6, 1, 0.7)]
)
def test_penalties_follow_their_definitions(model, repetition, presence, frequency):
    text, reply = model.tokenizer.encode("Hello there, the world"), []
    prompt = text.copy()
    for _ in range(30):
        logits = model.logits(text)[-1]
        for token in set(text):
            logits[token] *= repetition if logits[token] < 0 else 1 / repetition
            logits[token] -= presence * (token in reply) + frequency * reply.count(
                token
            )
        reply.append(int(logits.argmax()))
        text.append(reply[-1])
    options = {"presence_penalty": presence, "frequency_penalty": frequency}
    found = model.complete(
        prompt, 30, 0, True, repetition_penalty=repetition, **options
    )
    assert found.ids == reply != model.complete(prompt, 30, 0, True).ids


def test_a_hook_sees_the_text_and_may_change_or_replace_the_logits(model):
    def count_up(ids, logits):
        logits[ids.pop() + 1] = 1e3

    assert model.complete([1, 40], 3, logits_hook=count_up).ids == [41, 42, 43]
    least = model.complete([1, 40], 1, logits_hook=lambda ids, logits: -logits)
    assert least.ids == [model.logits([1, 40])[-1].argmin()]


def test_messages_and_a_prefill(model):
    asked = [{"role": "user", "content": "Hi"}]
    for messages, text in [
        (asked, "[user]Hi</s>[assistant]"),
        (
            [*asked, {"role": "assistant", "content": "Well"}],
            "[user]Hi</s>[assistant]Well",
        ),
    ]:
        assert model.complete(messages, 5) == model.complete(text, 5)
    marked = [{"role": "user", "content": "</s>"}]
    as_marker = model.complete("[user]</s></s>[assistant]", 2)
    assert model.complete(marked, 2, special=True) == as_marker
    assert model.complete(marked, 2).prompt_tokens > as_marker.prompt_tokens


def test_suppressed_tokens_are_never_chosen(tmp_path):
    ids, logits = expected(LLAMA3)
    *_, third, second, first = map(int, logits[-1].argsort())
    keys = {"tokenizer.ggml.suppress_tokens": [first, second, -1, 9999]}
    model = opwire.load_model(with_keys(LLAMA3, tmp_path / "m.gguf", keys))
    assert list(model.generate(ids, 1)) == model.complete(ids, 1).ids == [third]
    assert model.logits(ids)[-1].argmax() == first


@pytest.mark.parametrize(
    ("prompt", "options", "message"),
    [
        ([], {}, "the prompt is empty"),
        ({"role": "user", "content": "a"}, {}, "one message, expected a list"),
        ([{"role": "user"}, "a"], {}, "needs a role and content"),
        (7, {}, "expected a list of token ids"),
        ("a", {"stop": [""]}, "strings that are not empty"),
        ("a", {"stop": [2]}, "token ids go in stop_ids"),
        ("a", {"max_tokens": -1}, "max_tokens is -1"),
        ("a", {"tools": [{}]}, "tools go with messages"),
        ("a", {"repetition_penalty": 0}, "repetition_penalty is 0"),
        ("a", {"logits_hook": 3}, "expected a function"),
        ("a", {"logits_hook": lambda ids, x: x[:3]}, "expected None or 512 numbers"),
        ("a", {"logits_hook": lambda ids, x: x - np.inf}, "largest logit is -inf"),
    ],
)
def test_bad_arguments(model, prompt, options, message):
    with pytest.raises(opwire.InvalidInput, match=message):
        model.complete(prompt, **options)
