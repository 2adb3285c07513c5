"""Time the Rust codec beside bincode and prost, and C++ beside cereal and protobuf.

    python benchmarks/targets.py [--build]

The peers are Debian's librust-bincode-dev, librust-prost-dev, librust-prost-derive-dev,
libcereal-dev, libprotobuf-dev and protobuf-compiler. `--build` only compiles.
Copying the decoded graph shows what its allocations alone cost.
"""

import subprocess
import sys
from pathlib import Path

from timing import show, smollm2

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "tests"))


def built() -> dict[str, Path]:
    from helpers.outside_tools import BUILD, cargo, run

    cargo("build", HERE / "rust", "--release", crates=["bincode", "prost", "serde"])
    program, header = (
        BUILD / "codec-benchmark",
        HERE.parent / "generated/opwire_graph.hpp",
    )
    changed = max(path.stat().st_mtime for path in [header, *HERE.glob("cpp/*")])
    if not program.exists() or program.stat().st_mtime < changed:
        run("protoc", f"--cpp_out={BUILD}", "graph.proto", cwd=HERE / "cpp")
        flags = ["-std=c++17", "-O2", "-DNDEBUG", f"-I{BUILD}", f"-I{header.parent}"]
        sources = HERE / "cpp/main.cpp", BUILD / "graph.pb.cc"
        run("g++", *flags, *sources, "-lprotobuf", "-o", program)
    return {"Rust": BUILD / "cargo/release/codec-benchmark", "C++": program}


def main() -> None:
    programs = built()
    for copies, rounds in () if "--build" in sys.argv else ((1, 1000), (100, 25)):
        (file := programs["C++"].with_name("benchmark.graph")).write_bytes(
            smollm2(copies)
        )
        for language, program in programs.items():
            said = subprocess.check_output([program, file, str(rounds)], text=True)
            rows = [line.split() for line in said.splitlines()]
            for verb in "Decode", "Encode":
                times = {name: float(time) for way, name, time in rows if way == verb}
                pairs = (("opwire", peer) for peer in [*times][1:])
                show(f"{language}: {verb} {633 * copies:,} nodes", times, *pairs)


if __name__ == "__main__":
    main()
