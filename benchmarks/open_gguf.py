"""How long a GGUF file with a large vocabulary takes to open, beside `gguf.GGUFReader`.

    python benchmarks/open_gguf.py [--tokens N] [--rounds N] [FILE]

Without a file it writes one with the tokens, types and merges of a byte-level BPE.
"""

import argparse
import random
import statistics
import string
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import gguf
import numpy as np

from opwire import open_gguf

TARGET = 30  # times faster


def write_sample(path: Path, count: int) -> Path:
    rng = random.Random(0)
    letters = string.ascii_letters + "Ġé中"
    tokens = ["".join(rng.choices(letters, k=rng.randint(2, 11))) for _ in range(count)]
    writer = gguf.GGUFWriter(path, "qwen2")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.NORMAL] * count)
    writer.add_token_merges([f"{token[0]} {token[1:]}" for token in tokens])
    for index in range(300):
        writer.add_tensor(f"blk.{index}.ffn_up.weight", np.zeros((32, 32), np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def seconds(reader: Callable[[Path], object], path: Path) -> float:
    start = time.perf_counter()
    opened = reader(path)
    elapsed = time.perf_counter() - start
    del opened  # freeing it is not opening it
    return elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the opening of a GGUF file.")
    parser.add_argument("file", nargs="?", type=Path)
    parser.add_argument("--tokens", type=int, default=150_000)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        path = args.file or write_sample(Path(folder, "sample.gguf"), args.tokens)
        tokens = len(open_gguf(path).metadata.get("tokenizer.ggml.tokens", ()))
        rounds = [
            (seconds(open_gguf, path), seconds(gguf.GGUFReader, path))
            for _ in range(args.rounds)
        ]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    print(f"Opening a GGUF file of {tokens:,} tokens, median of {args.rounds}")
    print(f"  opwire.open_gguf  {ours * 1e3:9.1f} ms")
    print(f"  gguf.GGUFReader   {theirs * 1e3:9.1f} ms")
    print(f"  {theirs / ours:.0f} times faster (target {TARGET})")


if __name__ == "__main__":
    main()
