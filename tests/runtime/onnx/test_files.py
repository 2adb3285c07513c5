"""ONNX files: what is refused, what is damaged, external data, and the commands."""

import json
import random
import re
import sys

import numpy as np
import onnx
import pytest

import opwire
from helpers.onnx_samples import assert_agrees, model, normal
from helpers.opwire_command import invoke

WEIGHT = normal(300, 4)


def mlp():
    text = "(float[batch, 300] x) => (float y) { p = MatMul(x, w) y = Relu(p) }"
    return model(text, w=WEIGHT)


@pytest.fixture
def path(tmp_path):
    """A model with its weight in `weights.bin`."""
    (folder := tmp_path / "model").mkdir()
    options = {"save_as_external_data": True, "location": "weights.bin"}
    onnx.save(mlp(), folder / "mlp.onnx", **options)
    return folder / "mlp.onnx"


def change(path, **entries):
    source = onnx.load(path, load_external_data=False)
    for entry in source.graph.initializer[0].external_data:
        entry.value = entries.get(entry.key, entry.value)
    path.write_bytes(source.SerializeToString())


def test_everything_that_is_missing_is_in_one_message():
    source = model("""(float[n] x, int64[1] k, string[1] s) => (float y) {
        found = NonZero(x)
        later = Det(found)
        own = own.Thing(x)
        shaped = Reshape(x, k)
        wide = Cast<to=16>(x)
        y = Loop(k) <body = g(int64 i, bool c) => (bool c, float z) { z = Unique(x) }>
    }""")
    with pytest.raises(opwire.Unsupported) as caught:
        opwire.from_onnx(source)
    assert caught.value.args[0] == (
        "cannot import NonZero; Det; own.Thing; Reshape with a shape that only a run "
        "can tell; Cast with the type bfloat16; Loop; Unique; the input 's' with the "
        "type string"
    )
    for advice in "initializers", "loops unrolled", "extract_model":
        assert advice in caught.value.remediation


@pytest.mark.parametrize(
    ("body", "opset", "error", "message"),
    [
        ("y = Add(x, x)", 6, opwire.Unsupported, "Add with opset 6, which is older"),
        ("y = Add(x, x)", 999, opwire.Unsupported, "has opset 999"),
        ("y = Add(x, z)", 20, opwire.UnknownValue, "Add 'y': reads 'z', which nothing"),
        ("z = Relu(x)", 20, opwire.UnknownValue, "no node produces the output 'y'"),
        ("y = Relu(x) y = Abs(x)", 20, opwire.OpwireError, "'y' is defined twice"),
        ("y = Relu<slope=2>(x)", 20, opwire.OpwireError, "Relu 'y': .* slope"),
        ("y = Softmax<axis=5>(x)", 20, opwire.ShapeMismatch, "Softmax 'y': .* axis 5"),
        ("y = Squeeze(x)", 20, opwire.Unsupported, "the symbols are 'n': fix some"),
    ],
)
def test_a_faulty_node_is_named(body, opset, error, message):
    with pytest.raises(error, match=message):
        opwire.from_onnx(model(f"(float[n, 3] x) => (float y) {{ {body} }}", opset))


def test_a_function_that_calls_itself():
    source = model("""(float[1] x) => (float y) { y = own.Loop(x) }
        <domain: "own", opset_import: ["own": 1]>
        Loop(v) => (w) { w = own.Loop(v) }""")
    with pytest.raises(opwire.ResourceLimitExceeded, match="more than 64 deep"):
        opwire.from_onnx(source)


def test_external_data_is_read(path):
    assert_agrees(opwire.Session(opwire.from_onnx(path)), mlp(), x=normal(2, 300))
    with pytest.raises(opwire.FileError, match=r"'weights.bin', which was not loaded"):
        opwire.from_onnx(onnx.load(path, load_external_data=False))


def test_a_hubs_cache_may_link_both_files(path, tmp_path):
    for name in "mlp.onnx", "weights.bin":
        (tmp_path / name).symlink_to(path.with_name(name))
    assert opwire.from_onnx(tmp_path / "mlp.onnx").outputs["y"].shape == ("batch", 4)


@pytest.mark.parametrize("is_marked", [True, False])
def test_a_hubs_cache_may_share_its_files_between_models(path, tmp_path, is_marked):
    repo, store = tmp_path / "hub/models--me--mlp", tmp_path / "hub/blobs"
    for folder in repo / "snapshots/1", repo / "blobs", store / "aa":
        folder.mkdir(parents=True)
    path.rename(repo / "blobs/small")
    path.with_name("weights.bin").rename(store / "aa/hash")
    (repo / "blobs/large").symlink_to("../../blobs/aa/hash")
    (repo / "snapshots/1/weights.bin").symlink_to("../../blobs/large")
    (link := repo / "snapshots/1/mlp.onnx").symlink_to("../../blobs/small")
    if is_marked:
        (store / ".huggingface-shared-blobs").touch()
        assert_agrees(opwire.Session(opwire.from_onnx(link)), mlp(), x=normal(2, 300))
        change(link, location="../../../blobs/aa/hash")
    with pytest.raises(opwire.FileError, match="outside the model's folder"):
        opwire.from_onnx(link)


