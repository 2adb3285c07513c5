"""Review three edits to a scratch copy of the graph schema."""

import subprocess
import sys
import tempfile
from pathlib import Path

SCHEMA = Path(__file__).resolve().parent.parent / "schema" / "graph.yaml"
CHUNK = "fields: {axis: u32, chunks: u32}"


def main() -> None:
    original = SCHEMA.read_text(encoding="utf-8")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)

        def edit(title: str, old: str, new: str) -> None:
            print(f"\n# {title}")
            (folder / "graph.yaml").write_text(original.replace(old, new), "utf-8")

        def run(arguments: str, expect: int) -> None:
            print(f"$ opwire-schema {arguments}", flush=True)
            command = [sys.executable, "-m", "opwire_schema", *arguments.split()]
            done = subprocess.run(command, cwd=folder, stderr=subprocess.STDOUT)
            if done.returncode != expect:
                sys.exit(f"expected exit status {expect}, not {done.returncode}")

        (folder / "old.yaml").write_text(original, "utf-8")
        edit("Swap two fields of Chunk.", CHUNK, "fields: {chunks: u32, axis: u32}")
        run("diff old.yaml graph.yaml", expect=1)

        renamed = "fields: {axis: u32, parts: {type: u32, was: chunks}}"
        edit("Rename one instead, and say so.", CHUNK, renamed)
        run("diff old.yaml graph.yaml", expect=0)
        run("lock graph.yaml", expect=0)

        original = original.replace(CHUNK, renamed)
        edit("Give Tanh's tag to a new op.", "      Tanh:", "      Mish:")
        run("generate graph.yaml -o generated", expect=1)


if __name__ == "__main__":
    main()
