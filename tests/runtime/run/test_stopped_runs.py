"""A run that fails, is interrupted or is cut off by a fork leaves its session sound."""

import os
import signal
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import opwire
import opwire_graph as ir
from helpers.codecs_for_tests import build, schema_text
from helpers.graphs import graph
from helpers.model_samples import LLAMA
from opwire._models import model as model_module
from opwire._run.executor import Executor


def test_a_failure_in_folding_spoils_no_other_plans_constants():
    nodes = graph(
        (ir.Add(), "w w", "twice"),
        (ir.MatrixInverse(), "zeros", "impossible"),
        (ir.Mul(), "twice w", "constant"),  # in the memory of `twice`
        (ir.Add(), "x constant", "y"),
    )
    weights = {"w": np.full(1, 3, "f4"), "zeros": np.zeros((2, 2), "f4")}
    session = opwire.Session(nodes, weights=weights)
    assert session.run({"x": [1.0]}, ["y"])["y"] == 19
    with pytest.raises(opwire.InvalidInput, match="singular"):
        session.run({"x": [1.0]}, ["y", "impossible"])
    assert session.run({"x": [1.0]}, ["y"])["y"] == 19


def test_an_interrupted_call_does_not_disturb_a_waiting_generator(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    model, prompt = opwire.load_model(LLAMA), [1, 5, 9, 300, 7]
    alone = list(model.generate(prompt, 12, ignore_eos=True))
    tokens = model.generate(prompt, 12, ignore_eos=True)
    first = next(tokens)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Executor, "rewind", interrupt)
        model.logits([2])
    assert [first, *tokens] == alone


def check_in_a_child(monkeypatch, owner, name, work, expected):
    """Fork while another thread's `work` is inside `owner.name`, and do it in both."""
    if not hasattr(os, "fork"):
        pytest.skip("needs fork")
    running, forked = threading.Event(), threading.Event()
    original = getattr(owner, name)

    def paused(*arguments):
        if not running.is_set():
            running.set()
            forked.wait()
        return original(*arguments)

    monkeypatch.setattr(owner, name, paused)
    with ThreadPoolExecutor(1) as threads:
        other = threads.submit(work)
        running.wait()
        with warnings.catch_warnings(action="ignore"):  # of threads and fork
            child = os.fork()
        if not child:
            try:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(20)  # a hang must not outlive the test
                os._exit(0 if np.array_equal(work(), expected) else 1)
            finally:
                os._exit(2)
        forked.set()
    assert os.waitpid(child, 0)[1] == 0
    assert np.array_equal(other.result(), expected)


def test_a_child_can_use_a_model_that_another_thread_was_running(monkeypatch):
    logits = partial(opwire.load_model(LLAMA, threads=3).logits, range(20))
    check_in_a_child(monkeypatch, Executor, "_run", logits, logits())


def test_a_child_can_use_a_tokenizer_that_another_thread_was_loading(monkeypatch):
    def encode():
        return model.tokenizer.encode("a b")

    model = opwire.load_model(LLAMA)
    ids = opwire.load_model(LLAMA).tokenizer.encode("a b")
    check_in_a_child(monkeypatch, model_module, "load_tokenizer", encode, ids)


def test_a_child_can_use_a_codec_that_another_thread_was_setting_up(monkeypatch):
    package = build(schema_text("Root: {fields: {}}", root="list<u8>"))
    decode = partial(package.deserialize, b"\1\0\0\0\7")
    check_in_a_child(monkeypatch, package._support.engine, "import_module", decode, [7])
