"""`opwire.halide`: trees, formulas, buffers, building and validation."""

import random
from dataclasses import replace

import numpy as np
import pytest

import opwire
import opwire_graph as ir
import opwire_halide as hl
from helpers.halide_files import INDEX, SMALL, read
from opwire import halide
from opwire.halide import Function, Image, assemble, cast, formula, param, var

x, y = var("x"), var("y")
INT32 = hl.Type(hl.TypeCode.Int, 32, 1)
NOTHING, WIDE = hl.UndefinedExpr(), cast("uint64", x).expr


def opened(name):
    return hl.deserialize(read(f"{name}.hlpipe"))


def test_walk_and_rewrite_at_any_depth():
    deep, counts = opened("deep"), INDEX["deep.hlpipe"]["union_members"]["Expr"]
    assert len(list(halide.walk(deep))) == INDEX["deep.hlpipe"]["tables"]
    assert len(list(halide.walk(deep, hl.Expr))) == sum(counts.values())
    assert halide.rewrite(deep, lambda node: None) is deep
    changed = halide.rewrite(
        deep, lambda n: hl.Sub(n.a, n.b) if type(n) is hl.Add else None
    )
    text = formula(changed.funcs[0].init_def.values[0])
    assert (text.count(" - "), text.count("+")) == (counts["Add"], 0)
    assert changed.parameters is deep.parameters


def test_trees_of_another_package():
    graph = ir.Graph([ir.Node(0, ir.Relu(), ["x"], ["y"], None)])
    assert [type(n) for n in opwire.walk(graph)] == [ir.Graph, ir.Node, ir.Relu]
    changed = opwire.rewrite(graph, lambda n: ir.Silu() if n == ir.Relu() else None)
    assert changed == ir.Graph([ir.Node(0, ir.Silu(), ["x"], ["y"], None)])


def test_a_formula_means_what_python_makes_of_it():
    """Python's `+ - * %` have C's precedence, so its parser checks the parentheses."""
    rng = random.Random(0)

    def expression(depth):
        if not depth or rng.random() < 0.2:
            return rng.choice(["x", "y", "(x + -3)"])
        return (
            f"({expression(depth - 1)} {rng.choice('+-*/%')} {expression(depth - 1)})"
        )

    for _ in range(200):
        term = eval(expression(4))
        assert eval(formula(term.expr)).expr == term.expr
    assert repr((x + y) * x - (y - 1) + x * y) == "(x + y) * x - (y - 1) + x * y"
    assert repr(~((x < y) | (x == 1)) & True) == "!(x < y || x == 1) && true"
    assert repr(cast("f4", x) * 0.1) == "float32(x) * 0.1f"


def test_a_built_function_is_what_halide_would_have_written():
    theirs = opened("gradient")
    assert assemble(Function("gradient", [x, y], x + 10 * y)) == theirs


@pytest.mark.parametrize("name", SMALL)
def test_a_pipeline_of_halides_is_valid_and_assembles_to_itself(name):
    pipeline = hl.deserialize(read(name))
    functions = halide.functions_of(pipeline)
    assert assemble(*(functions[each] for each in pipeline.output_names)) == pipeline


def test_inserting_a_function_renumbers_calls_and_wrappers():
    functions = halide.functions_of(opened("wrappers"))
    c = var("c")
    pipeline = assemble(Function("a_first", [x, y, c], functions["mixed"](x, y, c) + 1))
    names = pipeline.func_names_in_order
    assert names == ("a_first", *INDEX["wrappers.hlpipe"]["functions"])
    wrappers = halide.walk(pipeline, hl.WrapperRef)
    assert {each.func_name: names[each.func_index] for each in wrappers} == {
        "left": "base_in_left$1",
        "right": "base_clone_in_right$0",
        "": "input_im_global_wrapper$0",
    }


def test_what_is_no_longer_reached_is_dropped_but_requirements_stay():
    functions = halide.functions_of(opened("specialized"))
    pipeline = assemble(functions["toned"].redefine([x], cast("uint8", x)))
    assert pipeline.func_names_in_order == ("toned",)
    [output] = pipeline.parameters
    assert (output.type.bits, output.dimensions) == (8, 1)
    assert pipeline.requirements == opened("specialized").requirements
    assert [p.name for p in pipeline.external_parameters] == ["gamma", "input", "mode"]


def test_bare_funcs_assemble_with_the_parts_that_they_name():
    theirs = opened("brighten")
    output, image = theirs.funcs
    assert assemble(output, using=[image, *theirs.external_parameters]) == theirs
    with pytest.raises(opwire.InvalidGraph, match="unknown function 'input_im'"):
        assemble(output, using=theirs.external_parameters)


