"""Export a program, and hold onnx's checker and onnxruntime to our results."""

import numpy as np
import onnx
import onnxruntime

import opwire


def run_in_onnxruntime(model, inputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.add_session_config_entry("session.x64quantprecision", "1")  # exact sums
    source = model.SerializeToString() if hasattr(model, "graph") else str(model)
    session = onnxruntime.InferenceSession(source, options)
    names = [each.name for each in session.get_outputs()]
    return dict(zip(names, session.run(None, inputs), strict=True))


def assert_exports(program, *feeds, tolerance=1e-4):
    """Returns the model. Each of `feeds` is a dict of inputs."""
    onnx.checker.check_model(model := opwire.to_onnx(program), full_check=True)
    session = opwire.Session(program, backend="numpy")
    for inputs in feeds:
        ours, theirs = session.run(inputs), run_in_onnxruntime(model, inputs)
        assert list(ours) == list(theirs)
        for name, array in ours.items():
            assert (theirs[name].shape, theirs[name].dtype) == (
                array.shape,
                array.dtype,
            )
            if array.dtype.kind != "f":
                np.testing.assert_array_equal(theirs[name], array)
            else:
                np.testing.assert_allclose(theirs[name], array, tolerance, tolerance)
    return model


def assert_close(found, expected, is_quantized):
    """Compare the results of a whole model.

    An 8-bit value on the border between two codes may take either, so those models
    may be off by four codes of their 256.
    """
    for name, array in expected.items():
        error = 4 * np.ptp(array) / 255 if is_quantized else 1e-3 * abs(array).max()
        np.testing.assert_allclose(found[name], array, 0, error, strict=True)


def assert_round_trip(program, inputs, expected, is_quantized):
    """A whole model's export gives `expected`, in onnxruntime and imported again."""
    onnx.checker.check_model(model := opwire.to_onnx(program), full_check=True)
    again = opwire.from_onnx(model)
    assert (again.inputs, list(again.outputs)) == (program.inputs, list(expected))
    for found in run_in_onnxruntime(model, inputs), opwire.Session(again).run(inputs):
        assert_close(found, expected, is_quantized)


def program_of(op, operands, symbols=()):
    """One op as a program, and its inputs. `symbols` renames lengths."""
    b, inputs = opwire.Builder("op"), {f"x{n}": x for n, x in enumerate(operands)}
    for name, x in inputs.items():
        shape = [dict(symbols).get(n, n) for n in x.shape]
        b.input(name, opwire.TensorSpec(shape, x.dtype))
    results = b.apply(op, *inputs)
    for n, value in enumerate(results if isinstance(results, tuple) else [results]):
        is_blocks = value.dtype not in np.sctypeDict
        b.output(b.dequantize(value) if is_blocks else value, f"y{n}")
    return b.build(), inputs
