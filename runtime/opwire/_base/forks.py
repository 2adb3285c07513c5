"""Keep a forked child from waiting on a lock that another thread was holding."""

import os
import sys
import threading
from functools import cached_property
from typing import TYPE_CHECKING

__all__ = ["Guard", "cached_property"]

if sys.version_info < (3, 12) and not TYPE_CHECKING:

    class cached_property(cached_property):
        """A `cached_property` without Python 3.11's lock, which all instances share."""

        def __get__(self, instance: object, owner: type | None = None) -> object:
            if instance is None:
                return self
            return vars(instance).setdefault(self.attrname, self.func(instance))


class Guard:
    """A lock for each process. The state it guards must stay valid at any point."""

    def __init__(self) -> None:
        self._locks: dict[int, threading.Lock] = {}  # by process

    @property
    def lock(self) -> "threading.Lock":
        return self._locks.setdefault(os.getpid(), threading.Lock())
