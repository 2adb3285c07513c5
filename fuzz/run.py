"""Fuzz the parsers with atheris, and the C code under ASan and UBSan. Needs clang.

Each target keeps its corpus, its log and its finds in build/fuzz/TARGET, and a later
run carries on from there. The exit status is 1 if anything was found.
"""

import argparse
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import atheris

import hatch_build
from targets import TARGETS

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "build/fuzz"
SANITIZERS = "-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all"
LIMITS = ["-timeout=10", "-malloc_limit_mb=256", "-rss_limit_mb=1024", "-max_len=20000"]
# Edits that pile up are refused at the door, and slow inputs would take all the time.
SEARCH = ["-mutate_depth=2", "-entropic_scale_per_exec_time=1"]


def sanitized(extension: hatch_build.Extension) -> Path:
    """A folder with the extension's package, compiled anew when its C has changed."""
    library = Path(extension.library)
    home, package = ROOT / "runtime" / library.parent, library.parts[0]
    sources = [ROOT / "hatch_build.py", *sorted(home.glob("*.[ch]"))]
    digest = hashlib.sha1(b"".join(map(Path.read_bytes, sources))).hexdigest()
    built, copy = WORK / f"{digest}.so", WORK / package
    if not built.exists():
        os.environ.update(CC="clang", CFLAGS=f"-O1 -g {SANITIZERS}")
        hatch_build.compile_library(extension, built)
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(ROOT / "runtime" / package, copy / package)
    shutil.copy(built, copy / library)
    return copy


def settings_for(name: str) -> dict[str, str]:
    settings = {
        "PYTHONPATH": str(ROOT / "tests"),
        "HF_HUB_OFFLINE": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }
    if not TARGETS[name].extension:
        return settings
    extension = getattr(hatch_build, TARGETS[name].extension)
    # libFuzzer only finds atheris's hook for our mutator if both are loaded together.
    [hook] = Path(atheris.path()).glob("atheris/custom_mutator*.so")
    return settings | {
        "LD_PRELOAD": f"{atheris.path()}/asan_with_fuzzer.so {hook}",
        # Python keeps memory until it exits, which would be reported as leaks.
        "ASAN_OPTIONS": "detect_leaks=0:quarantine_size_mb=32:malloc_context_size=0",
        # The codec engine fills Python's own objects, so ASan must see their ends.
        "PYTHONMALLOC": "malloc" if extension is hatch_build.CODEC else "pymalloc",
        "PYTHONPATH": f"{sanitized(extension)}{os.pathsep}{settings['PYTHONPATH']}",
    }


def fuzz(name: str, seconds: int) -> bool:
    """Whether the target came through with no find."""
    folder = WORK / name
    corpus, finds, log = folder / "corpus", folder / "finds", folder / "log"
    for each in corpus, finds:
        each.mkdir(parents=True, exist_ok=True)
    for old in list(finds.iterdir()):  # each is tried again first
        old.unlink() if old.suffix else old.replace(corpus / old.name)

    worker = [sys.executable, ROOT / "fuzz/worker.py", name, folder, *LIMITS, *SEARCH]
    worker += [f"-max_total_time={seconds}", f"-artifact_prefix={finds}/"]
    with tempfile.TemporaryDirectory() as scratch, log.open("w") as output:
        settings = os.environ | settings_for(name) | {"TMPDIR": scratch}
        ended = subprocess.run(worker, env=settings, stderr=output)

    steps = re.findall(r"^#(\d+).* cov: (\d+)", log.read_text(errors="replace"), re.M)
    runs, edges = map(int, steps[-1] if steps else (0, 0))
    found = sorted(path for path in finds.iterdir() if not path.suffix)
    print(f"{name}: {runs:,} runs, {edges:,} edges, {len(found)} finds", flush=True)
    for path in found + [log] * bool(ended.returncode):
        print(f"  {path.relative_to(ROOT)}", flush=True)
    return not (found or ended.returncode)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"of {', '.join(TARGETS)}; or all")
    parser.add_argument("--seconds", type=int, default=300, help="for each target")
    options = parser.parse_args()
    if unknown := [name for name in options.targets if name not in TARGETS]:
        parser.error(f"no target {unknown[0]!r}; there are {', '.join(TARGETS)}")
    if not shutil.which("clang"):
        parser.error("clang is needed; on Debian, install clang and libclang-rt-dev")
    passed = [fuzz(name, options.seconds) for name in options.targets or TARGETS]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
