"""Tokens a second beside llama.cpp, on the same files and threads.

The two take turns with a measure of memory bandwidth, and each figure is a median.
Ours go through `model.generate`.
"""

import ctypes
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

import click
import numpy as np
import random_llama
from prompts import REQUESTS

import opwire
from opwire._run.memory import allocate

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
KINDS = ("q8_0", "q4_0", "q4_k_m", "f16")
LARGE_KINDS = ("q4_k_m", "q8_0")


@dataclass(frozen=True)
class Bench:
    llama_cpp: Path
    models: Path
    threads: int
    rounds: int

    def smol(self, kind: str) -> Path:
        return self.models / f"smol-{kind}.gguf"

    def large(self, kind: str) -> Path:
        quantize = self.llama_cpp / "llama-quantize"
        return random_llama.quantized(self.models, kind, quantize)

    def load(self, kind: str, **options: Any) -> opwire.Model:
        return opwire.load_model(self.smol(kind), threads=self.threads, **options)

    def beside_our_own(
        self, label: str, option: Callable[[], float], plain: Callable[[], float]
    ) -> None:
        rounds = [(option(), plain()) for _ in range(self.rounds)]
        mine, base = map(median, zip(*rounds, strict=True))
        ratio = median(first / second for first, second in rounds)
        print(f"{label:<34}{mine:>8.1f}{base:>11.1f}{ratio:>7.2f} of ours", flush=True)

    def compare(
        self, label: str, path: Path, prompt: int = 0, decode: int = 0, depth: int = 0
    ) -> None:
        """Print a row for a prompt, or for decoding after `depth` tokens."""
        model = opwire.load_model(path, backend="native", threads=self.threads)
        ids = np.random.default_rng(0).integers(100, 40_000, prompt + depth + 1)

        def ours() -> float:
            if prompt:
                return prompt / seconds(
                    lambda: next(model.generate(ids[1:], 1, 0, True))
                )
            return decode_rate(model, ids, decode)

        def theirs() -> float:
            options = {"-m": path, "-t": self.threads, "-p": prompt, "-n": decode}
            options |= {"-d": depth, "-r": 1, "-o": "json"}
            command = [str(word) for pair in options.items() for word in pair]
            output = subprocess.check_output(
                [self.llama_cpp / "llama-bench", *command], stderr=subprocess.DEVNULL
            )
            return float(json.loads(output)[0]["avg_ts"])

        next(model.generate(ids[: prompt + 1], 1, 0, True))  # llama-bench warms up too
        contenders = [ours, theirs]
        if decode and not depth:
            size = sum(t.nbytes for t in opwire.open_gguf(path).tensors.values())
            memory = Bandwidth(self.threads)
            contenders.append(lambda: memory.measure() / size)
        rounds = [[rate() for rate in contenders] for _ in range(self.rounds)]
        mine, peer, *limits = (median(rates) for rates in zip(*rounds, strict=True))
        row = f"{label:<34}{mine:>8.1f}{peer:>11.1f}{mine / peer:>7.2f}"
        row += "".join(f"{limit:>8.1f}{mine / limit:>7.0%}" for limit in limits)
        print(row, flush=True)

    def launch(
        self, label: str, path: Path, arguments: list[str | Path], tokens: int
    ) -> None:
        """Print how a new Python fares. Its cache counts only for `tokens` rows."""
        runs = [watch([sys.executable, *arguments]) for _ in range(self.rounds)]
        waits, peaks = zip(*runs, strict=True)
        size = path.stat().st_size
        cache = opwire.load_model(path, context=tokens).plan().usage["caches"]
        bound = 1.25 * size + cache + 150e6
        print(
            f"{label}: first text after {median(waits):.2f} s; "
            f"peak {max(peaks) / 1e6:.0f} MB, bound {bound / 1e6:.0f} MB, "
            f"file {size / 1e6:.0f} MB",
            flush=True,
        )


def watch(command: list[str | Path]) -> tuple[float, int]:
    """The seconds until a command's first output, and its peak resident bytes."""
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read(1)
        waited, peak = time.perf_counter() - began, 0
        # Not the figure of wait4, which counts the parent's pages from the fork.
        while output:
            status = Path(f"/proc/{process.pid}/status").read_text().split()
            if "VmHWM:" in status:
                peak = 1024 * int(status[status.index("VmHWM:") + 1])
            output = process.stdout.read(1)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return waited, peak


def decode_rate(model: opwire.Model, ids: Any, count: int, **options: bool) -> float:
    """Of the tokens after the first, which comes with the prompt."""
    tokens = model.generate(ids, count + 1, ignore_eos=True, **options)
    next(tokens)
    return count / seconds(lambda: list(tokens))


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


