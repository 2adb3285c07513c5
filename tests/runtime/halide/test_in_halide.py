"""Halide itself loads and runs what we write, with the results that NumPy predicts."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import opwire_halide as hl
from helpers.halide_files import read
from helpers.locations import ROOT
from helpers.manual_pages import Page
from opwire import halide
from opwire.halide import Function, Image, cast, select, var

pytestmark = pytest.mark.external

RNG = np.random.default_rng(0)


def realize(path, shape, **inputs):
    import halide as real

    data = Path(path).read_bytes()
    declared, bound, alive = real.deserialize_parameters(data), {}, []
    assert set(declared) == set(inputs)
    for name, value in inputs.items():
        if isinstance(value, np.ndarray):
            given = real.ImageParam(declared[name].type(), value.ndim, name)
            alive.append(value := real.Buffer(value))
        else:
            given = real.Param(declared[name].type(), name)
        given.set(value)
        bound[name] = given.parameter()
    result = real.deserialize_pipeline(data, bound).realize([*shape[::-1]])
    return [*map(np.array, result)] if isinstance(result, tuple) else np.array(result)


def example(name, *arguments):
    script = ROOT / "examples" / name
    subprocess.run([sys.executable, script, *map(str, arguments)], check=True)


def test_the_edited_pipeline(tmp_path):
    source, edited = tmp_path / "in.hlpipe", tmp_path / "out.hlpipe"
    source.write_bytes(read("brighten.hlpipe"))
    example("halide_edit.py", source, edited, "--factor", 4, "--ceiling", 200)
    pixels = np.uint8([0, 1, 99, 133, 134, 255])  # too few for the old factor, 8
    expected = np.minimum(pixels * np.float32(1.5), 200).astype(np.uint8)
    assert np.array_equal(realize(edited, [6], input=pixels, gain=1.5), expected)
    with pytest.raises(Exception, match="accessed at"):
        realize(source, [6], input=pixels, gain=1.5)


def test_the_blur(tmp_path):
    example("halide_blur.py", tmp_path / "blur.hlpipe")
    pixels = RNG.integers(0, 256, (23, 37), dtype=np.uint8)
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(pixels, 1, "edge"), (3, 3)
    )
    expected = ((windows * np.outer([1, 2, 1], [1, 2, 1])).sum((2, 3)) + 8) // 16
    found = realize(tmp_path / "blur.hlpipe", pixels.shape, input=pixels)
    assert found.dtype == np.uint8 and np.array_equal(found, expected)


def test_the_manual(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = Page("halide")
    page.python()
    page.python()
    pixels = RNG.integers(0, 256, (5, 11), dtype=np.uint8)
    toned = np.minimum(np.sqrt(pixels.astype("f4")) * 20, 255).astype(np.uint8)
    for name, expected in ("toned", toned), ("wider", toned), ("inverse", 255 - toned):
        found = realize(f"{name}.hlpipe", pixels.shape, input=pixels, gain=20.0)
        assert np.array_equal(found, expected)


def test_every_operator_and_a_stored_array(tmp_path):
    array = RNG.integers(-50, 50, (3, 4, 5), dtype=np.int16).transpose(1, 2, 0)
    x, y, z = map(var, "xyz")
    stored = Image.embedded(halide.from_numpy("stored", array, mins=[-1, 0, 7]))

    def values(a, where, single):
        test = ((a > 3) & (a <= 20)) | ~(a != -7) | (a >= 45) | (a < -45) | (a == 0)
        return [where(test, 1 - a, -a * 2), a % 7, single(a) / 4 + 0.25, test]

    ours = values(stored(x - 1, y, z + 7), select, lambda a: cast("float32", a))
    pair = Function("pair", [x, y, z], *ours).compute_root()
    output = Function("out", [x, y, z], *pair(x, y, z))
    output.split("x", "a", "b", 2).run_as("b", hl.ForType.Unrolled)
    halide.save(halide.assemble(output), tmp_path / "p.hlpipe")
    expected = values(array, np.where, np.float32)
    for found, wanted in zip(
        realize(tmp_path / "p.hlpipe", array.shape), expected, strict=True
    ):
        assert found.dtype == wanted.dtype and np.array_equal(found, wanted)
