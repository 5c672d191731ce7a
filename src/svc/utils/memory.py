"""Keeps the process within the memory that is free, and makes running out of it an error that says so."""

from __future__ import annotations

import atexit
import ctypes
import errno
import gc
import os
import platform
import re
import sys
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache
from pathlib import Path
from typing import Iterator

from svc.errors import UserError

# TorchScript, the compiler and the libraries beneath them pass it on only in the text of a plain error.
_SAYS_SO = re.compile(
    r"out of memory|can't allocate memory|cannot allocate memory|not enough memory|bad_alloc|bad allocation"
    r"|_STATUS_ALLOC_FAILED|_ALLOCATION_FAILED|ErrorMemoryAllocation|Invalid buffer size",
    re.IGNORECASE,
)
# What convolution libraries say when there is no room for their workspace, and seldom otherwise.
_SUGGESTS_IT = re.compile(
    r"could not (create|execute) a primitive$|Unable to find a valid cuDNN algorithm|was unable to find an engine"
)
_STATUS = "/proc/self/status"
_USABLE_SHARE = 0.95
_PLANS = 200
_MOST_GROWTH = 128 << 20

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4  # from glibc's malloc.h
_USUAL_MMAP_MAX = 65536
_owns_process = ContextVar("owns_process", default=False)
_held_after_trim = 0


class OutOfMemory(UserError):
    """Names the setting to lower."""


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while isinstance(error, BaseException) and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = getattr(error, "inner_exception", None) or error.__cause__ or error.__context__


def is_shortage(error: BaseException) -> bool:
    if isinstance(error, (OSError, UserError)):  # their text holds the user's file names
        return getattr(error, "errno", None) == errno.ENOMEM
    return isinstance(error, MemoryError) or bool(_SAYS_SO.search(str(error)))


@contextmanager
def reported(work: str, advice: str) -> Iterator[None]:
    """Turn any form of running out of memory into `OutOfMemory`. `work` is as in "training"."""
    try:
        yield
    except OutOfMemory:
        raise
    except Exception as error:
        if any(map(is_shortage, _chain(error))):
            raise OutOfMemory(f"Ran out of memory while {work}. {advice}") from None
        if isinstance(error, RuntimeError) and (said := _SUGGESTS_IT.search(str(error))):
            raise OutOfMemory(f"Probably ran out of memory while {work} ({said[0]}). {advice}") from None
        raise


@contextmanager
def owning_the_process() -> Iterator[None]:
    """Allow changes to the allocator and the memory limit. Only the command line does."""
    token = _owns_process.set(True)
    try:
        yield
    finally:
        _owns_process.reset(token)


@contextmanager
def importing_much(collect_at_exit: bool = True) -> Iterator[None]:
    """Keep the garbage collector from scanning what a large import makes, which takes seconds.

    Some libraries, such as the Triton that Lightning brings in, report as leaks whatever is not collected at the exit.
    """
    if not _owns_process.get():
        yield
        return
    before = len(sys.modules)
    gc.disable()
    try:
        yield
        if len(sys.modules) > before:
            gc.freeze()
            if collect_at_exit:
                atexit.register(gc.unfreeze)
    finally:
        gc.enable()


def keep_freed_memory(however_much: bool = False) -> None:
    """Have glibc reuse large blocks. By default each big tensor is new pages, which are slow to touch.

    `however_much` is for work whose sizes repeat. Other work would leave ever more gaps.
    """
    if _owns_process.get() and platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_MMAP_MAX, 0 if however_much else _USUAL_MMAP_MAX)
        libc.mallopt(_M_TRIM_THRESHOLD, -1 if however_much else 256 << 20)


def keep_few_plans() -> None:
    """Limit the convolution plans that oneDNN keeps, one for each layer and length. Call it before the first.

    Every sentence has another length, so a long text would gather hundreds of megabytes of them.
    """
    if _owns_process.get():
        for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
            os.environ.setdefault(name, str(_PLANS))


class Ceiling:
    """Makes too large a request fail. Linux would grant it, and kill the process without a word once it is used."""

    def __init__(self) -> None:
        self._original: tuple[int, int] | None = None

    def adjust(self) -> None:
        """Limit the process's memory to what is free now."""
        if sys.platform != "linux" or not _owns_process.get():
            return
        import resource

        soft, hard = self._original = self._original or resource.getrlimit(resource.RLIMIT_DATA)
        with suppress(OSError, KeyError, ValueError):  # a sandbox may hide these files
            most = _sizes(_STATUS)["VmData"] + int(_USABLE_SHARE * free_bytes())
            resource.setrlimit(resource.RLIMIT_DATA, (most if soft < 0 else min(most, soft), hard))

    def close(self) -> None:
        if self._original is not None:
            import resource

            resource.setrlimit(resource.RLIMIT_DATA, self._original)


def return_freed() -> None:
    """Give freed memory back to the system. Call it after each pass of a network over input of varying length.

    oneDNN keeps a little for each length, in between the freed tensors, and glibc then holds gigabytes of gaps.
    Pages that were given back are slow to touch again, so it waits until the process has grown.
    """
    global _held_after_trim
    with suppress(OSError, KeyError):  # no /proc
        if platform.libc_ver()[0] == "glibc" and _sizes(_STATUS)["VmRSS"] > _held_after_trim + _MOST_GROWTH:
            ctypes.CDLL(None).malloc_trim(0)
            _held_after_trim = _sizes(_STATUS)["VmRSS"]


def free_bytes() -> int:
    """What this process can still have on Linux, swap included, within its container's or its job's limit."""
    machine, held = _sizes("/proc/meminfo"), _sizes(_STATUS)["RssAnon"]
    # ZFS keeps up to half of the memory as a cache that it gives back, but that is not counted as available.
    free = max(machine["MemAvailable"], machine["MemTotal"] // 2 - held)
    return max(0, min([free, *(limit - held for limit in _group_limits())]) + machine["SwapFree"])


def _sizes(file: str) -> dict[str, int]:
    return {name: int(size) << 10 for name, size in re.findall(r"(\w+):\s+(\d+) kB", Path(file).read_text("latin-1"))}


@lru_cache(maxsize=None)
def _group_limits() -> list[int]:
    limits = []
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers in ("", "memory"):
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            for folder in (Path(group), *Path(group).parents):
                with suppress(OSError, ValueError):
                    limits.append(int(Path("/sys/fs/cgroup", controllers, *folder.parts[1:], name).read_text()))
    return limits
