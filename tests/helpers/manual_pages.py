"""Run the blocks of a page of the manual, and know which have not been."""

import os
import re
import subprocess
import sys
from pathlib import Path

from helpers.locations import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks_of(path):
    """The language and the text of each fenced block."""
    return re.findall(r"^```(\w*)\n(.*?)^```", path.read_text("utf-8"), re.M | re.S)


def shell(command, *roots, status=0, input=""):
    """What a command prints, with this environment's programs and these `roots`."""
    env = {k: v for k, v in os.environ.items() if not k.startswith("GIT_")}
    env["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), env["PATH"]])
    env |= {"PYTHONPATH": os.pathsep.join(map(str, roots)), "HF_HUB_OFFLINE": "1"}
    done = subprocess.run(
        ["sh", "-ec", command], env=env, input=input, capture_output=True, text=True
    )
    assert done.returncode == status, command + done.stdout + done.stderr
    return done.stdout + done.stderr * (status == 2)


class Page:
    """Hands out each language's blocks in order."""

    def __init__(self, name):
        [path] = [page for page in PAGES if page.stem == name]
        self.left = blocks_of(path)
        self.names = {}  # of its Python so far

    def take(self, language):
        block = next(block for block in self.left if block[0] == language)
        self.left.remove(block)
        return block[1]

    def python(self):
        exec(self.take("python"), self.names)

    def sh(self, *statuses, input=""):
        """The output of each command. Those without a given exit status succeed."""
        commands = self.take("sh").replace("\\\n", "").splitlines()
        statuses += (0,) * (len(commands) - len(statuses))
        pairs = zip(commands, statuses, strict=True)
        return [shell(each, status=status, input=input) for each, status in pairs]
