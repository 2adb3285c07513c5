"""Time ONNX models beside onnxruntime, in turns, and check that the two agree.

    python benchmarks/onnx_speed.py FOLDER [NAME...] [--memory | --lengths]

FOLDER keeps the files that onnx_models.py makes. A NAME is one of its models, or one of
the groups float32, 8-bit and stateful. A figure is a median.
"""

import argparse
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean, mean, median
from tempfile import TemporaryDirectory
from time import perf_counter, sleep

import numpy as np
import onnx
import onnxruntime
from onnx_models import FLOAT, NAMES, QUANTIZED, STATEFUL, model_path, random_inputs

import opwire

GROUPS = {"float32": FLOAT, "8-bit": QUANTIZED, "stateful": STATEFUL}
_TINY = """<ir_version: 8, opset_import: ["": 17]>
tiny (float[1] x) => (float[1] y) { y = Relu(x) }"""


def peer(path: Path, threads: int, exact: bool = False) -> onnxruntime.InferenceSession:
    """Without VNNI, onnxruntime's 8-bit sums saturate unless it is `exact`."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.add_session_config_entry("session.x64quantprecision", str(int(exact)))
    return onnxruntime.InferenceSession(path, options)


def in_turns(path: Path, program, batches, options: argparse.Namespace) -> list[float]:
    """Milliseconds for a run of each, over all of `batches`."""
    ours = opwire.Session(program, threads=options.threads)
    is_quantized = "quantized" in path.stem or path.stem in QUANTIZED
    theirs = peer(path, options.threads, options.exact)
    judge = peer(path, options.threads, exact=True) if is_quantized else theirs
    expected = judge.run(None, batches[0])
    # Sums in another order can round to the next 8-bit code, and that spreads.
    tolerance = 3e-2 if is_quantized else 1e-3
    for found, wanted in zip(ours.run(batches[0]).values(), expected, strict=True):
        assert abs(found - wanted).max() <= tolerance * abs(wanted).max(), path
    times, end = ([], []), perf_counter() + options.seconds
    while len(times[0]) < 5 or perf_counter() < end:
        for run, own in zip(
            (ours.run, lambda x: theirs.run(None, x)), times, strict=True
        ):
            sleep(0.005)  # for the other's threads to stop spinning
            run(batches[0])
            start = perf_counter()
            for inputs in batches:
                run(inputs)
            own.append((perf_counter() - start) / len(batches))
    return [1000 * median(own) for own in times]


def speeds(paths: dict[str, Path], options: argparse.Namespace) -> None:
    ratios = {}
    print("| Model | opwire, ms | onnxruntime, ms | Ratio |\n| --- | --- | --- | --- |")
    for name, path in paths.items():
        program = opwire.from_onnx(path)
        runs = 100 if name == "silero_vad" else 2  # in a turn
        batches = [random_inputs(program.inputs, options.batch, options.length)] * runs
        ours, theirs = in_turns(path, program, batches, options)
        ratios[name] = ratio = theirs / ours
        print(f"| {name} | {ours:.3g} | {theirs:.3g} | {ratio:.2f} |", flush=True)
    for group, names in GROUPS.items():
        if found := [ratios[name] for name in names if name in ratios]:
            print(f"| Geometric mean, {group} | | | {geometric_mean(found):.2f} |")


def lengths(path: Path, options: argparse.Namespace) -> None:
    """Random lengths from 5 to 35, beside their mean."""
    program, rng = opwire.from_onnx(path), np.random.default_rng(0)
    drawn = rng.permutation([*range(5, 36)] * 3).tolist()
    varied = [random_inputs(program.inputs, 1, length) for length in drawn]
    fixed = [random_inputs(program.inputs, 1, round(mean(drawn)))] * len(drawn)
    for label, batches in ("fixed", fixed), ("varied", varied):
        ours, theirs = in_turns(path, program, batches, options)
        print(f"{label}: opwire {ours:.2f} ms, onnxruntime {theirs:.2f} ms")
    firsts = [first_runs(path, program, options.threads) for _ in range(5)]
    ours, theirs = map(median, zip(*firsts, strict=True))
    print(f"a length's first run: opwire {ours:.2f} ms, onnxruntime {theirs:.2f} ms")


def first_runs(path: Path, program, threads: int) -> list[float]:
    """The mean milliseconds of each, in new sessions after one longer input."""
    ours, theirs = opwire.Session(program, threads=threads), peer(path, threads)
    longest, *batches = (
        random_inputs(program.inputs, 1, n) for n in (36, *range(5, 36))
    )
    means = []
    for run in ours.run, lambda x: theirs.run(None, x):
        sleep(0.005)
        run(longest)
        start = perf_counter()
        for inputs in batches:
            run(inputs)
        means.append(1000 * (perf_counter() - start) / len(batches))
    return means


def resident(runtime: str, path: str, inputs: str, threads: str) -> None:
    """Print how far this process grows at most, from loading to a second run."""

    def status(key: str) -> int:
        lines = Path("/proc/self/status").read_text().splitlines()
        return next(1024 * int(line.split()[1]) for line in lines if key in line)

    # Like onnxruntime's, our code and its dependencies are loaded beforehand.
    opwire.Session(opwire.from_onnx(onnx.parser.parse_model(_TINY))).run({"x": [0]})
    onnxruntime.InferenceSession(onnx.parser.parse_model(_TINY).SerializeToString())
    arrays, before = dict(np.load(inputs)), status("VmRSS")
    if runtime == "onnxruntime":
        session, arguments = peer(Path(path), int(threads)), (None, arrays)
    else:
        load = opwire.from_onnx if path.endswith(".onnx") else opwire.load_program
        session, arguments = opwire.Session(load(path), threads=int(threads)), (arrays,)
    for _ in range(2):
        session.run(*arguments)
    print(status("VmHWM") - before)


def memory(paths: dict[str, Path], options: argparse.Namespace) -> None:
    print("| Model | Planned | From .opw | From .onnx | onnxruntime |")
    print("| --- | --- | --- | --- | --- |")
    folder = TemporaryDirectory(dir=options.folder)
    saved, inputs = Path(folder.name, "saved.opw"), Path(folder.name, "inputs.npz")
    for name, path in paths.items():
        (program := opwire.from_onnx(path)).save(saved)
        arrays = random_inputs(program.inputs, options.batch, options.length)
        np.savez(inputs, **arrays)
        specs = {key: opwire.TensorSpec(x.shape, x.dtype) for key, x in arrays.items()}
        plan = opwire.plan(program, inputs=specs, threads=options.threads)
        sizes = [plan.peak_memory_bytes]
        for runtime, file in ("opwire", saved), ("opwire", path), ("onnxruntime", path):
            words = __file__, "--resident", runtime, file, inputs, str(options.threads)
            sizes.append(int(subprocess.check_output([sys.executable, *words])))
        print(f"| {name} |", *[f"{size / 1e6:.1f} |" for size in sizes], flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=NAMES)
    for name, default in ("threads", 2), ("batch", 1), ("length", 128), ("seconds", 3):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--memory", action="store_true", help="in MB; needs Linux")
    parser.add_argument("--exact", action="store_true", help="onnxruntime's 8-bit sums")
    parser.add_argument("--lengths", action="store_true", help="of MiniLM's input")
    options = parser.parse_intermixed_args()
    if options.lengths:
        lengths(model_path(options.folder, "minilm"), options)
    else:
        names = [each for name in options.names for each in GROUPS.get(name, [name])]
        paths = {name: model_path(options.folder, name) for name in names}
        (memory if options.memory else speeds)(paths, options)


if __name__ == "__main__":
    resident(*sys.argv[2:]) if sys.argv[1:2] == ["--resident"] else main()
