"""The passes of examples/edit_*.py, judged by LiteRT, Node, wabt and the JDK."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from helpers.codecs_for_tests import command
from helpers.example_formats import SAMPLES, java_base, package, schema_file
from helpers.flatc import Flatc
from helpers.locations import ROOT
from helpers.outside_tools import run, sql_js
from helpers.real_schemas import tflite_models, tflite_schema

HERE = Path(__file__).parent


def example(name, *arguments):
    words = sys.executable, ROOT / f"examples/edit_{name}.py", *arguments
    return subprocess.run(words, capture_output=True, text=True)


def edit(name, *arguments):
    done = example(name, *arguments)
    assert done.returncode == 0, done.stderr


def tensors_of(file):
    """Every tensor after a run, and the names of the outputs."""
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    litert = Interpreter(
        str(file),
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        experimental_preserve_all_tensors=True,
    )
    litert.allocate_tensors()
    [given] = litert.get_input_details()
    values = np.random.default_rng(0).random(given["shape"], given["dtype"])
    litert.set_tensor(given["index"], values)
    litert.invoke()
    named = (each for each in litert.get_tensor_details() if each["name"])
    tensors = {each["name"]: litert.get_tensor(each["index"]) for each in named}
    return tensors, [each["name"] for each in litert.get_output_details()]


@pytest.mark.external
def test_a_tflite_model_without_an_op_and_cut_at_a_tensor(tmp_path):
    model, schema = tflite_models()["face_detection_short_range"], tflite_schema()
    before, _ = tensors_of(model)
    assert before["add_3__xeno_compat__1"].min() < 0 == before["activation_4"].min()
    flags = "--remove", "activation_4", "--cut", "activation_5"
    edit("tflite", schema, model, "-o", tmp_path / "cut", *flags[2:])
    after, [output] = tensors_of(tmp_path / "cut")
    assert output == flags[-1] and len(after) < len(before) / 2
    assert all(np.array_equal(after[name], before[name]) for name in after)
    assert (tmp_path / "cut").stat().st_size < model.stat().st_size / 4

    edit("tflite", schema, model, "-o", tmp_path / "both", *flags)
    both, _ = tensors_of(tmp_path / "both")
    assert after.keys() - both.keys() == {"activation_4"}
    assert np.array_equal(both["activation_3"], before["activation_3"])
    # The padding now reads the values from before the ReLU, and adds zero channels.
    unclipped = before["add_3__xeno_compat__1"]
    padded = both["channel_padding_3"][..., : unclipped.shape[-1]]
    assert np.array_equal(padded, unclipped)


@pytest.mark.external
def test_compare_shows_a_removed_tflite_op_in_a_few_lines(tmp_path):
    model, edited = tflite_models()["face_detection_short_range"], tmp_path / "edited"
    edit("tflite", tflite_schema(), model, "-o", edited, "--remove", "activation_4")
    shutil.copy(ROOT / "examples/formats/tflite.refs.yaml", tmp_path)
    schema = shutil.copy(tflite_schema(), tmp_path / "tflite.fbs")
    done = command("compare", schema, model, edited, "--format", "json")
    paths = [change["path"] for change in json.loads(done.stdout)["changes"]]
    assert done.exit_code == 1 and 2 < len(paths) < 8, paths
    assert command("check", schema, edited, *tflite_models().values()).exit_code == 0


QUERY = """
const [, script, file] = process.argv, entered = new Set();
const instantiateWasm = (imports, receive) => {
  const module = new WebAssembly.Module(require("fs").readFileSync(file));
  imports.trace = {enter: (number) => entered.add(number)};
  receive(new WebAssembly.Instance(module, imports), module);
};
require(script)({instantiateWasm}).then((SQL) => {
  const [result] = new SQL.Database().exec(
    "create table t (n); insert into t values (6), (7); " +
    "select group_concat(n), min(n) * max(n) from t");
  console.log(JSON.stringify([result.values[0], entered.size]));
});
"""


@pytest.mark.external
def test_sqlite_runs_in_node_with_one_more_import(tmp_path):
    original, edited = sql_js() / "sql-wasm.wasm", tmp_path / "edited.wasm"
    edit("wasm", original, edited)
    runs = [
        json.loads(run("node", "-e", QUERY, sql_js() / "sql-wasm.js", file))
        for file in (original, edited)
    ]
    assert runs[0] == [["6,7", 42], 0]
    assert runs[1][0] == ["6,7", 42] and runs[1][1] > 5


def test_wabt_finds_each_function_under_its_name(tmp_path):
    original, edited = tmp_path / "a.wasm", tmp_path / "b.wasm"
    run("wat2wasm", HERE / "sections.wat", "--debug-names", "-o", original)
    edit("wasm", original, edited)
    before, after = (run("wasm2wat", file).decode() for file in (original, edited))
    assert '(import "trace" "enter"' in after
    names = (re.findall(r"\$\w+", text) for text in (before, after))
    assert next(names) == next(names) != []


@pytest.mark.parametrize("name", [b"reloc.CODE", b".debug_line"])
def test_the_wasm_example_refuses_what_holds_offsets(tmp_path, name):
    module, edited = tmp_path / "a.wasm", tmp_path / "b.wasm"
    module.write_bytes(b"\0asm\1\0\0\0" + bytes([0, len(name) + 1, len(name)]) + name)
    done = example("wasm", module, edited)
    assert done.returncode == 1 and name.decode() in done.stderr
    assert not edited.exists()


SOURCE = """
import java.util.List;

