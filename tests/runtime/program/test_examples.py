"""The example models: saved, reloaded, and compared with PyTorch."""

from importlib import import_module

import numpy as np
import pytest

import opwire
from helpers.locations import ROOT


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    return import_module


def assert_tight(program, **dims):
    for backend in "numpy", "auto":
        plan = opwire.plan(program, dims, backend=backend)
        assert plan.arena_bytes <= 1.05 * plan.lower_bound_bytes


@pytest.mark.parametrize(("batch", "seq"), [(1, 7), (3, 14), (8, 128), (2, 512)])
def test_minilms_arena_is_near_the_lower_bound(example, batch, seq):
    assert_tight(example("minilm").build(), batch=batch, seq=seq)


@pytest.mark.external
def test_resnet18(example, backend, tmp_path):
    import torch

    resnet = example("resnet18")
    resnet.main(tmp_path / "saved")
    program = opwire.load_program(tmp_path / "saved")
    images = np.random.default_rng(0).normal(size=(3, 3, 224, 224)).astype("f4")
    logits = opwire.Session(program, backend=backend).run({"image": images})["logits"]
    model = example("in_pytorch").ResNet18(resnet.weights_file())
    np.testing.assert_allclose(logits, model(torch.from_numpy(images)), 0, 1e-3)
    for batch in 1, 8:
        assert_tight(program, batch=batch)


@pytest.mark.external
def test_minilm(example, backend, tmp_path):
    import torch

    minilm = example("minilm")
    minilm.main(tmp_path / "saved")
    program = opwire.load_program(tmp_path / "saved", weights=minilm.weights_file())
    inputs = minilm.tokenize(minilm.SENTENCES)
    results = opwire.Session(program, backend=backend).run(inputs)
    tensors = {name: torch.from_numpy(array) for name, array in inputs.items()}
    expected = example("in_pytorch").minilm(minilm.weights_file(), **tensors)
    for name in "states", "embedding":
        np.testing.assert_allclose(results[name], expected[name], 0, 1e-3)
