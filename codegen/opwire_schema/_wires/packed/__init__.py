"""The packed wire: fields one after another, known only by their position."""

from .checks import check, check_fallback
from .describing import describe
from .explaining import explain, shifted
from .lowering import (
    HAS_FLATC_JSON,
    HAS_ONE_ENCODING,
    IS_EXTENSIBLE,
    complete,
    implied_default,
    lower,
)
from .overlap import overlap
from .program import program
from .rules import (
    adding,
    align,
    may_become_optional,
    may_change_kind,
    may_change_magic,
    removing,
)
