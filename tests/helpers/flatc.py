"""FlatBuffers' own compiler and C++ verifier, as the judges of what we write."""

import json
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from helpers.outside_tools import BUILD, run

_VERIFIER = """
#include <cstdio>
#include <vector>
#include "%(stem)s_generated.h"
int main(int count, char **files) {
    while (*++files) {
        std::vector<uint8_t> data;
        FILE *file = fopen(*files, "rb");
        for (int byte; (byte = getc(file)) != EOF;) data.push_back(byte);
        fclose(file);
        flatbuffers::Verifier verifier(data.data(), data.size());
        printf("%%d", %(function)s(verifier));
    }
}
"""


@cache
def installation():
    """From conda-forge. Debian's flatc cannot parse TFLite's schema, or print ours."""
    folder = BUILD / "flatbuffers-25.12.19"
    if not (folder / "bin/flatc").exists():
        run(
            "micromamba",
            "create",
            "-qy",
            "-p",
            folder,
            "-c",
            "conda-forge",
            "flatbuffers=25.12.19",
        )
    return folder


@dataclass
class Flatc:
    schema: Path
    folder: Path  # for its files

    def run(self, *arguments):
        program = installation() / "bin/flatc"
        return run(program, "--no-warnings", "-o", self.folder, *arguments)

    def saved(self, contents, suffix):
        files = [self.folder / f"{index}{suffix}" for index in range(len(contents))]
        for file, content in zip(files, contents, strict=True):
            file.write_bytes(content)
        return files

    def encode(self, values, suffix, *flags):
        files = self.saved([json.dumps(each).encode() for each in values], ".json")
        self.run("--binary", *flags, self.schema, *files)
        return [file.with_suffix(suffix).read_bytes() for file in files]

    def decode(self, contents, *flags):
        """The JSON text of each, with defaults, which a file may store or not."""
        files = self.saved(contents, ".bin")
        flags = "--json", "--strict-json", "--raw-binary", "--defaults-json", *flags
        self.run(*flags, self.schema, "--", *files)
        return [file.with_suffix(".json").read_text("utf-8") for file in files]

    def verifier(self, function):
        """Tells, for each of some files, whether the generated `function` takes it."""
        self.run("--cpp", "--gen-all", self.schema)
        source, program = self.folder / "verify.cc", self.folder / "verify"
        source.write_text(_VERIFIER % {"stem": self.schema.stem, "function": function})
        run("c++", "-std=c++17", f"-I{installation()}/include", source, "-o", program)

        def verify(contents):
            verdicts = subprocess.check_output([program, *self.saved(contents, ".bin")])
            return [verdict == "1" for verdict in verdicts.decode()]

        return verify
