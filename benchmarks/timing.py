"""What the codecs' benchmarks share: their input, and timing contenders in turns."""

import dataclasses
import time
import tracemalloc
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from statistics import median
from types import ModuleType

import opwire_graph as ir

GRAPH = Path(__file__).resolve().parents[1] / "tests/data/graph/smollm2-135m.graph"

Work = Callable[[], object]


def smollm2(copies: int) -> bytes:
    """The graph so many times over. No two copies share an id or a name."""
    nodes = ir.deserialize(GRAPH.read_bytes()).nodes

    def copy(node: ir.Node, number: int) -> ir.Node:
        prefix = f"{number}." if number else ""
        return dataclasses.replace(
            node,
            id=node.id + number * len(nodes),
            inputs=[prefix + name for name in node.inputs],
            outputs=[prefix + name for name in node.outputs],
        )

    return ir.serialize(ir.Graph([copy(n, c) for c in range(copies) for n in nodes]))


def race(contenders: Mapping[str, Work], rounds: int) -> dict[str, float]:
    """Seconds for each. A call before each timed one undoes what the others have done
    to the caches and the allocator."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, work in contenders.items():
            work()
            start = time.perf_counter()
            work()
            times[name].append(time.perf_counter() - start)
    return {name: median(each) for name, each in times.items()}


def show(title: str, times: Mapping[str, float], *pairs: tuple[str, str]) -> None:
    print(f"\n{title}")
    for name, seconds in times.items():
        print(f"  {name:36}{seconds * 1e6:12,.0f} µs")
    for ours, theirs in pairs:
        ratio = times[theirs] / times[ours]
        print(f"  {f'{ours} against {theirs}':36}{ratio:12.2f} times as fast")


def peak_bytes(work: Work) -> int:
    tracemalloc.start()
    work()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


def show_scaling(package: ModuleType, value: object, tenfold: object) -> None:
    """Compare the time and memory for a value with those for ten times as much."""
    files = [package.serialize(value), package.serialize(tenfold)]
    print(f"\nAt {len(files[1]) / len(files[0]):.1f} times the size")
    for verb, convert, (one, ten) in (
        ("decode", package.deserialize, files),
        ("encode", package.serialize, map(package.deserialize, files)),
    ):
        works = {"one": partial(convert, one), "ten": partial(convert, ten)}
        seconds, peaks = race(works, rounds=7), []
        for work in works.values():
            work()  # a writer starts with the room that its last output took
            peaks.append(peak_bytes(work))
        print(
            f"  {verb}: {seconds['ten'] / seconds['one']:.1f} times "
            f"{seconds['one'] * 1e3:.1f} ms, and {peaks[1] / peaks[0]:.1f} times "
            f"{peaks[0] / 1e6:.1f} MB"
        )
