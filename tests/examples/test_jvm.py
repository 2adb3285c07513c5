"""examples/formats/jvm.yaml, judged by the JDK."""

import dataclasses
import re
from dataclasses import replace
from typing import get_args

import pytest

from helpers.example_formats import SAMPLES, java_base, package, rewritten, texts
from helpers.outside_tools import run

SAMPLE = (SAMPLES / "Sample.class").read_bytes()
# The attributes whose root has another name.
ROOTS = {
    "AnnotationDefault": "ElementValue",
    "LocalVariableTypeTable": "LocalVariableTable",
    "NestMembers": "Classes",
    "PermittedSubclasses": "Classes",
    "Record": "RecordComponents",
    "RuntimeInvisibleAnnotations": "Annotations",
    "RuntimeVisibleAnnotations": "Annotations",
    "RuntimeInvisibleParameterAnnotations": "ParameterAnnotations",
    "RuntimeVisibleParameterAnnotations": "ParameterAnnotations",
}


def with_code(ir, file, method_name, change):
    def edited(method):
        if texts(ir, file)[method.name] != method_name:
            return method
        [attribute] = method.attributes
        info = ir.serialize(change(ir.deserialize(attribute.info, ir.Code)))
        return replace(method, attributes=[replace(attribute, info=info)])

    return replace(file, methods=map(edited, file.methods))


def test_a_class_with_switches_and_wide_constants():
    ir = package("jvm")
    assert rewritten(ir, SAMPLE) == SAMPLE
    file = ir.deserialize(SAMPLE)
    assert {ir.Long(1 << 40), ir.Double(0.5)} < {*file.constants}
    _, pick, *_ = file.methods
    assert (texts(ir, file)[pick.name], pick.access) == (b"pick", ir.Access.Static)
    code = ir.deserialize(pick.attributes[0].info, ir.Code)
    assert ir.serialize(code) == pick.attributes[0].info
    assert {
        ir.Tableswitch(default=34, low=-1, high=1, offsets=[27, 29, 31]),
        ir.Wide(ir.WideIinc(local=0, by=1000)),
    } < {*code.instructions}


@pytest.mark.external
def test_every_class_of_java_base():
    ir, untyped, instructions = package("jvm"), set(), set()
    classes = java_base()
    assert len(classes) > 5000
    for number, (name, data) in enumerate(classes.items()):
        file = ir.deserialize(data)
        assert (ir.serialize(file) if number % 50 else rewritten(ir, data)) == data
        names, holders = texts(ir, file), [file, *file.fields, *file.methods]
        for attribute in (each for holder in holders for each in holder.attributes):
            kind = names[attribute.name].decode()
            if kind in ("Deprecated", "Synthetic") or kind.startswith("Module"):
                untyped.add(name if attribute.info else "empty")
                continue
            value = ir.deserialize(attribute.info, getattr(ir, ROOTS.get(kind, kind)))
            assert ir.serialize(value) == attribute.info, (name, kind)
            holders += [value] if kind == "Code" else getattr(value, "components", [])
            instructions.update(map(type, getattr(value, "instructions", ())))
    assert untyped == {"empty", "classes/module-info.class"}
    assert len(instructions) > 190


@pytest.mark.external
def test_javap_knows_every_instruction_by_our_name(tmp_path):
    ir = package("jvm")
    given = {"offsets": [1], "cases": [], "type": ir.ArrayType.Int, "low": 1}

    def instance(cls):
        return cls(*(given.get(field.name, 1) for field in dataclasses.fields(cls)))

    plain = [instance(cls) for cls in get_args(ir.Instruction) if cls is not ir.Wide]
    wide = [*map(instance, get_args(ir.WideOp))]
    assert (len(plain), len(wide)) == (201, 12)  # as in the specification
    body = [*plain, *map(ir.Wide, wide)]
    file = with_code(
        ir, ir.deserialize(SAMPLE), b"main", lambda _: ir.Code(0, 0, body, [], [])
    )
    (tmp_path / "Sample.class").write_bytes(ir.serialize(file))
    listing = run("javap", "-c", tmp_path / "Sample.class").decode()
    theirs = re.findall(r"^ +\d+: ([a-z]\w+)", listing.split("main(")[1], re.M)
    ours = [re.sub("^Wide(.*)", r"\1W", type(each).__name__) for each in plain + wide]
    assert [name.replace("_", "") for name in theirs[:213]] == [*map(str.lower, ours)]


@pytest.mark.external
def test_java_runs_an_edit(tmp_path):
    ir = package("jvm")
    file = ir.deserialize(SAMPLE)
    constants = [
        (
            ir.Utf8(each.value.replace(b"hello", b"good morning"))
            if isinstance(each, ir.Utf8)
            else each
        )
        for each in file.constants
    ]

    def twice(code):
        *body, last = code.instructions
        return replace(code, instructions=[*body, *body, last])

    edited = with_code(ir, replace(file, constants=constants), b"main", twice)
    (tmp_path / "Sample.class").write_bytes(ir.serialize(edited))
    said = run("java", "-cp", tmp_path, "Sample")
    assert said == b"good morning 5 1010 5.49755813888E11\n" * 2
