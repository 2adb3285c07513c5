"""How time and memory grow from the usual size of each input to ten times that.

Arguments choose rows by a word of their title. Time is the processor's, without
start-up. With --memory, the figure is the peak that `tracemalloc` sees.
"""

import argparse
import contextlib
import gc
import json
import random
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path

import click
import gguf
import numpy as np
from click.testing import CliRunner

import opwire
import opwire_graph as ir
from opwire._cli import main as opwire_command
from opwire_schema._cli import main as schema_command

ROOT = Path(__file__).resolve().parent.parent
Work = Callable[[], object]
Rows = Iterator[tuple[str, Work]]


def command(group: click.Group, line: str, status: int = 0) -> Work:
    def work() -> None:
        result = CliRunner().invoke(group, line.split(), catch_exceptions=False)
        if result.exit_code != status:
            raise SystemExit(f"{line}: {result.output}")

    return work


def schemas(scale: float) -> Rows:
    lines = ["package: scaled", "root: Graph", "types:"]
    lines.append("  Graph: {fields: {ops: list<Op>}}")
    ops = range(int(70 * scale))
    for n in ops[::4]:
        lines.append(f"  Mode{n}: {{enum: u8, values: {{A: 0, B: 1}}}}")
        lines.append(f"  Part{n}: {{fields: {{a: u32, mode: Mode{n}}}}}")
    lines += ["  Op:", "    union: u16", "    variants:"]
    for n in ops:
        fields = f"x{n}: u32, y{n}: u32, part: Part{n - n % 4}"
        lines.append(f"      Op{n}: {{tag: {n}, fields: {{{fields}}}}}")
    text = "\n".join(lines)
    Path("s.yaml").write_text(text)
    Path("one.yaml").write_text(text.replace("x3: u32, y3: u32", "y3: u32, x3: u32"))
    Path("all.yaml").write_text(text.replace("0: u32, part", "0: u64, part"))
    command(schema_command, "lock s.yaml")()
    for title, line, status in (
        ("`reference`", "reference s.yaml", 0),
        ("`lock --check`", "lock s.yaml --check", 0),
        ("`generate`", "generate s.yaml -o .", 0),
        ("`diff`, one break", "diff s.yaml one.yaml", 1),
        ("`diff`, a break for every tenth op", "diff s.yaml all.yaml", 1),
    ):
        yield f"A schema of 70 ops: {title}", command(schema_command, line, status)


def graphs(scale: float) -> Rows:
    count = int(2000 * scale)
    for name, last in ("a", ir.Relu()), ("b", ir.Silu()):
        nodes = [
            ir.Node(
                n, last if n % 2 else ir.Add(), [f"v{n}"] * (2 - n % 2), [f"v{n + 1}"]
            )
            for n in range(count)
        ]
        Path(name).write_bytes(ir.serialize(ir.Graph(nodes)))
    Path("g.yaml").write_bytes((ROOT / "schema/graph.yaml").read_bytes())
    Path("a.json").write_text(json.dumps(ir.to_dict(ir.Graph(nodes))))
    command(schema_command, "decode g.yaml a -o a.yaml")()
    for title, line in (
        ("`decode` to JSON", "decode g.yaml a"),
        ("`decode` to YAML", "decode g.yaml a --format yaml"),
        ("`encode` from JSON", "encode g.yaml a.json"),
        ("`encode` from YAML", "encode g.yaml a.yaml"),
        ("`explain`", "explain g.yaml a"),
        ("`migrate`", "migrate g.yaml g.yaml a -o c"),
    ):
        yield f"A graph of 2,000 nodes: {title}", command(schema_command, line)
    for title, line, status in (
        ("`inspect`", "inspect a", 0),
        ("`diff`", "diff a b", 1),
        ("`plan`", "plan a --input v0=float32[8,8]", 0),
    ):
        yield f"A graph of 2,000 nodes: {title}", command(opwire_command, line, status)

    builder = opwire.Builder("scaled")
    value = builder.input("x", opwire.TensorSpec((8,), "float32"))
    for n in range(count):
        value = builder.add(value, builder.constant(f"c{n}", np.full(8, n, "f4")))
    builder.output(value, name="y")
    program = builder.build()
    program.save("p")
    yield "A program of 2,000 nodes: `save`", lambda: program.save("p")
    yield "A program of 2,000 nodes: `load_program`", lambda: opwire.load_program("p")


