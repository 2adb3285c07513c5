"""The FlatBuffers wire: each field in a numbered slot, which a file may leave empty."""

from .checks import check, check_fallback
from .explaining import explain
from .lowering import (
    HAS_FLATC_JSON,
    HAS_ONE_ENCODING,
    IS_EXTENSIBLE,
    complete,
    describe,
    implied_default,
    lower,
    program,
    shifted,
)
from .rules import (
    adding,
    align,
    may_become_optional,
    may_change_kind,
    may_change_magic,
    overlap,
    removing,
)
