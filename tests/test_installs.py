"""Install into a new environment outside the checkout, and use what arrives.

$OPWIRE_PYTHON names another interpreter to try.
"""

import os
import shutil
import subprocess
import sys

import pytest

from helpers.locations import ROOT
from helpers.manual_pages import Page
from helpers.model_samples import LLAMA

pytestmark = pytest.mark.external

USE = """
import importlib.util, sys
import numpy as np
import demo_ir, opwire, opwire_halide

assert opwire.__file__.startswith(sys.prefix)
model, expected = opwire.load_model(sys.argv[1]), np.load(sys.argv[2])
np.testing.assert_allclose(model.logits(expected["ids"]), expected["logits"], atol=1e-3)
print(model.backend, "opwire_speedups._engine" in sys.modules)
"""


def run(*command, cwd=None, **variables):
    env = {
        k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "OPWIRE"))
    }
    done = subprocess.run(
        command, cwd=cwd, env=env | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def sdist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sdist")
    run(
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "-t",
        "sdist",
        "-d",
        folder,
        cwd=ROOT,
    )
    return next(folder.iterdir())


def repository(folder):
    """The checkout as it stands, committed or not, in a repository of its own."""
    ignored = shutil.ignore_patterns(
        ".git", ".venv", ".*_cache", "__pycache__", "tests"
    )
    shutil.copytree(ROOT, folder, symlinks=True, ignore=ignored)
    run("git", "init", "--quiet", cwd=folder)
    run("git", "add", "--all", cwd=folder)
    identity = "-c", "user.name=Test", "-c", "user.email=test@example.com"
    run("git", *identity, "commit", "--quiet", "--message", "All", cwd=folder)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("source", ["wheel", "sdist", "git", "no compiler"])
def test_an_install_generates_a_codec_and_runs_a_model(source, sdist, tmp_path):
    run(os.environ.get("OPWIRE_PYTHON", sys.executable), "-m", "venv", tmp_path / "env")
    programs, has_compiler = tmp_path / "env/bin", source != "no compiler"
    package = repository(tmp_path / "repository") if source == "git" else sdist
    if source == "wheel":
        run(programs / "pip", "wheel", "--no-deps", ROOT, "-w", tmp_path)
        [package] = tmp_path.glob("*.whl")
    # A wheel needs no compiler. Without a cache, pip has to build each of the others.
    compiler = {"CC": "no-such-compiler"} if source in ("wheel", "no compiler") else {}
    flags = ["--no-compile", "--no-cache-dir"]
    run(programs / "pip", "install", *flags, package, **compiler)

    (work := tmp_path / "work").mkdir()
    readme = Page("README")
    (work / "demo.yaml").write_text(readme.take("yaml"))
    run(programs / "opwire-schema", "generate", "demo.yaml", "-o", ".", cwd=work)
    code = readme.take("python") + USE
    expected = LLAMA.with_suffix(".expected.npz")
    found = run(programs / "python", "-c", code, LLAMA, expected, cwd=work).stdout
    assert found == ("native True\n" if has_compiler else "numpy False\n")

    text = run(programs / "opwire", "run", LLAMA, "-p", "Hello", "-n", "4", cwd=work)
    assert text.stdout.strip()
    assert ("install a C compiler" in text.stderr) != has_compiler
    editors = "# yaml-language-server: $schema=../codegen/opwire_schema/language.json"
    for name in "graph", "halide", "program":
        shipped = run(programs / "opwire-schema", "shipped", name, cwd=work).stdout
        ours = (ROOT / f"schema/{name}.yaml").read_text("utf-8")
        assert shipped == ours.removeprefix(f"{editors}\n#\n")
        assert "../" not in shipped
