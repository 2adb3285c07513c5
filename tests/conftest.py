import pytest


@pytest.fixture(params=["numpy", "native"])
def backend(request, monkeypatch):
    """Each backend's name. The native one falls back to NumPy, so check that C ran."""
    if request.param == "numpy":
        yield "numpy"
        return
    native = pytest.importorskip("opwire._run.native.backend", exc_type=ImportError)
    run, steps_done = native._Machine.run, set()

    def recorded(*arguments):
        steps_done.add(done := run(*arguments))
        return done

    monkeypatch.setattr(native._Machine, "run", recorded)
    yield "native"
    assert any(steps_done), "no step ran in C"
