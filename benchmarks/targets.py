"""Time the Rust codec beside bincode and prost, and C++ beside cereal and protobuf.

    python benchmarks/targets.py [--build] [rust] [cpp] [compile]

The peers are Debian's librust-bincode-dev, librust-prost-dev, librust-prost-derive-dev,
libcereal-dev, libprotobuf-dev and protobuf-compiler. `--build` runs nothing.
"views" is the same schema with `views: true`. "copying" copies the decoded graph, which
shows what its allocations alone cost. `compile` times g++ on files that use the header.
"""

import os
import subprocess
import sys
from pathlib import Path

from timing import show, smollm2

import opwire_schema

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "tests"))
from helpers.outside_tools import BUILD, cargo, run  # noqa: E402

GENERATED, FOLDER = HERE.parent / "generated", BUILD / "targets"
CXX = "g++", "-std=c++17", "-O2", "-DNDEBUG", f"-I{GENERATED}", f"-I{FOLDER}"
USES = {
    "uses the types": "auto f(const ir::Graph& graph) { return graph.nodes[0].id; }",
    "decodes": "auto f(std::uint8_t* at, int n) { return ir::deserialize(at, n); }",
    "encodes": "auto f(const ir::Graph& graph) { return ir::serialize(graph); }",
}


def with_views(target: str) -> Path:
    """Generate the graph format as `graph_views`, whose strings are views."""
    head = "package: graph_views\nrust: {views: true}\ncpp: {views: true}"
    text = (HERE.parent / "schema/graph.yaml").read_text("utf-8")
    schema = FOLDER / "views.yaml"
    schema.write_text(text.replace("package: opwire_graph", head), "utf-8")
    return opwire_schema.generate(schema, FOLDER, target)


def in_rust() -> Path:
    with_views("rust")
    cargo("build", HERE / "rust", "--release", crates=["bincode", "prost", "serde"])
    return BUILD / "cargo/release/codec-benchmark"


def in_cpp() -> Path:
    program = FOLDER / "codec-benchmark"
    inputs = with_views("cpp"), GENERATED / "opwire_graph.hpp", *HERE.glob("cpp/*")
    changed = max(path.stat().st_mtime for path in inputs)
    if not program.exists() or program.stat().st_mtime < changed:
        run("protoc", f"--cpp_out={FOLDER}", "graph.proto", cwd=HERE / "cpp")
        sources = HERE / "cpp/main.cpp", FOLDER / "graph.pb.cc"
        run(*CXX, *sources, "-lprotobuf", "-o", program)
    return program


def race(language: str, program: Path) -> None:
    for copies, rounds in (1, 1000), (100, 25):
        (file := FOLDER / "benchmark.graph").write_bytes(smollm2(copies))
        said = subprocess.check_output([program, file, str(rounds)], text=True)
        rows = [line.split("\t") for line in said.splitlines()]
        for verb in "Decode", "Encode":
            times = {name: float(time) for way, name, time in rows if way == verb}
            peers = [name for name in [*times][2:] if "copying" not in name]
            pairs = [("opwire", peer) for peer in peers if "borrowed" not in peer]
            pairs += [("views", peer) for peer in peers]
            show(f"{language}: {verb} {633 * copies:,} nodes", times, *pairs)


def children_time() -> float:
    return os.times().children_user + os.times().children_system


def compile_times() -> None:
    print("\nProcessor time of g++ -O2, for a file that")
    for name, code in USES.items():
        source = f'#include "opwire_graph.hpp"\nnamespace ir = opwire_graph;\n{code}'
        start = children_time()
        run(*CXX, "-xc++", "-c", "-", "-o", FOLDER / "use.o", input=source.encode())
        print(f"  {name:36}{children_time() - start:12.1f} s")


def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    only_builds = "--build" in sys.argv
    parts = {*sys.argv[1:]} - {"--build"} or {"rust", "cpp", "compile"}
    for part, language, build in ("rust", "Rust", in_rust), ("cpp", "C++", in_cpp):
        if part in parts:
            program = build()
            if not only_builds:
                race(language, program)
    if "compile" in parts and not only_builds:
        compile_times()


if __name__ == "__main__":
    main()
