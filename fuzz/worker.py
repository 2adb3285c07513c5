"""Run one target under atheris: worker.py TARGET FOLDER [libFuzzer's flags].

An exception is kept in FOLDER/finds, the smallest input for each place, and the run
goes on. A crash, a hang or a large allocation ends it, and libFuzzer keeps the input.
"""

import hashlib
import importlib
import os
import resource
import sys
import traceback
import warnings
from pathlib import Path
from random import Random

import atheris

from mutations import Mutator
from targets import TARGETS


def keep(data: bytes, error: BaseException, finds: Path) -> None:
    error = error.__cause__ or error
    frames = traceback.extract_tb(error.__traceback__)
    place = [f for f in frames if "site-packages" not in f.filename][-1]
    path = finds / f"{type(error).__name__}-{Path(place.filename).stem}-{place.lineno}"
    if not path.exists() or len(data) < path.stat().st_size:
        path.write_bytes(data)
        path.with_suffix(".txt").write_text(
            traceback.format_exc(), errors="backslashreplace"
        )


def main(name: str, folder: Path, flags: list[str]) -> None:
    is_sanitized = os.environ.pop("LD_PRELOAD", "")  # what we start is not
    if not is_sanitized:  # then libFuzzer sees no allocation, only the pages in use
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
    target = importlib.import_module(f"targets.{name}")
    warnings.simplefilter("error")
    for seed in (seeds := list(target.seeds())):
        (folder / "corpus" / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    if TARGETS[name].extension == "BACKEND":
        importlib.import_module("guarded_memory").install(setattr)
    mutator = Mutator(target, seeds)

    def mutate(data: bytes, most: int, seed: int) -> bytes:
        def raw(data: bytes) -> bytes:
            return atheris.Mutate(data, most)

        return mutator.mutate(data, Random(seed), raw)[:most]

    def test(data: bytes) -> None:
        try:
            target.check(data)
        except target.REFUSALS as error:
            str(error)
        except Exception as error:
            keep(data, error, folder / "finds")

    # What is imported or generated on first use must not count as an input's time.
    for seed in {seed[:1]: seed for seed in seeds}.values():
        test(seed)
    atheris.Setup([name, str(folder / "corpus"), *flags], test, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    # Left in force, since much of our code is imported on first use.
    with atheris.instrument_imports(
        TARGETS[sys.argv[1]].followed, ["opwire._base.trees"]
    ):
        main(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])
