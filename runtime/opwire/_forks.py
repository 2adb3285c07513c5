"""Locks that a forked child can take, though another thread was holding them."""

import os
import threading


class Guard:
    """Whatever `lock` guards must be fit for use wherever its holder stops."""

    def __init__(self) -> None:
        self._locks: dict[int, threading.Lock] = {}  # by process

    @property
    def lock(self) -> "threading.Lock":
        return self._locks.setdefault(os.getpid(), threading.Lock())
