"""Tensors give the values that the gguf package gives, whole or by rows."""

import mmap
from types import SimpleNamespace

import gguf
import numpy as np
import pytest
from gguf.scripts.gguf_convert_endian import byteswap_tensors
from numpy.testing import assert_array_equal

from helpers.gguf_samples import write_gguf
from opwire._base.errors import (
    DTypeMismatch,
    InvalidInput,
    ResourceLimitExceeded,
    Unsupported,
)
from opwire._formats.gguf import open_gguf
from opwire._tensors.gguf_types import TYPE_BY_NAME
from opwire._tensors.tensor import (
    from_array,
    release_pages,
    stored_rows,
    take_rows,
    with_row_order,
)

PLAIN = {"F32": "f4", "F64": "f8", "I8": "i1", "I16": "i2", "I32": "i4", "I64": "i8"}
UNREADABLE = {"Q8_K", "Q1_0"}
BIG = gguf.GGUFEndian.BIG


@pytest.fixture
def stored(tmp_path):
    def store(tensor, **options):
        path = write_gguf(tmp_path / "m.gguf", tensors={"w": tensor}, **options)
        return open_gguf(path).tensors["w"]

    return store


def random_rows(kind, rows=5, blocks=3):
    """Random blocks and their values. Bit 6 is clear, so every scale is finite."""
    kind = gguf.GGMLQuantizationType[kind]
    shape = (rows, blocks * gguf.GGML_QUANT_SIZES[kind][1])
    data = np.random.default_rng(kind.value).integers(0, 256, shape, "u1") & 0xBF
    return data, gguf.quants.dequantize(data, kind)


def test_the_type_table_agrees_with_the_gguf_package():
    for name, ours in TYPE_BY_NAME.items():
        kind = gguf.GGMLQuantizationType[name]
        assert ours.id == kind.value
        assert (ours.block_values, ours.block_bytes) == gguf.GGML_QUANT_SIZES[kind]


@pytest.mark.parametrize(
    "kind", sorted(TYPE_BY_NAME.keys() - PLAIN.keys() - UNREADABLE)
)
def test_dequantizing(stored, kind):
    data, values = random_rows(kind)
    tensor = stored((data, kind))
    assert (tensor.type, tensor.shape, tensor.nbytes) == (kind, values.shape, data.size)
    assert_array_equal(tensor.to_numpy(), values, strict=True)
    assert_array_equal(take_rows(tensor, [4, 0, 4]), values[[4, 0, 4]], strict=True)
    assert_array_equal(stored_rows(tensor), data, strict=True)


def test_a_tensor_of_many_chunks(stored):
    data, values = random_rows("Q8_0", rows=1100, blocks=16)
    assert_array_equal(stored((data, "Q8_0")).to_numpy(), values, strict=True)


@pytest.mark.parametrize("endianess", list(gguf.GGUFEndian))
@pytest.mark.parametrize("kind", PLAIN)
def test_plain_types_are_kept(stored, kind, endianess):
    values = np.arange(-12, 12, dtype=PLAIN[kind]).reshape(2, 3, 4)
    tensor = stored(values, endianess=endianess)
    assert tensor.type == kind
    assert_array_equal(tensor.to_numpy(), values, strict=True)
    assert_array_equal(take_rows(tensor, [5]), values[1, 2:].astype("f4"), strict=True)


@pytest.mark.parametrize("kind", [kind.name for kind in byteswap_tensors])
def test_big_endian_blocks(stored, kind):
    data, values = random_rows(kind)
    swapped = data.copy()
    swap = byteswap_tensors[gguf.GGMLQuantizationType[kind]]
    for start in range(0, data.size, data.shape[1] // 3):
        swap(SimpleNamespace(data=swapped.reshape(-1)), start)
    tensor = stored((swapped, kind), endianess=BIG)
    assert_array_equal(stored_rows(tensor), data)
    assert_array_equal(tensor.to_numpy(), values)


def test_big_endian_blocks_are_not_guessed(stored):
    tensor = stored((random_rows("Q5_0")[0], "Q5_0"), endianess=BIG)
    with pytest.raises(Unsupported, match="'w': Q5_0 has no established big-endian"):
        tensor.to_numpy()


def test_a_type_that_cannot_be_dequantized(stored):
    with pytest.raises(Unsupported, match="the gguf package cannot dequantize Q8_K"):
        stored((np.zeros((1, 292), "u1"), "Q8_K")).to_numpy()


def test_f32_is_a_read_only_view_of_the_file(stored):
    tensor = stored(np.ones((2, 4), "f4"))
    assert np.shares_memory(tensor.to_numpy(), stored_rows(tensor))
    assert not tensor.to_numpy().flags.writeable
    assert repr(tensor) == "Tensor(name='w', shape=(2, 4), type='F32')"


def test_row_orders_compose(stored):
    data, values = random_rows("Q8_0", rows=16)
    tensor = stored((data, "Q8_0"))
    rng = np.random.default_rng(0)
    for _ in range(5):
        order, some = rng.permutation(16), rng.integers(0, 16, (2, 3))
        tensor, data, values = with_row_order(tensor, order), data[order], values[order]
        assert_array_equal(tensor.to_numpy(), values)
        assert_array_equal(take_rows(tensor, some), values[some])
        assert_array_equal(stored_rows(tensor), data)
        assert not stored_rows(tensor).flags.writeable


@pytest.mark.parametrize(
    ("function", "rows", "message"),
    [
        (take_rows, [0, 2], "tensor 'w' has 2 rows, so no row 2"),
        (take_rows, [-1], "so no row -1"),
        (take_rows, [0.5], "row numbers must be integers, not float64"),
        (with_row_order, [0], r"has 2 rows, but their order has shape \(1,\)"),
    ],
)
def test_bad_row_numbers(function, rows, message):
    with pytest.raises(InvalidInput, match=message):
        function(from_array("w", np.ones((2, 3), "f4")), rows)


@pytest.mark.parametrize(
    "values",
    [
        np.float32(2),
        np.ones((0, 3), "f4"),
        np.eye(3, 2, dtype=">f4").T,
        np.ones(2, "f2"),
    ],
)
def test_from_array(values):
    expected = np.asarray(values, "f4")
    assert_array_equal(from_array("w", values).to_numpy(), expected, strict=True)


def test_from_array_shares_memory_and_leaves_its_argument_writable():
    values = np.ones((2, 3), "f4")
    assert np.shares_memory(from_array("w", values).to_numpy(), values)
    assert values.flags.writeable


def test_from_array_refuses_other_types():
    with pytest.raises(DTypeMismatch, match="tensor 'w': cannot store uint16 values"):
        from_array("w", np.ones(2, "u2"))


def test_released_pages_stay_readable(stored):
    values = np.arange(mmap.PAGESIZE, dtype="f4")
    for tensor in stored(values), from_array("w", values.copy()):
        release_pages(tensor)
        assert_array_equal(tensor.to_numpy(), values)


def test_failed_allocation(monkeypatch):
    def no_memory(*arguments):
        raise MemoryError

    tensor = from_array("w", np.ones((50, 20), "f2"))
    monkeypatch.setattr(np, "empty", no_memory)
    with pytest.raises(ResourceLimitExceeded, match="memory for its 1,000 values"):
        tensor.to_numpy()
