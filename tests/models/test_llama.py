"""The llama family against logits from transformers."""

import dataclasses

import gguf
import numpy as np
import pytest
from click.testing import CliRunner

import opwire
import opwire_graph as ir
from locations import DATA
from opwire._cli import main

TINY = DATA / "gguf/llama-gqa-f32.gguf"


def expected(path):
    with np.load(path.with_suffix(".expected.npz")) as arrays:
        return arrays["ids"], arrays["logits"]


def edited(graph, change):
    return ir.Graph([new for node in graph.nodes for new in change(node)])


def one_token_at_a_time(node):
    if node.outputs[0].endswith(".joined"):
        node = dataclasses.replace(node, op=ir.Reshape([1, node.op.shape[1]]))
    return [node]


@pytest.mark.parametrize("backend", ["numpy", "auto"])
@pytest.mark.parametrize("name", ["gqa-f32", "tied-f16", "3-ropefreqs-f32"])
def test_logits_as_one_prompt_and_token_by_token(name, backend):
    [path] = (DATA / "gguf").glob(f"llama*{name}.gguf")
    ids, logits = expected(path)
    model = opwire.load_model(path, backend=backend)
    stepwise = edited(model.graph, one_token_at_a_time)
    for each in model, opwire.load_model(path, graph=stepwise, backend=backend):
        np.testing.assert_allclose(each.logits(ids), logits, rtol=0, atol=1e-3)


def test_generation_follows_the_logits():
    ids, logits = expected(TINY)
    model = opwire.load_model(TINY)
    tokens = list(model.generate(ids, max_tokens=8, ignore_eos=True))
    assert tokens[0] == logits[-1].argmax()
    assert tokens == list(model.logits([*ids, *tokens])[len(ids) - 1 : -1].argmax(-1))


def test_interleaved_calls_do_not_disturb_one_another():
    model = opwire.load_model(TINY)
    prompts = [1, 5, 9], [1, 300]
    alone = [list(model.generate(p, 6, ignore_eos=True)) for p in prompts]
    together = zip(
        *(model.generate(p, 6, ignore_eos=True) for p in prompts), strict=True
    )
    assert list(together) == list(zip(*alone, strict=True))


def test_sampling_draws_from_the_softmax():
    ids, logits = expected(TINY)
    model = opwire.load_model(TINY)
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

    model = opwire.load_model(TINY)
    bare = opwire.load_model(TINY, graph=edited(model.graph, uncached))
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
        (lambda m: m.logits([1] * 9), "9 tokens do not fit a context of 8"),
        (lambda m: list(m.generate([1], 9, 0, True)), "do not fit a context of 8"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(opwire.OpwireError, match=message):
        call(opwire.load_model(TINY, context=8))


def rewrite(path, keys=(), extra_tensor=None, without=None):
    source = opwire.open_gguf(TINY)
    metadata = {k: v for k, v in source.metadata.items() if k.startswith("llama.")}
    writer = gguf.GGUFWriter(path, "llama")
    for key, value in (metadata | dict(keys)).items():
        writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    for name, tensor in source.tensors.items():
        if name != without:
            writer.add_tensor(name, tensor.to_numpy())
    if extra_tensor:
        writer.add_tensor(extra_tensor, np.ones(64, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"keys": {"llama.rope.scaling.type": "yarn"}}, "yarn"),
        ({"keys": {"llama.expert_count": 8}}, "expert_count"),
        ({"keys": {"llama.attention.head_count": 0}}, "head_count"),
        ({"keys": {"llama.attention.head_count_kv": 4}}, "attn_k"),
        ({"extra_tensor": "blk.0.attn_output.bias"}, "blk.0.attn_output.bias"),
        ({"without": "blk.1.ffn_up.weight"}, "up"),
    ],
)
def test_what_would_change_the_numbers_is_refused_by_name(tmp_path, change, named):
    with pytest.raises(opwire.OpwireError, match=named):
        opwire.load_model(rewrite(tmp_path / "m.gguf", **change))


def test_run_streams_the_continuation():
    model = opwire.load_model(TINY)
    tokens = model.generate(model.tokenizer.encode("Hello"), max_tokens=5)
    result = CliRunner().invoke(main, ["run", str(TINY), "-p", "Hello", "-n", "5"])
    text = "".join(model.tokenizer.stream(tokens))
    assert text and (result.exit_code, result.stdout) == (0, text + "\n")


def test_run_reports_a_bad_graph_without_a_traceback():
    result = CliRunner().invoke(
        main, ["run", str(TINY), "-p", "a", "--graph", __file__]
    )
    assert result.exit_code == 2
    assert "not a valid graph: nodes at byte 0" in result.stderr
