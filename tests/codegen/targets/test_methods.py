"""The builder methods that are generated for variants with operands."""

from importlib import import_module

from helpers.codecs_for_tests import command, import_folder, schema_text, type_check

TYPES = """
Root:
  union: u8
  variants:
    Plain: {tag: 0}
    If: {tag: 1, operands: "self, from, name?", fields: {name: string, from: u8}}
    Tuple: {tag: 2, operands: "x...", results: "a, b"}
    AB: {tag: 3, operands: "a | b, c, d...", fields: {n: {type: u8, default: 7}}}
    Ab: {tag: 4, operands: x, fields: {m: {type: u8, default: 1}, n: list<f32>}}
"""

USE = """
from demo_ir.methods import OpMethods

def use(b: OpMethods[str, int]) -> int:
    return b.if_("s", "f", name_="n", from_=1) + b.tuple_("x")[1] + b.ab("a", n=2)

def misuse(b: OpMethods[str, int]) -> None:
    b.ab_("x", "y", n=[1.0])  # type: ignore[call-arg,arg-type]
    b.ab()  # type: ignore[call-overload]
"""


def test_any_names_and_forms_give_methods_that_run_and_type_check(tmp_path):
    (tmp_path / "demo.yaml").write_text(schema_text(TYPES))
    assert command("generate", tmp_path / "demo.yaml", "-o", tmp_path).exit_code == 0
    ir = import_folder(tmp_path / "demo_ir")

    class Recorder(import_module(f"{ir.__name__}.methods").OpMethods):
        def _node(self, op, operands, name):
            return (op, operands, name), None

    b = Recorder()
    assert not hasattr(b, "plain")
    made = b.if_(1, 2, name_="a", from_=3, name="b")
    assert made == (ir.If("a", 3), (1, 2, None), "b")
    assert b.tuple_(1, 2, 3) == ((ir.Tuple(), (1, 2, 3), None), None)
    assert b.ab(1, 2, 3) == (ir.AB(7), (1, 2, 3), None)
    assert b.ab_(1, n=[2]) == (ir.Ab(m=1, n=[2]), (1,), None)

    (tmp_path / "use.py").write_text(USE)
    done = type_check(tmp_path, "use.py")
    assert done.returncode == 0, done.stdout
