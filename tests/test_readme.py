"""The README's schema and code work as they are written."""

import re
import subprocess
import sys
from pathlib import Path

from codecs_for_tests import command

README = (Path(__file__).parent.parent / "README.md").read_text("utf-8")


def test_the_first_example(tmp_path):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", README, re.S))
    (tmp_path / "demo.yaml").write_text(blocks["yaml"])
    assert command("generate", tmp_path / "demo.yaml", "-o", tmp_path).exit_code == 0
    assert "assert" in blocks["python"]
    subprocess.run([sys.executable, "-c", blocks["python"]], cwd=tmp_path, check=True)
