"""No message of a file is passed over by `migrate` or by `diff --corpus`."""

import json
import struct
from pathlib import Path

import pytest

from helpers.codecs_for_tests import command

PREFIXED = "--size-prefixed"


def message(a, tag=0):
    """A FlatBuffer: the root's offset, a vtable of three slots, and the table."""
    vtable = struct.pack("<5H2x", 10, 12, 4 * bool(a), 0, 8 * bool(tag))
    return struct.pack("<I", 16) + vtable + struct.pack("<iiI", 12, a, tag)


def prefixed(data):
    return struct.pack("<I", len(data)) + data


@pytest.fixture(autouse=True)
def schemas(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, fields in ("old", "a: int; b: int;"), ("new", "b: int; a: int;"):
        Path(f"{name}.fbs").write_text(
            f"table A {{}} union U {{A}} table R {{{fields} u: U;}} root_type R;"
        )


@pytest.mark.parametrize(
    ("data", "flags"),
    [
        *(
            (prefixed(message(1)) + separator + prefixed(message(2)), [PREFIXED])
            for separator in (bytes(4), bytes(300), b"\xde\xad\xbe\xef", b"\n")
        ),
        (message(1) + message(2, tag=9), []),
    ],
)
def test_a_message_that_would_stay_old_is_refused(data, flags):
    Path("a").write_bytes(data)
    words = "migrate", "old.fbs", "new.fbs", "a", "-o", "b", *flags
    assert "another FlatBuffer follows" in command(*words).stderr
    assert not Path("b").exists()


def test_the_corpus_has_each_message_and_no_hidden_folder():
    Path("m/.git").mkdir(parents=True)
    Path("m/.git/HEAD").write_text("ref: refs/heads/main")
    Path("m/a").write_bytes(prefixed(message(0)) + prefixed(message(2)))
    words = "diff", "old.fbs", "new.fbs", PREFIXED, "--format=json", "--corpus", "m"
    [verdict] = json.loads(command(*words).stdout)["corpus"]
    assert verdict["status"] == "silent"
    assert verdict["message"].startswith("message 2: misread at ")
