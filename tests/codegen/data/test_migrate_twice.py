"""`migrate` repeated, killed, and let loose on a folder, with no version to go by."""

import os
import random
from pathlib import Path

import pytest

from helpers.codecs_for_tests import command, schema_text

ORDERS = {"old": "abc", "new": "bca", "next": "cab"}


class Killed(BaseException):
    pass


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m/deep").mkdir(parents=True)
    for name, order in ORDERS.items():
        fields = ", ".join(f"{field}: u8" for field in order)
        Path(f"{name}.yaml").write_text(schema_text(f"Root: {{fields: {{{fields}}}}}"))


def migrate(*files, old="old", new="new"):
    return command("migrate", f"{old}.yaml", f"{new}.yaml", *files, "--in-place")


@pytest.mark.parametrize("seed", range(4))
def test_any_series_of_runs_and_kills_migrates_each_file_once(seed, monkeypatch):
    rng, replace = random.Random(seed), Path.replace
    # So few values, that one file's old bytes are another's new ones.
    values = {
        Path(rng.choice(["m", "m/deep"]), f"{n}.bin"): {
            f: rng.randrange(2) for f in "abc"
        }
        for n in range(12)
    }

    def stored(schema):
        return {f: bytes(v[name] for name in ORDERS[schema]) for f, v in values.items()}

    def killed_after(count):
        moves = iter(range(count))

        def move(source, target):
            if next(moves, None) is None:
                raise Killed
            replace(source, target)

        return move

    for file, data in stored("old").items():
        file.write_bytes(data)
    for old, new in ("old", "new"), ("new", "next"), ("next", "new"), ("new", "next"):
        for _ in range(2):
            files = rng.choice([["m"], rng.sample(list(values), 5)])
            monkeypatch.setattr(Path, "replace", killed_after(rng.randrange(10)))
            try:
                assert migrate(*files, old=old, new=new).exit_code == 0
            except Killed:
                continue
        monkeypatch.setattr(Path, "replace", replace)
        for _ in range(2):
            result = migrate("m", old=old, new=new)
            assert result.exit_code == 0, result.stderr
            assert {file: file.read_bytes() for file in values} == stored(new)


@pytest.mark.parametrize(
    ("name", "content", "given", "said"),
    [
        ("m/a", b"\7\7\1", "m/a", "it has changed since it was migrated"),
        ("m/copy", b"\2\3\1", "m/copy", "it has the bytes of the migrated a"),
        ("m/later", b"\7\7\1", "m", "it was written after its folder was migrated"),
    ],
)
def test_a_file_that_may_be_new_is_refused(name, content, given, said):
    Path("m/a").write_bytes(b"\1\2\3")
    migrate("m")
    Path(name).write_bytes(content)
    result = migrate(given)
    assert result.exit_code == 2 and f"{name}: {said}" in result.stderr
    assert Path(name).read_bytes() == content
    assert migrate(name, "--again").exit_code == 0
    assert Path(name).read_bytes() == content[1:] + content[:1]


def test_the_record_outlasts_a_move_a_comment_and_a_restored_file():
    Path("m/a").write_bytes(b"\1\2\3")
    migrate("m")
    Path("m").rename("n")
    Path("new.yaml").write_text(f"# Reordered.\n{Path('new.yaml').read_text()}")
    assert "n/a is migrated already" in migrate("n").stderr
    assert "to another NEW" in migrate("n", new="next").stderr
    Path("n/a").write_bytes(b"\1\2\3")
    assert migrate("n").exit_code == 0 and Path("n/a").read_bytes() == b"\2\3\1"
    Path("n/.opwire-migrated").write_text("[")
    assert "this record of migrated files is damaged" in migrate("n").stderr


