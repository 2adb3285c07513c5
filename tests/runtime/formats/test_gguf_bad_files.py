"""A bad file gets one error at open, which says where, what and what to do."""

import random
import struct

import numpy as np
import pytest
import safetensors.numpy

from helpers.gguf_samples import array, entry, key, raw_gguf, string, write_gguf
from opwire._base.errors import FileError, Unsupported
from opwire._formats.gguf import open_gguf

HUGE = 2**60
BAD_FILES = {
    "the file is empty": b"",
    "is a Git LFS pointer, not GGUF; fetch the file itself with `git lfs pull`": (
        b"version https://git-lfs.example/spec/v1\noid sha256:00\nsize 9\n"
    ),
    "is an HTML or XML page, not GGUF": b"\n<!DOCTYPE html><title>404</title>",
    "is a safetensors file, not GGUF": safetensors.numpy.save({"w": np.ones(2)}),
    "is in the old GGML format, not GGUF": b"tjgg\3\0\0\0",
    "is a zip archive, such as a PyTorch checkpoint": b"PK\3\4\0\0",
    "is JSON text, not GGUF": b'{"error": "Entry not found"}',
    "starts with b'RIFF', expected b'GGUF'": b"RIFF....",
    "version at byte 4: found GGUF version 1, expected 2 or 3": raw_gguf(version=1),
    "found GGUF version 4": raw_gguf(version=4),
    f"tensor count at byte 8: declares {HUGE} tensors, but 8 bytes remain": (
        b"GGUF" + struct.pack("<IQQ", 3, HUGE, 0)
    ),
    f"key count at byte 16: declares {HUGE} keys": (
        b"GGUF" + struct.pack("<IQQ", 3, 0, HUGE)
    ),
    f"key 'k' at byte 41: declares {HUGE} elements": raw_gguf(
        [key("k", 9, array(4, HUGE))]
    ),
    f"key 'k' at byte 58: declares {HUGE} bytes of text": raw_gguf(
        [key("k", 9, array(8, 2, string("a") + struct.pack("<Q", HUGE)))]
    ),
    "key 'k' at byte 57: the text is not UTF-8": raw_gguf(
        [key("k", 9, array(8, 1, string(b"\xff")))]
    ),
    "key 'k' at byte 33: unknown value type 13": raw_gguf([key("k", 13, b"\0")]),
    "arrays are nested more than 64 deep": raw_gguf([key("k", 9, array(9, 1) * 5000)]),
    "key 'k' at byte 46: the name is repeated": raw_gguf([key("k", 0, b"\0")] * 2),
    "key 'general.alignment' is 0, expected a positive integer": raw_gguf(
        [key("general.alignment", 4, bytes(4))]
    ),
    "tensor 'w' at byte 65: the name is repeated": raw_gguf([], [entry("w", [8])] * 2),
    "has 9 dimensions, expected at most 8": raw_gguf([], [entry("w", [1] * 9)]),
    f"the shape ({HUGE}, 0) is impossibly large": raw_gguf([], [entry("w", [0, HUGE])]),
    "rows of 33 values are not whole Q8_0 blocks of 32": raw_gguf(
        [], [entry("w", [33], 8)]
    ),
    "tensor 'w' at byte 68: not a multiple of the alignment, 32": raw_gguf(
        [], [entry("w", [1], offset=4)], bytes(32)
    ),
    "tensor 'w' at byte 96: needs 32 bytes, but the file ends at byte 96": raw_gguf(
        [], [entry("w", [8], offset=32)], bytes(32)
    ),
    "tensor 'b' at byte 128: overlaps 'a', which ends at byte 160": raw_gguf(
        [], [entry("a", [16]), entry("b", [8], offset=32)], bytes(64)
    ),
}


@pytest.fixture
def good(tmp_path):
    metadata = {"tokens": ["a", "é"], "nested": [[1], [2, 3]], "base": 1e4}
    tensors = {"q": (np.ones((2, 34), "u1"), "Q8_0"), "w": np.ones(3, "f4")}
    return write_gguf(tmp_path / "good.gguf", metadata, tensors).read_bytes()


@pytest.mark.parametrize("message", BAD_FILES)
def test_message(tmp_path, message):
    path = tmp_path / "m.gguf"
    path.write_bytes(BAD_FILES[message])
    with pytest.raises(FileError) as caught:
        open_gguf(path)
    assert str(caught.value).startswith(f"{path}: ")
    assert message in str(caught.value)
    assert caught.value.remediation


def test_not_a_file(tmp_path):
    with pytest.raises(FileError, match="is a folder, expected a file"):
        open_gguf(tmp_path)
    with pytest.raises(FileError, match="absent: cannot read: No such file"):
        open_gguf(tmp_path / "absent")


def test_unknown_tensor_type(tmp_path):
    (tmp_path / "m.gguf").write_bytes(raw_gguf([], [entry("w", [32], 99)]))
    with pytest.raises(Unsupported, match="tensor 'w' has the unknown type 99"):
        open_gguf(tmp_path / "m.gguf")


def test_absurd_count_that_fits_in_a_large_file(tmp_path):
    with (tmp_path / "m.gguf").open("wb") as file:
        file.write(raw_gguf([key("k", 9, array(0, 200_000_000))]))
        file.truncate(200_001_000)
    with pytest.raises(FileError, match="declares 200000000 elements; the limit is"):
        open_gguf(tmp_path / "m.gguf")


def test_every_truncation_is_refused(tmp_path, good):
    unpadded = len(good) - 20  # a whole file too: the last tensor takes 12 bytes of 32
    for size in set(range(len(good))) - {unpadded}:
        (tmp_path / f"{size}.gguf").write_bytes(good[:size])
        with pytest.raises(FileError):
            open_gguf(tmp_path / f"{size}.gguf")


def test_random_damage_is_refused_or_stays_inside_the_file(tmp_path, good):
    rng = random.Random(0)
    refused = 0
    for trial in range(500):
        data = bytearray(good)
        data[rng.randrange(len(data))] = rng.choice([0, 1, 9, 127, 255])
        (tmp_path / f"{trial}.gguf").write_bytes(data)
        try:
            file = open_gguf(tmp_path / f"{trial}.gguf")
        except (FileError, Unsupported):
            refused += 1
        else:
            assert sum(tensor.nbytes for tensor in file.tensors.values()) < len(data)
    assert 100 < refused < 500
