"""The engine as a process sees it: checks on its steps, threads, forks and signals."""

import ctypes
import os
import signal
import threading
import types
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import opwire
import opwire_graph as ir
from helpers.graphs import graph
from helpers.locations import DATA
from opwire._run.memory import allocate

TINY = DATA / "gguf/llama-gqa-f32.gguf"


def floats(count):
    return allocate(4 * count, "a test").view("f4")


IDS = np.zeros(2, np.int64)
MISALIGNED = floats(9).view("u1")[1:-3]
FAULTY = {
    "kind": ("cumsum", floats(8)),
    "no width": ("rms_norm", floats(8), floats(4), floats(8), 0, 1.0),
    "short gain": ("rms_norm", floats(8), floats(3), floats(8), 4, 1.0),
    "no gain": ("rms_norm", floats(8), None, floats(8), 4, 1.0),
    "short result": ("binary", floats(8), floats(8), floats(4), 4, "add"),
    "ragged": ("binary", floats(8), floats(6), floats(8), 4, "add"),
    "function": ("binary", floats(8), floats(8), floats(8), 4, "pow"),
    "strided": ("activation", floats(16)[::2], None, floats(8), 4, "silu"),
    "read-only": ("activation", floats(8), None, bytes(32), 4, "silu"),
    "misaligned": ("activation", MISALIGNED, None, floats(8), 4, "silu"),
    "short strips": ("matmul", floats(32), 32, (("F32", floats(256), floats(3)),)),
    "no matrix": ("matmul", floats(32), 32, ()),
    "part block": ("matmul", floats(16), 16, (("Q8_0", floats(136), floats(3)),)),
    "type": ("matmul", floats(32), 32, (("Q9", floats(512), floats(3)),)),
    "short dots": ("dots", floats(8), floats(12), floats(5), 4),
    "pairs": ("rope", floats(8), floats(6), floats(8), 4, 3),
    "angles": ("angles", IDS, np.ones(2), floats(4)),
    "heads": ("attention", *[floats(12)] * 4, 3, 2, 2, True, 0, 0),
    "few keys": ("attention", *map(floats, (8, 4, 4, 8)), 1, 1, 4, True, 0, 0),
    "appended": ("attention", *[floats(8)] * 4, 1, 1, 4, True, 0, -1),
    "cache": ("append", floats(8), floats(4), 16),
    "odd halves": ("append", floats(8), floats(9), 3, True),
    "half keys": (
        "attention",
        *[floats(8)] * 2,
        floats(4),
        floats(8),
        1,
        1,
        4,
        1,
        0,
        0,
        1,
    ),
    "ids": ("embed", IDS, floats(8), floats(4), 4, "F32"),
}


@pytest.mark.parametrize("step", FAULTY.values(), ids=FAULTY)
def test_a_step_that_does_not_fit_is_refused(engine, step):
    with pytest.raises((ValueError, BufferError)) as caught:
        engine.Program().add(step[0], step[1:])
    assert ("unknown kind" in str(caught.value)) == (step[0] == "cumsum")


def test_a_run_is_checked_against_its_steps(engine):
    machine, program = engine.Engine("portable", 2), engine.Program()
    cache = floats(12)
    program.add("attention", (floats(4), cache, cache, floats(4), 1, 1, 4, True, 0, 1))
    scratch = allocate(machine.attention_scratch(1, 4, 3), "a test")
    assert program.run(machine, scratch, 2) == 1
    for room, past in (scratch, 3), (scratch, -1), (scratch[:-1], 0):
        with pytest.raises(ValueError, match="too small"):
            program.run(machine, room, past)
    with pytest.raises(ValueError, match="already run"):
        program.add("append", (floats(4), cache, 16))


def test_an_id_out_of_range_names_its_node():
    nodes = graph((ir.TokenEmbed(), "ids table", "x"))
    session = opwire.Session(
        nodes, weights={"table": np.ones((4, 2), "f4")}, backend="native"
    )
    for bad in 4, -1:
        with pytest.raises(
            opwire.InvalidInput, match=f"TokenEmbed.*id {bad} is not in"
        ):
            session.run({"ids": [0, bad]})


def test_an_absent_instruction_set_is_named(monkeypatch):
    monkeypatch.setenv("OPWIRE_ISA", "sve")
    with pytest.raises(opwire.BackendUnavailable, match="OPWIRE_ISA is 'sve'"):
        opwire.load_model(TINY, backend="native")


