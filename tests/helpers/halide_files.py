"""Pipelines that Halide 21 wrote, with what flatc made of them."""

import json
import subprocess
import sys
import zipfile

from helpers.locations import DATA, SHARED

_ARCHIVE = zipfile.Path(DATA / "halide.zip")  # all the reference files but the largest


def read(name):
    inside = _ARCHIVE / name
    return (inside if inside.exists() else SHARED / "data/halide" / name).read_bytes()


INDEX = json.loads(read("index.json"))["files"]
SMALL = [name for name in INDEX if name != "large.hlpipe"]


def halide_same(original, other, *flags):
    """Ask Halide whether a file holds the reference file's pipeline. External."""
    command = [
        SHARED / "tools/halide_same.py",
        SHARED / "data/halide" / original,
        other,
    ]
    return subprocess.run(
        [sys.executable, *command, *flags], capture_output=True, text=True
    )
