"""Rust and C++ on the bytes that were worked out by hand for each step."""

from functools import partial

import pytest

from helpers.dependent_cases import CASES
from helpers.drivers import Subject, answers, in_cpp, in_rust

# These cases' unwritable numbers fit no variable of the field's type.
UNSPELLABLE = "vlq", "escapes"


def unwritable(name):
    return () if name in UNSPELLABLE else CASES[name].unwritable


@pytest.fixture(
    scope="module",
    params=[in_rust, partial(in_cpp, sanitizers=[])],
    ids=["rust", "cpp"],
)
def ask(request, tmp_path_factory):
    folder, subjects = tmp_path_factory.mktemp("dependent"), []
    for name, case in CASES.items():
        (file := folder / f"{name}.yaml").write_text(case.text(f"case_{name}"))
        forms = [form for _, form in case.valid] + [f for f, _ in unwritable(name)]
        subjects.append(Subject(file, [(form, None) for form in forms]))
    driver = request.param(folder, subjects)

    def ask(name, how, inputs):
        return answers(driver, [([*CASES].index(name), how, d) for d in inputs])

    return ask


@pytest.mark.parametrize("name", CASES)
def test_bytes_values_and_errors(ask, name):
    case = CASES[name]
    files = [bytes.fromhex(digits) for digits, _ in case.valid]
    assert ask(name, "0", files) == [data.hex() for data in files]

    numbers = range(len(files) + len(unwritable(name)))
    lines = ask(name, "v", [bytes([number]) for number in numbers])
    # A value is written in the newest version, which is that of the last file.
    first = len(files) - 1 if "version:" in case.schema else 0
    assert lines[first : len(files)] == [data.hex() for data in files[first:]]
    assert lines[len(files) :] == [f"unwritable {path}" for _, path in unwritable(name)]

    damaged = [bytes.fromhex(digits) for digits, *_ in case.damaged]
    assert ask(name, "0", damaged) == [" ".join(map(str, e)) for _, *e in case.damaged]