def test_two_models_run_in_two_threads():
    def continuation(_):
        model = opwire.load_model(TINY, backend="native", threads=3)
        return list(model.generate(range(1, 40), 60, ignore_eos=True))

    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(continuation, range(4))) == [continuation(0)] * 4


def test_a_forked_child_keeps_running_the_model():
    model = opwire.load_model(TINY, backend="native", threads=3)
    expected = model.logits(range(40))
    with warnings.catch_warnings(action="ignore"):  # Python warns of threads and fork
        child = os.fork()
    if not child:
        signal.alarm(60)  # a hang must not outlive the test
        is_same = np.array_equal(model.logits(range(40)), expected)
        del model
        os._exit(0 if is_same else 1)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("kind", ["matmul", "attention", "activation"])
def test_another_thread_can_interrupt_a_long_run(engine, request, kind):
    """The timer needs the GIL to send its signal, so this shows that it is free too."""
    # A job that is started in the background inherits an ignored SIGINT.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    machine, program = engine.Engine("portable", 2), engine.Program()
    x, strips, out, done = floats(1 << 18), floats(1 << 20), floats(1 << 18), floats(1)
    arguments = {
        "matmul": (x, 1024, (("F32", strips, out),)),
        "attention": (x, x, x, out, 1, 1, 1024, True, 0, 0),
        "activation": (strips, None, strips, 1024, "silu"),
    }
    for _ in range(2_000):  # seconds of work
        program.add(kind, arguments[kind])
    program.add("binary", (done, np.ones(1, "f4"), done, 1, "add"))
    scratch = allocate(machine.matmul_scratch(256, 1024), "a test")
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
        program.run(machine, scratch, 0)
    assert done[0] == 0
    assert engine.Program().run(machine, scratch, 0) == 0  # the engine is free again


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 8),
        ({"a/b/cpu.max": "max 100000"}, 8),
        ({"a/b/cpu.max": "350000 100000", "a/cpu.max": "200000 100000"}, 2),
        ({"cpu.max": "50000 100000"}, 1),
        ({"cpu/c/cpu.cfs_quota_us": "-1", "cpu/c/cpu.cfs_period_us": "100000"}, 8),
        ({"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 3),
        (
            {"cpu,cpuacct/cpu.cfs_quota_us": "4", "cpu,cpuacct/cpu.cfs_period_us": "1"},
            4,
        ),
    ],
)
def test_default_threads_follow_affinity_and_quota(tmp_path, monkeypatch, files, cores):
    from opwire._run.native.cores import usable_cores

    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    contents = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    contents["proc/self/cgroup"] = "2:memory:/m\n1:cpu,cpuacct:/c\n0::/a/b\n"
    for name, text in contents.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == cores


@pytest.mark.parametrize(
    ("known", "cores"),
    [
        ({b"hw.perflevel0.physicalcpu": 6, b"hw.physicalcpu": 10}, 6),
        ({b"hw.physicalcpu": 4}, 4),
    ],
)
def test_only_performance_cores_count_on_macos(monkeypatch, known, cores):
    from opwire._run.native.cores import usable_cores

    pointers = ctypes.POINTER(ctypes.c_int), ctypes.POINTER(ctypes.c_size_t)
    arguments = ctypes.c_char_p, *pointers, ctypes.c_void_p, ctypes.c_size_t

    @ctypes.CFUNCTYPE(ctypes.c_int, *arguments)
    def sysctlbyname(name, value, size, new, new_size):
        if name not in known or (size[0], new, new_size) != (4, None, 0):
            return -1
        value[0] = known[name]
        return 0

    library = types.SimpleNamespace(sysctlbyname=sysctlbyname)
    monkeypatch.setattr(ctypes, "CDLL", lambda _: library)
    monkeypatch.setattr("sys.platform", "darwin")
    assert usable_cores() == cores


def test_rows_become_the_nearest_halves(engine):
    halves = np.arange(1 << 15, dtype="u2").view("f2")[:0x7C00].astype("f4")
    ties = (halves + np.append(halves[1:], 65536)).astype("f4") / 2
    near = [np.nextafter(ties, np.float32(side)) for side in (0, np.inf)]
    rows = np.concatenate(
        [halves, ties, *near, np.float32([1e-45, 3e38, np.inf, np.nan])]
    )
    rows = np.concatenate([rows, -rows])
    program, cache = engine.Program(), np.empty(len(rows), "f2")
    program.add("append", (rows, cache, cache.nbytes, True))
    program.run(engine.Engine("portable", 1), floats(16), 0)
    with np.errstate(over="ignore"):
        assert cache.tobytes() == rows.astype("f2").tobytes()