def test_each_part_is_stored_once_and_a_name_means_one_thing():
    def table(*values):
        return Image.embedded(halide.from_numpy("table", np.int32(values)))

    twice = table(1, 2)(x) + table(1, 2)(x) * param("k", "int32") + param("k", "int32")
    pipeline = assemble(Function("f", [x], twice))
    assert len(pipeline.buffers) == len(pipeline.external_parameters) == 1
    with pytest.raises(
        opwire.InvalidGraph, match="different buffers are called 'table'"
    ):
        assemble(Function("f", [x], table(1, 2)(x) + table(1, 3)(x)))


@pytest.mark.parametrize("dtype", ["?", "i1", ">u2", "f2", "i8", "f8"])
@pytest.mark.parametrize("shape", [(), (0,), (1, 3), (2, 1, 4), (4, 0, 2)])
def test_buffers_go_to_and_from_numpy(dtype, shape):
    array = np.random.default_rng(0).integers(0, 99, shape[::-1]).astype(dtype).T
    buffer = halide.from_numpy("b", array)
    assert tuple(dim.extent for dim in buffer.dims) == shape[::-1]
    back = halide.to_numpy(buffer)
    assert back.dtype.name == array.dtype.name and np.array_equal(back, array)


def test_stored_buffers_are_read_by_their_strides():
    buffers = {each.name: each for each in opened("buffers").buffers}
    pixels = halide.to_numpy(buffers["interleaved"])
    assert pixels.shape == (3, 8, 10)
    assert pixels[2, 5, 7] == buffers["interleaved"].data[7 * 3 + 5 * 30 + 2]
    assert halide.to_numpy(buffers["cropped"]).shape == (7, 9)
    [table] = opened("lookup").buffers
    assert halide.to_numpy(table).tolist() == [3, 1, -4, 1, 5, -9, 2, 600]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: x + cast("uint8", y), r"`uint8\(y\)` is uint8, where int32 is needed"),
        (lambda: x * 0.5, "0.5 does not fit int32"),
        (lambda: cast("uint8", x) + 256, "256 does not fit uint8"),
        (lambda: x + "y", "expected a term or a number, found str"),
        (lambda: halide.select(x, 1, 2), "where bool is needed"),
        (lambda: max(x, y), "use select"),
        (lambda: cast("complex64", x), "Halide has no type complex64"),
        (lambda: Image("i", "uint8", 2)(x), "i takes 2 coordinates, not 1"),
        (lambda: Image("i", "uint8", 2).extent(2), "no dimension 2"),
        (lambda: Function("f", [x, x], x), "a `var` of its own"),
        (lambda: Function("f", [x + 1], x), "a `var` of its own"),
        (
            lambda: Function("f", [x], x).split("y", "a", "b", 2),
            "no loop 'y'; it has x",
        ),
        (
            lambda: Function("f", [x], x).split("x", "a", "b", 0),
            "a factor of 1 or more",
        ),
        (lambda: assemble(Function("f", [x], y)), "unknown variable 'y'"),
        (lambda: assemble(Function("a.b", [x], x)), "name that has a '.'"),
        (lambda: assemble(), "needs an output"),
    ],
)
def test_a_mistake_in_building_is_named(build, message):
    with pytest.raises(opwire.OpwireError, match=message):
        build()


def test_a_function_cannot_be_defined_by_itself():
    f = Function("f", [x], x)
    g = Function("g", [x], f(x))
    h = Function("h", [x], g(x))
    with pytest.raises(opwire.InvalidGraph, match="f calls f; "):
        assemble(f.redefine([x], f(x - 1) + 1))
    with pytest.raises(opwire.InvalidGraph, match="f calls h calls g calls f; "):
        assemble(f.redefine([x], h(x)))


def test_an_input_cannot_take_the_place_of_an_opened_functions_output():
    gradient = halide.functions_of(opened("gradient"))["gradient"]
    value = gradient(x, y) + Image("gradient", "int32", 2)(x, y)
    with pytest.raises(opwire.InvalidGraph, match="and an input are called 'gradient'"):
        assemble(Function("f", [x, y], value))
    with pytest.raises(opwire.InvalidGraph, match="and a scalar are called 'gradient'"):
        assemble(Function("f", [x, y], gradient(x, y) + param("gradient", "int32")))


def test_an_output_buffer_may_be_external():
    """As Halide writes it, where an expression uses the output's bounds."""
    bounds = Image("f", "int32", 1)
    func = Function("f", [x], x + bounds.extent(0)).func
    external = hl.ExternalParameter(is_buffer=True, type=INT32, dimensions=1, name="f")
    assert assemble(func, using=[external]).external_parameters == (external,)


def test_a_numpy_scalar_is_cast_from_its_own_type():
    assert repr(cast("float32", np.float64(0.5))) == "float32(0.5)"


def test_halide_has_integers_that_numpy_lacks():
    nibble = hl.Type(hl.TypeCode.UInt, 4, 1)
    [func] = assemble(Function("f", [x], cast("int32", cast(nibble, x) + 15))).funcs
    assert formula(func.init_def.values[0]) == "int32(uint4(x) + uint4(15))"
    with pytest.raises(opwire.OpwireError, match="NumPy has no type uint4"):
        halide.to_numpy(replace(halide.from_numpy("b", np.uint8([1])), type=nibble))


