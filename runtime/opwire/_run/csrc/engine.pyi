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
    def winograd_scratch(self, patches: int, channels: int, /) -> int: ...
    def scaled_attention_scratch(
        self, keys: int, width: int, value_width: int, /
    ) -> int: ...
    def integer_convolution_scratch(self, rows: int, depth: int, /) -> int: ...
    def recurrent_scratch(self, state_values: int, /) -> int: ...
    def exact_tokens(self) -> int: ...
    def span(self) -> int:
        """The filters in a panel of a float32 layer's packed weights."""

    def quantized_span(self) -> int:
        """The filters in a panel of an 8-bit layer's packed weights."""

@final
class Program:
    def add(self, kind: str, arguments: tuple[object, ...], /) -> int:
        """Add a step of a kind in steps.c, and return its index. Raises ValueError."""

    def run(self, engine: Engine, scratch: Array, past: int, /) -> int:
        """The number of steps done: not all, if an id or a length was out of range."""
