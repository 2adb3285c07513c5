"""How much the commands read. docs/limits.md lists these, with the codec's own."""

from _opwire_common import files
from _opwire_common.files import MIB

from .problems import UserError

FILE_BYTES = 256 * MIB
MAPPED_BYTES = 16 * MIB  # from here on, a stored file is mapped and not read
YAML_CHARACTERS = 64 * MIB
SCHEMA_BYTES = 4 * MIB
SCHEMA_FILES = 100  # a schema, and all that it imports

SCHEMA_PROBLEMS = 100  # reported at once
TYPES = 10_000
CASES = 65_536  # of one union or enum
FIELDS = 1_000  # of one record or variant
ALIGNMENT = 65_536  # bytes
EXPRESSION_CHARACTERS = 2_000
EXPRESSION_PARTS = 100  # numbers, fields and operators
EXPRESSION_NESTING = 32
STRUCT_NESTING = NAMESPACE_NESTING = 32
BUFFER_NESTING = 8  # of the FlatBuffers inside one another that `migrate` rewrites
TABLE_BYTES = 65_535  # of a FlatBuffers table or struct; a vtable's offsets are u16
OPERAND_CHARACTERS = 1_000
DEFAULT_PARTS = 1_000_000  # in all, with the defaults inside them written out
DEFAULT_NESTING = 100
EMPTY_PARTS = 1_000  # records inside one that takes no bytes

SCHEMA_NESTING = 100
TYPE_NESTING = 32
YAML_VALUE_NESTING = 500  # libyaml stops at 1,000
JSON_VALUE_NESTING = 400_000  # a variant is two levels, and a codec converts 200,000
ALIAS_NODES = 1_000_000  # that aliases add to one document
NODE_CHARACTERS = 16  # so much text counts as one more node


def check_size(size: int, most: int, file: object, what: str) -> None:
    subject = f"{file}: as {what}, it"
    files.check_size(size, most, subject, lambda *parts: UserError("; ".join(parts)))
