"""Compile the native backend. Without a compiler the install goes on, and says so.

CC and CFLAGS are honoured. Run as a script, it builds in place, and a failure is one.
"""

import os
import platform
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SOURCES = Path(__file__).parent / "runtime/opwire/_native"
LIBRARY = "engine.abi3.so"

FLAGS = ["-std=gnu11", "-O3", "-fPIC", "-pthread", "-fvisibility=hidden"]
FLAGS += ["-ffp-contract=fast", "-fno-math-errno", "-fno-strict-aliasing"]

# Only these files may use more than the baseline. engine.c picks one at run time.
INSTRUCTION_SETS = {
    "avx2": ({"x86_64", "amd64"}, ["-mavx2", "-mfma", "-mf16c"]),
}


def compile_library(target: Path) -> None:
    compiler = shlex.split(os.environ.get("CC") or "cc")
    common = [*FLAGS, f"-I{sysconfig.get_path('include')}"]
    sources: dict[Path, list[str]] = {path: [] for path in sorted(SOURCES.glob("*.c"))}
    for name, (machines, flags) in INSTRUCTION_SETS.items():
        if platform.machine().lower() in machines:
            sources[SOURCES / f"kernels_{name}.c"] = flags
            common.append(f"-DWITH_{name.upper()}")
        else:
            del sources[SOURCES / f"kernels_{name}.c"]
    common += shlex.split(os.environ.get("CFLAGS", ""))

    def run(*arguments: str | Path) -> None:
        subprocess.run([*compiler, *common, *arguments], check=True)

    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        objects = {path: Path(folder, f"{path.stem}.o") for path in sources}
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(
                pool.map(lambda s: run(*sources[s], "-c", s, "-o", objects[s]), sources)
            )
        late_binding = ["-undefined", "dynamic_lookup"] * (sys.platform == "darwin")
        built = Path(folder, LIBRARY)
        run("-shared", *late_binding, *objects.values(), "-lm", "-o", built)
        built.replace(target)  # never over a library that a process has loaded


class NativeBackend(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.folder = tempfile.TemporaryDirectory()
        is_editable = version == "editable"
        target = (SOURCES if is_editable else Path(self.folder.name)) / LIBRARY
        try:
            compile_library(target)
        except (OSError, subprocess.CalledProcessError) as error:
            target.unlink(missing_ok=True)
            self.app.display_warning(
                f"opwire: the native backend was not built ({error}). Models will run "
                "on NumPy, several times slower; install a C compiler and reinstall."
            )
            return
        if not is_editable:
            system = sysconfig.get_platform().replace("-", "_").replace(".", "_")
            build_data["force_include"][str(target)] = f"opwire/_native/{LIBRARY}"
            build_data.update(pure_python=False, tag=f"cp311-abi3-{system}")


if __name__ == "__main__":
    compile_library(Path(sys.argv[1]) if sys.argv[1:] else SOURCES / LIBRARY)
