from typing import final

from opwire._tensors.spec import Array

MAX_MATRICES: int
MAX_THREADS: int

def instruction_sets() -> list[str]:
    """Those that this processor has, best first."""

def tensor_types() -> list[str]: ...
def packed_size(type: str, rows: int, width: int, /) -> int: ...
@final
class Engine:
    def __new__(cls, instruction_set: str, threads: int, /) -> Engine: ...
    def pack(
        self, type: str, rows: int, width: int, stored: Array, packed: Array, /
    ) -> None: ...
    def matmul_scratch(self, tokens: int, width: int, /) -> int: ...
    def attention_scratch(self, heads: int, head_dim: int, keys: int, /) -> int: ...

@final
class Program:
    """Each method but `run` adds a step and returns its index, or raises ValueError."""

    def matmul(
        self, x: Array, width: int, matrices: tuple[tuple[str, Array, Array], ...], /
    ) -> int:
        """Each matrix is its type, its packed form, and where its product goes."""

    def dots(self, x: Array, matrix: Array, out: Array, width: int, /) -> int:
        """A product with a plain float32 matrix, on one thread."""

    def attention(
        self,
        q: Array,
        k: Array,
        v: Array,
        out: Array,
        heads: int,
        kv_heads: int,
        head_dim: int,
        causal: bool,
        window: int,
        appended: int,
        /,
    ) -> int:
        """With `appended`, k and v are caches that hold so many rows after `past`."""

    def rms_norm(
        self, x: Array, gain: Array, out: Array, width: int, eps: float, /
    ) -> int: ...
    def binary(
        self, a: Array, b: Array, out: Array, width: int, function: str, /
    ) -> int:
        """`b` is one number, or whole rows that repeat."""

    def activation(
        self, x: Array, up: Array | None, out: Array, width: int, function: str, /
    ) -> int: ...
    def angles(self, positions: Array, frequencies: Array, out: Array, /) -> int: ...
    def rope(
        self, x: Array, angles: Array, out: Array, head_dim: int, pairs: int, /
    ) -> int: ...
    def append(self, rows: Array, cache: Array, row_bytes: int, /) -> int: ...
    def embed(
        self, ids: Array, table: Array, out: Array, width: int, type: str, /
    ) -> int: ...
    def run(self, engine: Engine, scratch: Array, past: int, /) -> int:
        """The number of steps done: not all, if an id was out of range."""
