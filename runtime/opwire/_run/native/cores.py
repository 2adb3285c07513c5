"""How many threads are worth starting."""

import ctypes
import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path


def usable_cores(root: Path = Path("/")) -> int:
    """The cores that this process may run on, within its control group's quota."""
    if sys.platform == "darwin":  # an efficiency core would hold up every step
        return _sysctl("hw.perflevel0.physicalcpu") or _sysctl("hw.physicalcpu") or 1
    if hasattr(os, "sched_getaffinity"):
        cpus = os.sched_getaffinity(0)
        count = len({_core_of(cpu, root) for cpu in cpus})
    else:
        count = os.cpu_count() or 1
    return max(1, math.floor(min([count, *_quotas(root)])))


def _sysctl(name: str) -> int:
    """One of macOS's integers, or 0 if this version lacks it."""
    value = ctypes.c_int()
    size = ctypes.c_size_t(ctypes.sizeof(value))
    ctypes.CDLL(None).sysctlbyname(
        name.encode(), ctypes.byref(value), ctypes.byref(size), None, ctypes.c_size_t()
    )
    return value.value


def _read(path: Path) -> str:
    """Read a file unbuffered: Python 3.14's buffer outweighs a small plan's memory."""
    with path.open("rb", buffering=0) as file:
        return os.fsdecode(file.read())


def _core_of(cpu: int, root: Path) -> str:
    """Hyperthreads of one core share its arithmetic, and count as one."""
    siblings = root / f"sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list"
    try:
        return _read(siblings)
    except OSError:
        return str(cpu)


def _quotas(root: Path) -> Iterator[float]:
    """The limit, in cores, of each control group that holds this process."""
    try:
        lines = _read(root / "proc/self/cgroup").splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, group = line.split(":", 2)
        if not controllers:
            mounts, files = {""}, ["cpu.max"]
        elif "cpu" in controllers.split(","):  # version 1
            mounts = {controllers, "cpu"}  # the second is usually a link to the first
            files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        own = Path(group.lstrip("/"))
        for mount, level in product(mounts, (own, *own.parents)):
            folder = root / "sys/fs/cgroup" / mount / level
            with suppress(OSError, ValueError):  # no such file, or "max"
                text = " ".join(_read(folder / file) for file in files)
                quota, period = map(int, text.split())
                if quota > 0:
                    yield quota / period
