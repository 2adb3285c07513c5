"""The manual's examples and walk-throughs, run as they are written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, flags=re.M | re.S)


def shell(command, folder, *roots):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = os.environ | {"PATH": path, "PYTHONPATH": os.pathsep.join(map(str, roots))}
    done = subprocess.run(
        command, shell=True, cwd=folder, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def add_the_entry(schema, package):
    [entry] = blocks("adding-ops.md", "yaml")
    text = schema.read_text().replace("\n  SampleMethod:", f"{entry}\n  SampleMethod:")
    schema.write_text(text.replace("package: opwire_graph", f"package: {package}"))


@pytest.mark.parametrize("page", ["programs.md", "planning.md"])
def test_the_examples_hold(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "".join(blocks(page, "python"))
    assert "\nassert " in code
    exec(code, {})


def test_adding_an_op_in_a_clone(tmp_path):
    for folder in "schema", "generated", "runtime":
        shutil.copytree(ROOT / folder, tmp_path / folder)
    add_the_entry(tmp_path / "schema/graph.yaml", "opwire_graph")
    for name in "graph", "program":
        shell(f"opwire-schema generate schema/{name}.yaml -o generated", tmp_path)
    with (tmp_path / "runtime/opwire/_ops/elementwise.py").open("a") as module:
        module.write(blocks("adding-ops.md", "python")[0])
    (tmp_path / "use.py").write_text(
        "import opwire\n"
        "b = opwire.Builder('capped')\n"
        "b.output(b.soft_cap(b.input('x', opwire.TensorSpec([2])), cap=30), name='y')\n"
        "b.build().save('capped.opw')\n"
        "print(opwire.Session(opwire.load_program('capped.opw')).run({'x': [0, 999]}))"
    )
    roots = tmp_path / "generated", tmp_path / "runtime"
    assert "array([ 0., 30.]" in shell("python use.py", tmp_path, *roots)


def follow_the_walk_through(folder, *roots):
    copy, generate = blocks("adding-ops.md", "sh")
    shell(copy, folder, *roots)
    add_the_entry(folder / "my_graph.yaml", "my_graph")
    shell(generate, folder, *roots)
    code = blocks("adding-ops.md", "python")[1]
    (folder / "use.py").write_text(code + "print(opwire.__file__)")
    return Path(shell("python use.py", folder, *roots).strip())


def test_adding_an_op_from_outside(tmp_path):
    assert follow_the_walk_through(tmp_path).name == "__init__.py"


@pytest.mark.external
def test_adding_an_op_with_only_the_wheel(tmp_path):
    shell(f"python -m hatchling build -t wheel -d '{tmp_path}'", ROOT)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path / "site", "zip")
    assert follow_the_walk_through(tmp_path, tmp_path / "site").is_relative_to(tmp_path)
