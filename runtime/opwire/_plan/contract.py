"""What a program promises about its runs."""

from dataclasses import dataclass

from opwire._base.arguments import is_whole
from opwire._base.errors import ContractViolation
from opwire._base.pickles import public


@public
@dataclass(frozen=True, slots=True)
class Contract:
    """What a program promises about its runs.

    `max_memory_bytes` bounds `peak_memory_bytes`, and is checked before any work.

    With `deterministic`, the same inputs give the same bits on every run, for one
    machine, backend and version.
    """

    max_memory_bytes: int | None = None
    deterministic: bool = False

    def __post_init__(self) -> None:
        limit: object = self.max_memory_bytes
        if is_whole(limit) and int(limit) >= 0:
            object.__setattr__(self, "max_memory_bytes", int(limit))
        elif limit is not None:
            raise ContractViolation(
                f"max_memory_bytes is {limit!r}, expected an integer from 0 up",
                actual=limit,
            )
        if not isinstance(self.deterministic, bool):
            raise ContractViolation(
                f"deterministic is {self.deterministic!r}, expected True or False",
                actual=self.deterministic,
            )
