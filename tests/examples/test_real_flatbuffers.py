"""TFLite and ExecuTorch, from their own .fbs files, judged by flatc and LiteRT."""

import dataclasses
import json
import struct
import subprocess
import sys
import zipfile
from functools import cache

import numpy as np
import pytest

import opwire_schema
from helpers.codecs_for_tests import command, type_check
from helpers.flatc import Flatc
from helpers.locations import ROOT, SHARED
from helpers.real_schemas import executorch, tflite_models, tflite_schema

pytestmark = pytest.mark.external

MODELS = "face_detection_short_range", "hand_recrop", "selfie_segmentation"


@cache
def tflite():
    return opwire_schema.load(tflite_schema())


def outputs(data):
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_content=data, num_threads=1)
    interpreter.allocate_tensors()
    for each in interpreter.get_input_details():
        values = np.random.default_rng(0).random(each["shape"], each["dtype"])
        interpreter.set_tensor(each["index"], values)
    interpreter.invoke()
    found = (
        interpreter.get_tensor(o["index"]) for o in interpreter.get_output_details()
    )
    return [each.tobytes() for each in found]


def test_each_schema_gives_a_typed_package(tmp_path):
    schemas = {path.read_bytes(): path for path in sorted(executorch().rglob("*.fbs"))}
    assert len(schemas) >= 14
    for index, schema in enumerate([*schemas.values(), tflite_schema()]):
        package = opwire_schema.generate(schema, tmp_path / "out")
        package.rename(tmp_path / f"package_{index}")
    done = type_check(tmp_path, *(path.name for path in tmp_path.glob("package_*")))
    assert done.returncode == 0, done.stdout


def test_a_rewritten_model_is_the_same_model(tmp_path):
    ir, flatc = tflite(), Flatc(tflite_schema(), tmp_path)
    theirs = [tflite_models()[name].read_bytes() for name in MODELS]
    ours = [ir.serialize(ir.deserialize(data)) for data in theirs]
    assert flatc.decode(ours) == flatc.decode(theirs)
    assert all(flatc.verifier("tflite::VerifyModelBuffer")(ours))
    for data in ours:
        start = np.frombuffer(data, np.uint8).ctypes.data
        views = [buffer.data for buffer in ir.deserialize(data, copy=False).buffers]
        places = [np.frombuffer(v, np.uint8).ctypes.data - start for v in views if v]
        assert {place % 16 for place in places} == {0}
    assert [*map(outputs, ours[:2])] == [*map(outputs, theirs[:2])]


def with_weights_outside(data):
    """As the converter writes a model of more than 2 GB."""
    ir, start, weights, buffers = tflite(), 1 << 16, b"", []
    model = ir.deserialize(data)
    for each in model.buffers:
        place = (
            {"offset": start + len(weights), "size": len(each.data)}
            if each.data
            else {}
        )
        buffers.append(ir.Buffer(**place))
        weights += (each.data or b"") + bytes(-len(each.data or b"") % 16)
    tables = ir.serialize(dataclasses.replace(model, buffers=buffers))
    assert len(tables) < start
    return tables.ljust(start, b"\0") + weights


@pytest.mark.parametrize("layout", [bytes, with_weights_outside])
def test_the_example(tmp_path, layout):
    data, model, edited = (
        tflite_models()[MODELS[0]].read_bytes(),
        tmp_path / "a",
        tmp_path / "b",
    )
    model.write_bytes(layout(data))
    with zipfile.ZipFile(model, "a") as archive:
        archive.writestr("labels.txt", "face")
    flags = "-o", edited, "--rename", "input=image", "--description", "x" * 70_000
    example = sys.executable, ROOT / "examples/edit_tflite.py", tflite_schema(), model
    subprocess.run([*example, *flags], check=True)
    assert (
        tflite().deserialize(edited.read_bytes()).subgraphs[0].tensors[0].name
        == "image"
    )
    assert outputs(edited.read_bytes()) == outputs(data)
    assert zipfile.Path(edited, "labels.txt").read_text() == "face"


def test_an_edited_program_keeps_its_segments(tmp_path):
    schema = executorch() / "schema/program.fbs"
    flatc, text, output = Flatc(schema, tmp_path), tmp_path / "a.json", tmp_path / "a"
    verify = flatc.verifier("executorch_flatbuffer::VerifyProgramBuffer")
    files = sorted((SHARED / "data/executorch").glob("*.pte"))
    assert len(files) == 4
    for file in files:
        original = file.read_bytes()
        form = json.loads(command("decode", schema, file).stdout)
        form["execution_plan"][0]["name"] = name = "forward" * 999
        text.write_text(json.dumps(form))
        command("encode", schema, text, "-o", output)
        edited = output.read_bytes()
        before, after = flatc.decode([original, edited])
        assert after.replace(name, "forward") == before
        if original[8:12] == b"eh00":
            size, start = struct.unpack_from("<QQ", edited, 16)
            assert (
                edited[start:] == original[struct.unpack_from("<Q", original, 24)[0] :]
            )
            assert start % 128 == 0
            edited = edited[:size]
        assert verify([edited]) == [True]
