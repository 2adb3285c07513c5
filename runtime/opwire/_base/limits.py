"""The runtime's limits on its inputs. docs/limits.md lists these."""

from _opwire_common import files
from _opwire_common.files import MIB
from opwire._base.errors import FileError

# Whatever is parsed, and not only mapped: a graph, a header, the text of a `.model`.
PARSED_BYTES = 128 * MIB
PROMPT_BYTES = 16 * MIB

GGUF_ENTRIES = 1 << 17  # keys, arrays and tensors, each counted on their own
GGUF_ITEMS = 1 << 23  # in all the arrays of a file
GGUF_NESTING = 64
GGUF_SHARDS = 0xFFFF  # the key is a u16
SAFETENSORS_HEADER_BYTES = 100_000_000  # the format's own limit

TENSOR_RANK = 8
TENSOR_VALUES = 1 << 48

# Each layer has a table of frequencies, which is made before any weight is looked at.
LAYERS = 4_096
HEAD_SIZE = 4_096

# Shapes are only numbers until a graph runs, and each node may square them.
ELEMENT_BITS = 256
AXES = 32  # kernels may split each in two, and NumPy takes 64
FORMULA_CHARACTERS = 4_000  # of a dimension or a size that depends on symbols
FORMULA_NESTING = 64  # of its divisions
LENGTH_NESTING = 200  # of a Length in a node, where sums and products nest too

ONNX_CALL_NESTING = 64  # of functions
ONNX_INLINED_NODES = 200_000
ONNX_FOLDED_BYTES = 16 * MIB  # at import, beside a multiple of the weights
ONNX_ATTEMPTS = 32  # to find branches whose ranks suit the rest of the graph

CONFIG_BYTES = MIB  # of a `.model`, and of its front matter
KEY_CHARACTERS = 1_000
KEY_PARTS = 32
VOCABULARY_ENTRIES = 1 << 22  # its tokens, and its merges
INTEGER_BITS = 128  # in TOML. Some configs write "no limit" as 10^30.

TEMPLATE_SECONDS = 5
TEMPLATE_MEMORY_BYTES = 512 * MIB
TEMPLATE_CHARACTERS = 1_000_000  # its own, and those that it adds to the messages


def check_size(size: int, most: int, subject: str) -> None:
    def error(problem: str, advice: str) -> FileError:
        return FileError(problem, expected=most, actual=size, remediation=advice)

    files.check_size(size, most, subject, error)
