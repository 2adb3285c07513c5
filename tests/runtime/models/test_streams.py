"""Streams that take turns each keep a cache, as far as the memory limit allows."""

import pytest

import opwire
from helpers.model_samples import LLAMA, sample

PROMPTS = [[*range(3, 23)], [*range(40, 33, -1)], [5, 6, 7]]


def in_turns(model):
    """The replies, and how many runs they took."""
    with model.profile() as profile:
        streams = [model.generate(ids, 8, ignore_eos=True) for ids in PROMPTS]
        replies = [list(ids) for ids in zip(*zip(*streams, strict=True), strict=True)]
    return replies, max(node.calls for node in profile.nodes)


def apart(model):
    return [list(model.generate(ids, 8, ignore_eos=True)) for ids in PROMPTS]


@pytest.mark.parametrize("path", [LLAMA, sample("qwen2")], ids=lambda path: path.stem)
def test_no_prompt_is_read_twice(path):
    model = opwire.load_model(path, backend="numpy")
    assert in_turns(model) == (apart(model), 3 * (1 + 8))


def test_streams_on_each_side_of_long_ropes_threshold():
    model = opwire.load_model(sample("phi3-longrope"), backend="numpy")
    assert in_turns(model)[0] == apart(model)


def test_they_share_a_cache_where_the_limit_has_room_for_no_more():
    options = {"backend": "numpy", "context": 8000}
    plan = (model := opwire.load_model(LLAMA, **options)).plan()
    runs = []
    for spares in 0.5, 1.7, 4:
        limit = plan.peak_memory_bytes + int(spares * plan.usage["caches"])
        limited = opwire.load_model(LLAMA, max_memory_bytes=limit, **options)
        replies, count = in_turns(limited)
        assert replies == apart(model)
        runs.append(count)
    assert runs[0] > runs[1] > runs[2] == 3 * (1 + 8)
