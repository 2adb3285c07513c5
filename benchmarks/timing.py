"""Time contenders in turns, and show their ratios."""

import time
import tracemalloc
from collections.abc import Callable, Mapping
from statistics import median

Work = Callable[[], object]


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
