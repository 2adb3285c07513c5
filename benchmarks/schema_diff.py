"""The CPU time of `opwire-schema diff` on the graph schema, start-up included."""

import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

SCHEMA = Path(__file__).resolve().parent.parent / "schema" / "graph.yaml"
RUNS = 5

# Each edit: the text to replace, its replacement, and the exit status of its review.
EDITS = {
    "an op added": ("      Matmul:\n", "      New: {tag: 65535}\n      Matmul:\n", 0),
    "two fields swapped": ("axis: u32, chunks: u32", "chunks: u32, axis: u32", 1),
    "a field inserted": ("axis: u32, chunks: u32", "axis: u32, n: u16, chunks: u32", 1),
    "the tag widened": ("union: u16", "union: u32", 1),
    "every u32 field widened": (": u32", ": u64", 1),
}


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def seconds(edited: Path, status: int) -> float:
    command = [sys.executable, "-m", "opwire_schema", "diff", str(SCHEMA), str(edited)]
    start = cpu_of_children()
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != status:
        sys.exit(f"unexpected result:\n{done.stdout}{done.stderr}")
    return cpu_of_children() - start


def main() -> None:
    text = SCHEMA.read_text(encoding="utf-8")
    print(f"| Edit | CPU seconds, median of {RUNS} |\n| --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        edited = Path(scratch, "graph.yaml")
        for title, (old, new, status) in EDITS.items():
            edited.write_text(text.replace(old, new), "utf-8")
            median = statistics.median(seconds(edited, status) for _ in range(RUNS))
            print(f"| {title} | {median:.2f} |", flush=True)


if __name__ == "__main__":
    main()