public class Greeter {
    static String unused(double x) { return "goodbye " + Math.sqrt(x * 2.5) + 9L; }

    @Deprecated
    public static void main(String[] arguments) throws Exception {
        try {
            List.of(1L << 40, 0L).forEach(n -> System.out.println("hello " + 7 / n));
        } catch (ArithmeticException error) {
            System.out.println(error.getStackTrace()[0]);
        }
    }
}
"""


@pytest.mark.external
def test_java_runs_a_class_without_a_method_and_its_constants(tmp_path):
    (tmp_path / "Greeter.java").write_text(SOURCE)
    (edited := tmp_path / "edited").mkdir()
    run("javac", "-g", tmp_path / "Greeter.java")
    files = tmp_path / "Greeter.class", edited / "Greeter.class"
    edit("class", *files, "unused")
    said = [run("java", "-cp", file.parent, "Greeter") for file in files]
    assert said == [b"hello 0\nGreeter.lambda$main$0(Greeter.java:10)\n"] * 2
    before, after = (run("javap", "-v", "-p", file) for file in files)
    for gone in b"unused", b"sqrt", b"2.5d":
        assert gone in before and gone not in after


def test_the_class_example_refuses_to_drop_a_method_in_use(tmp_path):
    done = example("class", SAMPLES / "Sample.class", tmp_path / "a", "pick")
    assert done.returncode == 1 and "it still uses pick" in done.stderr
    assert command("check", schema_file("jvm"), SAMPLES / "Sample.class").exit_code == 0


@pytest.mark.external
def test_javap_reads_the_same_from_classes_whose_pools_are_renumbered(tmp_path):
    ir, classes = package("jvm"), [*java_base().values()][1::150]
    for number, data in enumerate(classes):
        file = ir.thaw(ir.deserialize(data))
        assert ir.serialize(ir.freeze(file)) == data
        # The first 255 stay among themselves, since `ldc` has one byte for its index.
        file.constants[:120] = reversed(file.constants[:120])
        ir.prune(file)
        (tmp_path / f"a{number}.class").write_bytes(data)
        (tmp_path / f"b{number}.class").write_bytes(ir.serialize(ir.freeze(file)))

    def listing(side):
        files = (tmp_path / f"{side}{n}.class" for n in range(len(classes)))
        text = run("javap", "-v", "-p", *files).decode(errors="replace")
        text = re.sub(r"(?m)^(Classfile|  Last mod|  SHA| *#\d+ = ).*\n", "", text)
        return re.sub(r"#\d+|[ \t]+", "", text).splitlines()

    assert listing("a") == listing("b")


@pytest.mark.external
def test_a_tflite_model_through_flatcs_json_both_ways(tmp_path):
    flatc, schema = Flatc(tflite_schema(), tmp_path), tflite_schema()
    data = tflite_models()["hand_recrop"].read_bytes()
    [theirs] = flatc.decode([data])
    ours = command("decode", schema, "-", "--format", "flatc", input=data).stdout
    (file := tmp_path / "ours.json").write_text(ours)
    flatc.run("--binary", schema, file)
    encoded = command("encode", schema, "-", input=theirs).stdout_bytes
    compiled = file.with_suffix(".tflite").read_bytes()
    assert flatc.decode([encoded, compiled]) == [theirs, theirs]