@pytest.mark.parametrize("how", ["../outside.bin", "absolute", "link.bin"])
def test_data_outside_the_folder_is_refused(path, how):
    outside = path.with_name("weights.bin").rename(path.parent.with_name("outside.bin"))
    path.with_name("link.bin").symlink_to(outside)
    change(path, location=str(outside) if how == "absolute" else how)
    with pytest.raises(opwire.FileError, match="outside the model's folder"):
        opwire.from_onnx(path)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "gone.bin"}, "'w' has its data in 'gone.bin', which is missing"),
        ({"location": "a\0b"}, "tensor 'w' is malformed"),
        ({"offset": "8"}, "up to byte 4,808 of 4,800"),
        ({"offset": "-8"}, "tensor 'w' is malformed"),
        ({"length": "many"}, "tensor 'w' is malformed"),
        ({"length": "4"}, "it needs 4,800 bytes"),
    ],
)
def test_external_data_that_is_not_as_stated(path, entries, message):
    change(path, **entries)
    with pytest.raises(opwire.FileError, match=re.escape(message)):
        opwire.from_onnx(path)


def test_a_damaged_file_imports_or_raises_our_error(tmp_path):
    text = """(float[n, 2, 4, 4] x) => (float y) {
        c = Conv<pads=[1, 1, 1, 1]>(x, w)
        p = MaxPool<kernel_shape=[2, 2]>(c)
        s = Shape<end=1>(p)
        k = Constant<value=int64[1] {-1}>()
        shape = Concat<axis=0>(s, k)
        r = Reshape(p, shape)
        y = Softsign(r)
    }"""
    data, rng = model(text, w=normal(1, 2, 1, 1)).SerializeToString(), random.Random(0)
    path, refused = tmp_path / "damaged.onnx", 0
    for length in range(0, len(data) - 32, 7):
        path.write_bytes(data[:length])
        with pytest.raises(opwire.FileError, match=r"damaged\.onnx"):
            opwire.from_onnx(path)
    for _ in range(600):
        changed = bytearray(data)
        changed[rng.randrange(len(data))] = rng.choice([0, 1, 255, rng.randrange(256)])
        path.write_bytes(changed)
        try:
            opwire.from_onnx(path)
        except opwire.OpwireError:
            refused += 1
    assert refused > 300


def test_the_missing_package_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, "opwire._onnx.model", raising=False)
    with pytest.raises(opwire.MissingDependency, match=re.escape("opwire[onnx]")):
        opwire.from_onnx("model.onnx")


def test_the_commands_take_an_onnx_file(path, tmp_path):
    x, saved, out = (tmp_path / name for name in ("x.npy", "mlp.opw", "y.npy"))
    np.save(x, normal(2, 300))
    assert "float32[batch, 300]" in invoke("inspect", path).stdout
    planned = invoke("plan", path, "--dim", "batch=2", "--format", "json")
    assert json.loads(planned.stdout)["peak_memory_bytes"] > 2400
    assert " ms" in invoke("bench", path, "--input", f"x={x}").stdout
    invoke("convert", path, "-o", saved, "--dim", "batch=2")
    assert opwire.load_program(saved).inputs["x"].shape == (2, 300)
    for source in path, saved:
        out.unlink(missing_ok=True)
        invoke("run", source, "--input", f"x={x}", "-o", out)
        expected = np.maximum(normal(2, 300) @ WEIGHT, 0)
        np.testing.assert_allclose(np.load(out), expected, atol=1e-4)


def test_a_model_that_cannot_be_imported_is_shown_and_compared(tmp_path):
    def saved(name, call, w):
        text = f"""(float[n, 4] x, bool c) => (float y) {{
            p = Mul(x, w)
            y = If(c) <
                then_branch = g() => (float z) {{ z = {call} }},
                else_branch = g() => (float z) {{ z = Neg(x) }}
            >
        }}"""
        onnx.save(model(text, w=w), tmp_path / name)
        return tmp_path / name

    old = saved("old.onnx", "Elu<alpha=2.0>(p)", normal(4))
    new = saved("new.onnx", "Det(p)", normal(4, seed=1))
    shown = invoke("inspect", new)
    assert shown.exit_code == 0
    for text in "cannot import Det", "float32[n, 4]", "y/then_branch/z = Det <- p":
        assert text in shown.stdout
    summary = json.loads(invoke("inspect", new, "--format", "json").stdout)
    assert summary["ops"] == {"Mul": 1, "Det": 1, "Neg": 1, "If": 1}
    assert "Det" in invoke("inspect", new, "--format", "dot").stdout
    assert invoke("diff", new, new).stdout == "no differences\n"
    node, weight = json.loads(invoke("diff", old, new, "--format", "json").stdout)[
        "changes"
    ]
    assert node["old"] == "y/then_branch/z = Elu(alpha=2.0) <- p"
    assert (weight["part"], weight["name"]) == ("constants", "w")


@pytest.mark.parametrize("name", ["mlp.onnx", "weights.bin"])
@pytest.mark.parametrize(
    "command", [["convert", "-o"], ["run", "-o"], ["plan", "--dim", "batch=1", "--svg"]]
)
def test_no_command_overwrites_a_part_of_the_model(path, command, name):
    before = path.with_name(name).read_bytes()
    result = invoke(*command, path.with_name(name), path)
    assert result.exit_code == 2
    assert re.search("name another file|end its name in .opw", result.stderr)
    assert path.with_name(name).read_bytes() == before
