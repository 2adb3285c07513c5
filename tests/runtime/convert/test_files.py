"""Output is written whole or not at all, and a missing extra is named."""

import errno

import pytest

from opwire._base.errors import FileError, MissingDependency
from opwire._base.extras import extra
from opwire._base.files import replacing


@pytest.fixture
def old(tmp_path):
    (tmp_path / "out").write_text("old")
    return tmp_path / "out"


def test_success_keeps_permissions_and_links(tmp_path, old):
    old.chmod(0o640)
    (tmp_path / "link").symlink_to(old)
    with replacing(tmp_path / "link") as scratch:
        scratch.write_text("new")
        assert old.read_text() == "old"
    assert (old.read_text(), old.stat().st_mode & 0o777) == ("new", 0o640)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link", "out"]


def test_an_interruption_leaves_the_old_file(tmp_path, old):
    with pytest.raises(KeyboardInterrupt), replacing(old) as scratch:
        scratch.write_text("new")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_full_disk(old):
    message = "out: cannot write: No space left"
    with pytest.raises(FileError, match=message), replacing(old):
        raise OSError(errno.ENOSPC, "No space left")


def test_a_missing_extra():
    with pytest.raises(MissingDependency) as caught, extra("models", "this"):
        import no_such_package  # noqa: F401
    assert str(caught.value) == (
        "this needs the package 'no_such_package'; "
        "install it with `pip install 'opwire[models]'`"
    )