def having(kind, name=None, /, **changes):
    """A change to each node of a class, or to those of one name."""

    def change(node):
        is_meant = type(node) is kind and name in (None, getattr(node, "name", None))
        return replace(node, **changes) if is_meant else None

    return change


FAULTS = [
    ("brighten", having(hl.Call, "input_im", func_index=7), "func_index 7 dangles"),
    ("brighten", having(hl.Call, "input_im", func_index=-1), "func_index -1 dangles"),
    (
        "brighten",
        having(hl.Call, "input_im", func_index=0),
        "'brighten', not 'input_im'",
    ),
    ("brighten", having(hl.Call, "input_im", value_index=1), "value_index 1 dangles"),
    ("brighten", having(hl.Call, "input", args=()), "args: expected 1, found 0"),
    ("brighten", having(hl.Call, "input", param_name="in"), "unknown parameter 'in'"),
    ("brighten", having(hl.Variable, "gain", type=INT32), "Mul of float32 and int32"),
    ("brighten", having(hl.Mul, a=hl.UndefinedExpr()), "Mul.a is undefined"),
    ("brighten", having(hl.Type, lanes=0), "a scalar has `lanes` 1"),
    ("brighten", having(hl.IntImm, value=2**31), "2147483648 does not fit int32"),
    ("brighten", having(hl.Pipeline, output_names=["z"]), "unknown function 'z'"),
    ("brighten", having(hl.Pipeline, func_names_in_order=[]), "func_names_in_order"),
    ("brighten", having(hl.Pipeline, serialization_version="1"), "loads only '18.0.1'"),
    (
        "brighten",
        having(hl.Pipeline, requirements=None),
        "requirements: expected a list",
    ),
    ("brighten", having(hl.Parameter, name="gain"), "3 parameters are called 'gain'"),
    (
        "brighten",
        having(hl.Parameter, buffer_constraints=None),
        "constraints is missing",
    ),
    (
        "brighten",
        having(hl.Parameter, dimensions=3),
        "constraints: expected 3, found 1",
    ),
    ("brighten", having(hl.ReductionDomain, defined=True), "field domain is missing"),
    ("brighten", having(hl.StageSchedule, dims=()), "must end with '__outermost'"),
    ("brighten", having(hl.Definition, values=()), "values: expected 1, found 0"),
    ("lookup", having(hl.Buffer, data=b"ab"), "call for 16 bytes, but `data` has 2"),
    ("lookup", having(hl.Pipeline, buffers=()), "unknown buffer 'table'"),
    ("wrappers", having(hl.WrapperRef, func_index=8), "func_index 8 dangles"),
    ("blur", having(hl.LoopLevel, func_name="z"), "unknown function 'z'"),
    ("blur", having(hl.PrefetchDirective, param_name="input"), "among external"),
    ("buffers", having(hl.ExternFuncArgument, expr=None), "field expr is missing"),
    ("buffers", having(hl.ExternFuncArgument, expr=NOTHING), "expr is undefined"),
    ("brighten", having(hl.Definition, args=[NOTHING]), "args is undefined"),
    ("brighten", having(hl.Split, factor=NOTHING), "factor is undefined"),
    ("blur", having(hl.PrefetchDirective, offset=NOTHING), "offset is undefined"),
    ("specialized", having(hl.AssertStmt, message=NOTHING), "message is undefined"),
    ("specialized", having(hl.AssertStmt, condition=x.expr), "int32, not bool"),
    ("brighten", having(hl.Definition, args=[WIDE]), "uint64; cast it to int32"),
    ("brighten", having(hl.Call, "input", args=[WIDE]), "uint64; cast it to int32"),
    ("expressions", having(hl.Reinterpret, value=(x > 0).expr), "changes its size"),
    ("brighten", having(hl.ExternalParameter, dimensions=1), "a scalar cannot have"),
    ("brighten", having(hl.Parameter, type=INT32), "'brighten' is uint8 here"),
    ("multi_output", having(hl.FuseLoopLevel, align_strategies=()), "align_strategies"),
]


@pytest.mark.parametrize(("name", "change", "message"), FAULTS)
def test_a_fault_is_named_and_not_saved(tmp_path, name, change, message):
    with pytest.raises(opwire.InvalidGraph, match=message):
        halide.save(halide.rewrite(opened(name), change), tmp_path / "p.hlpipe")
    assert not list(tmp_path.iterdir())


def test_a_fault_has_its_path():
    broken = halide.rewrite(
        opened("brighten"), having(hl.Call, "input_im", func_index=7)
    )
    with pytest.raises(opwire.InvalidGraph) as caught:
        halide.validate(broken)
    assert str(caught.value) == (
        "funcs[0].init_def.values[0].value.a.a.value (in brighten): "
        "func_index 7 dangles: there are 2 functions"
    )
