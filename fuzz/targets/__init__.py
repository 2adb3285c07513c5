"""One module for each thing that reads what it cannot trust.

seeds()       valid inputs to start from
check(data)   takes one input as far as it goes; it may only raise one of REFUSALS
parse, write  optional: an input as a tree, and back, for `mutations`
RAW_SHARE     with those: the share of edits that are made to the bytes instead
WORDS         optional: texts worth trying
QUICK         how many edited seeds `make test` tries
"""

import pkgutil

NAMES = [m.name for m in pkgutil.iter_modules(__path__) if not m.name.startswith("_")]
