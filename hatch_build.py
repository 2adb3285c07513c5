"""Compile the two extensions. Where one fails the install goes on, and says so.

CC and CFLAGS are honoured. Run as a script, it builds in place, or in the copy of
`runtime` that it is given, and stops at the first failure.
"""

import compileall
import os
import platform
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

RUNTIME = Path(__file__).parent / "runtime"

FLAGS = ["-std=gnu11", "-O3", "-fPIC", "-fvisibility=hidden", "-fno-strict-aliasing"]

X86, ARM = {"x86_64", "amd64"}, {"aarch64", "arm64"}
AVX2 = ["-mavx2", "-mfma", "-mf16c"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"]
# Only these files may use more than the baseline. kernels.c picks one at run time.
INSTRUCTION_SETS = {
    "avx2": (X86, AVX2),
    "avx512": (X86, AVX512),
    "avx512_vnni": (X86, [*AVX512, "-mavx512vnni"]),
    "neon": (ARM, []),
    "neon_dot": (ARM, ["-march=armv8.2-a+dotprod"]),
}


class Extension(NamedTuple):
    library: str  # beside its sources, under `runtime`
    flags: list[str]
    name: str  # for the warning where it is not built
    without: str  # and what follows from that
    links: tuple[str, ...] = ("-undefined", "dynamic_lookup") * (
        sys.platform == "darwin"
    )


BACKEND = Extension(
    "opwire/_run/csrc/engine.abi3.so",
    ["-pthread", "-ffp-contract=fast", "-fno-math-errno"],
    "the native backend",
    "Models will run on NumPy",
)
if sys.platform == "win32":  # with MinGW-w64, which does not align its stack for AVX
    BACKEND = BACKEND._replace(
        library="opwire/_run/csrc/engine.pyd",
        flags=[*BACKEND.flags, "-DMS_WIN64", "-Wa,-muse-unaligned-vector-move"],
        links=("-static", f"-L{sys.base_prefix}/libs", "-lpython3"),
    )
# It fills strings and tuples in place, which the stable ABI does not allow.
CODEC = Extension(
    f"opwire_speedups/_engine{sysconfig.get_config_var('EXT_SUFFIX')}",
    ["-DNDEBUG", "-fno-plt", "-fno-tree-vectorize"],
    "the codec engine",
    "Codecs will run in Python",
)


def compile_library(extension: Extension, target: Path) -> None:
    compiler = shlex.split(os.environ.get("CC") or "cc")
    common = [*FLAGS, *extension.flags, f"-I{sysconfig.get_path('include')}"]
    home = (RUNTIME / extension.library).parent
    sources: dict[Path, list[str]] = {path: [] for path in sorted(home.glob("*.c"))}
    for name, (machines, flags) in INSTRUCTION_SETS.items():
        kernels = home / f"kernels_{name}.c"
        if platform.machine().lower() not in machines:
            sources.pop(kernels, None)
        elif kernels in sources:
            sources[kernels] = flags
            common.append(f"-DWITH_{name.upper()}")
    common += shlex.split(os.environ.get("CFLAGS", ""))

    def run(*arguments: str | Path) -> None:
        subprocess.run([*compiler, *common, *arguments], check=True)

    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        objects = {path: Path(folder, f"{path.stem}.o") for path in sources}
        commands = [[*sources[s], "-c", s, "-o", objects[s]] for s in sources]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(lambda command: run(*command), commands))
        built = Path(folder, target.name)
        run("-shared", *objects.values(), *extension.links, "-lm", "-o", built)
        built.replace(target)  # never over a library that a process has loaded


class Extensions(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            for extension in BACKEND, CODEC:
                self.attempt(extension, RUNTIME / extension.library)
            for root in RUNTIME, RUNTIME.with_name(
                "generated"
            ):  # as pip does a wheel's
                compileall.compile_dir(root, quiet=2)
            return
        self.folder = tempfile.TemporaryDirectory()  # kept until the wheel is written
        built = []
        for extension in BACKEND, CODEC:
            target = Path(self.folder.name, Path(extension.library).name)
            if self.attempt(extension, target):
                build_data["force_include"][str(target)] = extension.library
                built.append(extension)
        if CODEC in built:  # for this version of Python alone
            build_data.update(pure_python=False, infer_tag=True)
        elif built:
            system = sysconfig.get_platform().replace("-", "_").replace(".", "_")
            build_data.update(pure_python=False, tag=f"cp311-abi3-{system}")

    def attempt(self, extension: Extension, target: Path) -> bool:
        if sysconfig.get_config_var("Py_GIL_DISABLED"):
            reason, remedy = "this Python is free-threaded", "use a Python with the GIL"
        else:
            try:
                compile_library(extension, target)
                return True
            except (OSError, subprocess.CalledProcessError) as error:
                reason, remedy = str(error), "install a C compiler and reinstall"
        target.unlink(missing_ok=True)
        self.app.display_warning(
            f"opwire: {extension.name} was not built ({reason}). {extension.without}"
            f", several times slower; for speed, {remedy}."
        )
        return False


if __name__ == "__main__":
    for each in BACKEND, CODEC:
        compile_library(
            each, Path(sys.argv[1] if sys.argv[1:] else RUNTIME, each.library)
        )
