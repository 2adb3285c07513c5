import pytest

from helpers.manual_pages import Page


@pytest.fixture
def page(request, tmp_path, monkeypatch):
    """The page that a test is named after. The test has to use all of its blocks."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    name = request.node.originalname.removeprefix("test_").replace("_", "-")
    yield (page := Page(name))
    assert page.left == []