class Bandwidth:
    """How fast some threads can read memory that is far larger than any cache."""

    def __init__(self, threads: int) -> None:
        source = Path(__file__).with_name("bandwidth.c")
        with tempfile.TemporaryDirectory() as folder:
            library = f"{folder}/read.so"
            command = ["cc", "-O2", "-shared", "-fPIC", source, "-o", library]
            subprocess.run(command, check=True)
            self._read_all = ctypes.CDLL(library).read_all
        self._read_all.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t
        self._pool = ThreadPoolExecutor(threads)
        self._blocks = [
            allocate(1 << 29, "the benchmark", huge_pages=True) for _ in range(threads)
        ]
        for block in self._blocks:
            block.fill(1)

    def measure(self) -> float:
        """Bytes a second, at the best number of streams for each thread."""
        size = sum(block.nbytes for block in self._blocks)
        return size / min(median(self._time(n) for _ in range(3)) for n in (1, 2, 3, 4))

    def _time(self, streams: int) -> float:
        def read(block: np.ndarray) -> None:
            self._read_all(block.ctypes.data, block.nbytes, streams)

        return seconds(lambda: list(self._pool.map(read, self._blocks)))


@contextmanager
def one_core_busy() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as rival:
        try:
            os.sched_setaffinity(rival.pid, {min(os.sched_getaffinity(0))})
            yield
        finally:
            rival.kill()


def small(bench: Bench) -> None:
    for kind in KINDS:
        bench.compare(f"135M {kind}, decode 64", bench.smol(kind), decode=64)
        bench.compare(f"135M {kind}, prompt 512", bench.smol(kind), prompt=512)


def deep(bench: Bench) -> None:
    bench.compare("135M q8_0, decode at depth 2048", bench.smol("q8_0"), 0, 64, 2048)


def busy(bench: Bench) -> None:
    with one_core_busy():
        bench.compare("135M q8_0, decode, one core busy", bench.smol("q8_0"), decode=64)


def half_cache(bench: Bench) -> None:
    """Against our own float32 cache."""
    for depth in 2048, 6144:
        ids = np.random.default_rng(0).integers(100, 40_000, depth)
        models = [bench.load("q8_0", cache_type=t) for t in ("float16", "float32")]
        rates = [partial(decode_rate, m, ids, 64, reuse_cache=True) for m in models]
        bench.beside_our_own(f"float16 cache at depth {depth}", *rates)


def speculation(bench: Bench) -> None:
    """Against our own plain decoding, of the same text."""
    for kind, (task, request) in product(("q8_0", "q4_0", "f16"), REQUESTS.items()):
        model = bench.load(kind)
        ids = model.tokenizer.encode_chat([{"role": "user", "content": request}])
        reply, guessed = (
            list(model.generate(ids, 200, speculate=on)) for on in (False, True)
        )
        assert reply == guessed
        rate = partial(decode_rate, model, ids, len(reply) - 1, reuse_cache=True)
        label = f"speculate {kind}, {task} ({len(reply)})"
        bench.beside_our_own(label, partial(rate, speculate=True), rate)


def large(bench: Bench) -> None:
    for kind in LARGE_KINDS:
        bench.compare(f"1B {kind}, decode 16", bench.large(kind), decode=16)
        bench.compare(f"1B {kind}, prompt 128", bench.large(kind), prompt=128)


def start(bench: Bench) -> None:
    for kind in KINDS:
        path = bench.smol(kind)
        options = ["-p", "The three primary colors are", "-n", "64"]
        options += ["--threads", str(bench.threads)]
        bench.launch(f"135M {kind}", path, ["-m", "opwire", "run", path, *options], 64)


def large_start(bench: Bench) -> None:
    """This model has no vocabulary for `opwire run`, so a script feeds it ids."""
    script = f"""import sys, opwire
model = opwire.load_model(sys.argv[1], threads={bench.threads})
for token in model.generate(range(128), 16, ignore_eos=True):
    print(token, flush=True)"""
    for kind in LARGE_KINDS:
        path = bench.large(kind)
        bench.launch(f"1B {kind}", path, ["-c", script, path], 128 + 16)


USUAL = small, deep, busy, start, half_cache, speculation
CASES = {case.__name__: case for case in (*USUAL, large, large_start)}
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("cases", nargs=-1, type=click.Choice(list(CASES)))
@click.option(
    "--llama-cpp",
    type=FOLDER,
    default=CACHE / "opwire-peers/build/bin",
    help="Holds llama-bench and llama-quantize, compiled for this processor.",
)
@click.option(
    "--models",
    type=FOLDER,
    default=CACHE / "opwire-peers/models",
    help="Holds smol-TYPE.gguf. The `large` cases add 4.6 GB to it.",
)
@click.option("--threads", default=2)
@click.option("--rounds", default=5)
def main(
    cases: tuple[str, ...], llama_cpp: Path, models: Path, threads: int, rounds: int
) -> None:
    print(f"{'tokens a second':<34}  opwire  llama.cpp  ratio   memory limit")
    for case in [CASES[name] for name in cases] or USUAL:
        case(Bench(llama_cpp, models, threads, rounds))


if __name__ == "__main__":
    main()
