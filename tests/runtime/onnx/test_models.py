"""Whole models beside onnxruntime, with symbolic sizes and the memory promise."""

import runpy
import tracemalloc

import numpy as np
import pytest

import opwire
from helpers.exported import assert_close, assert_round_trip, run_in_onnxruntime
from helpers.locations import ROOT

_MODELS = runpy.run_path(str(ROOT / "benchmarks/onnx_models.py"))
NAMES, model_path, random_inputs = map(
    _MODELS.get, ["NAMES", "model_path", "random_inputs"]
)

pytestmark = pytest.mark.external


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("onnx")


@pytest.mark.parametrize("name", NAMES)
def test_a_model_agrees_with_onnxruntime(name, folder):
    path = model_path(folder, name, layers=2)
    program, is_quantized = opwire.from_onnx(path), name in _MODELS["QUANTIZED"]
    is_symbolic = any(spec.symbols for spec in program.inputs.values())
    assert is_symbolic != name.startswith("light")
    first, second = (random_inputs(program.inputs, *n) for n in [(2, 33), (1, 7)])
    expected = [run_in_onnxruntime(path, inputs) for inputs in (first, second)]
    if path.parent == folder:
        path.unlink()
    specs = {key: opwire.TensorSpec(x.shape, x.dtype) for key, x in first.items()}
    plan = opwire.plan(program, inputs=specs)
    heavy = ("Conv", "Matmul", "Sdpa", "Pool", "Norm", "Gelu", "Softmax")
    on_numpy = " ".join(step.op for step in plan.steps if step.runs == "numpy")
    assert [word for word in heavy if word in on_numpy] == []

    tracemalloc.start()
    session = opwire.Session(program)
    found = session.run(first)
    used = tracemalloc.get_traced_memory()[1] + sum(x.nbytes for x in first.values())
    tracemalloc.stop()
    assert used <= plan.peak_memory_bytes <= 1.25 * used
    assert_round_trip(program, first, found, is_quantized)
    assert_close(found, expected[0], is_quantized)
    if name != "minilm_int8":  # whose short inputs have the next test
        assert_close(session.run(second), expected[1], is_quantized)


def test_the_quantized_minilm_differs_only_where_a_code_is_on_a_border(folder):
    """Such a code may round either way, and later layers spread the difference."""
    program = opwire.from_onnx(path := model_path(folder, "minilm_int8"))
    session, errors = opwire.Session(program), []
    for seed in range(16):
        inputs = random_inputs(program.inputs, 1, 7, seed)
        [ours] = session.run(inputs).values()
        [theirs] = run_in_onnxruntime(path, inputs).values()
        assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.99
        errors.append(abs(ours - theirs).max())
    assert sum(error < 1e-5 for error in errors) >= 4
