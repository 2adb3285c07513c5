"""Each extension is optional by itself, and the wheel's tag fits what it holds."""

import os
import subprocess
import sys
import zipfile

import pytest

from helpers.locations import ROOT

OURS = f"cp{sys.version_info.major}{sys.version_info.minor}"
# Stands for a compiler: it writes an empty output, or fails on the sources named.
COMPILER = """#!/bin/sh
for word; do case $word in {0}) exit 1; esac; done
: > "$word"
"""


@pytest.mark.parametrize(
    ("failing", "tag", "libraries"),
    [
        ("nothing", f"{OURS}-{OURS}", ["opwire", "opwire_speedups"]),
        ("*/csrc/*.c", f"{OURS}-{OURS}", ["opwire_speedups"]),
        ("*/opwire_speedups/*.c", "cp311-abi3", ["opwire"]),
        ("*.c", "py3-none", []),
    ],
)
def test_what_is_built_and_how_it_is_tagged(tmp_path, failing, tag, libraries):
    (compiler := tmp_path / "cc").write_text(COMPILER.format(failing))
    compiler.chmod(0o755)
    result = subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        env=os.environ | {"CC": str(compiler)},
        capture_output=True,
        text=True,
        check=True,
    )
    [wheel] = tmp_path.glob("*.whl")
    assert f"-{tag}-" in wheel.name
    with zipfile.ZipFile(wheel) as archive:
        assert "_opwire_common/files.py" in archive.namelist()
        built = [name for name in archive.namelist() if name.endswith(".so")]
    assert sorted(name.split("/")[0] for name in built) == libraries
    assert result.stderr.count("was not built") == 2 - len(libraries)


def test_free_threaded_python_gets_a_pure_wheel_and_true_advice(tmp_path):
    script = "import sysconfig, hatchling.build as backend\n"
    script += "sysconfig.get_config_vars()['Py_GIL_DISABLED'] = 1\n"
    script += f"print(backend.build_wheel({str(tmp_path)!r}))"
    command = [sys.executable, "-c", script]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.stdout.endswith("-py3-none-any.whl\n")
    assert result.stderr.count("use a Python with the GIL") == 2
    assert "compiler" not in result.stderr


def test_the_backend_has_a_name_that_windows_imports():
    script = "import sys, hatchling.builders.hooks.plugin.interface, hatch_build\n"
    script += "import importlib; sys.platform = 'win32'\n"
    script += "print(importlib.reload(hatch_build).BACKEND.library)"
    output = subprocess.check_output(
        [sys.executable, "-c", script], cwd=ROOT, text=True
    )
    assert output == "opwire/_run/csrc/engine.pyd\n"