def passes(scale: float) -> Rows:
    count, b = int(500 * scale), opwire.Builder("scaled")
    x = b.input("x", opwire.TensorSpec(("n", 32)))
    for n in range(count):
        x = b.matmul(x, b.constant(f"w{n}", np.eye(32, dtype="f4")))
        x = b.relu(b.tanh(x + 1), name=f"h{n}")
    b.output(x, name="y")
    program = b.build()
    for title, work in (
        ("extract", lambda: program.extract(["h1"], [f"h{count - 2}"])),
        ("with_graph", lambda: program.with_graph(program.graph)),
        (
            "replace_pattern",
            lambda: opwire.replace_pattern(
                program, lambda b, x, y: b.tanh(x + y), lambda b, x, y: b.silu(x * y)
            ),
        ),
        ("quantize", lambda: opwire.quantize(program)),
        ("to_onnx", lambda: opwire.to_onnx(program)),
    ):
        yield f"A pass over 2,000 nodes: `{title}`", work


def model_files(scale: float) -> Rows:
    tokens = [f"token{n}" for n in range(int(50_000 * scale))]
    writer = gguf.GGUFWriter("m.gguf", "llama")
    writer.add_token_list(tokens)
    for n in range(int(300 * scale)):
        writer.add_tensor(f"t{n}", np.zeros(8, "f4"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    yield "GGUF of 50,000 tokens: `open_gguf`", lambda: opwire.open_gguf("m.gguf")

    tiny = (ROOT / "tests/data/graph/tiny.model").read_bytes()
    more = "".join(f'{96 + n} = "{token}"\n' for n, token in enumerate(tokens))
    more = f"[tokens]\n{more}"
    Path("m.model").write_bytes(tiny.replace(b"[tokens]\n", more.encode(), 1))
    yield (
        "`.model` of 50,000 tokens: its tokenizer",
        lambda: opwire.load_model("m.model").tokenizer,
    )


def prompts(scale: float) -> Rows:
    words = (ROOT / "README.md").read_text("utf-8").split()
    length = int(30_000 * scale)
    prose = " ".join(random.Random(0).choices(words, k=length))[:length]
    for scheme, name in ("BPE", "llama3-ropefreqs"), ("SentencePiece", "llama-gqa"):
        model = opwire.load_model(ROOT / f"tests/data/gguf/{name}-f32.gguf")
        for kind, text in ("prose", prose), ("one word", "the" * (length // 3)):
            yield (
                f"A prompt of 30,000 characters: {scheme}, {kind}",
                lambda model=model, text=text: model.tokenizer.encode(text),
            )


def measure(work: Work, memory: bool) -> float:
    """Megabytes or seconds."""
    gc.collect()
    if memory:
        tracemalloc.start()
    start = time.process_time()
    work()
    seconds, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6 if memory else seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--memory", action="store_true", help="in place of time")
    options = parser.parse_args()

    unit = "MB" if options.memory else "Seconds"
    print(f"| Input and work | {unit} | At 10x | Ratio |\n{'| --- ' * 4}|")
    for inputs in schemas, graphs, passes, model_files, prompts:
        results: dict[str, list[float]] = {}
        for scale in 0.1, 1, 10:  # the first only warms up
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                for title, work in inputs(scale):
                    if not options.words or any(w in title for w in options.words):
                        figure = measure(work, options.memory)
                        results.setdefault(title, []).append(figure)
            if not results:
                break
        for title, (_, usual, tenfold) in results.items():
            cells = f"{usual:.2f} | {tenfold:.2f} | {tenfold / usual:.1f}"
            print(f"| {title} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
