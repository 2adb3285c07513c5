"""glia's `.model` files: the sample, edits of its text, and files made here."""

import json
import re
import struct

import gguf
import numpy as np
import pytest

import opwire
from helpers.locations import DATA
from helpers.model_samples import DOT_MODEL, assemble, assert_logits, expected, sample
from opwire._formats.names import hf_name, hf_row_order

TEXT, MARKER, WEIGHTS = DOT_MODEL.read_bytes().partition(b"~~~weights\n")
NO_GRAPH = (r"~~~graph\n.*\n", "")


def edit(folder, *changes, weights=WEIGHTS):
    text = (TEXT + MARKER).decode()
    for pattern, new in changes:
        text, count = re.subn(pattern, lambda _, new=new: new, text)
        assert count
    (folder / "m.model").write_bytes(text.encode() + weights)
    return folder / "m.model"


@pytest.mark.parametrize(
    "changes",
    [
        [],
        [NO_GRAPH],
        [(r"(?<=~~~graph\n).*", "")],
        [NO_GRAPH, ("= 100000", "= 1e-5"), ("tie_word_embeddings = true", "")],
        [('"llama"', '"unheard-of"')],
        [("\n", "\r\n"), (r"\A", "\N{BOM}")],
        [("Random weights", "~~~python\nx = 1\n~~~\n")],
    ],
    ids=["as is", "no graph", "empty", "defaults", "own type", "Windows", "fence"],
)
def test_the_sample(tmp_path, changes, backend):
    model = opwire.load_model(edit(tmp_path, *changes), backend=backend)
    assert_logits(model, *expected(DOT_MODEL))


def test_sections_and_config():
    file = opwire.open_dot_model(DOT_MODEL)
    assert file.sections["card"] == "# tiny\n\nRandom weights, for tests.\n"
    assert file.metadata["architecture.hidden_size"] == 64