@pytest.mark.parametrize(
    ("magic", "name", "content"),
    [
        ("", "README", b"Our models.\n"),
        ("", "README.md", "# Mod\xe8les".encode("utf-16")),
        ("", "plot.png", b"\x89PNG\0\0"),
        ("magic: LOG", "README.md", b"LOG files of the tests.\n"),
    ],
)
def test_a_stray_file_that_happens_to_decode_is_left_alone(magic, name, content):
    for schema, type_ in ("old", "u8"), ("new", "u16"):
        types = f"Root: {{fields: {{a: {type_}, b: bytes<rest>}}}}"
        Path(f"{schema}.yaml").write_text(schema_text(types) + magic)
    for each in "m/a.bin", "m/b.bin":
        Path(each).write_bytes(b"LOG1")
    Path("m", name).write_bytes(content)
    result = migrate("m")
    assert result.exit_code == 2 and f"m/{name}: it decodes, but" in result.stderr
    assert migrate("m", "--match=*.bin").exit_code == 0
    assert Path("m", name).read_bytes() == content


def test_a_series_of_migrations_can_be_repeated():
    Path("m/a").write_bytes(b"\1\2\3")
    for _ in range(2):
        assert migrate("m").exit_code == 0
        assert migrate("m", old="new", new="next").exit_code == 0
        assert Path("m/a").read_bytes() == b"\3\1\2"
    copied = command("migrate", "old.yaml", "new.yaml", "m", "-o", "out")
    assert "to another NEW" in copied.stderr
    Path("m/a").write_bytes(b"\7\7\1")
    assert "it has changed since" in migrate("m").stderr


def test_the_record_outlasts_safe_edits_of_the_schemas():
    Path("m/a").write_bytes(b"\1\2\3")
    migrate("m")
    for file in Path().glob("*.yaml"):
        file.write_text(f"{file.read_text()}overlong: true\n")
    assert "m/a is migrated already" in migrate("m").stderr
    assert "to another NEW" in migrate("m", new="next").stderr
    Path("m/a").write_bytes(b"\7\7\1")
    assert "it has changed since" in migrate("m").stderr
    Path("m/a").write_bytes(b"\2\3\1")
    assert migrate("m", old="new", new="next").exit_code == 0
    assert Path("m/a").read_bytes() == b"\3\1\2"


def test_the_record_speaks_for_the_whole_tree():
    Path("m/a").write_bytes(b"\1\2\3")
    migrate("m")
    Path("m/a").rename("m/deep/a")
    Path("m/deep/later").write_bytes(b"\7\7\1")
    said = migrate("m").stderr
    assert "m/deep/a: it has the bytes of the migrated a" in said
    assert "m/deep/later: it was written after" in said


@pytest.mark.parametrize(
    "strays",
    [
        {"a.json": b'{"name": 10}', "b.json": b'{"name": 20}'},
        {"a.bin": b"\1\2", "a.crc": b"5f3a9c01\n"},
    ],
)
def test_text_is_no_stored_file_for_being_alone_or_hex(strays):
    for schema, type_ in ("old", "u16"), ("new", "u32"):
        types = f"Root: {{fields: {{a: 'list<{type_}, rest>'}}}}"
        Path(f"{schema}.yaml").write_text(schema_text(types))
    for name, content in strays.items():
        Path("m", name).write_bytes(content)
    assert f"m/{name}: it decodes, but" in migrate("m").stderr


def test_a_file_keeps_its_owner_or_is_refused(monkeypatch):
    """Only root can give a file away, so the file merely seems to be another's."""
    file, stat, given = Path("m/a"), Path.stat, []
    file.write_bytes(b"\1\2\3")

    def stat_as_another_s(path, **options):
        status = stat(path, **options)
        if path.name != "a":
            return status
        times = {"st_mtime_ns": status.st_mtime_ns, "st_ctime_ns": status.st_ctime_ns}
        return os.stat_result((*status[:4], 1234, 5678, *status[6:]), times)

    def refuse(*_):
        raise PermissionError(1, "Operation not permitted")

    monkeypatch.setattr(Path, "stat", stat_as_another_s)
    monkeypatch.setattr(os, "chown", refuse)
    assert "its owner or group would change" in migrate(file).stderr
    assert file.read_bytes() == b"\1\2\3"
    monkeypatch.setattr(os, "chown", lambda _, *owner: given.append(owner))
    assert migrate(file).exit_code == 0 and given == [(1234, 5678)]