@pytest.mark.parametrize(
    ("encoding", "data", "values"),
    [
        ("u32", struct.pack("<2i", -98304, 1), [-1.5, 2**-16]),
        ("u16", struct.pack("<2h", -384, 1), [-1.5, 2**-8]),
        ("q8", struct.pack("<h32b", -508, *range(-16, 16)), np.arange(-16, 16) / -64),
        (
            "q4",
            struct.pack("<h16B", 512, *(0xF0 + j for j in range(16))),
            [(j - 8) / 4 for j in range(16)] + [7 / 4] * 16,
        ),
        ("ternary", bytes([0b11_10_01_00]), [0, 1, -1, 0]),
    ],
)
def test_encodings(tmp_path, encoding, data, values):
    count = len(values)
    shapes = {"row": [count], "straddling": [2, count // 2]}
    path = assemble(tmp_path, {n: (s, encoding, data) for n, s in shapes.items()})
    for name, tensor in opwire.open_dot_model(path).tensors.items():
        wanted = np.float32(values).reshape(shapes[name])
        np.testing.assert_array_equal(tensor.to_numpy(), wanted, strict=True)


@pytest.mark.parametrize(
    ("path", "model_type", "settings"),
    [
        (sample("qwen2"), "qwen2", "sliding_window = 4\nuse_sliding_window = false"),
        (sample("qwen3"), "qwen3", "head_dim = 12"),
        (sample("phi3-window"), "phi3", "sliding_window = 5"),
        (sample("phi3-partial"), "phi3", "partial_rotary_factor = 0.5"),
        (sample("llama-linear"), "llama", 'rope_scaling = {type="linear", factor=3}'),
        (
            sample("llama-linear"),
            "llama",
            'rope_parameters = {type="linear", factor=3}',
        ),
        (sample("phi3-partial"), "phi3", "rope_parameters.partial_rotary_factor = 0.5"),
        (
            sample("llama3"),
            "llama",
            'rope_scaling = {rope_type="llama3", factor=8, low_freq_factor=1, '
            "high_freq_factor=4, original_max_position_embeddings=32}",
        ),
        (
            sample("qwen2-yarn"),
            "qwen2",
            'rope_scaling = {type="yarn", factor=4, '
            "original_max_position_embeddings=24}",
        ),
    ],
    ids=lambda value: getattr(value, "stem", ""),
)
def test_other_configs(tmp_path, path, model_type, settings):
    reader = gguf.GGUFReader(path)
    keys = {n.partition(".")[2]: f.contents() for n, f in reader.fields.items()}
    tensors = {}
    for tensor in reader.tensors:
        values = tensor.data
        if model_type == "llama" and re.search("attn_[qk]", tensor.name):
            heads = len(values) // keys["rope.dimension_count"]
            values = values[hf_row_order(len(values), heads)]
        if name := hf_name(tensor.name, model_type):
            fixed = np.rint(values * 65536).astype("<i4")
            tensors[name] = values.shape, "u32", fixed.tobytes()
    config = f"""model_type = "{model_type}"
        [architecture]
        num_hidden_layers = {keys["block_count"]}
        hidden_size = {keys["embedding_length"]}
        intermediate_size = {keys["feed_forward_length"]}
        num_attention_heads = {keys["attention.head_count"]}
        num_key_value_heads = {keys["attention.head_count_kv"]}
        rms_norm_eps = {keys["attention.layer_norm_rms_epsilon"]}
        rope_theta = {keys["rope.freq_base"]}
        tie_word_embeddings = {json.dumps("lm_head.weight" not in tensors)}
        {settings}"""
    made = assemble(tmp_path, tensors, config=config)
    opwire.embed_graph(made, opwire.extract_graph(made), tmp_path / "with.model")
    for each in made, tmp_path / "with.model":
        assert_logits(opwire.load_model(each, backend="numpy"), *expected(path))


def test_every_end_token_stops_the_text(tmp_path):
    ids, logits = expected(DOT_MODEL)
    ends = logits[-1].argsort()[-5:].tolist()  # the likeliest comes last
    path = edit(tmp_path, ("vocab_size", f"eos_token_id = {ends}\nvocab_size"))
    assert list(opwire.load_model(path).generate(ids)) == []


def test_a_model_named_graph_gains_an_entry_for_its_graph(tmp_path):
    entry = r'\[\[files\]\]\nname = "graph"\nformat = "hex"\n\n'
    path = edit(tmp_path, NO_GRAPH, (entry, ""), ('"tiny"', '"graph"'))
    opwire.embed_graph(path, DOT_MODEL, path)
    assert path.read_bytes() == DOT_MODEL.read_bytes().replace(b'"tiny"', b'"graph"')


def test_the_vocabulary(tmp_path):
    tokens = ["a", "b", "Ġ", "ab", "Ġab", "<|end|>"]
    vocab = "[tokens]\n" + "".join(f'{i} = "{t}"\n' for i, t in enumerate(tokens))
    vocab += '[merges]\n10 = ["Ġ", "ab"]\n2 = ["a", "b"]\n'
    chat = '~~~chat\ntemplate = "{{ messages[0].content }}{{ eos_token }}"\n~~~eval'
    path = edit(
        tmp_path,
        (r"(?s)\[tokens\].*\[merges\]", vocab),
        ("~~~eval", chat),
        ("vocab_size", "eos_token_id = 5\nvocab_size"),
    )
    tokenizer = opwire.load_model(path).tokenizer
    assert tokenizer.encode("ba ab<|end|>") == [1, 0, 4, 5]
    assert tokenizer.decode([3, 95, 4]) == "ab ab"
    assert tokenizer.encode_chat([{"role": "user", "content": "ab"}]) == [3, 5]


@pytest.mark.parametrize(
    ("pattern", "new", "message"),
    [
        ("format_version = 2", "format_version = 3", "is 3, expected 2"),
        ("format_version = 2", "", "format_version is missing"),
        ("size = 64384", "", "declares weights of None bytes"),
        ("\n", "\r", "with lines ending in LF or CRLF"),
        ("~~~weights", "~~~weighs", "does not end with a line ~~~weights"),
        ("~~~tensors", "~~~chat", "has no section 'tensors'"),
        ("~~~eval", "~~~card", "section 'card' is repeated"),
        ("model_type =", "model_type", "config: not valid TOML: .* line 1"),
        ('"ternary"', '"q3"', "gate_proj.weight': the encoding 'q3' is not one of"),
        ("= 6528\nsize", "= 6527\nsize", "at offset 6527: overlaps 'model.embed_"),
        ("= 64128", "= 64129", "ends at 64385, but the weights end at 64384"),
        (r"\[96, 64\]", "[96, 32]", r"size is 6528, but \[96, 32\] in q8 takes 3264"),
        (r"\[96, 64\]", "[-96, -64]", "expected a shape of positive lengths"),
        ("~~~graph\n2d", "~~~graph\n2", "the embedded graph: not a valid graph"),
        ("embeddings = true", "embeddings = false", "reads 'lm_head.weight', which"),
        ('0 = "t0"', "x = 5", r"vocab: \[tokens\] has the key 'x'"),
        (r"\[merges\]", '[merges]\n0 = ["t"]', "the merge .* is not two strings"),
    ],
)
def test_bad_files(tmp_path, pattern, new, message):
    with pytest.raises(opwire.OpwireError, match=message):
        opwire.load_model(edit(tmp_path, (pattern, new))).tokenizer  # noqa: B018


@pytest.mark.parametrize(
    ("pattern", "new", "message"),
    [
        ('"llama"', '"gemma3"', "model_type is 'gemma3'"),
        ("hidden_size = 64", "", "'architecture.hidden_size' is missing"),
        ("vocab_size", 'hidden_act = "gelu"\nvocab_size', "hidden_act' is 'gelu'"),
        ("vocab_size", 'rope_scaling = {type = "su"}\nvocab_size', "is 'su'"),
        ("vocab_size", "num_local_experts = 8\nvocab_size", "mixtures of experts"),
        ("vocab_size", "rope_interleaved = true\nvocab_size", "RoPE on neighbours"),
        ("vocab_size", "rope_scaling.long_factor = [2]\nvocab_size", "e' is missing"),
        ("layers = 2", "layers = 1", "no use for 'model.layers.1.self_attn.q_proj"),
        ("size = 128", "size = 96", r"gate_proj.weight' is \[128, 64\], expected"),
    ],
)
def test_configs_that_give_no_graph(tmp_path, pattern, new, message):
    with pytest.raises(opwire.OpwireError, match=message):
        opwire.load_model(edit(tmp_path, NO_GRAPH, (pattern, new)))


@pytest.mark.parametrize(
    "weights", [WEIGHTS[:-1], WEIGHTS.replace(b"\n", b"\r\n")], ids=["short", "as text"]
)
def test_weights_of_another_length(tmp_path, weights):
    with pytest.raises(opwire.FileError, match="cut short or was saved as text"):
        opwire.open_dot_model(edit(tmp_path, weights=weights))


def test_each_reader_names_the_other_format():
    with pytest.raises(opwire.FileError, match=r"is a \.model file, not GGUF"):
        opwire.open_gguf(DOT_MODEL)
    with pytest.raises(opwire.FileError, match=r"does not start with .* \[cyb\]"):
        opwire.open_dot_model(DATA / "gguf/llama-gqa-f32.gguf")


def test_random_damage_is_refused_or_runs(tmp_path):
    rng, refused = np.random.default_rng(0), 0
    text = re.sub(NO_GRAPH[0].encode(), b"", TEXT)
    for _ in range(60):
        damaged = bytearray(text)
        damaged[rng.integers(len(text))] = rng.choice(list(b'09-e."[]\n\xff'))
        (tmp_path / "m.model").write_bytes(damaged + MARKER + WEIGHTS)
        try:
            model = opwire.load_model(tmp_path / "m.model", backend="numpy")
            assert len(list(model.generate([1], 1, ignore_eos=True))) == 1
            model.tokenizer.decode([1])
        except opwire.OpwireError:
            refused += 1
    assert 0 < refused < 60
